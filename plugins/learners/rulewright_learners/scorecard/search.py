"""Chooses the terms of a scorecard, in rounds of stepwise regression between which the sum is fitted exactly."""

import math
from collections.abc import Sequence
from functools import lru_cache, partial

import attrs
import numpy as np

from rulewright.data import Floats
from rulewright_engine.selection import TrainingSet
from rulewright_engine.selection.settings import SETTINGS as SELECTION_SETTINGS
from rulewright_learners.scorecard.columns import CardColumn
from rulewright_learners.scorecard.interactions import propose_interactions
from rulewright_learners.scorecard.prices import Limits, Prices
from rulewright_learners.scorecard.settings import SETTINGS
from rulewright_learners.scorecard.stepwise import Candidates, Histograms, Stepwise
from rulewright_learners.scorecard.sums import FittedSum
from rulewright_learners.scorecard.terms import Features, Term, card_column

# An exact fit has no noise, but a term that gains nothing must still cost something.
_MIN_PRICE = 1e-9
_MAX_FITTED_SHARE = 0.5


class CardSearch:
    """A local search for the sum with the lowest loss plus price.

    Parameters
    ----------
    training : TrainingSet
        The rows and their targets.
    pinned : sequence of Term
        The terms that every sum has.
    limits : Limits
        How large the card may be.
    """

    def __init__(self, training: TrainingSet, pinned: Sequence[Term], limits: Limits) -> None:
        self._training = training
        self._problem = training.problem
        self._limits = limits
        self._features = Features(training.examples.table)
        self._histograms = lru_cache(1)(partial(Histograms, features=self._features))
        # The columns on which the refiners offer any condition, with their places in the encoding.
        encoded = enumerate(training.grower.encoding.columns)
        self._places = {column.attribute: place for place, column in encoded if column.attribute}
        start = FittedSum.start(
            training.loss, training.targets, pinned, self._features.of(pinned), training.noise
        )
        self.start = start.refit(out_of_time=self._problem.fitting.out_of_time)

    def run(self, earlier: FittedSum | None = None) -> FittedSum:
        """Search, and give the best sum that was found. An `earlier` one, for other targets, is a head start."""
        out_of_time = self._problem.fitting.out_of_time
        best = self.start
        rounds = list(enumerate(SETTINGS.moves_by_round))
        if earlier and len(earlier.terms) > len(best.terms):
            best = self._refit(best, earlier.terms, earlier.coefficients)
            del rounds[0]
        for number, max_moves in rounds:
            prices = self._prices(best)
            # Soft targets need less of a prior, and a strong one would pay for twin terms that share a coefficient.
            best = attrs.evolve(best, noise=prices.noise * self._training.label_share)
            is_late = number >= SETTINGS.first_interaction_round
            stepwise = Stepwise(best, self._candidates(best, with_interactions=is_late), prices)
            moved = self._refit(best, *stepwise.run(max_moves, out_of_time))
            gain = _penalized(best, prices) - _penalized(moved, prices)
            best = moved if gain > 0 else best
            has_settled = is_late and not gain > SETTINGS.min_round_gain * prices.step
            if has_settled or out_of_time():
                break
        if self._training.has_soft_targets:
            return best
        # Labels alone give a card only if they leave no doubt that there is something to find.
        prices = self._prices(best)
        gain = _penalized(self.start, prices) - _penalized(best, prices)
        return best if gain > prices.noise * math.log(SELECTION_SETTINGS.min_bayes_factor) else self.start

    def _refit(self, best: FittedSum, terms: tuple[Term, ...], coefficients: Floats) -> FittedSum:
        if terms == best.terms:
            return best
        return best.refit(terms=terms, design=self._features.of(terms), coefficients=coefficients)

    def _candidates(self, best: FittedSum, with_interactions: bool) -> Candidates:
        interactions = []
        if with_interactions and self._limits.max_interactions:
            interactions = propose_interactions(self._training, best, self._limits.slopes, self._features)
        histograms = self._histograms(self._shortlist(best))
        return Candidates(self._problem, best, interactions, self._features, histograms)

    def _prices(self, best: FittedSum) -> Prices:
        """Set the prices, which change as the fit improves."""
        training = self._training
        problem = self._problem
        scores = best.scores[: len(problem.sample)]
        loss, labels = best.loss, best.targets
        if training.has_soft_targets:
            loss, labels = problem.loss.by_row(problem.targets(problem.sample), scores)
        noise = problem.noise(loss, labels, scores)
        if not (training.has_soft_targets or loss.is_likelihood):
            # The terms have fitted some of the noise, most of all that of the heaviest rows.
            _, curvatures = best.row_derivatives
            fitted_share = len(best.design) * np.sum(curvatures**2) / np.sum(curvatures) ** 2
            noise /= 1 - min(fitted_share, _MAX_FITTED_SHARE)
        explained = max(self.start.objective - best.objective, 0)
        unexplained = SETTINGS.unexplained_factor * noise * training.weights.sum() / 2
        # A nearly exact sum is worth finishing, so a step need only gain a share of what is left.
        at_stake = min(max(unexplained, SETTINGS.min_share_left * explained), explained)
        nat = noise * training.label_share**2
        step = max(SETTINGS.min_gain_share * at_stake, nat, _MIN_PRICE)
        return Prices(self._limits, noise, nat, step, len(self._places) or 1)

    def _shortlist(self, best: FittedSum) -> tuple[CardColumn, ...]:
        """Give the columns to read. Of many, they are those on the card and those that could add most."""
        names = list(self._places)
        used = {name for term in best.terms for name in term.names}
        if len(names) > len(used) + SETTINGS.shortlist_size:
            promise = {name: np.inf if name in used else self._promise(best, name) for name in names}
            best_names = sorted(names, key=promise.__getitem__, reverse=True)[
                : len(used) + SETTINGS.shortlist_size
            ]
            names = sorted(best_names, key=self._places.__getitem__)
        return tuple(card_column(self._problem, name, self._limits.slopes) for name in names)

    def _promise(self, best: FittedSum, name: str) -> float:
        """Estimate what a column could gain: by its best threshold, or by a term for each of its values."""
        codes = self._training.grower.encoding.codes[self._places[name]]
        gradients, curvatures = (
            np.array([np.bincount(codes, by_row) for by_row in values.T]) for values in best.row_derivatives
        )
        by_value = np.sum(gradients**2 / (curvatures + best.noise)) - best.noise * np.count_nonzero(
            curvatures
        )
        below = curvatures.cumsum(axis=1)
        by_threshold = gradients.cumsum(axis=1) ** 2 / (below * (1 - below / below[:, -1:]) + best.noise)
        return round(max(by_value, by_threshold.sum(axis=0).max()) / best.noise, 6)


def _penalized(fitted: FittedSum, prices: Prices) -> float:
    """Give what the search minimises."""
    return fitted.objective + prices.of_card(fitted.terms, fitted.coefficients[1:])
