"""What a report says of the delivered model itself: its workload, and how its rules stand beside the refits'."""

from collections.abc import Sequence

import attrs
import numpy as np

from rulewright.data import Dataset, Floats, Mask, Table
from rulewright.literals import value_text
from rulewright.models import Model
from rulewright.models.printing import percent
from rulewright_app.pages.segments import base_rate, caught_within
from rulewright_app.validation import Validation

_COMPARED_ROWS = 20_000
# Two rules pick out mostly the same rows if more than this share of the rows of either are rows of both.
_MOSTLY = 0.5


@attrs.frozen
class Workload:
    """The share of the rows that the delivered model flags, and what the tested rows gave at that share."""

    share: float
    precision: float
    recall: float
    value: float | None

    def line(self, tested: Validation) -> str:
        value = "" if self.value is None else f", value caught {self.value:.1%}"
        label, rows = (
            value_text(tested.rows.classes[tested.focus]),
            "held-out rows" if tested.folds else "the rows",
        )
        return (
            f"This model flags {self.share:.1%} of the rows as {label}. At that workload, {rows} give "
            f"precision {self.precision:.1%}, recall {self.recall:.1%}{value}."
        )


def flagged_share(model: Model, dataset: Dataset, label: object) -> float:
    return float(np.average(model.predict(dataset.table) == label, weights=dataset.weights))


def workload(model: Model | None, dataset: Dataset, tested: Validation) -> Workload | None:
    """None if no row is flagged, or nothing ranks the rows."""
    if tested.rows.probabilities is None:
        return None
    label = tested.rows.classes[tested.focus]
    of_folds = float(np.average(tested.rows.predicted == label, weights=tested.weights))
    if not (share := flagged_share(model, dataset, label) if model else of_folds):
        return None
    recall = float(caught_within(tested, share))
    value = None if tested.rows.amounts is None else float(caught_within(tested, share, by_value=True))
    return Workload(share, min(recall * base_rate(tested) / share, 1), recall, value)


def rule_columns(model: Model, dataset: Dataset, refits: Sequence[Model]) -> dict[str, list[str]]:
    """Further columns for the table of rules."""
    if model.predictor.packed is not None:
        return {}
    columns = {"When read alone": _read_alone(model, dataset)} if model.predictor.is_ordered else {}
    if refits:
        some = dataset.table.take(slice(None, None, len(dataset) // _COMPARED_ROWS + 1))
        own = _covers(model, some)
        found = sum(_has_a_like(own, _covers(refit, some), model.predictor.is_sum) for refit in refits)
        columns["Found again in refits"] = [*(f"{count} of {len(refits)}" for count in np.ravel(found)), "-"]
    return columns


def _read_alone(model: Model, dataset: Dataset) -> list[str]:
    """The stated class's share of all past cases that fit each rule, whatever the rules above it."""
    predictor, table = model.predictor, model.table(dataset.table)
    weights: Floats = np.ones(len(table)) if dataset.weights is None else dataset.weights
    labels, cells = dataset.y.to_numpy(), []
    for rule in predictor.rules:
        own = weights * rule.covers(table)
        label = rule.label if predictor.positive is None else predictor.positive
        cells.append(
            f"{percent(own @ (labels == label) / own.sum())} of {own.sum():,.0f}" if own.any() else "-"
        )
    return [*cells, "-"]


def _covers(model: Model, cells: Table) -> Mask:
    return np.hstack([run for _, run in model.predictor.bodies.masks(model.table(cells))])


def _has_a_like(own: Mask, others: Mask, either_side: bool) -> Mask:
    """In a sum, points for some rows are the same as points against the rest. So the smaller sides are compared."""
    if either_side:
        own = own ^ (own.mean(axis=1, keepdims=True) > 0.5)
        others = np.vstack([others, ~others])
    both = own.astype(np.float32) @ others.T.astype(np.float32)
    either = own.sum(axis=1)[:, None] + others.sum(axis=1) - both
    return np.asarray((both > _MOSTLY * either).any(axis=1))
