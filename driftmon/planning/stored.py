"""A stored reference: a table's summaries, with what is needed to tell whether a config can still use it."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from hashlib import sha256
from typing import Any

import numpy as np

from driftmon import storage
from driftmon.columns import Field, Labels, Numbers
from driftmon.config import Feature, Model, Monitor, Reference, Settings, match_columns
from driftmon.errors import ConfigError
from driftmon.performance.rows import ModelColumns
from driftmon.planning import periods
from driftmon.planning.selection import Selection
from driftmon.summaries.parquet import PIECE, decode_table, encode_table
from driftmon.summaries.profile import ColumnProfile, Summarised
from driftmon.windows import Window, micros

# These decide how rows are cut and weighed, so they cannot change once the rows are gone.
SHAPING = ("window", "timezone", "seasonality", "segment_by", "max_segments", "unit", "weight_column", "weight_kind")
_REMEDY = "Run `driftmon fit` again with the reference's `path`, or undo the change."


@dataclass(frozen=True)
class StoredReference:
    path: str
    summaries: Summarised
    fingerprint: str
    fields: Mapping[str, Field]
    kinds: Mapping[str, str]
    sampled: Sequence[str]  # the columns whose sampled rows were kept
    where: Sequence[str]
    model_version: str | None
    live_spans: Sequence[Sequence[int]]  # the times in which its rows are also the live side's
    seeds: Sequence[Any] | None = None  # its windows as the checks observed them; format 1 has none
    model: Mapping[str, Any] | None = None  # what `about_model` gave, if it was fitted with one

    @property
    def columns(self) -> dict[str, Field]:
        """Its fields. Flags were stored as labels, and cannot be read again as numbers."""
        return {
            name: replace(own, type="bool labels") if own.type == "bool" else own for name, own in self.fields.items()
        }

    def holds(self, window: Window) -> bool:
        return _touches(window, self.live_spans)

    def classes_of(self, model: Model) -> Sequence[str]:
        """Return the model's classes, after making sure that it was fitted with this model."""
        if not self.model or self.model != about_model(model, self.model["classes"]):
            raise ConfigError(f"{self.path} was fitted without this `model`. {_REMEDY}")
        return [*self.model["classes"]]

    def summaries_for(self, selection: Selection, model: ModelColumns | None = None) -> Summarised:
        """Return the summaries, after making sure that they can serve these columns and groups."""
        for name, spec in selection.features.items():
            if self.kinds.get(name) != spec.kind:
                raise ConfigError(f"{self.path} was fitted without {name!r} as a {spec.kind} feature. {_REMEDY}")
        if lacking := selection.grouped - {*self.sampled}:
            raise ConfigError(f"{self.path} was fitted with no joint check of {min(lacking)!r}. {_REMEDY}")
        if model and not {*model.kinds, *selection.inputs(model.config)} <= {*self.sampled}:
            raise ConfigError(f"{self.path} was fitted without some of the model's metrics or inputs. {_REMEDY}")
        # Of an identifier, only the statistics in `seeds` are stored.
        nothing = dict.fromkeys(selection.specs.keys() - selection.features, ColumnProfile({}, Numbers(np.empty(0))))
        return replace(self.summaries, columns={**self.summaries.columns, **nothing})


def about_model(model: Model, classes: Sequence[str]) -> dict[str, Any]:
    """Return the settings that decide what a model's stored summaries mean."""
    settings = model.model_dump(mode="json", include={"task", "prediction", "probability", "classes", "positive"})
    return {"settings": settings, "target": model.target.column, "classes": list(classes)}


def save_reference(
    path: str,
    monitor: Monitor,
    entry: Reference,
    summaries: Summarised,
    about: Mapping[str, Any],
    fields: Mapping[str, Field],
) -> None:
    """Write a stored reference. `about` has the `kinds`, `sampled`, `live_spans` and `seeds` of a StoredReference."""
    header = {
        **about,
        "fields": {name: asdict(field) for name, field in fields.items()},
        "where": list(entry.where),
        "model_version": entry.model_version,
        "shaping": _shaping(monitor),
    }
    storage.write_bytes(path, encode_table(summaries, header))


