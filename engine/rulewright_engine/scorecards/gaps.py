"""Finds the columns of a scorecard in which a case could gain by leaving its value blank."""

import math

import numpy as np

from rulewright.conditions.base import tested_names
from rulewright.conditions.expressions import Cell, Compare
from rulewright.data import Attribute, Table
from rulewright.models import Model, Rule
from rulewright.models.matching import Bodies
from rulewright.models.schema import ColumnProfile, named_categories, tests_of
from rulewright_engine.scorecards.base import RiskScorecard
from rulewright_engine.scorecards.reasons import risk_scorecard

#: If it takes more made-up cases than this to clear a column, a gap in it is assumed to help.
_MAX_CASES = 100_000


def columns_where_a_gap_helps(model: Model) -> list[str]:
    """Name the columns in which, for some case, a gap scores better than the value that it hides.

    A model without a single score in points has none.
    """
    if "score" not in model.predictor.details:
        return []
    card = risk_scorecard(model)
    return [attribute.name for attribute in model.tested if _gap_helps(attribute, card, model)]


def _gap_helps(attribute: Attribute, card: RiskScorecard, model: Model) -> bool:
    """Score every kind of case that the rules on this column tell apart, with each value and with a gap."""
    rules = [rule for rule in card.rules if attribute.name in Bodies.of([rule.conditions]).attribute_names]
    fill = model.schema.get(attribute.name, ColumnProfile()).fill
    if fill is None and all(_gap_is_worst(rule, attribute, card.risk_direction) for rule in rules):
        return False
    bodies = Bodies.of([rule.conditions for rule in rules])
    others = [
        other for other in model.tested if other.name in bodies.attribute_names and other is not attribute
    ]
    columns = (*others, attribute)
    grid = [[*_distinct_values(column, bodies), np.nan] for column in columns]
    if math.prod(map(len, grid)) > _MAX_CASES:
        return True
    if fill is not None:
        grid[-1][-1] = attribute.codes[fill] if attribute.is_nominal else float(fill)
    cases = np.reshape(np.meshgrid(*grid, indexing="ij"), (len(grid), -1)).T
    added_risks = [rule.points[0] * card.risk_direction for rule in rules]
    # A row for each case of the other columns, and a column for each value of this one, with the gap last.
    risks = np.reshape(added_risks @ bodies.mask(Table(columns, cases)), (-1, len(grid[-1])))
    return any(risks[:, -1] < risks.max(axis=1))


def _gap_is_worst(rule: Rule, attribute: Attribute, risk_direction: int) -> bool:
    """Tell whether a gap passes all tests of this column in an adverse rule, or fails one in a favourable rule."""
    conditions = [condition for condition in rule.conditions if attribute.name in tested_names(condition)]
    if any(set(tested_names(condition)) != {attribute.name} for condition in conditions):
        return False
    gap = Table((attribute,), np.array([[np.nan]]))
    passes = all(condition.covers(gap)[0] for condition in conditions)
    return passes == (rule.points[0] * risk_direction > 0)


def _distinct_values(attribute: Attribute, bodies: Bodies) -> set[float]:
    """Give a cell for each group of the column's values that these rules tell apart."""
    named = named_categories(bodies.conditions).get(attribute.name, [])
    if attribute.is_nominal:
        codes = {attribute.codes[value] for value in named}
        unnamed_code = min(set(range(len(codes) + 1)) - codes)
        return {*codes, unnamed_code}
    cuts = set(map(float, named))
    for test in tests_of(bodies.conditions):
        match test:
            case Compare(Cell(attribute.name), _, threshold):
                cuts.add(threshold)
    return {math.nextafter(cut, towards) for cut in cuts or {0.0} for towards in (-np.inf, cut, np.inf)}
