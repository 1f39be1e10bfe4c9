"""Draws the paper's figures from our results. `kept` are the records that cover a test example."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import least_squares

from rulewright.data import Floats
from rulewright.errors import RulewrightError
from rulewright.heuristics import Heuristic
from rulewright.report import Block, Grid, Plot
from rulewright_engine.reporting.figures import new_figure, plot_text
from rulewright_studies.rule_precision.fitting import TABLE_LIMIT
from rulewright_studies.rule_precision.published import PAPER

#: In Figure 5, each panel fixes one count at a value, and the other runs up to the limit.
_PANELS = [("n", 0), ("n", 5), ("n", 10), ("p", 1), ("p", 5), ("p", 10)]
_CURVE_LIMIT = 100
#: A power law has four parameters, so it needs more points than that.
_MIN_POINTS = 5
#: A mean of fewer rules than this weighs less in the fit of a power law.
_RELIABLE_SIZE = 100
_MAX_PANELS_ACROSS = 4


def figure_4(kept: pd.DataFrame) -> Plot:
    """Draw test precision against training precision, for each rule and for the mean of each coverage."""
    figure = new_figure(10, 4.8)
    left, right = figure.subplots(1, 2)
    columns = ["training_precision", "test_precision"]
    means = kept.groupby(["p", "n"])[columns].mean()
    for axes, points, title in [(left, kept, "each rule"), (right, means, "the mean of each (p, n)")]:
        opacity = np.clip(3000 / len(points), 0.08, 0.5)
        axes.plot(*points[columns].to_numpy().T, ".", markersize=3, alpha=opacity, mew=0, rasterized=True)
        axes.plot([0, 1], [0, 1], "C3", linewidth=1)
        axes.set(
            xlabel="training precision", ylabel="test precision", title=f"A point for {title}", aspect="equal"
        )
    return Plot("Figure 4: training against test precision", figure)


def figure_5(kept: pd.DataFrame) -> list[Block]:
    """Draw test precision against one count while the other is fixed, and list the power laws that fit it."""
    figure = new_figure(11, 6.2)
    x = np.linspace(1, _CURVE_LIMIT, 200)
    rows = []
    for axes, (fixed, value) in zip(figure.subplots(2, 3, sharey=True).flat, _PANELS, strict=True):
        free = "p" if fixed == "n" else "n"
        title = f"{fixed} = {value}"
        records = kept[(kept[fixed] == value) & kept[free].between(1, _CURVE_LIMIT)]
        points = records.groupby(free)["test_precision"].agg(["mean", "size"])
        axes.scatter(points.index, points["mean"], s=9, alpha=0.6, label="mean test precision")
        positives = x if free == "p" else value
        axes.plot(x, positives / (x + value), "k", linewidth=1, label="p / (p + n)")
        law = "too few points"
        error = np.nan
        if len(points) >= _MIN_POINTS:
            (a, b, c, d), error = fit_power_law(*points.reset_index().to_numpy(float).T)
            axes.plot(x, a + b * (x + d) ** c, "C3--", label="power law")
            law = f"{a:.3f} {'+' if b > 0 else '-'} {abs(b):.3f} ({free} + {d:.2f})^{c:.3f}"
        rows.append((title, law, error, PAPER["power_laws"].get(title, "")))
        is_leftmost = axes.get_subplotspec().is_first_col()
        axes.set(title=title, xlabel=free, ylabel="precision" if is_leftmost else "", ylim=(-0.03, 1.03))
    figure.legend(
        *figure.axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=3, frameon=False
    )
    laws = pd.DataFrame(rows, columns=["for", "fit", "residual error", "the paper's fit"])
    return [
        Plot("Figure 5: test precision for fixed n (top) and fixed p (bottom)", figure),
        Grid("Figure 5: power laws", laws, decimals=4),
    ]


def fit_power_law(x: Floats, y: Floats, sizes: Floats) -> tuple[Floats, float]:
    """Fit y = a + b (x + d)^c, whose limit a is a precision, to means `y` of so many rules each.

    Gives a, b, c and d, and the root mean square residual.
    """
    capped_sizes = np.minimum(sizes, _RELIABLE_SIZE)
    weights = np.sqrt(capped_sizes / capped_sizes.sum())

    def residuals(parameters: Floats) -> Any:
        a, b, c, d = parameters
        return weights * (a + b * (x + d) ** c - y)

    start = [np.clip(y[-1], 0, 1), y[0] - y[-1], -0.5, 1]
    solution = least_squares(residuals, start, bounds=([0, -np.inf, -2, 0], [1, np.inf, 0, 50]))
    return solution.x, math.hypot(*solution.fun)


def figures_6_and_7(network: Heuristic) -> list[Block]:
    """Draw the scores of the fitted network, as a surface and as isometrics."""
    surface = new_figure(7, 5.4)
    axes: Any = surface.add_subplot(projection="3d")
    axes.plot_surface(*_score_grid(network), cmap="viridis")
    axes.set(xlabel="n", ylabel="p", zlabel="predicted test precision")
    axes.view_init(elev=24, azim=-55)
    axes.set_box_aspect(None, zoom=0.88)
    lines = new_figure(5.4, 5.2)
    _draw_isometrics(lines.subplots(), network)
    return [Plot("Figure 6: the surface of the network", surface), Plot("Figure 7: its isometrics", lines)]


def isometrics(heuristics: Mapping[str, Heuristic]) -> Plot:
    """Draw the lines of equal score of each heuristic, under its label."""
    n_columns = min(_MAX_PANELS_ACROSS, len(heuristics))
    n_rows = math.ceil(len(heuristics) / n_columns)
    figure = new_figure(2.8 * n_columns, 2.9 * n_rows)
    for index, (label, heuristic) in enumerate(heuristics.items(), start=1):
        axes = figure.add_subplot(n_rows, n_columns, index)
        axes.set_title(plot_text(label, 30), fontsize=10)
        try:
            _draw_isometrics(axes, heuristic)
        except RulewrightError:  # it is not defined on the whole grid
            axes.text(0.5, 0.5, "cannot be drawn", ha="center")
    return Plot(f"Isometrics: lines of equal score, at P = {TABLE_LIMIT} and N = {2 * TABLE_LIMIT}", figure)


def _score_grid(heuristic: Heuristic) -> tuple[Floats, Floats, Floats]:
    """Give a grid of n and p, and the heuristic's score at each point."""
    p, n = np.mgrid[1 : TABLE_LIMIT + 1, : TABLE_LIMIT + 1].astype(float)
    return n, p, heuristic(p.ravel(), n.ravel(), float(TABLE_LIMIT), 2.0 * TABLE_LIMIT).reshape(p.shape)


def _draw_isometrics(axes: Any, heuristic: Heuristic) -> None:
    contours = axes.contour(*_score_grid(heuristic), levels=10, colors="C0", linewidths=0.9)
    axes.clabel(contours, fontsize=7, colors="black")
    axes.set(xlabel="n", ylabel="p", xlim=(0, TABLE_LIMIT), ylim=(0, TABLE_LIMIT), aspect="equal")
