"""Loads experiment files, and runs their tasks here or on a cluster."""
