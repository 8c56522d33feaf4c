"""Subtle joint shifts: the joint check against four other detectors, each held to 5% false alarms."""

import argparse

import numpy as np
import ot
import pyarrow as pa
from scipy.spatial.distance import cdist
from sklearn.decomposition import PCA
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import roc_auc_score

import driftmon
from benchmarks.tables import REAL

REFERENCE_ROWS, LIVE_ROWS, COLUMNS = 5000, 500, 30
SHIFTS = ["shuffle 10%", "shuffle 20%", "shuffle 40%", "shuffle 60%", "0.03 sd in each column", "4% more spread"]


def factor_rows(seed):
    """30 columns that share five factors, each with its own amount of private noise."""
    world = np.random.default_rng(seed)
    loadings, private = world.normal(size=(5, COLUMNS)), world.uniform(0.5, 1.5, COLUMNS)
    return lambda random, rows: random.normal(size=(rows, 5)) @ loadings + random.normal(size=(rows, COLUMNS)) * private


def real_rows(name):
    values = REAL[name]().select_dtypes("number").dropna(axis=1, thresh=20_000).dropna()
    values = values.loc[:, values.nunique() > 20].to_numpy(float)
    return lambda random, rows: values[random.choice(len(values), rows, replace=False)]


def trial(draw, shift, random):
    """Standardised reference and live rows, and the shuffled column if there is one."""
    rows = draw(random, REFERENCE_ROWS + LIVE_ROWS)
    rows = (rows - rows[:REFERENCE_ROWS].mean(axis=0)) / rows[:REFERENCE_ROWS].std(axis=0)
    reference, live, culprit = rows[:REFERENCE_ROWS], rows[REFERENCE_ROWS:], None
    if shift.startswith("shuffle"):
        culprit = int(random.integers(live.shape[1]))
        hit = random.choice(LIVE_ROWS, LIVE_ROWS * int(shift[8:-1]) // 100, replace=False)
        live[hit, culprit] = live[random.permutation(hit), culprit]
    elif shift.startswith("0.03"):
        live += 0.03 * random.choice([-1, 1], live.shape[1])
    elif shift.startswith("4%"):
        live *= 1.04
    return reference, live, culprit


def joint_check(reference, live):
    tables = [pa.table({f"x{index}": column for index, column in enumerate(side.T)}) for side in (reference, live)]
    return next(check for check in driftmon.compare(*tables).checks if check.kind == "joint")


def mmd(reference, live):
    reference = reference[:2000].astype(np.float32)
    width = np.median(cdist(reference[:200], reference[200:400], "sqeuclidean"))

    def mean_kernel(a, b):
        kernel = np.exp((2 * a @ b.T - np.square(a).sum(1)[:, None] - np.square(b).sum(1)) / np.float32(width))
        return (kernel.sum() - len(a)) / (len(a) * (len(a) - 1)) if a is b else kernel.mean()

    return mean_kernel(reference, reference) + mean_kernel(live, live) - 2 * mean_kernel(reference, live)


def reconstruction(reference, live):
    """As NannyML has it: the components that keep 65% of the variance."""
    model = PCA(0.65).fit(reference)
    errors = [
        np.linalg.norm(side - model.inverse_transform(model.transform(side)), axis=1) for side in (reference, live)
    ]
    return abs(errors[1].mean() - errors[0].mean()) / errors[0].std()


def classifier(reference, live):
    rows, sides = np.vstack([reference, live]), np.repeat([0, 1], [len(reference), len(live)])
    model = HistGradientBoostingClassifier(max_iter=40, max_leaf_nodes=15, max_bins=64, random_state=0)
    return roc_auc_score(sides[1::2], model.fit(rows[::2], sides[::2]).predict_proba(rows[1::2])[:, 1])


def emd(reference, live):
    return ot.emd2([], [], cdist(reference[:1000], live), numItermax=10**7)


RIVALS = {"MMD": mmd, "PCA": reconstruction, "classifier": classifier, "EMD": emd}


def measure(draw, shift, runs, rivals, seed):
    """Each detector's statistic in each run; whether the culprit was named; and whether the default verdict alarmed."""
    random = np.random.default_rng([seed, *shift.encode()])
    statistics, named, alarmed = {name: [] for name in ["driftmon", *rivals]}, [], []
    for _ in range(runs):
        reference, live, culprit = trial(draw, shift, random)
        check = joint_check(reference, live)
        statistics["driftmon"].append(-check.p_value)
        named.append(f"x{culprit}" in check.drivers[:3])
        alarmed.append(check.alarming)
        for name, rival in rivals.items():
            statistics[name].append(rival(reference, live))
    return {name: np.array(values) for name, values in statistics.items()}, np.array(named), np.array(alarmed)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=40)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--alone", action="store_true", help="without the other detectors")
    options = parser.parse_args()
    rivals = {} if options.alone else RIVALS
    for world, draw in {"factors": factor_rows(options.seed), "flights": real_rows("flights, 60 columns")}.items():
        null = measure(draw, "none", 3 * options.runs, rivals, options.seed)[0]
        limits = {name: np.quantile(values, 0.95) for name, values in null.items()}
        print(f"\n{world}: share missed (driftmon's 5% limit is p < {-limits['driftmon']:.3f})")
        print(f"{'':24}" + "".join(f"{name:>12}" for name in [*limits, "by default"]))
        misses, culprits = [], []
        for shift in SHIFTS:
            statistics, named, alarmed = measure(draw, shift, options.runs, rivals, options.seed)
            misses.append([*(np.mean(statistics[name] <= limit) for name, limit in limits.items()), 1 - alarmed.mean()])
            if shift.startswith("shuffle"):
                culprits += named[statistics["driftmon"] > limits["driftmon"]].tolist()
            print(f"{shift:24}" + "".join(f"{miss:12.0%}" for miss in misses[-1]))
        print(f"{'all':24}" + "".join(f"{miss:12.0%}" for miss in np.mean(misses, axis=0)))
        print(f"The culprit is among the first three drivers in {np.mean(culprits):.1%} of {len(culprits)} catches.")


if __name__ == "__main__":
    main()
