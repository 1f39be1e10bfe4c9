"""Prints a model and its results: as tables in a terminal, and else as the text that loads as a model."""

import sys
from collections.abc import Sequence

from rulewright.literals import printable
from rulewright.models import Model
from rulewright.models.printing import table_lines
from rulewright.report import Block, Grid, Text
from rulewright_app.pages.terminal import show
from rulewright_engine.reporting.overview import detail_blocks, rules_blocks

_HOW_TO_EDIT = "For the rules as text to edit and load again, add `> rules.txt`."


def print_rules(model: object) -> None:
    """Print a model, or an outside learner. In a terminal, all but the rules waits for `print_details`."""
    if not sys.stdout.isatty():
        print(model, flush=True)
    else:
        show(rules_blocks(model) if isinstance(model, Model) else [Text(str(model))])


def print_details(model: Model | None) -> None:
    """In a terminal, print what follows the results: the model's other tables, its legend and its notes."""
    if model and sys.stdout.isatty():
        hint = [Text(_HOW_TO_EDIT)] if model.predictor.is_editable else []
        show(detail_blocks(model) + hint)


def print_results(lines: Sequence[str], blocks: Sequence[Block] = ()) -> None:
    """Print lines, and then tables and text. Outside a terminal they are comments, so that the output still loads."""
    blocks = [Text("\n".join(lines)), *blocks] if lines else blocks
    if sys.stdout.isatty():
        show(blocks)
        return
    for block in blocks:
        if isinstance(block, Grid):
            comments = [line.text for line in table_lines({f"{block.caption}:": block.frame})]
        elif isinstance(block, Text):
            comments = [f"# {line}" for line in block.text.split("\n")]
        for comment in comments:
            print(printable(comment).replace("\n", "\n# "), flush=True)
