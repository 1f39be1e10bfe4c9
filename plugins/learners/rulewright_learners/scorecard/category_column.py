"""A column of categories without an order, whose terms are sets of them."""

import math
from collections.abc import Sequence

import numpy as np
from scipy import special

from rulewright.conditions import Condition, InSet, Missing
from rulewright.data import Attribute, Floats, Integers, Mask, Table
from rulewright.models.rules import Body
from rulewright_engine.counting.settings import SETTINGS as SEARCH_SETTINGS
from rulewright_engine.growing.columns import MAX_BINS
from rulewright_engine.selection import Problem
from rulewright_learners.scorecard.columns import CardColumn, Offer
from rulewright_learners.scorecard.settings import SETTINGS


class CategoryColumn(CardColumn):
    """A column of categories without an order. Its terms are sets of them, none of which holds the first bin.

    The first bin pools the rare categories, and if these have too few rows, also the commonest.
    """

    def __init__(self, attribute: Attribute, problem: Problem) -> None:
        super().__init__(attribute, problem)
        self._categories = attribute.values or ()
        codes = self._codes(self._sample)
        weights = self._count(codes, len(self._categories) + 1)[:-1]
        self._n_rows = np.bincount(codes, minlength=len(weights) + 1)[:-1]
        ranking = np.argsort(-weights, kind="stable")[:MAX_BINS]
        is_common = weights[ranking] >= min(SEARCH_SETTINGS.min_category_weight, self.min_support)
        named = ranking[is_common & (self._n_rows[ranking] > 0)]
        rare_weight = weights.sum() - weights[named].sum()
        named = np.sort(named if rare_weight >= max(self.min_support, 1e-6) else named[1:])
        self._bin_of_code = np.zeros(len(weights) + 1, np.intp)
        self._bin_of_code[[*named, -1]] = range(1, len(named) + 2)
        self.typical = np.append(-1.0, named)
        self.support = self._count(self._bin_of_code[codes], len(named) + 2)

    def _codes(self, table: Table) -> Integers:
        return np.fmin(table.column(self.name), len(self._categories)).astype(np.intp)

    def bins(self, table: Table) -> Integers:
        return self._bin_of_code[self._codes(table)]

    def offer(self, effects: Floats, n_terms: int) -> Offer:
        """Offer each category alone, and each split of their order by effect."""
        n_bins = self.n_ordinary
        ranks = np.argsort(np.argsort(effects[:n_bins].round(9), kind="stable"))
        members = np.vstack([np.eye(n_bins, dtype=bool), ranks < np.arange(2, n_bins - 1)[:, None]])
        members ^= members[:, :1]
        if n_bins < 3:  # all but the first is then the second alone, or nothing
            members = members[1:]
        log_choices = np.log(special.comb(n_bins, members.sum(axis=1)) / n_bins)
        nats = math.log(n_bins) + log_choices / 2
        sizes = 1 + log_choices / 2 / SEARCH_SETTINGS.nats_per_condition
        # Once three of a few levels differ, the others most likely do too, as in a tariff's factors.
        share = SETTINGS.dense_factor_share if n_terms >= 2 and n_bins <= SETTINGS.few_levels else 1
        return Offer(
            self._with_apart(members), share * nats, share * sizes, lambda index: self._set(members[index])
        )

    def _set(self, members: Mask, negated: bool = False) -> Condition:
        codes = np.flatnonzero(members[self._bin_of_code[:-1]] & (self._n_rows > 0))
        return InSet.simplest(self.name, [self._categories[code] for code in codes], negated)

    def groups(self, conditions: Sequence[Condition]) -> Integers:
        groups = np.zeros(self.n_ordinary, np.intp)
        for condition in conditions:
            _, groups = np.unique(2 * groups + self._ordinary_shape(condition), return_inverse=True)
        return groups

    def body(self, members: Mask) -> Body:
        """A set with the first bin names the others, if that is far shorter or it has a category of one row."""
        if members.all():
            return (Missing(self.name, negated=True),)
        n_rows = self._n_rows[members[self._bin_of_code[:-1]] & (self._n_rows > 0)]
        names_others = members[0] and (n_rows.min() == 1 or len(n_rows) > 3 + 2 * np.sum(~members))
        return (self._set(~members, negated=True) if names_others else self._set(members),)
