"""From a learner's rules to what they will do on new rows. Trials on held-out rows measure their optimism."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cached_property
from typing import Literal, NamedTuple, Self

import attrs
import numpy as np

from rulewright.data import Floats, Integers, Table
from rulewright.data.repeats import Observations
from rulewright.data.splits import Split, trial_folds
from rulewright.models.matching import Bodies
from rulewright.models.predictor import Predictor
from rulewright.models.rules import Body, Evidence
from rulewright.pipeline.fitting import Fitting
from rulewright.pipeline.optimism import MEAN, RATE, SHARE, Estimates, Optimism, Scale, Tally
from rulewright.search import Examples

#: Each rule's own rows, the rows that any rule matches, or the rows that each rule alone matches.
Part = Literal["own", "union", "alone"]

_FOLDS, _ENOUGH_HELD_OUT, _MAX_TRIAL_ROWS = 3, 1000, 30_000
# A rule's spread is its own rows', blended with that of so many typical rows.
_TYPICAL_ROWS = 2
# A teacher's estimate for a rule weighs as much as so many of the rule's own rows.
_TEACHERS_ROWS = 100


@attrs.frozen(eq=False, slots=False)
class Draft:
    """Rules without evidence. A last, empty body is the default: its rows are those that no other rule matches.

    labels: the index of the class that each body speaks for; none for a number.
    first_match: a rule's rows are those that it is the first to match, and not all that it matches.
    pinned: the places of the user's own rules, which no search has flattered.
    """

    bodies: Sequence[Body]
    labels: Sequence[int] = ()
    first_match: bool = False
    pinned: Collection[int] = ()
    #: A teacher's estimate for each body, which steadies that from its own rows.
    taught: Floats | None = None

    @classmethod
    def of(cls, predictor: Predictor) -> Self:
        rules = predictor.with_default()
        labels, pinned = (
            predictor.label_indices() if predictor.classes else (),
            [i for i, r in enumerate(rules) if r.pinned],
        )
        return cls([rule.conditions for rule in rules], labels, predictor.is_ordered, pinned)

    @cached_property
    def _rules(self) -> Bodies:
        return Bodies.of(self.bodies[:-1] if self.bodies and not self.bodies[-1] else self.bodies)

    def conditions(self, part: Part) -> Floats:
        """How many conditions a search chose for each set of rows. A default or a union rests on them all."""
        own = [len(body) * (place not in self.pinned) for place, body in enumerate(self.bodies)][
            : len(self._rules)
        ]
        sizes = {"own": [*own, sum(own)][: len(self.bodies)], "union": [sum(own)], "alone": own}
        return np.array(sizes[part], dtype=np.float64)

    def members(self, part: Part, table: Table) -> Iterator[tuple[Integers, Integers]]:
        """Runs of pairs: the place of a set of rows, and a row that is in it."""
        if self.first_match and part == "own":
            places = self._rules.first_match(table) % (len(self._rules) + 1)
            rows = np.flatnonzero(places < len(self.bodies))
            yield places[rows], rows
            return
        for run, covers in self._rules.masks(table):
            if part == "union":
                covers = np.atleast_2d(covers.any(axis=0))
            elif part == "alone":
                covers = covers & (covers.sum(axis=0) == 1)
            elif len(self.bodies) > len(covers):
                covers = np.vstack([covers, ~covers.any(axis=0)])
            places, rows = np.nonzero(covers)
            yield places, rows + run.start


class Catch(NamedTuple):
    """What some flagged rows will hold. `value` is their share of the positives' amounts, or NaN without amounts."""

    precision: float
    error: float
    recall: float
    share: float
    value: float = math.nan
    value_error: float = math.nan


class _Sums(NamedTuple):
    """Over a set of rows with outcomes y and exposures e: of e and y by weight, and of the others by variance."""

    size: Floats
    total: Floats
    e: Floats
    ee: Floats
    ey: Floats
    yy: Floats

    @property
    def mean(self) -> Floats:
        return self.total / np.maximum(self.size, 1e-300)

    @property
    def squares(self) -> Floats:
        """Of the residuals."""
        return np.maximum(self.yy - 2 * self.mean * self.ey + self.mean**2 * self.ee, 0)


