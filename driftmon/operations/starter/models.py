"""Guessing a `model` block: which columns hold a model's outputs and its true labels."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from driftmon.columns import Labels
from driftmon.operations.starter.kinds import snake_case
from driftmon.operations.starter.patterns import FirstRows
from driftmon.performance.classes import as_classes

_PREDICTION = re.compile(r"(^|[\W_])(pred|preds|prediction|predicted|y_?hat|forecast)($|[\W_])")
_PROBABILITY = re.compile(r"(^|[\W_])(p|prob|probs|proba|probability|probabilities|score)($|[\W_])")
_TARGET = re.compile(
    r"(y|y_true|label|target|actual|outcome|ground_truth|truth)|(true|actual|target)_.+|.+_(true|actual)"
)
_MOST_CLASSES = 20  # whole numbers with more values than this are taken for a regression
_LEAST_AGREEMENT = 0.2  # Cohen's kappa, or the share of variance explained


@dataclass(frozen=True)
class ModelGuess:
    task: str
    prediction: str
    probability: str | Mapping[str, str] | None
    target: str | None
    named: bool  # whether the target is named as one. Otherwise it only agrees with the prediction.


def guess_model(sample: FirstRows, names: Sequence[str]) -> ModelGuess | None:
    """Return the model that these columns suggest, or None if none is named like a prediction."""
    fields, batch = sample.source.fields, sample.batch
    if not batch:
        return None
    spelt = {name: snake_case(name) for name in names}
    scalars = [name for name in names if "categorical" in fields[name].kinds]
    chances = [name for name in names if _PROBABILITY.search(spelt[name]) and _holds_probabilities(sample, name)]
    outputs = [name for name in scalars if _PREDICTION.search(spelt[name]) and name not in chances]
    if not (prediction := min(outputs, key=len, default=None)):
        return None
    predicted = as_classes(batch.read(prediction, "categorical"))
    classes = [predicted.names[code] for code in np.unique(predicted.codes).tolist() if code >= 0]
    regression = len(classes) > _MOST_CLASSES
    if len(classes) < 2 or (regression and "numeric" not in fields[prediction].kinds):
        return None

    def agreement(name: str) -> float:
        if not regression:
            return _kappa(predicted, as_classes(batch.read(name, "categorical")))
        if "numeric" not in fields[name].kinds:
            return 0.0
        guess, truth = (batch.read(own, "numeric").values.astype(np.float64) for own in (prediction, name))
        known = np.isfinite(guess) & np.isfinite(truth)
        if not known.any():
            return 0.0
        with np.errstate(all="ignore"):  # a constant agrees with nothing
            return float(np.nan_to_num(1 - np.square(guess - truth)[known].mean() / truth[known].var()))

    agreeing = {name: agreement(name) for name in scalars if name not in (*outputs, *chances)}
    named = [name for name, own in agreeing.items() if own > 0 and _TARGET.fullmatch(spelt[name])]
    target = max(
        named or [name for name in agreeing if agreeing[name] >= _LEAST_AGREEMENT],
        key=agreeing.__getitem__,
        default=None,
    )
    task = "regression" if regression else "binary" if len(classes) == 2 else "multiclass"
    vectors = [name for name in chances if name not in scalars and fields[name].width == len(classes)]
    by_class = {own: name for name in chances for own in classes if re.search(rf"[\W_]{re.escape(own)}$", name)}
    probability: str | Mapping[str, str] | None = None
    if task == "binary":
        probability = _rising_with(sample, [name for name in chances if name in scalars], predicted, classes)
    elif task == "multiclass":
        probability = by_class if len(by_class) == len(classes) else next(iter(vectors), None)
    return ModelGuess(task, prediction, probability, target, bool(named))


def _holds_probabilities(sample: FirstRows, name: str) -> bool:
    assert sample.batch
    kind = sample.source.fields[name].kinds[0]
    if kind == "categorical":
        return False
    column = sample.batch.read(name, kind)
    assert not isinstance(column, Labels)
    values = column.values[np.isfinite(column.values)]
    return bool((values % 1).any() and values.min() >= 0 and values.max() <= 1)


def _rising_with(sample: FirstRows, names: Sequence[str], predicted: Labels, classes: Sequence[str]) -> str | None:
    """Return the probability that a binary prediction follows: it is clearly higher where one class is predicted."""
    assert sample.batch
    rows = [predicted.codes == list(predicted.names).index(own) for own in sorted(classes)]
    for name in names:
        values = sample.batch.read(name, "numeric").values
        low, high = (values[own & np.isfinite(values)] for own in rows)
        if len(low) and len(high):
            rises, falls = (
                np.quantile(low, 0.9) <= np.quantile(high, 0.1),
                np.quantile(high, 0.9) <= np.quantile(low, 0.1),
            )
            if rises or (falls and "1" not in classes):  # between words, either may be the positive class
                return name
    return None


def _kappa(one: Labels, other: Labels) -> float:
    """Return how much more often than chance two columns have the same label, where both have one."""
    index = {name: code for code, name in enumerate(one.names)}
    codes = np.array([*(index.get(name, len(index)) for name in other.names), -1])[other.codes]
    known = (one.codes >= 0) & (codes >= 0)
    if not known.any() or (codes[known] == len(index)).mean() > 0.1:  # it has classes of its own
        return 0.0
    shares = [np.bincount(own[known], minlength=len(index) + 1) / known.sum() for own in (one.codes, codes)]
    chance = float(shares[0] @ shares[1])
    return (float((one.codes == codes)[known].mean()) - chance) / (1 - chance) if chance < 1 else 0.0
