"""Made-up rows near the real ones, labelled by an ensemble.

A short list fitted to few rows chases their noise. Fitted to what an ensemble makes of them, it does not.
"""

import math

import numpy as np

from rulewright.data import Floats, Integers, Table
from rulewright.search import Examples
from rulewright_learners.rule_list.settings import SETTINGS
from rulewright_learners.rule_list.trees import Forest, votes_of

# In distances, a numeric column has this many steps, and a column of categories at most this many indicators.
_STEPS, _INDICATORS = 32, 8


def can_teach(real: Examples) -> bool:
    """The made rows must stand for the real ones, and for all classes."""
    return _count(real) >= max(len(real) / 2, 10 * real.n_classes)


def with_made_rows(real: Examples, class_weights: Floats, share: float, rng: np.random.Generator) -> Examples:
    """A made row has the class that the trees favour, and weighs as much as that class leads by."""
    weights = np.ones(len(real)) if real.weights is None else real.weights
    count = round(share * _count(real))
    # Rows of heavy classes get more offspring, each of less weight.
    emphasis = class_weights[real.labels]
    chances = np.cumsum(emphasis * weights)
    parents = np.searchsorted(chances, (np.arange(count) + 0.5) / count * chances[-1])
    columns = _with_offspring(real.table, parents, rng)

    worth = _votes(real, columns, round(share * SETTINGS.trees), rng) * class_weights
    labels, stakes = worth.argmax(axis=1), worth.sum(axis=1) * chances[-1] / (count * emphasis[parents])
    # A forest's probabilities are too timid; squaring sharpens them.
    worth = np.square(worth / worth.max(axis=1, keepdims=True))
    leads = (1 - np.partition(worth, -2, axis=1)[:, -2]) / worth.sum(axis=1) + 1e-6
    made_weights = SETTINGS.made_share * stakes * leads / class_weights[labels]
    return Examples(
        Table(real.table.attributes, columns.T),
        np.concatenate([real.labels, labels]),
        real.n_classes,
        np.concatenate([(1 - SETTINGS.made_share) * weights, made_weights]),
    )


def _count(real: Examples) -> int:
    return min(SETTINGS.made_rows, SETTINGS.made_cells // len(real.table.attributes))


def _with_offspring(table: Table, parents: Integers, rng: np.random.Generator) -> Floats:
    """`[column, row]`: the real rows, then a row for each parent with some cells from others."""
    columns = np.empty((len(table.attributes), len(table) + len(parents)))
    columns[:, : len(table)] = table.values.T
    neighbours = _nearest(table, rng)[parents]
    for cells in columns:
        # One draw picks both the kind of donor and the donor.
        draws = rng.random(len(parents))
        near, far = draws < SETTINGS.from_neighbour, draws > 1 - SETTINGS.from_anywhere
        picks = (draws * 2**40).astype(np.int64)
        donors = np.where(near, neighbours[np.arange(len(parents)), picks % neighbours.shape[1]], parents)
        donors[far] = picks[far] % len(table)
        cells[len(table) :] = cells[donors]
    return columns


def _votes(real: Examples, columns: Floats, trees: int, rng: np.random.Generator) -> Floats:
    """The class shares of each made row."""
    return votes_of(
        Forest(
            columns,
            np.array([attribute.is_nominal for attribute in real.table.attributes]),
            real.labels.astype(np.uint32),
            np.ones(len(real)) if real.weights is None else np.array(real.weights),
            trees,
            max(1, round(SETTINGS.tries * math.sqrt(len(columns)))),
        ),
        real.n_classes,
        int(rng.integers(2**63)),
    )


def _nearest(table: Table, rng: np.random.Generator) -> Integers:
    grid = _coordinates(table)
    others = np.sort(rng.permutation(len(table))[: SETTINGS.rows_for_neighbours])
    # The last digits of a distance say whose it is, which breaks ties alike on every processor.
    distances = (grid @ grid[others].T) * np.float64(-2 * len(table))
    distances += np.square(grid[others]).sum(axis=1, dtype=np.float64) * len(table) + others
    distances[others, np.arange(len(others))] = 2.0**60
    count = max(1, min(SETTINGS.neighbours, len(others) // 4))
    distances.partition(count - 1, axis=1)
    return np.asarray(np.sort(distances[:, :count].astype(np.int64) % len(table), axis=1))


def _coordinates(table: Table) -> Floats:
    """Small whole numbers give exact distances, and so the same neighbours however many threads add them up."""
    nominal = np.array([attribute.is_nominal for attribute in table.attributes])
    numbers = np.clip(table.values[:, ~nominal], -1e300, 1e300)
    low, high = (extreme.reduce(numbers) for extreme in (np.fmin, np.fmax))
    numbers = (numbers - low) / np.where(high > low, high - low, 1)
    known = ~np.isnan(numbers)
    parts = [np.where(known, numbers, np.nansum(numbers, axis=0) / np.maximum(known.sum(axis=0), 1))]
    sizes = np.array([len(attribute.values or ()) for attribute in table.attributes])[nominal]
    codes = np.nan_to_num(table.values[:, nominal], nan=-1).astype(np.int64)
    parts += [
        (codes[:, sizes > code] % _INDICATORS == code) & (codes[:, sizes > code] >= 0)
        for code in range(_INDICATORS)
    ]
    return np.asarray(np.rint(np.hstack(parts) * _STEPS), dtype=np.float32)
