"""The conditions of any refiners as columns of one byte a row."""

from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np

from rulewright.data import Floats, Integers
from rulewright.heuristics import Heuristic
from rulewright.runtime.threads import Threads
from rulewright.search import Column, ColumnRefiner, Examples, Refiner
from rulewright.search.encoding import Encoding, encode
from rulewright.search.forms import ABOVE, AT_MOST, EQUAL, UNEQUAL, mask_of
from rulewright_learners.growing.columns import MAX_BINS, listed, with_few_categories
from rulewright_learners.random_rules.kernels import MAX_TESTS, POSITIVE, SAMPLE, Choices
from rulewright_learners.random_rules.many_classes import further_categories, spreads, with_finer_cuts
from rulewright_learners.random_rules.settings import Settings

# The columns that the kernels can search, and the form by which they know each.
_FORMS = {mask_of(AT_MOST, ABOVE): AT_MOST, mask_of(EQUAL): EQUAL, mask_of(UNEQUAL): UNEQUAL}
_LISTED_BINS = 16  # or the best conditions of other refiners would all be neighbours on one attribute


@attrs.frozen(eq=False)
class Columns:
    """`firsts[column]` is the lowest rank that a test may name: rank 0 may stand for all rare categories.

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
            codes, self.encoding.sizes, self.forms, self.firsts, self.margins, np.cumsum(trust), self.scores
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
        if own is not None and all(column.forms in _FORMS for column in own):
            columns += map(with_few_categories, own)
            columns += (part for column in own for part in further_categories(column, examples.n_classes))
        else:
            columns += listed(examples, refiner, _LISTED_BINS)
    encoding = with_finer_cuts(encode(columns, len(examples), MAX_BINS, threads), examples, threads)
    forms = np.array([_FORMS[column.forms] for column in encoding.columns], dtype=np.int64)
    has_rare = np.array([-1 in levels[:1] for levels in encoding.levels], dtype=bool)
    firsts = (has_rare & (forms != AT_MOST)).astype(np.int64)
    margins = np.zeros(len(forms))
    if settings.margin:
        margins += settings.margin * spreads(encoding, examples) * (forms == AT_MOST)
    return Columns(encoding, forms, firsts, margins, _scores(heuristic, examples.total_weight))


def _scores(heuristic: Heuristic, total_weight: float) -> Any:
    p, n = (grid.ravel().astype(np.float64) for grid in np.mgrid[1:POSITIVE, :POSITIVE])
    tables = np.full((MAX_TESTS if "length" in heuristic.context else 1, POSITIVE**2), -np.inf)
    for length, table in enumerate(tables, start=1):
        table[POSITIVE:] = heuristic(p, n, float(SAMPLE), float(SAMPLE), length, total_weight)
    with np.errstate(over="ignore"):
        return tables.astype(np.float32)
