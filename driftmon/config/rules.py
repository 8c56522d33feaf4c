"""Finding settings that are each valid alone, but cannot apply together."""

from collections.abc import Callable, Iterator
from itertools import combinations

from driftmon.config.model import DEFAULT_WINDOW, Monitor, Reference, Side
from driftmon.config.settings import NEED_PROBABILITY, OF_REGRESSION, Feature, JointGroup, Model, Settings, Thresholds

Key = tuple[str | int, ...]
Conflicts = Iterator[tuple[Key, str]]
# Tells whether the user left a key out. The model cannot, since it also lacks the keys whose values were bad.
Lacks = Callable[..., bool]

RESERVED_LABELS = frozenset(
    {"monitor", "kind", "feature", "segment", "severity", "measure", "side", "figure", "driver", "job", "instance"}
    | {"inventory", "alertname", "alertstate", "model_version", "reference", "config", "dashboard_url", "report_url"}
    | {"incident", "since", "features", "summary"}
)
MOST_POINTS, MOST_POINTS_ON_DEVICE = 5_000, 20_000  # a side, for the solvers that hold a cost for each pair
_METHODS_OF = {
    "p": ("sliced", "exact", "sinkhorn", "unbalanced"),
    "metric": ("exact", "sinkhorn", "unbalanced"),
    "regularisation": ("sinkhorn",),
    "reach": ("unbalanced",),
    "device": ("sinkhorn",),
}
_SEASON_SECONDS = {"day_of_week": 86_400, "hour_of_day": 43_200, "hour_of_week": 43_200}  # the longest window
_BY_HOW_MUCH = (
    "Say by how much the metric may be worse than the reference's, with `warning` at most `critical`. For a fall in "
    "accuracy from 0.83 to 0.80 and to 0.75, write {warning: 0.03, critical: 0.08}."
)
_NEEDS_TIME = "It needs `time_column`. Add that, or remove this key."


def conflicts(settings: Settings, lacks: Lacks) -> Conflicts:
    """Yield the key and the message of each conflict."""
    yield from _thresholds(settings, (), lacks)
    for name, feature in (settings.features or {}).items():
        yield from _feature(feature, ("features", name), lacks)
        if name in settings.exclude:
            yield ("features", name), "It is also in `exclude`. Remove it from one of the two."
    for name, group in (settings.joint or {}).items():
        yield from _group(group, ("joint", name), lacks)
    if settings.weight_column and lacks("weight_kind"):
        yield ("weight_column",), "Say what the weights are: add `weight_kind: frequency` or `weight_kind: sampling`."
    for key, needed in (("weight_kind", "weight_column"), ("max_segments", "segment_by")):
        if not lacks(key) and lacks(needed):
            yield (key,), f"It needs `{needed}`. Add that, or remove this key."
    if settings.min_importance and all(lacks("features", name, "importance") for name in settings.features or {}):
        yield ("min_importance",), "No feature has an `importance`. Give them one, or remove this key."
    if len(set(settings.segment_by)) < len(settings.segment_by):
        yield ("segment_by",), "A column is listed twice. Remove one."
    if settings.model:
        yield from dict.fromkeys(_model(settings.model, settings, lacks))
    if isinstance(settings, Monitor):
        yield from _references(settings, lacks)
        yield from _timing(settings, lacks)
        yield from _operations(settings, lacks)


def _thresholds(section: Settings | Feature | JointGroup, at: Key, lacks: Lacks) -> Conflicts:
    for name in ("thresholds", "missing_thresholds"):
        limits, key = getattr(section, name, None), (*at, name)
        if not isinstance(limits, Thresholds):
            continue
        if lacks(*key, "warning") and lacks(*key, "critical"):
            yield key, "Give `warning`, `critical` or both, or write `auto`."
        if limits.warning and limits.critical and limits.warning > limits.critical:
            yield (*key, "warning"), f"{limits.warning:g} is above `critical`, {limits.critical:g}. Swap or lower it."
        if name == "missing_thresholds" and max(limits.warning or 0, limits.critical or 0) > 1:
            yield key, "A missing share cannot change by more than 1. Write 0.05 for 5%."


