"""Which columns are checked, and as what. Types and the config decide; values never do."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace

from driftmon.columns import IDENTIFIER, Field
from driftmon.config import MAX_FEATURES, Feature, JointGroup, Model, Monitor, Settings, match_columns, nearest
from driftmon.errors import ConfigError, DataError
from driftmon.planning.model import require_columns
from driftmon.result import ColumnKind, Skipped

DEFAULT_GROUP = "all"
SHORT_VECTOR = 32  # dimensions. Such a vector, of class probabilities say, also joins the default group.


@dataclass(frozen=True)
class ColumnSpec:
    """A column that the monitor reads, with its settings."""

    name: str
    kind: ColumnKind
    options: Feature = field(default_factory=Feature)
    scored: bool = True  # False for a column that only a joint group names
    pages: bool = True
    units: str | None = None
    identifier: bool = False  # it is no feature. A sample of it is checked for broken data, and no value is kept.
    unit: bool = False  # it is the identifier that says which rows are not independent


@dataclass(frozen=True)
class Selection:
    """The columns and joint groups that are checked, and the columns that are not."""

    specs: Mapping[str, ColumnSpec]
    groups: Mapping[str, JointGroup]  # with `features` resolved to column names
    skipped: tuple[Skipped, ...]
    watched: frozenset[str] = frozenset()  # the columns that are not scored, but would be missed

    @property
    def grouped(self) -> set[str]:
        return {name for group in self.groups.values() for name in group.features}

    @property
    def features(self) -> dict[str, ColumnSpec]:
        return {name: spec for name, spec in self.specs.items() if not spec.identifier}

    def inputs(self, model: Model) -> list[str]:
        """Return the columns that stand for a model's inputs: all but its outputs and the vectors."""
        return [name for name, spec in self.features.items() if spec.kind != "vector" and name not in model.outputs]


def select(
    settings: Settings,
    reference: Mapping[str, Field],
    live: Mapping[str, Field],
    roles: Mapping[str, str],
    *,
    one_table: bool = False,
) -> Selection:
    """Choose the columns to check. `roles` names those that the monitor uses for something else, and says for what.

    `one_table` says that both sides come from one table, so the live side should have all the reference's columns.
    """
    roles = {**roles, **_roles(settings, reference)}
    # Among several references, a name may be meant for another.
    strict = bool(live) and not (isinstance(settings, Monitor) and len(settings.references) > 1)
    excluded = {name for pattern in settings.exclude for name in _excluded(pattern, reference, live, strict)}
    reasons = {name: _skip_reason(name, reference[name], live.get(name), roles) for name in reference}
    reasons |= dict.fromkeys(excluded & reasons.keys(), "listed under `exclude`")

    chosen = {name: Feature() for name in reference if settings.features is None and not reasons[name]}
    # Globs go first, so that a column's own entry overrides them.
    for pattern, options in sorted((settings.features or {}).items(), key=lambda entry: entry[0] in reference):
        found = _matches("features", pattern, reference, [name for name in reference if not reasons[name]])
        chosen |= {name: options for name in found if name not in excluded}
    if len(chosen) > MAX_FEATURES:
        raise ConfigError(f"{len(chosen):,} features are over the limit of {MAX_FEATURES:,}. Split them over monitors.")
    if not chosen:
        listed = "; ".join(f"{name!r}: {reason}" for name, reason in list(reasons.items())[:5])
        raise DataError(f"No column can be checked ({listed}). Name columns under `features`, or use other data.")

    def spec(name: str) -> ColumnSpec:
        options = chosen.get(name, Feature())
        kind = _kind(name, options, reference[name], live.get(name))
        pages = options.importance is None or options.importance >= (settings.min_importance or 0)
        return ColumnSpec(name, kind, options, name in chosen, pages, options.units or reference[name].units)

    specs = {name: spec(name) for name in sorted(chosen)}
    groups = _groups(settings, specs, reference)
    specs |= {name: spec(name) for group in groups.values() for name in group.features if name not in specs}
    skipped = [Skipped(name, reasons[name] or "not listed under `features`") for name in reference.keys() - specs]
    skipped += [
        Skipped(name, roles.get(name, "a new column, which the reference lacks"))
        for name in live.keys() - reference.keys()
    ]
    unused = reference.keys() - {*specs, *roles, *excluded, *settings.segment_by}
    watched = frozenset(
        name for name in unused if (one_table or settings.features is None) and not reference[name].partition_only
    )
    identifiers = [name for name in sorted(watched) if reasons[name] == IDENTIFIER]
    if settings.unit and settings.unit not in {*specs, *excluded, *settings.segment_by}:
        identifiers.append(settings.unit)
    specs |= {
        name: ColumnSpec(name, reference[name].kinds[0], identifier=True, unit=name == settings.unit)
        for name in identifiers
        if settings.features is None and not reference[name].untyped and reference[name].kinds[0] != "vector"
    }
    skipped = [
        replace(own, reason=f"{own.reason}, checked only for broken data") if own.feature in specs else own
        for own in skipped
    ]
    return Selection(specs, groups, tuple(sorted(skipped, key=lambda item: item.feature)), watched)


