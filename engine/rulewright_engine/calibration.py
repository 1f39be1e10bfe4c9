"""From a learner's rules to their evidence: counts them, runs trials, and asks the precision estimator."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Sequence
from functools import cached_property
from itertools import repeat
from typing import TYPE_CHECKING, NamedTuple, Self

import attrs
import numpy as np

from rulewright.data import Floats, Integers
from rulewright.losses import LinkName
from rulewright.models import Evidence, Predictor
from rulewright.models.coverage import Coverage, CoverageWithDefault, FirstMatchCoverage
from rulewright.models.matching import Bodies
from rulewright.models.rules import Body
from rulewright.outcomes import exposure_of
from rulewright.precision import (
    BINOMIAL,
    GAUSSIAN,
    POISSON,
    Estimates,
    Family,
    PrecisionEstimator,
    RuleStatistics,
    Trials,
)
from rulewright.search import Examples
from rulewright_engine.rows.observations import Observations, observations
from rulewright_engine.rows.splits import Split, trial_folds

if TYPE_CHECKING:  # importing the estimators would load scikit-learn
    from rulewright.estimator import Fitting
    from rulewright.estimator.engine import Learn

_TINY = 1e-300


@attrs.frozen(kw_only=True)
class CalibrationSettings:
    """The tuned constants of calibration."""

    #: A learner is run again on at most so many folds.
    trial_folds: int = 3
    #: No further trial is run once so many rows have been held out.
    enough_held_out: int = 1000
    #: Trials use at most so many rows.
    max_trial_rows: int = 30_000
    #: A rule's variance is that of its rows, blended with that of so many typical rows.
    typical_rows: float = 2
    #: A teacher's estimate for a rule weighs as much as so many of the rule's rows.
    teacher_rows: float = 150


SETTINGS = CalibrationSettings()


@attrs.frozen(eq=False, slots=False)
class UncalibratedRules:
    """Rules without evidence.

    A subclass that overrides `coverage` and `searched_conditions` is calibrated on other sets of rows, such as
    those that any of the rules matches.

    Attributes
    ----------
    bodies : sequence of tuple of Condition
        The rules' conditions. A last, empty body is the default, whose rows are those that no other matches.
    labels : sequence of int
        The index of the class that each rule speaks for. A numeric target has none.
    first_match : bool
        Whether a rule's rows are only those that it is the first to match. There must then be a default.
    pinned : collection of int
        The indices of the rules that the user gave, which no search has flattered.
    teacher_estimates : ndarray or None
        A teacher's estimate for each rule, which steadies the one from its rows.
    """

    bodies: Sequence[Body]
    labels: Sequence[int] = ()
    first_match: bool = False
    pinned: Collection[int] = ()
    teacher_estimates: Floats | None = None

    @classmethod
    def of(cls, predictor: Predictor) -> Self:
        """Take the rules of a model."""
        rules = predictor.listed_rules()
        labels = predictor.label_indices() if predictor.classes else ()
        pinned = [index for index, rule in enumerate(rules) if rule.pinned]
        return cls([rule.conditions for rule in rules], labels, predictor.coverage.is_partition, pinned)

    @property
    def has_default(self) -> bool:
        """Whether the last body is empty."""
        return bool(self.bodies) and not self.bodies[-1]

    @cached_property
    def matcher(self) -> Bodies:
        """The bodies without any default."""
        return Bodies.of(self.bodies[:-1] if self.has_default else self.bodies)

    def coverage(self) -> Coverage:
        """Give the sets of rows for which figures are wanted."""
        if self.first_match:
            return FirstMatchCoverage(self.matcher)
        return CoverageWithDefault(self.matcher) if self.has_default else Coverage(self.matcher)

    def searched_conditions(self) -> list[int]:
        """Give, for each set of rows, how many conditions a search chose. A default rests on them all."""
        lengths = self.searched_lengths()
        return [*lengths, sum(lengths)][: len(self.bodies)]

    def searched_lengths(self) -> list[int]:
        """Give the length of each rule but the default, or 0 if it is pinned."""
        bodies = self.bodies[: len(self.matcher)]
        return [0 if index in self.pinned else len(body) for index, body in enumerate(bodies)]


class RuleSums(NamedTuple):
    """Sums over each rule's rows. Each field's name spells the product that it sums.

    A row has an outcome y, an exposure e (1 if there is none) and a weight w. Its v is what it adds to the variance
    of a weighted sum: w² times the dependence within its group. So the rows are worth (Σw)² / Σv independent ones.
    """

    we: Floats
    wy: Floats
    ve: Floats
    vee: Floats
    vey: Floats
    vyy: Floats

    @staticmethod
    def terms(y: Floats, e: Floats | float, w: Floats, v: Floats) -> list[Floats]:
        """Give what each row adds to each of the sums."""
        return [w * e, w * y, v * e, v * e**2, v * e * y, v * y**2]

    @property
    def mean(self) -> Floats:
        """The outcome for one unit of exposure."""
        return self.wy / np.maximum(self.we, _TINY)

    @property
    def squared_residuals(self) -> Floats:
        """The sum of v (y - mean e)²."""
        return np.maximum(self.vyy - 2 * self.mean * self.vey + self.mean**2 * self.vee, 0)


def count_rules(rules: UncalibratedRules, examples: Examples, weights: Floats) -> Floats:
    """Give `counts[rule, class]`, with these weights of the rows. A numeric target has one column."""
    if not examples.n_classes:
        return rules.coverage().sums(examples.table, weights).T
    return rules.coverage().class_counts(examples.table, examples.labels, weights, examples.n_classes)


def run_trials(
    observed: Observations[Examples],
    learn: Callable[[Observations[Examples]], UncalibratedRules],
    fitting: Fitting,
) -> list[tuple[UncalibratedRules, Split]]:
    """Learn rules on parts of the rows, and give them with their splits. With times, later rows are held out."""
    trials: list[tuple[UncalibratedRules, Split]] = []
    n_held_out = 0
    order = observed.rows.order[: SETTINGS.max_trial_rows]
    for training, held_out in trial_folds(observed.rows.take(order), SETTINGS.trial_folds, 0):
        if fitting.seconds_left() < 0 or n_held_out >= SETTINGS.enough_held_out:
            break
        rules = learn(observed.take(order[training]))
        trials.append((rules, (order[training], order[held_out])))
        n_held_out += len(held_out)
    return trials


@attrs.frozen(eq=False, slots=False)
class Calibrator:
    """Gives any rules on one training set their evidence: the share of a class, a mean or a rate.

    Parameters
    ----------
    observed : Observations
        The training rows.
    estimator : PrecisionEstimator
        What corrects the training figures.
    trials : sequence of tuple
        What `run_trials` gave, for the estimator to learn from.
    link : {"identity", "log", "logit"}
        For a numeric target, the scale on which its rules add up.
    greedy : bool
        Whether the search charged its conditions no penalty for what chance can gain.
    """

    observed: Observations[Examples]
    estimator: PrecisionEstimator
    trials: Sequence[tuple[UncalibratedRules, Split]] = ()
    link: LinkName = "identity"
    greedy: bool = False
    _fitted: dict[type[UncalibratedRules], PrecisionEstimator] = attrs.field(factory=dict, init=False)

    @property
    def retention(self) -> float:
        """The share of a score's distance from the base rate that holds on later rows. It is 1 without times."""
        return self._fitted_estimator(UncalibratedRules).retention

    def counts(self, rules: UncalibratedRules) -> Floats:
        """Give `counts[rule, class]`, in the user's own rows or weights."""
        return self.observed.in_given_units(count_rules(rules, self.observed.rows, self.weights))

    def estimates(self, rules: UncalibratedRules) -> Estimates:
        """Give what to expect of the rules on new rows."""
        return self.estimates_and_sums(rules)[0]

    def estimates_and_sums(self, rules: UncalibratedRules) -> tuple[Estimates, RuleSums]:
        """Give what to expect of the rules on new rows, and their sums on the training rows."""
        labels = self.observed.rows.labels
        ((statistics, sums),) = self._statistics(rules, [np.arange(len(labels))])
        estimator = self._fitted_estimator(type(rules))
        if rules.teacher_estimates is None:
            estimates = estimator.estimate(statistics, self._family)
        else:
            estimates = self._blend_with_teacher(estimator, statistics, sums, rules.teacher_estimates)
        if self._family is not GAUSSIAN:
            return estimates, sums
        bounds = labels.min(), labels.max()
        expected = np.clip(estimates.expected + self._centre, *bounds)
        return attrs.evolve(estimates, expected=expected, bounds=bounds), sums

    def evidence(self, rules: UncalibratedRules) -> list[Evidence]:
        """Give each rule's evidence."""
        counts = self.counts(rules)
        estimates, sums = self.estimates_and_sums(rules)
        figures = [estimates.expected, estimates.low, estimates.high]
        if rules.labels:
            return class_evidence(counts, counts[np.arange(len(counts)), rules.labels], figures)
        figures = [np.where(counts[:, 0], figure, np.nan) for figure in figures]
        means = sums.mean + self._centre
        if self._exposure is None:
            return list_evidence(counts, figures, means)
        events, exposure = np.multiply([sums.wy, sums.we], self.observed.scale).round(6)
        return list_evidence(counts, figures, means, events, exposure)

    @cached_property
    def weights(self) -> Floats:
        """The weight of each training row."""
        return self.observed.rows.case_weights

    def _blend_with_teacher(
        self,
        estimator: PrecisionEstimator,
        statistics: RuleStatistics,
        sums: RuleSums,
        teacher_estimates: Floats,
    ) -> Estimates:
        """Move the estimates toward the teacher's, the further the fewer rows a rule has."""
        independent_rows = sums.we**2 / np.maximum(sums.ve, _TINY)
        teacher_share = SETTINGS.teacher_rows / (SETTINGS.teacher_rows + independent_rows)
        # That move undoes its share of the search's luck, which must not be corrected twice.
        conditions = statistics.conditions * (1 - teacher_share)
        estimates = estimator.estimate(statistics._replace(conditions=conditions), self._family)
        shift = teacher_share * (teacher_estimates - self._centre - estimates.expected)
        return attrs.evolve(estimates, expected=estimates.expected + shift)

    def _fitted_estimator(self, kind: type[UncalibratedRules]) -> PrecisionEstimator:
        """Give the estimator, fitted to what the trials' rules did on the sets of rows of this kind."""
        if kind not in self._fitted:
            both_sides = [np.empty((2, len(RuleStatistics._fields), 0))]
            for rules, split in self.trials:
                # Another kind regroups the same bodies, and so decides by itself which rows count for each.
                counted = (
                    rules if type(rules) is kind else kind(rules.bodies, rules.labels, pinned=rules.pinned)
                )
                both_sides.append(
                    np.array([statistics for statistics, _ in self._statistics(counted, split)])
                )
            training, held_out = np.concatenate(both_sides, axis=2)
            later = self.observed.rows.times is not None and bool(self.trials)
            trials = Trials(RuleStatistics(*training), RuleStatistics(*held_out), later, self.greedy)
            self._fitted[kind] = self.estimator.fit(trials, self._family)
        return self._fitted[kind]

    def _statistics(
        self, rules: UncalibratedRules, sides: Sequence[Integers]
    ) -> list[tuple[RuleStatistics, RuleSums]]:
        """Count the same rules on each of some disjoint sets of rows."""
        lengths = rules.searched_conditions()
        labels = np.array(rules.labels[: len(lengths)], dtype=np.int64)
        all_sums = self._sums(rules.coverage(), labels, sides)
        dispersion = self._dispersion(RuleSums(*all_sums.sum(axis=1)))
        results = []
        for side, rows in enumerate(sides):
            sums = RuleSums(*all_sums[:, side])
            mean = sums.mean.clip(0, 1) if self._family is BINOMIAL else sums.mean
            effective_rows = sums.we**2 / np.maximum(sums.ve * dispersion, _TINY)
            overall = self._overall(rows)
            share = np.minimum(sums.we / np.maximum(overall.we, _TINY), 1)
            conditions = np.array(lengths, dtype=np.float64)
            if rules.has_default and share[-1] < 0.5:
                # A default with fewer rows than the rules bears only so much of their luck.
                conditions[-1] *= share[-1] / (1 - share[-1])
            if self.observed.rows.n_classes:
                baseline, share = self._class_baselines(rules, labels, rows, share)
            else:
                baseline = np.full(len(conditions), overall.mean)
            results.append((RuleStatistics(mean, effective_rows, baseline, conditions, share), sums))
        return results

    def _sums(self, coverage: Coverage, labels: Integers, sides: Sequence[Integers]) -> Floats:
        """Give `sums[field of RuleSums, side, rule]`. For classes, the outcome is whether the rule is right."""
        examples = self.observed.rows
        side_of_row = np.full(len(examples), len(sides))  # one more side takes the rows that are in none
        for side, rows in enumerate(sides):
            side_of_row[rows] = side
        sums = np.zeros((len(RuleSums._fields), len(sides) + 1, len(coverage)))
        for rules, rows in coverage.pairs(examples.table):
            outcomes = examples.labels[rows] == labels[rules] if examples.n_classes else self._centred[rows]
            cells = side_of_row[rows] * len(coverage) + rules
            for total, terms in zip(sums, self._terms(rows, outcomes), strict=True):
                total += np.bincount(cells, terms, total.size).reshape(total.shape)
        return sums[:, :-1]

    def _class_baselines(
        self, rules: UncalibratedRules, labels: Integers, rows: Integers, share_of_all: Floats
    ) -> tuple[Floats, Floats]:
        """Give the precision that each rule would have on the `rows` if it had no merit, and its share of them.

        That is its class's share of the rows; in a list, of those that no earlier rule takes. With times, it is always
        the share of all rows, since the estimator measures how much of the distance from that lasts into later periods.
        """
        examples = self.observed.rows
        baselines: Floats = examples.class_totals(rows)[labels] / self.weights[rows].sum()
        if not rules.first_match or examples.times is not None:
            return baselines, share_of_all
        weights = np.zeros(len(examples))
        weights[rows] = self.weights[rows]
        counts = count_rules(rules, examples, weights)
        reaching = np.cumsum(counts[::-1], axis=0)[::-1]
        reaching[-1] = reaching[0]  # the default is what all rules leave of all rows
        n_reaching = np.maximum(reaching.sum(axis=1), _TINY)
        return reaching[np.arange(len(labels)), labels] / n_reaching, counts.sum(axis=1) / n_reaching

    def _dispersion(self, sums: RuleSums) -> Floats:
        """Give how many times as much each rule's rows vary as the family says, which divides their effective number.

        A few typical rows are added to both variances, so that a rule whose rows all agree does not pass for certain.
        """
        if self.observed.rows.n_classes:
            typical = nominal = 0.25 * float(self._variances.mean())
        else:
            overall = self._overall(slice(None))
            typical = float(overall.squared_residuals) / len(self.weights)
            nominal = float(self._family.variance(overall.mean) * overall.ve) / len(self.weights)
        observed = sums.squared_residuals + SETTINGS.typical_rows * typical
        by_family = np.abs(self._family.variance(sums.mean)) * sums.ve + SETTINGS.typical_rows * nominal
        return (observed + 1e-100) / (by_family + 1e-50)  # a constant target then has next to no variance

    def _terms(self, rows: Integers | slice, outcomes: Floats) -> list[Floats]:
        exposure = 1.0 if self._exposure is None else self._exposure[rows]
        return RuleSums.terms(outcomes, exposure, self.weights[rows], self._variances[rows])

    def _overall(self, rows: Integers | slice) -> RuleSums:
        return RuleSums(*(terms.sum() for terms in self._terms(rows, self._centred[rows])))

    @property
    def _family(self) -> Family:
        if self.observed.rows.n_classes or self.link == "logit":
            return BINOMIAL
        return POISSON if self.link == "log" else GAUSSIAN

    @cached_property
    def _exposure(self) -> Floats | None:
        return None if self.observed.rows.n_classes else exposure_of(self.observed.rows.inputs)

    @cached_property
    def _centre(self) -> float:
        """What is taken from a number before any squaring, so that an offset changes nothing."""
        is_mean = self._family is GAUSSIAN
        return float(np.average(self.observed.rows.labels, weights=self.weights)) if is_mean else 0.0

    @cached_property
    def _centred(self) -> Floats:
        return np.asarray(self.observed.rows.labels - self._centre)

    @cached_property
    def _variances(self) -> Floats:
        return self.observed.variances


