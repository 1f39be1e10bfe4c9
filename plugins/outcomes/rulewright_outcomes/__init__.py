"""The built-in outcome kinds."""

from rulewright import hookimpl
from rulewright.hooks.specs import Factories
from rulewright.outcomes import OutcomeKind, RowInput


class Flags(OutcomeKind):
    row_inputs = (
        RowInput(
            name="amounts",
            option="amount",
            help="The column of what each case is worth. A rule set seeks the most value.",
            numeric_target=False,
            testable=True,
        ),
    )


class Rates(OutcomeKind):
    row_inputs = (
        RowInput(
            name="exposure",
            option="exposure",
            help="For a target of counts: the column of how long each row was observed.",
        ),
    )


class Survival(OutcomeKind):
    row_inputs = (
        RowInput(
            name="events",
            option="event",
            help="For a target of times: the column that says whether the event happened.",
            type="flag",
        ),
    )


@hookimpl
def rulewright_outcomes() -> Factories:
    return {"flags": Flags, "rates": Rates, "survival": Survival}
