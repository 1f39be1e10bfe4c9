"""Why a case scored worse than the average one: the factors of a scorecard on which it lost points."""

import numpy as np
import pandas as pd

from rulewright.conditions import Condition, Missing
from rulewright.conditions import expressions as tree
from rulewright.conditions.base import tested_names
from rulewright.data import Attribute, Floats, Mask, Table
from rulewright.errors import ConfigError, RulewrightError
from rulewright.models.matching import Bodies
from rulewright.models.model import Model
from rulewright.models.rules import Rule
from rulewright_engine.reporting.words import conditions_in_words
from rulewright_engine.scorecards.base import RiskScorecard

_MAX_CASES, _NOTHING = 100_000, 1e-9


def factors(card: RiskScorecard) -> dict[tuple[str, ...], list[int]]:
    """The rules, by the columns that they test. Those on the same columns are one factor."""
    found: dict[tuple[str, ...], list[int]] = {}
    for index, rule in enumerate(card.rules):
        names = sorted({name for condition in rule.conditions for name in tested_names(condition)})
        found.setdefault(tuple(names), []).append(index)
    return found


def risk_scorecard(model: Model) -> RiskScorecard:
    """Give the model's scorecard, or raise an error if it has no single score in points."""
    if not isinstance(model.predictor, RiskScorecard):
        raise RulewrightError(
            f"Reasons need a scorecard with one score in points, and this model is a {model.predictor.noun}."
        )
    return model.predictor


def average_points(model: Model) -> Floats:
    """What each rule gives the average training case."""
    card = risk_scorecard(model)
    if not model.rows or any(rule.evidence is None for rule in card.rules):
        raise RulewrightError(
            "Printed rules do not know the average case, against which reasons are ranked. Use the JSON file of the "
            "fit, or count the rules on labelled rows first: rulewright score RULES DATA --out model.json"
        )
    return np.array([rule.points[0] * rule.support / model.rows for rule in card.rules])


def reasons(model: Model, cells: Table, n: int) -> pd.DataFrame:
    """A row for each reason: the position of its case, its rank, its words, and the points lost."""
    if not isinstance(n, int | np.integer) or n < 1:
        raise ConfigError(f"the number of reasons must be 1 or more, not {n!r}.", ("n",))
    card, average, table = risk_scorecard(model), average_points(model), model.table(cells)
    groups = list(factors(card).items())
    covers = card.bodies.mask(table)
    points = np.array([rule.points[0] for rule in card.rules])
    lost, words = np.zeros((len(table), len(groups))), np.empty((len(table), len(groups)), dtype=object)
    for place, (names, rules) in enumerate(groups):
        lost[:, place] = card.risk_direction * (points[rules] @ covers[rules] - average[rules].sum())
        own = np.flatnonzero(lost[:, place] > _NOTHING)
        words[own, place] = _in_words(card, rules, names, cells.take(own), table.take(own))
        # One fact may cost points in several factors. It is given once, with their sum.
        rows, earlier = np.nonzero((words[own, :place] == words[own, place, None]) & (lost[own, :place] > 0))
        lost[own[rows], earlier] += lost[own[rows], place]
        lost[own[rows], place] = 0
    order = np.argsort(-lost, axis=1, kind="stable")[:, :n]
    rows, ranks = np.nonzero(np.take_along_axis(lost, order, axis=1) > _NOTHING)
    chosen = order[rows, ranks]
    return pd.DataFrame(
        {
            "row": rows,
            "rank": ranks + 1,
            "reason": pd.array(words[rows, chosen], "string"),
            "points_lost": lost[rows, chosen],
        }
    )


def _in_words(
    card: RiskScorecard, rules: list[int], names: tuple[str, ...], cells: Table, table: Table
) -> list[str]:
    """What is true of each row, and costs it points: the adverse rules that it meets, and why it misses the others."""
    conditions = list(dict.fromkeys(own for rule in rules for own in card.rules[rule].conditions))
    facts = [*(own.covers(table) for own in conditions), *(np.isnan(cells.column(name)) for name in names)]
    kinds, places = np.unique(np.column_stack(facts), axis=0, return_inverse=True)
    texts = []
    for kind in kinds.tolist():
        holds = dict(zip(conditions, kind, strict=False))
        gaps = [name for name, is_gap in zip(names, kind[len(conditions) :], strict=True) if is_gap]
        true: list[Condition] = []
        for rule in (card.rules[index] for index in rules):
            failed = [own for own in rule.conditions if not holds[own]]
            if (rule.points[0] * card.risk_direction > 0) != bool(failed):
                true += (part for own in failed for part in _denied(own, gaps)) if failed else rule.conditions
        texts.append(conditions_in_words([part for own in true for part in _with_gaps(own, gaps)]))
    return [texts[place] for place in places.ravel()]


