"""The kinds of value that settings take, and the spellings that each accepts."""

import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from pathlib import Path, PurePath
from typing import Annotated, Any
from urllib.parse import urlsplit
from zoneinfo import ZoneInfo, available_timezones

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    PlainValidator,
    ValidationInfo,
    model_validator,
)

from driftmon import storage
from driftmon.config.document import Text
from driftmon.config.names import nearest
from driftmon.windows import Duration, parse_moment

EPOCH_UNITS = {"epoch_s": 1_000_000, "epoch_ms": 1000, "epoch_us": 1, "epoch_ns": 0.001}  # in microseconds
PRESETS = ("@hourly", "@daily", "@weekly", "@monthly", "@yearly")


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, defer_build=True, arbitrary_types_allowed=True, allow_inf_nan=False
    )

    @classmethod
    def spellings(cls) -> dict[str, Any]:
        """The fields, by their keys in the file."""
        return {field.alias or name: field for name, field in cls.model_fields.items()}

    @model_validator(mode="before")
    @classmethod
    def _leave_out_blanks(cls, given: Any) -> Any:
        if isinstance(given, Mapping):
            known = cls.spellings()
            return {key: value for key, value in given.items() if value is not None or key not in known}
        return {} if given is None else given


def spell(value: Any) -> Any:
    """A Python scalar as the text that it would be in YAML."""
    if hasattr(value, "dtype") and not isinstance(value, Iterable):
        value = value.item()
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, date):
        return value.isoformat()
    return value if value is None or (isinstance(value, Iterable) and not isinstance(value, str)) else str(value)


def shown(given: object) -> str:
    """Quote a value for an error message. Secrets go first, because one that is cut short can't be recognised."""
    return storage.redact(repr(given))[:80]


def listed(given: Any) -> Any:
    """One value stands for a list of one."""
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str | Mapping) else [given]


def by_name(given: Any) -> Any:
    """A list of names, some perhaps with settings, stands for a mapping."""
    if isinstance(given, Mapping):
        return given
    named: dict[Any, Any] = {}
    for item in listed(given):
        if item is None or isinstance(item, list):
            raise ValueError("Each item must be a name, or `name: {settings}`. Quote a name such as 'null' or '[a]'.")
        for name, settings in (item if isinstance(item, Mapping) else {item: None}).items():
            if named.get(name) and settings:
                raise ValueError(f"{name!r} has settings twice. Keep one entry.")
            named[name] = settings or named.get(name)
    return named


def _whole(given: Any) -> Any:
    if isinstance(given, bool):
        raise ValueError(f"Expected a whole number, not {given}.")
    with suppress(ValueError):
        if isinstance(given, str) and "e" in given.lower():
            return float(given)
    return given


def _duration(given: Any) -> Duration:
    return Duration.parse(f"{given.total_seconds():.0f}s" if isinstance(given, timedelta) else str(given))


def _length(given: Any) -> Duration:
    if not (duration := _duration(given)).count:
        raise ValueError("It must be longer than zero.")
    return duration


