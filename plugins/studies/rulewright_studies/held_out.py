"""A fit's predictions on its test rows, kept so that any of scikit-learn's scorers can judge them later."""

import base64
import io
import warnings
import zipfile
import zlib
from collections.abc import Sequence
from functools import cache
from typing import Any, Self

import attrs
import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import get_scorer

from rulewright.data import Floats, Integers, Mask, Value
from rulewright.data.targets import class_codes
from rulewright.data.values import match_values
from rulewright.errors import DataError
from rulewright_engine.evaluation.fitting import inputs_for, predict_dataset
from rulewright_outcomes.survival.measures import concordance
from rulewright_studies.evaluation import Sides

#: Harrell's C, for which scikit-learn has no scorer.
CONCORDANCE = "concordance"


@attrs.frozen(eq=False)
class HeldOut:
    """`labels` and `predicted` index `classes`, or with no classes are numbers.

    `probabilities` has a column for each class; a learner that gives none may give `decisions`.
    """

    classes: Sequence[Value]
    labels: NDArray[Any]
    predicted: NDArray[Any]
    probabilities: Floats | None = None
    decisions: Floats | None = None
    weights: Floats | None = None
    rows: Integers | None = None
    #: With these, the labels are times, and a higher prediction means an earlier event.
    events: Mask | None = None

    @classmethod
    def of(cls, fitted: Any, sides: Sides) -> Self:
        found = predict_dataset(fitted, sides.test)
        by_row: dict[str, Any] = {"weights": found.weights, "rows": sides.rows}
        if not found.classes:
            predicted = found.predicted.astype(np.float64) * found.inputs.get("exposure", 1)
            return cls((), sides.test.labels, predicted, **by_row, events=found.inputs.get("events"))
        trained = class_codes(sides.train.y, found.classes)[1]
        labels, classes = class_codes(found.labels, trained)
        predicted, classes = class_codes(found.predicted, classes)
        if found.probabilities is not None:
            by_row["probabilities"] = np.pad(
                found.probabilities, [(0, 0), (0, len(classes) - len(found.classes))]
            )
        elif hasattr(fitted, "decision_function") and len(classes) == len(found.classes):
            by_row["decisions"] = np.asarray(fitted.decision_function(inputs_for(fitted, sides.test)))
        return cls(classes, labels, predicted, **by_row)

    def dump(self) -> dict[str, Any]:
        """As JSON data. The arrays are a NumPy .npz file in Base64, several times smaller than lists."""
        fields = attrs.asdict(self, recurse=False)
        file = io.BytesIO()
        arrays: dict[str, Any] = {name: v for name, v in fields.items() if isinstance(v, np.ndarray)}
        np.savez_compressed(file, **arrays)
        return {"classes": self.classes, "arrays": base64.b64encode(file.getvalue()).decode()}

    @classmethod
    def restore(cls, stored: dict[str, Any]) -> Self:
        with np.load(io.BytesIO(base64.b64decode(stored["arrays"])), allow_pickle=False) as arrays:
            return cls(stored["classes"], **arrays)

    @classmethod
    def is_whole(cls, stored: Any) -> bool:
        try:
            cls.restore(stored)
        except (TypeError, KeyError, ValueError, OSError, EOFError, zipfile.BadZipFile, zlib.error):
            return False
        return True

    def to_frame(self) -> pd.DataFrame:
        names = np.array(self.classes, dtype=object)
        columns = {
            "row": self.rows,
            "true": names[self.labels] if self.classes else self.labels,
            "predicted": names[self.predicted] if self.classes else self.predicted,
        }
        if self.events is not None:
            columns["event"] = self.events
        if self.weights is not None:
            columns["weight"] = self.weights
        if self.probabilities is not None:
            columns |= {f"p({label})": p for label, p in zip(self.classes, self.probabilities.T, strict=True)}
        return pd.DataFrame(columns)

    def score(self, metric: str, positive: Sequence[Value] = ()) -> float:
        """Raises a `DataError` if the metric is not defined here."""
        if (metric == CONCORDANCE) != (self.events is not None):
            raise DataError(f"{CONCORDANCE} is the one metric for times to an event")
        if self.events is not None:
            return concordance(self.labels, self.events, self.predicted, self.weights)
        held_out = self._with_positive_last(positive) if len(self.classes) == 2 else self
        try:
            return held_out._score(metric)
        except DataError:
            absent = np.setdiff1d(np.arange(len(self.classes)), held_out.labels)
            if not len(absent) or self.probabilities is None:
                raise
            # Log loss and its like want to see each class. A row without weight changes nothing else.
            return held_out._with_weightless(absent)._score(metric)

    def _score(self, metric: str) -> float:
        replay = _ClassReplay(self) if self.classes else _NumberReplay(self)
        weighted = {} if self.weights is None else {"sample_weight": self.weights}
        try:
            with warnings.catch_warnings(action="ignore"):  # of a class that is never predicted
                score = float(_scorer(metric)(replay, self.labels, self.labels, **weighted))
        except AttributeError as error:
            raise DataError("the learner gives no probabilities") from error
        except (ValueError, TypeError) as error:
            raise DataError(str(error).partition("\n")[0].rstrip(".")) from error
        if not np.isfinite(score):
            raise DataError("a test fold lacks a class" if self.classes else "a test fold has too few rows")
        return score

    def _with_positive_last(self, positive: Sequence[Value]) -> Self:
        if positive_place(self.classes, positive) == 1:
            return self
        return attrs.evolve(
            self,
            classes=self.classes[::-1],
            labels=1 - self.labels,
            predicted=1 - self.predicted,
            probabilities=None if self.probabilities is None else self.probabilities[:, ::-1],
            decisions=None if self.decisions is None else -self.decisions,
        )

    def _with_weightless(self, labels: Integers) -> Self:
        assert self.probabilities is not None
        return attrs.evolve(
            self,
            labels=np.r_[self.labels, labels],
            predicted=np.r_[self.predicted, labels],
            probabilities=np.r_[self.probabilities, np.eye(len(self.classes))[labels]],
            weights=np.r_[np.ones(len(self.labels)) if self.weights is None else self.weights, 0 * labels],
        )


