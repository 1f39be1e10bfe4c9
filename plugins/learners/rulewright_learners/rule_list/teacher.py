"""Made-up rows near the real ones, labelled by an ensemble.

A short list fitted to few rows chases their noise. Fitted to what an ensemble makes of them, it does not.
"""

import numpy as np
from numpy.typing import NDArray
from sklearn.ensemble import ExtraTreesClassifier

from rulewright.data import Floats, Integers, Table
from rulewright.search import Examples
from rulewright_learners.forest import one_hot
from rulewright_learners.rule_list.objectives import Accuracy
from rulewright_learners.rule_list.settings import SETTINGS


def made_rows(
    real: Examples, objective: Accuracy, effort: float, rng: np.random.Generator
) -> tuple[Table, Floats]:
    """The rows, and `worth[class, row]`: what predicting that class earns. They weigh as much as the real rows."""
    attributes, count = real.table.attributes, round(effort * SETTINGS.made_rows)
    encoded = one_hot(real.table, attributes)
    teacher = ExtraTreesClassifier(round(effort * SETTINGS.trees), random_state=int(rng.integers(2**32)))
    teacher.fit(encoded, real.labels, real.weights)

    # Rows of heavy classes get more offspring, each of less weight.
    emphasis = objective.class_weights[real.labels]
    chances = np.cumsum(emphasis * (1 if real.weights is None else real.weights))
    parents = np.searchsorted(chances, (np.arange(count) + 0.5) / count * chances[-1])
    shape = count, len(attributes)
    neighbours = _nearest(encoded)
    donors = neighbours[parents[:, None], rng.integers(neighbours.shape[1], size=shape)]
    donors = np.where(rng.random(shape) < SETTINGS.from_neighbour, donors, parents[:, None])
    donors = np.where(rng.random(shape) < SETTINGS.from_anywhere, rng.integers(len(real), size=shape), donors)
    made = Table(attributes, real.table.values[donors, np.arange(len(attributes))])

    worth = np.zeros((real.n_classes, count))
    worth[teacher.classes_] = teacher.predict_proba(one_hot(made, attributes)).T
    worth *= objective.class_weights[:, None] * chances[-1] / (count * emphasis[parents])
    # A forest's probabilities are too timid; squaring sharpens them.
    return made, worth**2 * worth.sum(axis=0) / np.maximum(np.sum(worth**2, axis=0), 1e-300)


def _nearest(encoded: NDArray[np.float32]) -> Integers:
    known = ~np.isnan(encoded)
    means = np.nansum(encoded, axis=0, dtype=np.float64) / np.maximum(known.sum(axis=0), 1)
    centred = np.where(known, encoded - means, 0)
    spans = np.ptp(centred, axis=0)
    # Small whole numbers give exact distances, and so the same neighbours however many threads add them up.
    grid = np.rint(centred / np.where(spans > 0, spans, 1) * 256)
    distances = (grid**2).sum(axis=1) - 2 * grid @ grid.T
    np.fill_diagonal(distances, np.inf)
    count = max(1, min(SETTINGS.neighbours, len(grid) // 4))
    return np.sort(np.argpartition(distances, count - 1, axis=1)[:, :count], axis=1)
