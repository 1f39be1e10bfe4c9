"""Counts what each rule does on rows that the user brings, and makes new evidence of it."""

import math
from collections.abc import Iterator
from typing import Any

import attrs
import numpy as np

from rulewright.conditions.expressions import OneOf, named_values
from rulewright.data import Floats, Integers, Mask, Table, Value
from rulewright.data.metrics import class_codes
from rulewright.data.targets import read_labels, read_numbers, read_weights
from rulewright.data.values import match_values, plain_value
from rulewright.errors import DataError, suggest, warn
from rulewright.literals import value_text
from rulewright.models.estimates import NumberScorecard
from rulewright.models.first_match import FirstMatch
from rulewright.models.lists import RuleList
from rulewright.models.model import Model
from rulewright.models.predictor import Predictor
from rulewright.models.rules import INTERVAL_LEVEL, Evidence, decided_counts, for_class, held_out_evidence
from rulewright.models.scorecards import Scorecard
from rulewright.models.sets import RuleSet

_CELLS_A_BLOCK = 1 << 18


def rule_sums(predictor: Predictor, table: Table, values: Floats) -> Floats:
    """`values[row, k]`, summed over the rows that each rule's evidence is for; last, a default's."""
    sums = np.zeros((_n_rules(predictor), values.shape[1]))
    if isinstance(predictor, RuleList):
        np.add.at(sums, predictor.apply(table), values)
        return sums
    for rules, rows, covers in _blocks(predictor, table):
        sums[rules] += covers @ values[rows]
    return sums


def class_counts(predictor: Predictor, table: Table, labels: Integers, weights: Floats | None) -> Floats:
    """The weight of each class among those rows."""
    shape = _n_rules(predictor), len(predictor.classes)
    if isinstance(predictor, RuleList):
        return decided_counts(predictor.apply(table), labels, weights, shape)
    counts = np.zeros(shape)
    for rules, rows, covers in _blocks(predictor, table):
        for own, covered in zip(counts[rules], covers, strict=True):
            own += np.bincount(
                labels[rows], covered if weights is None else covered * weights[rows], len(own)
            )
    return counts


def hits(predictor: Predictor, table: Table, labels: Integers, weights: Floats, wanted: Integers) -> Floats:
    """Two lines: the weight of those rows that have the label `wanted[rule]`, and of all of them."""
    if isinstance(predictor, RuleList):
        right = labels == wanted[predictor.apply(table)]
        return rule_sums(predictor, table, np.column_stack([weights * right, weights])).T
    sums = np.zeros((2, len(wanted)))
    for rules, rows, covers in _blocks(predictor, table):
        sums[0, rules] += (covers & (labels[rows] == wanted[rules, None])) @ weights[rows]
        sums[1, rules] += covers @ weights[rows]
    return sums


def _n_rules(predictor: Predictor) -> int:
    return len(predictor.bodies) + isinstance(predictor, FirstMatch)


def _blocks(predictor: Predictor, table: Table) -> Iterator[tuple[slice, slice, Mask]]:
    """Some rules, some rows, and which of the rows each covers. A set's default covers what no rule does."""
    for rows, covers in predictor.bodies.masks(table):
        if isinstance(predictor, FirstMatch):
            covers = np.vstack([covers, ~covers.any(axis=0)])
        step = _CELLS_A_BLOCK // covers.shape[1]
        for first in range(0, len(covers), step):
            yield slice(first, first + step), rows, covers[first : first + step]


def read_classes(y: Any, n_rows: int, classes: tuple[Value, ...]) -> Integers:
    """Each label's place among `classes`: -1 where there is none, and past their end for another class."""
    labels, found = read_labels(y, n_rows)
    places, every = class_codes(found, classes)
    if others := every[len(classes) :]:
        shown = ", ".join(map(repr, others[:5])) + ", ..." * (len(others) > 5)
        warn(f"Some labels are no class of the model: {shown}. {suggest(others[0], map(str, classes))}")
    return np.append(np.minimum(places, len(classes)), -1)[labels]


def recounted(model: Model, table: Table, y: Any, sample_weight: Any = None) -> Model:
    """For any model but an ensemble. Nothing corrects for a search, so use rows that played no part in one."""
    predictor, weights = model.predictor, read_weights(sample_weight, len(table))
    weights = np.ones(len(table)) if weights is None else weights
    _warn_of_absent_categories(predictor, table)
    if isinstance(predictor, NumberScorecard):
        numbers = read_numbers(y, len(table))
        weights = _of_labelled(weights, ~np.isnan(numbers))
        predictor = _with_means(predictor, table, np.nan_to_num(numbers), weights)
    else:
        assert isinstance(predictor, RuleList | RuleSet | Scorecard)
        if isinstance(predictor, FirstMatch):
            codes, found = read_labels(y, len(table))
            predictor, places = _with_classes(predictor, [plain_value(label) for label in found])
            labels = np.array([*places, -1])[codes]
        else:
            labels = read_classes(y, len(table), predictor.classes)
        weights = _of_labelled(weights, (labels >= 0) & (labels < len(predictor.classes)))
        predictor = _with_counts(predictor, table, labels, weights)
    gaps = {
        name: float(np.average(np.isnan(table.column(name)), weights=weights))
        for name in model.needed_attributes()
    }
    return attrs.evolve(model, predictor=predictor, notes=(), rows=float(weights.sum()), gaps=gaps)


