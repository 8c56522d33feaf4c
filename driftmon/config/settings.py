"""The settings that say how two samples are compared. `driftmon.compare` takes them, and a monitor extends them."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, PlainValidator, SerializeAsAny

from driftmon.config.values import (
    ConnectionId,
    Delay,
    Location,
    Name,
    Names,
    Order,
    Positive,
    Section,
    Whole,
    by_name,
    listed,
    shown,
)
from driftmon.labels import shorten
from driftmon.result import ColumnKind, Measure
from driftmon.windows import Duration

MAX_FEATURES = 5000
MAX_GROUPS = 100
MAX_SEGMENTS = 200
MAX_LABELS = 1000

Figure = Literal["energy", "hellinger", "kl", "jensen_shannon", "psi", "ks"]
Skippable = Literal["missing", "values", "volume", "duplicates", "relation"]
Cost = Annotated[float, Field(ge=0)]
Label = Annotated[Name, AfterValidator(shorten)]  # as the reader gives it


class Thresholds(Section):
    warning: Positive | None = Field(None, description="The check warns at or above this.")
    critical: Positive | None = Field(None, description="The check is critical at or above this.")
    measure: Measure = Field("score", description="The unit-free score, or the distance in the feature's own units.")


def _thresholds_or_auto(given: Any) -> Thresholds | Literal["auto"]:
    if isinstance(given, dict | Thresholds):
        return Thresholds.model_validate(given)
    if given != "auto":
        raise ValueError(f"Expected `auto` or numbers such as {{warning: 0.1, critical: 0.25}}, not {shown(given)}.")
    return "auto"


_ThresholdsOrAuto = Thresholds | Literal["auto"]
ThresholdsOrAuto = Annotated[
    _ThresholdsOrAuto, PlainValidator(_thresholds_or_auto, json_schema_input_type=_ThresholdsOrAuto), SerializeAsAny()
]


class Feature(Section):
    type: ColumnKind | None = Field(None, description="How to score the column. Default: by its Arrow type.")
    thresholds: ThresholdsOrAuto | None = Field(
        None, description="For this feature's distribution. Default: the monitor's."
    )
    missing_thresholds: ThresholdsOrAuto | None = Field(
        None, description="For its missing share. Default: the monitor's."
    )
    units: Name | None = Field(None, max_length=40, description="What its numbers count, for sentences: minutes.")
    importance: Cost | None = Field(None, description="Ranks the findings, and weighs the model's one score.")
    p: Order = Field(1, description="The order of the Wasserstein distance.")
    order: list[Label] | None = Field(
        None, min_length=2, max_length=MAX_LABELS, description="Its labels from lowest to highest."
    )
    costs: dict[Label, dict[Label, Cost]] | None = Field(
        None, min_length=1, max_length=MAX_LABELS, description="What moving from one label to another costs."
    )
    unseen_cost: Positive | None = Field(None, description="The cost of a label outside `order` or `costs`.")


class JointGroup(Section):
    features: Names = Field(["*"], min_length=1, description="Names or glob patterns of the group's features.")
    thresholds: ThresholdsOrAuto | None = Field(None, description="Default: the monitor's.")
    method: Literal["witness", "sliced", "exact", "sinkhorn", "unbalanced"] = Field(
        "witness", description="How the joint distance is found."
    )
    p: Order = Field(1, description="The order of the distance. Not for `witness`.")
    metric: Literal["euclidean", "manhattan", "cosine"] = Field(
        "euclidean", description="The cost between two rows, for `exact`, `sinkhorn` and `unbalanced`."
    )
    sample: Whole | None = Field(None, ge=20, le=1_000_000, description="The most rows to sample from each side.")
    regularisation: Positive | None = Field(None, description="For `sinkhorn`. Default: scaled to the data.")
    reach: Positive | None = Field(None, description="For `unbalanced`: past this distance, mass is dropped.")
    device: str | None = Field(None, description="For `sinkhorn`: a PyTorch device, such as cuda.")


def _group(given: Any) -> Any:
    return {"features": given} if isinstance(given, list | tuple) else given


def _groups(given: Any) -> Any:
    switch = str(given).lower()
    if switch in ("true", "on", "yes"):
        return None
    if switch in ("false", "off", "no", "none"):
        return {}
    if isinstance(given, str) or (isinstance(given, list) and any(isinstance(item, str) for item in given)):
        raise ValueError("Name each group, as in `route: {features: [air_time, distance]}`, or write `joint: false`.")
    return by_name(given)


def _feature(given: Any) -> Any:
    return {"type": given} if isinstance(given, str) else given


_Feature = Annotated[Feature, BeforeValidator(_feature, json_schema_input_type=Feature | ColumnKind | None)]
_Features = Annotated[
    dict[Name, _Feature],
    Field(min_length=1, max_length=MAX_FEATURES),
    BeforeValidator(by_name, json_schema_input_type=dict[str, _Feature] | list[Name | dict[str, _Feature]] | Name),
]
_Group = Annotated[JointGroup, BeforeValidator(_group, json_schema_input_type=JointGroup | list[Name] | None)]
_Groups = Annotated[
    Annotated[dict[Name, _Group], Field(max_length=MAX_GROUPS)] | None,
    BeforeValidator(_groups, json_schema_input_type=dict[str, _Group] | list[dict[str, _Group]] | bool | None),
]


MetricName = Literal[
    "accuracy", "precision", "recall", "f1", "roc_auc", "log_loss", "calibration", "mae", "rmse", "bias"
]
NEED_PROBABILITY = ("roc_auc", "log_loss", "calibration")
OF_REGRESSION = ("mae", "rmse", "bias")


class Target(Section):
    column: Name = Field(description="The column of the true labels.")
    path: Location | None = Field(None, description="The labels' own table. Default: they are in the same rows.")
    join_on: Name | None = Field(None, description="The key that this table shares with the model's rows.")
    connection: ConnectionId | None = Field(None, description="The Airflow connection with the store's credentials.")
    within: Delay = Field(Duration(7, "d"), description="How long after a window's end its labels may still come.")
    min_coverage: float | None = Field(
        None, gt=0, le=1, description="The labelled share that a verdict needs. Default: 90% of the reference's."
    )


class Metric(Section):
    thresholds: ThresholdsOrAuto | None = Field(None, description="For this metric. Default: the model's.")


def _target(given: Any) -> Any:
    return given if isinstance(given, Mapping | Target) else {"column": given}


_Metrics = Annotated[
    dict[MetricName, Metric],
    Field(min_length=1),
    BeforeValidator(
        by_name,
        json_schema_input_type=dict[MetricName, Metric | None]
        | list[MetricName | dict[MetricName, Metric]]
        | MetricName,
    ),
]


class Model(Section):
    task: Literal["binary", "multiclass", "regression"] = Field(description="What the model predicts.")
    prediction: Name = Field(description="The column of the predicted class or number.")
    probability: dict[Label, Name] | Name | None = Field(
        None, description="The positive class's column; for multiclass a list column, or each class's column."
    )
    target: Annotated[Target, BeforeValidator(_target, json_schema_input_type=Target | Name)] = Field(
        description="The column of the true labels, or where to find them."
    )
    classes: list[Label] | None = Field(
        None, min_length=2, description="In the order of a list of probabilities. Default: sorted."
    )
    positive: Label | None = Field(None, description="For `binary`. Default: the class that `probability` is of.")
    metrics: _Metrics | None = Field(None, description="Default: accuracy, f1 and roc_auc, or mae and rmse.")
    thresholds: ThresholdsOrAuto = Field(
        "auto", description="On how much worse than the reference's a metric is, in its own units."
    )
    estimate: bool = Field(True, description="Whether to estimate the metrics before the labels come.")

    @property
    def chosen(self) -> Mapping[str, Metric]:
        """The metrics that are checked. Incidents quote the first."""
        usual = (
            ["mae", "rmse"]
            if self.task == "regression"
            else ["accuracy", "f1", "roc_auc"][: 2 + bool(self.probability)]
        )
        return {str(name): own for name, own in (self.metrics or {}).items()} or dict.fromkeys(usual, Metric())

    @property
    def outputs(self) -> list[str]:
        """The prediction's column, and then those of the probabilities."""
        given = self.probability
        return [self.prediction, *(given.values() if isinstance(given, dict) else [given] if given else [])]


