"""Explains why a case scored worse than the average one, by the factors of a scorecard on which it lost points.

A factor is all rules that test the same columns. An adverse rule is one whose points raise the risk, and the
others are favourable.
"""

from itertools import compress
from typing import cast

import numpy as np
import pandas as pd

from rulewright.conditions import Condition, Missing
from rulewright.conditions.base import tested_names
from rulewright.conditions.expressions import Either, IsMissing
from rulewright.data import Floats, Table, Value
from rulewright.data.targets import refuse_backward_class
from rulewright.errors import ConfigError, RulewrightError
from rulewright.models import Model, Rule
from rulewright_engine.reporting.words import conditions_in_words
from rulewright_engine.scorecards.base import RiskScorecard

#: A loss of fewer points than this is an error of rounding, and no reason.
_MIN_LOSS = 1e-9


def factors(card: RiskScorecard) -> dict[tuple[str, ...], list[int]]:
    """Give the indices of each factor's rules, by the sorted names of its columns."""
    rules_by_columns: dict[tuple[str, ...], list[int]] = {}
    for index, rule in enumerate(card.rules):
        names = sorted({name for condition in rule.conditions for name in tested_names(condition)})
        rules_by_columns.setdefault(tuple(names), []).append(index)
    return rules_by_columns


def risk_scorecard(model: Model) -> RiskScorecard:
    """Give the model's scorecard, or raise an error if it has no single score in points."""
    if "score" not in model.predictor.details:
        raise RulewrightError(
            f"Reasons need a scorecard with one score in points, and this model is a {model.predictor.noun}."
        )
    return cast(RiskScorecard, model.predictor)


def average_points(model: Model) -> Floats:
    """Give the points that each rule of a scorecard adds for the average training case."""
    card = risk_scorecard(model)
    if len(card.classes) == 2 and model.learner and model.parameters.get("positive") is None:
        (other,) = set(card.classes) - {card.positive}
        refuse_backward_class(cast(Value, card.positive), other, model.target, "Fit again, and name")
    if not model.rows or not card.has_evidence:
        raise RulewrightError(
            "Printed rules do not know the average case, against which reasons are ranked. Use the JSON file of the "
            "fit, or count the rules on labelled rows first: rulewright score RULES DATA --out model.json"
        )
    return np.array([rule.points[0] * rule.support / model.rows for rule in card.rules])


def reasons(model: Model, cells: Table, n: int) -> pd.DataFrame:
    """Give the main reasons for each case's score.

    Parameters
    ----------
    model : Model
        A scorecard with one score in points, whose rules have evidence.
    cells : Table
        The cases as `Model.cells` gives them, that is before any gap is filled.
    n : int
        The most reasons for one case.

    Returns
    -------
    DataFrame
        A row for each reason, with the position of its case as "row", its "rank" from 1, the "reason" in words,
        and the "points_lost" against the average case.
    """
    if not isinstance(n, int | np.integer) or n < 1:
        raise ConfigError(f"the number of reasons must be 1 or more, not {n!r}.", ("n",))
    losses, texts = _losses_by_factor(model, cells)
    worst_first = np.argsort(-losses, axis=1, kind="stable")[:, :n]
    rows, ranks = np.nonzero(np.take_along_axis(losses, worst_first, axis=1) > _MIN_LOSS)
    chosen = rows, worst_first[rows, ranks]
    return pd.DataFrame(
        {
            "row": rows,
            "rank": ranks + 1,
            "reason": pd.array(texts[chosen], "string"),
            "points_lost": losses[chosen],
        }
    )


def _losses_by_factor(model: Model, cells: Table) -> tuple[Floats, np.ndarray]:
    """Give `losses[row, factor]` in points, and `texts[row, factor]` with the cause of each loss in words."""
    card = risk_scorecard(model)
    average = average_points(model)
    table = model.table(cells)
    covers = card.bodies.mask(table)
    points = np.array([rule.points[0] for rule in card.rules])
    losses = np.zeros((len(table), len(factors(card))))
    texts = np.empty(losses.shape, dtype=object)
    for factor, (names, indices) in enumerate(factors(card).items()):
        losses[:, factor] = card.risk_direction * (points[indices] @ covers[indices] - average[indices].sum())
        rows = np.flatnonzero(losses[:, factor] > _MIN_LOSS)
        rules = [card.rules[index] for index in indices]
        texts[rows, factor] = _causes(rules, card.risk_direction, names, cells.take(rows), table.take(rows))
        # One fact may cost points in several factors. It is given once, with their sum.
        is_repeat = (texts[rows, :factor] == texts[rows, factor, None]) & (losses[rows, :factor] > 0)
        repeats, earlier_factors = np.nonzero(is_repeat)
        rows = rows[repeats]
        losses[rows, earlier_factors] += losses[rows, factor]
        losses[rows, factor] = 0
    return losses, texts


def _causes(
    rules: list[Rule], risk_direction: int, names: tuple[str, ...], cells: Table, table: Table
) -> list[str]:
    """Say for each row which adverse rules of one factor it meets, and why it misses the favourable ones.

    `names` are the factor's columns. `cells` and `table` hold the rows before and after their gaps are filled.
    """
    conditions = list(dict.fromkeys(condition for rule in rules for condition in rule.conditions))
    passes = [condition.covers(table) for condition in conditions]
    # Rows that pass the same conditions and have the same gaps share one text.
    facts = np.column_stack([*passes, np.isnan(cells.select(names).values)])
    patterns, pattern_of_row = np.unique(facts, axis=0, return_inverse=True)
    texts = []
    for pattern in patterns:
        passed = set(compress(conditions, pattern))
        gaps = set(compress(names, pattern[len(conditions) :]))
        causes: list[Condition] = []
        for rule in rules:
            failed = [condition for condition in rule.conditions if condition not in passed]
            if rule.points[0] * risk_direction <= 0:
                causes += _negate(failed, gaps)
            elif not failed:
                causes += rule.conditions
        texts.append(conditions_in_words([part for cause in causes for part in _as_told(cause, gaps)]))
    return [texts[index] for index in pattern_of_row.ravel()]


def _as_told(condition: Condition, gaps: set[str]) -> list[Condition]:
    """Restate a condition that a row passes, so that it speaks of a gap just where the row has one."""
    if missing := _gaps_in(condition, gaps):
        return missing
    match condition.expression():
        case Either(_, IsMissing()):
            # NOT twice drops the `or missing`.
            twice_negated = _negate(_negate([condition], gaps), gaps)
            return [part for part in twice_negated if not isinstance(part, Missing)]
    return [condition]


def _negate(conditions: list[Condition], gaps: set[str]) -> list[Condition]:
    """Give what is true of a row that fails each of the conditions: its gaps there, or else their opposites."""
    facts: list[Condition] = []
    for condition in conditions:
        try:
            facts += _gaps_in(condition, gaps) or condition.opposite()
        except ValueError as error:
            raise RulewrightError(
                f"`{condition}` has no opposite, so it cannot be given as a reason."
            ) from error
    return facts


def _gaps_in(condition: Condition, gaps: set[str]) -> list[Condition]:
    """Give `is missing` for each of the condition's columns that is among the `gaps`."""
    return [Missing(name) for name in tested_names(condition) if name in gaps]
