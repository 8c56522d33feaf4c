"""Running every kind of check on the windows of a plan, which gives one measurement for each window."""
