"""Wasserstein distances, transport plans and tests between two samples, as plain functions."""

from driftmon.toolbox.plans import Plan, transport
from driftmon.toolbox.problems import wasserstein
from driftmon.toolbox.resampling import Interval, TwoSampleTest, distance_interval, two_sample_test

__all__ = ["Interval", "Plan", "TwoSampleTest", "distance_interval", "transport", "two_sample_test", "wasserstein"]
