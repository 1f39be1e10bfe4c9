"""The base of all rule learners: data in, parameters checked, a model out."""

from __future__ import annotations

import copy
import json
from abc import ABCMeta, abstractmethod
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, ClassVar, Self, SupportsIndex

import attrs
import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from rulewright.components import plain_setting, restored_setting
from rulewright.conditions import Condition
from rulewright.data import Attribute, Floats, Table
from rulewright.data.frames import as_matrix, has_names, infer_table
from rulewright.data.repeats import Observations, observations
from rulewright.data.targets import read_amounts, read_events, read_groups, read_times, read_weights
from rulewright.data.values import plain_value
from rulewright.errors import ConfigError, DataError, ModelFileError, suggest
from rulewright.estimator.fitting import (
    described_model,
    set_apart,
    usable_examples,
    warn_of_idle_rules,
    warn_of_passing_columns,
    without_identifiers,
)
from rulewright.hooks.parameters import check_settings, parameters_of
from rulewright.hooks.registry import installed
from rulewright.hooks.specs import PROJECT
from rulewright.models import Model, Predictor, read_model, storage
from rulewright.models.checking import checked
from rulewright.models.fields import condition_types, dump_condition, restore_condition
from rulewright.models.matching import Bodies
from rulewright.models.model import class_array
from rulewright.models.recounting import Outcomes, Recount, recounted
from rulewright.models.released import model_of_release_1
from rulewright.pipeline.calibrator import Calibrator, Draft
from rulewright.pipeline.fitting import Fitting
from rulewright.pipeline.pinned import read_pinned
from rulewright.runtime.files import PathLike, write_text
from rulewright.runtime.threads import Threads
from rulewright.search import Examples

#: For each argument of `fit` with a value a row: its field of `Examples`, its reader, and the option of
#: `read_dataset` under which the model remembers its column.
_BY_ROW: dict[str, tuple[str, Callable[[Any, int], Any], str | None]] = {
    "sample_weight": ("weights", read_weights, None),
    "groups": ("groups", read_groups, None),
    "times": ("times", read_times, None),
    "amounts": ("amounts", read_amounts, "amount"),
    "exposure": ("exposure", partial(read_amounts, name="exposure"), "exposure"),
    "events": ("events", read_events, "event"),
}


