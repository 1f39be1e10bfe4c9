"""The base of all rule learners: data in, parameters checked, a model out."""

from __future__ import annotations

import copy
import json
import os
from abc import ABCMeta, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar, Self, SupportsIndex

import attrs
import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from rulewright.components import ComponentBuilder, build, plain_setting, restored_setting, under
from rulewright.conditions import Condition
from rulewright.data import Attribute, Floats, Table
from rulewright.data.frames import as_matrix, has_names, infer_table
from rulewright.data.tables import RepeatsMeaning
from rulewright.data.targets import holds_durations, read_numbers, warn_of_doubtful_labels
from rulewright.data.values import plain_value
from rulewright.errors import ConfigError, ModelFileError
from rulewright.estimator.databases import takes_databases
from rulewright.estimator.engine import engine
from rulewright.estimator.fitting import Fitting, Pinned
from rulewright.estimator.inputs import read_examples, read_observed, usable_examples
from rulewright.hooks.parameters import parameters_of
from rulewright.hooks.registry import installed
from rulewright.hooks.specs import PROJECT
from rulewright.models import Model, Predictor, Rule, storage
from rulewright.models.fields import condition_types, dump_condition, restore_condition
from rulewright.models.model import ColumnMatching, class_array
from rulewright.runtime.files import PathLike, write_text
from rulewright.runtime.threads import Threads
from rulewright.search import Examples


