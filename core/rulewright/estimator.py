"""The base of all rule classifiers: data in, parameters checked, models saved."""

from __future__ import annotations

from abc import ABCMeta, abstractmethod
from collections.abc import Iterable
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from rulewright.conditions import Condition
from rulewright.data import Attribute, Table, Value
from rulewright.data.frames import (
    as_matrix,
    conform_table,
    has_names,
    infer_table,
    plain_value,
    report_unseen,
)
from rulewright.data.metrics import accuracy
from rulewright.data.targets import read_labels, read_weights
from rulewright.errors import DataError
from rulewright.files import PathLike, write_text
from rulewright.models import storage
from rulewright.parameters import Seed, check_settings, parameters_of
from rulewright.search import Examples
from rulewright.threads import Threads

RandomSeed = Seed | np.random.RandomState | np.random.Generator | None


class RuleClassifier(ClassifierMixin, BaseEstimator, metaclass=ABCMeta):  # type: ignore[misc]
    """A scikit-learn classifier that takes raw tables and whose model is rules."""

    #: The registered learner that loads this class's model files.
    learner_name: ClassVar[str]

    attributes_: tuple[Attribute, ...]
    classes_: NDArray[Any]
    target_name_: str
    #: False for a list read from text, which knows only the columns and categories that it tests.
    _knows_training_data = True

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learns from an array or a DataFrame. A row of weight 2 counts as two rows."""
        self.check_parameters()
        table = infer_table(X)
        examples, classes = read_examples(table, y, sample_weight)
        name = getattr(y, "name", None)
        before = dict(vars(self))
        try:
            self._describe_data(
                table.attributes, classes, name if isinstance(name, str) else "class", has_names(X)
            )
            self._learn(examples)
        except BaseException:  # old rules with new classes would predict nonsense
            self.__dict__ = before
            raise
        return self

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Accuracy. The label "1" of a model from a file matches the number 1."""
        predicted = self.predict(X)
        labels, classes = read_labels(y, len(predicted))
        truth = np.append(classes.astype(object), np.array([None]))[labels]
        return accuracy(predicted, truth, read_weights(sample_weight, len(predicted)))

    def check_parameters(self) -> None:
        """Raises an error for a wrong parameter, without any fitting."""
        check_settings(type(self).__name__, parameters_of(type(self)), self._settings())
        Threads.check(getattr(self, "n_jobs", None))

    def needed_attributes(self) -> list[str]:
        """The names of the columns that the rules test."""
        check_is_fitted(self)
        return list(dict.fromkeys(a.name for condition in self._conditions() for a in condition.attributes()))

    def to_json(self) -> str:
        check_is_fitted(self)
        return storage.model_text(self)

    def save(self, path: PathLike) -> None:
        """Writes the model as JSON, which `load_model` reads."""
        write_text(path, self.to_json())

    @abstractmethod
    def size(self) -> tuple[int, int]:
        """The numbers of rules and of conditions."""

    @abstractmethod
    def to_frame(self) -> pd.DataFrame: ...

    @abstractmethod
    def to_sql(self) -> str: ...

    @abstractmethod
    def explain(self, X: Any) -> pd.DataFrame: ...

    @abstractmethod
    def _learn(self, examples: Examples) -> None: ...

    @abstractmethod
    def _conditions(self) -> Iterable[Condition]: ...

    @abstractmethod
    def _text(self) -> str: ...

    @abstractmethod
    def _html(self) -> str: ...

    @abstractmethod
    def _dump(self) -> dict[str, Any]:
        """What was learned, as JSON data."""

    @abstractmethod
    def _restore(self, stored: dict[str, Any]) -> None:
        """The reverse of `_dump`. Raises a ValueError on damaged data."""

    def _settings(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in parameters_of(type(self))}

    def _describe_data(
        self, attributes: tuple[Attribute, ...], classes: NDArray[Any], target: str, named: bool
    ) -> None:
        self.attributes_, self.classes_, self.target_name_ = attributes, classes, target
        self.n_features_in_ = len(attributes)
        for leftover in {"_knows_training_data", "feature_names_in_"} & set(vars(self)):
            delattr(self, leftover)
        if named:
            self.feature_names_in_ = np.array([attribute.name for attribute in attributes], dtype=object)

    def _class_values(self) -> tuple[Value, ...]:
        return tuple(map(plain_value, self.classes_))

    def _table(self, X: Any) -> Table:
        """`X`, ready for the rules. Columns match by name where both sides have names, else by position."""
        needed = set(self.needed_attributes())
        X = as_matrix(X)
        named = hasattr(self, "feature_names_in_")
        if not self._knows_training_data:
            return conform_table(
                X if has_names(X) else pd.DataFrame(X), self.attributes_, needed, by_name=True
            )
        by_name = isinstance(X, Table) or (named and has_names(X))
        if not by_name and X.shape[1] != self.n_features_in_:
            raise DataError(
                f"X has {X.shape[1]} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input"
            )
        table = conform_table(X, self.attributes_, needed, by_name)
        report_unseen(table, self.attributes_)
        return table

    def __str__(self) -> str:
        return self._text() if self.__sklearn_is_fitted__() else repr(self)

    def _repr_html_(self) -> str:
        return self._html() if self.__sklearn_is_fitted__() else str(super()._repr_html_())

    def _repr_mimebundle_(self, **_: Any) -> dict[str, str]:
        return {"text/plain": str(self), "text/html": self._repr_html_()}

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "rules_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.string = True
        return tags


def make_rng(random_state: RandomSeed) -> np.random.Generator:
    if isinstance(random_state, np.random.RandomState):
        return np.random.default_rng(random_state.randint(2**32, dtype=np.uint32))
    return np.random.default_rng(random_state)


def read_examples(table: Table, y: Any, sample_weight: Any) -> tuple[Examples, NDArray[Any]]:
    """The examples to learn from, and their classes in sorted order."""
    labels, classes = read_labels(y, len(table))
    weights = read_weights(sample_weight, len(table))
    usable = labels >= 0 if weights is None else (labels >= 0) & (weights > 0)
    if not usable.any():
        raise DataError("No row has both a label and a weight above zero")
    examples = Examples(table, labels, len(classes), weights)
    if not usable.all():
        examples = examples.take(usable)
    if examples.weights is None:
        return examples, classes
    # Weights count as rows. Weights that average less than one, such as shares, would pass for tiny data.
    weights = examples.weights / min(1.0, examples.weights.mean())
    return Examples(
        examples.table, examples.labels, len(classes), None if np.allclose(weights, 1, 1e-12, 0) else weights
    ), classes