def load_reference(path: str, monitor: Monitor) -> StoredReference:
    stored, fitted = _read(path)
    _require_shaping(path, fitted, _shaping(monitor))
    for span, name in periods.events(monitor).items():
        if _touches(span, stored.summaries.profile.layout.bounds):
            raise ConfigError(f"{path} holds rows from the event {name!r}, which a reference leaves out. {_REMEDY}")
    return stored


def load_for_comparison(path: str, settings: Settings) -> tuple[StoredReference, Settings]:
    """Open a stored reference without its monitor. Settings that were not given become those it was fitted with."""
    stored, fitted = _read(path)
    if fitted["seasonality"]:
        raise ConfigError(
            f"{path} was fitted with `seasonality`, so it needs to know each row's time. Name it as `stored` in a "
            "monitor, and use `driftmon check`."
        )
    shaping = {key: value for key, value in fitted.items() if key in Settings.model_fields}
    _require_shaping(path, fitted, settings.model_dump(include={*shaping}, exclude_defaults=True))
    listed = settings.features or dict.fromkeys(stored.kinds, Feature())
    named = {name for pattern in listed for name in match_columns(pattern, stored.kinds)}
    retyped = {name: kind for name, kind in stored.kinds.items() if stored.fields[name].kinds[:1] != (kind,)}
    typed = {
        name: own.model_copy(update={"type": retyped[name]})
        for name in sorted(named & retyped.keys())
        if not (own := listed.get(name, Feature())).type
    }
    unsampled = settings.joint is None and not named <= {*stored.sampled}
    update = {
        "features": {**listed, **typed},
        "joint": {} if unsampled else settings.joint,
        # The rows of one of its windows say nothing of how many a whole table should have.
        "skip_checks": [*settings.skip_checks, *["volume"] * bool(stored.summaries.profile.layout.bounds)],
    }
    return stored, settings.model_copy(update=shaping | update)


def _require_shaping(path: str, fitted: Mapping[str, Any], wanted: Mapping[str, Any]) -> None:
    for key, value in wanted.items():
        if fitted[key] != value:
            raise ConfigError(
                f"{path} was fitted with `{key}` as {fitted[key]!r}, and the config has {value!r}. {_REMEDY}"
            )


def _read(path: str) -> tuple[StoredReference, Mapping[str, Any]]:
    """Return a stored reference, and the values of the SHAPING settings that it was fitted with."""
    data = storage.read_bytes(path)
    summaries, about = decode_table(data, path)
    if "shaping" not in about:
        raise ConfigError(f"{path} is a shard, not a stored reference. Write one with `driftmon fit`.")
    fitted = about.pop("shaping")
    fields = {name: Field(**field | {"kinds": tuple(field["kinds"])}) for name, field in about.pop("fields").items()}
    rows = len(summaries.profile.sample.windows)
    columns = {
        name: column if name in about["sampled"] else _unsampled(column, rows)
        for name, column in summaries.columns.items()
    }
    digest = sha256(data).hexdigest()[:12]
    return StoredReference(path, replace(summaries, columns=columns), digest, fields, **about), fitted


def _unsampled(column: ColumnProfile, rows: int) -> ColumnProfile:
    """Give a column whose rows were not stored a sample of missing values, so that all samples are of one length."""
    missing = Labels(np.full(rows, -1), []) if isinstance(column.sample, Labels) else Numbers(np.full(rows, np.nan))
    return replace(column, sample=missing)


def refuse_as_table(fields: Mapping[str, Field], what: str) -> None:
    if PIECE in fields:
        raise ConfigError(f"{what} is a stored reference, not a table. In a monitor, name it as `stored`, not `path`.")


def _touches(window: Window, bounds: Sequence[Sequence[int]]) -> bool:
    return any(start < micros(window.end) and micros(window.start) < end for start, end in bounds)


def _shaping(monitor: Monitor) -> dict[str, Any]:
    return {key: str(value) if key == "window" else value for key in SHAPING for value in [getattr(monitor, key)]}
