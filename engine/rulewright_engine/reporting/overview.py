"""A model at a glance, as a terminal and a notebook show it."""

from collections.abc import Mapping, Sequence
from itertools import chain

import pandas as pd

from rulewright.conditions import conjunction_text
from rulewright.models import Model
from rulewright.models.preamble import order_lines
from rulewright.models.printing import Cells
from rulewright.report import Block, Code, Grid, Text


def rules_blocks(model: Model) -> list[Block]:
    """Give the table of rules, and how to apply them."""
    rows = model.predictor.table_rows(model.target, conjunction_text)
    return [*grids({f"Rules for {model.target}": rule_frame(rows)}), Text(how_to_apply(model))]


def detail_blocks(model: Model) -> list[Block]:
    """Give the model's further tables, the rest of its legend, and its notes."""
    _, on_gaps, *on_figures = model.legend()
    blocks = [*grids(model.predictor.tables()), Text(" ".join([*on_figures, on_gaps]))]
    return blocks + note_blocks(model.notes)


def how_to_apply(model: Model, instructions: str = "") -> str:
    """Say how the rules give a prediction. `instructions` replace the first sentence of the legend."""
    predictor = model.predictor
    orders = [f"{line.text}." for line in order_lines(predictor.bodies.conditions)]
    return " ".join(
        [instructions or predictor.legend()[0], *predictor.closing_sentences(model.target), *orders]
    )


def note_blocks(notes: Sequence[str]) -> list[Block]:
    """Give a block for each note. One of several lines keeps them."""
    return [Code("Note", note) if "\n" in note else Text(f"Note: {note}") for note in notes]


def rule_frame(rows: Sequence[Cells]) -> pd.DataFrame:
    """Join rows that may lack some cells. The fullest gives the order of the columns."""
    headings = dict.fromkeys(chain(*sorted(rows, key=len, reverse=True)))
    return pd.DataFrame(rows, columns=list(headings)).fillna("")


def grids(tables: Mapping[str, pd.DataFrame]) -> list[Block]:
    """Give the tables that have rows, each under its title."""
    return [Grid(title, table) for title, table in tables.items() if len(table)]
