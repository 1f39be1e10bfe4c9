"""Extremely randomised trees that label rows while they grow, so that none is stored.

scikit-learn's take longer to set up than a small list takes to learn, and need categories one-hot.
"""

from typing import Any, NamedTuple

import numpy as np

from rulewright.data import Floats, Integers, Mask
from rulewright.runtime.jit import kernel

_MULTIPLIER, _INCREMENT = np.uint64(6364136223846793005), np.uint64(1442695040888963407)


class Forest(NamedTuple):
    """`columns[column, row]` holds the rows that have `labels`, then those to be labelled.

    Each split is the best of `tries` random ones.
    """

    columns: Floats
    nominal: Mask
    labels: Integers
    weights: Floats
    trees: int
    tries: int


@kernel
def _draw(state: Any) -> Any:
    state[0] = state[0] * _MULTIPLIER + _INCREMENT
    return (state[0] >> np.uint64(11)) * 2.0**-53


@kernel
def _partition(cells: Any, rows: Any, low: float, high: float, gaps: bool) -> int:
    """Brings the rows with a cell from `low` to `high` to the front, and with `gaps` the missing ones."""
    middle = 0
    for place in range(len(rows)):
        row = rows[place]
        cell = cells[row]
        rows[place] = rows[middle]
        rows[middle] = row
        middle += ((cell >= low) & (cell <= high)) | (gaps & np.isnan(cell))
    return middle


@kernel
def _best_split(forest: Any, rows: Any, totals: Any, inside: Any, choices: Any, state: Any) -> Any:
    """The purest of some random splits of `rows`: a column, or -1 if there is none, and its test."""
    best, best_column, best_low, best_high, best_gaps = -1.0, -1, 0.0, 0.0, False
    left = forest.tries
    for tried in range(len(choices)):
        pick = tried + np.int64(_draw(state) * (len(choices) - tried))
        column = choices[pick]
        choices[pick], choices[tried] = choices[tried], column
        cells, share, gaps = forest.columns[column], _draw(state), _draw(state) < 0.5
        if forest.nominal[column]:
            low = high = cells[rows[np.int64(share * len(rows))]]
            gaps = np.isnan(low)
        else:
            low, high = np.inf, -np.inf
            for place in range(len(rows)):
                cell = cells[rows[place]]
                low, high = cell if cell < low else low, cell if cell > high else high
            low, high = -np.inf, low * (1 - share) + high * share if high > low else high
        count = 0
        for place in range(len(rows)):
            cell = cells[rows[place]]
            passes = ((cell >= low) & (cell <= high)) | (gaps & np.isnan(cell))
            inside[forest.labels[rows[place]]] += forest.weights[rows[place]] * passes
            count += passes
        weight = squares = other_weight = other_squares = 1e-300
        for label in range(len(totals)):
            other = totals[label] - inside[label]
            weight, squares = weight + inside[label], squares + inside[label] * inside[label]
            other_weight, other_squares = other_weight + abs(other), other_squares + other * other
            inside[label] = 0
        if 0 < count < len(rows):
            purity = squares / weight + other_squares / other_weight
            if purity > best:
                best, best_column, best_low, best_high, best_gaps = purity, column, low, high, gaps
            left -= 1
            if not left:
                break
    return best_column, best_low, best_high, best_gaps


def votes_of(forest: Forest, n_classes: int, seed: int) -> Floats:
    """For each row without a label, the mean class shares of its leaves."""
    (n_columns, n_rows), n_real = forest.columns.shape, len(forest.labels)
    votes = np.zeros((n_rows - n_real, n_classes))
    # A node is a run of the labelled rows, and a run of the others.
    nodes = np.empty((n_real + 1, 4), np.uint32)
    orders = np.empty(n_rows, np.uint32), np.arange(n_columns, dtype=np.uint32)
    _grow(forest, np.array([seed], np.uint64), (nodes, *orders, *np.zeros((2, n_classes))), votes)
    return votes / forest.trees


@kernel
def _grow(forest: Any, state: Any, scratch: Any, votes: Any) -> None:
    n_real, n_classes = len(forest.labels), votes.shape[1]
    nodes, rows, choices, totals, inside = scratch
    for _ in range(forest.trees):
        for row in range(len(rows)):
            rows[row] = row
        nodes[0, 0], nodes[0, 1], nodes[0, 2], nodes[0, 3] = 0, n_real, n_real, len(rows)
        top = 0
        while top >= 0:
            real, asked = rows[nodes[top, 0] : nodes[top, 1]], rows[nodes[top, 2] : nodes[top, 3]]
            total = 0.0
            for place in range(len(real)):
                totals[forest.labels[real[place]]] += forest.weights[real[place]]
                total += forest.weights[real[place]]
            column, low, high, gaps = -1, 0.0, 0.0, False
            if len(asked) and totals[forest.labels[real[0]]] < total:
                column, low, high, gaps = _best_split(forest, real, totals, inside, choices, state)
            for label in range(n_classes):
                for place in range(len(asked) if column < 0 and totals[label] else 0):
                    votes[asked[place] - n_real, label] += totals[label] / total
                totals[label] = 0
            if column < 0:
                top -= 1
                continue
            nodes[top + 1, 1], nodes[top + 1, 3] = nodes[top, 1], nodes[top, 3]
            cells = forest.columns[column]
            nodes[top, 1] = nodes[top + 1, 0] = nodes[top, 0] + _partition(cells, real, low, high, gaps)
            nodes[top, 3] = nodes[top + 1, 2] = nodes[top, 2] + _partition(cells, asked, low, high, gaps)
            top += 1
