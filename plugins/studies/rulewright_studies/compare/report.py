"""Lays out the report of a comparison: the means, and a section of ranks and tests for each metric."""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import combinations, compress
from typing import Any

import attrs
import pandas as pd

from rulewright.data import Value
from rulewright.report import Block, Code, Grid, Heading, Text
from rulewright_studies import significance
from rulewright_studies.compare import plots
from rulewright_studies.results import complete_mean, format_figure, mean_table
from rulewright_studies.scoring import positive_index
from rulewright_studies.splitters import Splitter

_MAX_MODELS_SHOWN = 60
#: A longer table of tests or settings, or one of more data sets, is on the page alone.
_MAX_ROWS_IN_TERMINAL = 15
_MAX_DATASETS_IN_TERMINAL = 10
#: A smaller p-value is written with an exponent.
_SMALLEST_PLAIN_P = 1e-4
_METRICS_OF_POSITIVE_CLASS = {"f1", "precision", "recall", "jaccard", "average_precision"}


@attrs.frozen(eq=False)
class Comparison:
    """The results of a comparison, to be reported.

    Attributes
    ----------
    results : DataFrame
        What `run_fits` gave, with a column for each metric.
    metrics : sequence of str
        Those metrics. The tables of the first are also printed in the terminal.
    splitter : Splitter
        How the data sets were split.
    positive : sequence
        The labels that the experiment names as positive classes.
    """

    results: pd.DataFrame
    metrics: Sequence[str]
    splitter: Splitter
    positive: Sequence[Value]

    def blocks(self, notes: Sequence[Block], tuned_by: str) -> Iterator[Block]:
        """Yield the whole report. `notes` go near its top, and `tuned_by` says how any settings were chosen."""
        rules = mean_table(self.results, "rules")
        conditions = mean_table(self.results, "conditions")
        seconds = mean_table(self.results, "fit_seconds")
        sizes = {"rules": complete_mean(rules), "conditions": complete_mean(conditions)}
        sections = [_MetricSection(self, metric) for metric in self.metrics]
        summary = {
            section.title: _texts(complete_mean(section.means), section.decimals) for section in sections
        }
        summary |= {name: _texts(size, 1) for name, size in sizes.items()}
        summary["seconds"] = _texts(complete_mean(seconds), 3)
        first_model, *other_models = self._models() or [Text("No learner gave a printable model.")]

        yield Text(
            f"{rules.shape[1]} learner(s) on {len(rules)} data set(s), by {self.splitter}. Higher is better in "
            "every metric. A dash marks a figure that does not apply, or whose fits did not all finish."
        )
        yield from notes
        yield from self._positive_note()
        yield first_model
        yield Grid("Means over the data sets", pd.DataFrame(summary).reset_index(), in_terminal=True)
        for section in sections:
            yield from section.blocks()
            yield from plots.against_size(section.title, complete_mean(section.means), sizes)
        yield Heading("Size and time")
        yield Grid("Rules", _upright(rules), decimals=1)
        yield Grid("Conditions", _upright(conditions), decimals=1)
        yield Grid("Seconds a fit: with tuning, without compilation", _upright(seconds), decimals=3)
        yield from self._chosen_settings(tuned_by)
        if other_models:
            yield Heading("More models")
            yield from other_models

    def _positive_note(self) -> Iterator[Block]:
        """Say which class is the positive one, if a metric speaks of one."""
        metrics = [metric for metric in self.metrics if metric in _METRICS_OF_POSITIVE_CLASS]
        if not metrics:
            return
        cases = []
        for fit in self.results.dropna(subset="held_out").drop_duplicates("dataset").itertuples():
            classes = fit.held_out["classes"]
            if len(classes) == 2:
                cases.append(f"{classes[positive_index(classes, self.positive)]} in {fit.dataset}")
        if cases:
            yield Text(
                f"The positive class for {', '.join(metrics)} is {', '.join(cases)}.", in_terminal=True
            )

    def _chosen_settings(self, tuned_by: str) -> Iterator[Block]:
        """Say in how many folds tuning chose each combination of settings."""
        tuned = self.results.query("tuned != ''").rename(columns={"tuned": "settings"})
        if tuned.empty:
            return
        groups = tuned.groupby(["learner", "dataset", "settings"], as_index=False)
        table = groups.agg(folds=("fold", "size"), rules=("rules", "mean"))
        table = table.sort_values(["learner", "dataset", "folds"], ascending=[True, True, False])
        yield Heading("Tuning")
        caption = f"Settings chosen by tuning: on each fold's training rows, by {tuned_by}"
        yield Grid(caption, table, 1, len(table) <= _MAX_ROWS_IN_TERMINAL)

    def _models(self) -> list[Block]:
        """Give the printed models. The first is shown, and the others are folded."""
        printed = self.results.query("text != ''").head(_MAX_MODELS_SHOWN)
        return [
            Code(
                f"{fit.learner} on {fit.dataset}, first training set", fit.text, index == 0, folded=index > 0
            )
            for index, fit in enumerate(printed.itertuples())
        ]