def _with_gaps(condition: Condition, gaps: list[str]) -> list[Condition]:
    """A row with a gap is told of that, whatever value stood in for it. One without is not told of gaps."""
    if own := [Missing(name) for name in tested_names(condition) if name in gaps]:
        return list(own)
    test = condition.expression()
    if isinstance(test, tree.Either) and isinstance(test.second, tree.IsMissing):
        return [
            part
            for own in _denied(condition, gaps)
            for part in _denied(own, gaps)
            if not isinstance(part, Missing)
        ]
    return [condition]


def _denied(condition: Condition, gaps: list[str]) -> tuple[Condition, ...]:
    if own := tuple(Missing(name) for name in tested_names(condition) if name in gaps):
        return own
    try:
        return condition.opposite()
    except ValueError as error:
        raise RulewrightError(f"`{condition}` has no opposite, so it cannot be given as a reason.") from error


def columns_where_a_gap_helps(model: Model) -> list[str]:
    """Those in which, for some case, a blank scores better than the value that it hides."""
    card = model.predictor
    if not isinstance(card, RiskScorecard):
        return []
    found = []
    for attribute in model.tested:
        column = model.schema.get(attribute.name)
        rules = [own for own in card.rules if any(attribute.name in tested_names(c) for c in own.conditions)]
        if not (column and column.fill is not None) and all(
            _gap_is_worst(own, attribute, card) for own in rules
        ):
            continue
        bodies = Bodies.of([rule.conditions for rule in rules])
        others = [own for own in model.tested if own.name in bodies.attribute_names and own is not attribute]
        values = [_telling_values(own, bodies) for own in (*others, attribute)]
        if np.prod(list(map(len, values)), dtype=np.float64) > _MAX_CASES:
            found.append(attribute.name)
            continue
        if column and column.fill is not None:
            values[-1][-1] = attribute.codes[column.fill] if attribute.is_nominal else float(column.fill)
        cases = Table(
            (*others, attribute), np.array(np.meshgrid(*values, indexing="ij")).reshape(len(values), -1).T
        )
        covers: Mask = bodies.mask(cases)
        harm = (np.array([rule.points[0] * card.risk_direction for rule in rules]) @ covers).reshape(
            -1, len(values[-1])
        )
        if (harm[:, -1] < harm.max(axis=1)).any():
            found.append(attribute.name)
    return found


def _gap_is_worst(rule: Rule, attribute: Attribute, card: RiskScorecard) -> bool:
    """Whether a gap passes all tests of this column in an adverse rule, or fails one in a favourable rule."""
    own = [condition for condition in rule.conditions if attribute.name in tested_names(condition)]
    if any(set(tested_names(condition)) != {attribute.name} for condition in own):
        return False
    passes = Rule(tuple(own)).covers(Table((attribute,), np.array([[np.nan]])))[0]
    return bool(passes == (rule.points[0] * card.risk_direction > 0))


def _telling_values(attribute: Attribute, bodies: Bodies) -> list[float]:
    """A value of each kind that the rules tell apart, and last a gap."""
    tests = [test for own in bodies.conditions for test in tree.tests_in(own.expression())]
    named = [value for test in tests for name, value in tree.named_values(test) if name == attribute.name]
    if attribute.values is not None:
        codes = {attribute.codes[value] for value in named}
        return [*codes, min(set(range(len(codes) + 1)) - codes), np.nan]
    cuts = {
        t.value
        for t in tests
        if isinstance(t, tree.Compare) and getattr(t.quantity, "name", None) == attribute.name
    }
    cuts |= set(map(float, named))
    return [
        *{
            own
            for cut in cuts or {0.0}
            for own in (np.nextafter(cut, -np.inf), cut, np.nextafter(cut, np.inf))
        },
        np.nan,
    ]
