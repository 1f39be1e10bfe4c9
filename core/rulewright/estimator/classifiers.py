"""What classifiers, regressors and lists add to the base."""

from __future__ import annotations

from typing import Any, Self, cast

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin, RegressorMixin

from rulewright.data import Floats, Integers
from rulewright.data.metrics import accuracy
from rulewright.data.targets import read_labels, read_numbers, read_weights
from rulewright.errors import DataError
from rulewright.estimator.base import RuleEstimator
from rulewright.models import Rule, RuleList
from rulewright.models.first_match import FirstMatch
from rulewright.models.recounting import read_classes, recounted

MAX_CLASSES = 1000


class RuleClassifier(ClassifierMixin, RuleEstimator):  # type: ignore[misc]
    def predict(self, X: Any) -> NDArray[Any]:
        table = self._table(X)
        return np.asarray(self.classes_[self.model_.predictor.predict(table)])

    def predict_proba(self, X: Any) -> Floats:
        table = self._table(X)
        return self.model_.predictor.predict_proba(table)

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
    def predict(self, X: Any) -> Floats:
        table = self._table(X)
        return self.model_.predictor.predict(table)

    def _read_target(self, y: Any, n_rows: int) -> tuple[NDArray[Any], NDArray[Any]]:
        return read_numbers(y, n_rows), np.empty(0)


class FirstMatchClassifier(RuleClassifier):
    """Its `_learn` gives a `RuleList` or a `RuleSet`."""

    @property
    def default_rule_(self) -> Rule:
        return cast(FirstMatch, self._fitted().predictor).default

    def apply(self, X: Any) -> Integers:
        """The index of the first rule that covers each row, or -1 for the default."""
        table = self._table(X)
        return cast(FirstMatch, self.model_.predictor).apply(table)


class ListClassifier(FirstMatchClassifier):
    """Its `_learn` gives a `RuleList`."""

    @property
    def rule_list_(self) -> RuleList:
        return cast(RuleList, self._fitted().predictor)

    def recount(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """A copy with the same rules, and their evidence counted on these rows.

        Nothing corrects for a search here, so use rows that played no part in choosing the rules.
        """
        model = recounted(self._fitted(), self._table(X), y, sample_weight)
        twin = object.__new__(type(self))
        twin.__dict__.update(vars(self))
        classes = self.classes_ if model.classes == self.model_.classes else None
        return twin._adopt(model, classes)
