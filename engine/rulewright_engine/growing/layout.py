"""Some columns of an encoding, laid out for the grower's kernels."""

from typing import Any, NamedTuple, Self

import numpy as np

from rulewright.data import Integers
from rulewright_engine.counting import forms, value_sets
from rulewright_engine.counting.encoding import Encoding
from rulewright_engine.growing import kernels

# Histograms are filled in blocks of columns that have about so many bins.
_BINS_A_BLOCK = 1 << 11


class Layout(NamedTuple):
    """`columns` are their places in the encoding. `masks` are the forms that a rule of sign 1, and of -1, may use.

    In `set_spans`, a column that offers no sets has no bin that a set could name.
    """

    columns: Integers
    cells: kernels.Cells
    masks: Integers
    set_spans: Any
    has_sets: bool
    n_bins: int

    @classmethod
    def of(cls, encoding: Encoding, has_rare: Integers, masks: Integers, chosen: Integers | slice) -> Self:
        sizes, no_sets = encoding.sizes[chosen], encoding.forms[chosen] & forms.SETS == 0
        spans = value_sets.spans_of(sizes, has_rare[chosen])
        set_spans = spans.copy()
        set_spans["nameable"][no_sets] = spans["missing"][no_sets]
        return cls(
            np.arange(len(encoding.sizes))[chosen],
            _cells_of(encoding.codes[chosen], spans),
            np.ascontiguousarray(masks[:, chosen]),
            set_spans,
            not no_sets.all(),
            int((sizes + 1).sum()),
        )


def _cells_of(codes: Any, spans: Any) -> kernels.Cells:
    counts = [np.bincount(column) for column in codes]
    usual = spans["start"] + np.array([own.argmax() for own in counts], dtype=np.int64)
    room = codes.size - sum(int(own.max()) for own in counts) + 1
    blocks = np.append(np.unique(spans["start"] // _BINS_A_BLOCK, return_index=True)[1], len(spans))
    starts = np.empty((len(blocks) - 1, codes.shape[1] + 1), np.uint64)
    cells = kernels.Cells(blocks, starts, np.empty(room, np.uint16), usual, spans)
    kernels.list_cells(codes, tuple(cells))
    return cells
