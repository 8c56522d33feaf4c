"""From test results to thresholds: the false-alarm budget, the noise floor and the variation between windows."""