class RuleEstimator(BaseEstimator, metaclass=ABCMeta):  # type: ignore[misc]
    """A scikit-learn estimator that takes raw tables. Once fitted, `model_` is its model as a value.

    If a subclass has the parameters `pinned`, `time_limit` or `n_jobs`, they are read and checked here.
    """

    #: The registered learner that loads this class's model files.
    learner_name: ClassVar[str]
    #: Printed rules with these kinds of link load as this learner.
    opens_printed: ClassVar[tuple[str, ...]] = ()

    model_: Model

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, times: Any = None) -> Self:
        """Learns from an array or a DataFrame. A row of weight 2 counts as two rows.

        Rows of one group stay together in the learner's own trials, and with times the later rows are held out.
        All three are a value a row, or the name of a column of `X`, which rules then do not test.
        """
        return self._fit(X, y, sample_weight=sample_weight, groups=groups, times=times)

    def _fit(self, X: Any, y: Any, **by_row: Any) -> Self:
        """A learner that takes more of `_BY_ROW` than `fit` does names it in a `fit` of its own."""
        self.check_parameters()
        X = as_matrix(X)
        whole = infer_table(X)
        labels, classes = self._read_target(y, len(whole))
        by_row = {role: given for role, given in by_row.items() if given is not None}
        table, values = set_apart(whole, by_row)
        fields, reading = (
            {},
            dict(X.reading if isinstance(X, Table) else getattr(X, "attrs", {}).get("reading", {})),
        )
        for role, given in zip(by_row, values, strict=True):
            field, read, option = _BY_ROW[role]
            fields[field] = read(given, len(table))
            if option and isinstance(column := getattr(given, "name", None), str):
                reading[option] = column
        inputs = {name: fields.pop(name) for name in ("amounts", "exposure", "events") if name in fields}
        given_rows = Examples(table, labels, len(classes), **fields, inputs=inputs)
        self._check_rows(given_rows)
        examples = usable_examples(given_rows)
        target = name if isinstance(name := getattr(y, "name", None), str) else None

        fitting = Fitting(tuple(map(plain_value, classes)), time_limit=getattr(self, "time_limit", None))
        fitting.pinned = read_pinned(getattr(self, "pinned", None), table.attributes, fitting.classes, target)
        warn_of_idle_rules(examples.table, fitting)
        fitting.reading, fitting.target = reading, target
        kept = [
            *reading.pop("keep", ()),
            *getattr(X, "attrs", {}).get("keep", ()),
            *self._needed(table, fitting),
        ]
        examples = without_identifiers(examples, kept, fitting)
        predictor = self._learn(examples, fitting)
        if predictor.packed is None and any(rule.evidence is None for rule in predictor.with_default()):
            predictor = self._with_evidence(predictor, examples, fitting)
        warn_of_passing_columns(predictor.bodies.attribute_names, examples.table, fitting)
        model = Model(
            predictor,
            target or ("class" if len(classes) else "target"),
            whole.attributes,
            "named" if has_names(X) else "positional",
            notes=tuple(fitting.notes),
            reading=reading,
        )
        return self._adopt(self._signed(described_model(model, examples, self._fills_gaps())), classes)

    def _with_evidence(self, predictor: Predictor, examples: Examples, fitting: Fitting) -> Predictor:
        """For a learner that gives bare rules. It is run again on parts of the rows, to measure its optimism."""
        calibrator = Calibrator(Observations(examples))
        if estimated := getattr(self, "estimate_precision", True):
            seen = observations(examples)
            fitting.note(*seen.notes)
            twin = copy.copy(self)
            calibrator = Calibrator.tried(
                seen, lambda part: Draft.of(twin._learn(part.as_given(), fitting.for_trial())), fitting
            )
        return predictor.with_evidence(calibrator.evidence(Draft.of(predictor), estimated))

    def _check_rows(self, examples: Examples) -> None:
        """Sees all rows as they were given, also those without a label, so that an error can name its row."""

    def _needed(self, table: Table, fitting: Fitting) -> list[str]:
        """The columns that the user's own rules test."""
        return Bodies.of([rule.conditions for rule in fitting.pinned]).attribute_names

    def _fills_gaps(self) -> bool:
        """Whether a gap in a column that had none in training counts as a typical value."""
        return True

    @abstractmethod
    def _learn(self, examples: Examples, fitting: Fitting) -> Predictor: ...

    @abstractmethod
    def _read_target(self, y: Any, n_rows: int) -> tuple[NDArray[Any], NDArray[Any]]:
        """The labels, and the classes that they index."""

    def _keep(self, arguments: dict[str, Any]) -> None:
        """For an `__init__`, which calls it with its `locals()`: each parameter becomes an attribute."""
        self.__dict__.update(
            {name: value for name, value in arguments.items() if name not in ("self", "__class__")}
        )

    def check_parameters(self) -> None:
        """Raises an error for a wrong parameter, without any fitting."""
        check_settings(type(self).__name__, parameters_of(type(self)), self._settings())
        Threads.allowed(getattr(self, "n_jobs", None))

    @property
    def attributes_(self) -> tuple[Attribute, ...]:
        return self._fitted().attributes

    @property
    def target_name_(self) -> str:
        return self._fitted().target

    @target_name_.setter
    def target_name_(self, name: str) -> None:
        self.model_ = attrs.evolve(self._fitted(), target=name)

    @property
    def rules_(self) -> list[Any]:
        """The rules in order, without any default."""
        return list(self._fitted().predictor.rules)

    @property
    def feature_importances_(self) -> Floats:
        """Each column's share in what the rules explain."""
        return self._fitted().predictor.importances(self.attributes_)

    def needed_attributes(self) -> list[str]:
        """The names of the columns that the rules test."""
        return self._fitted().needed_attributes()

    def size(self) -> tuple[int, int]:
        """The numbers of rules and of conditions."""
        return self._fitted().predictor.size()

    def explain(self, X: Any, top: int | None = None, *, force: bool = False) -> pd.DataFrame:
        """For each row: the prediction, and the rules behind it. An ensemble gives the `top` three."""
        return self._fitted().explain(X, top, force)

    def to_frame(self) -> pd.DataFrame:
        """A row for each rule, with its evidence."""
        return self._fitted().predictor.to_frame()

    def to_sql(self, dialect: str | None = None, output: str = "prediction", label: Any = None) -> str:
        """One expression for the "prediction", "rule", "score" or "probability" (of `label`, or the last class)."""
        return str(self._fitted().export("sql", dialect=dialect, output=output, label=label))

    def to_python(self) -> str:
        """A module without dependencies, with `predict(row)` and `predict_proba(row)` for a dict."""
        return str(self._fitted().export("python"))

    def check(self, X: Any, y: Any = None, sample_weight: Any = None, **by_row: Any) -> pd.DataFrame:
        """For each rule, stated against observed figures, and a status: ok, decayed, shifted or too few.

        `by_row` takes `amounts`, `exposure` or `events`, as `fit` does. The frame's `attrs` hold the population
        stability index of the score under "psi", and of each tested column under "psi_by_column".
        """
        found = checked(self._fitted().for_data(X), X, self._outcomes(X, y, sample_weight, by_row))
        found.rules.attrs = {
            "psi": found.psi,
            "psi_by_column": found.columns.set_index("column")["psi"].to_dict(),
        }
        return found.rules

    def recount(
        self, X: Any, y: Any, sample_weight: Any = None, *, force: bool = False, **by_row: Any
    ) -> Self:
        """A copy with the same rules, and their evidence counted on these rows.

        Nothing corrects for a search here, so use rows that played no part in choosing the rules.
        `by_row` takes `amounts`, `exposure` or `events`, as `fit` does.
        """
        model = self._recounted(X, y, sample_weight, force, by_row).model
        twin = object.__new__(type(self))
        twin.__dict__.update(vars(self))
        return twin._adopt(
            model, getattr(self, "classes_", None) if model.classes == self.model_.classes else None
        )

    def _recounted(self, X: Any, y: Any, sample_weight: Any, force: bool, by_row: dict[str, Any]) -> Recount:
        model = self._fitted().for_data(X)
        cells = model.accepted(X, force, type(self).__name__)
        return recounted(model, cells, self._outcomes(X, y, sample_weight, by_row))

    def _outcomes(self, X: Any, y: Any, sample_weight: Any, by_row: dict[str, Any]) -> Outcomes:
        """A role may name a column of `X`. One that is not given is the column that it was at the fit, if any."""
        frame, reading = as_matrix(X), self._fitted().reading
        names = frame.columns.tolist() if isinstance(frame, pd.DataFrame) else []
        known = {
            role: reading[option]
            for role, (*_, option) in _BY_ROW.items()
            if option and reading.get(option) in names
        }
        found = known | {role: given for role, given in by_row.items() if given is not None}
        for role, given in found.items():
            if isinstance(given, str) and given not in names:
                raise DataError(
                    f"{role} is {given!r}, which is not a column. {suggest(given, map(str, names))}"
                )
        return Outcomes(
            y, sample_weight, **{r: frame[own] if isinstance(own, str) else own for r, own in found.items()}
        )

    def to_json(self) -> str:
        return storage.to_json(self._fitted())

    def save(self, path: PathLike) -> None:
        """Writes the model as JSON, which `load_model` reads."""
        write_text(path, self.to_json())

    def _fitted(self) -> Model:
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        return self.model_

    def _read(self, X: Any, force: bool) -> tuple[Predictor, Table]:
        model = self._fitted().for_data(X)
        return model.predictor, model.table(X, force, type(self).__name__)

    def _settings(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in parameters_of(type(self))}

    def _signed(self, model: Model) -> Model:
        """With this learner's name and settings. A plugin's subclass is saved under its own name."""
        name = self._registered_name() or self.learner_name
        return attrs.evolve(model, learner=name, parameters=plain_setting(self._settings()))

    def _registered_name(self) -> str | None:
        learners = installed().components("learner")
        return next((name for name, own in learners.items() if own.factory is type(self)), None)

    def _adopt(self, model: Model, classes: NDArray[Any] | None = None) -> Self:
        self.model_, self.n_features_in_ = model, len(model.attributes)
        if model.classes:
            self.classes_ = class_array(model.classes) if classes is None else classes
        self.__dict__.pop("feature_names_in_", None)
        if model.columns == "named":
            self.feature_names_in_ = np.array(
                [attribute.name for attribute in model.attributes], dtype=object
            )
        return self

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        """A pickle names a registered learner as model files do, so that its class may move."""
        name = self._registered_name()
        ours = name and installed().find("learner", name).owner.package == PROJECT
        return (blank, (name,), self.__getstate__()) if ours else super().__reduce_ex__(protocol)

    def __getstate__(self) -> dict[str, Any]:
        """With the model in its versioned form. Conditions that no plugin registers travel as objects."""
        state = dict(vars(self))
        if (model := state.pop("model_", None)) is not None:
            registered = set(condition_types().values())
            others = (own for own in model.predictor.bodies.conditions if type(own) not in registered)
            state["_stored"] = (
                storage.to_json(model),
                {json.dumps(dump_condition(own)): own for own in others},
            )
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = {
            own.name: own.default for own in parameters_of(type(self)).values() if own.name != "**"
        } | state
        state.pop("_sklearn_version", None)
        if "_stored" in state:
            text, others = state.pop("_stored")

            def read(stored: Mapping[str, Any]) -> Condition:
                return (others and others.get(json.dumps(stored))) or restore_condition(stored)

            state["model_"] = storage.from_json(text, "the pickle", read)
        self.__dict__.update(state)
        if "attributes_" in state:
            self.model_ = self._signed(model_of_release_1(self.__dict__))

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


def blank(learner: str) -> RuleEstimator:
    """An estimator of a registered learner, with its defaults."""
    estimator = installed().find("learner", learner).factory()
    if not isinstance(estimator, RuleEstimator):
        raise ConfigError(f"the learner {learner!r} has no model files")
    return estimator


def load_model(path: PathLike) -> Any:
    """The estimator in a file that `save` wrote, or in printed rules, edited or not."""
    model = read_model(path)
    if model.learner is None:
        learners, kind = installed().components("learner").values(), model.predictor.link.kind
        owners = (own for own in learners if kind in vars(own.factory).get("opens_printed", ()))
        estimator = blank(next(own.name for own in owners))
        return estimator._adopt(estimator._signed(model))
    try:
        estimator = blank(model.learner)
        known = parameters_of(type(estimator))
        estimator.set_params(
            **{key: restored_setting(value) for key, value in model.parameters.items() if key in known}
        )
    except (ValueError, TypeError) as error:
        raise ModelFileError(f"{path}: the model cannot be loaded: {error}") from error
    return estimator._adopt(model)
