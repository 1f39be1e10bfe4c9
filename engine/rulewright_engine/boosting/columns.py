"""The conditions of any refiners as columns of one byte a row."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import attrs
import numpy as np

from rulewright.components import build
from rulewright.data import Floats, Integers
from rulewright.heuristics import Heuristic
from rulewright.runtime.threads import Threads
from rulewright.search import Column, ColumnRefiner, Examples, Refiner
from rulewright_engine.boosting.kernels import MAX_TESTS, POSITIVE, SAMPLE, Choices
from rulewright_engine.boosting.many_classes import further_categories, spreads, with_finer_cuts
from rulewright_engine.boosting.settings import Settings
from rulewright_engine.counting.columns import merge_columns
from rulewright_engine.counting.encoding import Encoding, encode
from rulewright_engine.counting.forms import BOUNDS, EQUALITIES, GAPS
from rulewright_engine.growing.columns import MAX_BINS, listed, with_few_categories

_LISTED_BINS = 16  # or the best conditions of other refiners would all be neighbours on one attribute


@attrs.frozen(eq=False)
class Columns:
    """`forms[column]` is the mask of the tests that the kernels may make.

    `firsts[column]` is the lowest rank that a test may name: rank 0 may stand for all rare categories.
    `margins[column]` is the most bins by which a bound is loosened.
    `scores` is the heuristic at every (p, n) of a sample, for each length of rule if it depends on that.
    """

    encoding: Encoding
    forms: Integers
    firsts: Integers
    margins: Floats
    scores: Any

    def __len__(self) -> int:
        return len(self.firsts)

    def choices(self, codes: Integers, trust: Floats) -> Choices:
        return Choices(
            codes, self.encoding.sizes, self.forms, self.firsts, self.margins, trust.cumsum(), self.scores
        )


def encode_columns(
    examples: Examples,
    refiners: Sequence[Refiner],
    heuristic: Heuristic,
    settings: Settings,
    threads: Threads,
) -> Columns:
    columns: list[Column] = []
    for refiner in refiners:
        own = list(refiner.columns(examples)) if isinstance(refiner, ColumnRefiner) else None
        if own is not None and all(column.test in ("threshold", "equal", "unequal") for column in own):
            columns += own
        else:
            columns += listed(examples, refiner, _LISTED_BINS)
    further = [part for column in columns for part in further_categories(column, examples.n_classes)]
    pooled = [*map(with_few_categories, merge_columns(columns)), *merge_columns(further)]
    encoding = with_finer_cuts(encode(pooled, len(examples), MAX_BINS, threads), examples, threads)
    forms = encoding.forms
    has_rare = np.array([-1 in levels[:1] for levels in encoding.levels], dtype=bool)
    firsts = (has_rare & (forms & BOUNDS == 0)).astype(np.int64)
    margins = np.zeros(len(forms))
    if settings.margin:
        margins += settings.margin * spreads(encoding, examples) * (forms & BOUNDS > 0)
    return Columns(encoding, forms, firsts, margins, _scores(heuristic, examples.total_weight))


def with_all_tests(encoding: Encoding) -> Columns:
    """For rules that are never read, and so may name any bin."""
    forms, none = np.where(encoding.forms & BOUNDS, BOUNDS, EQUALITIES) | GAPS, np.zeros(len(encoding.forms))
    return Columns(encoding, forms, none.astype(np.int64), none, _default_scores())


@cache
def _default_scores() -> Any:
    return _scores(build("heuristic", "m_estimate"), 2.0 * SAMPLE)


def _scores(heuristic: Heuristic, total_weight: float) -> Any:
    p, n = (grid.ravel().astype(np.float64) for grid in np.mgrid[1:POSITIVE, :POSITIVE])
    tables = np.full((MAX_TESTS if "length" in heuristic.context else 1, POSITIVE**2), -np.inf)
    for length, table in enumerate(tables, start=1):
        table[POSITIVE:] = heuristic(p, n, float(SAMPLE), float(SAMPLE), length, total_weight)
    with np.errstate(over="ignore"):
        return tables.astype(np.float32)
