"""The rule set, which flags one class under a floor on its precision or a budget of alerts.

- `classifier` has the learner, and `settings` its tuned constants.
- `goal` says what a set must meet, drops the rules that do not earn their alerts, and searches for their price.
- `search` finds a new set among the candidates of `pool`. `revision` improves given rules, and `changes` reports how.
- `counting` counts alerts on the training rows, and `finishing` says what to expect of them on new rows.
"""

from rulewright_learners.rule_set.classifier import RuleSetClassifier

__all__ = ["RuleSetClassifier"]
