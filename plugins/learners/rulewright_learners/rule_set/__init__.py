"""Flag rules for one class, under a floor on their precision or a cap on the rows flagged."""

from rulewright_learners.rule_set.classifier import RuleSetClassifier

__all__ = ["RuleSetClassifier"]
