"""The study `compare`: every learner on the same splits of every data set."""

from itertools import combinations
from typing import Any

import pandas as pd

from rulewright.errors import ConfigError
from rulewright.experiment import Datasets, Learners, Run, Study
from rulewright.report import Block, Code, Grid, Heading, Plot, Report, Text, new_figure, plot_text
from rulewright_studies.evaluation import CrossValidation, read_evaluation
from rulewright_studies.fits import MEASURES, all_fits, check_fit_count, mean_table, results_table, run_fits
from rulewright_studies.significance import paired_test

_MAX_LEARNERS_IN_PAIRS = 12
_MAX_LEARNERS_IN_PLOT = 30
_MAX_MODELS_SHOWN = 60


class Compare(Study):
    """Accuracy, size and time of learners, with paired t-tests."""

    def __init__(
        self, datasets: Datasets, learners: Learners, evaluation: str | dict[str, Any] = "cross_validation"
    ) -> None:
        if not datasets or not learners:
            key = "learners" if datasets else "datasets"
            raise ConfigError(f"{key} needs at least one entry.", (key,))
        self.datasets = datasets
        self.learners = learners
        self.evaluation = read_evaluation(evaluation)
        check_fit_count(
            len(datasets) * len(learners) * self.evaluation.repeats * getattr(self.evaluation, "folds", 1)
        )

    def check(self, seed: int) -> None:
        for entry in self.datasets:
            self.evaluation.check(entry, seed)

    def run(self, run: Run) -> Report:
        results = run_fits(run, all_fits(self.datasets, self.learners, self.evaluation))
        means = {measure: mean_table(results, measure) for measure in MEASURES}
        means["accuracy"] *= 100
        summary = pd.DataFrame({measure: table.mean(skipna=False) for measure, table in means.items()})
        first_model, *other_models = _models(results) or [Text("No learner gave a printable model.")]
        blocks: list[Block] = [
            Text(
                f"{len(self.learners)} learner(s) on {len(self.datasets)} data set(s), by {self.evaluation}. "
                "A dash marks a figure that does not apply, or whose fits did not all finish."
            ),
            first_model,
            Grid("Accuracy in %", _by_learner(means["accuracy"]), in_terminal=len(self.datasets) <= 10),
            Grid("Means over the data sets", _summary_table(summary), in_terminal=True),
            *_size_plot(summary),
            *self._tests(results, means["accuracy"]),
            Heading("Size and time"),
            Grid("Rules", _by_learner(means["rules"]), decimals=1),
            Grid("Conditions", _by_learner(means["conditions"]), decimals=1),
            Grid("Seconds a fit, without compilation", _by_learner(means["fit_seconds"]), decimals=3),
            *([Heading("More models"), *other_models] if other_models else []),
        ]
        return Report("Comparison of learners", blocks, {"results.csv": results_table(results)})

    def _tests(self, results: pd.DataFrame, accuracy: pd.DataFrame) -> list[Block]:
        if len(self.learners) < 2:
            return []
        scores, overlap, unit = accuracy, 0.0, "data sets"
        if len(self.datasets) == 1:
            scores = 100 * results.pivot(index=["repeat", "fold"], columns="learner", values="accuracy")
            unit = "repeats"
            if isinstance(self.evaluation, CrossValidation):
                overlap, unit = 1 / (self.evaluation.folds - 1), "folds, corrected for their overlap"
        labels = list(accuracy.columns)
        pairs = list(combinations(labels, 2))
        if len(labels) > _MAX_LEARNERS_IN_PAIRS:
            pairs, unit = pairs[: len(labels) - 1], f"{unit}, against the first learner"
        tests = [(a, b, paired_test(scores[a].to_numpy(), scores[b].to_numpy(), overlap)) for a, b in pairs]
        frame = pd.DataFrame(
            [
                (
                    a,
                    b,
                    test.difference,
                    test.wins,
                    test.ties,
                    test.losses,
                    f"{test.p_value:.3f}".replace("nan", "-"),
                )
                for a, b, test in tests
            ],
            columns=["learner", "against", "points", "wins", "ties", "losses", "p-value"],
        )
        return [Grid(f"Paired t-tests on accuracy, over {unit}", frame, in_terminal=len(pairs) <= 15)]


def _by_learner(table: pd.DataFrame) -> pd.DataFrame:
    """The longer of the two lists runs down the page."""
    table = table.T if table.shape[1] >= table.shape[0] else table
    return table.reset_index(allow_duplicates=True)


def _summary_table(summary: pd.DataFrame) -> pd.DataFrame:
    seconds = summary["fit_seconds"].map(lambda value: "-" if pd.isna(value) else f"{value:.3f}")
    table = summary.drop(columns="fit_seconds").assign(seconds=seconds)
    return table.rename(columns={"accuracy": "accuracy %"}).reset_index()


def _models(results: pd.DataFrame) -> list[Block]:
    printed = results[results["text"] != ""].head(_MAX_MODELS_SHOWN)
    return [
        Code(
            f"{row.learner} on {row.dataset}, first training set",
            row.text,
            in_terminal=index == 0,
            folded=index > 0,
        )
        for index, row in enumerate(printed.itertuples())
    ]


def _size_plot(summary: pd.DataFrame) -> list[Block]:
    scored = summary.dropna(subset="accuracy").head(_MAX_LEARNERS_IN_PLOT)
    if scored["rules"].isna().all():
        return []
    figure = new_figure(9, max(3.6, 0.24 * len(scored)))
    axes = figure.subplots()
    for index, (label, row) in enumerate(scored.iterrows()):
        style: dict[str, Any] = {"label": plot_text(label), "color": f"C{index}"}
        if pd.isna(row["rules"]):
            axes.axhline(row["accuracy"], linestyle="--", **style)
        else:
            axes.plot(row["rules"], row["accuracy"], "os^"[index // 10], markersize=8, **style)
    if scored["rules"].max() > 30 * max(1, scored["rules"].min()):
        axes.set_xscale("symlog", linthresh=1)
    axes.set(xlabel="rules", ylabel="accuracy in %")
    figure.legend(loc="outside right upper", frameon=False, fontsize="small")
    return [Plot("Accuracy against size, means over the data sets", figure)]
