"""Readable rules, with the precision to expect of each on new data."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rulewright.errors import RulewrightError, RulewrightWarning
    from rulewright.estimator import load_model
    from rulewright.heuristics import heuristic
    from rulewright.hooks.specs import hookimpl
    from rulewright_formats import read_dataset
    from rulewright_learners import (
        CoveringClassifier,
        RandomRulesClassifier,
        RipperClassifier,
        RuleListClassifier,
        RuleSetClassifier,
        ScorecardClassifier,
        ScorecardRegressor,
        ScorecardSurvival,
    )

__all__ = [
    "CoveringClassifier",
    "RandomRulesClassifier",
    "RipperClassifier",
    "RuleListClassifier",
    "RuleSetClassifier",
    "RulewrightError",
    "RulewrightWarning",
    "ScorecardClassifier",
    "ScorecardRegressor",
    "ScorecardSurvival",
    "heuristic",
    "hookimpl",
    "load_model",
    "read_dataset",
]

# Names load on first use, so that `rulewright --help` needs neither numba nor scikit-learn.
_HOMES = {
    "CoveringClassifier": "rulewright_learners",
    "RandomRulesClassifier": "rulewright_learners",
    "RipperClassifier": "rulewright_learners",
    "RuleListClassifier": "rulewright_learners",
    "RuleSetClassifier": "rulewright_learners",
    "ScorecardClassifier": "rulewright_learners",
    "ScorecardRegressor": "rulewright_learners",
    "ScorecardSurvival": "rulewright_learners",
    "RulewrightError": "rulewright.errors",
    "RulewrightWarning": "rulewright.errors",
    "heuristic": "rulewright.heuristics",
    "hookimpl": "rulewright.hooks.specs",
    "load_model": "rulewright.estimator",
    "read_dataset": "rulewright_formats",
}


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("rulewright")
    if name not in _HOMES:
        raise AttributeError(f"module 'rulewright' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return list(__all__)
