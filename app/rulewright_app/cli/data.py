"""The data that a command is given: a file, a table in a database, or a data set by name."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import typer

from rulewright.errors import RulewrightError
from rulewright_app.cli.options import (
    blaming,
    build_with_settings,
)
from rulewright_databases.opening import open_database
from rulewright_databases.urls import may_hold_password, split_password

if TYPE_CHECKING:
    from rulewright.data import Dataset
    from rulewright_databases.relation import Relation

DataArgument = Annotated[
    str, typer.Argument(help="A data file, a database or its URL, or the name of a bundled set such as wine.")
]
#: By the text that stands for it among the arguments, each URL with its password.
_urls: dict[str, str] = {}


def hide_passwords(arguments: Sequence[str]) -> list[str]:
    """Take the password out of each URL, so that no message about an argument can show it. `Data` still finds it."""
    shown = [
        split_password(argument)[0] if may_hold_password(argument) else argument for argument in arguments
    ]
    _urls.clear()
    _urls.update(zip(shown, arguments, strict=True))
    return shown


class Data(NamedTuple):
    """The argument DATA.

    Attributes
    ----------
    path : Path
        The file, the name of a data set, or what to call the `relation`.
    relation : Relation or None
        The rows, if they are in a database.
    file : Path
        The argument as the name of a file, which no output may replace.
    """

    path: Path
    relation: Relation | None
    file: Path

    @classmethod
    def open(cls, context: typer.Context, argument: str, reading: dict[str, Any]) -> Data:
        """Connect to any database, for as long as the command runs. Its options are taken out of `reading`."""
        table = reading.pop("table", None)
        query = reading.pop("query", None)
        relation = open_database(
            _urls.get(argument, argument), table, query, context.with_resource(ExitStack())
        )
        file = Path(argument.partition(":///")[2] or argument)
        return cls(Path(relation.name if relation else argument), relation, file)

    @property
    def is_data_set(self) -> bool:
        """Whether it names a data set that is registered or is given as module:name. A file need not exist."""
        from rulewright.hooks.registry import installed

        if self.relation or self.path.exists():
            return False
        is_module = re.fullmatch(r"[\w./-]{2,}:[A-Za-z_]\w*", self.path.as_posix())
        return bool(is_module) or str(self.path) in installed().components("dataset")

    def load(self, reading: dict[str, Any]) -> Dataset:
        """Read all rows with these options, or load a data set by its name."""
        from rulewright import read_dataset

        name = str(self.path)
        if not self.is_data_set:
            with self.as_file(reading) as (file, options):
                return read_dataset(file, **options)
        if given := [option.replace("_", "-") for option in reading if option != "target_type"]:
            raise RulewrightError(f"{name} is a built-in data set, and --{given[0]} is for files.")
        return load_source(name, build_with_settings("dataset", name, None), 0)

    @contextmanager
    def as_file(self, reading: dict[str, Any]) -> Iterator[tuple[Path, dict[str, Any]]]:
        """Give a path and the options with which the readers of files get all rows. A data set is written to one."""
        if not self.is_data_set:
            yield self.path, reading | ({"format": self.relation.all_rows()} if self.relation else {})
            return
        from tempfile import TemporaryDirectory

        from rulewright.writing import write_dataset

        with TemporaryDirectory() as folder:
            file = Path(folder, re.sub(r"\W", "_", str(self.path)) + ".arff")
            write_dataset(self.load({}), file)
            yield file, reading


def load_source(name: str, source: Any, seed: int) -> Dataset:
    """Load a data set from a plugin, which gets the blame if that fails."""
    from rulewright.data import Dataset

    with blaming(f"The data set {name!r}"):
        dataset = source.load(seed)
        if not isinstance(dataset, Dataset):
            raise TypeError(f"load() must return a Dataset, not a {type(dataset).__name__}")
    return dataset
