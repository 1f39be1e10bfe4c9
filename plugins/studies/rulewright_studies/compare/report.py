"""The tables of a comparison."""

import math
from collections.abc import Sequence
from itertools import combinations

import attrs
import numpy as np
import pandas as pd

from rulewright.data import Value
from rulewright.report import Block, Code, Grid, Heading, Text
from rulewright_studies import significance
from rulewright_studies.compare import plots
from rulewright_studies.evaluation import CrossValidation, Evaluation
from rulewright_studies.fits import mean_table
from rulewright_studies.held_out import positive_place

_MAX_MODELS_SHOWN = 60
_MAX_ROWS_IN_TERMINAL = 15
_OF_THE_POSITIVE_CLASS = {"f1", "precision", "recall", "jaccard", "average_precision"}


@attrs.frozen(eq=False)
class Comparison:
    results: pd.DataFrame
    metrics: Sequence[str]
    evaluation: Evaluation
    positive: Sequence[Value]

    def blocks(self, notes: Sequence[Block], tuned_by: str) -> list[Block]:
        results = self.results
        means = {metric: _scale(metric) * mean_table(results, metric) for metric in self.metrics}
        rules, conditions, seconds = (
            mean_table(results, key) for key in ("rules", "conditions", "fit_seconds")
        )
        first_model, *other_models = _models(results) or [Text("No learner gave a printable model.")]
        sizes = {"rules": rules.mean(skipna=False), "conditions": conditions.mean(skipna=False)}
        summary = pd.DataFrame(
            {
                _title(metric): _texts(table.mean(skipna=False), _decimals(metric))
                for metric, table in means.items()
            }
            | {name: _texts(size, 1) for name, size in sizes.items()}
            | {"seconds": _texts(seconds.mean(skipna=False), 3)}
        )
        blocks: list[Block] = [
            Text(
                f"{rules.shape[1]} learner(s) on {len(rules)} data set(s), by {self.evaluation}. Higher is better in "
                "every metric. A dash marks a figure that does not apply, or whose fits did not all finish."
            ),
            *notes,
            *self._positive_note(),
            first_model,
            Grid("Means over the data sets", summary.reset_index(), in_terminal=True),
        ]
        for metric, table in means.items():
            first = metric == self.metrics[0]
            blocks += [
                Heading(metric),
                Grid(
                    f"{_title(metric)} by data set",
                    _by_learner(table),
                    _decimals(metric),
                    first and len(table) <= 10,
                ),
                *self._ranking(metric, table),
                *plots.against_size(_title(metric), table.mean(skipna=False), sizes),
            ]
        return [
            *blocks,
            Heading("Size and time"),
            Grid("Rules", _by_learner(rules), decimals=1),
            Grid("Conditions", _by_learner(conditions), decimals=1),
            Grid("Seconds a fit: with tuning, without compilation", _by_learner(seconds), decimals=3),
            *_chosen_settings(results, tuned_by),
            *([Heading("More models"), *other_models] if other_models else []),
        ]

    def _positive_note(self) -> list[Block]:
        concerned = [metric for metric in self.metrics if metric in _OF_THE_POSITIVE_CLASS]
        if not concerned:
            return []
        cases = {}
        for row in self.results.dropna(subset="held_out").drop_duplicates("dataset").itertuples():
            if len(classes := row.held_out["classes"]) == 2:
                cases[row.dataset] = classes[positive_place(classes, self.positive)]
        named = ", ".join(f"{label} in {dataset}" for dataset, label in cases.items())
        return (
            [Text(f"The positive class for {', '.join(concerned)} is {named}.", in_terminal=True)]
            if cases
            else []
        )

    def _ranking(self, metric: str, table: pd.DataFrame) -> list[Block]:
        """Ranks and tests, among the learners that have figures, on the data sets where all of those do."""
        scores = table.dropna(axis="columns", how="all").dropna()
        if scores.empty or scores.shape[1] < 2:
            return []
        shown = metric == self.metrics[0]
        blocks: list[Block] = []
        if left_out := [*table.columns.difference(scores.columns), *table.index.difference(scores.index)]:
            blocks.append(
                Text(f"Left out of the ranks and tests, for lack of figures: {', '.join(left_out)}.", shown)
            )
        row_ranks = significance.ranks(scores.to_numpy())
        ranks = pd.Series(row_ranks.mean(axis=0), scores.columns).sort_values(kind="stable")
        frame = pd.DataFrame(
            {"mean rank": ranks, _title(metric): _texts(scores.mean()[ranks.index], _decimals(metric))}
        )
        blocks.append(Grid(f"Mean ranks by {metric}: 1 is best", frame.reset_index(), in_terminal=shown))
        if len(scores) > 1 and len(ranks) > 2:
            statistic, p_value = significance.friedman_test(row_ranks)
            figures = [(len(ranks), len(scores), statistic, _p_text(p_value))]
            frame = pd.DataFrame(figures, columns=["learners", "data sets", "chi-squared", "p-value"])
            blocks.append(Grid(f"Friedman test on {metric}: do the learners differ at all?", frame, 2, shown))
        name, pairs = self._pairs(metric, scores, list(ranks.index))
        frame = pairs.assign(**{key: pairs[key].map(_p_text) for key in ("p-value", "Holm p-value")})
        blocks.append(Grid(name, frame, _decimals(metric), shown and len(frame) <= _MAX_ROWS_IN_TERMINAL))
        # A learner that wins on all of n data sets has the p-value 2 / 2^n.
        if 1 < len(scores) < (needed := math.ceil(math.log2(2 * len(pairs) / significance.LEVEL))):
            text = f"With under {needed} data sets, none of these tests can reach the 5% level."
            blocks.append(Text(text, shown))
        if len(scores) > 1 and len(ranks) <= plots.MAX_LEARNERS:
            differing = pairs[pairs["Holm p-value"] <= significance.LEVEL]
            apart = set(zip(differing["learner"], differing["against"], strict=True))
            blocks.append(plots.critical_difference(metric, ranks, apart, len(scores)))
        return blocks

    def _pairs(self, metric: str, scores: pd.DataFrame, ranked: list[str]) -> tuple[str, pd.DataFrame]:
        """The caption and the table of tests. The better ranked of a pair stands first."""
        pairs, family = list(combinations(ranked, 2)), "all pairs"
        if len(ranked) > plots.MAX_LEARNERS:
            pairs, family = (
                [(scores.columns[0], other) for other in scores.columns[1:]],
                "the first learner's pairs",
            )
        if len(scores) > 1:
            name = f"Wilcoxon tests on {metric}: over the data sets"
            tests = [significance.wilcoxon_test(scores[a].to_numpy(), scores[b].to_numpy()) for a, b in pairs]
        else:
            own = self.results[self.results["dataset"] == scores.index[0]]
            folds = _scale(metric) * own.pivot(index=["repeat", "fold"], columns="learner", values=metric)
            overlap, unit = 0.0, "repeats"
            if isinstance(self.evaluation, CrossValidation):
                overlap, unit = 1 / (self.evaluation.folds - 1), "folds, allowing for their overlap"
            name = f"Paired t-tests on {metric}: over the {unit}"
            tests = [
                significance.paired_test(folds[a].to_numpy(), folds[b].to_numpy(), overlap) for a, b in pairs
            ]
        frame = pd.DataFrame(
            [(*pair, *attrs.astuple(test)) for pair, test in zip(pairs, tests, strict=True)],
            columns=["learner", "against", "difference", "wins", "ties", "losses", "p-value"],
        )
        frame["Holm p-value"] = significance.holm(frame["p-value"].to_numpy())
        return f"{name}, with Holm's correction for {family}", frame


