"""The conditions of any refiners as columns of one byte a row."""

from collections.abc import Iterator, Sequence
from functools import partial

import attrs
import numpy as np

from rulewright.conditions import Condition
from rulewright.data import Floats, Integers, Table
from rulewright.heuristics import Heuristic
from rulewright.search import Column, ColumnRefiner, Examples, Refiner, SearchSpace
from rulewright.search.encoding import Encoding, encode
from rulewright.threads import Threads

_MAX_BINS = 255
_MAX_LISTED_CONDITIONS = 256
_RARE = -1.0


@attrs.frozen(eq=False)
class Columns:
    """`firsts[column]` is the lowest rank that a test may name: rank 0 may stand for all rare categories."""

    encoding: Encoding
    firsts: Integers

    def __len__(self) -> int:
        return len(self.firsts)


def encode_columns(
    examples: Examples, refiners: Sequence[Refiner], heuristic: Heuristic, threads: Threads
) -> Columns:
    columns: list[Column] = []
    for refiner in refiners:
        if isinstance(refiner, ColumnRefiner):
            columns += map(_with_few_categories, refiner.columns(examples))
        else:
            columns += _listed(examples, refiner, heuristic)
    encoding = encode(columns, len(examples), _MAX_BINS, threads)
    firsts = [
        column.test != "threshold" and _RARE in levels[:1]
        for column, levels in zip(columns, encoding.levels, strict=True)
    ]
    return Columns(encoding, np.array(firsts, dtype=np.int64))


def _with_few_categories(column: Column) -> Column:
    def values() -> Floats:
        cells = column.values()
        categories, counts = np.unique(cells[~np.isnan(cells)], return_counts=True)
        if len(categories) <= _MAX_BINS:
            return cells
        rare = categories[np.argsort(-counts, kind="stable")[_MAX_BINS - 1 :]]
        return np.where(np.isin(cells, rare), _RARE, cells)

    return column if column.test == "threshold" else attrs.evolve(column, values=values)


def _listed(examples: Examples, refiner: Refiner, heuristic: Heuristic) -> Iterator[Column]:
    """A refiner without columns is asked once a class, and each of its best conditions becomes a column."""
    space, labels = SearchSpace(examples, [refiner]), np.flatnonzero(examples.class_totals())
    conditions: dict[Condition, None] = {}
    for label in labels.tolist():
        start = examples.against_rest(label, examples.rows())
        offer = space.candidates(start)
        scores = heuristic(offer.p, offer.n, start.p, start.n)
        for index in np.argsort(-scores, kind="stable")[: max(1, _MAX_LISTED_CONDITIONS // len(labels))]:
            conditions[offer.condition(int(index))] = None
    for condition in conditions:
        yield Column("equal", partial(_where_true, condition, examples.table), partial(_itself, condition))


def _where_true(condition: Condition, table: Table) -> Floats:
    return np.where(condition.covers(table), 0.0, np.nan)


def _itself(condition: Condition, operator: str, value: float) -> Condition:
    return condition
