"""Explains why a case scored worse than the average one, by the columns of a scorecard on which it lost points.

Each block's points, less those of the average case, are charged to one column. For an interaction that is the
first column whose test the case fails, or else the last. `predict` and the exports all work from a `ReasonPlan`.
"""

import math
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple, cast

import attrs
import numpy as np
import pandas as pd

from rulewright.conditions import Missing, Operator, Threshold
from rulewright.conditions.base import tested_names
from rulewright.data import Table, Value
from rulewright.data.targets import refuse_backward_class
from rulewright.errors import ConfigError, RulewrightError
from rulewright.models import Model, Rule
from rulewright.models.formulas import Formula
from rulewright.models.matching import Bodies, first_match
from rulewright.models.rules import Body
from rulewright_engine.reporting.words import OR_MISSING, conditions_in_words
from rulewright_engine.scorecards.base import RiskScorecard
from rulewright_engine.scorecards.blocks import Block

#: The number of reasons that an export gives.
N_EXPORTED_REASONS = 4
# Each block's baseline is moved by another multiple of this. So no loss is 0 and no two are equal, and programs
# that break ties in different ways give the same reasons.
_TIE_BREAKER = 1e-9


class Charge(NamedTuple):
    """How one block's loss is measured, and which column gets it.

    Attributes
    ----------
    block : Block
        The rules.
    baseline : float
        Their points for the average case, but no better than a value can get.
    charged_if : dict of str to tuple of Condition
        The loss goes to the first of these columns whose conditions hold. The last has none.
    """

    block: Block
    baseline: float
    charged_if: dict[str, Body]


class ReasonPlan(NamedTuple):
    """All that it takes to give a scorecard's reasons.

    Attributes
    ----------
    charges : list of Charge
        One for each block.
    wordings : dict
        For each column, texts by their conditions. A case gets the first that is true of it. The first is for a gap,
        whether or not the model fills it, and the last has no conditions.
    """

    charges: list[Charge]
    wordings: dict[str, dict[Body, str]]


class _Fact(NamedTuple):
    """A case that passes `test` loses about `loss` points. `stated` is the part of the test that is on one column."""

    loss: float
    test: Body
    stated: Body


def risk_scorecard(model: Model) -> RiskScorecard:
    """Give the model's scorecard, or raise an error if it has no single score in points."""
    card = model.predictor
    if isinstance(card, RiskScorecard):
        return card
    raise RulewrightError(
        f"Reasons need a scorecard with one score in points, and this model is a {card.noun}."
    )


def reason_plan(model: Model) -> ReasonPlan:
    """Work out how a model gives reasons, or raise an error that says why it cannot."""
    card = risk_scorecard(model)
    if len(card.classes) == 2 and model.learner and model.parameters.get("positive") is None:
        (other,) = set(card.classes) - {card.positive}
        refuse_backward_class(cast(Value, card.positive), other, model.target, "Fit again, and name")
    if not model.rows or not card.has_evidence:
        raise RulewrightError(
            "Printed rules do not know the average case, against which reasons are ranked. Use the JSON file of the "
            "fit, or count the rules on labelled rows first: rulewright score RULES DATA --out model.json"
        )
    if card.figures:
        averages = [figures.average for figures in card.figures]
    else:  # a card of an earlier format, which has no slopes
        averages = [rule.points[0] * rule.support / model.rows for rule in card.rules]
    charges = []
    facts: dict[str, list[_Fact]] = {}
    for number, block in enumerate(card.blocks, 1):
        baseline = _baseline(card, block, sum(averages[index] for index in block.indices))
        charged_if: dict[str, Body] = {}
        for rule in block.rules:
            passed: Body = ()
            for column, body in _by_column(rule).items():
                charged_if[column] = passed
                facts.setdefault(column, [])
                if len(block.indices) == 1:
                    facts[column] += _facts_of_failing(body, passed, -card.risk_direction * baseline)
                passed += body
            facts[column] += _facts_of_matching(card, rule, baseline)
        baseline += card.risk_direction * number * _TIE_BREAKER
        charges.append(Charge(block, baseline, dict(reversed(charged_if.items()))))
    return ReasonPlan(charges, {column: _wording(column, facts[column]) for column in facts})


def _baseline(card: RiskScorecard, block: Block, average: float) -> float:
    """Give the average points of a block, or those of its best value if only favoured gaps make the average better."""
    of_values = [
        card.possible_points(rule) for rule in block.rules if rule.conditions != (Missing(block.columns[0]),)
    ]
    least_risk = np.min(card.risk_direction * np.vstack([0, *of_values]))
    return card.risk_direction * float(max(card.risk_direction * average, least_risk))


