"""Wasserstein drift monitoring. Functions load on first use, so that importing the package costs little."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from driftmon.result import Check, Incident, Result

if TYPE_CHECKING:
    from driftmon.errors import ConfigError, DataError, DriftmonError, TransientError
    from driftmon.operations import check
    from driftmon.pipeline import compare
    from driftmon.toolbox import Plan, distance_interval, transport, two_sample_test, wasserstein

__all__ = [
    "Check",
    "ConfigError",
    "DataError",
    "DriftmonError",
    "Incident",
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
    "pipeline": ("compare",),
    "operations": ("check",),
    "toolbox": ("Plan", "distance_interval", "transport", "two_sample_test", "wasserstein"),
}


def __getattr__(name: str) -> Any:
    for home, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"driftmon.{home}"), name)
    raise AttributeError(f"module 'driftmon' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__


def _notebook_html(result: Result) -> str:
    from driftmon.outputs.report import notebook_html

    return notebook_html(result)


# Jupyter looks for this method. It is attached here, above both, because the result must not depend on the report.
Result._repr_html_ = _notebook_html  # type: ignore[attr-defined]
