"""Predictions for a file that comes in parts, and what is said of them all at its end."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import attrs
import numpy as np
import pandas as pd

from rulewright.errors import RulewrightError, warn
from rulewright.models.batches import Batch
from rulewright.models.model import Model, class_array
from rulewright.models.reasons import average_points, reasons
from rulewright_formats.prediction import NewRows, strange_labels

_LABELS_KEPT = 6
# A sorted file may begin with rows that look wrong. So many are held back for later ones to clear them.
_MAX_HELD_BACK = 1_000_000


@attrs.define
class Predicting:
    """Take all `frames`, and then call `finish`."""

    model: Model
    explain: bool
    proba: bool
    reasons: int = 0
    force: bool = False
    _strange: dict[Any, None] = attrs.field(factory=dict, init=False)
    _any_class: bool = attrs.field(default=False, init=False)
    #: Of the labelled rows: their number, their weight, and the weighted hits or absolute errors.
    _totals: Any = attrs.field(factory=lambda: np.zeros(3), init=False)

    def __attrs_post_init__(self) -> None:
        if self.proba and not self.model.classes:
            raise RulewrightError("--proba needs classes, and this model predicts a number.")
        if self.proba:
            self.model.predictor.need_probabilities()
        if self.reasons:
            average_points(self.model)

    def frames(self, parts: Iterable[NewRows]) -> Iterator[pd.DataFrame]:
        """Nothing comes out of a batch that is refused."""
        batch, held = Batch(self.model), list[pd.DataFrame]()
        for rows in parts:
            batch.add(rows.table)
            held.append(self._frame(rows))
            if self.force or not batch.in_doubt:
                yield from held
                held = []
            elif sum(map(len, held)) > _MAX_HELD_BACK:
                break
        batch.finish(self.force)

    def _frame(self, rows: NewRows) -> pd.DataFrame:
        predictor, classes, table = self.model.predictor, self.model.classes, self.model.table(rows.table)
        predicted = predictor.predict(table)
        predicted = class_array(classes)[predicted] if classes else predicted
        if rows.labels is not None and predictor.link.expected != "hazard_ratio":
            self._score(
                predicted if rows.inputs.get("exposure") is None else predicted * rows.inputs.get("exposure"),
                rows,
            )
        frame = predictor.explain(table) if self.explain else pd.DataFrame({"prediction": predicted})
        if self.proba:
            frame[[f"probability_{label}" for label in classes]] = predictor.predict_proba(table)
        if self.reasons:
            found = reasons(self.model, rows.table, self.reasons)
            frame["points"] = predictor.totals(table)[:, 0]
            for rank in range(1, self.reasons + 1):
                own = found[found["rank"] == rank].set_index("row")
                frame[f"reason_{rank}"], frame[f"points_lost_{rank}"] = (
                    own["reason"],
                    own["points_lost"].round(2),
                )
        for position, (name, cells) in enumerate(rows.kept.items()):
            frame.insert(position, f"{name}_kept" if name in frame else name, cells.array)
        return frame

    def _score(self, predicted: Any, rows: NewRows) -> None:
        labelled = pd.notna(rows.labels)
        labels, predicted = np.asarray(rows.labels)[labelled], predicted[labelled]
        weights = np.ones(len(labels)) if rows.weights is None else rows.weights[labelled]
        if classes := self.model.classes:
            found = pd.unique(labels)
            self._any_class |= any(label in classes for label in found)
            if len(self._strange) < _LABELS_KEPT:
                self._strange |= dict.fromkeys(label for label in found if label not in classes)
        outcomes = labels == predicted if classes else np.abs(labels - predicted)
        self._totals += len(labels), weights.sum(), np.sum(weights * outcomes)

    def finish(self, data: Path) -> str | None:
        """Gives the warnings, and returns a line on how good the predictions were, if that is known."""
        if complaint := strange_labels(self._strange, self.model.classes):
            warn(f"{data}: {complaint}")
        rows, weight, total = self._totals
        if not weight or (self.model.classes and not self._any_class):
            return None
        share = total / weight
        figure = f"Accuracy {share:.1%}" if self.model.classes else f"Mean absolute error {share:,.6g}"
        return f"{figure} on {rows:.0f} labelled rows."
