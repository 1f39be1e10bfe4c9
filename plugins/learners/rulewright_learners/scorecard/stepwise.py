"""Stepwise regression on a quadratic approximation of the loss, in which a move needs no pass over the rows.

The first axis of each array here is the total, and the last is the candidate.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from itertools import pairwise, starmap
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from rulewright.data import Floats, Mask
from rulewright_engine.selection import Problem
from rulewright_learners.scorecard.columns import CardColumn, Offer
from rulewright_learners.scorecard.prices import Prices
from rulewright_learners.scorecard.settings import SETTINGS
from rulewright_learners.scorecard.sums import FittedSum
from rulewright_learners.scorecard.terms import Features, Term, main_effect, main_effects

# Ranks are taken from values with so many decimals, so that rounding errors do not break ties.
_DECIMALS = 6
# A move must gain this share of the price of a step.
_MIN_GAIN = 0.01
# This share of a term's own curvature outweighs the rounding error of one that adds nothing new.
_JITTER = 1e-10


class Histograms:
    """Adds up numbers of the rows by the bins of some columns. `places` says where each column's bins lie."""

    def __init__(self, columns: Sequence[CardColumn], features: Features) -> None:
        self.columns = columns
        self.starts = np.cumsum([0, *(len(column.support) for column in columns)], dtype=np.int32)
        self.places = dict(zip(columns, starmap(slice, pairwise(self.starts)), strict=True))
        n_rows = len(features.table)
        bins = np.reshape([features.bins(column) for column in columns], (-1, n_rows)).T + self.starts[:-1]
        row_starts = np.arange(n_rows + 1, dtype=np.int32) * len(columns)
        cells = np.ones(bins.size), bins.astype(np.int32).ravel(), row_starts
        self._indicators = sparse.csc_array(cells, (self.starts[-1], n_rows))

    def of(self, by_row: Floats) -> Any:
        """From `by_row[row, quantity]`, give `sums[bin, quantity]`."""
        return self._indicators @ by_row


class Candidates:
    """The terms among which one round chooses.

    The first is the intercept, and then come the `listed` terms: those of the present sum, and new interactions.
    The rest are the shapes that the columns offer.

    Attributes
    ----------
    nats, sizes : ndarray of shape (n_candidates,)
        As in `Term`.
    signs : ndarray of shape (n_candidates,)
        As in `Offer`.
    columns : ndarray of shape (n_candidates,)
        The index of each shape's column, and -1 for the others.
    """

    def __init__(
        self,
        problem: Problem,
        fitted: FittedSum,
        listed: Sequence[Term],
        features: Features,
        histograms: Histograms,
    ) -> None:
        self._problem = problem
        self._features = features
        self.histograms = histograms
        self.listed = [Term((), pinned=True), *fitted.terms, *listed]
        # A main effect is summed from its column's histogram, and only the others from their rows.
        self._by_row = [index for index, term in enumerate(self.listed) if not term.is_main]
        self._design = features.of([self.listed[index] for index in self._by_row[1:]])
        self._listed_shapes = np.zeros((len(self.listed), histograms.starts[-1]))
        for shape, term in zip(self._listed_shapes, self.listed, strict=True):
            if term.is_main and term.column:
                shape[histograms.places[term.column]] = term.shape
        self._offers = list(self._make_offers(fitted))
        lengths = [len(self.listed), *(len(offer.nats) for offer in self._offers)]
        self._starts = np.cumsum(lengths)
        self.columns = np.repeat(np.arange(-1, len(self._offers)), lengths)
        self.nats = np.concatenate(
            [[term.nats for term in self.listed], *(offer.nats for offer in self._offers)]
        )
        self.sizes = np.concatenate(
            [[term.size for term in self.listed], *(offer.sizes for offer in self._offers)]
        )
        self.signs = np.concatenate(
            list(map(np.full, lengths, [0, *(offer.signs for offer in self._offers)]))
        )
        self.term = cache(self._term)

    def _make_offers(self, fitted: FittedSum) -> Iterator[Offer]:
        """Ask each column, and add a term for each of its bins that stand apart and have enough rows."""
        gradients, curvatures = map(self.histograms.of, fitted.row_derivatives)
        newton_steps = -gradients / (curvatures + fitted.noise)
        effects = newton_steps + self._listed_shapes[: len(fitted.design)].T @ fitted.coefficients
        present = main_effects(fitted.terms)
        for column, bins in self.histograms.places.items():
            # With many classes, categories are ordered for the one that they tell most of.
            strengths = (curvatures[bins] * effects[bins] ** 2).sum(axis=0).round(_DECIMALS)
            offer = column.offer(effects[bins, strengths.argmax()], len(present.get(column, ())))
            offer = column.with_bins_apart(offer)
            yield offer.with_gaps_worst() if self._problem.constraints.gaps_are_worst else offer

    def _term(self, index: int) -> Term:
        position = self.columns[index]
        if position < 0:
            return self.listed[index]
        column = self.histograms.columns[position]
        return main_effect(self._problem, column, self._offers[position], index - self._starts[position])

    def values(self, index: int) -> Floats:
        """Give one candidate's value in each row."""
        values: Floats = self._features.of([self.term(index)])[1]
        return values

    def sums(self, by_row: Floats, squared: bool = False) -> Floats:
        """Sum `by_row[row, quantity]` times each candidate's values or their squares: `sums[quantity, candidate]`."""
        by_bin = self.histograms.of(by_row)
        power = np.square if squared else np.asarray
        listed = power(self._listed_shapes) @ by_bin
        listed[self._by_row] = power(self._design) @ by_row
        offers = zip(self._offers, self.histograms.places.values(), strict=True)
        return np.vstack([listed, *(power(offer.shapes) @ by_bin[bins] for offer, bins in offers)]).T


