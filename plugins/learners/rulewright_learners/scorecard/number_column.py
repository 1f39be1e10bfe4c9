"""A column that has an order, whose terms are steps and slopes."""

import math
from collections.abc import Sequence
from decimal import Decimal
from functools import cached_property
from itertools import compress, pairwise
from typing import ClassVar

import attrs
import numpy as np

from rulewright.conditions import (
    Condition,
    Equals,
    InSet,
    Missing,
    OrderedThreshold,
    Threshold,
    without_redundant,
)
from rulewright.conditions.expressions import Cell, Compare
from rulewright.data import Attribute, Floats, Integers, Mask, Table
from rulewright.models.rules import Body, Rule
from rulewright_engine.counting.encoding import ranks_among
from rulewright_engine.counting.settings import SETTINGS as SEARCH_SETTINGS
from rulewright_engine.growing.columns import round_bins
from rulewright_engine.rounding import short_between
from rulewright_engine.selection import Problem
from rulewright_learners.scorecard.codes import find_codes
from rulewright_learners.scorecard.columns import CardColumn, Form, Offer
from rulewright_learners.scorecard.settings import SETTINGS

# Arithmetic on larger numbers could overflow.
_HUGE = 1e100


@attrs.frozen(cache_hash=True)
class Ramp(Condition):
    """A slope before it is rounded to steps. It holds above `low`, the more so the nearer a value is to `high`."""

    kind: ClassVar[str] = "rulewright.ramp"

    attribute: str
    low: float
    high: float

    def attributes(self) -> tuple[Attribute, ...]:
        return (Attribute(self.attribute),)

    def expression(self) -> Compare:
        return Compare(Cell(self.attribute), ">", self.low)

    def trend(self, name: str) -> int:
        return int(name == self.attribute)

    def __str__(self) -> str:
        return f"{self.attribute} from {self.low} to {self.high}"