def list_evidence(
    counts: Floats,
    figures: Iterable[Floats],
    means: Floats | None = None,
    events: Floats | None = None,
    exposure: Floats | None = None,
    held_out: bool = False,
) -> list[Evidence]:
    """Make each rule's evidence from arrays with an entry for each rule.

    Parameters
    ----------
    counts : ndarray of shape (n_rules, n_classes)
        The weight of each class among the rule's rows. A numeric target has one column.
    figures : iterable of three ndarray
        What to expect on new rows, and the lower and the upper end of its interval.
    means : ndarray, optional
        The precision or the mean on the counted rows. A rule without rows gets none.
    events, exposure : ndarray, optional
        The totals behind a rate or a hazard ratio.
    held_out : bool, default=False
        Whether the rows are others than those of the fit.
    """
    columns = (
        repeat(None) if column is None else column.tolist()
        for column in (counts, *figures, means, events, exposure)
    )
    return [
        Evidence(tuple(row), mean if any(row) else None, expected, (low, high), held_out, *totals)
        for row, expected, low, high, mean, *totals in zip(*columns, strict=False)
    ]


def class_evidence(
    counts: Floats, correct: Floats, figures: Iterable[Floats], held_out: bool = False
) -> list[Evidence]:
    """Make the evidence of rules for classes, which are right on so many `correct` rows. See `list_evidence`."""
    precisions = np.minimum(correct / np.maximum(counts.sum(axis=1), _TINY), 1)
    return list_evidence(counts, figures, precisions, held_out=held_out)


def add_evidence(
    predictor: Predictor,
    examples: Examples,
    fitting: Fitting,
    learn: Learn,
    estimator: PrecisionEstimator | None,
) -> Predictor:
    """Give bare rules their evidence. With an estimator, `learn` runs again for trials; without, they get counts."""
    rules = UncalibratedRules.of(predictor)
    if estimator is None:
        weights = examples.case_weights
        counts = Observations(examples).in_given_units(count_rules(rules, examples, weights))
        correct = counts[np.arange(len(counts)), rules.labels]
        return predictor.with_evidence(class_evidence(counts, correct, np.full((3, len(counts)), np.nan)))

    def learn_trial(part: Observations[Examples]) -> UncalibratedRules:
        return UncalibratedRules.of(learn(part.as_given(), fitting.for_trial()))

    observed = observations(examples)
    fitting.note(*observed.notes)
    calibrator = Calibrator(observed, estimator, run_trials(observed, learn_trial, fitting), greedy=True)
    return predictor.with_evidence(calibrator.evidence(rules))
