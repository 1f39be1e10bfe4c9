"""The paper's figures, from our results."""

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
from rulewright_studies.rule_precision.published import paper

_FIXED = [("n", 0), ("n", 5), ("n", 10), ("p", 1), ("p", 5), ("p", 10)]
_CURVE_LIMIT = 100
_RELIABLE_SIZE = 100


def figure_4(kept: pd.DataFrame) -> Plot:
    figure = new_figure(10, 4.8)
    left, right = figure.subplots(1, 2)
    means = kept.groupby(["p", "n"])[["training_precision", "test_precision"]].mean()
    for axes, points, title in [(left, kept, "each rule"), (right, means, "the mean of each (p, n)")]:
        opacity = float(np.clip(3000 / len(points), 0.08, 0.5))
        axes.plot(
            points["training_precision"],
            points["test_precision"],
            ".",
            markersize=3,
            alpha=opacity,
            mew=0,
            rasterized=True,
        )
        axes.plot([0, 1], [0, 1], color="C3", linewidth=1)
        axes.set(
            xlabel="training precision", ylabel="test precision", title=f"A point for {title}", aspect="equal"
        )
    return Plot("Figure 4: training against test precision", figure)


def figure_5(kept: pd.DataFrame) -> list[Block]:
    figure, rows = new_figure(11, 6.2), []
    for axes, (fixed, value) in zip(figure.subplots(2, 3, sharey=True).flat, _FIXED, strict=True):
        free, name = "p" if fixed == "n" else "n", f"{fixed} = {value}"
        chosen = kept[(kept[fixed] == value) & kept[free].between(1, _CURVE_LIMIT)]
        cells = chosen.groupby(free)["test_precision"].agg(["mean", "size"])
        x = np.linspace(1, _CURVE_LIMIT, 200)
        axes.scatter(cells.index, cells["mean"], s=9, alpha=0.6, label="mean test precision")
        axes.plot(
            x, (x if free == "p" else value) / (x + value), color="black", linewidth=1, label="p / (p + n)"
        )
        law, error = "too few points", np.nan
        if len(cells) > 4:
            (a, b, c, d), error = power_law(
                cells.index.to_numpy(float), cells["mean"].to_numpy(), cells["size"].to_numpy()
            )
            axes.plot(x, a + b * (x + d) ** c, "--", color="C3", label="power law")
            law = f"{a:.3f} {'+' if b > 0 else '-'} {abs(b):.3f} ({free} + {d:.2f})^{c:.3f}"
        rows.append((name, law, error, paper()["power_laws"].get(name, "")))
        axes.set(title=name, xlabel=free, ylabel="precision" if value < 2 else "", ylim=(-0.03, 1.03))
    figure.legend(
        *figure.axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=3, frameon=False
    )
    return [
        Plot("Figure 5: test precision for fixed n (top) and fixed p (bottom)", figure),
        Grid(
            "Figure 5: power laws",
            pd.DataFrame(rows, columns=["for", "fit", "residual error", "the paper's fit"]),
            4,
        ),
    ]


def power_law(x: Floats, y: Floats, sizes: Floats) -> tuple[Floats, float]:
    """a, b, c and d of the general power law y = a + b (x + d)^c, and the root mean square residual.

    The limit a is a precision. A mean of few rules weighs less.
    """
    weights = np.sqrt(np.minimum(sizes, _RELIABLE_SIZE) / np.minimum(sizes, _RELIABLE_SIZE).sum())
    start, bounds = [np.clip(y[-1], 0, 1), y[0] - y[-1], -0.5, 1], ([0, -np.inf, -2, 0], [1, np.inf, 0, 50])
    solution = least_squares(lambda v: weights * (v[0] + v[1] * (x + v[3]) ** v[2] - y), start, bounds=bounds)
    return solution.x, float(np.linalg.norm(solution.fun))


def figures_6_and_7(network: Heuristic) -> list[Block]:
    p, n, scores = _surface(network)
    surface = new_figure(7, 5.4)
    axes: Any = surface.add_subplot(projection="3d")
    axes.plot_surface(n, p, scores, cmap="viridis")
    axes.set(xlabel="n", ylabel="p", zlabel="predicted test precision")
    axes.view_init(elev=24, azim=-55)
    axes.set_box_aspect(None, zoom=0.88)
    lines = new_figure(5.4, 5.2)
    _draw_isometrics(lines.subplots(), network)
    return [Plot("Figure 6: the surface of the network", surface), Plot("Figure 7: its isometrics", lines)]


def isometrics(heuristics: Mapping[str, Heuristic]) -> Plot:
    columns = min(4, len(heuristics))
    rows = math.ceil(len(heuristics) / columns)
    figure = new_figure(2.8 * columns, 2.9 * rows)
    for index, (label, heuristic) in enumerate(heuristics.items(), start=1):
        axes = figure.add_subplot(rows, columns, index)
        axes.set_title(plot_text(label, 30), fontsize=10)
        try:
            _draw_isometrics(axes, heuristic)
        except RulewrightError:  # it is not defined on the whole grid
            axes.text(0.5, 0.5, "cannot be drawn", ha="center")
    return Plot(f"Isometrics: lines of equal score, at P = {TABLE_LIMIT} and N = {2 * TABLE_LIMIT}", figure)


def _surface(heuristic: Heuristic) -> tuple[Floats, Floats, Floats]:
    p, n = np.mgrid[1 : TABLE_LIMIT + 1, : TABLE_LIMIT + 1].astype(float)
    return p, n, heuristic(p.ravel(), n.ravel(), float(TABLE_LIMIT), 2.0 * TABLE_LIMIT).reshape(p.shape)


def _draw_isometrics(axes: Any, heuristic: Heuristic) -> None:
    p, n, scores = _surface(heuristic)
    axes.clabel(
        axes.contour(n, p, scores, levels=10, colors="C0", linewidths=0.9), fontsize=7, colors="black"
    )
    axes.set(xlabel="n", ylabel="p", xlim=(0, TABLE_LIMIT), ylim=(0, TABLE_LIMIT), aspect="equal")
