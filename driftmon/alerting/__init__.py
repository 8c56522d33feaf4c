"""From the verdicts of a window's checks to its result, and to what people are told."""
