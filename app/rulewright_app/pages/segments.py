"""Tables of results for the terminal and the report."""

from collections.abc import Mapping

import pandas as pd

from rulewright.data import Floats, Table
from rulewright.outcomes import Evaluation
from rulewright_engine.reporting.words import amount

_MAX_SEGMENTS = 30


def result_tables(
    evaluation: Evaluation, cells: Table, weights: Floats | None, by: str | None
) -> dict[str, pd.DataFrame]:
    """Give the outcome kind's tables, and the results by the values of the column `by`.

    `cells` and `weights` are the rows on which the model's own scores are counted.
    """
    tables = evaluation.tables(cells, weights)
    if by and evaluation.counted.segments is not None:
        tables[f"Results by {by}"] = _by_segment(evaluation, by)
    return tables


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