def _lookback(given: Any, info: ValidationInfo) -> Any:
    if isinstance(given, Duration | timedelta) or (isinstance(given, str) and given[-1:].isalpha()):
        window = info.data.get("window") or Duration(1, "d")
        return -(-_duration(given).seconds // window.seconds)
    return given


def _moment(given: Any, info: ValidationInfo) -> datetime:
    return parse_moment(given, (info.context or {}).get("timezone", "UTC"))


def known_zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except KeyError, ValueError, OSError:
        hint = nearest(name, available_timezones()) or " Use an IANA name, such as UTC or Europe/Paris."
        raise ValueError(f"{name!r} is no time zone.{hint}") from None
    return name


def _location(given: Any, info: ValidationInfo) -> str:
    if not isinstance(given, str | PurePath) or not str(given).strip() or "\0" in str(given):
        raise ValueError("Expected one path or URI. Quote a path that holds { } or [ ].")
    folder = Path(given.file).parent if isinstance(given, Text) else Path()
    path = storage.refuse_secret(str(given)).replace("{name}", (info.context or {}).get("name", "{name}"))
    return storage.absolute(path, str(folder))


def _textfile(path: str) -> str:
    if storage.is_uri(path) or not path.endswith(".prom"):
        raise ValueError("The node exporter reads only local files that end in .prom. Name such a file.")
    return path


def _url(url: str) -> str:
    """Check a web address. No error repeats it, since it may hold a secret."""
    if "@" in url.partition("?")[0]:
        raise ValueError("The address holds a login. Supply it through the environment or an Airflow connection.")
    storage.refuse_secret(url)
    with suppress(ValueError):  # the parser's own error quotes the address
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and not re.search(r"\s", url):
            return url
    raise ValueError("Expected an address that starts with http:// or https://, such as http://localhost:9091.")


def _gateway_url(url: str) -> str:
    if re.search("[?#]", url):
        raise ValueError(
            "A gateway's address takes no query or fragment. Remove it, and supply any token through "
            "DRIFTMON_PUSHGATEWAY_TOKEN or an Airflow connection."
        )
    return _url(url)


def _connection_id(name: str) -> str:
    if re.search(r"://|^\s*\{", name):
        raise ValueError(
            "Expected the id of an Airflow connection, not its URI or JSON. Add it to Airflow, and name it."
        )
    return name


def _time_format(text: str) -> str:
    if text not in EPOCH_UNITS and not re.search("%[Yy]", text):
        raise ValueError(f"{text!r} is no time format. Use {', '.join(EPOCH_UNITS)} or a pattern such as '%d/%m/%Y'.")
    return text


def cron(given: Any) -> str:
    text = str(given).strip()
    if text in PRESETS:
        return text
    from croniter import CroniterBadDateError, croniter

    if len(text.split()) != 5 or not croniter.is_valid(text):
        hint = nearest(text, PRESETS) or " Use five cron fields such as '0 6 * * *', '@daily', or `assets: [...]`."
        raise ValueError(f"{text!r} is no schedule.{hint}")
    try:
        croniter(text, datetime(2000, 1, 1, tzinfo=UTC)).get_next()  # the library that Airflow's scheduler asks
    except CroniterBadDateError:
        raise ValueError(f"{text!r} never runs, because no such date exists. Correct its day or its month.") from None
    return text


def matching(pattern: str, remedy: str) -> Callable[[str], str]:
    def check(text: str) -> str:
        if not re.fullmatch(pattern, text):
            raise ValueError(f"{shown(text)} cannot be used. {remedy}")
        return text

    return check


Scalar = str | float | bool
Name = Annotated[str, BeforeValidator(spell, json_schema_input_type=Scalar)]
Names = Annotated[list[Name], BeforeValidator(listed, json_schema_input_type=Name | list[Name])]
Whole = Annotated[int, BeforeValidator(_whole)]
Positive = Annotated[float, Field(gt=0)]
Order = Annotated[float, Field(ge=1, le=100)]
Delay = Annotated[Duration, PlainValidator(_duration, json_schema_input_type=str), PlainSerializer(str)]
Length = Annotated[Duration, PlainValidator(_length, json_schema_input_type=str), PlainSerializer(str)]
Lookback = Annotated[int, Field(ge=0, le=1000), BeforeValidator(_lookback, json_schema_input_type=int | str)]
Moment = Annotated[datetime, BeforeValidator(_moment, json_schema_input_type=str)]
Zone = Annotated[str, AfterValidator(known_zone)]
Location = Annotated[str, BeforeValidator(_location)]
Textfile = Annotated[Location, AfterValidator(_textfile)]
Url = Annotated[str, AfterValidator(_url)]
GatewayUrl = Annotated[str, AfterValidator(_gateway_url)]
ConnectionId = Annotated[str, AfterValidator(_connection_id)]
TimeFormat = Annotated[str, AfterValidator(_time_format)]
_Wanted = Annotated[
    list[Name | None],
    Field(min_length=1),
    BeforeValidator(listed, json_schema_input_type=Name | list[Name | None] | None),
]
Where = dict[Name, _Wanted]  # values are text, read by the column's own type; None is the missing value
