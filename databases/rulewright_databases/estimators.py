"""An estimator's methods, where `X` is what `connect` gave, a DuckDB relation or a Spark DataFrame."""

import inspect
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import attrs
import numpy as np
import pandas as pd
import pyarrow as pa

from rulewright.data import Dataset
from rulewright.errors import DataError
from rulewright.models import Model
from rulewright.outcomes import row_inputs
from rulewright_databases.files import file_options
from rulewright_databases.fitting import TrainingSample
from rulewright_databases.model_rows import ModelRows
from rulewright_databases.new_rows import rows_for
from rulewright_databases.opening import open_database, open_if_large
from rulewright_databases.relation import Relation
from rulewright_databases.sources import Source
from rulewright_engine.evaluation.fitting import can_learn_from_sample, fit_dataset, target_type_for
from rulewright_engine.monitoring.checking import rules_frame
from rulewright_engine.pages.results import Results
from rulewright_engine.rows.arms import ARM_OPTIONS
from rulewright_formats.prediction import expected_by, no_true_values, stream_for_model
from rulewright_formats.training import read_dataset

#: The option of `read_dataset` for each argument that may name a column, beside the per-row inputs.
_OPTIONS = {"y": "target", "sample_weight": "weight", "groups": "group", "times": "time", "by": "by"}


def call(method: Callable[..., Any], estimator: Any, *arguments: Any, **keywords: Any) -> Any:
    """Run a method on rows in an engine, or as it is if some of its values a row are in memory."""
    given = inspect.signature(method).bind(estimator, *arguments, **keywords).arguments
    given |= given.pop("by_row", {})
    del given["self"]
    X = given.pop("X")
    options = _OPTIONS | {name: row_input.option for name, row_input in row_inputs().items()}
    columns = {options[name]: value for name in options if (value := given.pop(name, None)) is not None}
    by_position = method.__name__ != "fit" and estimator._fitted().columns == "positional"
    if not all(isinstance(name, str) for name in columns.values()) or (
        by_position and not isinstance(X, Source)
    ):
        return method(estimator, *arguments, **keywords)

    with ExitStack() as stack:
        source = X if isinstance(X, Source) else Source(X)
        relation = open_database(source.where, source.table, source.query, stack)
        calls = _Calls(
            estimator,
            Path(relation.name if relation else source.where),
            relation,
            source.options | columns,
            stack,
            X is not source,
        )
        if method.__name__ in ("fit", "score", "check", "recount", "report"):
            return getattr(calls, method.__name__)(**given)
        return calls.in_parts(method, **given)


@attrs.frozen(slots=False)
class _Calls:
    """The methods of an estimator, for the rows of a database or else of a file, and with options of `read_dataset`."""

    estimator: Any
    path: Path
    relation: Relation | None
    options: dict[str, Any]
    stack: ExitStack
    is_frame: bool

    def fit(self) -> Any:
        estimator = self.estimator
        estimator.check_parameters()
        arms = {option: getattr(estimator, option, None) for option in ARM_OPTIONS}
        options: dict[str, Any] = (
            {"target_type": target_type_for(estimator, self.options)} | arms | self.options
        )
        needs_all = None if can_learn_from_sample(estimator) else type(estimator).__name__
        large = open_if_large(self.path, self.relation, options, self.stack, needs_all=needs_all)
        if large is None:
            dataset = read_dataset(self.path, **options | self._all_rows)
            return fit_dataset(estimator, self._with_typed_classes(dataset))
        sample = TrainingSample.draw(large, options)
        sample = attrs.evolve(sample, dataset=self._with_typed_classes(sample.dataset))
        sample.finish(sample.fit(estimator))
        return estimator

    def score(self) -> float:
        evaluation: Any = self._results(force=False).validation.evaluation
        if metrics := evaluation.metrics():
            return float(next(iter(metrics.values())))
        return float(evaluation.accuracy if self._model.classes else evaluation.explained()[0])

    def check(self) -> pd.DataFrame:
        return rules_frame(self._rows().check(self._model))

    def recount(self, force: bool = False) -> Any:
        if not self._model.predictor.is_editable:
            raise DataError(
                f"This {self._model.predictor.noun} keeps the evidence of its fit, and cannot be recounted."
            )
        return self.estimator._with_model(self._results(force).model)

    def report(self, path: Any = None, force: bool = False) -> Any:
        from rulewright_engine.pages.model_page import deliver, results_report, settings_of

        return deliver(results_report(self._results(force), settings_of(self._model)), path)

    def in_parts(self, method: Callable[..., Any], force: bool = False, **keywords: Any) -> Any:
        """Run a method that gives a value a row, on some rows at a time."""
        options = file_options(self.options) | self._all_rows
        expected = attrs.evolve(expected_by(self._model, options), target=None)
        batch = self._model.batch_check()
        results = []
        for rows in stream_for_model(self.path, expected, **options):
            batch.add(rows.table)
            results.append(method(self.estimator, rows.table, **keywords))
        batch.finish(force)
        return (
            pd.concat(results, ignore_index=True)
            if isinstance(results[0], pd.DataFrame)
            else np.concatenate(results)
        )

    @property
    def _all_rows(self) -> dict[str, Any]:
        return {"format": self.relation.all_rows()} if self.relation else {}

    @property
    def _model(self) -> Model:
        model: Model = self.estimator._fitted()
        return model

    def _rows(self) -> ModelRows:
        """Read or count the rows. As with a frame, they have weights only if this call names their column."""
        options = self.options
        model = self._model
        inputs = {
            each.option: options[each.option] for each in row_inputs().values() if each.option in options
        }
        reading = {**model.reading, "weight": options.get("weight"), **inputs}
        model = attrs.evolve(model, target=options.get("target", model.target), reading=reading)
        rows = rows_for(model, self.path, self.relation, file_options(options), options.get("by"))
        if "target" in options and rows.observed.y is None:
            raise no_true_values(model.target)
        return rows

    def _results(self, force: bool) -> Results:
        self.options.setdefault("target", self._model.target)
        return self._rows().score(self._model, self.path.name, None, force)

    def _with_typed_classes(self, dataset: Dataset) -> Dataset:
        """Labels are read as text, as those of a file are. But a frame's whole numbers stay numbers."""
        if self.relation and self.is_frame and pa.types.is_integer(self.relation.head[dataset.target].type):
            return attrs.evolve(dataset, classes=tuple(map(int, dataset.classes)))
        return dataset
