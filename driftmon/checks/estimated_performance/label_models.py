"""Small models of the label, fitted on the labelled reference. Each gives a row's label a distribution.

Two boosted models are fitted on alternate stretches of the rows. Each is calibrated on the other's rows, so its
confidence is what it earned on other times, and live rows get the mean of the two.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from driftmon.calibration.constants import BOOSTING, STRETCHES
from driftmon.columns import Floats
from driftmon.performance.tables import Sample
from driftmon.stats.nulls import SEED

RESIDUAL_POINTS = 40  # the equally likely values that stand for a regression's label
_LEAST_PROBABILITY = 1e-4

Predict = Callable[[Floats], Floats]


@dataclass(frozen=True)
class LabelModel:
    """Gives each row the probability of each class, or RESIDUAL_POINTS equally likely labels."""

    predict: Callable[[Floats, Sample], Floats]
    held_out: Floats  # for the reference's rows, each from the model that has not seen it


def fit_classes(inputs: Floats, labelled: Sequence[bool], rows: Sample, classes: int, *, outputs: bool) -> LabelModel:
    """Fit the class on the inputs, and on the monitored model's `outputs` if those can be relied on.

    `labelled` says which inputs are codes of labels.
    """
    from sklearn.ensemble import HistGradientBoostingClassifier

    def told(own: Sample) -> list[Floats]:
        if not outputs:
            return []
        logs = [] if own.probabilities is None else [_log(own.probabilities)]
        return [*logs, np.eye(classes)[own.predicted.astype(np.intp)]]

    def table(inputs: Floats, own: Sample) -> Floats:
        return np.column_stack([inputs, *(part[:, classes == 2 :] for part in told(own)[:1])])

    def fit(inputs: Floats, truth: Floats) -> Predict:
        rounds = max(10, BOOSTING["max_iter"] * 4 // max(4, classes))  # each round has a tree for each class
        model = _boosted(HistGradientBoostingClassifier, inputs, labelled, truth, max_iter=rounds)

        def predict(inputs: Floats) -> Floats:
            probabilities = np.zeros((len(inputs), classes))
            probabilities[:, np.unique(truth).astype(np.intp)] = model(inputs).reshape(len(inputs), -1) if model else 1
            return _log(probabilities)

        return predict

    predict, held_out = _cross_fit(fit, table(inputs, rows), rows.truth)
    blend = _blend([held_out, *told(rows)], rows.truth)
    return LabelModel(lambda x, own: blend([predict(table(x, own)), *told(own)]), blend([held_out, *told(rows)]))


def fit_numbers(inputs: Floats, labelled: Sequence[bool], rows: Sample, *, outputs: bool) -> LabelModel:
    """Fit the label's mean and its spread. Its shape about them is that of the reference's standardised residuals."""
    from sklearn.ensemble import HistGradientBoostingRegressor

    def table(inputs: Floats, own: Sample) -> Floats:
        return np.column_stack([inputs, own.predicted]) if outputs else inputs

    def fit(inputs: Floats, values: Floats, loss: str = "squared_error") -> Predict:
        model = _boosted(HistGradientBoostingRegressor, inputs, labelled, values, loss=loss)
        return model or (lambda inputs: np.full(len(inputs), values[0]))

    known, target = table(inputs, rows), rows.truth - outputs * rows.predicted
    mean, means = _cross_fit(fit, known, target)
    # A correction of the monitored model is kept only as far as it held on other rows.
    centre, moves = target.mean(), means - means.mean()
    kept = float(np.clip(moves @ target / (moves @ moves or 1.0), 0, 1)) if outputs else 1.0
    means = centre + kept * (means - centre)
    residuals = target - means
    least = np.abs(residuals).mean() / 100 or np.finfo(float).tiny
    spread, spreads = _cross_fit(
        lambda x, y: fit(x, y, "poisson"), np.column_stack([known, means]), np.abs(residuals) + least
    )
    shape = np.array([part.mean() for part in np.array_split(np.sort(residuals / spreads), RESIDUAL_POINTS)])
    shape *= np.abs(residuals).mean() / (np.abs(shape).mean() * spreads.mean() or 1.0)

    def labels(own: Sample, means: Floats, spreads: Floats) -> Floats:
        return np.asarray((outputs * own.predicted + means)[:, None] + spreads[:, None] * shape)

    def predict(inputs: Floats, own: Sample) -> Floats:
        means = centre + kept * (mean(table(inputs, own)) - centre)
        return labels(own, means, spread(np.column_stack([table(inputs, own), means])))

    return LabelModel(predict, labels(rows, means, spreads))


def _boosted(kind: Any, inputs: Floats, labelled: Sequence[bool], target: Floats, **options: Any) -> Predict | None:
    """Fit boosted trees, or return None if the target is constant."""
    if (target == target[0]).all():
        return None
    present = np.flatnonzero(~np.isnan(inputs).all(axis=0))  # scikit-learn cannot bin a column without values

    def usable(inputs: Floats) -> Floats:
        return inputs[:, present] if len(present) else np.zeros((len(inputs), 1))

    codes = [place for place, column in enumerate(present.tolist()) if column < len(labelled) and labelled[column]]
    model = kind(**BOOSTING | options, categorical_features=codes or None, early_stopping=False, random_state=SEED)
    model.fit(usable(inputs), target)
    predict = getattr(model, "predict_proba", model.predict)
    return lambda inputs: predict(usable(inputs))


def _cross_fit(fit: Callable[[Floats, Floats], Predict], inputs: Floats, target: Floats) -> tuple[Predict, Floats]:
    """Return the mean of the two folds' models, and each row's prediction by the one that has not seen it."""
    odd = np.arange(len(target)) * STRETCHES // len(target) % 2 == 1
    of_even, of_odd = fit(inputs[~odd], target[~odd]), fit(inputs[odd], target[odd])
    found = np.concatenate([of_odd(inputs[~odd]), of_even(inputs[odd])])
    return lambda inputs: (of_even(inputs) + of_odd(inputs)) / 2, found[np.argsort(np.argsort(odd, kind="stable"))]


def _blend(scores: Sequence[Floats], truth: Floats) -> Callable[[Sequence[Floats]], Floats]:
    """Fit a softmax of the weighted sum of these scores, each with a column for each class, plus a bias a class."""
    from scipy.optimize import minimize
    from scipy.special import log_softmax

    count, classes = len(scores), scores[0].shape[1]
    stacked, wanted = np.stack([own.T for own in scores]), np.eye(classes)[truth.astype(np.intp)].T

    def logs(stacked: Floats, weights: Floats) -> Floats:
        return np.asarray(log_softmax(np.tensordot(weights[:count], stacked, 1) + weights[count:, None], axis=0))

    def loss(weights: Floats) -> tuple[float, Floats]:
        found = logs(stacked, weights)
        gaps = np.exp(found) - wanted
        slopes = np.append(np.tensordot(stacked, gaps, 2), gaps.sum(axis=1)) + weights
        return float(weights @ weights / 2 - (wanted * found).sum()) / len(truth), slopes / len(truth)

    start = np.append(np.full(count, 1 / count), np.zeros(classes))
    weights = minimize(loss, start, jac=True, method="L-BFGS-B").x
    return lambda scores: np.exp(logs(np.stack([own.T for own in scores]), weights)).T


def _log(probabilities: Floats) -> Floats:
    return np.asarray(np.log(probabilities.clip(_LEAST_PROBABILITY, 1)))
