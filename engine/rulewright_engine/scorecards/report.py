"""What a report shows of a scorecard: a table and a plot for each column, and then the interactions."""

from collections.abc import Mapping, Sequence
from itertools import compress
from typing import Any, cast

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from rulewright.conditions import conjunction_text
from rulewright.data import Table
from rulewright.literals import value_text
from rulewright.models import Model
from rulewright.models.printing import figure as digits
from rulewright.models.printing import percent
from rulewright.outcomes import Fit
from rulewright.report import Block as ReportBlock
from rulewright.report import Grid, Plot, Text
from rulewright_engine.reporting.figures import plot_text
from rulewright_engine.reporting.plots import new_axes
from rulewright_engine.reporting.rule_tables import EXPECTED, on_gaps, rule_name
from rulewright_engine.reporting.words import conditions_in_words, three_decimals
from rulewright_engine.scorecards.base import Scorecard
from rulewright_engine.scorecards.bins import bins_frame
from rulewright_engine.scorecards.blocks import Block
from rulewright_engine.seeds import sample_rows

_PLOTTED_ROWS = 20_000
# A curve leaves out this share of the values at each end, unless the points change there.
_TAIL_SHARE = 0.005
_MAX_LABEL = 30
_ON_EVIDENCE = (
    "The weight of evidence (WoE) is the logarithm of a bin's share of the good cases over its share of the bad ones. "
    "A column's information value (IV) says how well it separates them on its own: under 0.02 hardly, and over "
    "0.3 strongly."
)


def scorecard_blocks(
    model: Model, fit: Fit, rows: Sequence[Mapping[str, str]], heading: str, figure_help: str = ""
) -> list[ReportBlock]:
    """Give the section on a scorecard's rules.

    Parameters
    ----------
    model, fit : Model, Fit
        What the report is about.
    rows : sequence of mapping
        For each rule, the cells on its evidence by their headings.
    heading : str
        What to call the points.
    figure_help : str
        What the rules' figure means, if it is not the one to expect on new cases.
    """
    card = cast(Scorecard, model.predictor)
    bins = bins_frame(model)
    table = pd.DataFrame(
        {
            "Rule": rule_name(index, rule),
            "When": conditions_in_words(rule.conditions),
            heading: card.consequent(index, model.target),
            "Share of cases": percent(bins["share"][index]),
            **row,
        }
        for index, (rule, row) in enumerate(zip(card.rules, rows, strict=True))
    )
    texts = (line.text for line in card.lines(model.target))
    constants = [f"{text}." for text in texts if text.startswith(("START ", "LIMIT ", "CUTOFF "))]
    helps = [figure_help or EXPECTED]
    if "woe" in bins:
        table["WoE"] = bins["woe"].map(three_decimals)
        helps.append(_ON_EVIDENCE)
    if "low" in bins and not figure_help:
        table.insert(3, "Likely factor", list(map(_range_text, bins["low"], bins["high"])))
    blocks: list[ReportBlock] = [
        Text(" ".join([card.legend()[0], *constants, *on_gaps(model)])),
        Text(" ".join(helps)),
    ]

    cells = model.table(fit.dataset.table.take(sample_rows(len(fit.dataset), _PLOTTED_ROWS)))
    for block in card.blocks:
        has_several_bins = len(block.indices) > 1
        facts = []
        if "iv" in bins and has_several_bins:
            share, iv = bins.loc[block.indices, ["share", "iv"]].sum()
            facts.append(f"IV {iv:.3f}" if round(share, 3) == 1 else f"IV at least {iv:.3f}")
        if fit.refits:
            n_found = sum(_has_block(refit, block) for refit in fit.refits)
            facts.append(f"found again in {n_found} of {len(fit.refits)} refits")
        title = f"{block.name} ({'; '.join(facts)})" if facts else block.name
        blocks.append(Grid(title, table.iloc[block.indices]))
        if has_several_bins and card.n_totals() == 1:
            blocks.append(Plot(f"{heading} by {block.name}", _plot(card, block, cells, heading)))
    return blocks + [Grid(title, frame) for title, frame in card.tables().items()]


def _range_text(low: float, high: float) -> str:
    return digits(low) if low == high else f"{digits(low)} to {digits(high)}"


def _has_block(refit: Model, block: Block) -> bool:
    return any(set(other.columns) == set(block.columns) for other in cast(Scorecard, refit.predictor).blocks)


def _plot(card: Scorecard, block: Block, cells: Table, heading: str) -> Figure:
    """Plot a column's points: as a curve along its numbers, and as a bar for each of its other bins.

    All columns have the same scale, so that a weak one looks weak.
    """
    rules = [card.rules[index] for index in block.indices]
    attribute = cells.attribute(block.columns[0])
    is_range = [
        not attribute.is_date and any(condition.cut() for condition in rule.conditions) for rule in rules
    ]
    figure, axes = new_axes(2.2 if any(is_range) else 0.9 + 0.3 * len(rules))
    base = card.amount(0)
    ends = card.amount(np.vstack(list(map(card.possible_block_points, card.blocks))))
    limits = np.array([ends.min(), ends.max()]) + np.ptp(ends) * np.array([-0.05, 0.05])
    labels = [plot_text(_label(conjunction_text(rule.conditions), block.columns[0])) for rule in rules]
    levels = [card.amount(card.possible_points(rule)[0, 0]) for rule in rules]
    if not any(is_range):
        axes.barh(range(len(rules)), np.subtract(levels, base), left=base, tick_label=labels)
        axes.axvline(base, color="grey")
        axes.set(xlabel=heading, xlim=limits, ylim=(len(rules) - 0.5, -0.5))
        return figure

    in_ranges = np.any([rule.covers(cells) for rule in compress(rules, is_range)], axis=0)
    cuts: Any = [cut.value for rule in rules for condition in rule.conditions if (cut := condition.cut())]
    cuts += [rule.slope.high for rule in rules if rule.slope]
    values = cells.column(attribute.name)
    usual = np.quantile([*values[in_ranges & np.isfinite(values)], *cuts], [_TAIL_SHARE, 1 - _TAIL_SHARE])
    low = min(usual[0], *cuts)
    high = max(usual[1], *cuts)
    grid = np.linspace(low - (high - low) / 50, high + (high - low) / 50, 500)
    curve = card.block_points(block, Table((attribute,), grid[:, None]))
    axes.plot(grid, card.amount(curve[:, 0]), linewidth=2)
    for index, (label, level) in enumerate(zip(labels, levels, strict=True)):
        if not is_range[index]:
            axes.axhline(level, linestyle=":", color=f"C{1 + index % 9}", label=label)
    if not all(is_range):
        axes.legend(frameon=False)
    axes.set(xlabel=plot_text(attribute.name), ylabel=heading, ylim=limits)
    return figure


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
