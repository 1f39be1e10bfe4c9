"""The commands `inspect` and `generate`."""

from __future__ import annotations

import json
import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from rulewright.errors import RulewrightError
from rulewright_app.cli.options import (
    COLUMN_OPTIONS,
    FILE_OPTIONS,
    Settings,
    blaming,
    build_with_settings,
    with_reading,
)

if TYPE_CHECKING:
    from rulewright.data import Attribute, Dataset, Floats

DataArgument = Annotated[Path, typer.Argument(help="A data file, or the name of a bundled set such as wine.")]

_GROUP_SIZE = 10
_VALUES_SHOWN = 6


def load_data(data: Path, reading: dict[str, Any]) -> Dataset:
    from rulewright import read_dataset, registry

    is_module = re.fullmatch(r"[\w./-]{2,}:[A-Za-z_]\w*", data.as_posix())
    if data.exists() or not (is_module or str(data) in registry.installed().components("dataset")):
        return read_dataset(data, **reading)
    if given := [name.replace("_", "-") for name in reading if name != "target_type"]:
        raise RulewrightError(f"{data} is a built-in data set, and --{given[0]} is for files.")
    return _loaded(str(data), build_with_settings("dataset", str(data), None), 0)


def _loaded(name: str, source: Any, seed: int) -> Dataset:
    from rulewright.data import Dataset

    with blaming(f"The data set {name!r}"):
        dataset = source.load(seed)
        if not isinstance(dataset, Dataset):
            raise TypeError(f"load() must return a Dataset, not a {type(dataset).__name__}")
    return dataset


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


def generate(
    name: Annotated[str, typer.Argument(help="A data set plugin, such as f1, f2 or r1.")],
    out: Annotated[Path, typer.Option(help="An .arff, .csv or .parquet file; with --group, a folder.")],
    settings: Settings = None,
    seed: Annotated[int, typer.Option(min=0, max=2**32 - 1, help="The random seed.")] = 0,
    group: Annotated[
        bool, typer.Option("--group", help="Write ten training sets, s0 to s9, and a test set, sT.")
    ] = False,
    file_format: Annotated[
        str, typer.Option("--format", help="The format of a group: arff, csv or parquet.")
    ] = "arff",
) -> None:
    """Write a generated data set, or a whole group of them."""
    from rulewright.sources import group_seed
    from rulewright.writing import write_dataset
    from rulewright_app.pages.terminal import new_console, progress_bar

    source = build_with_settings("dataset", name, settings)
    if not group:
        write_dataset(_loaded(name, source, seed), out)
        return
    if not source.generated:
        raise RulewrightError(f"--group needs a generator, and {name} always gives the same rows.")
    if out.suffix.lower() in (".arff", ".csv", ".parquet"):
        raise RulewrightError(f"With --group, --out is a folder, not {out}; --format chooses the format.")
    with progress_bar(new_console(stderr=True), "Writing", _GROUP_SIZE + 1) as advance:
        for member in [*range(_GROUP_SIZE), None]:
            dataset = _loaded(name, source, group_seed(seed, member))
            file = f"{Path(dataset.name).name}_s{'T' if member is None else member}.{Path(file_format).name}"
            write_dataset(dataset, out / file)
            advance()
