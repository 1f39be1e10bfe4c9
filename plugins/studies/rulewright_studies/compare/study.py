"""Which fits the study makes, and how their predictions become metrics."""

from collections import defaultdict
from typing import Annotated, Any

import attrs
import numpy as np
import pandas as pd
from annotated_types import MinLen

from rulewright.components import under
from rulewright.data import Dataset, Value
from rulewright.data.values import match_values
from rulewright.errors import ConfigError, DataError, KeyPath, suggest
from rulewright.experiment import Datasets, Learners, Run, Study
from rulewright.hooks.parameters import check_settings, parameters_of
from rulewright.report import Report, Text
from rulewright.sources import DataSource
from rulewright_engine.evaluation.fitting import learner_kind
from rulewright_studies.compare.metric_checks import check_metric, check_metric_on
from rulewright_studies.compare.predictions import prediction_files
from rulewright_studies.compare.report import Comparison
from rulewright_studies.evaluation import read_evaluation
from rulewright_studies.fits import (
    all_fits,
    check_fit_count,
    check_kinds,
    encoding_notes,
    require_entries,
    results_table,
    run_fits,
)
from rulewright_studies.held_out import CONCORDANCE, HeldOut
from rulewright_studies.tuning import Tuning, listed

_METRICS_FOR_NUMBERS = ["r2", "neg_root_mean_squared_error", "neg_mean_absolute_error"]


