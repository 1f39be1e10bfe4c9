"""Scorecards: a block of bins or slopes for each of a few columns, and a few interactions.

- `classifier`, `regressor` and `survival` hold the three estimators, each with the builders of its cards.
- `base` holds what they share with a plugin's scorecard: `SumSelector` runs the steps below. `builder` turns
  coefficients into the points of a model.
- `columns`, `number_column`, `category_column` and `codes` cut the columns into bins. `terms` are shapes on those.
- `search` chooses the terms, by `stepwise` regression under `prices`. `interactions` proposes some of them.
- `sums` fits their coefficients, and `fitting` fits them to the labels and shrinks them.
- `rounding` turns terms into rules with round points, and `assembly` puts the card together.
- `settings` holds the tuned constants.
"""

from rulewright_learners.scorecard.classifier import ScorecardClassifier
from rulewright_learners.scorecard.regressor import ScorecardRegressor
from rulewright_learners.scorecard.survival import ScorecardSurvival

__all__ = ["ScorecardClassifier", "ScorecardRegressor", "ScorecardSurvival"]
