"""The settings of a monitor, as its YAML file spells them."""

from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from driftmon.result import ColumnKind
from driftmon.windows import Duration

Where = dict[str, list[Any]]
Figure = Literal["energy", "hellinger", "kl", "jensen_shannon", "psi", "ks"]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True, arbitrary_types_allowed=True)


class Thresholds(Section):
    warning: float | None = None
    critical: float | None = None
    measure: Literal["score", "distance"] = "score"


class Feature(Section):
    type: ColumnKind | None = None
    thresholds: Thresholds | Literal["auto"] | None = None  # None: the monitor's
    missing_thresholds: Thresholds | Literal["auto"] | None = None
    units: str | None = None
    importance: float | None = None
    p: float = 1
    order: list[str] | None = None
    costs: dict[str, dict[str, float]] | None = None
    unseen_cost: float | None = None


class JointGroup(Section):
    features: list[str] = ["*"]
    thresholds: Thresholds | Literal["auto"] | None = None
    method: Literal["witness", "sliced", "exact", "sinkhorn", "unbalanced"] = "witness"
    p: float = 1
    metric: Literal["euclidean", "manhattan", "cosine"] = "euclidean"
    sample: int | None = None
    regularisation: float | None = None
    reach: float | None = None
    device: str | None = None


class Settings(Section):
    """How two samples are compared: all that `driftmon.compare` takes."""

    features: dict[str, Feature] | None = None
    exclude: list[str] = []
    thresholds: Thresholds | Literal["auto"] = "auto"
    missing_thresholds: Thresholds | Literal["auto"] = "auto"
    false_alarm_rate: float = 0.01
    noise_floor: bool = True
    min_rows: int = 30
    skip_checks: list[Literal["missing", "values", "volume"]] = []
    joint: dict[str, JointGroup] | None = None  # None: one group, `all`. Empty: no joint check.
    segment_by: list[str] = []
    max_segments: int = 20
    unit: str | None = None
    weight_column: str | None = None
    weight_kind: Literal["frequency", "sampling"] | None = None
    min_importance: float | None = None
    figures: list[Figure] = []
    memory_budget_mb: int = 1024
    threads: int | None = None


class Side(Section):
    path: str
    where: Where = {}
    connection: str | None = None


class Reference(Section):
    path: str | None = None
    stored: str | None = None
    where: Where = {}
    connection: str | None = None
    start: datetime | None = None
    end: datetime | None = None
    rolling: Duration | None = None
    past_weeks: int | None = None
    since: datetime | None = Field(None, alias="from")
    model_version: str | None = None
    live_where: Where = {}


class Event(Section):
    name: str
    start: datetime
    end: datetime


class Monitor(Settings):
    version: Literal[1]
    name: str
    references: list[Reference] = Field(alias="reference")
    live: Side
    time_column: str | None = None
    time_format: str | None = None
    window: Duration | None = None
    timezone: str = "UTC"
    seasonality: Literal["day_of_week", "hour_of_day", "hour_of_week"] | None = None
    events: list[Event] = []
