"""Tables of results for the terminal and the report."""

from collections.abc import Mapping

import pandas as pd

from rulewright.data import Table
from rulewright.outcomes import Evaluation
from rulewright_engine.reporting.words import amount

_MAX_SEGMENTS = 30


def result_tables(
    evaluation: Evaluation, cells: Table, by: str | None, title_end: str = ""
) -> dict[str, pd.DataFrame]:
    """Give the delivered model's tables: the outcome kind's, and the results by the values of the column `by`.

    `cells` are the rows on which that model was measured. `title_end` names them in each title.
    """
    tables = evaluation.tables(cells) | segment_tables(evaluation.delivered, by)
    return {title + title_end: table for title, table in tables.items()}


def segment_tables(evaluation: Evaluation, by: str | None, title_end: str = "") -> dict[str, pd.DataFrame]:
    """Give the results by the values of the column `by` under their title, if the rows have such values."""
    if not by or evaluation.counted.segments is None:
        return {}
    return {f"Results by {by}{title_end}": _by_segment(evaluation, by)}


def _by_segment(evaluation: Evaluation, name: str) -> pd.DataFrame:
    values = pd.Series(evaluation.counted.segments).fillna("(missing)").astype(str)
    largest = values.value_counts().index[:_MAX_SEGMENTS]
    values = values.where(values.isin(largest), "(all others)")
    rows = []
    for value in sorted(set(values)):
        segment = evaluation.take((values == value).to_numpy())
        rows.append({name: value, "Cases": amount(segment.weights.sum()), **segment.segment_figures()})
    return pd.DataFrame(rows)


def table_texts(tables: Mapping[str, pd.DataFrame]) -> list[str]:
    """Give the tables that have rows as lines of text, each under its title."""
    lines = []
    for title, table in tables.items():
        if len(table):
            lines.append(f"{title}:")
            lines += [f"  {line}".rstrip() for line in table.to_string(index=False).splitlines()]
    return lines
