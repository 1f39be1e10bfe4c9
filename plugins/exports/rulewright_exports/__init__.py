"""Exports: a model as SQL, Python or HTML."""
