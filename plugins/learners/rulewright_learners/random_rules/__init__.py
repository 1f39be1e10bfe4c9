"""RandomRules: an ensemble of many short rules that vote."""

from rulewright_learners.random_rules.classifier import RandomRulesClassifier

__all__ = ["RandomRulesClassifier"]
