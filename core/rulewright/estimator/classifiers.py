"""What classifiers, regressors and lists add to the base."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin, RegressorMixin

from rulewright.data import Floats, Integers
from rulewright.data.metrics import accuracy
from rulewright.data.targets import read_labels, read_numbers, read_weights
from rulewright.errors import DataError
from rulewright.estimator.base import RuleEstimator
from rulewright.models import Predictor, Rule
from rulewright.models.recounting import read_classes

MAX_CLASSES = 1000


class RuleClassifier(ClassifierMixin, RuleEstimator):  # type: ignore[misc]
    def predict(self, X: Any, *, force: bool = False) -> NDArray[Any]:
        """Each row's class. A batch that is plainly not what the model learnt is refused, unless it is forced."""
        predictor, table = self._read(X, force)
        return np.asarray(self.classes_[predictor.predict(table)])

    def predict_proba(self, X: Any, *, force: bool = False) -> Floats:
        """Rows by classes, in the order of `classes_`."""
        predictor, table = self._read(X, force)
        return predictor.predict_proba(table)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Accuracy. The label "1" of a model from a file matches the number 1."""
        predicted = self.predict(X)
        labels, classes = read_labels(y, len(predicted))
        read_classes(classes, len(classes), self.model_.classes)  # warns of labels that are no class
        truth = np.append(classes.astype(object), np.array([None]))[labels]
        return accuracy(predicted, truth, read_weights(sample_weight, len(predicted)))

    def _read_target(self, y: Any, n_rows: int) -> tuple[NDArray[Any], NDArray[Any]]:
        labels, classes = read_labels(y, n_rows)
        if len(classes) > MAX_CLASSES:
            raise DataError(
                f"The target has {len(classes):,} classes, more than the limit of {MAX_CLASSES:,}. For a number, "
                "such as a price, use ScorecardRegressor."
            )
        if not len(classes):
            raise DataError("No row has both a label and a weight above zero")
        return labels, classes


class RuleRegressor(RegressorMixin, RuleEstimator):  # type: ignore[misc]
    def predict(self, X: Any, *, force: bool = False) -> Floats:
        """Each row's number. A batch that is plainly not what the model learnt is refused, unless it is forced."""
        predictor, table = self._read(X, force)
        return predictor.predict(table)

    def _read_target(self, y: Any, n_rows: int) -> tuple[NDArray[Any], NDArray[Any]]:
        return read_numbers(y, n_rows), np.empty(0)


class ListClassifier(RuleClassifier):
    """Its `_learn` gives rules of which the first that matches decides, such as a `RuleList`."""

    @property
    def default_rule_(self) -> Rule:
        return self._fitted().predictor.default

    @property
    def rule_list_(self) -> Predictor:
        return self._fitted().predictor

    def apply(self, X: Any, *, force: bool = False) -> Integers:
        """The index of the first rule that covers each row, or -1 for the default."""
        predictor, table = self._read(X, force)
        return predictor.apply(table)
