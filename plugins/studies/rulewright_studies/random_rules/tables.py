"""The study's tables and plots."""

import math
from collections.abc import Iterator

import pandas as pd

from rulewright.report import Grid, Plot
from rulewright_engine.reporting.figures import new_figure, plot_text
from rulewright_studies.fits import COSTS
from rulewright_studies.random_rules import published

_CAPTIONS = {"accuracy": "accuracy in %", "fit_seconds": "seconds a fit"}


def cell_means(results: pd.DataFrame, places: pd.DataFrame) -> pd.DataFrame:
    """A row for each function, size and learner. A mean is NaN unless all its fits finished."""
    rows = results.merge(places, on="dataset").assign(late=lambda frame: frame["status"] == "timeout")
    cells = rows.groupby(["function", "examples", "attributes", "learner"], sort=False).agg(
        repeats=("repeat", "size"),
        timed_out=("late", "any"),
        **{measure: (measure, lambda values: values.mean(skipna=False)) for measure in ("accuracy", *COSTS)},
    )
    return cells.reset_index()


def summary(cells: pd.DataFrame, labels: list[str]) -> Grid:
    rows = []
    for function, own in cells.groupby("function", sort=False):
        for label in labels:
            if len(part := own[own["learner"] == label]):
                done = part.dropna(subset="accuracy")
                accuracy = 100 * done["accuracy"]
                figures = accuracy.mean(), accuracy.min(), done["fit_seconds"].mean()
                rows.append((_title(function), label, f"{len(done)} of {len(part)}", *figures))
    columns = ["function", "learner", "cells", "mean accuracy %", "lowest %", "mean seconds"]
    return Grid("Over the cells that finished", pd.DataFrame(rows, columns=columns), in_terminal=True)


def grids(cells: pd.DataFrame, labels: list[str], measure: str) -> Iterator[Grid]:
    """A table a function: learners and examples down, attributes across; ours, then the report's."""
    for function, own in cells.groupby("function", sort=False):
        widths = sorted(set(own["attributes"]))
        number, _ = published.TABLES.get((measure, function), (None, None))
        ours = {
            (cell.learner, cell.examples, cell.attributes): _ours(
                getattr(cell, measure), cell.timed_out, measure
            )
            for cell in own.itertuples()
        }
        rows = []
        for label in labels:
            for examples in sorted(set(own["examples"][own["learner"] == label])):
                row = [label, examples, *(ours.get((label, examples, width), "-") for width in widths)]
                if number:
                    row += [
                        _theirs(published.figure(measure, function, label, examples, w), measure)
                        for w in widths
                    ]
                rows.append(row)
        columns = ["learner", "examples", *(f"A = {width}" for width in widths)]
        caption = f"{_title(function)}: {_CAPTIONS[measure]}, with A attributes"
        if number:
            columns += [f"report, {width}" for width in widths]
            caption = f"Table {number}. {caption}"
        yield Grid(caption, pd.DataFrame(rows, columns=columns))


def time_plots(cells: pd.DataFrame, labels: list[str]) -> Iterator[Plot]:
    for function, own in cells.dropna(subset="fit_seconds").groupby("function", sort=False):
        figure = new_figure(9, 3.8)
        panels = figure.subplots(1, 2, sharey=True)
        for axes, along, other in zip(
            panels, ("examples", "attributes"), ("attributes", "examples"), strict=True
        ):
            ends = dict.fromkeys([own[other].min(), own[other].max()])
            for end, style in zip(ends, ("o-", "s--"), strict=False):
                for index, label in enumerate(labels):
                    line = own[(own["learner"] == label) & (own[other] == end)].sort_values(along)
                    name = plot_text(label) if axes is panels[0] and style == "o-" and len(line) else None
                    axes.loglog(line[along], line["fit_seconds"], style, color=f"C{index}", label=name)
            kinds = ", ".join(
                f"{kind}: {end:,}" for kind, end in zip(("solid", "dashed"), ends, strict=False)
            )
            axes.set_title(f"{kinds} {other}", fontsize="medium")
            ticks = sorted(set(own[along]))
            axes.set_xticks(ticks, [f"{tick:,}" for tick in ticks])
            axes.set_xticks([], minor=True)
            axes.set_xlabel(along)
        panels[0].set_ylabel(_CAPTIONS["fit_seconds"])
        figure.legend(loc="outside right upper", frameon=False, fontsize="small")
        yield Plot(f"{_title(function)}: time against size. Cells with X are left out.", figure)


def _title(function: str) -> str:
    return function[:1].upper() + function[1:]


def _ours(value: float, timed_out: bool, measure: str) -> str:
    if math.isnan(value):
        return "X" if timed_out else "-"
    return f"{100 * value if measure == 'accuracy' else value:.2f}"


def _theirs(value: float | None, measure: str) -> str:
    if value is None:
        return "-"
    return "X" if value == published.X else f"{value:.{2 if measure == 'accuracy' else 0}f}"
