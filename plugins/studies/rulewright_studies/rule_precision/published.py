"""Reads the paper's figures, and sets them beside ours."""

import json
from importlib import resources

import pandas as pd

from rulewright.report import Grid
from rulewright_studies.results import format_figure

#: The paper's figures, by table.
PAPER = json.loads(resources.files(__package__).joinpath("published.json").read_bytes())


def paper_table(table: str, part: str) -> pd.DataFrame:
    """Give one part of a published table whose rows have names."""
    return pd.DataFrame.from_dict(PAPER[table][part], orient="index", columns=PAPER[table]["columns"])


def side_by_side(
    caption: str,
    ours: pd.DataFrame,
    published: pd.DataFrame,
    corner: str,
    spec: str = "",
    in_terminal: bool = False,
) -> Grid:
    """Give our table, with the published figure in brackets in each cell that the paper has too.

    Parameters
    ----------
    caption : str
        The caption.
    ours, published : DataFrame
        The two tables. Cells are matched by the names of their rows and columns.
    corner : str
        The heading of the rows' names.
    spec : str, optional
        The format of the figures.
    in_terminal : bool, default=False
        Whether the command prints the table too.
    """
    theirs = published.reindex_like(ours)
    brackets = theirs.map(lambda value: "" if pd.isna(value) else f" [{value:{spec}}]")
    if theirs.notna().any(axis=None):
        caption += ". The paper's figures are in brackets."
    cells = ours.map(format_figure, spec=spec) + brackets
    return Grid(caption, cells.reset_index(names=corner, allow_duplicates=True), in_terminal=in_terminal)
