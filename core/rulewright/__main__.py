"""Runs the command line as `python -m rulewright`."""

from rulewright_app.cli import main

main()
