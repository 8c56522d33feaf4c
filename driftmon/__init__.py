"""Wasserstein drift monitoring. Names load on first use, so that importing the package costs nothing."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from driftmon.errors import ConfigError, DataError, DriftmonError, TransientError
    from driftmon.monitor import compare
    from driftmon.operations import check
    from driftmon.result import Check, Result
    from driftmon.toolbox import Plan, distance_interval, transport, two_sample_test, wasserstein

__all__ = [
    "Check",
    "ConfigError",
    "DataError",
    "DriftmonError",
    "Plan",
    "Result",
    "TransientError",
    "check",
    "compare",
    "distance_interval",
    "transport",
    "two_sample_test",
    "wasserstein",
]

_HOMES = {
    "errors": ("ConfigError", "DataError", "DriftmonError", "TransientError"),
    "monitor": ("compare",),
    "operations": ("check",),
    "result": ("Check", "Result"),
    "toolbox": ("Plan", "distance_interval", "transport", "two_sample_test", "wasserstein"),
}


def __getattr__(name: str) -> Any:
    for home, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"driftmon.{home}"), name)
    raise AttributeError(f"module 'driftmon' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
