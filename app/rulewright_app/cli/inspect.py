"""The command `inspect`."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING, Annotated

import typer

from rulewright_app.cli.data import DataArgument
from rulewright_databases.opening import open_if_large

if TYPE_CHECKING:
    from rulewright.data import Attribute, Dataset, Floats

_VALUES_SHOWN = 6
_CLASSES_SHOWN = 50


def inspect(
    data: DataArgument, as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False
) -> None:
    """Show how a data file is read, and what was guessed."""
    source = str(data.path)
    if large := open_if_large(data.path, data.relation, data.options, data.stack):
        from rulewright_databases.fitting import TrainingSample

        dataset = TrainingSample.draw(large, data.options).dataset
        source = f"A sample of {source}"
    else:
        dataset = data.load()
    if as_json:
        _print_json(dataset)
    else:
        _print_tables(dataset, source)


def _print_json(dataset: Dataset) -> None:
    kinds = {
        attribute.name: "nominal" if attribute.is_nominal else "numeric" for attribute in dataset.attributes
    }
    summary = {
        "rows": len(dataset),
        "attributes": kinds | {dataset.target: "nominal" if dataset.classes else "numeric"},
        "target": dataset.target,
        "classes": dataset.classes,
        "guesses": dataset.guesses,
        "warnings": dataset.warnings,
    }
    print(json.dumps(summary, indent=1))


def _print_tables(dataset: Dataset, source: object) -> None:
    import numpy as np
    import pandas as pd

    from rulewright.report import Block, Grid, Text
    from rulewright_app.pages.terminal import show

    columns = [
        _column_summary(attribute, dataset.table.column(attribute.name)) for attribute in dataset.attributes
    ]
    weighted = "" if dataset.weights is None else " with weights"
    blocks: list[Block] = [
        Text(
            f"{source}: {len(dataset)} rows{weighted}, {len(columns)} attributes, target {dataset.target!r}"
        ),
        Grid("Attributes", pd.DataFrame(columns, columns=["name", "type", "missing", "values"])),
    ]
    if dataset.classes:
        counts = np.bincount(dataset.labels, minlength=len(dataset.classes))
        classes = pd.DataFrame({"class": [*map(str, dataset.classes)], "rows": counts})
        blocks.append(Grid(f"Classes ({len(classes)})", classes.head(_CLASSES_SHOWN)))
    else:
        blocks.append(
            Text(f"The target is a number, from {dataset.labels.min():g} to {dataset.labels.max():g}.")
        )
    guesses = [
        (f"--{option.replace('_', '-')}", json.dumps(guess, ensure_ascii=False))
        for option, guess in dataset.guesses.items()
    ]
    if guesses:
        blocks.append(Grid("Guessed", pd.DataFrame(guesses, columns=["option that overrides it", "guess"])))
    show(blocks)


def _column_summary(attribute: Attribute, cells: Floats) -> tuple[str, str, int, str]:
    """Give a column's name, type, number of gaps, and its first categories or its range."""
    import numpy as np

    from rulewright.literals import date_text, number_text, value_text

    present = cells[~np.isnan(cells)]
    if attribute.values is not None:
        kind = "ordered" if attribute.ordered else "nominal"
        values = ", ".join(value_text(value)[:40] for value in attribute.values[:_VALUES_SHOWN])
        if len(attribute.values) > _VALUES_SHOWN:
            values += f", ... ({len(attribute.values)} in all)"
    else:
        kind = "date" if attribute.is_date else "numeric"
        text = date_text if attribute.is_date else number_text
        values = f"{text(present.min())} to {text(present.max())}" if len(present) else ""
    return attribute.name, kind, len(cells) - len(present), values
