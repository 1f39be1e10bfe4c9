"""Scorecards: a few rules whose points add up."""

from rulewright_learners.scorecard.classifier import ScorecardClassifier
from rulewright_learners.scorecard.regressor import ScorecardRegressor
from rulewright_learners.scorecard.survival import ScorecardSurvival

__all__ = ["ScorecardClassifier", "ScorecardRegressor", "ScorecardSurvival"]
