"""Predictions for a file that comes in parts, and what is said of them all at its end."""

from pathlib import Path
from typing import Any

import attrs
import numpy as np
import pandas as pd

from rulewright.data.frames import Unseen
from rulewright.errors import RulewrightError, warn
from rulewright.models.model import Model, class_array
from rulewright_formats.prediction import NewRows, strange_labels

_LABELS_KEPT = 6


@attrs.define
class Predicting:
    """Call `frame` for each part, and then `finish`."""

    model: Model
    explain: bool
    proba: bool
    _unseen: Unseen = attrs.field(factory=Unseen, init=False)
    _strange: dict[Any, None] = attrs.field(factory=dict, init=False)
    _any_class: bool = attrs.field(default=False, init=False)
    #: Of the labelled rows: their number, their weight, and the weighted hits or absolute errors.
    _totals: Any = attrs.field(factory=lambda: np.zeros(3), init=False)

    def __attrs_post_init__(self) -> None:
        if self.proba and not self.model.classes:
            raise RulewrightError("--proba needs classes, and this model predicts a number.")

    def frame(self, rows: NewRows) -> pd.DataFrame:
        predictor, classes = self.model.predictor, self.model.classes
        if self.model.columns != "partial":
            self._unseen.count(rows.table, self.model.attributes)
        predicted = predictor.predict(rows.table)
        predicted = class_array(classes)[predicted] if classes else predicted
        if rows.labels is not None:
            self._score(predicted, rows)
        frame = (
            predictor.explain(rows.table, None) if self.explain else pd.DataFrame({"prediction": predicted})
        )
        if self.proba:
            names = [f"probability_{label}" for label in classes]
            frame[names] = predictor.predict_proba(rows.table)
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
        self._unseen.report()
        if complaint := strange_labels(self._strange, self.model.classes):
            warn(f"{data}: {complaint}")
        rows, weight, total = self._totals
        if not weight or (self.model.classes and not self._any_class):
            return None
        share = total / weight
        figure = f"Accuracy {share:.1%}" if self.model.classes else f"Mean absolute error {share:,.6g}"
        return f"{figure} on {rows:.0f} labelled rows."
