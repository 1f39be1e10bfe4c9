"""Scorecards: a few short rules whose points add up."""

from rulewright_learners.scorecard.estimators import ScorecardClassifier, ScorecardRegressor

__all__ = ["ScorecardClassifier", "ScorecardRegressor"]
