"""A model's rules as a table in plain words. Each outcome kind brings the columns on what a rule does."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from rulewright.data import Mask
from rulewright.models import Model, Rule
from rulewright.outcomes import Fit
from rulewright.report import Block, Grid, Text
from rulewright_engine.reporting.words import conditions_in_words, quoted
from rulewright_engine.seeds import sample_rows

_COMPARED_ROWS = 20_000
# Two rules pick out mostly the same rows if more than this share of the rows of either are rows of both.
_MOSTLY = 0.5
EXPECTED = (
    "\u201cExpected\u201d is what new cases should show. It is corrected for the optimism of having picked these "
    "rules from many. The true figure should lie in the likely range nine times in ten."
)
_FOUND_AGAIN = (
    "\u201cFound again\u201d counts the refits, each on part of the cases, in which some rule picks out mostly the "
    "same cases. A rule that is seldom found again could as well have been another."
)


def rule_table_blocks(
    model: Model,
    fit: Fit,
    rows: Sequence[Mapping[str, str]],
    instructions: str,
    column_help: str = "",
) -> list[Block]:
    """Give the table of rules, with what a reader needs above and below it.

    Parameters
    ----------
    model, fit : Model, Fit
        What the report is about.
    rows : sequence of mapping
        For each rule to show, its cells by heading. A row beyond the rules is for the default.
    instructions : str
        How to apply the rules.
    column_help : str
        A sentence on any of those columns that needs one.
    """
    predictor = model.predictor
    table = pd.DataFrame(
        {
            "Rule": rule_name(index, rule),
            "When": conditions_in_words(rule.conditions) or "no rule above fits",
            **row,
        }
        for index, (rule, row) in enumerate(zip(predictor.listed_rules(), rows, strict=False))
    )
    helps = [EXPECTED, column_help]
    if fit.refits:
        cells = [f"{count} of {len(fit.refits)}" for count in _times_found(model, fit)]
        table["Found again in refits"] = [*cells, "-"][: len(table)]
        helps.append(_FOUND_AGAIN)
    return [
        Text(" ".join([instructions, *on_gaps(model)])),
        Grid("", table),
        Text(" ".join(filter(None, helps))),
        *(Grid(title, frame) for title, frame in predictor.tables().items()),
    ]


def rule_name(index: int, rule: Rule) -> str:
    """Give what a report calls a rule."""
    if not rule.conditions:
        return "Otherwise"
    name = rule.name or f"Rule {index}"
    return f"{name} (yours)" if rule.pinned else name


def on_gaps(model: Model) -> list[str]:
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
            f"Where the past cases had no gaps, a gap counts as a typical value: {', '.join(fills)}."
        )
    if len(fills) < len(model.tested):
        sentences.append("A missing value meets no condition, unless the condition says so.")
    return sentences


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
