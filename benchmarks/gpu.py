"""Sinkhorn on a PyTorch device against the same call on the CPU: python -m benchmarks.gpu [DEVICE]"""

import os
import sys
import time

import numpy as np
import torch

from driftmon import transport, wasserstein
from driftmon.stats.solvers import MOST_POINTS

SIZES = (300, 1_000, 2_000, 5_000, 20_000)
DIMENSIONS = 32
REPEATS = 3


def best_time(u, v, **options):
    """The least of a few timings, and the distance. Returning a Python float waits for the device."""
    timings = []
    for _ in range(REPEATS):
        start = time.perf_counter()
        distance = wasserstein(u, v, method="sinkhorn", **options)
        timings.append(time.perf_counter() - start)
    return min(timings), distance


def main(device="cuda"):
    name = torch.cuda.get_device_name(device) if device.startswith("cuda") else device
    print(f"{name}, PyTorch {torch.__version__}, {os.cpu_count()} CPU cores; {DIMENSIONS} dimensions, float64")
    random = np.random.default_rng(0)
    u, v = random.normal(size=(2, 200, 3))
    for metric in ("euclidean", "manhattan", "cosine"):
        for solve in (wasserstein, lambda *sides, **options: transport(*sides, **options).distance):
            here, there = (solve(u, v + 1, method="sinkhorn", metric=metric, device=on) for on in (None, device))
            np.testing.assert_allclose(there, here, rtol=1e-6)
    assert wasserstein(u, u, method="sinkhorn", device=device) == 0
    print("| Points a side | CPU | Device | Speed-up | Relative difference |\n|---|---|---|---|---|")
    for size in SIZES:
        u, v = random.normal(size=(2, size, DIMENSIONS))
        fast, found = best_time(u, v + 0.5, device=device)
        if size > MOST_POINTS:
            print(f"| {size:,} | refused | {fast:.3f} s | | |")
            continue
        slow, expected = best_time(u, v + 0.5)
        print(f"| {size:,} | {slow:.3f} s | {fast:.3f} s | {slow / fast:.1f} | {abs(found / expected - 1):.0e} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
