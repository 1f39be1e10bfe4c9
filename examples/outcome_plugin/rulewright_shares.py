"""The outcome kind "shares": the target counts each row's successes out of its trials. Points add up to log-odds."""

import math

from rulewright import hookimpl
from rulewright.losses import means_of, refuse_rows
from rulewright.models.formulas import call
from rulewright.outcomes import RowInput
from rulewright_engine.scorecards.base import Scorecard
from rulewright_learners.scorecard.base import CardBuilder, SumRegressor
from rulewright_outcomes.numbers import Numbers

#: What one point adds to the log-odds. Ten points double the odds.
POINT = math.log(2) / 10

#: This gives the commands their option --trials. Predictions are for one trial.
TRIALS = RowInput(
    name="trials",
    option="trials",
    help="For a target of successes: the column of each row's number of trials.",
    divides_target=True,
    required=True,
)


class ShareCard(Scorecard):
    """The model. Its base prints, parses and stores it, so it only states its link: as code, and for exports."""

    kind = "share_scorecard"
    noun = "scorecard of shares"
    statistic = "expected_share"
    keywords = ("share", "start")
    instructions = (
        "Add the points of every rule that matches to START. The share is 1 / (1 + 2 ^ (-total / 10))."
    )
    meaning = "Expected: the share of successes among the trials of new rows that match the rule."

    def inverse_link(self, totals):
        """Turn each row's total of points into its share."""
        return means_of("logit", POINT * totals[:, 0])

    def inverse_link_formula(self, tests, output, class_index):
        """State the same as a formula, which the exports translate."""
        total = call("double", self.total_formula(tests))
        odds_against = call("exp", call("*", total, -POINT))
        return call("/", 1.0, call("+", 1.0, odds_against))


class ShareRegressor(SumRegressor):
    """The learner. Its base selects the rules, rounds their points, and states what to expect of them."""

    learner_name = "share_regressor"
    opens_printed = (ShareCard.kind,)
    loss = "logistic"

    def __init__(self, max_rules: int = 8, pinned=None):
        self.max_rules = max_rules
        self.pinned = pinned

    def fit(self, X, y, sample_weight=None, groups=None, times=None, trials=None):
        """Learn from `y` successes out of `trials`, which is a value a row or the name of a column."""
        return self._fit(X, y, sample_weight=sample_weight, groups=groups, times=times, trials=trials)

    def _check_rows(self, examples):
        successes = examples.labels
        trials = TRIALS.values_in(examples.inputs)
        refuse_rows((successes < 0) | (successes > trials), "The successes are not between 0 and the trials")

    def _card_builder(self, problem):
        return CardBuilder(problem, ShareCard, POINT)


class Shares(Numbers):
    """The outcome kind. Its base measures, recounts, checks and reports any rules that state a mean."""

    predictors = (ShareCard,)
    row_inputs = (TRIALS,)
    learner = ShareRegressor.learner_name


@hookimpl
def rulewright_outcomes():
    """Register the outcome kind."""
    return {"shares": Shares}


@hookimpl
def rulewright_learners():
    """Register its learner."""
    return {ShareRegressor.learner_name: ShareRegressor}