class NumberColumn(CardColumn):
    """A column of numbers, of dates or of ordered categories. Its terms are steps, and for numbers also slopes.

    Attributes
    ----------
    cuts : ndarray of shape (n_ordinary - 1,)
        The upper end of each ordinary bin but the last.
    knots : list of float
        The values at which a slope may begin or end.
    codes : list of float
        The values that stand apart.
    suspected_codes : list of float
        The same, and those that cannot stand apart since the user gave the column a direction or cut points.
    means : ndarray of shape (n_ordinary,)
        If there are knots, the mean value of each ordinary bin, within the outer knots.
    is_whole : bool
        Whether all values are whole numbers.
    """

    def __init__(self, attribute: Attribute, problem: Problem, slopes: bool) -> None:
        super().__init__(attribute, problem)
        cells = self._sample.column(self.name)
        values = np.sort(cells[np.isfinite(cells)])
        min_rows = math.ceil(self.min_support / self._weights.mean()) or 1
        given_cuts = problem.constraints.cut_points.get(self.name)
        is_number = not (attribute.is_nominal or attribute.is_date or attribute.is_duration)
        is_plain = is_number and not given_cuts
        found = find_codes(values, min_rows) if is_number else []
        self.suspected_codes = [int(code) if code % 1 == 0 else code for code in found]
        codes = self.suspected_codes if is_plain else []
        if codes:
            values = values[~np.isin(values, codes)]
        self.is_whole = np.array_equal(values, np.rint(values))
        cuts = [*(given_cuts or self._round_cuts(values, min_rows))]
        self._is_flag = is_plain and cuts == [0] and self.is_whole and (values[0], values[-1]) == (0, 1)
        if attribute in problem.constraints.trends:
            # A direction holds at every value. So a code is an ordinary bin at the end, and a flag has thresholds.
            for code in codes:
                below = values[values < code]
                cuts.append(code if len(below) < min_rows else short_between(below[-1], code))
            codes = []
            self._is_flag = False
        self.codes = codes
        self.apart[:0] = [Equals(self.name, code) for code in self.codes]
        bins = self._cut(np.unique(np.array(cuts, np.float64)))
        self.knots = self._knots(values, min_rows) if slopes and is_plain else []
        if self.knots:
            sums = np.bincount(bins, self._weights * cells.clip(self.knots[0], self.knots[-1]))
            self.means = (sums / np.maximum(self.support[: len(sums)], 1e-300))[: self.n_ordinary]

    def _cut(self, cuts: Floats) -> Integers:
        """Make bins at those of the cuts that have enough rows on both sides, and give the bins of the sample."""
        self.cuts = cuts
        bins = self.bins(self._sample)
        up_to = self._count(bins, len(cuts) + 1)[: len(cuts) + 1].cumsum()
        is_kept = np.minimum(up_to, up_to[-1] - up_to)[:-1] >= max(self.min_support, 1e-9)
        self.cuts = cuts[is_kept]
        self.typical = np.append(self.cuts, np.nextafter(self.cuts.max(initial=0), np.inf))
        if self.attribute.is_nominal:
            self.typical = np.ceil(self.typical)
        n_bins = self.n_ordinary + len(self.apart)
        merged: Integers = np.r_[0, is_kept.cumsum(), self.n_ordinary : n_bins][bins]
        self.support = self._count(merged, n_bins)
        return merged

    def _round_cuts(self, values: Floats, min_rows: int) -> list[float]:
        """Cut at short decimals, or at a value itself if it is short and many rows have it."""
        levels, successors = round_bins(SEARCH_SETTINGS.max_bins, values, self.attribute.is_date)
        counts = values.searchsorted(levels, "right") - values.searchsorted(levels)
        return [
            level
            if self.attribute.is_nominal or (count >= min_rows and float(f"{level:.3g}") == level)
            else short_between(level, successor, self.attribute.is_date)
            for level, successor, count in zip(levels.tolist(), successors.tolist(), counts, strict=False)
        ]

    def _knots(self, values: Floats, min_rows: int) -> list[float]:
        """Choose round cuts all along the column, and last a value that just enough rows reach."""
        cuts = self.cuts[
            (self.cuts >= values.min(initial=np.inf)) & (self.cuts < values.max(initial=-np.inf))
        ]
        if len(cuts) < 2 or max(-cuts[0], cuts[-1]) > _HUGE:
            return []
        windows = np.split(cuts, np.ceil(np.multiply(SETTINGS.knot_windows, len(cuts))).astype(int))
        knots = [max(window.tolist(), key=roundness) for window in windows if len(window)]
        top = values[-min(min_rows, len(values))].item()
        if top > cuts[-1]:
            knots.append(short_between((top + cuts[-1].item()) / 2, math.nextafter(top, math.inf)))
        return knots

    def bins(self, table: Table) -> Integers:
        cells = table.column(self.name)
        bins = ranks_among(np.append(self.cuts, np.inf), cells).astype(np.intp)
        if self.codes:
            bins[np.isnan(cells)] += len(self.codes)
        for place, code in enumerate(self.codes, len(self.cuts) + 1):
            bins[cells == code] = place
        return bins

    def offer(self, effects: Floats, n_terms: int) -> Offer:
        return self._offer

    @cached_property
    def _offer(self) -> Offer:
        n_steps = len(self.cuts)
        shapes = np.triu(np.ones((n_steps, n_steps + 1)), 1)
        sizes = 1 + SETTINGS.odd_cut_size * np.isin(self.cuts, self.knots or self.cuts, invert=True)
        # A slope passes at least one knot, or a step would do.
        limits = [(low, high) for place, low in enumerate(self.knots) for high in self.knots[place + 2 :]]
        if limits:
            shapes = np.vstack([shapes, self._ramps(*np.transpose(limits)[:, :, None])])
            sizes = np.append(sizes, [SETTINGS.slope_size] * len(limits))

        def condition(index: int) -> Condition:
            if index < n_steps:
                return self._above(self.cuts.item(index))
            return Ramp(self.name, *limits[index - n_steps])

        return Offer(self._with_apart(shapes), np.full(len(sizes), math.log(n_steps + 1)), sizes, condition)

    def _ramps(self, lows: Floats | float, highs: Floats | float) -> Floats:
        """Give the shapes of slopes. Like a step, each has the mean 1 where it is not 0."""
        is_above = self.typical > lows
        rises = is_above * (self.means.clip(lows, highs) - lows)
        weights = self.ordinary_support[:, None]
        return np.asarray(rises * (is_above @ weights) / (rises @ weights))

    def _make_ordinary_shape(self, condition: Condition) -> Floats:
        if isinstance(condition, Ramp):
            return self._ramps(condition.low, condition.high)
        return super()._make_ordinary_shape(condition)

    def rise(self, ramp: Ramp, value: float) -> float:
        """Give the height of a slope's shape at a value."""
        gradient = self._ordinary_shape(ramp)[-1] / (min(self.means[-1], ramp.high) - ramp.low)
        return float(gradient * (min(max(value, ramp.low), ramp.high) - ramp.low))

    def _above(self, cut: float) -> Condition:
        if order := self.attribute.values:
            return OrderedThreshold(self.name, ">=", order[int(cut) + 1], order)
        return Threshold(self.name, ">", cut, self.attribute.is_date)

    def limits(self, condition: Condition) -> tuple[float, ...]:
        """Give the cut of a step, or the two ends of a slope."""
        if isinstance(condition, OrderedThreshold):
            return (condition.order.index(condition.value) - 1,)
        assert isinstance(condition, Ramp | Threshold)
        return (condition.low, condition.high) if isinstance(condition, Ramp) else (condition.value,)

    def edges(self, conditions: Sequence[Condition]) -> list[float]:
        """Give the values at which any of these terms begins or ends, in order."""
        return sorted({limit for condition in conditions for limit in self.limits(condition)})

    def groups(self, conditions: Sequence[Condition]) -> Integers:
        return np.searchsorted(self.edges(conditions), self.typical)

    def _form(self, conditions: Body) -> Form:
        """Slopes read well if they join end to end, and each passes a knot."""
        all_limits = list(map(self.limits, conditions))
        changes = []
        n_pieces = 0
        n_short = 0
        for low, high in pairwise([*self.edges(conditions), math.inf]):
            jumps = [float(limits == (low,)) for limits in all_limits]
            rises = [
                self.rise(term, high) - self.rise(term, low) if isinstance(term, Ramp) else 0
                for term in conditions
            ]
            changes += [jumps, rises]
            if any(rises):
                n_pieces += 1
                n_short += sum(low < knot <= high for knot in self.knots) < 2
        n_ramps = sum(isinstance(term, Ramp) for term in conditions)
        further_size = SETTINGS.later_slope_size * math.comb(n_ramps, 2)
        if super()._form(conditions).further_size == math.inf:
            further_size = math.inf
        return Form(further_size, max(n_pieces - n_ramps, n_short), np.array(changes))

    def body(self, members: Mask) -> Body:
        first, last = np.flatnonzero(members)[[0, -1]].tolist()
        order = self.attribute.values
        if members.all():
            return self.without_codes((Missing(self.name, negated=True),))
        if self._is_flag:
            return (Equals(self.name, first),)
        lower = (self._above(self.cuts.item(first - 1)),) if first else ()
        if not order:
            upper = () if members[-1] else self._above(self.cuts.item(last)).opposite()
            return self.without_codes(lower + upper)
        lowest = order[int(self.cuts[first - 1]) + 1 if first else 0]
        highest = order[-1 if members[-1] else int(self.cuts[last])]
        if lowest == highest:
            return (Equals(self.name, lowest),)
        return lower if members[-1] else (*lower, OrderedThreshold(self.name, "<=", highest, order))

    def without_codes(self, body: Body) -> Body:
        """Add a condition that keeps out the codes which a body on this column would let pass."""
        table = Table((self.attribute,), np.array(self.codes, np.float64)[:, None])
        codes = list(compress(self.codes, Rule(body).covers(table)))
        return without_redundant((*body, InSet.simplest(self.name, codes, negated=True))) if codes else body


def roundness(number: float) -> float:
    """Give about the logarithm of the largest round number that divides this one."""
    _, digits, exponent = Decimal(repr(number)).normalize().as_tuple()
    return int(exponent) + math.log10(math.gcd(digits[-1], 10)) if number else math.inf
