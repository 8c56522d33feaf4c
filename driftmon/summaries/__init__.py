"""What is kept of a table: sorted or weighted values, label counts and sampled rows."""
