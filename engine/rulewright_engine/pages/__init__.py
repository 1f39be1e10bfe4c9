"""Whole reports: a model's results, its page, and any report as HTML."""
