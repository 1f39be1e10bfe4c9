"""Simple functions of one column each, and their sums over rows."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from scipy import sparse

from rulewright.data import Attribute, Floats, Integers, Table
from rulewright_learners.uplift.settings import SETTINGS

# Signs are flipped in so many blocks, which bounds the memory.
_BLOCKS_OF_FLIPS = 10


class Terms:
    """The steps, slopes, categories and gaps of some columns. Each takes values from 0 to 1.

    Parameters
    ----------
    table : Table
        The columns.
    column_priors : sequence of float, optional
        How likely each column is to matter. By default all are as likely.

    Attributes
    ----------
    columns : ndarray of shape (n_terms,)
        The position of each term's column.
    priors : ndarray of shape (n_terms,)
        Each term's part of its column's prior.
    """

    def __init__(self, table: Table, column_priors: Sequence[float] | None = None) -> None:
        bins = np.empty(table.values.shape, np.int32)
        blocks = []
        priors = []
        n_bins = 0
        for position, attribute in enumerate(table.attributes):
            codes, values, shares = _terms_of(
                table.values[:, position], attribute.is_nominal and not attribute.ordered
            )
            bins[:, position] = n_bins + codes
            n_bins += len(values)
            blocks.append(values)
            priors.append(shares * (1 if column_priors is None else column_priors[position]))
        starts = np.arange(0, bins.size + 1, len(blocks))
        #: Whether each row is in each bin, and each term's value in each bin.
        self._in_bin = sparse.csr_array((np.ones(bins.size), bins.ravel(), starts), (len(table), n_bins))
        self._values = sparse.block_diag(blocks, format="csr")
        self.columns = np.repeat(np.arange(len(blocks)), list(map(len, priors)))
        self.priors = np.concatenate(priors)

    def __len__(self) -> int:
        return len(self.priors)

    def combined(self, coefficients: Floats) -> Floats:
        """From `coefficients[term, k]`, give each row's sum of the terms: `sums[row, k]`."""
        return np.asarray(self._in_bin @ (self._values @ coefficients))

    def values(self, terms: Integers) -> Floats:
        """Give `values[row, k]` of these terms."""
        return self.combined(np.equal.outer(np.arange(len(self)), terms).astype(np.float64))

    def sums(self, values: Floats) -> Floats:
        """Give `sums[term, k]` over the rows of each term times `values[row, k]`."""
        return np.asarray(self._values.T @ (self._in_bin.T @ values))

    def centred_squares(self, weights: Floats, multipliers: Floats, means: Floats) -> Floats:
        """Give the weighted sum of squares of each term times `multipliers[row, k]`, less `means[term, k]`."""
        squares = self._values.power(2).T @ (self._in_bin.T @ (weights[:, None] * multipliers**2))
        sums = self.sums(weights[:, None] * multipliers)
        return np.asarray(
            np.maximum(squares - 2 * means * sums + means**2 * weights.sum(), 1e-9 * weights.mean())
        )

    def means(self, weights: Floats, multipliers: Floats) -> Floats:
        """Give the weighted mean of each term times `multipliers[row, k]`."""
        return self.sums(weights[:, None] / weights.sum() * multipliers)

    def flipped_sums(self, values: Floats, means: Floats, groups: Integers | None, seed: int) -> Floats:
        """Give `sums[term, flip]` of the terms less their `means`, times values whose signs are drawn for each group.

        These are what the sums of the `values` could have been if no term had to do with them: the wild bootstrap.
        """
        flipped = (signs * values[:, None] for signs in _random_signs(len(values), groups, seed))
        return np.hstack([self.sums(block) - means * block.sum(axis=0) for block in flipped])


def with_numbers(table: Table, columns: Mapping[str, Any]) -> Table:
    """Give a table with further columns of numbers, by their names."""
    return Table(
        (*table.attributes, *map(Attribute, columns)), np.column_stack([table.values, *columns.values()])
    )


def _random_signs(n_rows: int, groups: Integers | None, seed: int) -> Iterator[Any]:
    """Yield blocks of `signs[row, flip]`. The rows of a group share theirs."""
    rng = np.random.default_rng(seed)
    units = np.arange(n_rows) if groups is None else np.unique(groups, return_inverse=True)[1]
    shape = units.max() + 1, SETTINGS.n_flips // _BLOCKS_OF_FLIPS
    for _ in range(_BLOCKS_OF_FLIPS):
        yield (2 * rng.integers(2, size=shape, dtype=np.int8) - 1)[units]


def _terms_of(column: Floats, is_categorical: bool) -> tuple[Integers, Floats, Floats]:
    """Give each row's bin, `values[bin, term]`, and each term's share of the column's prior. Gaps have the last bin."""
    is_gap = np.isnan(column)
    known = column[~is_gap]
    min_rows = SETTINGS.min_term_share * len(column)
    if is_categorical:
        levels, counts = np.unique(known, return_counts=True)
        levels = levels[counts >= min_rows]
        codes = np.where(np.isin(column, levels), levels.searchsorted(column), len(levels))
    else:
        shares = np.arange(1, SETTINGS.n_bins) / SETTINGS.n_bins
        levels = np.unique(np.quantile(known, shares, method="lower")) if len(known) else known
        # A column such as a flag may have one value in all those quantiles, and others below it.
        levels = np.union1d(levels, known.min(initial=np.inf))
        codes = levels.searchsorted(column)
    n_bins = len(levels) + 2
    codes = np.where(is_gap, n_bins - 1, codes)
    sizes = np.bincount(codes, minlength=n_bins)

    # A categorical bin, and that of the gaps, is a term by itself. Of ordered bins, a term takes all above one.
    indicators = np.eye(n_bins)
    if not is_categorical:
        indicators[:-1, :-1] = np.tri(n_bins - 1)
    rows = sizes @ indicators
    values = indicators[:, (np.minimum(rows, len(column) - rows) >= min_rows) & (sizes > 0)]
    priors = np.ones(values.shape[1])
    if not is_categorical and np.count_nonzero(sizes[:-1]) > 2:
        # The slope is a row's rank, with gaps in the middle. It is as likely as all steps together.
        ranks = (sizes.cumsum() - sizes / 2) / len(known)
        values = np.column_stack([values, np.append(ranks[:-1], 0.5)])
        priors = np.append(priors, len(priors) or 1)
    return codes, values, priors / (priors.sum() or 1)