class Compare(Study):
    """Metrics, size and time of learners, with mean ranks and tests of their differences.

    metrics: scikit-learn's scorer names. Default: accuracy, or R², RMSE and MAE for a numeric target,
        or concordance for times to an event.
    positive: the class that metrics for two classes speak of, or a list with one for each kind of target.
    tuning: the `folds`, `metric` and `positive` that choose among a learner's settings under `tune`.
    """

    tunes = True
    report_keys = ("metrics", "positive")

    def __init__(
        self,
        datasets: Datasets,
        learners: Learners,
        evaluation: str | dict[str, Any] = "cross_validation",
        metrics: Annotated[list[str], MinLen(1)] | str | None = None,
        positive: Value | list[Value] | None = None,
        tuning: dict[str, Any] | None = None,
    ) -> None:
        require_entries(datasets=datasets, learners=learners)
        self.datasets, self.learners = datasets, learners
        self.evaluation = read_evaluation(evaluation)
        self._metrics = [metrics] if isinstance(metrics, str) else metrics
        self.positive = listed(positive)
        with under("tuning"):
            self.tuning = Tuning(**check_settings("tuning", parameters_of(Tuning), tuning or {}))
        fits_a_fold = sum(1 + len(learner.candidates) * self.tuning.folds for learner in learners)
        check_fit_count(len(datasets) * fits_a_fold * self.evaluation.repeats * self.evaluation.folds)
        self.numeric = any(learner_kind(learner.component) == "regressor" for learner in learners)
        if all(getattr(entry.component, "options", {}).get("event") for entry in datasets):
            self._metrics = self._metrics or [CONCORDANCE]
            self.tuning = attrs.evolve(self.tuning, metric=self.tuning.metric or CONCORDANCE)
        for entry in datasets if self.numeric else ():
            if hasattr(entry.component, "options") and not entry.component.options.get("target_type"):
                entry.component = _ForRegressors(entry.component)

    @property
    def metrics(self) -> list[str]:
        return list(dict.fromkeys(self._metrics or (_METRICS_FOR_NUMBERS if self.numeric else ["accuracy"])))

    def check(self, seed: int) -> None:
        loaded = {e.label: e.component.load(seed) for e in self.datasets if not e.component.generated}
        self.numeric |= any(not dataset.classes for dataset in loaded.values())
        for entry in self.datasets:
            check_kinds(entry, self.learners, seed)
            self.evaluation.check(entry, seed)
        places: list[tuple[str, KeyPath]] = [
            (name, ("metrics", i)) for i, name in enumerate(self._metrics or ())
        ]
        if self.tuning.metric:
            places.append((self.tuning.metric, ("tuning", "metric")))
        for metric, keys in places:
            check_metric(metric, self.numeric, keys)
            for label, dataset in loaded.items():
                check_metric_on(metric, dataset, label, keys)
        if len(loaded) == len(self.datasets):
            _check_positive(self.positive, loaded, ("positive",))
            _check_positive(listed(self.tuning.positive), loaded, ("tuning", "positive"))

    def run(self, run: Run) -> Report:
        results = self._fit(run)
        undefined = self._score(results)
        predictions, left_out = prediction_files(results)
        notes = [*self.evaluation.notes(self.datasets, run), *encoding_notes(results), *undefined]
        comparison = Comparison(results, self.metrics, self.evaluation, self.positive)
        blocks = comparison.blocks(
            notes, f"{self.tuning.metric_for(self.numeric)} in {self.tuning.folds} inner folds"
        )
        table = results_table(results.drop(columns="accuracy") if self.numeric else results)
        return Report("Comparison of learners", [*blocks, *left_out], {"results.csv": table} | predictions)

    def _fit(self, run: Run) -> pd.DataFrame:
        planned = all_fits(self.datasets, self.learners, self.evaluation)
        fits = [attrs.evolve(fit, keep_predictions=True, tuning=self.tuning) for fit in planned]
        results = run_fits(run, fits)
        # A folder of version 1 has accuracies alone, and stored predictions may be damaged.
        results["held_out"] = [own if HeldOut.is_whole(own) else None for own in results["held_out"]]
        bare = results.index[(results["status"] == "ok") & results["held_out"].isna()]
        if len(bare) and self.metrics != ["accuracy"]:
            again = run_fits(run, [fits[row] for row in bare], "Fitting again for predictions", "predictions")
            results = pd.concat([results.drop(index=bare), again.set_axis(bare)]).sort_index()
        return results

    def _score(self, results: pd.DataFrame) -> list[Text]:
        """Adds a column for each metric, and says where one is not defined."""
        metrics = [metric for metric in self.metrics if metric != "accuracy"]
        scores = np.full((len(results), len(metrics)), np.nan)
        undefined: defaultdict[str, dict[str, None]] = defaultdict(dict)
        for row in results.dropna(subset="held_out").itertuples() if metrics else ():
            held_out = HeldOut.restore(row.held_out)
            for column, metric in enumerate(metrics):
                try:
                    scores[row.Index, column] = held_out.score(metric, self.positive)
                except DataError as error:
                    cases = undefined[f"{metric} is not defined where {error}"]
                    cases[f"{row.learner} on {row.dataset}"] = None
        for column, metric in enumerate(metrics):
            results.insert(results.columns.get_loc("rules"), metric, scores[:, column])
        return [
            Text(
                f"{cause}: {next(iter(cases))}" + (f" and {len(cases) - 1} more." if len(cases) > 1 else "."),
                in_terminal=True,
            )
            for cause, cases in undefined.items()
        ]


@attrs.frozen
class _ForRegressors(DataSource):
    """A file that does not say what its target is. Unless that is all words, it is read as a number."""

    file: Any

    def load(self, seed: int) -> Dataset:
        try:
            return type(self.file)(path=self.file.path, **self.file.options | {"target_type": "number"}).load(
                seed
            )  # type: ignore[no-any-return]
        except DataError as error:
            classes: Dataset = self.file.load(seed)
            if any(character.isdigit() for label in classes.classes for character in str(label)):
                raise error
            return classes


def _check_positive(positive: list[Value], datasets: dict[str, Dataset], keys: KeyPath) -> None:
    classes = list(dict.fromkeys(label for dataset in datasets.values() for label in dataset.classes))
    for label in positive:
        if all(match_values([label], dataset.classes) == [None] for dataset in datasets.values()):
            raise ConfigError(
                f"no data set has the class {label!r}. {suggest(label, map(str, classes))}", keys
            )
