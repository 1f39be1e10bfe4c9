"""Refinement operators, and strategies that find one rule."""

from rulewright import hookimpl
from rulewright.hookspecs import Factories
from rulewright_searchers.beam import Beam
from rulewright_searchers.best_rule import BestRule
from rulewright_searchers.difference import Difference, LikeDifference
from rulewright_searchers.last_rule import LastRule
from rulewright_searchers.random_rule import RandomRule
from rulewright_searchers.refiners import (
    Flag,
    IsMissing,
    NominalEquality,
    NominalInequality,
    NumericThreshold,
    NumericThresholdOrMissing,
    Ordered,
    ValueSet,
)

__all__ = [
    "Beam",
    "BestRule",
    "Difference",
    "LastRule",
    "NominalEquality",
    "NominalInequality",
    "NumericThreshold",
    "RandomRule",
]


@hookimpl
def rulewright_refiners() -> Factories:
    return {
        "nominal_equality": NominalEquality,
        "nominal_inequality": NominalInequality,
        "numeric_threshold": NumericThreshold,
        "value_set": ValueSet,
        "missing": IsMissing,
        "threshold_or_missing": NumericThresholdOrMissing,
        "ordered": Ordered,
        "flag": Flag,
        "difference": Difference,
        "like_difference": LikeDifference,
    }


@hookimpl
def rulewright_searchers() -> Factories:
    return {"best_rule": BestRule, "last_rule": LastRule, "beam": Beam, "random_rule": RandomRule}
