"""Arrays on a PyTorch device. PyTorch is optional, and nothing else imports it."""

from typing import Any

from driftmon.columns import Floats
from driftmon.errors import ConfigError


def pairwise(u: Floats, v: Floats, norm: int, device: str) -> Any:
    """Return the (n, m) distances between two sets of points under the L1 or L2 norm, as a tensor on the device."""
    source, target = tensor(u, device), tensor(v, device)
    import torch

    # The matrix-product shortcut would put equal points about 1e-8 apart.
    return torch.cdist(source, target, p=norm, compute_mode="donot_use_mm_for_euclid_dist")


def tensor(array: Floats, device: str) -> Any:
    """Copy an array to the device as float64. Raise ConfigError if PyTorch or the device is not there."""
    try:
        import torch
    except ModuleNotFoundError:
        raise ConfigError("`device` needs PyTorch. Install driftmon's `gpu` extra, or remove `device`.") from None
    try:
        return torch.tensor(array, dtype=torch.float64, device=device)
    except (AssertionError, RuntimeError, TypeError) as error:  # no CUDA build; no such device; no float64 on it
        cause = str(error).splitlines()[0]
        raise ConfigError(f"PyTorch cannot use the device {device!r} ({cause}). Name another, or remove it.") from None