class Solution(NamedTuple):
    """Some candidates by their indices, with `coefficients[total, term]`, and their loss plus their price."""

    indices: list[int]
    coefficients: Floats
    value: float


class Stepwise:
    """Adds, removes and swaps terms for as long as that lowers the approximated loss plus the card's price."""

    def __init__(self, fitted: FittedSum, candidates: Candidates, prices: Prices) -> None:
        self._candidates = candidates
        self._prices = prices
        gradients, self._curvatures = fitted.row_derivatives
        n_terms = len(fitted.design)
        # A pinned rule at a bound stays there, as a fixed part of the scores.
        lowest, highest, *_ = fitted.term_arrays
        is_pinned = [term.pinned for term in candidates.listed[:n_terms]]
        is_held = is_pinned & ((fitted.coefficients <= lowest) | (fitted.coefficients >= highest)).any(axis=1)
        self._held = np.flatnonzero(is_held).tolist()
        self._held_coefficients = fitted.coefficients[self._held]
        free = np.flatnonzero(~is_held).tolist()
        free_scores = fitted.scores - fitted.design[self._held].T @ self._held_coefficients
        self._responses = candidates.sums(self._curvatures * free_scores - gradients)
        priors = np.full(self._responses.shape, SETTINGS.prior_weight * fitted.noise)
        priors[:, :n_terms] = (fitted.term_arrays[2] / np.hypot(1, fitted.coefficients)).T
        self._squares = candidates.sums(self._curvatures, squared=True) * (1 + _JITTER) + priors
        # `overlaps[total, term, candidate]` are the second derivatives by each chosen term and each candidate.
        by_row = np.ascontiguousarray(fitted.design[free].T)
        self._overlaps = np.array(
            [candidates.sums(by_row * weights[:, None]) for weights in self._curvatures.T]
        )
        self._overlaps[:, range(len(free)), free] = self._squares[:, free]
        self._best = self._solve(free, self._overlaps[:, :, free])

    def run(self, max_moves: int, out_of_time: Callable[[], bool]) -> tuple[tuple[Term, ...], Floats]:
        """Make so many moves at most, and give the terms and their `FittedSum.coefficients`."""
        for _ in range(max_moves):
            if not any(map(self._try_move, *self._promising_moves())) or out_of_time():
                break
        indices = self._best.indices + self._held
        order = np.argsort(indices)  # the intercept and the pinned rules stay in front
        coefficients = np.vstack([self._best.coefficients.T, self._held_coefficients])[order]
        return tuple(self._candidates.term(indices[place]) for place in order[1:]), coefficients

    def _solve(self, indices: list[int], hessians: Floats) -> Solution:
        responses = self._responses[:, indices]
        coefficients: Any = np.linalg.solve(hessians, responses[:, :, None])[:, :, 0]
        terms = list(map(self._candidates.term, indices + self._held))
        for term, by_total in zip(terms, coefficients.T, strict=False):
            if not term.pinned and (term.lowest > by_total[0] + 1e-9 or term.highest < by_total[0] - 1e-9):
                return Solution(indices, coefficients, np.inf)
        price = self._prices.of_card(terms[1:], coefficients.T[1:])
        return Solution(indices, coefficients, price - np.sum(responses * coefficients) / 2)

    def _promising_moves(self) -> tuple[list[int], list[int]]:
        """Give the moves with the best estimates: the place of the term that goes, and the candidate that comes.

        The intercept's place and index, 0, stand for none.
        """
        falls, would_raise = self._falls_of_loss()
        gains = ((falls - self._rises_of_price()) / self._prices.step).round(_DECIMALS)
        places = gains.argmax(axis=0)
        best_gains = gains.max(axis=0)
        ranking = np.argsort(-best_gains, kind="stable")[: np.sum(best_gains > _MIN_GAIN)]
        # Like moves fail for like reasons. So of a column's additions and of its swaps, one is tried for each sign.
        columns = self._candidates.columns
        kinds = np.where(
            columns < 0, -1 - np.arange(len(columns)), 4 * columns + 2 * (places > 0) + would_raise
        )
        _, firsts = np.unique(kinds[ranking], return_index=True)
        chosen = ranking[np.sort(firsts)[: SETTINGS.n_tries]]
        return places[chosen].tolist(), chosen.tolist()

    def _falls_of_loss(self) -> tuple[Floats, Mask]:
        """Give `falls[place, candidate]` with all coefficients refitted, and which candidates would raise the score."""
        indices, coefficients, _ = self._best
        covariances = np.linalg.inv(self._overlaps[:, :, indices])
        projections = covariances @ self._overlaps
        residuals = self._responses - (coefficients[:, None] @ self._overlaps)[:, 0]
        # Only what the chosen terms cannot stand in for is a gain, and a term that goes gives its part back.
        novelties = self._squares - np.einsum("ntc,ntc->nc", self._overlaps, projections)
        novelties = np.maximum(novelties, _JITTER * self._squares)
        precisions = 1 / covariances.diagonal(axis1=1, axis2=2)
        precisions[:, 0] = 0
        gradients = residuals[:, None] + projections * (coefficients * precisions)[:, :, None]
        curvatures = novelties[:, None] + projections**2 * precisions[:, :, None]
        gains = (gradients**2 / curvatures).sum(axis=0) / 2
        gains[:, 0] = 0
        gains[gradients[0] * self._candidates.signs < 0] = 0
        losses = (coefficients**2 * precisions).sum(axis=0) / 2
        return gains - losses[:, None], residuals[0] > 0

    def _rises_of_price(self) -> Floats:
        """Estimate `rises[place, candidate]`. A move that the limits forbid has an infinite one."""
        candidates = self._candidates
        prices = self._prices
        limits = prices.limits
        indices = self._best.indices
        terms = list(map(candidates.term, indices))
        names = [candidates.term(index).names for index in indices + self._held]
        used = set().union(*names)
        n_freed = np.array(
            [len(used.difference(*names[:place], *names[place + 1 :])) for place in range(len(terms))]
        )
        is_new = np.array(
            [*(column.name not in used for column in candidates.histograms.columns), False], int
        )
        n_new = is_new[candidates.columns]
        n_new[: len(candidates.listed)] = np.array([len(term.names - used) for term in candidates.listed])
        interactions = np.flatnonzero([term.is_interaction for term in candidates.listed])
        term_prices = prices.of_part(candidates.nats, candidates.sizes)
        term_prices[interactions] += prices.interaction
        refunds = term_prices[indices] + prices.column * n_freed + self._refunds(terms)
        rises: Floats = term_prices + prices.column * n_new - refunds[:, None]

        rises[:, indices[1:] + self._held] = np.inf
        rises[[term.pinned and bool(term.body) for term in terms]] = np.inf
        rises[n_new > np.maximum(limits.max_columns - len(used) + n_freed, 0)[:, None]] = np.inf
        if sum(term.is_interaction for term in terms) >= limits.max_interactions:
            rises[np.ix_(np.array([not term.is_interaction for term in terms]), interactions)] = np.inf
        if len(names) > limits.max_rules:
            rises[0] = np.inf
        return rises

    def _refunds(self, terms: list[Term]) -> Floats:
        """Give the price of the pieces and turns that each term adds to its column."""
        refunds = np.zeros(len(terms))
        price = partial(self._prices.of_irregularity, terms, self._best.coefficients.T)
        for column, places in main_effects(terms).items():
            if whole := price(column, places):
                refunds[places] = [
                    whole - price(column, [other for other in places if other != place]) for place in places
                ]
        return np.where(np.isfinite(refunds), refunds.clip(0), 0)

    def _try_move(self, place: int, index: int) -> bool:
        """Make a move if its exact price shows that it pays."""
        kept = [other for other in range(len(self._best.indices)) if other != place or not place]
        indices = [self._best.indices[other] for other in kept] + [index] * bool(index)
        hessians = self._overlaps[:, :, indices][:, kept]
        if index:
            last = np.column_stack([hessians[:, :, -1], self._squares[:, index]])
            hessians = np.concatenate([hessians, last[:, None]], axis=1)
        solution = self._solve(indices, hessians)
        if not solution.value < self._best.value - _MIN_GAIN * self._prices.step:
            return False
        self._best = solution
        self._overlaps = self._overlaps[:, kept]
        if index:
            overlaps = self._candidates.sums(self._curvatures * self._candidates.values(index)[:, None])
            overlaps[:, index] = self._squares[:, index]
            self._overlaps = np.concatenate([self._overlaps, overlaps[:, None]], axis=1)
        return True