def _feature(feature: Feature, at: Key, lacks: Lacks) -> Conflicts:
    yield from _thresholds(feature, at, lacks)
    if feature.order and feature.costs:
        yield (*at, "costs"), "Give `order` or `costs`, not both."
    if (feature.order or feature.costs) and feature.type in ("numeric", "vector"):
        yield (*at, "type"), "`order` and `costs` are for labels. Write `type: categorical`, or remove them."
    if feature.unseen_cost and lacks(*at, "order") and lacks(*at, "costs"):
        yield (*at, "unseen_cost"), "It needs `order` or `costs`. Add one, or remove this key."
    if feature.order and len(set(feature.order)) < len(feature.order):
        yield (*at, "order"), "A label is listed twice. Remove one."
    if costs := feature.costs:
        for label, row in costs.items():
            if row.get(label):
                yield (*at, "costs", label, label), "A label costs 0 against itself. Remove this entry."
        for one, other in combinations(dict.fromkeys([*costs, *(label for row in costs.values() for label in row)]), 2):
            given = {costs.get(one, {}).get(other), costs.get(other, {}).get(one)} - {None}
            if len(given) > 1:
                yield (*at, "costs", other, one), f"It differs from {one!r} to {other!r}. Give one cost for each pair."
            elif not given and lacks(*at, "costs", one, other) and lacks(*at, "costs", other, one):
                yield (*at, "costs"), f"There is no cost between {one!r} and {other!r}. Give one for each pair."
                break


def _group(group: JointGroup, at: Key, lacks: Lacks) -> Conflicts:
    yield from _thresholds(group, at, lacks)
    if "method" not in group.model_fields_set and not lacks(*at, "method"):
        return
    for name, methods in _METHODS_OF.items():
        if group.method not in methods and getattr(group, name) != JointGroup.model_fields[name].default:
            yield (*at, name), f"The method `{group.method}` takes no `{name}`. Remove it, or use {', '.join(methods)}."
    most = MOST_POINTS_ON_DEVICE if group.device else MOST_POINTS
    if group.method in _METHODS_OF["metric"] and (group.sample or 0) > most:
        yield (*at, "sample"), f"`{group.method}` takes at most {most:,} rows a side. Lower it, or use `sliced`."
    if group.method == "sinkhorn" and group.p > 4:
        yield (*at, "p"), "`sinkhorn` takes an order of at most 4. Lower it, or use `exact`."


def _model(model: Model, settings: Settings, lacks: Lacks) -> Conflicts:
    target, regression = model.target, model.task == "regression"
    for key, needed in (("path", "join_on"), ("join_on", "path"), ("connection", "path")):
        if getattr(target, key) and lacks("model", "target", needed):
            yield ("model", "target", key), f"It needs `{needed}`. Add that, or remove this key."
    groups = (settings.joint or {}).values()
    features = [*(settings.features or ()), *(name for group in groups for name in group.features)]
    if target.column in (*model.outputs, *features, *settings.segment_by):
        yield ("model", "target"), "The target is never a feature, a segment or an output. Remove it from those."
    unfit = {"probability": regression, "classes": regression, "positive": model.task != "binary"}
    for key in (key for key, wrong in unfit.items() if wrong and getattr(model, key)):
        yield ("model", key), f"`task: {model.task}` takes no `{key}`. Remove it."
    if isinstance(model.probability, dict) and model.classes:
        yield ("model", "classes"), "`probability` names the classes already. Remove this key."
    for name, metric in model.chosen.items():
        at: Key = ("model", "metrics", name)
        if (name in OF_REGRESSION) != regression:
            yield at, f"It is no metric of `task: {model.task}`. Remove it."
        elif name in NEED_PROBABILITY and lacks("model", "probability"):
            yield at, "It needs `model.probability`. Add that, or remove this metric."
        limits, at = metric.thresholds or model.thresholds, (*(at if metric.thresholds else ("model",)), "thresholds")
        if not isinstance(limits, Thresholds):
            continue
        levels = [level for level in (limits.warning, limits.critical) if level]
        if not levels or levels != sorted(levels) or (max(levels) >= 0.5 and name not in (*OF_REGRESSION, "log_loss")):
            yield at, _BY_HOW_MUCH
        if limits.measure != "score":
            yield (*at, "measure"), "These thresholds are in the metric's own units already. Remove this key."