def positive_place(classes: Sequence[Value], positive: Sequence[Value]) -> int:
    """Of two classes, the one among `positive`, or else the last in sorted order, as in scikit-learn."""
    named = [place for place in match_values(positive, classes) if place is not None]
    return (
        named[0]
        if named
        else max((0, 1), key=lambda place: (isinstance(classes[place], str), classes[place]))
    )


def is_for_numbers(metric: str) -> bool:
    if metric == CONCORDANCE:
        return True
    numbers = np.array([0.5, 1.25, 2.5])
    try:
        with warnings.catch_warnings(action="error", category=UserWarning):  # clustering metrics only warn
            _scorer(metric)(_NumberReplay(HeldOut((), numbers, numbers)), numbers, numbers)
    except (ValueError, AttributeError, UserWarning):
        return False
    return True


_scorer = cache(get_scorer)


class _NumberReplay(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """A scorer asks an estimator. These answer with what was kept."""

    def __init__(self, held_out: HeldOut) -> None:
        self.held_out = held_out

    def predict(self, X: Any) -> Any:
        return self.held_out.predicted


class _ClassReplay(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    def __init__(self, held_out: HeldOut) -> None:
        self.held_out, self.classes_ = held_out, np.arange(len(held_out.classes))
        for name, answer in [
            ("predict_proba", held_out.probabilities),
            ("decision_function", held_out.decisions),
        ]:
            if answer is not None:
                method = lambda X, answer=answer: answer  # noqa: E731
                method.__name__ = name
                setattr(self, name, method)

    def predict(self, X: Any) -> Any:
        return self.held_out.predicted
