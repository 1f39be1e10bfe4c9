"""Refinement operators, and strategies that find one rule."""

from pkgutil import resolve_name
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

# Each component's module and class. They load on first use, since predicting does not need them.
_REFINERS = {
    "nominal_equality": "refiners:NominalEquality",
    "nominal_inequality": "refiners:NominalInequality",
    "numeric_threshold": "refiners:NumericThreshold",
    "value_set": "refiners:ValueSet",
    "missing": "refiners:IsMissing",
    "threshold_or_missing": "refiners:NumericThresholdOrMissing",
    "ordered": "refiners:Ordered",
    "flag": "refiners:Flag",
    "difference": "difference:Difference",
    "like_difference": "difference:LikeDifference",
}
_SEARCHERS = {
    "best_rule": "best_rule:BestRule",
    "last_rule": "last_rule:LastRule",
    "beam": "beam:Beam",
    "random_rule": "random_rule:RandomRule",
}


def __getattr__(name: str) -> Any:
    for path in (_REFINERS | _SEARCHERS).values():
        if path.endswith(f":{name}"):
            return resolve_name(f"{__name__}.{path}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


@hookimpl
def rulewright_refiners() -> Factories:
    """Offer the built-in refiners."""
    return {name: resolve_name(f"{__name__}.{path}") for name, path in _REFINERS.items()}


@hookimpl
def rulewright_searchers() -> Factories:
    """Offer the built-in searchers."""
    return {name: resolve_name(f"{__name__}.{path}") for name, path in _SEARCHERS.items()}
