"""Estimators of the precision that a rule will have on new rows."""

from rulewright import hookimpl
from rulewright.hooks.specs import Factories


@hookimpl
def rulewright_precision_estimators() -> Factories:
    """Register the built-in estimators. They load SciPy, and so only when they are asked for."""
    from rulewright_precision.m_estimate import MEstimate
    from rulewright_precision.optimism import Optimism

    return {"optimism": Optimism, "m_estimate": MEstimate}
