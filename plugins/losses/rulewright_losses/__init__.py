"""Losses: what a sum of rules minimises."""

from rulewright import hookimpl
from rulewright.hooks.specs import Factories
from rulewright_losses.classes import Logistic, Softmax
from rulewright_losses.gamma import Gamma
from rulewright_losses.poisson import Poisson
from rulewright_losses.squared import SquaredError
from rulewright_losses.tweedie import Tweedie


@hookimpl
def rulewright_losses() -> Factories:
    """Offer the built-in losses."""
    of_numbers = {"squared_error": SquaredError, "poisson": Poisson, "gamma": Gamma, "tweedie": Tweedie}
    return {"logistic": Logistic, "softmax": Softmax, **of_numbers}
