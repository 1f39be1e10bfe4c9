"""The plots of a fit's report. Each is narrow enough to read on a phone."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator, PercentFormatter

from rulewright.data import Floats
from rulewright.models import Rule
from rulewright_app.pages.words import amount
from rulewright_engine.reporting import new_figure, plot_text

_WIDTH, _GROUPS, _MAX_STEPS = 5.0, 10, 300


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


def survival_curves(curves: Mapping[str, tuple[Floats, Floats]], time: str) -> Figure:
    figure, axes = _axes(4.4)
    for (name, (times, survival)), shade in zip(
        curves.items(), np.linspace(0, 0.9, len(curves)), strict=True
    ):
        some = np.unique(np.linspace(0, len(times) - 1, _MAX_STEPS).astype(int))
        axes.step(
            [0, *times[some]],
            [1, *survival[some]],
            where="post",
            label=name,
            color=colormaps["viridis"](shade),
        )
    axes.set(xlabel=plot_text(time), ylabel="Still without the event", xlim=(0, None), ylim=(0, 1.02))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    return _with_legend(figure)


def survival_calibration(points: Mapping[str, tuple[Floats, Floats]]) -> Figure:
    """For each time, the stated and the observed survival of each group."""
    figure, axes = _axes(4.4)
    for name, (stated, seen) in points.items():
        axes.plot(stated, seen, "o-", label=name)
    axes.plot([0, 1], [0, 1], "--", color="grey", label="as stated")
    axes.set(xlabel="Stated survival", ylabel="What happened")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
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
