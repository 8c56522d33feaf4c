"""A monitor, as its YAML file spells it: where its data is, when it runs and where its results go."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, PlainValidator, SerializeAsAny

from driftmon.config.settings import Settings
from driftmon.config.values import (
    ConnectionId,
    Delay,
    GatewayUrl,
    Length,
    Location,
    Lookback,
    Moment,
    Name,
    Section,
    Textfile,
    TimeFormat,
    Url,
    Where,
    Whole,
    Zone,
    cron,
    listed,
    matching,
    shown,
)
from driftmon.windows import Duration

DEFAULT_WINDOW = Duration(1, "d")

_NAME = "Use up to 100 letters, digits, '_', '-' and single dots, starting with a letter or digit."
_TOKEN = "Use up to 100 letters, digits and _ . : / @ + -, without spaces: free text is no metric label."
_LABEL = "Use letters, digits and '_', starting with a letter."

MonitorName = Annotated[Name, AfterValidator(matching(r"(?!.*\.\.)[A-Za-z0-9][A-Za-z0-9_.-]{0,99}", _NAME))]
Token = Annotated[Name, AfterValidator(matching(r"[\w.:/@+-]{1,100}", _TOKEN))]
LabelName = Annotated[str, AfterValidator(matching(r"(?!__)[A-Za-z_][A-Za-z0-9_]{0,99}", _LABEL))]


def _unset(value: Any) -> bool:
    return value is None  # such a key is left out of the reference's fingerprint


class Side(Section):
    path: Location = Field(description="A Delta or Iceberg table, or a Parquet file, folder, glob or date pattern.")
    where: Where = Field({}, description="Keep only rows with this value, or one of these, in each column.")
    connection: ConnectionId | None = Field(None, description="The Airflow connection with the store's credentials.")


class Reference(Section):
    path: Location | None = Field(None, description="A Delta or Iceberg table, or a Parquet file, folder or glob.")
    version: Whole | None = Field(
        None, ge=0, exclude_if=_unset, description="Read this Delta version or Iceberg snapshot."
    )
    as_of: Moment | None = Field(None, exclude_if=_unset, description="Read a Delta or Iceberg table as it was then.")
    stored: Location | None = Field(None, description="A file from `driftmon fit`, in place of a fixed span.")
    where: Where = Field({}, description="Keep only rows with this value, or one of these, in each column.")
    connection: ConnectionId | None = Field(None, description="The Airflow connection with the store's credentials.")
    start: Moment | None = Field(None, description="The first time of a fixed span.")
    end: Moment | None = Field(None, description="The time just after a fixed span.")
    rolling: Length | None = Field(None, description="Compare with this long a span before each window.")
    past_weeks: Whole | None = Field(None, ge=1, le=520, description="Compare with the same slot of past weeks.")
    since: Moment | None = Field(None, alias="from", description="In a list of references: when this one takes over.")
    model_version: Token | None = Field(None, description="Carried by results and metrics.")
    live_where: Where = Field({}, description="Added to `live.where` while this reference holds.")


class Event(Section):
    name: Name = Field(max_length=200, description="Shown with the windows that it touches.")
    start: Moment = Field(description="When it begins.")
    end: Moment = Field(description="The time just after it.")


class NamedAsset(Section):
    name: Name = Field(description="The asset's name, as its producer spells it.")
    uri: Name = Field(description="The asset's URI, as its producer spells it.")


def _asset(given: Any) -> str | NamedAsset:
    if isinstance(given, Mapping | NamedAsset):
        return NamedAsset.model_validate(given)
    if not isinstance(given, str) or not given:
        raise ValueError("Expected an asset's name or URI, or `{name: ..., uri: ...}`.")
    return str(given)


_Asset = Annotated[str | NamedAsset, PlainValidator(_asset, json_schema_input_type=str | NamedAsset), SerializeAsAny()]


class AssetSchedule(Section):
    assets: Annotated[list[_Asset], BeforeValidator(listed, json_schema_input_type=_Asset | list[_Asset])] = Field(
        min_length=1, description="Run when one of these Airflow assets updates."
    )
    partitioned: bool = Field(False, description="The assets' events carry a partition key, which names the window.")


class Pushgateway(Section):
    url: GatewayUrl | None = Field(None, description="The gateway's address, without a login.")
    connection: ConnectionId | None = Field(None, description="The Airflow connection with its address and login.")


def _or_bare(section: type[Section], key: str) -> BeforeValidator:
    """Let a single value stand for a section, so that `live: data` means `live: {path: data}`."""

    def expand(given: Any) -> Any:
        return given if isinstance(given, Mapping | list | Section) else {key: given}

    return BeforeValidator(expand, json_schema_input_type=section | str)


class Export(Section):
    pushgateway: Annotated[Pushgateway, _or_bare(Pushgateway, "url")] | None = Field(
        None, description="Push the metrics to a Prometheus Pushgateway."
    )
    textfile: Textfile | None = Field(None, description="Write the metrics for the node exporter.")
    report: Location | None = Field(None, description="Write the newest window's HTML report here.")
    max_series: Whole = Field(50_000, ge=1, le=1_000_000, description="Refuse to export more series than this.")


class Ready(Section):
    marker: Location | None = Field(None, description="A file that marks the window complete. It may hold %Y, %m...")
    min_rows: Whole | None = Field(None, ge=1, description="The window is complete with this many rows.")
    deadline: Delay = Field(Duration(6, "h"), description="How long after the window's end to stop waiting.")


class Shards(Section):
    count: Whole = Field(ge=2, le=1024, description="How many Airflow tasks share a window's files.")
    path: Location = Field(description="A folder that every worker can reach.")


def _version(given: Any) -> int:
    if str(given) not in ("1", "1.0"):
        raise ValueError(f"This release reads `version: 1`, not {shown(given)}. Write that, or upgrade driftmon.")
    return 1


def _schedule(given: Any) -> str | AssetSchedule:
    return AssetSchedule.model_validate(given) if isinstance(given, Mapping | AssetSchedule) else cron(given)


_Schedule = Annotated[
    str | AssetSchedule, PlainValidator(_schedule, json_schema_input_type=str | AssetSchedule), SerializeAsAny()
]
_Reference = Annotated[Reference, _or_bare(Reference, "path")]
_References = Annotated[
    list[_Reference],
    Field(min_length=1, max_length=1000),
    BeforeValidator(listed, json_schema_input_type=_Reference | list[_Reference]),
]


class Monitor(Settings):
    """A driftmon monitor."""

    version: Annotated[Literal[1], BeforeValidator(_version)] = Field(description="The format of this file.")
    name: MonitorName = Field(description="Names the DAG, the metrics and the history.")
    defaults: Location | None = Field(None, description="A YAML file of settings that several monitors share.")
    references: _References = Field(alias="reference", description="What normal looks like: one, or a dated list.")
    live: Annotated[Side, _or_bare(Side, "path")] = Field(description="The data to check.")
    time_column: Name | None = Field(None, description="Without it, the two paths are compared whole.")
    time_format: TimeFormat | None = Field(None, description="For times that are not ISO: epoch_ms, '%d/%m/%Y'...")
    window: Length | None = Field(None, description="The span of one check. Default: 1d.")
    timezone: Zone = Field("UTC", description="The zone of calendar days, and of times that name none.")
    seasonality: Literal["day_of_week", "hour_of_day", "hour_of_week"] | None = Field(
        None, description="Compare a window with the reference's like weekdays or hours."
    )
    events: list[Event] = Field([], max_length=5000, description="Known unusual spans, whose drift does not page.")
    enabled: bool = Field(True, description="False retires the monitor: its metrics go and its history stays.")
    schedule: _Schedule | None = Field(None, description="Cron, a preset, or assets. Default: once a window.")
    delay: Delay | None = Field(None, description="How long after a window's end Airflow checks it.")
    ready: Ready | None = Field(None, description="Wait until the window's data is complete.")
    lookback: Lookback = Field(0, description="Rescore this many earlier windows, when their files have changed.")
    shards: Shards | None = Field(None, description="Spread a window over several Airflow tasks.")
    connection: ConnectionId | None = Field(
        None, description="The Airflow connection for URIs whose section names none."
    )
    history: Location | None = Field(None, description="The folder or URI that keeps each window's result.")
    export: Export = Field(default_factory=Export, description="Where the metrics and the report go.")
    labels: dict[LabelName, Token] = Field({}, max_length=20, description="Added to metrics and alerts, for routing.")
    alert_after: Whole = Field(
        1, ge=1, le=1000, description="Page for drift after this many alarming windows in a row."
    )
    retrain_on: Literal["warning", "critical"] = Field("warning", description="The drift that emits an asset event.")
    dashboard_url: Url | None = Field(None, description="The dashboard that alerts link to.")
    report_url: Url | None = Field(None, description="The report that alerts link to.")


def json_schema() -> dict[str, Any]:
    """Return the JSON Schema of a monitor's file, for editors. With `defaults`, only `name` is required."""
    schema = Monitor.model_json_schema()
    required = schema.pop("required")
    unless_shared = {"required": ["name"], "if": {"required": ["defaults"]}, "else": {"required": required}}
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema, **unless_shared}
