"""Readable rules, with the precision to expect of each on new data."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rulewright.errors import RulewrightError, RulewrightWarning
    from rulewright.estimator import load_model
    from rulewright.heuristics import heuristic
    from rulewright.hooks.specs import hookimpl
    from rulewright_databases.sources import connect
    from rulewright_formats.training import read_dataset
    from rulewright_learners import (
        CoveringClassifier,
        RandomRulesClassifier,
        RipperClassifier,
        RuleListClassifier,
        RuleListRegressor,
        RuleSetClassifier,
        ScorecardClassifier,
        ScorecardRegressor,
        ScorecardSurvival,
        UpliftRuleList,
    )

__all__ = [
    "CoveringClassifier",
    "RandomRulesClassifier",
    "RipperClassifier",
    "RuleListClassifier",
    "RuleListRegressor",
    "RuleSetClassifier",
    "RulewrightError",
    "RulewrightWarning",
    "ScorecardClassifier",
    "ScorecardRegressor",
    "ScorecardSurvival",
    "UpliftRuleList",
    "connect",
    "heuristic",
    "hookimpl",
    "load_model",
    "read_dataset",
]

# Names are imported on first use, so that `rulewright --help` needs neither numba nor scikit-learn.
# Those that are not listed here are learners.
_MODULES = {
    "RulewrightError": "rulewright.errors",
    "RulewrightWarning": "rulewright.errors",
    "connect": "rulewright_databases.sources",
    "heuristic": "rulewright.heuristics",
    "hookimpl": "rulewright.hooks.specs",
    "load_model": "rulewright.estimator",
    "read_dataset": "rulewright_formats.training",
}


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("rulewright")
    if name not in __all__:
        raise AttributeError(f"module 'rulewright' has no attribute {name!r}")
    module = import_module(_MODULES.get(name, "rulewright_learners"))
    return getattr(module, name)


def __dir__() -> list[str]:
    return __all__
