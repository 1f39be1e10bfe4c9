"""Parts of large data, picked by the rows' content so that neither their order nor a seed matters."""

import attrs
import numpy as np

from rulewright.data import Floats, Integers, Table
from rulewright.search import Examples
from rulewright_learners.rule_list.settings import SETTINGS


def sample(examples: Examples) -> Examples:
    """The rows in an order that is as good as random; of very many, a part."""
    by_cells = max(SETTINGS.max_cells // len(examples.table.attributes), SETTINGS.min_rows)
    kept, scale = first_rows(examples.labels[examples.order], min(SETTINGS.max_rows, by_cells))
    return taken(examples, examples.order[kept], None if scale.min() == scale.max() else scale / scale.max())


def first_rows(labels: Integers, limit: int) -> tuple[Integers, Floats]:
    """About `limit` rows from the front, with more of a rare class, and how many rows each stands for."""
    sizes = np.maximum(np.bincount(labels), 1)
    rare = min(SETTINGS.rows_of_rare_class, limit / len(sizes))
    chances = np.minimum(1, np.maximum(limit / len(labels), rare / sizes))[labels]
    kept = np.flatnonzero(np.arange(len(labels)) < len(labels) * chances)
    return kept, 1 / chances[kept]


def taken(examples: Examples, rows: Integers, scale: Floats | None) -> Examples:
    """With each column in one piece, and the weights multiplied by `scale`."""
    part = examples.take(rows)
    if scale is not None:
        part = attrs.evolve(part, weights=scale * (1 if part.weights is None else part.weights))
    return attrs.evolve(part, table=Table(part.table.attributes, np.asfortranarray(part.table.values)))
