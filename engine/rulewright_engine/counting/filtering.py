"""Finds the rows of a rule that pass tests on encoded columns."""

from typing import Any

import numpy as np

from rulewright.conditions import Condition
from rulewright.data import Floats, Integers
from rulewright.runtime.jit import kernel
from rulewright.search import Cover, Examples
from rulewright.search.examples import sum_weights

#: Stands for `counts` where the counts after each test are not wanted.
NO_COUNTS = np.empty((0, 2))


def filter_cover(
    examples: Examples,
    cover: Cover,
    conditions: tuple[Condition, ...],
    codes: Integers,
    tests: Integers,
    counts: Floats = NO_COUNTS,
) -> Cover:
    """Keep the rows of a rule that pass all tests.

    Parameters
    ----------
    examples : Examples
        They give the rows' weights.
    cover : Cover
        The rows to test.
    conditions : tuple of Condition
        The conditions that the result is to have. They are not evaluated.
    codes : ndarray of shape (n_columns, n_rows)
        The bin of each cell.
    tests : ndarray
        One or more results of `forms.pack_test`, end to end.
    counts : ndarray of shape (n_tests, 2), optional
        Gets p and n after each test.

    Returns
    -------
    Cover
        The rows that pass, in the order that they had.
    """
    _, positives, negatives, _, _ = cover
    rows = np.empty(len(positives) + len(negatives), np.uint32)
    n_positives, n_rows, p, n = _filter_sides(
        codes, tests, positives, negatives, examples.kernel_weights, rows, counts
    )
    return Cover(conditions, rows[:n_positives], rows[n_positives:n_rows], p, n)


@kernel
def _filter_sides(
    codes: Any, tests: Any, positives: Any, negatives: Any, weights: Any, out: Any, counts: Any
) -> Any:
    """Write the passing positives to `out`, and then the negatives. Return where each side ends, and p and n."""
    n_positives, p = _filter_rows(codes, tests, positives, weights, out, counts[:, 0])
    n_negatives, n = _filter_rows(codes, tests, negatives, weights, out[n_positives:], counts[:, 1])
    return n_positives, n_positives + n_negatives, p, n


@kernel
def _filter_rows(codes: Any, tests: Any, rows: Any, weights: Any, out: Any, weight_by_step: Any) -> Any:
    """Write the `rows` that pass all tests to `out`, and return their number and their weight.

    Empty `weights` are all 1. Unless `weight_by_step` is empty, it gets the weight after each test.
    """
    position = step = 0
    n_rows = np.uint64(len(rows))
    weight = 0.0
    while position < len(tests):
        bins = codes[tests[position]]
        edges = tests[position + 2 : position + 2 + tests[position + 1]]
        position += 2 + len(edges)
        # Each row is written, and overwritten by the next unless it passed. That is faster than a branch.
        n_passed = np.uint64(0)
        if len(edges) == 2:
            low = edges[0]
            width = np.uint64(edges[1] - low)
            for index in range(n_rows):
                out[n_passed] = row = rows[index]
                # A bin below `low` wraps round to a huge number, so one comparison tests both edges.
                n_passed += np.uint64(np.uint64(np.int64(bins[row]) - low) < width)
        else:
            for index in range(n_rows):
                out[n_passed] = row = rows[index]
                n_crossed = 0
                for edge in range(len(edges)):
                    n_crossed += np.int64(bins[row]) >= edges[edge]
                n_passed += np.uint64(n_crossed & 1)
        rows = out
        n_rows = n_passed
        if position == len(tests) or len(weight_by_step):
            weight = sum_weights(weights, out[:n_rows]) if len(weights) else np.float64(n_rows)
            if len(weight_by_step):
                weight_by_step[step] = weight
                step += 1
    return np.int64(n_rows), weight
