"""scikit-learn's random forest as a baseline that takes raw tables."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from rulewright.data import Attribute, Floats, Table
from rulewright.data.frames import as_matrix, conform_table, has_names, infer_table
from rulewright.hooks.parameters import Count, Seed

# An attribute with more categories than this goes in as codes, which trees can still split.
_MAX_ONE_HOT = 100


class ForestClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """scikit-learn's random forest, with nominal attributes one-hot encoded."""

    def __init__(
        self,
        *,
        n_estimators: Count = 100,
        max_depth: Count | None = None,
        min_samples_leaf: Count = 1,
        n_jobs: int | None = None,
        random_state: Seed | None = 0,
    ) -> None:
        self.n_estimators = n_estimators
        self.max_depth = max_depth
        self.min_samples_leaf = min_samples_leaf
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        table = infer_table(X)
        self.attributes_, self.named_ = table.attributes, has_names(X)
        from sklearn.ensemble import (
            RandomForestClassifier,
        )  # slow to import, and every fit lists the learners

        self.forest_ = RandomForestClassifier(**self.get_params()).fit(
            one_hot(table, self.attributes_), y, sample_weight
        )
        self.classes_ = self.forest_.classes_
        return self

    def predict_proba(self, X: Any) -> Floats:
        check_is_fitted(self)
        X = as_matrix(X)
        names = {attribute.name for attribute in self.attributes_}
        table = conform_table(X, self.attributes_, names, by_name=self.named_ and has_names(X))
        return np.asarray(self.forest_.predict_proba(one_hot(table, self.attributes_)))

    def predict(self, X: Any) -> NDArray[Any]:
        best = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[best])


def one_hot(table: Table, attributes: Sequence[Attribute]) -> NDArray[np.float32]:
    """The table as scikit-learn's trees take it."""
    columns = []
    for attribute in attributes:
        cells = table.column(attribute.name)
        if attribute.values and len(attribute.values) <= _MAX_ONE_HOT:
            columns += [cells == code for code in range(len(attribute.values))]
        else:
            columns.append(cells)
    largest = float(np.finfo(np.float32).max) / 1e6  # their sums must fit as well
    return np.clip(np.array(columns, dtype=np.float64), -largest, largest).astype(np.float32).T
