"""Draws the plots of a comparison."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import partial

import pandas as pd

from rulewright.report import Plot
from rulewright_engine.reporting.figures import new_figure, plot_text
from rulewright_studies import significance

#: The most learners that a plot can show.
MAX_LEARNERS = 30
_INCHES_PER_LINE = 0.24
_INCHES_PER_LETTER = 0.08
_MAX_LABEL_LENGTH = 60
_MARKERS = "os^vDP*"
#: Sizes that differ by more than this factor get a logarithmic axis.
_MAX_LINEAR_RANGE = 30


def alike_runs(ranked: Sequence[str], differing: Collection[tuple[str, str]]) -> list[tuple[int, int]]:
    """Give the first and last index of each longest run of learners of which no two differ."""
    runs = {}
    first = 0
    for last, learner in enumerate(ranked):
        while any((earlier, learner) in differing for earlier in ranked[first:last]):
            first += 1
        if first < last:
            runs[first] = last
    return list(runs.items())


def critical_difference(
    metric: str, ranks: pd.Series, differing: Collection[tuple[str, str]], n_datasets: int
) -> Plot:
    """Draw Demšar's diagram: the learners on a scale of mean ranks, with bars over those that do not differ.

    Parameters
    ----------
    metric : str
        What they were ranked by.
    ranks : Series
        The mean rank of each learner, the best first.
    differing : collection of (str, str)
        The pairs that a test tells apart, each with the better learner first.
    n_datasets : int
        The number of data sets behind the ranks.
    """
    count = len(ranks)
    runs = alike_runs(ranks.index, differing)
    labels = [plot_text(label, _MAX_LABEL_LENGTH) for label in ranks.index]
    n_left = (count + 1) // 2
    # Depths are in lines below the scale. The bars come first, half a line each, and then the labels.
    label_depth = 0.5 * len(runs) + 0.9
    bottom = label_depth + n_left
    n_letters = max(map(len, labels[:n_left])) + max(map(len, labels[n_left:])) + 16
    figure = new_figure(
        max(4, 0.25 * count) + _INCHES_PER_LETTER * n_letters, _INCHES_PER_LINE * (bottom + 4)
    )
    axes = figure.subplots()
    draw = partial(axes.plot, clip_on=False)

    overhang = 0.03 * (count - 1)
    for index, rank in enumerate(ranks):
        if index < n_left:
            end = 1 - overhang
            depth = label_depth + index
            axes.text(end, depth, f"{labels[index]} ({rank:.2f}) ", ha="right", va="center", fontsize=9)
        else:
            end = count + overhang
            depth = label_depth + count - 1 - index
            axes.text(end, depth, f" ({rank:.2f}) {labels[index]}", va="center", fontsize=9)
        draw([rank, rank, end], [0, depth, depth], "k", linewidth=0.8)
    for level, run in enumerate(runs, start=1):
        draw(ranks.iloc[list(run)], [level / 2] * 2, "C0s-", linewidth=3.5, markersize=2.5, zorder=3)

    distance = significance.critical_difference(count, n_datasets)
    longer = ", longer than this scale" if distance > count - 1 else ""
    draw([1, min(count, 1 + distance)], [-1.5, -1.5], "k|-", linewidth=1)
    axes.text(1, -1.9, f"CD = {distance:.2f}{longer}", fontsize=9)
    axes.set(xlim=(1, count), ylim=(bottom - 0.5, -2.6), xticks=range(1, count + 1), yticks=[])
    axes.xaxis.tick_top()
    axes.spines["top"].set_position(("data", 0))
    axes.spines[["left", "right", "bottom"]].set_visible(False)
    return Plot(
        f"Critical difference in {metric}: mean ranks, the best on the left. A bar joins learners that the Wilcoxon "
        "tests do not tell apart at the 5% level. CD is the distance that Nemenyi's test would ask for.",
        figure,
    )


def against_size(title: str, scores: pd.Series, sizes: Mapping[str, pd.Series]) -> Iterator[Plot]:
    """Draw each learner's score against each measure of size, if any has a size. One without is a level line."""
    scores = scores.dropna().head(MAX_LEARNERS)
    if sizes["rules"][scores.index].isna().all():
        return
    labels = [plot_text(label, _MAX_LABEL_LENGTH) for label in scores.index]
    figure = new_figure(
        7 + _INCHES_PER_LETTER * max(map(len, labels)), max(3.4, _INCHES_PER_LINE * len(scores))
    )
    panels = figure.subplots(1, len(sizes), sharey=True)
    for axes, (name, size) in zip(panels, sizes.items(), strict=True):
        for index, (learner, score) in enumerate(scores.items()):
            if pd.isna(size[learner]):
                axes.axhline(score, linestyle="--", color=f"C{index}")
            else:
                axes.plot(
                    size[learner], score, _MARKERS[index % len(_MARKERS)], markersize=8, color=f"C{index}"
                )
        if size.max() > _MAX_LINEAR_RANGE * max(1, size.min()):
            axes.set_xscale("symlog", linthresh=1)
        axes.margins(0.08)
        axes.set_xlabel(name)
    panels[0].set_ylabel(title)
    figure.legend(panels[0].lines, labels, loc="outside right upper", frameon=False, fontsize="small")
    yield Plot(f"{title} against size: means over the data sets", figure)
