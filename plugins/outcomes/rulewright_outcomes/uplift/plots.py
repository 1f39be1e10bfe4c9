"""The plots of an experiment's report."""

import numpy as np
from matplotlib.figure import Figure

from rulewright.data import Floats
from rulewright_engine.reporting.figures import plot_text
from rulewright_engine.reporting.plots import new_axes, with_legend
from rulewright_outcomes.uplift.effect_list import EffectList


def effects_plot(effect_list: EffectList, target: str) -> Figure:
    """Plot each segment's effect with its interval, beside the overall effect."""
    rules = effect_list.listed_rules()
    scale = 100 if effect_list.classes_of_target else 1
    effects, lows, highs = scale * np.array([(rule.expected, *rule.interval) for rule in rules]).T
    heights = np.arange(len(rules))
    figure, axes = new_axes(1.4 + 0.35 * len(rules))
    axes.axvline(0, color="black", linewidth=0.8)
    axes.axvline(scale * effect_list.overall[0], linestyle="--", color="grey", label="over all cases")
    axes.hlines(heights, lows, highs, linewidth=2)
    axes.plot(effects, heights, "o", label="expected")
    axes.set_yticks(heights, [*(f"Rule {index}" for index in heights[:-1]), "Otherwise"])
    unit = ", in percentage points" if effect_list.classes_of_target else ""
    axes.set(xlabel=plot_text(f"Effect on {target}{unit}"), ylim=(len(rules) - 0.5, -0.5))
    return with_legend(figure)


def qini_plot(shares: Floats, gains: Floats, target: str, are_shares: bool) -> Figure:
    """Plot a Qini curve, beside the line of a random order."""
    figure, axes = new_axes(4, percent="xy" if are_shares else "x")
    axes.plot(shares, gains, linewidth=2, label="as ranked")
    axes.plot([0, 1], [0, gains[-1]], "--", color="grey", label="at random")
    ylabel = plot_text(f"Change in {target}, over all cases")
    axes.set(xlabel="Cases treated, highest effect first", ylabel=ylabel, xlim=(0, 1))
    return with_legend(figure)
