"""Noise floors, learnt thresholds and verdicts."""
