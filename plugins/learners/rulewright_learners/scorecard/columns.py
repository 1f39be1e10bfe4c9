"""The columns as a scorecard sees them: cut into fine bins, on which a step, a slope or a set of categories is a shape.

A column's *ordinary* bins come first. After them come those that stand *apart*: one for each code such as 999999,
and last that of the gaps. A shape gives these its mean, so that they are average unless they have a term of their own.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import cache
from itertools import compress
from typing import NamedTuple

import numpy as np

from rulewright.conditions import Condition, Missing
from rulewright.data import Attribute, Floats, Integers, Mask, Table
from rulewright.models.rules import Body
from rulewright_engine.selection import Problem
from rulewright_learners.scorecard.settings import SETTINGS


class Offer(NamedTuple):
    """The terms that a search may add to a column.

    Attributes
    ----------
    shapes : ndarray of shape (n_terms, n_bins)
        Each one's value in each bin.
    nats, sizes : ndarray of shape (n_terms,)
        What each would gain by chance, and how much it lengthens the card.
    condition : callable
        It gives the condition of the term of an index.
    signs : int or ndarray of shape (n_terms,)
        1 for a term that may only raise the score, -1 for one that may only lower it, and otherwise 0.
    """

    shapes: Floats
    nats: Floats
    sizes: Floats
    condition: Callable[[int], Condition]
    signs: Integers | int = 0

    def with_gaps_worst(self) -> "Offer":
        """Offer each term twice: to raise the score, with the gaps at its top, and to lower it, with them at 0."""
        n_terms = len(self.shapes)
        shapes = np.vstack([self.shapes, self.shapes])
        shapes[:n_terms, -1] = self.shapes.max(axis=1)
        shapes[n_terms:, -1] = 0
        return Offer(
            shapes,
            np.tile(self.nats, 2),
            np.tile(self.sizes, 2),
            lambda index: self.condition(index % n_terms),
            np.repeat([1, -1], n_terms),
        )


class Form(NamedTuple):
    """What several terms of one column make together.

    Attributes
    ----------
    further_size : float
        By how much the block is longer than its terms alone. It is infinite if a bin has too few rows.
    n_fragments : int
        How often a slope is cut into a further piece, or into a short one.
    changes : ndarray of shape (n_changes, n_terms)
        Times the coefficients, it gives the jumps and the slopes' rises in their order along the column.
    """

    further_size: float
    n_fragments: int
    changes: Floats


class CardColumn(ABC):
    """One column of a problem's sample.

    Attributes
    ----------
    attribute : Attribute
        Its name and type.
    typical : ndarray of shape (n_ordinary,)
        A cell that stands for each ordinary bin.
    apart : list of Condition
        The condition of each bin that stands apart.
    support : ndarray of shape (n_bins,)
        The weight of each bin's real rows.
    """

    typical: Floats
    support: Floats

    def __init__(self, attribute: Attribute, problem: Problem) -> None:
        self.attribute = attribute
        self.name = attribute.name
        self.apart: list[Condition] = [Missing(attribute.name)]
        self.min_support = problem.min_support * (1 - 1e-9)  # a sum of weights may fall just short
        self.form = cache(self._form)
        self._ordinary_shape = cache(self._make_ordinary_shape)
        self._sample = problem.sample.table
        self._weights = problem.sample.case_weights

    @abstractmethod
    def bins(self, table: Table) -> Integers:
        """Give the bin of each row."""

    @abstractmethod
    def offer(self, effects: Floats, n_terms: int) -> Offer:
        """List the possible terms on the ordinary bins, of a column that has so many.

        `effects` estimates what each bin should add to the score.
        """

    @abstractmethod
    def groups(self, conditions: Sequence[Condition]) -> Integers:
        """Give the bin of the card to which each ordinary bin belongs, under the terms of these conditions."""

    @abstractmethod
    def body(self, members: Mask) -> Body:
        """Give the conditions for some of the ordinary bins, which `groups` has put together."""

    def _count(self, bins: Integers, n_bins: int) -> Floats:
        """Give the weight of the sample's rows in each bin."""
        return np.bincount(bins, self._weights, n_bins).astype(np.float64)

    def _form(self, conditions: Body) -> Form:
        """Work out the block that these terms make together. No bin may get too few rows."""
        support = np.bincount(self.groups(conditions), self.ordinary_support)
        further_size = SETTINGS.piece_size * max(len(support) - 1 - len(conditions), 0)
        if support.min() < self.min_support:
            further_size = math.inf
        return Form(further_size, 0, np.empty((0, len(conditions))))

    @property
    def n_ordinary(self) -> int:
        """The number of ordinary bins."""
        return len(self.typical)

    @property
    def ordinary_support(self) -> Floats:
        """The weight of each ordinary bin's real rows."""
        return self.support[: self.n_ordinary]

    def shape(self, condition: Condition) -> Floats:
        """Give the value of a term in each bin."""
        if condition in self.apart:
            place = self.n_ordinary + self.apart.index(condition)
            return np.eye(1, len(self.support), place).ravel()
        return self._with_apart(self._ordinary_shape(condition))

    def with_bins_apart(self, offer: Offer) -> Offer:
        """Add to an offer a term for each bin that stands apart, if it and the others have enough rows."""
        support = self.support[self.n_ordinary :]
        enough = np.minimum(support, self.support.sum() - support) >= max(self.min_support, 1e-9)
        conditions = list(compress(self.apart, enough))
        if not conditions:
            return offer
        n_ordinary = len(offer.shapes)
        ones = np.ones(len(conditions))
        return Offer(
            np.vstack([offer.shapes, *map(self.shape, conditions)]),
            np.append(offer.nats, ones),
            np.append(offer.sizes, ones),
            lambda index: offer.condition(index) if index < n_ordinary else conditions[index - n_ordinary],
        )

    def _make_ordinary_shape(self, condition: Condition) -> Floats:
        return condition.covers(Table((self.attribute,), self.typical[:, None])).astype(np.float64)

    def _with_apart(self, shapes: Floats | Mask) -> Floats:
        """Extend shapes of the ordinary bins by their means."""
        weights = self.ordinary_support
        means = shapes @ weights / (weights.sum() or 1)
        return np.concatenate([shapes, np.multiply.outer(means, np.ones(len(self.apart)))], axis=-1)
