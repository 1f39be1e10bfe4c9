"""The rule list, in which the first rule that matches decides.

- `classifier` and `regressor` have the learners, and `base` what they share. `selector` has the classifier's base
  class, which plugins' learners of lists use too.
- `search` is the local search for the rules, and `criteria` what it seeks. `state` has the list that it changes,
  `rows` the targets, and `kernels` the inner loops.
- `simplifying` and `gaps` keep the conditions to those that a person would write.
- `settings` has the tuned constants.
"""

from rulewright_learners.rule_list.classifier import RuleListClassifier
from rulewright_learners.rule_list.regressor import RuleListRegressor
from rulewright_learners.rule_list.selector import ListSelector

__all__ = ["ListSelector", "RuleListClassifier", "RuleListRegressor"]
