"""`CardBuilder` stands between the coefficients of a sum and the points of one kind of scorecard."""

from collections.abc import Callable
from typing import Any

import attrs
import numpy as np

from rulewright.conditions import conjunction_text
from rulewright.data import Floats
from rulewright.errors import ConfigError
from rulewright.estimator import PinnedRule
from rulewright.models import Rule
from rulewright.precision import GAUSSIAN, Estimates, RuleStatistics, Trials
from rulewright_engine.calibration import Calibrator, UncalibratedRules
from rulewright_engine.monitoring.effects import stated_effects
from rulewright_engine.scorecards.base import Scorecard
from rulewright_engine.selection import Problem
from rulewright_learners.scorecard.settings import SETTINGS
from rulewright_learners.scorecard.sums import FittedSum
from rulewright_learners.scorecard.terms import BOUNDS_BY_DIRECTION

#: The lowest and the highest coefficient of a rule. Each is one number, or an array with one for each total.
Bounds = tuple[Any, Any]
FREE = BOUNDS_BY_DIRECTION[0]


@attrs.define
class CardBuilder:
    """Turns the coefficients of a sum into the points of a scorecard, and the points of pinned rules back.

    As it stands, it builds a card of whole points for a numeric target. A subclass overrides what differs for its
    kind of card.

    Parameters
    ----------
    problem : Problem
        What is being fitted.
    card_type : callable
        A subclass of `Scorecard`, or anything that makes one from the rules and the default rule.
    point_value : float
        What one point adds to the score, on the scale of the loss's link.
    """

    problem: Problem
    card_type: Callable[..., Scorecard]
    point_value: float

    def pinned_bounds(self, rule: PinnedRule) -> Bounds:
        """Translate what follows a pinned rule's THEN.

        Parameters
        ----------
        rule : PinnedRule
            The rule as the user gave it.

        Returns
        -------
        tuple
            Its lowest and its highest coefficient, which are equal if the user fixed its points.

        Raises
        ------
        ConfigError
            If the rule's ending does not suit this kind of card.
        """
        if rule.factor is not None or (rule.points or 0) % 1:
            raise ConfigError(
                f"`{conjunction_text(rule.conditions)}` should end with whole points, as in `THEN +7`.",
                ("pinned",),
            )
        if rule.points is None:
            return FREE
        coefficient = rule.points * self.point_value
        return coefficient, coefficient

    def adapt_to_noise(self, noise: float) -> None:
        """Choose `point_value` before any rounding, if it depends on how well the rules fit. By default it does not.

        Parameters
        ----------
        noise : float
            The variance of the targets around the fitted sum, as a multiple of the loss's own.
        """

    def nearest(self, coefficients: Floats) -> Floats:
        """Round a rule's coefficients.

        Parameters
        ----------
        coefficients : ndarray of shape (n_totals,)
            The coefficients as they were fitted.

        Returns
        -------
        ndarray of shape (n_totals,)
            The nearest coefficients that the card can state.
        """
        return np.rint(coefficients / self.point_value) * self.point_value

    def points(self, coefficients: Floats) -> tuple[float, ...]:
        """Express a rule's coefficients as the card states them.

        Parameters
        ----------
        coefficients : ndarray of shape (n_totals,)
            The coefficients, on the scale of the loss's link.

        Returns
        -------
        tuple
            The rule's `points`.
        """
        return tuple(map(round, coefficients / self.point_value))

    def build(self, rules: tuple[Rule, ...], fitted: FittedSum) -> Scorecard:
        """Make the card.

        Parameters
        ----------
        rules : tuple of Rule
            The rules with their points, in the printed order.
        fitted : FittedSum
            The rounded sum. Its `offset` is what the rules add, and its `coefficients` are the intercepts.

        Returns
        -------
        Scorecard
            The card, without evidence.
        """
        start = self.points(self.nearest(fitted.coefficients[0]))
        return self.card_type(rules, Rule((), points=start))

    def add_evidence(self, card: Scorecard, calibrator: Calibrator, unshrunk: FittedSum) -> Scorecard:
        """State what to expect of each rule, and how the training rows spread over the scores.

        Parameters
        ----------
        card : Scorecard
            What `build` gave.
        calibrator : Calibrator
            It counts the rules, and corrects their figures for the search.
        unshrunk : FittedSum
            The rules as fitted to all training rows, before any shrinking, for evidence that comes from coefficients.

        Returns
        -------
        Scorecard
            The finished card.
        """
        card = card.with_evidence(calibrator.evidence(UncalibratedRules.of(card)))
        examples = calibrator.observed.rows
        is_positive = None if self.problem.positive is None else examples.labels == self.problem.positive
        return card.with_figures(examples.table, calibrator.weights, is_positive)

    def effect_intervals(self, card: Scorecard, measured: Estimates) -> Floats:
        """Give each rule's effect an interval that allows for the search.

        It reaches at least to learned points. Points that the user fixed may lie outside it.

        Parameters
        ----------
        card : Scorecard
            The rules.
        measured : Estimates
            What `measure_effects` gave on the training rows.

        Returns
        -------
        ndarray of shape (2, n_rules)
            The lower and the upper ends, on the scale of the link.
        """
        stated = stated_effects(card)
        is_learned = np.array([not rule.pinned for rule in card.rules], bool)
        n_columns = np.array([len(block.columns) for block in card.blocks for _ in block.indices])
        n_searched = np.where(n_columns == 1, SETTINGS.luck_of_bin, n_columns) * is_learned
        # Where other rules could stand in for a rule, the rows leave its effect open, with a wide interval.
        effects = np.where(np.isnan(measured.expected), stated, measured.expected)
        statistics = RuleStatistics(effects, measured.rows, np.zeros(len(stated)), n_searched)
        estimates = self.problem.precision_estimator.fit(Trials(), GAUSSIAN).estimate(statistics, GAUSSIAN)
        widened = [np.minimum(estimates.low, stated), np.maximum(estimates.high, stated)]
        return np.where(is_learned, widened, [estimates.low, estimates.high])
