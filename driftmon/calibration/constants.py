"""Every tuned constant, each with its reason. The figures come from `python -m benchmarks.replay`."""

# Variation between windows

# Real window effects have heavier tails than the normal, however many windows show their size.
TAIL_DEGREES = 10
# Of a reference's windows, this many are taken to be sound. A weekend is 2 days in 7, so it is never left out whole.
SOUND_SHARE = 0.75
