"""The command line, the runner of experiments, and the report pages."""
