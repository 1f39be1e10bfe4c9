"""Lays out some columns of an encoding for the grower's kernels."""

import numpy as np

from rulewright.data import Integers
from rulewright_engine.counting import forms, value_sets
from rulewright_engine.counting.encoding import Encoding
from rulewright_engine.growing import kernels

# Histograms are filled in blocks of columns that have about this many bins, which fit in the cache.
_BINS_PER_BLOCK = 2048


class Layout:
    """Some encoded columns, stored row by row as a sparse matrix of their bins.

    Parameters
    ----------
    encoding : Encoding
        All columns.
    first_ranks : ndarray of shape (n_all_columns,)
        The lowest rank that a test may name. It is 1 where rank 0 pools the rare categories.
    masks : ndarray of shape (2, n_all_columns)
        The forms of test that a rule of sign 1 may use on each column, and those for sign -1.
    chosen : ndarray or slice
        The columns to lay out.

    Attributes
    ----------
    columns : ndarray of shape (n_columns,)
        The indices of the chosen columns in the encoding.
    forms, masks : ndarray
        The encoding's `forms`, and `masks`, for the chosen columns.
    has_sets : bool
        Whether any of them offers sets of categories.
    spans : ndarray of shape (n_columns,)
        Where each column's bins lie in a histogram.
    n_bins : int
        The number of bins of all these columns.
    cells : tuple of ndarray
        `spans`, `modal_bins`, `blocks`, `row_starts` and `cell_bins`. Block b has the columns from `blocks[b]` up
        to `blocks[b + 1]`. Its bins in row r are `cell_bins[row_starts[b, r] : row_starts[b, r + 1]]`, counted
        from the block's first bin. Each column's most common bin, `modal_bins[column]`, is left out.
    """

    def __init__(
        self, encoding: Encoding, first_ranks: Integers, masks: Integers, chosen: Integers | slice
    ) -> None:
        sizes = encoding.sizes[chosen]
        codes = encoding.codes[chosen]
        self.columns = np.arange(len(encoding.sizes))[chosen]
        self.forms = encoding.forms[chosen]
        self.masks = np.ascontiguousarray(masks[:, chosen])
        self.has_sets = np.any(self.forms & forms.SETS)
        self.spans = value_sets.spans_of(sizes, first_ranks[chosen])
        self.n_bins = int(np.sum(sizes + 1))

        starts = self.spans["start"]
        bin_counts = [np.bincount(column) for column in codes]
        modal_bins = starts + np.fromiter(map(np.argmax, bin_counts), np.int64)
        n_cells = codes.size - sum(counts.max() for counts in bin_counts)
        _, first_columns = np.unique(starts // _BINS_PER_BLOCK, return_index=True)
        blocks = np.append(first_columns, len(sizes))
        row_starts = np.empty((len(first_columns), codes.shape[1] + 1), np.uint64)
        self.cells = self.spans, modal_bins, blocks, row_starts, np.empty(n_cells + 1, np.uint16)
        kernels.list_cells(codes, self.cells)