def _scale(metric: str) -> int:
    return 100 if metric == "accuracy" else 1


def _decimals(metric: str) -> int:
    return 2 if metric == "accuracy" else 3


def _title(metric: str) -> str:
    return "accuracy %" if metric == "accuracy" else metric


def _texts(figures: pd.Series, decimals: int) -> pd.Series:
    return figures.map(lambda value: "-" if pd.isna(value) else f"{value:.{decimals}f}")


def _p_text(p_value: float) -> str:
    return "-" if np.isnan(p_value) else f"{p_value:.4f}" if p_value >= 1e-4 else f"{p_value:.1e}"


def _by_learner(table: pd.DataFrame) -> pd.DataFrame:
    """The longer of the two lists runs down the page."""
    table = table.T if table.shape[1] >= table.shape[0] else table
    return table.reset_index(allow_duplicates=True)


def _chosen_settings(results: pd.DataFrame, tuned_by: str) -> list[Block]:
    tuned = results[results["tuned"] != ""]
    if tuned.empty:
        return []
    chosen = tuned.groupby(["learner", "dataset", "tuned"]).agg(
        folds=("fold", "size"), rules=("rules", "mean")
    )
    frame = chosen.reset_index().sort_values(["learner", "dataset", "folds"], ascending=[True, True, False])
    caption = f"Settings chosen by tuning: on each fold's training rows, by {tuned_by}"
    frame = frame.rename(columns={"tuned": "settings"})
    return [Heading("Tuning"), Grid(caption, frame, 1, len(frame) <= _MAX_ROWS_IN_TERMINAL)]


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