def schema_faults(
    settings: Settings, selection: Selection, reference: Mapping[str, Field], live: Mapping[str, Field]
) -> dict[str, str]:
    """Return the columns that are gone from the live side or have changed their kind, each with what happened."""
    weights = settings.weight_column
    if weights is not None and "numeric" not in (live[weights].kinds if weights in live else ()):
        raise DataError(
            f"The live data has no numbers in {weights!r}, so its rows cannot be weighed. Mend it upstream."
        )
    faults = {name: _schema_fault(spec, reference[name], live.get(name)) for name, spec in selection.specs.items()}
    faults |= {
        name: "the column is gone"
        for name in (*settings.segment_by, settings.unit, *sorted(selection.watched))
        if name and name not in live
    }
    return {name: fault for name, fault in faults.items() if fault}


def _schema_fault(spec: ColumnSpec, reference: Field, live: Field | None) -> str | None:
    if live is None:
        return "the column is gone"
    # The kind is the column's own, unless the config set it or a folder's name is all that is known of it.
    free = spec.options.type or spec.options.order or spec.options.costs or reference.untyped
    flag = _is_flag(live) and spec.kind == "numeric"
    natural = not (free or reference.partition_only or live.partition_only or flag)
    if live.untyped or spec.kind in (live.kinds[:1] if natural else live.kinds):
        return None
    return f"the column was {reference.type} and is now {live.type}"


def _is_flag(field: Field) -> bool:
    return field.type == "bool"


def _roles(settings: Settings, reference: Mapping[str, Field]) -> dict[str, str]:
    """Require the segment, unit and weight columns in the reference, and return those that cannot be features."""
    needs = [("segment_by", name, "categorical") for name in settings.segment_by]
    needs += [("unit", settings.unit, "categorical")] if settings.unit else []
    needs += [("weight_column", settings.weight_column, "numeric")] if settings.weight_column else []
    for key, name, kind in needs:
        if name not in reference:
            raise ConfigError(
                f"`{key}` names {name!r}, which the reference lacks.{nearest(name, reference)} Correct it."
            )
        if kind not in reference[name].kinds:
            raise ConfigError(f"`{key}` names {name!r}, which is {reference[name].type}. Name a {kind} column.")
    used = {"unit": settings.unit, "weight_column": settings.weight_column}
    if settings.model:
        require_columns(settings.model, reference)
        used |= {"join_on": settings.model.target.join_on, "target": settings.model.target.column}
    return {name: f"the `{key}`" for key, name in used.items() if name is not None}


