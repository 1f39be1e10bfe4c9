"""From a fitted sum to the printed scorecard: whole points, and the evidence for each rule."""

import math
from collections.abc import Sequence
from decimal import Decimal
from statistics import NormalDist
from typing import Self

import attrs
import numpy as np

from rulewright.data import Floats, Integers, Value
from rulewright.data.repeats import Observations
from rulewright.errors import ConfigError, DataError
from rulewright.models import Evidence, Predictor
from rulewright.models.links import Amounts, Odds, Weights
from rulewright.models.rules import INTERVAL_LEVEL, Rule, beta_evidence
from rulewright.search import Examples
from rulewright_learners.bits import unpacked
from rulewright_learners.scorecard.sums import Sum, Term

#: These many points double the odds: with one total, and with one for each class.
DOUBLING, CLASS_DOUBLING = 5, 2

_POINTS_AN_ERROR = 15
_MAX_DIGITS, _MAX_EXPONENT = 11, 290


def point_size(n_totals: int) -> float:
    """In log odds."""
    return math.log(2) / (DOUBLING if n_totals == 1 else CLASS_DOUBLING)


@attrs.frozen
class Units:
    """A sum predicts (target - centre) / spread. A point is at most ten to the power `coarsest`, at least `finest`."""

    centre: float
    spread: float
    coarsest: int
    finest: int

    @classmethod
    def of(cls, examples: Examples, pinned: Sequence[float]) -> Self:
        """The `pinned` amounts will be whole points."""
        largest = float(np.abs(examples.labels).max()) or 1.0
        shrunk = examples.labels / largest  # or squares could overflow
        centre = float(np.average(shrunk, weights=examples.weights))
        spread = math.sqrt(np.average((shrunk - centre) ** 2, weights=examples.weights))
        finest = math.ceil(math.log10(max([largest, *map(abs, pinned)]))) - _MAX_DIGITS
        if not -_MAX_EXPONENT < finest < _MAX_EXPONENT - _MAX_DIGITS:
            raise DataError(
                f"The target's values, of about {largest:.0e}, are too extreme. Change their unit."
            )
        exponents = [
            int(Decimal(repr(amount)).normalize().as_tuple().exponent) for amount in pinned if amount
        ]
        if min(exponents, default=finest) < finest:
            raise ConfigError(
                f"The pinned amounts need more than {_MAX_DIGITS} digits to add up.", ("pinned",)
            )
        return cls(
            centre * largest, max(spread, 1e-9) * largest, min(exponents, default=_MAX_EXPONENT), finest
        )

    def exponent(self, fitted: Sum) -> int:
        """Of a point that is small beside the errors of the sum."""
        error = math.sqrt(fitted.dispersion) * self.spread
        return max(min(math.floor(math.log10(error / _POINTS_AN_ERROR)), self.coarsest), self.finest)


def rounded(fitted: Sum, unit: float, hurried: bool = False) -> tuple[Integers, Floats]:
    """The whole multiples of `unit` that each rule gets, and the intercepts in that unit.

    Unless `hurried`, rules are rounded one by one, so that the later ones make up for the earlier.
    """
    for index in range(len(fitted.terms)):
        whole = np.rint(fitted.coefficients[1 + index] / unit) * unit
        terms = list(fitted.terms)
        terms[index] = terms[index]._replace(lowest=whole, highest=whole)
        fitted = attrs.evolve(fitted, terms=tuple(terms))
        if not hurried or index == len(terms) - 1:
            fitted = fitted.refitted()
    return np.rint(fitted.coefficients[1:] / unit).astype(np.int64), fitted.coefficients[0] / unit


