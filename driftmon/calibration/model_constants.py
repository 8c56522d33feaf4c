"""Tuned constants of the estimate without labels. The figures come from `python -m benchmarks.model`."""

# However alike neighbouring periods of the reference are, they count as this many. With fewer, Student's t has one
# degree of freedom, and the interval would say nothing.
LEAST_PERIODS = 3
# The estimate's errors are kept for this many windows, with or without labels. It was not tuned: it is two months of
# daily windows, so labels that come a month late still leave a month of pairs to learn from.
ERROR_WINDOWS = 60
