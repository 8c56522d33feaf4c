"""The names of a model's classes, which predictions and labels may spell in different ways."""

from collections.abc import Iterable

import numpy as np

from driftmon.columns import Labels
from driftmon.sources.text import spell_number

MOST_CLASSES = 200
_FLAGS = {"true": "1", "false": "0"}


def class_name(label: str) -> str | None:
    """Spell a class in one way: true, "True", 1, 1.0 and "1.0" are all "1". Blank text and "nan" are no class."""
    try:
        return spell_number(float(label)) if label.strip() else None
    except ValueError:
        return _FLAGS.get(label.lower(), label)


def in_order(labels: Iterable[str]) -> tuple[str, ...]:
    """Return the distinct classes in scikit-learn's order: by value if all are numbers, and otherwise as text."""
    names = {name for name in map(class_name, labels) if name is not None}
    try:
        return tuple(sorted(names, key=float))
    except ValueError:
        return tuple(sorted(names))


def as_classes(column: Labels) -> Labels:
    """Return the column with each class under one name."""
    index: dict[str, int] = {}
    codes = [-1 if name is None else index.setdefault(name, len(index)) for name in map(class_name, column.names)]
    return Labels(np.array([*codes, -1], np.int32)[column.codes], list(index))
