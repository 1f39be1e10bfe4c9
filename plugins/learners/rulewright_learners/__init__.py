"""Learners: scikit-learn estimators built from the registered heuristics, searchers and refiners."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from rulewright import hookimpl
from rulewright.hooks.specs import Factories

if TYPE_CHECKING:
    from rulewright_learners.covering import CoveringClassifier
    from rulewright_learners.random_rules import RandomRulesClassifier
    from rulewright_learners.ripper import RipperClassifier
    from rulewright_learners.rule_list import RuleListClassifier, RuleListRegressor
    from rulewright_learners.rule_set import RuleSetClassifier
    from rulewright_learners.scorecard import ScorecardClassifier, ScorecardRegressor, ScorecardSurvival
    from rulewright_learners.uplift import UpliftRuleList
    from rulewright_learners.weighted_covering import WeightedCoveringClassifier

__all__ = [
    "CoveringClassifier",
    "RandomRulesClassifier",
    "RipperClassifier",
    "RuleListClassifier",
    "RuleListRegressor",
    "RuleSetClassifier",
    "ScorecardClassifier",
    "ScorecardRegressor",
    "ScorecardSurvival",
    "UpliftRuleList",
    "WeightedCoveringClassifier",
]

# Each learner's module and class. They load on first use, so that opening a model needs no scikit-learn.
_LEARNERS = {
    "rule_list": ("rule_list", "RuleListClassifier"),
    "rule_list_regressor": ("rule_list", "RuleListRegressor"),
    "rule_set": ("rule_set", "RuleSetClassifier"),
    "scorecard": ("scorecard", "ScorecardClassifier"),
    "scorecard_regressor": ("scorecard", "ScorecardRegressor"),
    "scorecard_survival": ("scorecard", "ScorecardSurvival"),
    "uplift_list": ("uplift", "UpliftRuleList"),
    "covering": ("covering", "CoveringClassifier"),
    "weighted_covering": ("weighted_covering", "WeightedCoveringClassifier"),
    "ripper": ("ripper", "RipperClassifier"),
    "random_rules": ("random_rules", "RandomRulesClassifier"),
    "random_forest": ("forest", "ForestClassifier"),
}


def __getattr__(name: str) -> Any:
    """Import a learner's class when it is first asked for."""
    for module, learner in _LEARNERS.values():
        if learner == name:
            return getattr(import_module(f"{__name__}.{module}"), learner)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


@hookimpl
def rulewright_learners() -> Factories:
    """Register the built-in learners."""
    return {name: __getattr__(learner) for name, (_, learner) in _LEARNERS.items()}


@hookimpl
def rulewright_searchers() -> Factories:
    """Register the ensemble's search, which other learners can use too."""
    from rulewright_learners.random_rules.seeded_rule import SeededRule

    return {"seeded_rule": SeededRule}
