"""Other common measures of drift, which are reported for comparison. No verdict rests on them.

With u the reference, v the live side, U and V their CDFs and p and q their shares:
    energy          √(2 ∫ (U - V)²), in the square root of the values' units; numbers only
    ks              max |U - V|; numbers only
    hellinger       √(½ Σ (√p - √q)²), from 0 to 1
    jensen_shannon  the distance (the divergence's root) in base 2, from 0 to 1
    kl              Σ q ln(q / p)
    psi             Σ (q - p) ln(q / p)
Numbers are binned at the reference's deciles. For `kl` and `psi` an empty bin counts as a share of 0.0001.
"""

from collections.abc import Collection

import numpy as np

from driftmon.columns import Floats

EMPTY_SHARE = 1e-4


def number_figures(
    u: Floats, v: Floats, u_weights: Floats | None, v_weights: Floats | None, names: Collection[str]
) -> dict[str, float]:
    """Compute the named figures between two sorted samples of numbers."""
    u_cdf, v_cdf = _cdf(u, u_weights), _cdf(v, v_weights)
    deciles: Floats = u[u_cdf.searchsorted(np.arange(1, 10) / 10 - 1e-12) - 1]
    # A value that fills more than a decile gets a bin to itself, or a constant that fell would not show.
    repeated: Floats = deciles[1:][deciles[1:] == deciles[:-1]]
    just_below: Floats = np.nextafter(repeated, -np.inf)
    edges = np.unique(np.append(deciles, just_below))
    p, q = (
        np.diff(cdf[values.searchsorted(edges, "right")], prepend=0, append=1)
        for values, cdf in ((u, u_cdf), (v, v_cdf))
    )
    found = label_figures(p, q, names)
    if "energy" in names or "ks" in names:
        pooled = np.sort(np.concatenate([u, v]))
        gaps = u_cdf[u.searchsorted(pooled, "right")] - v_cdf[v.searchsorted(pooled, "right")]
        found["ks"] = float(np.abs(gaps).max())
        found["energy"] = 2 * float(np.sum(gaps[:-1] ** 2 * np.diff(pooled / 2))) ** 0.5  # halved against overflow
    return {name: found[name] for name in names}


def label_figures(u_masses: Floats, v_masses: Floats, names: Collection[str]) -> dict[str, float]:
    """Compute the named figures from each label's mass on both sides, except `energy` and `ks`, which need numbers."""
    used = (u_masses > 0) | (v_masses > 0)
    p, q = u_masses[used] / u_masses.sum(), v_masses[used] / v_masses.sum()
    middle = (p + q) / 2
    # An empty bin never counts as more than the other side holds, so that its term keeps the right sign.
    filled_p, filled_q = (np.where(own > 0, own, np.minimum(EMPTY_SHARE, middle)) for own in (p, q))
    ratio = np.log(filled_q / filled_p)
    found = {
        "hellinger": np.sqrt(np.sum((np.sqrt(p) - np.sqrt(q)) ** 2) / 2),
        "jensen_shannon": np.sqrt(max(0, _entropy(middle) - _entropy(p) / 2 - _entropy(q) / 2)),
        "kl": max(0, np.sum(q * ratio)),
        "psi": np.sum((filled_q - filled_p) * ratio),
    }
    return {name: float(found[name]) for name in names if name in found}


def _cdf(values: Floats, weights: Floats | None) -> Floats:
    """Return the share of the mass that lies before each position of a sorted sample, and then 1."""
    below: Floats = np.arange(len(values) + 1.0) if weights is None else np.append(0, np.cumsum(weights))
    shares: Floats = below / float(below[-1])
    return shares


def _entropy(shares: Floats) -> float:
    return float(-np.sum(shares[shares > 0] * np.log2(shares[shares > 0])))
