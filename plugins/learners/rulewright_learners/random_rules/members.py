"""The members of the committee: each boosts rules on its own training rows, and holds other rows out."""

import math
from typing import Any

import attrs
import numpy as np

from rulewright.data import Floats, Integers
from rulewright.heuristics import Heuristic
from rulewright.jit import kernel
from rulewright.search import Examples
from rulewright.threads import Threads
from rulewright_learners.random_rules import kernels, trust
from rulewright_learners.random_rules.columns import Columns

MEMBERS = 6

# With fewer rows than this, none can be spared: the members judge themselves on their training rows.
_MIN_ROWS_TO_HOLD_OUT = 20
# A member takes no further fold once it has this many training rows.
_AMPLE_ROWS = 30_000
_MAX_HELD_OUT_ROWS = 10_000
_MAX_SCREENED_ROWS = 3000
_MAX_SCREENED_CLASSES = 4


@attrs.frozen(eq=False)
class Batch:
    """Rules as arrays. `counts[rule, 0 or 1, class]` is the weight covered of training and held-out rows."""

    tests: Integers
    labels: Integers
    votes: Floats
    gains: Floats
    counts: Floats
    #: What came with these rules, added to each class on all rows.
    shifts: Floats

    def __len__(self) -> int:
        return len(self.labels)


class Member:
    """Rows are laid out as the kernels want them. Weights are scaled to a mean of 1."""

    def __init__(
        self, examples: Examples, columns: Columns, train: Integers, held: Integers, rng: np.random.Generator
    ) -> None:
        self.columns, self.rng = columns, rng
        n_classes = examples.n_classes
        parts = np.concatenate([examples.labels[train], examples.labels[held] + n_classes])
        rows = np.concatenate([train, held])
        rows = rows[np.argsort(parts.astype(np.min_scalar_type(2 * n_classes)), kind="stable")]
        self.bounds = np.append(0, np.bincount(parts, minlength=2 * n_classes).cumsum())
        self.codes = np.empty((len(columns), len(rows)), np.uint8)
        _take_rows(columns.encoding.codes, rows, self.codes)
        weights = np.ones(len(rows)) if examples.weights is None else examples.weights[rows]
        self._weighted = examples.weights is not None
        self.mean_weight = 1.0 if examples.weights is None else float(examples.weights.mean())
        self.weights = (weights / self.mean_weight).astype(np.float32)
        self.unit = 2.0**30 / max(float(self.weights.max()), 1)
        self.odds = np.repeat(class_prior(examples).astype(np.float32)[:, None], len(train), axis=1)
        self.held_labels = examples.labels[rows[len(train) :]]
        self.held_weights = self.weights[len(train) :]
        self.held_scores = np.zeros((n_classes, len(held)), np.float32)
        self.trust = np.ones(len(columns))
        self._proven = np.zeros(len(columns), dtype=bool)
        self._factors, self._screenings = np.zeros(len(columns)), 0

    def screen(self) -> None:
        """Renews the trust in each column, from its mean evidence over all screenings so far."""
        encoding, (n_classes, n_train) = self.columns.encoding, self.odds.shape
        rest, mask = np.empty(n_train, np.float32), np.zeros(n_train, np.uint8)
        residuals, curvatures = np.empty((2, n_train), np.int32)
        for _ in range(1 if n_classes == 2 else min(n_classes, _MAX_SCREENED_CLASSES)):
            label = self._screenings % n_classes
            kernels.split_odds(self.odds, label, rest)
            kernels.update(
                self.odds[label], rest, self.weights, self.unit, self.bounds, label,
                mask, 1.0, 1.0, residuals, curvatures,
            )  # fmt: skip
            sums = np.zeros((len(self.columns), trust.BINS + 1, 2), np.int64)
            step = math.ceil(n_train / _MAX_SCREENED_ROWS)
            trust.coarse_sums(self.codes, encoding.sizes, encoding.tests, residuals, curvatures, step, sums)
            self._factors += trust.bayes_factors(sums[..., 0] / self.unit, sums[..., 1] / self.unit)
            self._screenings += 1
        self.trust = np.maximum(trust.trust_from(self._factors / self._screenings + 1e-9), self._proven)

    def grow(self, attempts: int, tables: Any, rate: float) -> Batch:
        encoding, n_classes = self.columns.encoding, len(self.odds)
        tests = np.empty((attempts, kernels.MAX_TESTS, 4), np.int32)
        labels, figures = np.empty(attempts, np.int64), np.empty((attempts, 2))
        counts, shifts = np.empty((attempts, 2 * n_classes)), np.zeros(n_classes)
        doubted = self.trust < 1
        kept = kernels.grow_rules(
            self.codes, self.bounds, self.weights, self._weighted, self.unit, self.odds, self.held_scores,
            encoding.sizes, encoding.tests, self.columns.firsts, self.trust, tables, rate, self.rng,
            tests, labels, figures, counts, shifts,
        )  # fmt: skip
        self._proven |= doubted & (self.trust == 1)
        counts = counts[:kept].reshape(kept, 2, n_classes) * self.mean_weight
        return Batch(tests[:kept], labels[:kept], figures[:kept, 0], figures[:kept, 1], counts, shifts)


def class_prior(examples: Examples) -> Floats:
    """A class without any weight gets a share that is tiny, but has a logarithm."""
    totals = examples.class_totals()
    return np.asarray(np.maximum(totals / totals.sum(), 1e-12))


def form_committee(
    examples: Examples, columns: Columns, rng: np.random.Generator, threads: Threads
) -> list[Member]:
    """Member i holds out fold i, and trains on the folds after it: all of them, unless the data is large."""
    rows = examples.order[rng.permutation(len(examples))]
    labels = examples.labels[rows].astype(np.min_scalar_type(examples.n_classes))
    rows = rows[np.argsort(labels, kind="stable")]
    folds = [rows[start::MEMBERS] for start in range(MEMBERS)]
    n_training_folds = min(MEMBERS - 1, math.ceil(_AMPLE_ROWS * MEMBERS / len(rows)))
    generators = [np.random.default_rng(seed) for seed in rng.integers(2**63, size=MEMBERS)]

    def member(index: int) -> Member:
        if len(rows) < _MIN_ROWS_TO_HOLD_OUT:
            return Member(examples, columns, rows, rows, generators[index])
        train = np.concatenate([folds[(index + 1 + i) % MEMBERS] for i in range(n_training_folds)])
        held = folds[index][:: math.ceil(len(folds[index]) / _MAX_HELD_OUT_ROWS)]
        return Member(examples, columns, train, held, generators[index])

    return threads.map(member, range(MEMBERS))


def score_tables(heuristic: Heuristic, examples: Examples) -> Any:
    """The heuristic at every (p, n) of a sample, for each length of rule if it depends on that."""
    size = kernels.SAMPLE
    p, n = (grid.ravel().astype(np.float64) for grid in np.mgrid[1 : size + 1, : size + 1])
    tables = np.full((kernels.MAX_TESTS if "length" in heuristic.context else 1, (size + 1) ** 2), -np.inf)
    for length, table in enumerate(tables, start=1):
        table[size + 1 :] = heuristic(p, n, float(size), float(size), length, examples.total_weight)
    with np.errstate(over="ignore"):
        return tables.astype(np.float32)


@kernel
def _take_rows(codes: Any, rows: Any, taken: Any) -> None:
    for column in range(len(codes)):
        cells, own = codes[column], taken[column]
        for i in range(len(rows)):
            own[i] = cells[rows[i]]
