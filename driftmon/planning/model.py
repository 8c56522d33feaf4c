"""Planning how a model's outputs and labels are read: its columns, its classes and its table of labels."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from driftmon.columns import Field
from driftmon.config import Model, nearest
from driftmon.errors import ConfigError, DataError
from driftmon.performance.classes import MOST_CLASSES, as_classes, class_name, in_order
from driftmon.performance.labels import CHUNK_ROWS, LabelTable
from driftmon.performance.rows import ModelColumns
from driftmon.sources import Source, Tables, open_source
from driftmon.summaries.cells import compact
from driftmon.windows import Window

Spans = Sequence[Window] | None

_PEEKED_ROWS = 100_000


def open_labels(model: Model, tables: Tables) -> LabelTable | str | None:
    """Open the labels' own table, if they have one. If it cannot be read, say why: the other checks still run."""
    target = model.target
    if not (target.path and target.join_on):
        return None
    try:
        source = open_source(tables.open(target.path))
    except DataError as error:
        return str(error)
    if not source.estimate(None):
        return f"{target.path} has no rows."
    for key, name in (("join_on", target.join_on), ("column", target.column)):
        if name not in source.fields:
            return f"{target.path} lacks {name!r}, which `model.target.{key}` names.{nearest(name, source.fields)}"
    return LabelTable(source, target.join_on, target.column, model.task != "regression")


def labels_fingerprint(labels: LabelTable | str | None, rows: Iterable[tuple[Source, Spans]]) -> dict[str, str]:
    """Return a hash that changes with the labels of these rows, and with no others, if they have their own table."""
    if not isinstance(labels, LabelTable):
        return {"labels": "unreadable"} if labels else {}
    chunks = (chunk for live, spans in rows for chunk in live.chunks(spans, CHUNK_ROWS))
    digest = sum(labels.join(chunk.open([labels.key])).digest for chunk in chunks)
    return {"labels": f"{digest % 2**48:012x}"}


def live_columns(model: Model, classes: Sequence[str], labels: LabelTable | str | None) -> ModelColumns:
    if isinstance(labels, str):
        return ModelColumns(model, tuple(classes), None, labels)
    return ModelColumns(model, tuple(classes), labels)


def reference_columns(live: ModelColumns | None, fields: Mapping[str, Field]) -> ModelColumns | None:
    """A reference that has the target in its own rows is not joined with the table of labels."""
    return replace(live, labels=None) if live and live.config.target.column in fields else live


def require_columns(model: Model, fields: Mapping[str, Field]) -> None:
    """Require the model's outputs in the reference. Its labels may be lacking, which the checks then say."""
    wanted = [("prediction", model.prediction, "numeric" if model.task == "regression" else "categorical")]
    listed = isinstance(model.probability, str) and model.task == "multiclass"
    wanted += [("probability", name, "vector" if listed else "numeric") for name in model.outputs[1:]]
    if model.target.join_on and model.target.column not in fields:
        wanted.append(("target.join_on", model.target.join_on, "categorical"))
    if model.task == "regression" and model.target.column in fields:
        wanted.append(("target", model.target.column, "numeric"))
    for key, name, kind in wanted:
        if name not in fields:
            hint = nearest(name, fields) or " Name one of its columns."
            raise ConfigError(f"`model.{key}` names {name!r}, which the reference lacks.{hint}")
        if kind not in fields[name].kinds and not fields[name].untyped:
            remedy = "a list column, or each class's column" if kind == "vector" else f"a {kind} column"
            raise ConfigError(f"`model.{key}` names {name!r}, which is {fields[name].type}. Name {remedy}.")


def find_classes(model: Model, reference: Source, spans: Spans, labels: LabelTable | str | None) -> tuple[str, ...]:
    """Return the model's classes in the order of its probabilities. A binary model's positive class is last."""
    if model.task == "regression":
        return ()
    written = [*(model.probability if isinstance(model.probability, Mapping) else model.classes or ())]
    fields = reference.fields_in(spans)
    if written:
        classes = tuple(dict.fromkeys(class_name(name) or name for name in written))
    else:
        first = reference.chunks(spans, _PEEKED_ROWS)[: model.task == "binary"]  # usually enough to show both
        columns = (chunk.open([model.prediction]).read(model.prediction, "categorical") for chunk in first)
        found = [name for column in columns for name in compact(column).names]
        if len(in_order(found)) < 2:
            found = reference.labels(model.prediction, spans)
        if model.task == "multiclass" or len(in_order(found)) < 2:  # it may never predict some class
            if model.target.column in fields:
                found += reference.labels(model.target.column, spans)
            elif isinstance(labels, LabelTable):
                found += labels.source.labels(labels.column, None)
        classes = in_order(found)
    if model.task == "binary":
        return _binary(model, classes, reference, spans)
    if not 2 <= len(classes) <= MOST_CLASSES:
        raise ConfigError(
            f"The reference has {len(classes):,} classes, and `task: multiclass` takes 2 to {MOST_CLASSES}. "
            "Check `task`, `prediction` and `target`."
        )
    width = fields[model.probability].width if isinstance(model.probability, str) else None
    if width and width != len(classes):
        raise ConfigError(
            f"{model.probability!r} holds {width} probabilities, and the classes are {_listed(classes)}. "
            "List all the classes, in the order of the probabilities, as `model.classes`."
        )
    return classes


def _binary(model: Model, classes: tuple[str, ...], reference: Source, spans: Spans) -> tuple[str, ...]:
    if {*classes} <= {"0", "1"}:
        classes = ("0", "1")
    if len(classes) != 2:
        raise ConfigError(
            f"`task: binary` needs two classes, and the reference has {_listed(classes)}. "
            "Check `task` and `prediction`, or list both as `model.classes`."
        )
    positive = class_name(model.positive) if model.positive else _positive(model, classes, reference, spans)
    if positive not in classes:
        raise ConfigError(f"`model.positive` must name the positive class, which is one of {_listed(classes)}.")
    return tuple(sorted(classes, key=lambda name: name == positive))


def _positive(model: Model, classes: tuple[str, ...], reference: Source, spans: Spans) -> str | None:
    """Return the class that is predicted where the probability is high. Without one, it is 1 or "yes"."""
    if "1" in classes and "2" not in classes:
        return "1"
    for chunk in reference.chunks(spans, _PEEKED_ROWS) if isinstance(model.probability, str) else ():
        batch = chunk.open(model.outputs)
        predicted = as_classes(batch.read(model.prediction, "categorical"))
        given = batch.read(model.outputs[1], "numeric").values
        rows = {
            name: given[(predicted.codes == code) & np.isfinite(given)] for code, name in enumerate(predicted.names)
        }
        means = {name: own.mean() for name, own in rows.items() if len(own)}
        if len(means) == 2:
            return max(means, key=means.__getitem__)
    if {*model.chosen} == {"accuracy"} and not model.probability:
        return classes[-1]
    return next((name for name in classes if name.lower() == "yes"), None)


def _listed(classes: Sequence[str]) -> str:
    return ", ".join(map(repr, classes[:8])) + (", ..." if len(classes) > 8 else "") or "none"
