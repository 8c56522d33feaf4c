"""Pairing a model's outputs with its labels, and the metrics that are computed from those pairs."""
