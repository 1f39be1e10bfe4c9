"""The plots of a fit's report. Each is narrow enough to read on a phone."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator, PercentFormatter

from rulewright.data import Floats
from rulewright.models import Rule
from rulewright.report import new_figure, plot_text
from rulewright_app.pages.words import amount

_WIDTH, _GROUPS = 5.0, 10


def gains_curve(scores: Floats, values: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """The share of the rows from the highest score down, and their share of all `values`. Ties go in together."""
    ranks = np.unique(-scores, return_inverse=True)[1]
    rows, gained = (np.append(0, np.bincount(ranks, own).cumsum()) for own in (weights, weights * values))
    return rows / rows[-1], gained / gained[-1]


def gains(curve: tuple[Floats, Floats], caught: str, flagged: tuple[float, float] | None = None) -> Figure:
    figure, axes = _axes(4)
    axes.plot(*curve, linewidth=2, label="with the rules")
    axes.plot([0, 1], [0, 1], "--", color="grey", label="at random")
    if flagged:
        axes.plot(*flagged, "o", color="C3", label="as flagged")
    axes.set(xlabel="Cases reviewed, highest first", ylabel=plot_text(caught), xlim=(0, 1), ylim=(0, 1.02))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
    return _with_legend(figure)


def calibration(stated: Floats, seen: Floats, weights: Floats, what: str, shares: bool) -> Figure:
    """Rows are grouped into tenths by what was `stated`."""
    edges = np.unique(np.quantile(stated, np.linspace(0, 1, _GROUPS + 1)[1:-1]))
    groups = np.unique(np.searchsorted(edges, stated), return_inverse=True)[1]
    across, up = (np.bincount(groups, weights * own) / np.bincount(groups, weights) for own in (stated, seen))
    figure, axes = _axes(4)
    ends = [0 if shares else min(*across, *up), max(*across, *up)]
    axes.plot(across, up, "o-", label="groups of like cases")
    axes.plot(ends, ends, "--", color="grey", label="as stated")
    axes.set(xlabel=plot_text(f"Stated {what}"), ylabel="What happened")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        axis.set_major_formatter(FuncFormatter(lambda own, _: f"{100 * own:.3g}%" if shares else amount(own)))
    return _with_legend(figure)


def rule_intervals(rules: Mapping[str, Rule], axis: str) -> Figure:
    figure, axes = _axes(1.3 + 0.24 * len(rules))
    places = np.arange(len(rules))
    axes.hlines(places, *np.array([rule.interval for rule in rules.values()]).T, alpha=0.35, linewidth=5)
    axes.plot(
        [rule.expected_precision for rule in rules.values()], places, "o", label="expected, with its range"
    )
    axes.plot(
        [rule.training_precision for rule in rules.values()],
        places,
        "x",
        color="C3",
        label="seen in past cases",
    )
    axes.set_yticks(places, list(rules))
    axes.set(xlabel=plot_text(axis), xlim=(-0.02, 1.02), ylim=(len(rules) - 0.5, -0.5))
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    return _with_legend(figure)


def _axes(height: float) -> tuple[Figure, Any]:
    figure = new_figure(_WIDTH, height)
    axes = figure.subplots()
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    return figure, axes


def _with_legend(figure: Figure) -> Figure:
    figure.legend(loc="outside upper center", ncols=3, frameon=False, columnspacing=1, handletextpad=0.4)
    return figure
