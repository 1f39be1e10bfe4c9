"""Survival: the target is a time, which ends in an event or is censored. Its model is the survival scorecard."""

from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd

from rulewright.data import Dataset, Floats, Table, Value
from rulewright.data.targets import read_flags, read_numbers
from rulewright.errors import DataError
from rulewright.models import Model, Predictor
from rulewright.outcomes import Evaluation, LearnerChoice, Observed, Predictions, RowInput
from rulewright_outcomes.numbers import Numbers
from rulewright_outcomes.numbers.means import RuleMeans, rule_means
from rulewright_outcomes.survival.scorecard import SurvivalScorecard

_EVENTS = RowInput(
    name="events",
    option="event",
    help="For a target of times: the column that says whether the event happened, or COLUMN=VALUE.",
    type="flag",
    opposite=r"(?i)censor|cnsr|alive|surviv|ongoing|retained|event.?free|(?<![a-z])(cens(?!us)|active|living|no.?event)",
)


class Survival(Numbers):
    """The outcome kind whose rules multiply a hazard."""

    predictors = (SurvivalScorecard,)
    row_inputs = (_EVENTS,)
    learner = "scorecard_survival"
    is_ratio = True
    points_heading = "Points"
    figure_heading = "Hazard ratio"

    def choose_learner(self, dataset: Dataset, given: Collection[str]) -> LearnerChoice:
        return LearnerChoice(self.learner)

    def evaluate(self, predictions: Predictions, model: Model | None, positive: Value | None) -> Evaluation:
        from rulewright_outcomes.survival.evaluation import SurvivalEvaluation

        _need_events(predictions.inputs.get(_EVENTS.name))
        return SurvivalEvaluation(predictions, model)

    def row_scores(self, predictions: Predictions) -> Floats | None:
        return None

    def means(self, predictor: Predictor, table: Table, observed: Observed, weights: Floats) -> RuleMeans:
        """A rule's hazard ratio is its rows' events over those that they would have had without its points."""
        assert isinstance(predictor, SurvivalScorecard)
        y, events = split_survival(observed.y, observed.inputs.get(_EVENTS.name))
        times = read_numbers(y, len(table))
        happened = read_flags(events, len(table), _EVENTS.name) & (times <= predictor.times[-1])
        expected_events = predictor.cumulative_hazard(np.nan_to_num(times)) * predictor.predict(table)
        counted = rule_means(
            predictor, table, np.where(np.isnan(times), np.nan, happened), expected_events, weights
        )
        stated = np.exp2([rule.points[0] / predictor.doubling for rule in predictor.rules])
        return counted._replace(
            means=stated * counted.means, variances=stated**2 * counted.variances, exposure=None
        )


def split_survival(y: Any, events: Any) -> tuple[Any, Any]:
    """Give the durations and the events, which scikit-survival keeps in one structured array. Events are needed."""
    fields = list(getattr(getattr(y, "dtype", None), "names", None) or ())
    if len(fields) == 2 and events is None:
        # There, True is the event whatever the field is called.
        name = None if _EVENTS.doubt(fields[0]) else fields[0]
        return pd.Series(y[fields[1]], name=fields[1]), pd.Series(y[fields[0]], name=name)
    _need_events(events)
    return y, events


def _need_events(events: Any) -> None:
    if events is None:
        raise DataError(
            "A survival model needs the events beside the times, which say whose time ended in the event: "
            "events=, or the column of --event."
        )