def _skip_reason(name: str, reference: Field, live: Field | None, roles: Mapping[str, str]) -> str | None:
    if name in roles:
        return roles[name]
    if reference.partition_only and (live is None or live.partition_only):
        return "only a partition key"
    if reference.untyped and live and not live.untyped:
        return live.skip
    return reference.skip


def _excluded(pattern: str, reference: Collection[str], live: Collection[str], strict: bool) -> list[str]:
    names = {*reference, *live}
    found = match_columns(pattern, names)
    if not found and strict and not set(pattern) & set("*?["):
        raise ConfigError(
            f"`exclude` names {pattern!r}, which is no column.{nearest(pattern, names)} Correct or remove it."
        )
    return found


def _matches(key: str, pattern: str, reference: Collection[str], usable: Collection[str]) -> list[str]:
    """Return the columns that a pattern selects. A name always selects its column, and a glob only usable ones."""
    found = [pattern] if pattern in reference else match_columns(pattern, usable)
    if not found:
        known = ", ".join(map(repr, sorted(reference)[:20])) + (", ..." if len(reference) > 20 else "")
        hint = nearest(pattern, reference) or f" Its columns are {known}."
        raise ConfigError(f"`{key}` names {pattern!r}, which is no usable column of the reference.{hint}")
    return found


def _kind(name: str, options: Feature, reference: Field, live: Field | None) -> ColumnKind:
    wanted = options.type or ("categorical" if options.order or options.costs else None)
    if reference.untyped:
        return wanted or (live.kinds[0] if live and live.kinds else "numeric")
    if not reference.kinds:
        raise ConfigError(f"{name!r} is {reference.type}, which has no distance. Remove it from the config.")
    if wanted and wanted not in reference.kinds:
        can = " or ".join(reference.kinds)
        raise ConfigError(f"{name!r} is {reference.type}, which cannot be {wanted}. Write `type:` as {can}.")
    if (options.order or options.costs) and reference.type in ("halffloat", "float", "double"):
        _require_coded_labels(name, options)
    # A flag that now comes as 0 and 1 is read as numbers on both sides.
    as_number = _is_flag(reference) and live is not None and live.kinds[:1] == ("numeric",)
    kind = wanted or ("numeric" if as_number else reference.kinds[0])
    if options.p != 1 and kind != "numeric" and not (options.order or options.costs):
        raise ConfigError(f"{name!r} is {kind}, so `p` does not apply. Remove it, or give the labels an `order`.")
    return kind


def _require_coded_labels(name: str, options: Feature) -> None:
    """Floats are labels only where the config says so, and then each label is a number."""
    costs = options.costs or {}
    labels = [*(options.order or ()), *costs, *(label for row in costs.values() for label in row)]
    if not (options.type and all(re.fullmatch(r"[-+]?[\d.]+([eE][-+]?\d+)?", label) for label in labels)):
        raise ConfigError(
            f"{name!r} holds floats, and `{'order' if options.order else 'costs'}` is for labels. Remove it. If the "
            "floats are codes, list them as numbers and add `type: categorical`."
        )


def _groups(
    settings: Settings, specs: Mapping[str, ColumnSpec], reference: Mapping[str, Field]
) -> dict[str, JointGroup]:
    vectors = {
        name: JointGroup(features=[name], thresholds=spec.options.thresholds)
        for name, spec in specs.items()
        if spec.kind == "vector"
    }
    scalars = [name for name, spec in specs.items() if name not in vectors and spec.pages]
    if settings.joint is None:
        short = [name for name in vectors if specs[name].pages and 0 < (reference[name].width or 0) <= SHORT_VECTOR]
        together = sorted([*scalars, *short])
        return vectors | ({DEFAULT_GROUP: JointGroup(features=together)} if len(together) > 1 else {})
    named = {}
    for name, group in settings.joint.items():
        key = f"joint.{name}.features"
        members = {column for pattern in group.features for column in _matches(key, pattern, reference, scalars)}
        named[name] = group.model_copy(update={"features": sorted(members)})
    return vectors | named
