"""scikit-learn's random forest as a baseline that takes raw tables."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from rulewright.data import Table
from rulewright.data.frames import as_matrix, conform_table, has_names, infer_table
from rulewright.hooks.parameters import Count, Seed

# An attribute with more categories than this goes in as codes, which trees can still split.
_MAX_ONE_HOT = 100


class ForestClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """scikit-learn's random forest, with nominal attributes one-hot encoded.

    Parameters
    ----------
    n_estimators : int, default=100
        The number of trees.
    max_depth : int, optional
        The most tests on a path. By default there is no limit.
    min_samples_leaf : int, default=1
        The fewest rows in a leaf.
    n_jobs : int, optional
        The number of threads.
    random_state : int or None, default=0
        The seed of all draws.

    Attributes
    ----------
    forest_ : RandomForestClassifier
        The fitted forest.
    classes_ : ndarray
        The classes.
    attributes_ : tuple of Attribute
        The columns of the training table, with their types.
    named_ : bool
        Whether those columns had names, by which the columns of new data are then found.
    """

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
        """Grow the trees.

        Parameters
        ----------
        X : DataFrame or array of shape (rows, columns)
            The cases. Text, categories and missing values need no preparation.
        y : array-like of shape (rows,)
            The classes.
        sample_weight : array-like of shape (rows,), optional
            The rows' weights.

        Returns
        -------
        self
            The fitted estimator.
        """
        # This is slow to import, and every fit of any learner loads this module.
        from sklearn.ensemble import RandomForestClassifier

        table = infer_table(X)
        self.attributes_ = table.attributes
        self.named_ = has_names(X)
        self.forest_ = RandomForestClassifier(**self.get_params()).fit(self._encode(table), y, sample_weight)
        self.classes_ = self.forest_.classes_
        return self

    def predict_proba(self, X: Any) -> Any:
        """Estimate the probability of each class.

        Parameters
        ----------
        X : DataFrame or array of shape (rows, columns)
            The cases. Text, categories and missing values need no preparation.

        Returns
        -------
        ndarray of shape (rows, classes)
            The mean of the trees' probabilities, in the order of `classes_`.
        """
        check_is_fitted(self)
        X = as_matrix(X)
        names = {attribute.name for attribute in self.attributes_}
        table = conform_table(X, self.attributes_, names, by_name=self.named_ and has_names(X))
        return self.forest_.predict_proba(self._encode(table))

    def predict(self, X: Any) -> Any:
        """Predict the class of each case.

        Parameters
        ----------
        X : DataFrame or array of shape (rows, columns)
            The cases. Text, categories and missing values need no preparation.

        Returns
        -------
        ndarray of shape (rows,)
            The most probable classes.
        """
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def _encode(self, table: Table) -> Any:
        """Give the table as scikit-learn's trees take it: as numbers in single precision."""
        columns = []
        for attribute in self.attributes_:
            values = table.column(attribute.name)
            if attribute.values and len(attribute.values) <= _MAX_ONE_HOT:
                columns += [values == code for code in range(len(attribute.values))]
            else:
                columns.append(values)
        largest = float(np.finfo(np.float32).max) / 1e6  # their sums must fit as well
        return np.array(columns, np.float64).clip(-largest, largest).astype(np.float32).T
