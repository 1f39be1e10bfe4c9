"""Counts a model's rules on new rows, and tests whether they still hold."""
