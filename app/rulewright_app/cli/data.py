"""The data that a command is given: a file, or a data set by name."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from rulewright.errors import RulewrightError
from rulewright_app.cli.options import (
    blaming,
    build_with_settings,
)

if TYPE_CHECKING:
    from rulewright.data import Dataset

DataArgument = Annotated[Path, typer.Argument(help="A data file, or the name of a bundled set such as wine.")]


def _is_file(data: Path) -> bool:
    """Tell a file, which need not exist, from a data set that is registered or is named as module:name."""
    from rulewright.hooks.registry import installed

    if data.exists():
        return True
    is_module = re.fullmatch(r"[\w./-]{2,}:[A-Za-z_]\w*", data.as_posix())
    return not is_module and str(data) not in installed().components("dataset")


def load_data(data: Path, reading: dict[str, Any]) -> Dataset:
    """Read a file with these options, or load a data set by its name."""
    from rulewright import read_dataset

    if _is_file(data):
        return read_dataset(data, **reading)
    if given := [name.replace("_", "-") for name in reading if name != "target_type"]:
        raise RulewrightError(f"{data} is a built-in data set, and --{given[0]} is for files.")
    return load_source(str(data), build_with_settings("dataset", str(data), None), 0)


@contextmanager
def as_file(data: Path) -> Iterator[Path]:
    """Give the file itself, or a bundled set written to a temporary one."""
    if _is_file(data):
        yield data
        return
    from tempfile import TemporaryDirectory

    from rulewright.writing import write_dataset

    with TemporaryDirectory() as folder:
        file = Path(folder, re.sub(r"\W", "_", str(data)) + ".arff")
        write_dataset(load_data(data, {}), file)
        yield file


def load_source(name: str, source: Any, seed: int) -> Dataset:
    """Load a data set from a plugin, which gets the blame if that fails."""
    from rulewright.data import Dataset

    with blaming(f"The data set {name!r}"):
        dataset = source.load(seed)
        if not isinstance(dataset, Dataset):
            raise TypeError(f"load() must return a Dataset, not a {type(dataset).__name__}")
    return dataset