class RuleEstimator(BaseEstimator, metaclass=ABCMeta):  # type: ignore[misc]
    """A scikit-learn estimator that takes raw tables, and whose fitted model prints, saves and exports.

    A subclass must set `learner_name` and provide `_learn`. Its constructor stores each parameter under the same
    name; they are checked against their annotations. The base reads the parameters `pinned`, `time_limit`,
    `n_jobs`, `estimate_precision`, `precision_estimator` and `repeats`, which have defaults here for a subclass that
    lacks them. Most learners subclass `RuleClassifier`, `ListClassifier` or `RuleRegressor`.

    `repeats` says how much evidence equal rows and weights are. With "observations" each row is one case, with
    "counts" each is as many cases as its weight, and with "copies" equal rows are one case. "auto" guesses.

    Attributes
    ----------
    model_ : Model
        The fitted model as an immutable value.
    n_features_in_ : int
        The number of columns at the fit.
    feature_names_in_ : ndarray of str
        Their names, if they had any.
    """

    #: The registered learner that loads this class's model files.
    learner_name: ClassVar[str]
    #: Printed rules of these kinds of model load as this learner.
    opens_printed: ClassVar[tuple[str, ...]] = ()

    pinned: Pinned = None
    time_limit: float | None = None
    n_jobs: int | None = None
    estimate_precision: bool = True
    precision_estimator: Any = "optimism"
    repeats: RepeatsMeaning = "auto"

    model_: Model

    # --- What a subclass provides

    @abstractmethod
    def _learn(self, examples: Examples, fitting: Fitting) -> Predictor:
        """Find the rules. If they come without evidence, the base counts it, and calls this again for trials."""

    def _read_target(self, y: Any, n_rows: int) -> tuple[NDArray[Any], NDArray[Any]]:
        """Give the labels and the classes that they index. By default the target is a number, with no classes."""
        return read_numbers(y, n_rows), np.empty(0)

    def _check_rows(self, examples: Examples) -> None:
        """Refuse bad rows. This sees all that were given, also unlabelled ones, so an error can name its row."""

    def _needed_columns(self, table: Table, fitting: Fitting) -> list[str]:
        """Give columns that must stay although they look like identifiers. Those of pinned rules always do."""
        return []

    def _fills_gaps(self) -> bool:
        """Tell whether a gap in a column that had none in training counts as a typical value."""
        return True

    def _predictor_of_release_1(self, state: dict[str, Any]) -> Predictor:
        """Take the rules out of the attributes that release 1 pickled."""
        raise NotImplementedError

    # --- Fitting

    @takes_databases
    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, times: Any = None) -> Self:
        """Learn rules.

        Parameters
        ----------
        X : DataFrame, array or dict of shape (rows, columns)
            The cases. Text, categories, dates and missing values need no preparation.
        y : array-like of shape (rows,)
            The target. Rows without one are left out, with a warning.
        sample_weight : array-like or str, optional
            A row of weight 2 counts as two rows in the fit and in the support.
        groups : array-like or str, optional
            Rows of one group, such as a customer, stay on one side of the learner's internal splits.
        times : array-like or str, optional
            When each row happened. The learner's internal splits then hold out the later rows.

        Returns
        -------
        self
            The fitted estimator.

        Notes
        -----
        `sample_weight`, `groups` and `times` each take an array with one value for each row, or the name of a column
        of `X`. Rules do not test such a column.
        """
        return self._fit(X, y, sample_weight=sample_weight, groups=groups, times=times)

    def _fit(self, X: Any, y: Any, **by_row: Any) -> Self:
        """Fit. A learner that takes a per-row input has a `fit` of its own, which passes that on here."""
        self.check_parameters()
        X = as_matrix(X)
        table = infer_table(X)
        labels, classes = self._read_target(y, len(table))
        warn_of_doubtful_labels(y, classes.tolist())
        by_row = {argument: values for argument, values in by_row.items() if values is not None}
        examples, input_columns = read_examples(table, labels, len(classes), by_row)
        self._check_rows(examples)
        examples = attrs.evolve(usable_examples(examples), repeats=self.repeats)

        # `read_dataset` leaves on its frames the options that it read the file with, for the model to remember.
        frame_attrs: Any = {"reading": X.reading} if isinstance(X, Table) else getattr(X, "attrs", {})
        reading = {**frame_attrs.get("reading", {}), **input_columns}
        if not len(classes) and holds_durations(y):
            reading["target_unit"] = "seconds"
        # These are columns that the user wants tested even if they look like identifiers.
        kept = [*reading.pop("keep", ()), *np.atleast_1d(frame_attrs.get("keep", ())).tolist()]
        target = y.name if isinstance(getattr(y, "name", None), str) else None
        fitting = Fitting(
            tuple(map(plain_value, classes)), time_limit=self.time_limit, reading=reading, target=target
        )
        fitting.pinned = engine().read_pinned(self.pinned, examples.table, fitting)
        examples = engine().blank_identifiers(
            examples, fitting, kept + self._needed_columns(examples.table, fitting)
        )

        predictor = self._learn(examples, fitting)
        if not predictor.has_evidence:
            estimator = self._build_precision_estimator() if self.estimate_precision else None
            learn_trial = copy.copy(self)._learn  # so that a trial sets no attribute of this estimator
            predictor = engine().add_evidence(predictor, examples, fitting, learn_trial, estimator)

        target = target or ("class" if len(classes) else "target")
        model = Model(predictor, target, table.attributes, "named" if has_names(X) else "positional")
        model = engine().describe_training(model, examples, fitting, self._fills_gaps())
        return self._set_model(self._with_learner(model), classes)

    def check_parameters(self) -> None:
        """Raise a `ConfigError` for a wrong parameter, without any fitting."""
        ComponentBuilder().prepare(type(self).__name__, parameters_of(type(self)), self._settings())
        Threads.allowed(self.n_jobs)
        self._build_precision_estimator()

    def _build_precision_estimator(self) -> Any:
        with under("precision_estimator"):
            return build("precision_estimator", self.precision_estimator)

    # --- The fitted model

    @property
    def attributes_(self) -> tuple[Attribute, ...]:
        """The columns of the training table, with their types."""
        return self._fitted().attributes

    @property
    def target_name_(self) -> str:
        """The name of the target in printed rules. It can be set."""
        return self._fitted().target

    @target_name_.setter
    def target_name_(self, name: str) -> None:
        self.model_ = attrs.evolve(self._fitted(), target=name)

    @property
    def rules_(self) -> list[Rule]:
        """The rules in order, without any default."""
        return list(self._fitted().predictor.rules)

    @property
    def feature_importances_(self) -> Floats:
        """Each column's share in what the rules explain."""
        return self._fitted().predictor.importances(self.attributes_)

    def needed_attributes(self) -> list[str]:
        """Name the columns that new data must have.

        Returns
        -------
        list of str
            The columns that the rules test.
        """
        return self._fitted().needed_attributes()

    def size(self) -> tuple[int, int]:
        """Measure the model's size.

        Returns
        -------
        tuple of int
            The number of rules, without any default, and the number of their conditions.
        """
        return self._fitted().predictor.size()

    def to_frame(self) -> pd.DataFrame:
        """Give the rules as a table.

        Returns
        -------
        DataFrame
            A row for each rule, with its conditions and its evidence. A default is last, as rule -1.
        """
        return self._fitted().predictor.to_frame()

    @takes_databases
    def explain(self, X: Any, top: int | None = None, *, force: bool = False) -> pd.DataFrame:
        """Give each row's prediction, and the rules behind it.

        Parameters
        ----------
        X : DataFrame, array or dict
            The cases.
        top : int, optional
            For an ensemble, how many of the strongest rules to give. The default is three.
        force : bool, default=False
            Go on although a tested column looks misread: it has doubtful gaps, or is on another scale.

        Returns
        -------
        DataFrame
            A row for each case, with the index of `X`.
        """
        predictor, table = self._read(X, force)
        frame = predictor.explain(table, top)
        return frame.set_axis(X.index) if isinstance(X, pd.DataFrame) else frame

    @takes_databases
    def check(self, X: Any, y: Any = None, sample_weight: Any = None, **by_row: Any) -> pd.DataFrame:
        """Test whether each rule still does on new rows what it states.

        Parameters
        ----------
        X : DataFrame, array or dict
            The new cases.
        y : array-like, optional
            Their true values. Without them, only coverage, gaps and categories are checked.
        sample_weight : array-like or str, optional
            Their weights, or the name of the column that has them.
        **by_row : array-like or str
            The per-row inputs that `fit` takes, such as `exposure`. By default they are the columns of the fit.

        Returns
        -------
        DataFrame
            For each rule, the stated and the observed figures, and a status: ok, decayed, shifted or too few.
            Its `attrs` hold the population stability index of the score under "psi", and of each tested column
            under "psi_by_column". A small batch has a high index by chance alone, so go by "psi_verdict" and
            "psi_verdict_by_column": stable, within chance, moved or moved far. "summary" is a sentence on all rows
            together, such as how the baseline has changed. A scorecard of two classes adds "gini" and "stated_gini".
        """
        model = self._fitted().for_data(X)
        return engine().check_rules(model, X, read_observed(model, X, y, sample_weight, by_row))

    @takes_databases
    def recount(
        self, X: Any, y: Any, sample_weight: Any = None, *, force: bool = False, **by_row: Any
    ) -> Self:
        """Count the rules' evidence on other rows.

        Nothing corrects for a search here, so use rows that played no part in choosing the rules.

        Parameters
        ----------
        X : DataFrame, array or dict
            The cases.
        y : array-like
            Their true values.
        sample_weight : array-like or str, optional
            Their weights, or the name of the column that has them.
        force : bool, default=False
            Go on although a tested column looks misread: it has doubtful gaps, or is on another scale.
        **by_row : array-like or str
            The per-row inputs that `fit` takes, such as `exposure`. By default they are the columns of the fit.

        Returns
        -------
        estimator
            A copy with the same rules, and the new evidence.
        """
        model = self._fitted().for_data(X)
        cells = model.checked_cells(X, force, type(self).__name__)
        return self._with_model(
            engine().recount_model(model, cells, read_observed(model, X, y, sample_weight, by_row))
        )

    @takes_databases
    def report(
        self,
        path: PathLike | None = None,
        X: Any = None,
        y: Any = None,
        sample_weight: Any = None,
        *,
        by: Any = None,
        force: bool = False,
        **by_row: Any,
    ) -> Any:
        """Describe the model in plain words, on one self-contained web page.

        Without `X`, the page has the rules and their evidence. With labelled rows, it is the page of the command
        `score`: it also says how well the model works on them, and counts each rule's figures on them as `recount`
        does. So give rows that played no part in the fit. The model itself does not change.

        Parameters
        ----------
        path : str or Path, optional
            The HTML file. An existing one is replaced only once the new one is whole.
        X : DataFrame, array or dict, optional
            The cases.
        y : array-like or str, optional
            Their true values, or the name of a column of `X`. By default it is the column of the model's target.
        sample_weight : array-like or str, optional
            Their weights.
        by : array-like or str, optional
            Each case's group. The page then gives each group's errors and its ratio of selection rates.
        force : bool, default=False
            Go on although a tested column looks misread: it has doubtful gaps, or is on another scale.
        **by_row : array-like or str
            The per-row inputs that `fit` takes, such as `exposure`. By default they are the columns of the fit.

        Returns
        -------
        object or None
            Without a `path`, the report, which a notebook displays. Its `str` is the HTML page.
        """
        if not isinstance(path, str | os.PathLike | None):
            raise TypeError("The first argument of report is a file. For rows, write report(X=X, y=y).")
        by_row |= {"y": y, "sample_weight": sample_weight, "by": by}
        return engine().report_model(self._fitted(), path, X, force, by_row)

    def to_sql(
        self,
        dialect: str | None = None,
        output: str = "prediction",
        label: Any = None,
        table: str | None = None,
    ) -> str:
        """Give the model as one SQL expression, or as a whole SELECT.

        Parameters
        ----------
        dialect : str, optional
            "sqlite", which is the default, "duckdb", "postgres", "mysql" or "spark".
        output : {"prediction", "rule", "score", "probability"}, default="prediction"
            What the expression gives.
        label : optional
            The class whose score or probability it gives. The default is the last of `classes_`, even if another is
            the positive class.
        table : str, optional
            The table to select from, such as "loans" or "credit.loans".

        Returns
        -------
        str
            An expression for the list of a SELECT. With a `table`, it is a SELECT that is easier to review: it first
            cleans each column, and then states the rules as they are printed.
        """
        return str(self._fitted().export("sql", dialect=dialect, output=output, label=label, table=table))

    def to_python(self) -> str:
        """Give the model as Python source.

        Returns
        -------
        str
            A module without dependencies, with `predict(row)` and `predict_proba(row)` for a dict.
        """
        return str(self._fitted().export("python"))

    def to_json(self) -> str:
        """Give the model as JSON.

        Returns
        -------
        str
            The text that `save` writes.
        """
        return storage.to_json(self._fitted())

    def save(self, path: PathLike) -> None:
        """Write the model as JSON, which `load_model` reads.

        Parameters
        ----------
        path : str or Path
            The file. An existing one is replaced only once the new one is whole.
        """
        write_text(path, self.to_json())

    def _fitted(self) -> Model:
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)  # raises scikit-learn's error
        return self.model_

    def _read(self, X: Any, force: bool) -> tuple[Predictor, Table]:
        """Give the rules, and `X` as they see it."""
        model = self._fitted().for_data(X)
        return model.predictor, model.table(X, force, type(self).__name__)

    def _settings(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in parameters_of(type(self))}

    def _with_learner(self, model: Model) -> Model:
        """Add this learner's name and settings. A plugin's subclass is saved under the name that it registered."""
        name = self._registered_name() or self.learner_name
        return attrs.evolve(model, learner=name, parameters=plain_setting(self._settings()))

    def _registered_name(self) -> str | None:
        learners = installed().factories("learner")
        return next((name for name, factory in learners.items() if factory is type(self)), None)

    def _with_model(self, model: Model) -> Self:
        """Give a copy that has another model."""
        other = object.__new__(type(self))
        other.__dict__.update(vars(self))
        same_classes = model.classes == self.model_.classes
        return other._set_model(model, vars(self).get("classes_") if same_classes else None)

    def _set_model(self, model: Model, classes: NDArray[Any] | None = None) -> Self:
        """Take the model, and set the attributes that scikit-learn expects of a fitted estimator."""
        self.model_ = model
        self.n_features_in_ = len(model.attributes)
        if model.classes:
            self.classes_ = class_array(model.classes) if classes is None else classes
        self.__dict__.pop("feature_names_in_", None)
        if model.columns == "named":
            self.feature_names_in_ = np.array(
                [attribute.name for attribute in model.attributes], dtype=object
            )
        return self

    # --- A pickle holds the model's JSON, and a built-in learner's registered name, to outlive any move of the code

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        name = self._registered_name()
        if name and installed().find("learner", name).owner.package == PROJECT:
            return blank, (name,), self.__getstate__()
        return super().__reduce_ex__(protocol)

    def __getstate__(self) -> dict[str, Any]:
        state = dict(vars(self))
        if model := state.pop("model_", None):
            # Conditions that no plugin registers cannot be restored from JSON, and so travel as objects.
            registered = condition_types().values()
            unregistered = {
                json.dumps(dump_condition(condition)): condition
                for condition in model.predictor.bodies.conditions
                if type(condition) not in registered
            }
            state["_stored"] = storage.to_json(model), unregistered
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        defaults = {name: parameter.default for name, parameter in parameters_of(type(self)).items()}
        defaults.pop("**", None)
        state = defaults | state  # an older pickle lacks the later parameters
        state.pop("_sklearn_version", None)
        if "_stored" in state:
            state["model_"] = _unpickle_model(*state.pop("_stored"))
        self.__dict__.update(state)
        if "attributes_" in state:
            self.model_ = self._with_learner(self._model_of_release_1(self.__dict__))

    def _model_of_release_1(self, state: dict[str, Any]) -> Model:
        columns: ColumnMatching = "named" if "feature_names_in_" in state else "positional"
        if not state.pop("_knows_training_data", True):
            columns = "partial"
        predictor = self._predictor_of_release_1(state)
        return Model(predictor, state.pop("target_name_"), state.pop("attributes_"), columns)

    # --- Display, and scikit-learn's protocols

    def __str__(self) -> str:
        return str(self.model_) if self.__sklearn_is_fitted__() else repr(self)

    @property
    def _repr_html_(self) -> Any:
        """Absent, as in scikit-learn, from an unfitted model when diagrams are switched off."""
        return (lambda: self.model_.export("html")) if self.__sklearn_is_fitted__() else super()._repr_html_

    def _repr_mimebundle_(self, **_: Any) -> dict[str, str]:
        html = getattr(self, "_repr_html_", None)
        return {"text/plain": str(self)} | ({"text/html": html()} if html else {})

    def __sklearn_is_fitted__(self) -> bool:
        return "model_" in vars(self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.sparse = True
        return tags


def _unpickle_model(text: str, unregistered: Mapping[str, Condition]) -> Model:
    def read(stored: Mapping[str, Any]) -> Condition:
        return (unregistered and unregistered.get(json.dumps(stored))) or restore_condition(stored)

    return storage.from_json(text, "the pickle", read)


def blank(learner: str) -> RuleEstimator:
    """Make an estimator of a registered learner, with its defaults. Stored pickles name this function."""
    estimator = installed().find("learner", learner).factory()
    if not isinstance(estimator, RuleEstimator):
        raise ConfigError(f"the learner {learner!r} has no model files")
    return estimator


def load_model(path: PathLike) -> Any:
    """Open a saved model. Nothing that the file names is run or imported.

    Parameters
    ----------
    path : str or Path
        A JSON file that `save` wrote in any release, or printed rules, edited or not.

    Returns
    -------
    estimator
        A fitted estimator of the learner that made the model. Printed rules get the usual learner of their kind.

    Raises
    ------
    ModelFileError
        If the file cannot be read. The message names the place and the cause.
    """
    model = engine().read_model(path)
    try:
        estimator = blank(model.learner or _learner_of_print(model.predictor))
        known = parameters_of(type(estimator))
        estimator.set_params(
            **{key: restored_setting(value) for key, value in model.parameters.items() if key in known}
        )
    except (ValueError, TypeError) as error:
        raise ModelFileError(f"{path}: the model cannot be loaded: {error}") from error
    return estimator._set_model(model if model.learner else estimator._with_learner(model))


def _learner_of_print(predictor: Predictor) -> str:
    for name, factory in installed().factories("learner").items():
        if predictor.kind in vars(factory).get("opens_printed", ()):
            return name
    raise ValueError(f"no learner lists {predictor.kind!r} in opens_printed")
