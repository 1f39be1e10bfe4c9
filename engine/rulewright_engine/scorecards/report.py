"""What a report shows of a scorecard: a table and a plot for each column, and then the interactions."""

from itertools import compress
from typing import Any, cast

import numpy as np

from rulewright.conditions import conjunction_text
from rulewright.data import Table
from rulewright.literals import value_text
from rulewright.models import Model
from rulewright.models.printing import percent
from rulewright.models.schema import ColumnProfile
from rulewright.outcomes import Fit
from rulewright.report import Block as ReportBlock
from rulewright.report import Grid, Plot, Text
from rulewright_engine.reporting.figures import plot_text
from rulewright_engine.reporting.overview import grids, how_to_apply
from rulewright_engine.reporting.plots import new_axes
from rulewright_engine.reporting.rule_tables import on_figures, on_gaps, plain_table
from rulewright_engine.reporting.words import capitalised, conditions_in_words, three_decimals
from rulewright_engine.scorecards.base import Scorecard
from rulewright_engine.scorecards.bins import bins_frame
from rulewright_engine.scorecards.blocks import Block

# A curve spans the column's deciles and cuts, and this share of that range more at each end.
_MARGIN = 0.08
_MAX_LABEL = 30
_ON_EVIDENCE = (
    "The weight of evidence (WoE) is the logarithm of a bin's share of the good cases over its share of the bad ones. "
    "A column's information value (IV) says how well it separates them on its own: under 0.02 hardly, and over "
    "0.3 strongly."
)


def scorecard_blocks(model: Model, fit: Fit, figure_help: str = "") -> list[ReportBlock]:
    """Give the section on a scorecard's rules.

    Parameters
    ----------
    model, fit : Model, Fit
        What the report is about.
    figure_help : str, optional
        How far to trust the rules' figure, if it is not the one to expect on new cases.
    """
    card = cast(Scorecard, model.predictor)
    bins = bins_frame(model)
    columns = {"Share of cases": list(map(percent, bins["share"]))}
    start = [f"START is {card.start_text()}."] if card.has_start else []
    helps = [on_figures(model, fit, figure_help)]
    if "woe" in bins:
        columns["WoE"] = list(map(three_decimals, bins["woe"]))
        helps.append(_ON_EVIDENCE)
    blocks: list[ReportBlock] = [
        Text(" ".join([how_to_apply(model), *start])),
        Text(" ".join(helps)),
    ]

    for block in card.blocks:
        has_several_bins = len(block.indices) > 1
        facts = []
        if "iv" in bins and has_several_bins:
            share, iv = bins.loc[block.indices, ["share", "iv"]].sum()
            if iv:
                facts.append(f"IV {iv:.3f}" if round(share, 3) == 1 else f"IV at least {iv:.3f}")
        if fit.refits:
            n_found = sum(_has_block(refit, block) for refit in fit.refits)
            facts.append(f"found again in {n_found} of {len(fit.refits)} refits")
        title = f"{block.name} ({'; '.join(facts)})" if facts else block.name
        rows = card.block_rows(block, model.target, conditions_in_words)
        blocks.append(Grid(title, plain_table(model, rows, columns)))
        if has_several_bins and card.n_totals() == 1:
            blocks.append(_plot(model, card, block))
    return [*blocks, Text(on_gaps(model)), *grids(card.tables())]


def _has_block(refit: Model, block: Block) -> bool:
    return any(set(other.columns) == set(block.columns) for other in cast(Scorecard, refit.predictor).blocks)


def _plot(model: Model, card: Scorecard, block: Block) -> Plot:
    """Plot a column's points: as a curve along its numbers, and as a bar for each of its other bins.

    All columns have the same scale, so that a weak one looks weak.
    """
    rules = block.rules
    (name,) = block.columns
    attribute = next(attribute for attribute in model.tested if attribute.name == name)
    heading = capitalised(card.points_heading)
    is_range = [
        not attribute.is_date and any(condition.cut() for condition in rule.conditions) for rule in rules
    ]
    figure, axes = new_axes(2.2 if any(is_range) else 0.9 + 0.3 * len(rules))
    plot = Plot(f"{heading} by {block.name}", figure)
    base = card.amount(0)
    ends = card.amount(np.vstack(list(map(card.possible_block_points, card.blocks))))
    limits = np.array([ends.min(), ends.max()]) + np.ptp(ends) * np.array([-0.05, 0.05])
    labels = [plot_text(_label(conjunction_text(rule.conditions), name)) for rule in rules]
    levels = [card.amount(card.possible_points(rule)[0, 0]) for rule in rules]
    if not any(is_range):
        axes.barh(range(len(rules)), np.subtract(levels, base), left=base, tick_label=labels)
        axes.axvline(base, color="grey")
        axes.set(xlabel=heading, xlim=limits, ylim=(len(rules) - 0.5, -0.5))
        return plot

    cuts: Any = [cut.value for rule in rules for condition in rule.conditions if (cut := condition.cut())]
    cuts += [rule.slope.high for rule in rules if rule.slope]
    deciles = np.array(model.schema.get(name, ColumnProfile()).edges or cuts)
    cells = Table((attribute,), deciles[:, None])
    in_ranges = np.any([rule.covers(cells) for rule in compress(rules, is_range)], axis=0)
    shown = np.append(deciles[in_ranges], cuts)
    margin = _MARGIN * np.ptp(shown) or 1
    grid = np.linspace(shown.min() - margin, shown.max() + margin, 500)
    curve = card.block_points(block, Table((attribute,), grid[:, None]))
    axes.plot(grid, card.amount(curve[:, 0]), linewidth=2)
    for index, level in enumerate(levels):
        if not is_range[index]:
            axes.axhline(level, linestyle=":", color=f"C{1 + index % 9}", label=labels[index])
    if not all(is_range):
        axes.legend(frameon=False)
    axes.set(xlabel=plot_text(name), ylabel=heading, ylim=limits)
    return plot


def _label(text: str, column: str) -> str:
    """Shorten a bin's conditions for an axis."""
    text = (
        text.removeprefix(value_text(column))
        .removeprefix(" is")
        .removeprefix(" =")
        .removeprefix(" in")
        .strip()
    )
    return text if len(text) <= _MAX_LABEL else text[: _MAX_LABEL - 3] + "..."
