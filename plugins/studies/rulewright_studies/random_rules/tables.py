"""Lays out the tables and plots of the study of RandomRules.

A cell is one learner on one function, with so many examples and attributes. The cells of a function list its
learners in the order of the experiment file.
"""

from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from rulewright.report import Grid, Plot
from rulewright_engine.reporting.figures import new_figure, plot_text
from rulewright_studies.random_rules import published
from rulewright_studies.results import MEASURES, complete_mean, format_figure

#: For each measure: its caption, and the factor for our figures.
_STYLES = {"accuracy": ("accuracy in %", 100), "fit_seconds": ("seconds a fit", 1)}


def cell_means(results: pd.DataFrame, cells: Mapping[str, Any]) -> pd.DataFrame:
    """Average the fits of each cell. `cells` has the function, examples and attributes of each data set."""
    keys = ["function", "examples", "attributes"]
    fits = results.join(pd.DataFrame(cells.values(), list(cells), keys), on="dataset")
    fits["timed_out"] = fits["status"] == "timeout"
    means = {measure: (measure, complete_mean) for measure in MEASURES}
    groups = fits.groupby([*keys, "learner"], sort=False, as_index=False)
    return groups.agg(repeats=("repeat", "size"), timed_out=("timed_out", "any"), **means)


def summary(cells: pd.DataFrame) -> Grid:
    """Sum up each learner on each function, over the cells that finished."""
    rows = []
    for function, of_function in cells.groupby("function", sort=False):
        for label, of_learner in of_function.groupby("learner", sort=False):
            finished = of_learner.dropna(subset="accuracy")
            accuracy = 100 * finished["accuracy"]
            rows.append(
                {
                    "function": _title(function),
                    "learner": label,
                    "cells": f"{len(finished)} of {len(of_learner)}",
                    "mean accuracy %": accuracy.mean(),
                    "lowest %": accuracy.min(),
                    "mean seconds": finished["fit_seconds"].mean(),
                }
            )
    return Grid("Over the cells that finished", pd.DataFrame(rows), in_terminal=True)


def grids(cells: pd.DataFrame, measure: str) -> Iterator[Grid]:
    """Yield a table for each function: learners and examples down, attributes across, ours and then the published."""
    title, factor = _STYLES[measure]
    texts = (factor * cells[measure]).apply(format_figure, spec=".2f").mask(cells["timed_out"], "X")
    for function, of_function in cells.assign(text=texts).groupby("function", sort=False):
        ours = of_function.pivot(index=["learner", "examples"], columns="attributes", values="text")
        ours = ours.loc[of_function["learner"].unique()].fillna("-")
        table = ours.add_prefix("A = ")
        caption = f"{_title(function)}: {title}, with A attributes"
        key = measure, function
        if key in published.TABLES:
            theirs = published.TABLES[key].reindex_like(ours).map(format_figure, spec="s")
            table = table.join(theirs.add_prefix("report, "))
            caption = f"Table {list(published.TABLES).index(key) + 1}. {caption}"
        yield Grid(caption, table.reset_index())


def time_plots(cells: pd.DataFrame, labels: list[str]) -> Iterator[Plot]:
    """Yield a plot for each function, of time against either size. `labels` fixes the colours of the learners."""
    for function, of_function in cells.dropna(subset="fit_seconds").groupby("function", sort=False):
        figure = new_figure(9, 3.8)
        left, right = figure.subplots(1, 2, sharey=True)
        _draw_times(left, of_function, labels, "examples", "attributes")
        _draw_times(right, of_function, labels, "attributes", "examples")
        left.set_ylabel("seconds a fit")
        figure.legend(
            *left.get_legend_handles_labels(), loc="outside right upper", frameon=False, fontsize="small"
        )
        yield Plot(f"{_title(function)}: time against size. Cells with X are left out.", figure)


def _draw_times(axes: Any, cells: pd.DataFrame, labels: list[str], varied: str, fixed: str) -> None:
    """Draw time against the `varied` size: solid at the smallest `fixed` size, and dashed at the largest."""
    titles = []
    extremes = cells[fixed].agg(["min", "max"]).unique()
    for size, (name, style) in zip(extremes, [("solid", "o-"), ("dashed", "s--")], strict=False):
        titles.append(f"{name}: {size:,}")
        for label, line in (
            cells[cells[fixed] == size].sort_values(varied, kind="stable").groupby("learner", sort=False)
        ):
            legend = plot_text(label) if name == "solid" else None
            axes.loglog(
                line[varied], line["fit_seconds"], style, color=f"C{labels.index(label)}", label=legend
            )
    axes.set_title(f"{', '.join(titles)} {fixed}", fontsize="medium")
    ticks = sorted(set(cells[varied]))
    axes.set_xticks(ticks, [f"{tick:,}" for tick in ticks])
    axes.set_xticks([], minor=True)
    axes.set_xlabel(varied)


def _title(function: str) -> str:
    return function[:1].upper() + function[1:]
