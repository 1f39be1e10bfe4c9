"""A model's table of rules as a report has it: in plain words, and with any further columns."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from rulewright.data import Mask
from rulewright.models import Model
from rulewright.models.printing import Cells
from rulewright.outcomes import Fit
from rulewright.report import Block, Text
from rulewright_engine.reporting.overview import grids, how_to_apply, rule_frame
from rulewright_engine.reporting.words import capitalised, conditions_in_words, quoted
from rulewright_engine.seeds import sample_rows

#: Further columns of the table by their headings, each with a cell for every rule.
Columns = Mapping[str, Sequence[str]]

_COMPARED_ROWS = 20_000
# Two rules pick out mostly the same rows if more than this share of the rows of either are rows of both.
_MOSTLY = 0.5
_PLAIN_HEADINGS = {
    "#": "Rule",
    "if": "When",
    "support": "Past cases",
    "training": "Seen in past cases",
    "observed": "Seen in past cases",
}
_EXPECTED = (
    "What is expected of new cases is corrected for the optimism of having picked these rules from many. The true "
    "figure should lie within the interval in brackets nine times in ten."
)
_FOUND_AGAIN = (
    "\u201cFound again\u201d counts the refits, each on part of the cases, in which some rule picks out mostly the "
    "same cases. A rule that is seldom found again could as well have been another."
)


def rule_table_blocks(
    model: Model, fit: Fit, instructions: str = "", columns: Columns | None = None, column_help: str = ""
) -> list[Block]:
    """Give the table of rules, with what a reader needs above and below it.

    Parameters
    ----------
    model, fit : Model, Fit
        What the report is about.
    instructions : str, optional
        How to apply the rules, if not as the legend says.
    columns : mapping of str to sequence of str, optional
        Further columns by their headings, each with a cell for every rule.
    column_help : str, optional
        A sentence on any of those columns that needs one.
    """
    columns = dict(columns or {})
    if fit.refits:
        columns["Found again in refits"] = [
            f"{count} of {len(fit.refits)}" for count in _times_found(model, fit)
        ]
        column_help += f" {_FOUND_AGAIN}"
    rows = model.predictor.table_rows(model.target, conditions_in_words)
    return [
        Text(how_to_apply(model, instructions)),
        *grids({"": plain_table(model, rows, columns)}),
        Text(f"{on_figures(model, fit)} {column_help}"),
        Text(on_gaps(model)),
        *grids(model.predictor.tables()),
    ]


def plain_table(model: Model, rows: Sequence[Cells], columns: Columns) -> pd.DataFrame:
    """Give these rows of a predictor's table under plain headings, with their rules' cells of further `columns`."""
    headings = _PLAIN_HEADINGS | {"expected": model.predictor.statistic.replace("_", " ")}
    table = rule_frame(rows).rename(columns=lambda name: capitalised(headings.get(name) or name))
    for heading, cells in columns.items():
        table[heading] = [cells[int(row["#"])] if row.get("#") else "" for row in rows]
    return table


def on_figures(model: Model, fit: Fit, correction: str = "") -> str:
    """Say what the rules' figures mean. `correction` replaces the usual words on how far to trust them."""
    _, *sentences = model.predictor.legend()
    if sentences and not (model.predictor.is_recounted or fit.n_rows):
        sentences.append(correction or _EXPECTED)
    return " ".join(sentences)


def on_gaps(model: Model) -> str:
    """Give sentences on how the model treats missing values."""
    fills = []
    for attribute in model.tested:
        profile = model.schema.get(attribute.name)
        if profile and profile.fill is not None:
            fills.append(
                f"{attribute.name} as {'its middle date' if attribute.is_date else quoted(profile.fill)}"
            )
    sentences = []
    if fills:
        sentences.append(
            f"Where the training data had no gaps, a gap counts as a typical value: {', '.join(fills)}."
        )
    if len(fills) < len(model.tested):
        sentences.append("A missing value meets no condition, unless the condition says so.")
    return " ".join(sentences)


def _times_found(model: Model, fit: Fit) -> list[int]:
    """Count, for each rule, the refits that have one for mostly the same rows."""
    cells = fit.dataset.table.take(sample_rows(len(fit.dataset), _COMPARED_ROWS))

    def matches(rules: Model) -> Mask:
        return rules.predictor.bodies.mask(rules.table(cells))

    ours = matches(model)
    # In a list, rules are compared on the rows that reach ours.
    reaching = np.ones(ours.shape, dtype=np.float32)
    if model.predictor.coverage.is_partition:
        reaching[1:] = ~np.logical_or.accumulate(ours[:-1])
    picked = ours * reaching
    counts = np.zeros(len(ours), dtype=np.int64)
    for refit in fit.refits:
        theirs = matches(refit)
        both = picked @ theirs.T
        either = picked.sum(axis=1)[:, None] + reaching @ theirs.T - both
        counts += (both > _MOSTLY * either).any(axis=1)
    return list(counts.tolist())
