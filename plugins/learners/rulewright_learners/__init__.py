"""Learners: scikit-learn estimators built from the registered heuristics, searchers and refiners."""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from rulewright import hookimpl
from rulewright.hookspecs import Factories

if TYPE_CHECKING:
    from rulewright_learners.covering import CoveringClassifier
    from rulewright_learners.random_rules import RandomRulesClassifier
    from rulewright_learners.ripper import RipperClassifier
    from rulewright_learners.rule_list import RuleListClassifier
    from rulewright_learners.rule_set import RuleSetClassifier

__all__ = [
    "CoveringClassifier",
    "RandomRulesClassifier",
    "RipperClassifier",
    "RuleListClassifier",
    "RuleSetClassifier",
]

# Each learner's module and class. They load on first use, so that opening a model needs no scikit-learn.
_LEARNERS = {
    "rule_list": ("rule_list", "RuleListClassifier"),
    "rule_set": ("rule_set", "RuleSetClassifier"),
    "scorecard": ("scorecard", "ScorecardClassifier"),
    "scorecard_regressor": ("scorecard", "ScorecardRegressor"),
    "covering": ("covering", "CoveringClassifier"),
    "weighted_covering": ("weighted_covering", "WeightedCoveringClassifier"),
    "ripper": ("ripper", "RipperClassifier"),
    "random_rules": ("random_rules", "RandomRulesClassifier"),
    "random_forest": ("forest", "ForestClassifier"),
}


def __getattr__(name: str) -> Any:
    for module, learner in _LEARNERS.values():
        if learner == name:
            return getattr(import_module(f"{__name__}.{module}"), learner)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


@hookimpl
def rulewright_learners() -> Factories:
    present = {name: home for name, home in _LEARNERS.items() if find_spec(f"{__name__}.{home[0]}")}
    return {name: __getattr__(learner) for name, (_, learner) in present.items()}


@hookimpl
def rulewright_searchers() -> Factories:
    home = f"{__name__}.random_rules.seeded_rule"
    return {"seeded_rule": import_module(home).SeededRule} if find_spec(home) else {}
