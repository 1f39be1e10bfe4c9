"""The study `compare`: every learner on the same splits of every data set."""

from rulewright_studies.compare.study import Compare

__all__ = ["Compare"]
