"""Turns the terms of a sum into the rules of a card: a block of bins for each column, with round points and steps.

The points of the rules here are still on the scale of the loss's link, as arrays with a number for each total.
"""

import math
from collections.abc import Sequence
from itertools import product
from typing import Any

import attrs
import numpy as np

from rulewright.conditions import Threshold, without_redundant
from rulewright.data import Floats, Mask
from rulewright.models.rules import Rule, Slope
from rulewright_learners.scorecard.builder import CardBuilder
from rulewright_learners.scorecard.columns import CardColumn
from rulewright_learners.scorecard.number_column import NumberColumn, Ramp, roundness
from rulewright_learners.scorecard.settings import SETTINGS
from rulewright_learners.scorecard.terms import Term, ordinary_conditions

# A step is one of these times a power of ten. The first three are the round ones.
_STEP_DIGITS = (1, 2, 5, 2.5, 3, 4, 1.5, 6, 8)


@attrs.define
class _Bin:
    """Some of a column's ordinary bins, with the points at which they start, and any slope on which they go on."""

    members: Mask
    level: Floats
    slope: Any = None

    @property
    def end(self) -> Floats:
        return self.level + self.slope.n_steps * self.slope.points if self.slope else self.level


def block_rules(
    column: CardColumn,
    terms: Sequence[Term],
    coefficients: Floats,
    searched: Floats,
    builder: CardBuilder,
    compact: bool,
) -> list[Rule]:
    """Give the bins of one column, of which the base level starts at 0.

    Parameters
    ----------
    column : CardColumn
        The column.
    terms : sequence of Term
        Its main effects.
    coefficients, searched : ndarray of shape (n_terms, n_totals)
        Their final coefficients, and those of the search. The points rise and fall only where the latter do.
    builder : CardBuilder
        It knows which points the card can state.
    compact : bool
        Whether to give as few rules as will do.
    """
    points = np.transpose([term.shape for term in terms]) @ coefficients
    support = column.ordinary_support
    groups = column.groups(ordinary_conditions(column, terms))
    if isinstance(column, NumberColumn):
        bins = _bins_in_order(column, terms, coefficients, searched, builder, compact)
        # A slope that steps at each whole number has no row at its start, so that cannot be the base level.
        has_start = [not (part.slope and column.is_whole and part.slope.step == 1) for part in bins]
        base = int(np.argmax(np.multiply(has_start, [support @ part.members for part in bins])))
        base_level = bins[base].level
        for part in bins:
            part.level = builder.nearest(part.level - base_level)
        _keep_directions(bins, base, builder)
    else:
        base_level = points[np.argmax(groups == np.bincount(groups, support).argmax())]
        levels = np.array([builder.nearest(level - base_level) for level in points[: len(groups)]])
        bins = [_Bin((levels == level).all(axis=1), level) for level in np.unique(levels, axis=0)]
    rules = [_rule(column.body(part.members), part.level, part.slope) for part in bins]

    bodies = [term.body for term in terms]
    for place, condition in enumerate(column.apart, column.n_ordinary):
        level = builder.nearest(points[place] - base_level)
        if builder.problem.constraints.gaps_are_worst and condition == column.apart[-1]:
            others: list[Any] = [rule.points for rule in rules] + [part.end for part in bins]
            level = _not_short_of(np.max([level, *others], axis=0), 1, builder)
        elif not column.support[place] or (compact and (condition,) not in bodies):
            continue
        rules.append(_rule((condition,), level))
    return rules


def interaction_rule(term: Term, coefficients: Floats, builder: CardBuilder) -> Rule:
    """Give the rule of a term that is no main effect."""
    *others, ramp = term.body
    if not (isinstance(term.column, NumberColumn) and isinstance(ramp, Ramp)):
        return _rule(term.body, builder.nearest(coefficients))
    rise = coefficients * term.column.rise(ramp, ramp.high)
    body = without_redundant((*others, Threshold(ramp.attribute, ">", ramp.low)))
    return _rule(body, 0 * rise, _round_slope(term.column, ramp.low, ramp.high, rise, builder))


def _rule(body: Any, points: Any, slope: Slope | None = None) -> Rule:
    return Rule(body, points=points, slope=slope)


