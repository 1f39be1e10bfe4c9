"""Learners: scikit-learn classifiers built from the registered heuristics, searchers and refiners."""

from rulewright import hookimpl
from rulewright.hookspecs import Factories
from rulewright_learners.covering import CoveringClassifier
from rulewright_learners.forest import ForestClassifier

__all__ = ["CoveringClassifier"]


@hookimpl
def rulewright_learners() -> Factories:
    return {"covering": CoveringClassifier, "random_forest": ForestClassifier}
