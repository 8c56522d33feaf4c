"""What is made from a result: metrics, history, the report and the terminal table."""
