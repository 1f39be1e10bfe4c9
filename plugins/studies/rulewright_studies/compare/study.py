"""Says which fits a comparison makes, and turns their predictions into metrics."""

from collections import defaultdict
from typing import Annotated, Any

import attrs
import numpy as np
import pandas as pd
from annotated_types import MinLen
from sklearn.metrics import get_scorer_names

from rulewright.components import under
from rulewright.data import Value
from rulewright.data.values import match_values
from rulewright.errors import ConfigError, DataError, KeyPath, suggest
from rulewright.experiment import Datasets, Learners, Run, Study
from rulewright.hooks.parameters import check_settings, parameters_of
from rulewright.report import Report, Text
from rulewright_engine.evaluation.fitting import learner_kind
from rulewright_studies.checks import check_fit_count, check_learners, require_entries
from rulewright_studies.compare.predictions import prediction_files
from rulewright_studies.compare.report import Comparison
from rulewright_studies.fits import plan_fits, run_fits
from rulewright_studies.held_out import restore_predictions
from rulewright_studies.results import encoding_notes, results_file
from rulewright_studies.scoring import check_scorer, outcome_metrics, score
from rulewright_studies.splitters import read_splitter
from rulewright_studies.tuning import Tuning, as_list

_METRICS_FOR_NUMBERS = ["r2", "neg_root_mean_squared_error", "neg_mean_absolute_error"]


