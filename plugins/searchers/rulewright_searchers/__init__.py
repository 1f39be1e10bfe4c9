"""Refinement operators, and strategies that find one rule."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from rulewright import hookimpl
from rulewright.hooks.specs import Factories

if TYPE_CHECKING:
    from rulewright_searchers.beam import Beam
    from rulewright_searchers.best_rule import BestRule
    from rulewright_searchers.difference import Difference
    from rulewright_searchers.last_rule import LastRule
    from rulewright_searchers.random_rule import RandomRule
    from rulewright_searchers.refiners import NominalEquality, NominalInequality, NumericThreshold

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

# Each component's module and class. They load on first use, which predicting does not need.
_REFINERS = {
    "nominal_equality": ("refiners", "NominalEquality"),
    "nominal_inequality": ("refiners", "NominalInequality"),
    "numeric_threshold": ("refiners", "NumericThreshold"),
    "value_set": ("refiners", "ValueSet"),
    "missing": ("refiners", "IsMissing"),
    "threshold_or_missing": ("refiners", "NumericThresholdOrMissing"),
    "ordered": ("refiners", "Ordered"),
    "flag": ("refiners", "Flag"),
    "difference": ("difference", "Difference"),
    "like_difference": ("difference", "LikeDifference"),
}
_SEARCHERS = {
    "best_rule": ("best_rule", "BestRule"),
    "last_rule": ("last_rule", "LastRule"),
    "beam": ("beam", "Beam"),
    "random_rule": ("random_rule", "RandomRule"),
}


def __getattr__(name: str) -> Any:
    for module, component in (*_REFINERS.values(), *_SEARCHERS.values()):
        if component == name:
            return getattr(import_module(f"{__name__}.{module}"), component)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


@hookimpl
def rulewright_refiners() -> Factories:
    return {name: __getattr__(component) for name, (_, component) in _REFINERS.items()}


@hookimpl
def rulewright_searchers() -> Factories:
    return {name: __getattr__(component) for name, (_, component) in _SEARCHERS.items()}
