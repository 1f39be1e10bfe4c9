"""Losses: what a sum of rules minimises."""

from rulewright import hookimpl
from rulewright.hooks.specs import Factories
from rulewright_losses.classes import Logistic, Softmax
from rulewright_losses.squared import SquaredError


@hookimpl
def rulewright_losses() -> Factories:
    return {"logistic": Logistic, "softmax": Softmax, "squared_error": SquaredError}
