"""Makes a card of a fitted sum: the pinned rules, the blocks from the strongest down, and the interactions."""

from collections.abc import Iterator
from typing import Any

import attrs
import numpy as np

from rulewright.data import Floats, Table
from rulewright.models import Rule
from rulewright.models.matching import Bodies
from rulewright_engine.scorecards.base import Scorecard
from rulewright_learners.scorecard.builder import CardBuilder
from rulewright_learners.scorecard.rounding import block_rules, interaction_rule
from rulewright_learners.scorecard.settings import SETTINGS
from rulewright_learners.scorecard.sums import FittedSum
from rulewright_learners.scorecard.terms import main_effects


def make_card(
    fitted: FittedSum, searched: Floats, table: Table, builder: CardBuilder, max_rules: float
) -> Scorecard:
    """Make a card without evidence.

    Parameters
    ----------
    fitted : FittedSum
        The terms with their final coefficients.
    searched : ndarray
        The coefficients that the search gave them.
    table : Table
        The rows of `fitted`.
    builder : CardBuilder
        It knows the kind of card.
    max_rules : float
        If the card would have more rules, it does without the bins that have no points, and then without the
        weakest terms.
    """
    pinned = list(_pinned_rules(fitted, builder))
    blocks = _blocks(fitted, searched, builder, compact=False)
    while len(pinned) + sum(map(len, blocks)) > max_rules:
        blocks = [
            list(filter(_has_points, block)) for block in _blocks(fitted, searched, builder, compact=True)
        ]
        if len(pinned) + sum(map(len, blocks)) > max_rules:
            weakest = np.where([term.pinned for term in fitted.terms], np.inf, fitted.term_gains()).argmin()
            searched = np.delete(searched, 1 + weakest, axis=0)
            fitted = fitted.without_term(int(weakest)).refit(SETTINGS.final_tolerance)

    weights = fitted.targets.weights
    offset = np.zeros_like(fitted.scores)
    ranked = []
    for position, block in enumerate([*([rule] for rule in pinned), *filter(None, blocks)]):
        scores = np.zeros_like(offset)
        covers = [rule.covers(table) for rule in block]
        for rule, rows in zip(block, covers, strict=True):
            scores += np.outer(rows, rule.points)
            if rule.slope:
                scores += np.outer(rows * rule.slope.steps(table), rule.slope.points)
        offset += scores
        deviations = weights[:, None] * (scores - np.average(scores, axis=0, weights=weights))
        rules = [_stated(rule, rows @ deviations, builder) for rule, rows in zip(block, covers, strict=True)]
        is_interaction = len(Bodies.of([block[0].conditions]).attribute_names) > 1
        rank = (-1, position) if block[0].pinned else (is_interaction, -np.sum(deviations * scores))
        ranked.append((rank, rules))
    ranked.sort(key=lambda entry: entry[0])
    # The start makes up for the base levels, and for the rounding.
    start = np.average(fitted.scores - offset, axis=0, weights=weights)[None]
    rounded = fitted.refit(
        SETTINGS.final_tolerance, terms=(), design=fitted.design[:1], coefficients=start, offset=offset
    )
    return builder.build(tuple(rule for _, rules in ranked for rule in rules), rounded)


def _pinned_rules(fitted: FittedSum, builder: CardBuilder) -> Iterator[Rule]:
    """Give the user's rules, whose terms are the first of the sum."""
    points: Iterator[Any] = map(builder.nearest, fitted.coefficients[1:])
    for rule in builder.problem.fitting.pinned:
        fixed_points = next(points)
        slope = rule.slope and attrs.evolve(rule.slope, points=next(points))
        yield Rule(rule.conditions, pinned=True, points=fixed_points, name=rule.name, slope=slope)


def _blocks(fitted: FittedSum, searched: Floats, builder: CardBuilder, compact: bool) -> list[list[Rule]]:
    """Give the rules of each column, and each interaction alone, unless they have no points at all."""
    coefficients = fitted.coefficients[1:]
    blocks = [
        block_rules(
            column,
            [fitted.terms[index] for index in indices],
            coefficients[indices],
            searched[1:][indices],
            builder,
            compact,
        )
        for column, indices in main_effects(fitted.terms).items()
    ]
    for term, by_total in zip(fitted.terms, coefficients, strict=True):
        if term.is_interaction:
            blocks.append([interaction_rule(term, by_total, builder)])
    return [block for block in blocks if any(map(_has_points, block))]


def _has_points(rule: Rule) -> bool:
    return bool(rule.slope or np.any(rule.points))


def _stated(rule: Rule, excess: Floats, builder: CardBuilder) -> Rule:
    """Give a rule the card's own points, and any class that it speaks for.

    `excess` is by how much the scores of its rows exceed the average of its block.
    """
    classes = builder.problem.fitting.classes
    positive = builder.problem.positive
    favour = np.asarray(rule.points) if rule.pinned and not rule.slope else excess
    label = classes[favour.argmax()] if classes else None
    if positive is not None:
        label = classes[positive if favour[0] >= 0 else 1 - positive]
    slope = rule.slope and attrs.evolve(rule.slope, points=builder.points(np.asarray(rule.slope.points)))
    return attrs.evolve(rule, label=label, points=builder.points(np.asarray(rule.points)), slope=slope)
