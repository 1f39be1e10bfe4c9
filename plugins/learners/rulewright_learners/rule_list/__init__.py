"""The recommended learner: a short list, chosen from a pool of rules by local search."""

from rulewright_learners.rule_list.classifier import RuleListClassifier

__all__ = ["RuleListClassifier"]
