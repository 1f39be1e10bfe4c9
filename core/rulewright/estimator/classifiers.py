"""What classifiers, regressors and lists add to the base."""

from __future__ import annotations

from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin, RegressorMixin

from rulewright.data import Floats, Integers
from rulewright.data.targets import read_known_labels, read_labels, read_numbers
from rulewright.errors import DataError
from rulewright.estimator.base import RuleEstimator
from rulewright.estimator.databases import takes_databases
from rulewright.estimator.inputs import given_values, read_observed
from rulewright.models import Predictor, Rule, RuleList
from rulewright.outcomes import Observed, Predictions, outcome_of

MAX_CLASSES = 1000


class RuleClassifier(ClassifierMixin, RuleEstimator):  # type: ignore[misc]
    """The base of rule learners whose target holds classes. A subclass provides what `RuleEstimator` asks for.

    Attributes
    ----------
    classes_ : ndarray
        The classes, sorted.
    """

    @takes_databases
    def predict(self, X: Any, *, force: bool = False) -> NDArray[Any]:
        """Predict each row's class.

        Parameters
        ----------
        X : DataFrame, array or dict
            The cases. Columns match by name where both sides have names, and else by position.
        force : bool, default=False
            Go on although a tested column looks misread: it has doubtful gaps, or is on another scale.

        Returns
        -------
        ndarray of shape (rows,)
            One of `classes_` for each row.
        """
        predictor, table = self._read(X, force)
        return np.asarray(self.classes_[predictor.predict(table)])

    @takes_databases
    def predict_proba(self, X: Any, *, force: bool = False) -> Floats:
        """Give each row's probability of each class.

        Parameters
        ----------
        X : DataFrame, array or dict
            The cases.
        force : bool, default=False
            Go on although a tested column looks misread: it has doubtful gaps, or is on another scale.

        Returns
        -------
        ndarray of shape (rows, classes)
            The probabilities, in the order of `classes_`.
        """
        predictor, table = self._read(X, force)
        return predictor.predict_proba(table)

    @takes_databases
    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Measure the accuracy.

        Parameters
        ----------
        X : DataFrame, array or dict
            The cases.
        y : array-like
            Their classes. The label "1" of a model from a file matches the number 1.
        sample_weight : array-like or str, optional
            Their weights, or the name of the column that has them.

        Returns
        -------
        float
            The weighted share of right predictions among the rows that have a label.
        """
        predictor, table = self._read(X, force=False)
        labels = read_known_labels(y, len(table), predictor.classes)
        sample_weight = given_values(X, sample_weight, "sample_weight")
        weights = Observed.read(y, sample_weight, {}, len(table)).weights * (labels >= 0)
        if not weights.any():
            raise DataError("no row has both a label and a weight above zero")
        return float(np.average(predictor.predict(table) == labels, weights=weights))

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
    """The base of rule learners whose target is a number. A subclass provides what `RuleEstimator` asks for."""

    @takes_databases
    def predict(self, X: Any, *, force: bool = False) -> Floats:
        """Predict each row's number.

        Parameters
        ----------
        X : DataFrame, array or dict
            The cases. Columns match by name where both sides have names, and else by position.
        force : bool, default=False
            Go on although a tested column looks misread: it has doubtful gaps, or is on another scale.

        Returns
        -------
        ndarray of shape (rows,)
            The estimates. Those of a tariff with exposure are for one unit of it.
        """
        predictor, table = self._read(X, force)
        return predictor.predict(table)

    @takes_databases
    def score(self, X: Any, y: Any, sample_weight: Any = None, **by_row: Any) -> float:
        """Measure the predictions as the model's outcome kind does, which by default is by R².

        Parameters
        ----------
        X : DataFrame, array or dict
            The cases.
        y : array-like of shape (rows,)
            Their true values.
        sample_weight : array-like or str, optional
            Their weights, or the name of the column that has them.
        **by_row : array-like or str
            The per-row inputs that `fit` takes. By default they are the columns of the fit.

        Returns
        -------
        float
            The share of the variance, or of the deviance, that the model explains.
        """
        predicted = self.predict(X)
        observed = read_observed(self.model_, X, y, sample_weight, by_row)
        labels = read_numbers(y, len(predicted))
        predictions = Predictions(labels, predicted, weights=observed.weights, inputs=observed.inputs)
        evaluation: Any = outcome_of(self.model_.predictor).evaluate(predictions, self.model_, None)
        return float(evaluation.explained()[0])


class ListEstimator(RuleEstimator):
    """The base of learners in which the first rule that matches decides."""

    @property
    def default_rule_(self) -> Rule:
        """The rule for the rows that no other rule covers."""
        return self._fitted().predictor.default

    @property
    def rule_list_(self) -> Predictor:
        """The rules and their default, as one value."""
        return self._fitted().predictor

    @takes_databases
    def apply(self, X: Any, *, force: bool = False) -> Integers:
        """Find the rule that decides each row.

        Parameters
        ----------
        X : DataFrame, array or dict
            The cases.
        force : bool, default=False
            Go on although a tested column looks misread: it has doubtful gaps, or is on another scale.

        Returns
        -------
        ndarray of shape (rows,)
            The index in `rules_` of the first rule that matches, or -1 for the default.
        """
        predictor, table = self._read(X, force)
        return predictor.bodies.first_match(table)


class ListClassifier(RuleClassifier, ListEstimator):
    """The base of classifiers in which the first rule that matches decides. `_learn` may return a `RuleList`."""

    def _predictor_of_release_1(self, state: dict[str, Any]) -> Predictor:
        old = state.pop("rule_list_")
        rule_list: Any = RuleList(old.rules, old.default, old.classes)
        weights = getattr(old, "class_weights", None)
        return attrs.evolve(rule_list, class_weights=weights and list(map(float, weights)))  # type: ignore[no-any-return]
