"""Learners: scikit-learn classifiers built from the registered heuristics, searchers and refiners."""

from rulewright import hookimpl
from rulewright.hookspecs import Factories
from rulewright_learners.covering import CoveringClassifier
from rulewright_learners.forest import ForestClassifier
from rulewright_learners.random_rules import RandomRulesClassifier
from rulewright_learners.ripper import RipperClassifier
from rulewright_learners.rule_list import RuleListClassifier

__all__ = ["CoveringClassifier", "RandomRulesClassifier", "RipperClassifier", "RuleListClassifier"]


@hookimpl
def rulewright_learners() -> Factories:
    return {
        "covering": CoveringClassifier,
        "ripper": RipperClassifier,
        "rule_list": RuleListClassifier,
        "random_rules": RandomRulesClassifier,
        "random_forest": ForestClassifier,
    }
