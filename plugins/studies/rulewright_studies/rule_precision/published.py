"""The paper's own figures, to set beside ours."""

import json
from functools import cache
from importlib import resources
from typing import Any

import pandas as pd

from rulewright.report import Grid

BESIDE = "The paper's figures are in brackets."


@cache
def paper() -> dict[str, Any]:
    text = (
        resources.files("rulewright_studies.rule_precision")
        .joinpath("published.json")
        .read_text(encoding="utf-8")
    )
    return dict(json.loads(text))


def paper_table(table: str, part: str) -> pd.DataFrame:
    """A published table whose rows have names."""
    return pd.DataFrame.from_dict(paper()[table][part], orient="index", columns=paper()[table]["columns"])


def beside(
    caption: str,
    ours: pd.DataFrame,
    published: pd.DataFrame,
    corner: str,
    style: str = "",
    in_terminal: bool = False,
) -> Grid:
    """Our table, with the published figure in each cell that the paper has too."""

    def text(value: Any) -> str:
        return "-" if pd.isna(value) else format(value, style)

    theirs = published.reindex(index=ours.index, columns=ours.columns)
    cells = [
        [name, *(text(a) + ("" if pd.isna(b) else f" [{text(b)}]") for a, b in zip(row, other, strict=True))]
        for name, row, other in zip(ours.index, ours.to_numpy(), theirs.to_numpy(), strict=True)
    ]
    note = f". {BESIDE}" if theirs.notna().any(axis=None) else ""
    return Grid(caption + note, pd.DataFrame(cells, columns=[corner, *ours.columns]), in_terminal=in_terminal)