def _bins_in_order(
    column: NumberColumn,
    terms: Sequence[Term],
    coefficients: Floats,
    searched: Floats,
    builder: CardBuilder,
    compact: bool,
) -> list[_Bin]:
    """Walk along the column, and round each jump and each slope so that it makes up for the errors so far.

    The final `coefficients` give the heights, and the `searched` ones the directions in which they may change.
    """
    conditions = ordinary_conditions(column, terms)
    edges = [-math.inf, *column.edges(conditions), math.inf]
    groups = column.groups(conditions)
    support = column.ordinary_support / column.support.sum()
    bins: list[_Bin] = []
    searched_so_far = np.zeros_like(searched[0])
    for group in range(groups.max() + 1):
        members = groups == group
        low, high = edges[group : group + 2]
        ends = _values_at_ends(column, terms, members, low, high)
        start, end = np.einsum("et,tc->ec", ends, coefficients)
        searched_start, searched_end = np.einsum("et,tc->ec", ends, searched)
        searched_jump = searched_start - searched_so_far
        searched_so_far = searched_end

        before = bins[-1].end if bins else start
        level = before + builder.nearest(_towards(start - before, searched_jump))
        rise = _towards(end - level, searched_end - searched_start)
        slope = _round_slope(column, low, high, rise, builder) if rise.any() else None
        if slope:  # full steps lag behind a straight line, and a jump can make up for that
            errors = _step_errors(column, low, high, end - start, slope.step, slope.points)
            lag = -np.average(errors, axis=0, weights=support * (groups >= group))
            level = before + builder.nearest(_towards(start + lag - before, searched_jump))
        # A stretch that changes nothing joins the bin before it. After a slope, a long one is worth showing.
        is_shown = bins and bins[-1].slope and not compact and support @ members >= SETTINGS.min_tail_share
        if bins and not (slope or is_shown) and np.allclose(level, bins[-1].end, 0, 1e-12):
            bins[-1].members = bins[-1].members | members
        else:
            bins.append(_Bin(members, level, slope))
    return bins


def _values_at_ends(
    column: NumberColumn, terms: Sequence[Term], members: Mask, low: float, high: float
) -> Floats:
    """Give `values[end, term]` at the two ends of a run of ordinary bins. A slope over one bin is a jump."""
    in_first_bin = [term.shape[members.argmax()] for term in terms]
    values = np.array([in_first_bin, in_first_bin])
    if np.count_nonzero(members) > 1:
        for index, term in enumerate(terms):
            if isinstance(ramp := term.body[0], Ramp):
                values[:, index] = column.rise(ramp, low), column.rise(ramp, high)
    return values


def _towards(change: Floats, direction: Floats) -> Floats:
    """Give the change for each total, or 0 if it goes against the direction or that is none."""
    return np.where(np.sign(change) * direction > 1e-9, change, 0)


def _keep_directions(bins: list[_Bin], base: int, builder: CardBuilder) -> None:
    """Where the end of a slope is no round factor, move the level on its far side so that the points do not turn."""
    for index in [*range(base, len(bins) - 1), *reversed(range(base))]:
        left, right = bins[index : index + 2]
        overshoot = left.end - right.level
        is_within_point = np.all(np.abs(overshoot) < 0.99 * abs(builder.point_value))
        direction = np.sign(left.slope.points) if left.slope else 0
        if is_within_point and np.all(direction * overshoot > 1e-12):
            if index >= base:
                right.level = _not_short_of(left.end, direction, builder)
            else:
                left.level = _not_short_of(left.level - overshoot, -direction, builder)


def _not_short_of(level: Floats, direction: Any, builder: CardBuilder) -> Floats:
    """Round points up, or with a direction of -1 down."""
    nearest = builder.nearest(level)
    if np.all(direction * (nearest - level) > -1e-12):
        return nearest
    return builder.nearest(level + direction * abs(builder.point_value) / 2)


def _round_slope(
    column: NumberColumn, low: float, high: float, rise: Floats, builder: CardBuilder
) -> Slope | None:
    """Choose the round step and the round points that follow a straight line best. Without points it is no slope."""
    width = high - low
    magnitude = math.floor(math.log10(width))
    shares = column.ordinary_support / column.support.sum()
    unit = max(abs(builder.point_value), SETTINGS.slope_tolerance * np.abs(rise).max())
    least_cost = math.inf
    slope = None
    for exponent, (rank, digits) in product(range(magnitude - 2, magnitude + 1), enumerate(_STEP_DIGITS)):
        step = float(f"{digits}e{exponent}")
        n_steps = round(width / step, 9)
        if not 2 <= n_steps <= SETTINGS.max_steps or (column.is_whole and step % 1):
            continue
        points: Any = builder.nearest(rise / n_steps)
        errors = _step_errors(column, low, high, rise, step, points) / unit
        cost = np.mean(shares @ errors**2 - (shares @ errors) ** 2) + SETTINGS.fewer_steps_worth * n_steps
        cost += SETTINGS.round_step_worth * (rank > 2) + SETTINGS.even_step_worth * (n_steps % 1 > 0)
        if cost < least_cost:
            least_cost = cost
            last_step = float(f"{low + math.floor(n_steps) * step:.12g}")
            end = max(high, last_step, key=roundness)  # both give the same points
            slope = Slope(column.name, low, end, step, points) if points.any() else None
    return slope


def _step_errors(
    column: NumberColumn, low: float, high: float, rise: Floats, step: float, points: Any
) -> Floats:
    """Give `errors[bin, total]`: by how much the points of full steps exceed a straight line."""
    distances = column.means.clip(low, high) - low
    errors: Floats = np.outer(np.floor(distances / step + 1e-9), points)
    errors -= np.outer(distances / (high - low), rise)
    return errors