class Settings(Section):
    features: _Features | None = Field(None, description="Names or glob patterns. Default: every usable column.")
    exclude: Names = Field([], description="Names or glob patterns of columns to leave out.")
    thresholds: ThresholdsOrAuto = Field(
        "auto", description="On each feature's score. `auto` learns them from the reference."
    )
    missing_thresholds: ThresholdsOrAuto = Field("auto", description="On the change in each feature's missing share.")
    false_alarm_rate: float = Field(
        0.01, ge=1e-6, le=0.5, description="How often chance alone may alarm, for the whole monitor, each window."
    )
    noise_floor: bool = Field(True, description="Raise thresholds to what chance alone reaches.")
    min_rows: Whole = Field(30, ge=1, description="A window with fewer rows is `no_data`.")
    skip_checks: Annotated[
        list[Skippable], BeforeValidator(listed, json_schema_input_type=Skippable | list[Skippable])
    ] = Field([], description="Kinds of check to leave out.")
    joint: _Groups = Field(None, description="Named groups checked jointly, or false. Default: one group, `all`.")
    segment_by: Names = Field([], max_length=8, description="Also check within each value of these columns.")
    max_segments: Whole = Field(20, ge=1, le=MAX_SEGMENTS, description="Smaller segments past this many are pooled.")
    unit: Name | None = Field(None, description="Rows that share this column's value are not independent.")
    weight_column: Name | None = Field(None, description="The column that holds each row's weight.")
    weight_kind: Literal["frequency", "sampling"] | None = Field(
        None, description="Whether a weight counts identical rows, or makes up for sampling."
    )
    model: Model | None = Field(None, description="Also check the model's performance, with labels and without.")
    min_importance: Cost | None = Field(None, description="Features of less importance are shown but do not page.")
    figures: Annotated[list[Figure], BeforeValidator(listed, json_schema_input_type=Figure | list[Figure])] = Field(
        [], description="Other figures to report for each feature. Verdicts do not use them."
    )
    memory_budget_mb: Whole = Field(1024, ge=1, description="Past this, columns are streamed into signatures.")
    threads: Whole | None = Field(None, ge=1, le=1024, description="Default: the CPUs that the process may use.")