class _MetricSection:
    """The part of the report that is about one metric. Accuracy is shown in per cent."""

    def __init__(self, comparison: Comparison, metric: str) -> None:
        self.splitter = comparison.splitter
        self.metric = metric
        self.in_terminal = metric == comparison.metrics[0]
        self.results = comparison.results
        self.title, self.scale, self.decimals = (
            ("accuracy %", 100, 2) if metric == "accuracy" else (metric, 1, 3)
        )
        self.means = self.scale * mean_table(self.results, metric)

    def blocks(self) -> Iterator[Block]:
        """Yield the means, and ranks and tests among the learners with figures, on the data sets where all have one."""
        means = self.means
        yield Heading(self.metric)
        is_short = len(means) <= _MAX_DATASETS_IN_TERMINAL
        yield Grid(f"{self.title} by data set", _upright(means), self.decimals, self.in_terminal and is_short)

        scores = means.dropna(axis="columns", how="all").dropna()
        n_datasets, n_learners = scores.shape
        if n_datasets < 1 or n_learners < 2:
            return
        if left_out := [*means.columns.difference(scores.columns), *means.index.difference(scores.index)]:
            text = f"Left out of the ranks and tests, for lack of figures: {', '.join(left_out)}."
            yield Text(text, self.in_terminal)
        row_ranks = significance.ranks(scores.to_numpy())
        ranks = pd.Series(row_ranks.mean(axis=0), scores.columns).sort_values(kind="stable")
        table = pd.DataFrame(
            {"mean rank": ranks, self.title: _texts(scores.mean(), self.decimals)}, ranks.index
        )
        yield Grid(
            f"Mean ranks by {self.metric}: 1 is best", table.reset_index(), in_terminal=self.in_terminal
        )

        if n_datasets > 1 and n_learners > 2:
            statistic, p_value = significance.friedman_test(row_ranks)
            row = {"learners": n_learners, "data sets": n_datasets, "chi-squared": statistic}
            table = pd.DataFrame([row | {"p-value": _p_text(p_value)}])
            yield Grid(
                f"Friedman test on {self.metric}: do the learners differ at all?", table, 2, self.in_terminal
            )
        yield from self._pair_blocks(scores, ranks)

    def _pair_blocks(self, scores: pd.DataFrame, ranks: pd.Series) -> Iterator[Block]:
        """Yield the tests of pairs, each with the better ranked learner first, and their plot."""
        tests_all_pairs = len(ranks) <= plots.MAX_LEARNERS
        if tests_all_pairs:
            pairs = list(combinations(ranks.index, 2))
        else:
            pairs = [(scores.columns[0], other) for other in scores.columns[1:]]
        test_name, test, samples = self._choose_test(scores)
        rows = [
            (first, second, *test(samples[first].to_numpy(), samples[second].to_numpy()))
            for first, second in pairs
        ]
        table = pd.DataFrame(
            rows, columns=["learner", "against", "difference", "wins", "ties", "losses", "p-value"]
        )
        corrected = significance.holm(table["p-value"].to_numpy())
        table["p-value"] = table["p-value"].map(_p_text)
        table["Holm p-value"] = list(map(_p_text, corrected))
        family = "all pairs" if tests_all_pairs else "the first learner's pairs"
        caption = f"{test_name}, with Holm's correction for {family}"
        yield Grid(caption, table, self.decimals, self.in_terminal and len(table) <= _MAX_ROWS_IN_TERMINAL)
        if len(scores) == 1:
            return

        # A learner that wins on all of n data sets has the p-value 2 / 2^n.
        n_needed = math.ceil(math.log2(2 * len(pairs) / significance.LEVEL))
        if len(scores) < n_needed:
            text = f"With under {n_needed} data sets, none of these tests can reach the 5% level."
            yield Text(text, self.in_terminal)
        if tests_all_pairs:
            differing = set(compress(pairs, corrected <= significance.LEVEL))
            yield plots.critical_difference(self.metric, ranks, differing, len(scores))

    def _choose_test(self, scores: pd.DataFrame) -> tuple[str, Any, pd.DataFrame]:
        """Give the name of the paired test, its function, and the samples to test, with a column for each learner."""
        if len(scores) > 1:
            return f"Wilcoxon tests on {self.metric}: over the data sets", significance.wilcoxon_test, scores
        fits = self.results[self.results["dataset"] == scores.index[0]]
        samples = self.scale * fits.pivot(index=["repeat", "fold"], columns="learner", values=self.metric)
        name = f"Paired t-tests on {self.metric}: over the"
        if self.splitter.folds == 1:
            return f"{name} repeats", significance.paired_t_test, samples
        test = partial(significance.paired_t_test, overlap=1 / (self.splitter.folds - 1))
        return f"{name} folds, allowing for their overlap", test, samples


def _texts(figures: pd.Series, decimals: int) -> pd.Series:
    return figures.apply(format_figure, spec=f".{decimals}f")


def _p_text(p_value: float) -> str:
    return format_figure(p_value, ".1e" if p_value < _SMALLEST_PLAIN_P else ".4f")


def _upright(table: pd.DataFrame) -> pd.DataFrame:
    """Turn a table so that its longer side runs down the page, and show its index."""
    table = table.T if table.shape[1] >= len(table) else table
    return table.reset_index(allow_duplicates=True)