@attrs.frozen(eq=False, slots=False)
class Calibrator:
    """Estimates the share of a class, the mean of a number or, with the `link` "log", its rate by exposure."""

    seen: Observations[Examples]
    trials: Sequence[tuple[Draft, Split]] = ()
    link: str = "identity"
    _optimisms: dict[Part, Optimism] = attrs.field(factory=dict, init=False)

    @classmethod
    def tried(
        cls,
        seen: Observations[Examples],
        learn: Callable[[Observations[Examples]], Draft],
        fitting: Fitting,
        link: str = "identity",
    ) -> Self:
        """`learn` gives the rules for a part of the rows. With times, the held-out rows are the later ones."""
        trials: list[tuple[Draft, Split]] = []
        order = seen.rows.order[:_MAX_TRIAL_ROWS]
        for training, held_out in trial_folds(seen.rows.take(order), _FOLDS, 0):
            if fitting.seconds_left() < 0 or sum(len(rows) for _, (_, rows) in trials) >= _ENOUGH_HELD_OUT:
                break
            trials.append((learn(seen.take(order[training])), (order[training], order[held_out])))
        return cls(seen, tuple(trials), link)

    @property
    def retention(self) -> float:
        """The share of a score's distance from the base rate that holds on later rows. 1 without times."""
        return self._optimism("own").retention

    def counts(self, draft: Draft) -> Floats:
        """`counts[rule, class]`, in the user's own rows or weights. A number has one column."""
        return self.seen.in_given_units(self._counts(draft))

    def _counts(self, draft: Draft, among: Integers | slice = slice(None)) -> Floats:
        examples, weights = self.seen.rows, np.zeros(len(self.seen.rows))
        counts, weights[among] = np.zeros((len(draft.bodies), examples.n_classes or 1)), self._weights[among]
        for places, rows in draft.members("own", examples.table):
            cells = places * examples.n_classes + examples.labels[rows] if examples.n_classes else places
            counts += np.bincount(cells, weights[rows], counts.size).reshape(counts.shape)
        return counts

    def estimates(self, draft: Draft) -> Estimates:
        return self._estimates(draft, "own")[0]

    def evidence(self, draft: Draft, estimated: bool = True) -> list[Evidence]:
        """Unless `estimated`, it has the counts alone."""
        counts = self.counts(draft)
        support, figures = counts.sum(axis=1), np.full((3, len(counts)), np.nan)
        if estimated:
            found, sums = self._estimates(draft, "own")
            figures = np.array([found.expected, found.low, found.high])
        if draft.labels:
            trained = np.minimum(
                counts[np.arange(len(counts)), draft.labels] / np.maximum(support, 1e-300), 1
            )
        else:
            trained, figures = sums.mean + self._centre, np.where(support > 0, figures, np.nan)
        evidence = [
            Evidence(tuple(row), mean if sum(row) else None, expected, (low, high))
            for row, mean, (expected, low, high) in zip(
                counts.tolist(), trained.tolist(), figures.T.tolist(), strict=True
            )
        ]
        if self.seen.rows.inputs.get("exposure") is None or draft.labels:
            return evidence
        totals = zip(
            evidence,
            (sums.total * self.seen.scale).tolist(),
            (sums.size * self.seen.scale).tolist(),
            strict=True,
        )
        return [
            attrs.evolve(own, events=round(events, 6), exposure=round(exposure, 6))
            for own, events, exposure in totals
        ]

    def union(self, draft: Draft) -> Catch:
        """Of the rows that any rule flags, for the class of the first rule."""
        return self._catches(draft, "union")[0]

    def alone(self, draft: Draft) -> list[Catch]:
        """Of the rows that each rule flags and no other does."""
        return self._catches(draft, "alone")

    def _catches(self, draft: Draft, part: Part) -> list[Catch]:
        examples, (found, sums) = self.seen.rows, self._estimates(draft, part)
        positive = examples.labels == draft.labels[0]
        recall = found.expected * sums.size / max(self._weights @ positive, 1e-300)
        columns = [found.expected, found.error, np.minimum(recall, 1), sums.size / examples.total_weight]
        if examples.inputs.get("amounts") is not None:
            values = examples.inputs.get("amounts") * positive
            of_values = attrs.evolve(self.seen, rows=attrs.evolve(examples, labels=values, n_classes=0))
            found, sums = Calibrator(of_values, self.trials, "log")._estimates(draft, part)
            whole = max(self._weights @ values, 1e-300)
            share = np.minimum(found.expected * sums.size / whole, 1)
            # A few large cases dominate both the value that is caught and the value that is missed.
            caught = (found.error * sums.size) ** 2 + found.expected**2 * sums.ee
            missed = np.maximum(self.seen.variances @ values**2 - sums.yy, 0)
            columns += [share, np.sqrt((1 - share) ** 2 * caught + share**2 * missed) / whole]
        return [Catch(*own) for own in np.column_stack(columns).tolist()]

    def _estimates(self, draft: Draft, part: Part) -> tuple[Estimates, _Sums]:
        ((tally, sums),) = self._tallies(draft, part, [np.arange(len(self.seen.rows))])
        found = self._optimism(part).corrected(tally)
        if draft.taught is not None and part == "own":
            share = _TEACHERS_ROWS / (_TEACHERS_ROWS + tally.rows)
            found = attrs.evolve(found, expected=found.expected + share * (draft.taught - found.expected))
        if self._scale is MEAN:
            bounds = self.seen.rows.labels.min(), self.seen.rows.labels.max()
            found = attrs.evolve(
                found, expected=np.clip(found.expected + self._centre, *bounds), bounds=bounds
            )
        return found, sums

    def _optimism(self, part: Part) -> Optimism:
        if part not in self._optimisms:
            tried = [[own for own, _ in self._tallies(draft, part, split)] for draft, split in self.trials]
            trained, held_out = np.concatenate([np.empty((2, len(Tally._fields), 0)), *tried], axis=2)
            later = self.seen.rows.times is not None and bool(self.trials)
            self._optimisms[part] = Optimism.of(self._scale, Tally(*trained), Tally(*held_out), later)
        return self._optimisms[part]

    def _tallies(self, draft: Draft, part: Part, sides: Sequence[Integers]) -> list[tuple[Tally, _Sums]]:
        """Of the same rules on each of some sets of rows."""
        examples, conditions = self.seen.rows, draft.conditions(part)
        labels = np.array(draft.labels[: len(conditions)], dtype=np.int64)
        side_of = np.full(len(examples), len(sides))
        for side, rows in enumerate(sides):
            side_of[rows] = side
        sums = np.zeros((len(_Sums._fields), len(sides) + 1, len(conditions)))
        for places, rows in draft.members(part, examples.table):
            hits = examples.labels[rows] == labels[places] if examples.n_classes else self._numbers[rows]
            cells = side_of[rows] * len(conditions) + places
            for total, values in zip(sums, self._terms(rows, hits), strict=True):
                total += np.bincount(cells, values, total.size).reshape(total.shape)
        dispersion, tallies = self._dispersion(_Sums(*sums[:, :-1].sum(axis=1))), []
        for side, rows in enumerate(sides):
            own = _Sums(*sums[:, side])
            worth = own.size**2 / np.maximum(own.e * dispersion, 1e-300)
            if examples.n_classes:
                baseline = examples.class_totals(rows)[labels] / self._weights[rows].sum()
                if draft.first_match and part == "own" and examples.times is None:
                    baseline[:-1] = self._shares_in_reach(draft, rows)[:-1]
            else:
                baseline = np.full(len(conditions), self._whole(rows).mean)
            mean = own.mean.clip(0, 1) if examples.n_classes else own.mean
            tallies.append((Tally(mean, worth, baseline, conditions), own))
        return tallies

    def _shares_in_reach(self, draft: Draft, rows: Integers) -> Floats:
        """Of each rule's class, among the rows that no earlier rule takes. A rule of no merit would have this share."""
        counts = np.cumsum(self._counts(draft, rows)[::-1], axis=0)[::-1]
        return np.asarray(
            counts[np.arange(len(counts)), draft.labels] / np.maximum(counts.sum(axis=1), 1e-300)
        )

    def _dispersion(self, sums: _Sums) -> Floats:
        """How many times the variance of each rule's rows is that of the scale."""
        typical = nominal = 0.25 * float(self.seen.variances.mean())
        if not self.seen.rows.n_classes:
            whole = self._whole(slice(None))
            typical = float(whole.squares) / len(self._weights)
            nominal = float(self._scale.variance(whole.mean) * whole.e) / len(self._weights)
        observed = sums.squares + _TYPICAL_ROWS * typical + 1e-100
        return observed / (np.abs(self._scale.variance(sums.mean)) * sums.e + _TYPICAL_ROWS * nominal + 1e-50)

    def _terms(self, rows: Integers | slice, y: Floats) -> list[Floats]:
        """What each row adds to `_Sums`."""
        weights, variances, exposure = (
            self._weights[rows],
            self._variances[rows],
            self.seen.rows.inputs.get("exposure"),
        )
        e = 1.0 if exposure is None or self._scale is not RATE else exposure[rows]
        return [
            weights * e,
            weights * y,
            variances * e,
            variances * e**2,
            variances * e * y,
            variances * y**2,
        ]

    def _whole(self, rows: Integers | slice) -> _Sums:
        return _Sums(*(own.sum() for own in self._terms(rows, self._numbers[rows])))

    @property
    def _scale(self) -> Scale:
        return SHARE if self.seen.rows.n_classes else RATE if self.link == "log" else MEAN

    @cached_property
    def _centre(self) -> float:
        """It is taken from a number before any squaring, so that an offset changes nothing."""
        return float(np.average(self.seen.rows.labels, weights=self._weights)) if self._scale is MEAN else 0.0

    @cached_property
    def _numbers(self) -> Floats:
        return np.asarray(self.seen.rows.labels - self._centre)

    @cached_property
    def _weights(self) -> Floats:
        return np.ones(len(self.seen.rows)) if self.seen.rows.weights is None else self.seen.rows.weights

    @cached_property
    def _variances(self) -> Floats:
        return self.seen.variances
