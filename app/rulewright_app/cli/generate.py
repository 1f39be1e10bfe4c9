"""The command `generate`, which writes the data of a data set plugin to files."""

from pathlib import Path
from typing import Annotated

import typer

from rulewright.errors import RulewrightError
from rulewright_app.cli.data import load_source
from rulewright_app.cli.options import Settings, build_with_settings

#: The training sets of a group, as in the report on RandomRules. A group also has one test set.
_GROUP_SIZE = 10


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
    from rulewright.writing import write_dataset
    from rulewright_engine.progress import progress_bar
    from rulewright_engine.seeds import group_seed

    source = build_with_settings("dataset", name, settings)
    if not group:
        write_dataset(load_source(name, source, seed), out)
        return
    if not source.generated:
        raise RulewrightError(f"--group needs a generator, and {name} always gives the same rows.")
    if out.suffix.lower() in (".arff", ".csv", ".parquet"):
        raise RulewrightError(f"With --group, --out is a folder, not {out}; --format chooses the format.")
    with progress_bar("Writing", _GROUP_SIZE + 1) as advance:
        for member in [*range(_GROUP_SIZE), None]:
            dataset = load_source(name, source, group_seed(seed, member))
            file = f"{Path(dataset.name).name}_s{'T' if member is None else member}.{Path(file_format).name}"
            write_dataset(dataset, out / file)
            advance()
