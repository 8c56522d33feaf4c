"""Explanations of a change. Each has a sentence, a few facts for programs, and the aggregates that a report draws."""

from driftmon.explain.explanation import Explanation
from driftmon.explain.joint import explain_joint
from driftmon.explain.labels import explain_labels, nameable
from driftmon.explain.numbers import explain_numbers

__all__ = ["Explanation", "explain_joint", "explain_labels", "explain_numbers", "nameable"]
