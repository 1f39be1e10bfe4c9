"""Heuristics: how good is a rule with the counts p, n, P and N?"""

from rulewright import hookimpl
from rulewright.hooks.specs import Factories
from rulewright_heuristics.fitted import fitted, neural_net
from rulewright_heuristics.formulas import (
    accuracy,
    correlation,
    cost,
    entropy,
    f_measure,
    foil_gain,
    generalized_m,
    kloesgen,
    laplace,
    m_estimate,
    m_estimate_paper,
    precision,
    relative_cost,
    wra,
)

__all__ = [
    "accuracy",
    "correlation",
    "cost",
    "entropy",
    "f_measure",
    "fitted",
    "foil_gain",
    "generalized_m",
    "kloesgen",
    "laplace",
    "m_estimate",
    "m_estimate_paper",
    "neural_net",
    "precision",
    "relative_cost",
    "wra",
]


@hookimpl
def rulewright_heuristics() -> Factories:
    """Offer each heuristic under the name of its function."""
    return {name: globals()[name] for name in __all__}
