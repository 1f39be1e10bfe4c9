"""The plots that more than one outcome kind shows. Each is narrow enough to read on a phone."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator, PercentFormatter

from rulewright.data import Floats
from rulewright_engine.reporting.figures import new_figure, plot_text
from rulewright_engine.reporting.words import amount

_WIDTH = 5.0
_CALIBRATION_GROUPS = 10


def gains_plot(
    curve: tuple[Floats, Floats], caught: str, flagged: tuple[float, float] | None = None
) -> Figure:
    """Plot a gains curve, whose vertical axis is `caught`. `flagged` marks the model's own workload on it."""
    figure, axes = new_axes(4, percent="xy")
    axes.plot(*curve, linewidth=2, label="as ranked")
    axes.plot([0, 1], [0, 1], "--", color="grey", label="at random")
    if flagged:
        axes.plot(*flagged, "o", color="C3", label="this model's workload")
    axes.set(xlabel="Cases reviewed, highest first", ylabel=plot_text(caught), xlim=(0, 1), ylim=(0, 1.02))
    return with_legend(figure)


def calibration_plot(stated: Floats, observed: Floats, weights: Floats, what: str, shares: bool) -> Figure:
    """Plot what happened against what was stated, for the rows in each tenth of what was stated."""
    edges = np.unique(np.quantile(stated, np.linspace(0, 1, _CALIBRATION_GROUPS + 1)[1:-1]))
    _, groups = np.unique(np.searchsorted(edges, stated), return_inverse=True)
    sizes = np.bincount(groups, weights)
    across = np.bincount(groups, weights * stated) / sizes
    up = np.bincount(groups, weights * observed) / sizes
    figure, axes = new_axes(4)
    ends = [0 if shares else min(*across, *up), max(*across, *up)]
    axes.plot(across, up, "o-", label="groups of like cases")
    axes.plot(ends, ends, "--", color="grey", label="as stated")
    axes.set(xlabel=plot_text(f"Stated {what}"), ylabel="What happened")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        axis.set_major_formatter(
            FuncFormatter(lambda tick, _: f"{100 * tick:.3g}%" if shares else amount(tick))
        )
    return with_legend(figure)


def new_axes(height: float, percent: str = "") -> tuple[Figure, Any]:
    """Make a figure of this height in inches, and its axes. `percent` names the axes in per cent, as in "xy"."""
    figure = new_figure(_WIDTH, height)
    axes = figure.subplots()
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    for name in percent:
        getattr(axes, f"{name}axis").set_major_formatter(PercentFormatter(1))
    return figure, axes


def with_legend(figure: Figure) -> Figure:
    """Add the legend above the plot."""
    figure.legend(loc="outside upper center", ncols=3, frameon=False, columnspacing=1, handletextpad=0.4)
    return figure
