"""A model's inputs as the estimator sees them: encoded as numbers, and binned to show where the live rows went."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from driftmon.calibration.constants import RARELY_MISSING, SUSPECT_SHARE, UNIT_FACTOR, WHOLLY_SUSPECT
from driftmon.columns import Column, Floats, Ints, Labels, Numbers

QUANTILES = 10
MOST_LABELS = 40  # rarer ones are pooled
_PRIOR_ROWS = 20  # a bin's mean loss is shrunk towards the overall one by this many rows


@dataclass(frozen=True)
class Encoding:
    """Turns one column into numbers and bins. The last bin holds the missing values."""

    labels: Sequence[str] | None  # the common ones; None for a numeric column
    edges: Floats  # of a numeric column's bins. The first bin and the last but one lie outside the reference's range.

    @classmethod
    def of(cls, reference: Column) -> Self:
        if isinstance(reference, Labels):
            rows = np.bincount(reference.codes + 1, minlength=len(reference.names) + 1)[1:]
            # Ties go by first appearance, which is the same whether rare labels have kept their names or not.
            ranked = dict.fromkeys(reference.codes[reference.codes >= 0].tolist())
            common = sorted(ranked, key=lambda code: -rows[code])[:MOST_LABELS]
            return cls([reference.names[code] for code in common if rows[code] >= _PRIOR_ROWS], np.empty(0))
        values = reference.values[np.isfinite(reference.values)].astype(np.float64)
        if not len(values):
            return cls(None, np.empty(0))
        cuts = np.quantile(values, np.linspace(0, 1, QUANTILES + 1), method="lower")
        # A much repeated value, which is several quantiles, gets a bin of its own.
        return cls(None, np.unique([*cuts[:-1], *np.nextafter([*cuts[1:][np.diff(cuts) == 0], cuts[-1]], np.inf)]))

    @property
    def size(self) -> int:
        return (len(self.edges) if self.labels is None else len(self.labels)) + 2

    def numbers(self, column: Column | None, rows: int) -> Floats:
        """Return the values, or the labels' codes, with NaN where they are missing. None is a column that is gone."""
        if isinstance(column, Labels) and self.labels is not None:
            codes = {name: code for code, name in enumerate(self.labels)}
            return np.array([*(codes.get(name, len(codes)) for name in column.names), np.nan])[column.codes]
        if isinstance(column, Numbers) and self.labels is None:
            return column.values.astype(np.float64).clip(-1e300, 1e300)
        return np.full(rows, np.nan)

    def bins(self, numbers: Floats) -> Ints:
        known = self.edges.searchsorted(numbers, "right") if self.labels is None else numbers
        return np.where(np.isnan(numbers), self.size - 1, known).astype(np.intp)

    def shares(self, bins: Ints) -> Floats:
        return np.bincount(bins, minlength=self.size) / len(bins)


@dataclass(frozen=True)
class Shift:
    """How one input differs in the live rows."""

    distance: float  # the total variation distance over its bins, times its relevance
    cost: float  # the rise in mean loss that this shift alone would bring
    suspect: Any  # which rows would be the broken ones if it is broken; perhaps none
    priority: float  # of the suspects, the likeliest to be broken and to matter come first
    stuck: bool
    foreign: bool  # it is constant, or has values that the reference hardly has. Other rows alone would not do that.
    restored: Floats | None  # its values in the reference's units, if a change of units explains the shift


@dataclass(frozen=True)
class Input:
    encoding: Encoding
    shares: Floats
    losses: Floats  # each bin's mean loss, less the overall one
    relevance: float  # the correlation ratio of the model's output with the bins, from 0 to 1
    usual: float  # the furthest that one of the reference's own periods lies from the whole
    magnitude: float  # the median size of its numbers, zeros aside
    varies: bool  # within every one of those periods

    @classmethod
    def of(cls, encoding: Encoding, numbers: Floats, outputs: Floats, losses: Floats, periods: Sequence[Ints]) -> Self:
        bins = encoding.bins(numbers)
        shares = encoding.shares(bins)

        def means(values: Floats) -> Floats:
            return np.bincount(bins, values - values.mean(), encoding.size) / (shares * len(bins) + _PRIOR_ROWS)

        explained = sum(shares @ means(output) ** 2 for output in outputs.T) / (outputs.var(axis=0).sum() or 1.0)
        usual = max((np.abs(encoding.shares(bins[rows]) - shares).sum() / 2 for rows in periods), default=0.0)
        varies = all(encoding.shares(bins[rows]).max() < WHOLLY_SUSPECT for rows in periods)
        return cls(
            encoding, shares, means(losses), float(np.sqrt(explained)), float(usual), _magnitude(numbers), varies
        )

    def shift(self, numbers: Floats) -> Shift:
        """Rows are suspect in a bin that has swollen, if the column lies further out than in any reference period."""
        bins = self.encoding.bins(numbers)
        shares = self.encoding.shares(bins)
        distance = float(np.abs(shares - self.shares).sum() / 2)
        odds, usual_odds = (own / (1.001 - own) for own in (shares, self.shares))
        swollen = (odds > 3 * usual_odds) & (shares > self.shares + SUSPECT_SHARE)
        foreign = swollen & (self.shares == 0)
        foreign[-1] = swollen[-1] and self.shares[-1] < RARELY_MISSING
        constant = bool((numbers == numbers[0]).all())
        suspect = (swollen if distance > self.usual else foreign)[bins]
        if suspect.mean() > WHOLLY_SUSPECT and not swollen[-1]:  # a change of units also moves rows within the range
            suspect[:] = True
        priority = float(suspect.mean() / 10 + (1.0 if constant else shares[foreign].sum())) * (self.relevance + 0.05)
        cost = float((shares - self.shares) @ self.losses)
        restored = self._restored(numbers, distance) if suspect.any() and not constant else None
        if restored is not None:
            suspect[:], priority = True, 1.1 * (self.relevance + 0.05)
        strange = constant or bool(foreign.any()) or restored is not None
        return Shift(
            distance * self.relevance, cost, suspect, float(priority), constant and self.varies, strange, restored
        )

    def _restored(self, numbers: Floats, distance: float) -> Floats | None:
        """Undo a change of units, if that brings the values back among the reference's."""
        size = _magnitude(numbers)
        if self.encoding.labels is not None or not (size and self.magnitude):
            return None
        decades = math.log10(size) - math.log10(self.magnitude)
        if not math.log10(UNIT_FACTOR) < abs(decades) < 30:
            return None
        # A power of ten is the likeliest factor, and dividing by it keeps any real shift beneath the fault.
        for factor in (10.0 ** round(decades), 10.0**decades)[abs(decades - round(decades)) > 0.2 :]:
            shares = self.encoding.shares(self.encoding.bins(numbers / factor))
            if np.abs(shares - self.shares).sum() / 2 < max(min(self.usual, 0.9 * distance), distance / 2):
                return np.asarray(numbers / factor)
        return None


def _magnitude(numbers: Floats) -> float:
    sizes = np.abs(numbers[np.isfinite(numbers) & (numbers != 0)])
    return float(np.median(sizes)) if len(sizes) else 0.0
