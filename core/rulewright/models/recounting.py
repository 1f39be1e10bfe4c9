"""Counts what each rule does on rows that the user brings, and makes new evidence of it."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import attrs
import numpy as np

from rulewright.conditions.expressions import OneOf, named_values
from rulewright.data import Floats, Integers, Mask, Table, Value
from rulewright.data.metrics import class_codes
from rulewright.data.targets import (
    read_amounts,
    read_events,
    read_labels,
    read_numbers,
    read_weights,
    split_survival,
)
from rulewright.data.values import match_values, plain_value
from rulewright.errors import DataError, RulewrightError, suggest, warn
from rulewright.literals import value_text
from rulewright.models.audit import Audit, audited
from rulewright.models.links import Flags, Hazards, Labels
from rulewright.models.model import Model
from rulewright.models.predictor import Predictor
from rulewright.models.rules import INTERVAL_LEVEL, Evidence, decided_counts, held_out_evidence
from rulewright.models.schema import Column, described

_CELLS_A_BLOCK = 1 << 18


def rule_sums(predictor: Predictor, table: Table, values: Floats) -> Floats:
    """`values[row, k]`, summed over the rows that each rule's evidence is for; last, a default's."""
    sums = np.zeros((_n_rules(predictor), values.shape[1]))
    if predictor.is_ordered:
        np.add.at(sums, predictor.apply(table), values)
        return sums
    for rules, rows, covers in _blocks(predictor, table):
        sums[rules] += covers @ values[rows]
    return sums


def class_counts(predictor: Predictor, table: Table, labels: Integers, weights: Floats | None) -> Floats:
    """The weight of each class among those rows."""
    shape = _n_rules(predictor), len(predictor.classes)
    if predictor.is_ordered:
        return decided_counts(predictor.apply(table), labels, weights, shape)
    counts = np.zeros(shape)
    for rules, rows, covers in _blocks(predictor, table):
        places, found = np.nonzero(covers)
        found += rows.start
        own = None if weights is None else weights[found]
        counts[rules] += decided_counts(places, labels[found], own, (len(covers), shape[1]))
    return counts


def hits(predictor: Predictor, table: Table, labels: Integers, weights: Floats, wanted: Integers) -> Floats:
    """Two lines: the weight of those rows that have the label `wanted[rule]`, and of all of them."""
    if predictor.is_ordered:
        right = labels == wanted[predictor.apply(table)]
        return rule_sums(predictor, table, np.column_stack([weights * right, weights])).T
    sums = np.zeros((2, len(wanted)))
    for rules, rows, covers in _blocks(predictor, table):
        sums[0, rules] += (covers & (labels[rows] == wanted[rules, None])) @ weights[rows]
        sums[1, rules] += covers @ weights[rows]
    return sums


def _n_rules(predictor: Predictor) -> int:
    return len(predictor.bodies) + (not predictor.is_sum)


def _blocks(predictor: Predictor, table: Table) -> Iterator[tuple[slice, slice, Mask]]:
    """Some rules, some rows, and which of the rows each covers. A set's default covers what no rule does."""
    for rows, covers in predictor.bodies.masks(table):
        if not predictor.is_sum:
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


@attrs.frozen(eq=False)
class Outcomes:
    """What became of some rows, as the user gives it: `y` and any of the others, each with a value a row."""

    y: Any
    sample_weight: Any = None
    amounts: Any = None
    exposure: Any = None
    events: Any = None

    def weights(self, n_rows: int) -> Floats:
        weights = read_weights(self.sample_weight, n_rows)
        return np.ones(n_rows) if weights is None else weights


class Recount(NamedTuple):
    model: Model
    #: Of a set.
    audit: Audit | None = None


def recounted(model: Model, cells: Table, outcomes: Outcomes) -> Recount:
    """Nothing corrects for a search, so use rows that played no part in one."""
    predictor, table, weights, audit = model.predictor, model.table(cells), outcomes.weights(len(cells)), None
    if predictor.packed is not None:
        raise RulewrightError("An ensemble keeps the evidence of its fit, and cannot be recounted.")
    _warn_of_absent_categories(predictor, table)
    if not predictor.classes:
        found = means(predictor, table, outcomes, weights)
        weights = _of_labelled(weights, found.labelled)
        predictor = predictor.with_evidence(found.evidence(predictor))
    else:
        if predictor.is_sum:
            labels = read_classes(outcomes.y, len(table), predictor.classes)
        else:
            codes, seen = read_labels(outcomes.y, len(table))
            predictor, places = _with_classes(predictor, [plain_value(label) for label in seen])
            labels = np.array([*places, -1])[codes]
        weights = _of_labelled(weights, (labels >= 0) & (labels < len(predictor.classes)))
        predictor = _with_counts(predictor, table, labels.clip(0, len(predictor.classes) - 1), weights)
        if isinstance(predictor.link, Flags):
            amounts = None if outcomes.amounts is None else read_amounts(outcomes.amounts, len(table))
            audit = audited(
                predictor, table, labels == predictor.classes.index(predictor.positive), weights, amounts
            )
            predictor = attrs.evolve(
                predictor, link=predictor.link.model_copy(update={"outlook": audit.outlook})
            )
    return Recount(
        attrs.evolve(
            model,
            predictor=predictor,
            notes=tuple(audit.findings if audit else ()),
            rows=float(weights.sum()),
            schema=_counted_schema(model, cells, weights),
            score=Column.of_numbers(predictor.scores(table), weights),
            doubts=frozenset(),
        ),
        audit,
    )


