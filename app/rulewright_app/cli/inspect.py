"""The command `inspect`."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING, Annotated, Any

import typer

from rulewright_app.cli.data import DataArgument, load_data
from rulewright_app.cli.options import (
    COLUMN_OPTIONS,
    FILE_OPTIONS,
    with_reading,
)

if TYPE_CHECKING:
    from rulewright.data import Attribute, Floats

_VALUES_SHOWN = 6


@with_reading(COLUMN_OPTIONS | FILE_OPTIONS)
def inspect(
    data: DataArgument,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    *,
    reading: dict[str, Any],
) -> None:
    """Show how a data file is read, and what was guessed."""
    import numpy as np
    import pandas as pd

    from rulewright.report import Grid, Text
    from rulewright_app.pages.terminal import new_console, show

    dataset = load_data(data, reading)
    if as_json:
        kinds = {a.name: "nominal" if a.is_nominal else "numeric" for a in dataset.attributes}
        summary = {
            "rows": len(dataset),
            "attributes": kinds | {dataset.target: "nominal" if dataset.classes else "numeric"},
            "target": dataset.target,
            "classes": dataset.classes,
            "guesses": dataset.guesses,
            "warnings": dataset.warnings,
        }
        print(json.dumps(summary, indent=1))
        return
    columns = [_column_summary(a, dataset.table.column(a.name)) for a in dataset.attributes]
    guesses = [
        (f"--{key.replace('_', '-')}", json.dumps(v, ensure_ascii=False))
        for key, v in dataset.guesses.items()
    ]
    weighted = "" if dataset.weights is None else " with weights"
    console = new_console()
    show(
        console,
        Text(f"{data}: {len(dataset)} rows{weighted}, {len(columns)} attributes, target {dataset.target!r}"),
    )
    show(console, Grid("Attributes", pd.DataFrame(columns, columns=["name", "type", "missing", "values"])))
    if dataset.classes:
        rows = np.bincount(dataset.labels, minlength=len(dataset.classes))
        classes = pd.DataFrame({"class": [*map(str, dataset.classes)], "rows": rows})
        show(console, Grid(f"Classes ({len(classes)})", classes.head(50)))
    else:
        show(
            console,
            Text(f"The target is a number, from {dataset.labels.min():g} to {dataset.labels.max():g}."),
        )
    if guesses:
        show(console, Grid("Guessed", pd.DataFrame(guesses, columns=["option that overrides it", "guess"])))


def _column_summary(attribute: Attribute, cells: Floats) -> tuple[str, str, int, str]:
    import numpy as np

    from rulewright.literals import date_text, number_text, value_text

    present = cells[~np.isnan(cells)]
    if attribute.values is not None:
        more = f", ... ({len(attribute.values)} in all)" if len(attribute.values) > _VALUES_SHOWN else ""
        kind, values = (
            "ordered" if attribute.ordered else "nominal",
            ", ".join(value_text(v)[:40] for v in attribute.values[:_VALUES_SHOWN]) + more,
        )
    else:
        kind, text = ("date", date_text) if attribute.is_date else ("numeric", number_text)
        values = f"{text(present.min())} to {text(present.max())}" if len(present) else ""
    return attribute.name, kind, len(cells) - len(present), values
