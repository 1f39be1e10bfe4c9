"""Grows short rules for an `Objective`, from any refiners."""

from rulewright.search import DEFAULT_REFINERS
from rulewright_engine.growing.grower import Grower, Grown, Growth

#: With these, a rule can say what a person would: sets of values, gaps, orders and flags.
READABLE_REFINERS = (*DEFAULT_REFINERS, "value_set", "missing", "threshold_or_missing", "ordered", "flag")

__all__ = ["READABLE_REFINERS", "Grower", "Grown", "Growth"]
