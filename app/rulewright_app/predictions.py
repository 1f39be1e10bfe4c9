"""Predictions for a file that comes in parts, and what is said of them all at its end."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import attrs
import numpy as np
import pandas as pd

from rulewright.data import Table
from rulewright.errors import RulewrightError, warn
from rulewright.models.model import Model, class_array
from rulewright.outcomes import Predictions, outcome_of
from rulewright_engine.scorecards.reasons import reason_plan, reasons, risk_scorecard
from rulewright_formats.prediction import NewRows, strange_labels
from rulewright_formats.totals import has_grand_total

_LABELS_KEPT = 6
# A sorted file may begin with rows that look wrong. So many are held back for later ones to clear them.
_MAX_HELD_BACK = 1_000_000


@attrs.define
class StreamedPrediction:
    """Predicts the parts of one file. Take all `frames`, and then call `finish`.

    `explain`, `proba`, `reasons`, `force` and `all_rows` are the options of the command `predict`.
    """

    model: Model
    explain: bool
    proba: bool
    reasons: int = 0
    force: bool = False
    all_rows: bool = False
    _unknown_labels: dict[Any, None] = attrs.field(factory=dict, init=False)
    _has_known_label: bool = attrs.field(default=False, init=False)
    #: Of the labelled rows: their number, their weight, and their weighted scores.
    _totals: Any = attrs.field(factory=lambda: np.zeros(3), init=False)
    #: What `has_grand_total` takes, for the numeric labels of each part and sign.
    _label_sums: list[Any] = attrs.field(factory=list, init=False)

    def __attrs_post_init__(self) -> None:
        if self.proba:
            if not self.model.classes:
                raise RulewrightError("--proba needs classes, and this model predicts a number.")
            self.model.predictor.need_probabilities()
        if self.reasons:
            reason_plan(self.model)  # refuses a model that has no reasons, before any row is read

    def frames(self, parts: Iterable[NewRows]) -> Iterator[pd.DataFrame]:
        """Yield the output for each part. Nothing comes out of a batch that is refused."""
        batch = self.model.batch_check()
        held_back = []
        for rows in parts:
            batch.add(rows.table)
            held_back.append(self._frame(rows))
            if self.force or not batch.would_refuse:
                yield from held_back
                held_back = []
            elif sum(map(len, held_back)) > _MAX_HELD_BACK:
                break
        batch.finish(self.force)

    def finish(self, data: Path) -> str | None:
        """Give the warnings, and return a line on how good the predictions were, if that is known."""
        if complaint := strange_labels(self._unknown_labels, self.model.classes):
            warn(f"{data}: {complaint}")
        n_rows, weight, total = self._totals
        if not weight or (self.model.classes and not self._has_known_label):
            return None
        if self._label_sums and has_grand_total(*np.array(self._label_sums).T):
            warn(f"{data}: a row is the total of the others, so the predictions are not scored. Use `score`.")
            return None
        score = outcome_of(self.model.predictor).mean_score_format.format(total / weight)
        return f"{score} on {n_rows:.0f} labelled rows{'' if weight == n_rows else ', by their weights'}."

    def _frame(self, rows: NewRows) -> pd.DataFrame:
        predictor = self.model.predictor
        table = self.model.table(rows.table)
        predicted = predictor.predict(table)
        if predictor.classes:
            predicted = class_array(predictor.classes)[predicted]
        if rows.labels is not None:
            self._score(
                Predictions(np.asarray(rows.labels), predicted, weights=rows.weights, inputs=rows.inputs)
            )
        frame = predictor.explain(table) if self.explain else pd.DataFrame({"prediction": predicted})
        if self.proba:
            frame[[f"probability_{label}" for label in predictor.classes]] = predictor.predict_proba(table)
        if self.reasons:
            frame["points"] = risk_scorecard(self.model).totals(table)[:, 0]
            self._add_reasons(frame, rows.table)
        for position, (name, cells) in enumerate(rows.kept.items()):
            frame.insert(position, f"{name}_kept" if name in frame else name, cells.array)
        return frame

    def _add_reasons(self, frame: pd.DataFrame, cells: Table) -> None:
        all_reasons = reasons(self.model, cells, self.reasons)
        for rank in range(1, self.reasons + 1):
            at_rank = all_reasons[all_reasons["rank"] == rank].set_index("row")
            frame[f"reason_{rank}"] = at_rank["reason"]
            frame[f"points_lost_{rank}"] = at_rank["points_lost"].round(2)

    def _score(self, predictions: Predictions) -> None:
        labelled = predictions.take(pd.notna(predictions.labels))
        if classes := self.model.classes:
            labels = pd.unique(labelled.labels)
            self._has_known_label |= any(label in classes for label in labels)
            if len(self._unknown_labels) < _LABELS_KEPT:
                self._unknown_labels |= dict.fromkeys(label for label in labels if label not in classes)
        elif not self.all_rows:
            labels = labelled.labels
            for group in (labels[labels > 0], labels[labels < 0]):
                self._label_sums.append((np.abs(group).max(initial=0), group.sum(), len(group)))
        outcome = outcome_of(self.model.predictor)
        if not outcome.needed_inputs(self.model.predictor).issubset(labelled.inputs):
            return  # predicting needs no per-row input, so its lack is no error here
        scores = outcome.row_scores(labelled)
        if scores is not None:
            weights = labelled.case_weights
            self._totals += len(scores), weights.sum(), weights @ scores