def _counted_schema(model: Model, cells: Table, weights: Floats) -> dict[str, Column]:
    """The figures are those of these rows, but a cell goes on meaning what it did."""
    numbers = [own.name for own in model.tested if not own.is_nominal]
    schema = described(cells, weights, (), numbers, fills=False)[1]
    for own in model.tested:
        old, values = model.schema.get(own.name, Column()), cells.column(own.name)
        if own.is_nominal:
            gaps = min(1.0, float(np.average(np.isnan(values), weights=weights)))
            new = old.model_copy(update={"gaps": gaps, "novelty": old.novelty or 0.0})
            schema[own.name] = new.with_shares(values, weights, len(own.values or ()) + 2)
        schema[own.name].fill = old.fill
    return schema


def _of_labelled(weights: Floats, labelled: Any) -> Floats:
    if not weights[labelled].any():
        raise DataError("no row has both a weight above zero and a label that the model knows")
    return np.asarray(weights * labelled)


def _with_counts(predictor: Predictor, table: Table, labels: Integers, weights: Floats) -> Predictor:
    """Rows without a known label have no weight."""
    counts = class_counts(predictor, table, labels, weights)
    correct = counts[np.arange(len(counts)), predictor.label_indices()]
    counted = predictor.with_evidence(list(map(_held_out, held_out_evidence(counts, correct))))
    return attrs.evolve(counted, link=counted.link.recounted(counted, table, labels, weights))


def _held_out(evidence: Evidence) -> Evidence:
    if not any(evidence.counts):
        evidence = attrs.evolve(evidence, expected_precision=math.nan, interval=(math.nan, math.nan))
    return attrs.evolve(evidence, held_out=True)


class Means(NamedTuple):
    """By rule: its rows, their mean, rate or hazard ratio, and the variance of one row's part in that."""

    labelled: Mask
    rows: Floats
    means: Floats
    variances: Floats
    events: Floats
    exposure: Floats | None

    def evidence(self, predictor: Predictor) -> list[Evidence]:
        from scipy.special import stdtrit

        freedom = np.where(
            self.rows >= 2, self.rows - 1, np.nan
        )  # one row gives no interval, and so no evidence
        margins = stdtrit(freedom, (1 + INTERVAL_LEVEL) / 2) * np.sqrt(self.variances / freedom)
        ends, is_rate = self.means + np.outer([-1, 1], margins), predictor.link.expected != "expected_mean"
        if is_rate:
            ends = self.means * np.exp(np.outer([-1, 1], margins) / np.maximum(self.means, 1e-300))
        figures = np.column_stack([self.rows, self.means + 0 * margins, *ends, self.events]).tolist()
        exposures = [None] * len(figures) if self.exposure is None else self.exposure.tolist()
        return [
            Evidence((rows,), None, mean, (low, high), True, events if is_rate else None, exposure)
            for (rows, mean, low, high, events), exposure in zip(figures, exposures, strict=True)
        ]


def means(card: Predictor, table: Table, outcomes: Outcomes, weights: Floats) -> Means:
    """A hazard ratio is the events over those that the rows would have had without the rule's own points."""
    y, events = split_survival(outcomes.y, outcomes.events)
    numbers, scale = read_numbers(y, len(table)), np.ones(len(card.rules))
    labelled, numbers = ~np.isnan(numbers), np.nan_to_num(numbers)
    exposure = (
        np.ones(len(table))
        if outcomes.exposure is None
        else read_amounts(outcomes.exposure, len(table), "exposure")
    )
    if isinstance(card.link, Hazards):
        if events is None:
            raise DataError(
                "A survival model needs the events beside the times: events=, or the column of --event."
            )
        exposure = card.link.cumulative(numbers) * card.predict(table)
        numbers = (read_events(events, len(table)) & (numbers <= card.link.times[-1])).astype(np.float64)
        scale = np.exp2([rule.points[0] / card.link.doubling for rule in card.rules])
    elif outcomes.exposure is None and getattr(card.link, "per", None):
        raise DataError(
            "This tariff states rates, so it needs each row's exposure: exposure=, or the column of --exposure."
        )
    weights = weights * labelled
    centre = (weights @ numbers) / ((weights @ exposure) or 1)
    rest = numbers - centre * exposure
    terms = np.column_stack(
        [np.ones(len(rest)), exposure, rest, exposure**2, exposure * rest, rest**2, numbers]
    )
    rows, e, r, ee, er, rr, total = rule_sums(card, table, weights[:, None] * terms).T
    with np.errstate(all="ignore"):
        variances = np.maximum(rr - 2 * er * r / e + ee * (r / e) ** 2, 0) * rows / e**2
        found = scale * (centre + r / e), scale**2 * variances
    return Means(labelled, rows, *found, total, None if outcomes.exposure is None else e)


def _with_classes(rules: Predictor, found: list[Value]) -> tuple[Predictor, list[int]]:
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
        rules, names = relabelled(rules, renamed), [renamed[name] for name in names]
    return rules, [rules.classes.index(name) for name in names]


def relabelled(rules: Predictor, renamed: dict[Any, Value]) -> Predictor:
    """A list or a set with these classes, and without its probabilities."""
    *others, default = (attrs.evolve(rule, label=renamed[rule.label]) for rule in rules.with_default())
    link, positive = (Labels(), None) if rules.is_ordered else (Flags(), renamed[rules.positive])
    return Predictor(tuple(others), default, link, tuple(sorted(set(renamed.values()))), positive)


def _warn_of_absent_categories(predictor: Predictor, table: Table) -> None:
    """A misspelt category in edited rules would otherwise go unnoticed."""
    for condition in predictor.bodies.conditions:
        named = list(named_values(condition.expression()))
        absent = [value for name, value in named if not OneOf(name, (value,)).evaluate(table).any()]
        if absent:
            which = "" if len(named) == 1 else f": {', '.join(map(value_text, absent))}"
            warn(f"No row has the category that `{condition}` tests{which}")
