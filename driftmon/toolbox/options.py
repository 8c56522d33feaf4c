"""The keywords that every function of the toolbox shares, and their checks."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from numbers import Real
from typing import Any, Literal, Self, TypedDict

from numpy.typing import ArrayLike

from driftmon.errors import ConfigError
from driftmon.stats.costs import METRICS

Method = Literal["exact", "sliced", "sinkhorn", "unbalanced"]
Metric = Literal["euclidean", "manhattan", "cosine", "0/1"]
Costs = Mapping[Any, Mapping[Any, float]]

METHOD_OF = {"regularisation": "sinkhorn", "device": "sinkhorn", "reach": "unbalanced", "keep_mass": "unbalanced"}


class Keywords(TypedDict, total=False):
    metric: Metric
    order: Sequence[Any]
    costs: Costs
    unseen_cost: float
    cost_matrix: ArrayLike
    regularisation: float
    device: str
    reach: float
    keep_mass: bool
    seed: int


@dataclass(frozen=True)
class Options:
    p: float
    method: Method
    metric: Metric | None = None
    order: Sequence[Any] | None = None
    costs: Costs | None = None
    unseen_cost: float | None = None
    cost_matrix: ArrayLike | None = None
    regularisation: float | None = None
    device: str | None = None
    reach: float | None = None
    keep_mass: bool = False
    seed: int = 0

    @classmethod
    def checked(cls, p: float, method: Method, keywords: Keywords) -> Self:
        known = [item.name for item in fields(cls)]
        for key in keywords:
            one_of("An option", key, known)
        options = cls(p, method, **keywords)
        options._check()
        return options

    def _check(self) -> None:
        one_of("`method`", self.method, ("exact", "sliced", "sinkhorn", "unbalanced"))
        one_of("`metric`", self.metric or METRICS[0], (*METRICS, "0/1"))
        if not (is_non_negative(self.p) and self.p >= 1):
            raise ConfigError(f"`p` is {self.p!r}. Give a finite number of 1 or more.")
        for key in ("unseen_cost", "regularisation", "reach"):
            if (value := getattr(self, key)) is not None and not (is_non_negative(value) and value):
                raise ConfigError(f"`{key}` is {value!r}. Give a finite number above 0.")
        for key, method in METHOD_OF.items():
            if getattr(self, key) and self.method != method:
                raise ConfigError(f"`{key}` applies only to the method `{method}`. Choose that, or remove it.")
        grounds = [key for key in ("metric", "order", "costs", "cost_matrix") if getattr(self, key) is not None]
        if len(grounds) > 1:
            raise ConfigError(f"`{grounds[0]}` and `{grounds[1]}` both set the ground cost. Give one of them.")
        if self.unseen_cost and self.order is None and self.costs is None:
            raise ConfigError("`unseen_cost` needs `order` or `costs`. Add one, or remove it.")


def is_non_negative(value: Any) -> bool:
    return isinstance(value, Real) and 0 <= float(value) < math.inf


def one_of(what: str, value: Any, allowed: Sequence[str]) -> None:
    if value not in allowed:
        raise ConfigError(f"{what} cannot be {value!r}. Choose from: {', '.join(allowed)}.")
