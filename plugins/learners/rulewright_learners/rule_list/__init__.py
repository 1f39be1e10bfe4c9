"""The rule list."""

from rulewright_learners.rule_list.classifier import RuleListClassifier
from rulewright_learners.rule_list.selector import ListSelector

__all__ = ["ListSelector", "RuleListClassifier"]
