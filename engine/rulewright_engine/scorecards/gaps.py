"""Finds the columns of a scorecard in which a case could gain by leaving its value blank."""

import math

import numpy as np

from rulewright.conditions.base import tested_names
from rulewright.data import Attribute, Table
from rulewright.models import Model, Rule
from rulewright.models.matching import Bodies
from rulewright.models.schema import ColumnProfile
from rulewright_engine.scorecards.base import RiskScorecard
from rulewright_engine.scorecards.blocks import distinct_cells


def columns_where_a_gap_helps(model: Model) -> list[str]:
    """Name the columns in which, for some case, a gap may score better than the value that it hides.

    A model without a single score in points has none.
    """
    card = model.predictor
    if not isinstance(card, RiskScorecard):
        return []
    return [attribute.name for attribute in model.tested if _gap_helps(attribute, card, model)]


def _gap_helps(attribute: Attribute, card: RiskScorecard, model: Model) -> bool:
    """Score each value of the column and a gap, with the other columns such that the gap gains most."""
    rules = [rule for rule in card.rules if attribute.name in Bodies.of([rule.conditions]).attribute_names]
    cells = np.array(distinct_cells(attribute, Bodies.of([rule.conditions for rule in rules])))
    fill = model.schema.get(attribute.name, ColumnProfile()).fill
    if fill is not None:
        cells[-1] = attribute.codes[fill] if attribute.is_nominal else fill
    table = Table((attribute,), cells[:, None])
    return bool(np.sum([_gains_of_gap(card, rule, table) for rule in rules], axis=0).max() > 0)


def _gains_of_gap(card: RiskScorecard, rule: Rule, table: Table) -> np.ndarray:
    """Give the most by which one rule adds more risk for each row of the table than for its last."""
    (name,) = table.positions
    on_column = [condition for condition in rule.conditions if name in tested_names(condition)]
    if any(set(tested_names(condition)) != {name} for condition in on_column):
        return np.full(len(table), math.inf)  # what it does to a gap depends on other columns
    # There is a row for each step of any slope, unless the table says how far along it a case is.
    points = card.possible_points(rule)
    if rule.slope and rule.slope.attribute == name:
        points = points[rule.slope.steps(table)].T
    risks = card.risk_direction * points * Rule(tuple(on_column)).covers(table)
    gains: np.ndarray = (risks - risks[:, -1:]).max(axis=0)
    return gains if len(on_column) == len(rule.conditions) else np.maximum(gains, 0)