@attrs.frozen(eq=False)
class Witness:
    """The rows that a sum was fitted on.

    A search picks rules whose rows were lucky: by `luck` standard errors if a rule barely pays its cost, and
    by less the more it gains. `decay` is the shortfall, in standard errors, that a trial on later rows showed.
    `doubt` shrinks the points for the same reason. Past the time limit the fit is `hurried`, and refits little.
    """

    seen: Observations[Examples]
    luck: float
    doubt: float
    decay: float
    hurried: bool

    def discounts(self, fitted: Sum) -> list[float]:
        """For each term, in standard errors."""
        discounts, merits = [], fitted.merits()
        for index, term in enumerate(fitted.terms):
            gain = merits[index] + term.cost if self.hurried else fitted.minus(index).nats - fitted.nats
            gain = max(gain, term.cost, 1e-9)
            discounts.append(0.0 if term.pinned else max(self.luck * math.sqrt(term.cost / gain), self.decay))
        return discounts

    def rows_of(self, term: Term) -> tuple[Floats, Floats, float]:
        """The labels and weights of a term's rows, and how many independent rows they are worth."""
        rows = np.flatnonzero(unpacked(term.bits, len(self.seen.rows)))
        examples, dependence = self.seen.rows, self.seen.dependence
        weights = np.ones(len(rows)) if examples.weights is None else examples.weights[rows]
        variance = weights @ (weights if dependence is None else weights * dependence[rows])
        return examples.labels[rows], weights, float(weights.sum() ** 2 / variance) if len(rows) else 0.0

    def rule(self, term: Term, discount: float, label: int, classes: tuple[Value, ...]) -> Rule:
        labels, weights, worth = self.rows_of(term)
        counts: Floats = np.bincount(labels.astype(np.intp), weights, len(classes)).astype(np.float64)
        share = counts[label] / counts.sum() if worth else 0.0
        # One imagined row of each kind keeps a pure rule short of certainty.
        mean = (share * worth + 0.5) / (worth + 1)
        mean -= min(discount * math.sqrt(mean * (1 - mean) / (worth + 1)), mean / 2)
        counts = _as_given(counts * self.seen.scale)
        evidence = beta_evidence(counts[None], counts[None, label], np.array([mean]), np.array([worth + 1]))
        return Rule(term.body, classes[label], evidence[0], term.pinned)

    def number_rule(self, term: Term, discount: float, points: int, spread: float) -> Rule:
        """`spread` is that of the target, which also stands in for a rule's own while it has few rows."""
        values, weights, worth = self.rows_of(term)
        if not worth:
            return Rule(
                term.body,
                None,
                Evidence((0.0,), None, math.nan, (math.nan, math.nan)),
                term.pinned,
                (points,),
            )
        mean = float(np.average(values / spread, weights=weights))
        variance = float(np.average((values / spread - mean) ** 2, weights=weights))
        error = math.sqrt(variance + 1 / worth) / math.sqrt(worth)
        mean -= math.copysign(discount * error, points)
        reach = NormalDist().inv_cdf(0.5 + INTERVAL_LEVEL / 2) * error
        interval = (mean - reach) * spread, (mean + reach) * spread
        support = float(_as_given(weights.sum() * self.seen.scale))
        return Rule(
            term.body, None, Evidence((support,), None, mean * spread, interval), term.pinned, (points,)
        )


def scorecard(fitted: Sum, witness: Witness, classes: tuple[Value, ...], positive: int | None) -> Predictor:
    """`positive` is None if there is a total for each class."""
    points, start = rounded(fitted.shrunk(witness.doubt), point_size(fitted.loss.n_totals), witness.hurried)
    discounts, rules = witness.discounts(fitted), []
    for index in _printed(fitted, points):
        own = points[index]
        label = int(own.argmax()) if positive is None else positive if own[0] >= 0 else 1 - positive
        rule = witness.rule(fitted.terms[index], discounts[index], label, classes)
        rules.append(attrs.evolve(rule, points=tuple(own.tolist())))
    if positive is None:
        return Predictor(
            tuple(rules),
            Rule((), points=tuple(map(round, start.tolist()))),
            Weights(doubling=CLASS_DOUBLING),
            classes,
        )
    return Predictor(
        tuple(rules),
        Rule((), points=(0,)),
        Odds(doubling=DOUBLING, even=round(-start.item(), 1) + 0.0),
        classes,
        classes[positive],
    )


def number_scorecard(fitted: Sum, witness: Witness, units: Units) -> Predictor:
    exponent = units.exponent(fitted)
    points, intercept = rounded(fitted.shrunk(witness.doubt), 10.0**exponent / units.spread, witness.hurried)
    start = round(units.centre / 10.0**exponent + intercept.item())
    while exponent < 0 and start % 10 == 0 and not np.any(points % 10):
        exponent, start, points = exponent + 1, start // 10, points // 10
    discounts = witness.discounts(fitted)
    rules = [
        witness.number_rule(fitted.terms[index], discounts[index], points.item(index), units.spread)
        for index in _printed(fitted, points)
    ]
    return Predictor(tuple(rules), Rule((), points=(start,)), Amounts(exponent=exponent))


def _printed(fitted: Sum, points: Integers) -> list[int]:
    """The pinned rules as given; then those with points, the highest first or, with many totals, class by class."""
    pinned = [index for index, term in enumerate(fitted.terms) if term.pinned]
    learned = [index for index, term in enumerate(fitted.terms) if not term.pinned and points[index].any()]
    return pinned + sorted(learned, key=lambda index: (points[index].argmax(), -points[index].max()))


def _as_given(weights: Floats) -> Floats:
    """Without the rounding errors of scaling them there and back."""
    return np.where(np.abs(weights - np.rint(weights)) < 1e-9 * weights, np.rint(weights), weights)
