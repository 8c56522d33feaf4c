"""The metrics of a model, as scikit-learn defines them, each with its sampling variance.

They are computed from weighted summaries. So they take probable labels, as the estimate has, like certain ones.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np

from driftmon.columns import Floats
from driftmon.summaries.values import Values

CALIBRATION_BINS = 10


@dataclass(frozen=True)
class Scored:
    """Some labelled rows, summarised. Each metric reads only what it needs."""

    confusion: Floats = field(default_factory=lambda: np.empty((0, 0)))  # the mass of each true and predicted class
    positive: int | None = None  # a binary model's positive class. Otherwise the classes are averaged ("macro").
    probabilities: Sequence[tuple[Values, Values]] = ()  # of each ranked class: in its own rows, and in the rest
    losses: Values = field(default_factory=lambda: Values(np.empty(0)))  # log losses, or a regression's errors


class Value(NamedTuple):
    value: float
    variance: float  # of one row: over n independent rows, the metric's variance is this divided by n


Outcome = Value | str  # or the reason why the metric is undefined


@dataclass(frozen=True)
class Definition:
    title: str
    compute: Callable[[Scored], Outcome]
    worse: int  # -1: a fall is worse. 1: a rise is. 0: further from zero is.
    share: bool = False  # it lies between 0 and 1

    def harm(self, value: float, reference: float) -> float:
        """Return by how much a value is worse than the reference's; negative if it is better."""
        return self.worse * (value - reference) if self.worse else abs(value) - abs(reference)

    def clip(self, value: float) -> float:
        """Return the nearest value that the metric can take."""
        return float(min(max(value, 0.0 if self.worse else -math.inf), 1.0 if self.share else math.inf))


def accuracy(rows: Scored) -> Outcome:
    share = float(np.trace(rows.confusion) / rows.confusion.sum())
    return Value(share, share * (1 - share))


def _agreement(of_true: float, undefined: str, rows: Scored) -> Outcome:
    """Return a class's hits over a blend of its true and its predicted rows: recall at 1, precision at 0, F1 at 1/2."""
    shares = rows.confusion / rows.confusion.sum()
    true, predicted = shares.sum(1), shares.sum(0)
    totals = of_true * true + (1 - of_true) * predicted
    if rows.positive is not None and not totals[rows.positive]:
        return undefined
    counted = true + predicted > 0 if rows.positive is None else np.arange(len(true)) == rows.positive
    inverse = np.divide(1, totals, out=np.zeros(len(totals)), where=totals > 0)
    ratios, weights = np.diag(shares) * inverse, counted / counted.sum()
    # The delta method: how the metric moves with the share of each cell.
    slopes = weights * inverse * ratios
    gradient = np.diag(weights * inverse) - of_true * slopes[:, None] - (1 - of_true) * slopes
    return Value(float(weights @ ratios), float((shares * gradient**2).sum()))


def roc_auc(rows: Scored) -> Outcome:
    """Return the area under the ROC curve, averaged over each class against the rest, with DeLong's variance."""
    found = []
    for members, others in rows.probabilities:
        if members.mass and others.mass:
            share = members.mass / (members.mass + others.mass)
            area, variance = _moments(_placements(members, others), members)
            found.append((area, variance / share + _moments(_placements(others, members), others)[1] / (1 - share)))
    if not found:
        return "All the labels are of one class, so there is no ROC curve."
    areas, variances = np.transpose(found)
    return Value(float(areas.mean()), float(variances.mean() / max(1, len(found) - 1)))


def _placements(own: Values, other: Values) -> Floats:
    """Return the share of `other` below each of these values, counting ties as half."""
    return (other.cdf(own.sorted, "left") + other.cdf(own.sorted)) / 2


def calibration(rows: Scored) -> Outcome:
    """Return the expected calibration error in ten equal bins of probability, averaged over the ranked classes."""
    errors, deviations = [], []
    edges = np.linspace(0, 1, CALIBRATION_BINS + 1)[1:-1]
    for members, others in rows.probabilities:
        values, masses = np.append(members.sorted, others.sorted), np.append(members.masses, others.masses)
        bins, shares = edges.searchsorted(values), masses / masses.sum()
        gaps = (np.arange(len(values)) < len(members.sorted)) - values
        errors.append(np.abs(np.bincount(bins, shares * gaps)).sum())
        deviations.append(np.sqrt(np.bincount(bins, shares * gaps**2)).sum())
    # Noise adds to every bin's gap and never cancels. Half the sum of their deviations allows for that bias as well.
    return Value(float(np.mean(errors)), float(np.mean(deviations) / 2) ** 2)


def mean_loss(rows: Scored) -> Outcome:
    return _moments(rows.losses.sorted, rows.losses)


def mae(rows: Scored) -> Outcome:
    return _moments(np.abs(rows.losses.sorted), rows.losses)


def rmse(rows: Scored) -> Outcome:
    mean, variance = _moments(np.square(rows.losses.sorted), rows.losses)
    return Value(math.sqrt(mean), variance / (4 * mean) if mean else 0.0)


def _moments(values: Floats, weighted: Values) -> Value:
    mean = float(np.average(values, weights=weighted.weights))
    return Value(mean, float(np.average(np.square(values - mean), weights=weighted.weights)))


_NONE_PREDICTED = "No row is predicted to be of the positive class, so there is no precision."
_NONE_TRUE = "No label is of the positive class, so there is no recall."
_NONE_AT_ALL = "Neither a label nor a prediction is of the positive class, so there is no F1."

METRICS: Mapping[str, Definition] = {
    "accuracy": Definition("accuracy", accuracy, -1, share=True),
    "precision": Definition("precision", partial(_agreement, 0.0, _NONE_PREDICTED), -1, share=True),
    "recall": Definition("recall", partial(_agreement, 1.0, _NONE_TRUE), -1, share=True),
    "f1": Definition("F1", partial(_agreement, 0.5, _NONE_AT_ALL), -1, share=True),
    "roc_auc": Definition("ROC AUC", roc_auc, -1, share=True),
    "log_loss": Definition("log loss", mean_loss, 1),
    "calibration": Definition("calibration error", calibration, 1, share=True),
    "mae": Definition("MAE", mae, 1),
    "rmse": Definition("RMSE", rmse, 1),
    "bias": Definition("bias", mean_loss, 0),
}


def compute(metric: str, rows: Scored) -> Outcome:
    """Return a metric with its variance, or the reason why it is undefined. It is never NaN or infinite."""
    with np.errstate(over="ignore", invalid="ignore"):
        found = METRICS[metric].compute(rows)
    return found if isinstance(found, str) or all(map(math.isfinite, found)) else "The errors are too large to add up."
