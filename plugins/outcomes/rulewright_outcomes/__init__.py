"""The built-in outcome kinds, each in one folder."""

from rulewright import hookimpl
from rulewright.hooks.specs import Factories


@hookimpl
def rulewright_outcomes() -> Factories:
    """Register the outcome kinds."""
    from rulewright_outcomes.classes import Classes
    from rulewright_outcomes.flags import Flags
    from rulewright_outcomes.numbers import Numbers
    from rulewright_outcomes.rates import Rates
    from rulewright_outcomes.survival import Survival
    from rulewright_outcomes.uplift import Uplift
    from rulewright_outcomes.votes import Votes

    return {
        "classes": Classes,
        "flags": Flags,
        "votes": Votes,
        "numbers": Numbers,
        "rates": Rates,
        "survival": Survival,
        "uplift": Uplift,
    }


@hookimpl
def rulewright_losses() -> Factories:
    """Register the loss that only survival uses."""
    from rulewright_outcomes.survival.cox import Cox

    return {"cox": Cox}
