"""Survival: the target is a time, which ends in an event or is censored. Its model is the survival scorecard."""

from typing import TYPE_CHECKING, Any

import attrs
import numpy as np
import pandas as pd

from rulewright.data import Floats, Mask, Table, Value
from rulewright.data.targets import read_flags, read_numbers
from rulewright.losses import refuse_rows
from rulewright.models import Model, Predictor
from rulewright.outcomes import (
    Evaluation,
    Fit,
    Observed,
    OutcomeKind,
    Predictions,
    Recount,
    RowInput,
    RuleComparison,
)
from rulewright.report import Block
from rulewright_outcomes.survival.scorecard import SurvivalScorecard

if TYPE_CHECKING:
    from rulewright_outcomes.survival.evidence import SurvivalRows

_EVENTS = RowInput(
    name="events",
    option="event",
    help="For a target of times: the column that says whether the event happened, or COLUMN=VALUE.",
    type="flag",
    opposite=r"(?i)censor|cnsr|alive|surviv|ongoing|retained|event.?free|(?<![a-z])(cens(?!us)|active|living|no.?event)",
)
_ON_HAZARD_RATIOS = (
    "It is the factor by which a rule's points multiply the rate of the event. The true factor should lie within the "
    "interval in brackets nine times in ten."
)


class Survival(OutcomeKind):
    """The outcome kind whose rules multiply a hazard."""

    predictors = (SurvivalScorecard,)
    row_inputs = (_EVENTS,)
    learner = "scorecard_survival"
    counts_in_engine = True

    def evaluate(self, predictions: Predictions, model: Model | None, positive: Value | None) -> Evaluation:
        from rulewright_outcomes.survival.evaluation import SurvivalEvaluation

        _EVENTS.values_in(predictions.inputs)
        return SurvivalEvaluation(predictions, model)

    def recount(self, predictor: Predictor, table: Table, observed: Observed) -> Recount:
        rows, weights = _known_rows(predictor, table, observed)
        ratios = rows.log_ratios
        recounted = rows.counted_card([ratios.expected, ratios.low, ratios.high], held_out=True)
        tables = {
            "Survival of these rows (stated / observed)": attrs.evolve(rows, card=recounted).band_table()
        }
        return Recount(recounted, weights, (rows.baseline_text(),), tables)

    def compare(self, model: Model, stated: pd.DataFrame, table: Table, observed: Observed) -> RuleComparison:
        from rulewright_outcomes.numbers.evidence import compare_without_labels

        if observed.y is None:
            return compare_without_labels(model, stated)
        rows, _ = _known_rows(model.predictor, table, observed)
        return rows.comparison(stated)

    def read_target(self, predictor: Predictor, observed: Observed) -> Observed:
        durations, events = read_survival(observed, len(observed.weights))
        return attrs.evolve(observed, y=durations, inputs={_EVENTS.name: events})

    def rule_blocks(self, model: Model, fit: Fit) -> list[Block]:
        from rulewright_engine.scorecards.report import scorecard_blocks

        return scorecard_blocks(model, fit, _ON_HAZARD_RATIOS)


def _known_rows(card: Predictor, table: Table, observed: Observed) -> tuple["SurvivalRows", Floats]:
    """Give the rows that have a duration and a weight, and the weights of all rows, with 0 for the others."""
    from rulewright_engine.monitoring.recounting import weights_of_labelled
    from rulewright_outcomes.survival.cox import RiskSets
    from rulewright_outcomes.survival.evidence import SurvivalRows

    assert isinstance(card, SurvivalScorecard)
    durations, events = read_survival(observed, len(table))
    weights = weights_of_labelled(observed.weights, ~np.isnan(durations))
    known = weights > 0
    risk_sets = RiskSets(durations, events, weights).take(known)
    return SurvivalRows(card, table.take(known), risk_sets, observed.row_weight, observed.grouped), weights


def read_survival(observed: Observed, n_rows: int) -> tuple[Floats, Mask]:
    """Check each row's duration, which is NaN if unknown, and whether it ended in the event."""
    y, events = split_survival(observed.y, observed.inputs.get(_EVENTS.name))
    durations = read_numbers(y, n_rows)
    refuse_rows(durations < 0, "The time is negative")
    return durations, read_flags(events, n_rows, _EVENTS.name)


def split_survival(y: Any, events: Any) -> tuple[Any, Any]:
    """Give the durations and the events, which scikit-survival keeps in one structured array. Events are needed."""
    fields = list(getattr(getattr(y, "dtype", None), "names", None) or ())
    if len(fields) == 2 and events is None:
        # There, True is the event whatever the field is called.
        name = None if _EVENTS.question_about(fields[0]) else fields[0]
        return pd.Series(y[fields[1]], name=fields[1]), pd.Series(y[fields[0]], name=name)
    return y, _EVENTS.values_in({} if events is None else {_EVENTS.name: events})
