"""Scorecards: a few rules whose points add up.

- `classifier`, `regressor` and `survival` hold the three estimators, each with the builders of its cards.
- `base` holds what they share with a plugin's scorecard: `SumSelector` runs the steps below, and `CardBuilder`
  turns coefficients into the points of a model.
- `search` chooses the rules, and `wording` rewrites them so that they read better.
- `fitting` fits their coefficients to the labels, shrinks them and rounds them.
- `sums` holds the numerical work of all these steps, and `settings` their tuned constants.
"""

from rulewright_learners.scorecard.classifier import ScorecardClassifier
from rulewright_learners.scorecard.regressor import ScorecardRegressor
from rulewright_learners.scorecard.survival import ScorecardSurvival

__all__ = ["ScorecardClassifier", "ScorecardRegressor", "ScorecardSurvival"]