def _of_labelled(weights: Floats, labelled: Any) -> Floats:
    if not weights[labelled].any():
        raise DataError("no row has both a weight above zero and a label that the model knows")
    return np.asarray(weights * labelled)


def _with_counts(
    predictor: RuleList | RuleSet | Scorecard, table: Table, labels: Integers, weights: Floats
) -> Predictor:
    """Rows without a known label have no weight."""
    counts = class_counts(predictor, table, labels.clip(0, len(predictor.classes) - 1), weights)
    rules = predictor.with_default() if isinstance(predictor, FirstMatch) else predictor.rules
    correct = counts[np.arange(len(counts)), [predictor.classes.index(rule.label) for rule in rules]]
    counted = [
        attrs.evolve(rule, evidence=_held_out(evidence))
        for rule, evidence in zip(rules, held_out_evidence(counts, correct), strict=True)
    ]
    if isinstance(predictor, Scorecard):
        return attrs.evolve(predictor, rules=tuple(counted))
    if isinstance(predictor, RuleSet):
        return attrs.evolve(predictor, rules=tuple(counted[:-1]), default=counted[-1], outlook=None)
    risks = predictor.risks and tuple(
        for_class(own, predictor.positive).expected_precision if own.support else old
        for old, own in zip(predictor.risks, counted, strict=True)
    )
    return attrs.evolve(predictor, rules=tuple(counted[:-1]), default=counted[-1], risks=risks)


def _held_out(evidence: Evidence) -> Evidence:
    if not any(evidence.counts):
        evidence = attrs.evolve(evidence, expected_precision=math.nan, interval=(math.nan, math.nan))
    return attrs.evolve(evidence, held_out=True)


def moments(predictor: Predictor, table: Table, numbers: Floats, weights: Floats) -> tuple[Floats, ...]:
    """For each rule: the weight of its rows, and the mean and the variance of `numbers` among them."""
    centre = np.average(numbers, weights=weights)
    powers = weights[:, None] * (numbers - centre)[:, None] ** np.arange(3)
    support, first, second = rule_sums(predictor, table, powers).T
    with np.errstate(invalid="ignore"):
        return support, centre + first / support, np.maximum(second / support - (first / support) ** 2, 0)


def _with_means(card: NumberScorecard, table: Table, numbers: Floats, weights: Floats) -> NumberScorecard:
    from scipy.special import stdtrit

    support, means, variances = moments(card, table, numbers, weights)
    freedom = np.where(support >= 2, support - 1, np.nan)  # one row gives no interval, and so no evidence
    margins = stdtrit(freedom, (1 + INTERVAL_LEVEL) / 2) * np.sqrt(variances / freedom)
    figures = np.column_stack([support, means + 0 * margins, means - margins, means + margins]).tolist()
    rules = (
        attrs.evolve(rule, support=rows, expected=mean, interval=(low, high))
        for rule, (rows, mean, low, high) in zip(card.rules, figures, strict=True)
    )
    return attrs.evolve(card, rules=tuple(rules))


def _with_classes(rules: RuleList | RuleSet, found: list[Value]) -> tuple[RuleList | RuleSet, list[int]]:
    """The rules with all of these among their classes, and where each of them is."""
    known = rules.classes
    matches = match_values(found, known)
    names = [label if match is None else known[match] for label, match in zip(found, matches, strict=True)]
    if None in matches:
        for label in {rule.label: None for rule in rules.with_default() if rule.label not in names}:
            warn(f"No row has the class {label!r}, which a rule predicts. {suggest(label, map(str, found))}")
        # Classes are of one type: the data's if that will do, else text.
        spelling = dict(zip(names, found, strict=True))
        renamed = {label: spelling.get(label, label) for label in [*known, *names]}
        if len({type(label) for label in renamed.values()}) > 1:
            renamed = {label: str(new) for label, new in renamed.items()}
        *others, default = (attrs.evolve(r, label=renamed[r.label]) for r in rules.with_default())
        parts = tuple(others), default, tuple(sorted(set(renamed.values())))
        rules = RuleSet(*parts, renamed[rules.positive]) if isinstance(rules, RuleSet) else RuleList(*parts)
        names = [renamed[name] for name in names]
    return rules, [rules.classes.index(name) for name in names]


def _warn_of_absent_categories(predictor: Predictor, table: Table) -> None:
    """A misspelt category in edited rules would otherwise go unnoticed."""
    for condition in predictor.bodies.conditions:
        named = list(named_values(condition.expression()))
        absent = [value for name, value in named if not OneOf(name, (value,)).evaluate(table).any()]
        if absent:
            which = "" if len(named) == 1 else f": {', '.join(map(value_text, absent))}"
            warn(f"No row has the category that `{condition}` tests{which}")