class Compare(Study):
    """Metrics, size and time of learners, with mean ranks and tests of their differences.

    Parameters
    ----------
    datasets : list of entries
        The data sets. All have one kind of target.
    learners : list of entries
        The learners, which all get the same splits. One with `tune` chooses its settings in each fold.
    evaluation : str or dict, default="cross_validation"
        How the data sets are split: `{use: cross_validation, folds: 10, repeats: 1}`, or
        `{use: test_set, repeats: 1}` for the set that each entry names under `test`.
    metrics : str or list of str, optional
        Names of scikit-learn's scorers, or of the metrics of the data's outcome kind, such as concordance for times
        to an event. The default is all of the latter, or else accuracy, or R², RMSE and MAE for a numeric target.
    positive : label or list of labels, optional
        The class that metrics for two classes speak of, or a list with one for each data set that needs it.
        By default it is the last in sorted order.
    tuning : dict, optional
        The `folds` (3), `metric` and `positive` of the inner cross-validation that chooses among the settings
        under `tune`. Its metric is the first of the default ones, unless it is given.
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
        self.datasets = datasets
        self.learners = learners
        self.splitter = read_splitter(evaluation)
        self.metrics = as_list(metrics)
        self.positive = as_list(positive)
        with under("tuning"):
            self.tuning = Tuning(**check_settings("tuning", parameters_of(Tuning), tuning or {}))
        fits_per_split = sum(1 + len(learner.candidates) * self.tuning.folds for learner in learners)
        check_fit_count(len(datasets) * fits_per_split * self.splitter.repeats * self.splitter.folds)
        self.numeric = any(learner_kind(learner.component) == "regressor" for learner in learners)
        if self.numeric:
            for entry in datasets:
                entry.component.expect_numeric_target()

    def check(self, seed: int) -> None:
        """Check the learners, splits and metrics against the data, and fill in the default metrics."""
        keys_by_metric: dict[str, KeyPath] = {
            name: ("metrics", index) for index, name in enumerate(self.metrics)
        }
        if self.tuning.metric:
            keys_by_metric.setdefault(self.tuning.metric, ("tuning", "metric"))
        # A generated set is drawn here only if its outcome kind must be asked for a metric.
        asks_outcome = keys_by_metric.keys() - get_scorer_names()
        self._loaded = {
            entry.label: entry.component.load(seed)
            for entry in self.datasets
            if asks_outcome or not entry.component.generated
        }
        self.numeric |= any(not dataset.classes for dataset in self._loaded.values())
        for entry in self.datasets:
            check_learners(entry, self.learners, seed)
            self.splitter.check(entry, seed)

        outcome_names = [list(outcome_metrics(dataset)) for dataset in self._loaded.values()]
        for metric, keys in keys_by_metric.items():
            if not any(metric in names for names in outcome_names):
                check_scorer(metric, self.numeric, self._loaded, keys)
        defaults = _METRICS_FOR_NUMBERS if self.numeric else ["accuracy"]
        if len(self._loaded) == len(self.datasets):
            self._check_positive(self.positive, ("positive",))
            self._check_positive(as_list(self.tuning.positive), ("tuning", "positive"))
            if all(outcome_names):
                defaults = outcome_names[0]
        self.metrics = list(dict.fromkeys(self.metrics or defaults))
        self.tuning = attrs.evolve(self.tuning, metric=self.tuning.metric or defaults[0])

    def run(self, run: Run) -> Report:
        """Make the fits, score their predictions, and report."""
        results = self._fit(run)
        undefined = self._add_scores(results)
        files, left_out = prediction_files(results)
        notes = self.splitter.notes(self.datasets, run) + encoding_notes(results) + undefined
        comparison = Comparison(results, self.metrics, self.splitter, self.positive)
        blocks = comparison.blocks(notes, f"{self.tuning.metric} in {self.tuning.folds} inner folds")
        table = results_file(results.drop(columns="accuracy") if self.numeric else results)
        return Report("Comparison of learners", [*blocks, *left_out], {"results.csv": table} | files)

    def _check_positive(self, positive: list[Value], keys: KeyPath) -> None:
        classes = list(dict.fromkeys(label for dataset in self._loaded.values() for label in dataset.classes))
        for label in positive:
            if all(match_values([label], dataset.classes) == [None] for dataset in self._loaded.values()):
                raise ConfigError(
                    f"no data set has the class {label!r}. {suggest(label, map(str, classes))}", keys
                )

    def _fit(self, run: Run) -> pd.DataFrame:
        """Run all fits. Under "held_out", the result has stored predictions that can be read, or else None."""
        fits = plan_fits(
            self.datasets, self.learners, self.splitter, keep_predictions=True, tuning=self.tuning
        )
        results = run_fits(run, fits, "Fitting")
        # A folder of version 1 has accuracies alone, and stored predictions may be damaged.
        results["held_out"] = [
            stored if restore_predictions(stored) else None for stored in results["held_out"]
        ]
        to_refit = results.index[(results["status"] == "ok") & results["held_out"].isna()]
        if len(to_refit) and self.metrics != ["accuracy"]:
            refits = run_fits(
                run, [fits[row] for row in to_refit], "Fitting again for predictions", "predictions"
            )
            results = pd.concat([results.drop(index=to_refit), refits.set_axis(to_refit)]).sort_index()
        return results

    def _add_scores(self, results: pd.DataFrame) -> list[Text]:
        """Add a column for each metric but accuracy, which the fits have measured. Gives notes on undefined scores."""
        metrics = [metric for metric in self.metrics if metric != "accuracy"]
        for metric in metrics:
            results.insert(results.columns.get_loc("rules"), metric, np.nan)
        cases_by_cause = defaultdict(list)
        for fit in results.itertuples():
            predictions = restore_predictions(fit.held_out)
            if predictions is None:
                continue
            for metric in metrics:
                try:
                    results.loc[fit.Index, metric] = score(
                        predictions, metric, self.positive, self._loaded.get(fit.dataset)
                    )
                except DataError as error:
                    cases_by_cause[f"{metric} is not defined where {error}"].append(
                        f"{fit.learner} on {fit.dataset}"
                    )
        notes = []
        for cause, cases in cases_by_cause.items():
            n_others = len(set(cases)) - 1
            others = f" and {n_others} more" if n_others else ""
            notes.append(Text(f"{cause}: {cases[0]}{others}.", in_terminal=True))
        return notes
