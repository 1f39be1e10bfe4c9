"""The plots of a comparison."""

from collections.abc import Collection, Mapping, Sequence
from itertools import combinations
from typing import Any

import pandas as pd

from rulewright.report import Plot
from rulewright_engine.reporting.figures import new_figure, plot_text
from rulewright_studies import significance

MAX_LEARNERS = 30
_INCHES_A_LINE, _INCHES_A_LETTER = 0.24, 0.08
_LONGEST_LABEL = 60


def alike_runs(ranked: Sequence[str], apart: Collection[tuple[str, str]]) -> list[tuple[int, int]]:
    """The first and last place of each longest run of learners of which no two differ."""
    runs: list[tuple[int, int]] = []
    for first in range(len(ranked)):
        last = first
        while last + 1 < len(ranked) and not any(
            pair in apart for pair in combinations(ranked[first : last + 2], 2)
        ):
            last += 1
        if last > first and (not runs or last > runs[-1][1]):
            runs.append((first, last))
    return runs


def critical_difference(
    metric: str, ranks: pd.Series, apart: Collection[tuple[str, str]], datasets: int
) -> Plot:
    """`ranks` is sorted. `apart` has the pairs that differ, each with the better learner first."""
    count, runs = len(ranks), alike_runs(list(ranks.index), apart)
    labels = [plot_text(label, _LONGEST_LABEL) for label in ranks.index]
    on_left, distance = (count + 1) // 2, significance.critical_difference(count, datasets)
    top = 0.5 * len(runs) + 0.9  # in lines below the scale, as all heights here
    margins = max(map(len, labels[:on_left])) + max(map(len, labels[on_left:])) + 16
    figure = new_figure(
        max(4, 0.25 * count) + _INCHES_A_LETTER * margins, _INCHES_A_LINE * (top + on_left + 4)
    )
    axes = figure.subplots()
    ink: dict[str, Any] = {"color": "black", "clip_on": False}
    for place, (label, rank) in enumerate(zip(labels, ranks, strict=True)):
        left = place < on_left
        edge, depth = (1, top + place) if left else (count, top + count - 1 - place)
        end = edge + (-0.03 if left else 0.03) * (count - 1)
        axes.plot([rank, rank, end], [0, depth, depth], linewidth=0.8, **ink)
        text, side = (f"{label} ({rank:.2f}) ", "right") if left else (f" ({rank:.2f}) {label}", "left")
        axes.text(end, depth, text, ha=side, va="center", fontsize=9)
    for level, (first, last) in enumerate(runs):
        span = [ranks.iloc[first], ranks.iloc[last]]
        axes.plot(
            span, [0.5 * level + 0.5] * 2, "C0s-", linewidth=3.5, markersize=2.5, clip_on=False, zorder=3
        )
    longer = ", longer than this scale" if distance > count - 1 else ""
    axes.plot([1, min(count, 1 + distance)], [-1.5, -1.5], marker="|", linewidth=1, **ink)
    axes.text(1, -1.9, f"CD = {distance:.2f}{longer}", fontsize=9)
    axes.set(xlim=(1, count), ylim=(top + on_left - 0.5, -2.6), xticks=range(1, count + 1), yticks=[])
    axes.xaxis.tick_top()
    axes.spines["top"].set_position(("data", 0))
    axes.spines[["left", "right", "bottom"]].set_visible(False)
    return Plot(
        f"Critical difference in {metric}: mean ranks, the best on the left. A bar joins learners that the Wilcoxon "
        "tests do not tell apart at the 5% level. CD is the distance that Nemenyi's test would ask for.",
        figure,
    )


def against_size(title: str, scores: pd.Series, sizes: Mapping[str, pd.Series]) -> list[Plot]:
    """A panel for each measure of size. A learner that has no size is a level line."""
    scores = scores.dropna().head(MAX_LEARNERS)
    if sizes["rules"][scores.index].isna().all():
        return []
    labels = [plot_text(label, _LONGEST_LABEL) for label in scores.index]
    figure = new_figure(7 + _INCHES_A_LETTER * max(map(len, labels)), max(3.4, _INCHES_A_LINE * len(scores)))
    panels = figure.subplots(1, len(sizes), sharey=True)
    for axes, (name, size) in zip(panels, sizes.items(), strict=True):
        for index, (learner, score) in enumerate(scores.items()):
            style: dict[str, Any] = {
                "label": labels[index] if axes is panels[0] else None,
                "color": f"C{index}",
            }
            if pd.isna(size[learner]):
                axes.axhline(score, linestyle="--", **style)
            else:
                axes.plot(size[learner], score, "os^vDP*"[index % 7], markersize=8, **style)
        if size.max() > 30 * max(1, size.min()):
            axes.set_xscale("symlog", linthresh=1)
        axes.margins(0.08)
        axes.set_xlabel(name)
    panels[0].set_ylabel(title)
    figure.legend(loc="outside right upper", frameon=False, fontsize="small")
    return [Plot(f"{title} against size: means over the data sets", figure)]
