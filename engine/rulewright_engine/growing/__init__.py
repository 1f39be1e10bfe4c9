"""Grows short rules for an `Objective`, from the conditions of any refiners.

`rulewright_engine.counting` serves a searcher that refines one rule at a time, on any number of bins, and scores
every candidate by a heuristic. The grower refines many rules at once on few bins, and its kernels do the scoring.

- `grower` holds the search, and `Growth`, by which a learner steers it.
- `columns` cuts the refiners' columns into few bins at round numbers.
- `layout` arranges those bins for the kernels of `kernels`.
"""

from rulewright.search import DEFAULT_REFINERS
from rulewright_engine.growing.grower import Grower, Growth

#: With these refiners a rule can say what a person would: sets of values, missing values, orders and flags.
READABLE_REFINERS = (*DEFAULT_REFINERS, "value_set", "missing", "threshold_or_missing", "ordered", "flag")

__all__ = ["READABLE_REFINERS", "Grower", "Growth"]