def _facts_of_failing(body: Body, passed: Body, loss: float) -> Iterator[_Fact]:
    """Yield the ways to miss a favourable rule by its conditions on one column, after those in `passed`."""
    for condition in body if loss > 0 else ():
        with suppress(ValueError):  # a plugin's condition may have no opposite
            yield _Fact(loss, passed + condition.opposite(), condition.opposite())


def _facts_of_matching(card: RiskScorecard, rule: Rule, baseline: float) -> Iterator[_Fact]:
    """Yield that a case matches a rule, and that it is at the worse end of its slope. Both are on its last column."""
    *_, body = _by_column(rule).values()
    losses = card.risk_direction * (card.possible_points(rule) - baseline)
    if worse_end := _worse_end(rule, baseline, card.risk_direction):
        yield _Fact(losses.max() / 2, rule.conditions + worse_end, body + worse_end)
    yield _Fact(losses.min() if worse_end else losses.mean(), rule.conditions, body)


def _wording(column: str, facts: list[_Fact]) -> dict[Body, str]:
    """Word a column's facts. After a gap, those that cost most come first."""
    gap = _Fact(math.inf, (Missing(column),), (Missing(column),))
    ranked = sorted([gap, *facts], key=lambda fact: -fact.loss)
    texts = {fact.test: conditions_in_words(fact.stated).removesuffix(OR_MISSING) for fact in ranked}
    return texts | {(): f"{column} has another value"}


def _by_column(rule: Rule) -> dict[str, Body]:
    """Group a rule's conditions by the first column that each tests. That of its slope comes last."""
    bodies: dict[str, Body] = {}
    for condition in rule.conditions:
        column = tested_names(condition)[0]
        bodies[column] = (*bodies.get(column, ()), condition)
    if rule.slope:
        bodies[rule.slope.attribute] = bodies.pop(rule.slope.attribute)
    return bodies


def _worse_end(rule: Rule, baseline: float, risk_direction: int) -> Body:
    """Give the condition for the part of a slope that is worse than the baseline, if only a part is."""
    slope = rule.slope
    if not slope or not slope.points[0]:
        return ()
    n_steps = math.ceil((baseline - rule.points[0]) / slope.points[0])
    if not 0 < n_steps <= slope.n_steps:
        return ()
    operator: Operator = ">=" if slope.points[0] * risk_direction > 0 else "<"
    return (Threshold(slope.attribute, operator, float(f"{slope.low + n_steps * slope.step:.12g}")),)


def reasons(model: Model, cells: Table, n: int) -> pd.DataFrame:
    """Give the main reasons for each case's score, at most one for each column.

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
        the "points_lost" against the average case, and the "column".
    """
    if not isinstance(n, int | np.integer) or n < 1:
        raise ConfigError(f"the number of reasons must be 1 or more, not {n!r}.", ("n",))
    card = risk_scorecard(model)
    plan = reason_plan(model)
    table = model.table(cells)
    columns = list(plan.wordings)
    losses = np.zeros((len(table), len(columns)))
    for block, baseline, charged_if in plan.charges:
        candidates = np.array(list(map(columns.index, charged_if)))
        charged = candidates[first_match(list(charged_if.values()), table)]
        points = card.block_points(block, table)[:, 0]
        losses[np.arange(len(table)), charged] += card.risk_direction * (points - baseline)
    unfilled = _without_fills(model).table(cells)
    texts = np.empty(losses.shape, dtype=object)
    for index, (column, wording) in enumerate(plan.wordings.items()):
        places = np.where(np.isnan(unfilled.column(column)), 0, first_match(list(wording), table))
        texts[:, index] = np.array(list(wording.values()), object)[places]

    worst_first = np.argsort(-losses, axis=1, kind="stable")[:, :n]
    rows, ranks = np.nonzero(np.take_along_axis(losses, worst_first, axis=1) > 0)
    chosen = worst_first[rows, ranks]
    return pd.DataFrame(
        {
            "row": rows,
            "rank": ranks + 1,
            "reason": pd.array(texts[rows, chosen], "string"),
            "points_lost": losses[rows, chosen],
            "column": pd.array(columns, "string")[chosen],
        }
    )


def wording_tests(model: Model, wording: dict[Body, str]) -> list[Formula]:
    """State the conditions of a column's texts for an export, but for the last, which has none."""
    is_gap, *others, _ = wording
    return _without_fills(model).tests_of(Bodies.of([is_gap])) + model.tests_of(Bodies.of(others))


def _without_fills(model: Model) -> Model:
    """Give the model as it would be if it filled no gap, which is how a reason knows of a gap."""
    return attrs.evolve(model, schema={})