def _references(monitor: Monitor, lacks: Lacks) -> Conflicts:
    seen = set()
    for index, reference in enumerate(monitor.references):
        at = ("reference", index)
        yield from _reference(reference, at, lacks)
        if reference.since or lacks(*at, "from"):
            if reference.since in seen:
                yield (*at, "from"), "Each reference of a list needs its own `from` date; only one may have none."
            seen.add(reference.since)


def _reference(reference: Reference, at: Key, lacks: Lacks) -> Conflicts:
    moving = not (lacks(*at, "rolling") and lacks(*at, "past_weeks"))
    if reference.path is None and lacks(*at, "path") and not lacks(*at) and (moving or lacks(*at, "stored")):
        yield at, "It needs `path`, the reference's Parquet data. Add it."
    if reference.stored:
        for key in ("start", "end", *(() if moving else ("path", "where"))):
            if not lacks(*at, key):
                yield (*at, key), "`stored` takes its place. Remove one of the two."
    if not lacks(*at, "version") and not lacks(*at, "as_of"):
        yield (*at, "as_of"), "Give `version` or `as_of`, not both."
    for key in ("version", "as_of"):
        if not lacks(*at, key) and (moving or reference.stored):
            other = "A moving reference needs the newest rows" if moving else "`stored` takes its place"
            yield (*at, key), f"{other}. Remove one of the two."
    if reference.start and reference.end and reference.start >= reference.end:
        yield (*at, "end"), "It must be after `start`: the span is [start, end), so one day ends on the next."
    if lacks("time_column"):
        for key in ("start", "end", "rolling", "past_weeks", "from"):
            if not lacks(*at, key):
                yield (*at, key), _NEEDS_TIME


def _timing(monitor: Monitor, lacks: Lacks) -> Conflicts:
    if lacks("time_column"):
        for key in ("window", "time_format", "seasonality", "events", "ready", "delay", "lookback", "shards"):
            if getattr(monitor, key):
                yield (key,), _NEEDS_TIME
    elif window := DEFAULT_WINDOW if lacks("window") else monitor.window:
        if monitor.seasonality and window.seconds > _SEASON_SECONDS[monitor.seasonality]:
            yield ("seasonality",), f"A window of {window} spans such seasons. Shorten it, or remove this key."
        for index, reference in enumerate(monitor.references):
            if reference.past_weeks and window.seconds > 7 * 86_400:
                yield ("reference", index, "past_weeks"), "It needs a window of a week or less. Use `rolling` instead."
    for index, event in enumerate(monitor.events):
        if event.start >= event.end:
            yield ("events", index, "end"), "It must be after `start`: an event of one day ends on the next."


def _operations(monitor: Monitor, lacks: Lacks) -> Conflicts:
    if lacks("history"):
        for key, used in (("lookback", monitor.lookback), ("alert_after", monitor.alert_after > 1)):
            if used:
                yield (key,), "It needs `history`, where earlier windows are kept. Add that, or remove this key."
    gateway, target = ("export", "pushgateway"), monitor.export.pushgateway
    if target and not target.url and lacks(*gateway, "url") and lacks(*gateway, "connection"):
        yield gateway, "Give `url`, or an Airflow `connection`."
    if monitor.ready and lacks("ready", "marker") and lacks("ready", "min_rows"):
        yield ("ready",), "Give `marker`, `min_rows` or both."
    sides: list[tuple[Key, Side | Reference]] = [(("live",), monitor.live)]
    for at, side in sides + [(("reference", index), own) for index, own in enumerate(monitor.references)]:
        if side.connection and (side.path or "").startswith("iceberg://"):
            yield (*at, "connection"), "Only the catalog knows where its files are. Move this key to the top level."
    for name in RESERVED_LABELS.intersection(monitor.labels):
        yield ("labels", name), "The metrics use this label themselves. Choose another name."
