"""The data that a command is given: a file, a table in a database, or a data set by name."""

from __future__ import annotations

import functools
import inspect
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, get_args

import typer

from rulewright.errors import DataError, RowError, RulewrightError
from rulewright_app.cli.options import Option, blaming, build_with_settings
from rulewright_databases.opening import open_database
from rulewright_databases.urls import may_hold_password, split_password

if TYPE_CHECKING:
    from rulewright.data import Dataset

Command = Callable[..., None]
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


class Data:
    """The argument DATA, with the options that say how to read it. Any database is connected to at once.

    Attributes
    ----------
    options : dict
        The options of `read_dataset` that were given.
    stack : ExitStack
        What is closed when the command ends.
    relation : Relation or None
        The rows, if they are in a database.
    path : Path
        The file, the name of a data set, or what to call the `relation`.
    file : Path
        The argument as the name of a file, which no output may replace.
    """

    def __init__(self, argument: str, options: dict[str, Any], stack: ExitStack) -> None:
        table = options.pop("table", None)
        query = options.pop("query", None)
        self.options = options
        self.stack = stack
        self.relation = open_database(_urls.get(argument, argument), table, query, stack)
        self.path = Path(self.relation.name if self.relation else argument)
        self.file = Path(argument.partition(":///")[2] or argument)

    def load(self, **defaults: Any) -> Dataset:
        """Read all rows, or load a data set by its name. The `defaults` are for options that were not given."""
        from rulewright import read_dataset

        if not self._is_data_set():
            return read_dataset(self.path, **defaults | self.reader_options)
        if given := [option.replace("_", "-") for option in self.options if option != "target_type"]:
            raise RulewrightError(f"{self.path} is a built-in data set, and --{given[0]} is for files.")
        return load_source(str(self.path))

    @functools.cached_property
    def readable(self) -> Path:
        """The path to give to the readers of files. A data set is written to a file for them."""
        if not self._is_data_set():
            return self.path
        from tempfile import TemporaryDirectory

        from rulewright.writing import write_dataset

        folder = self.stack.enter_context(TemporaryDirectory())
        file = Path(folder, re.sub(r"\W", "_", str(self.path)) + ".arff")
        write_dataset(load_source(str(self.path)), file)
        return file

    @property
    def reader_options(self) -> dict[str, Any]:
        """The options with which the readers of files get all rows, also those of a database."""
        return self.options | ({"format": self.relation.all_rows()} if self.relation else {})

    @contextmanager
    def named_in_errors(self, lines: Any = None) -> Iterator[None]:
        """Name the file in errors about its data, and the line too if `lines` says where the rows stand."""
        try:
            yield
        except DataError as error:
            if isinstance(error, RowError) and lines is not None:
                raise DataError(f"{self.path}: {error.placed(f'line {lines[error.row]}')}") from None
            raise (error if str(self.path) in str(error) else DataError(f"{self.path}: {error}")) from None

    def _is_data_set(self) -> bool:
        """Tell whether it names a data set that is registered or is given as module:name. A file need not exist."""
        from rulewright.hooks.registry import installed

        if self.relation or self.path.exists():
            return False
        is_module = re.fullmatch(r"[\w./-]{2,}:[A-Za-z_]\w*", self.path.as_posix())
        return bool(is_module) or str(self.path) in installed().components("dataset")


DataArgument = Annotated[
    Data,
    typer.Argument(help="A data file, a database or its URL, or the name of a bundled set such as wine."),
]


def with_data(command: Command, options: Mapping[str, Option]) -> Command:
    """Add these options to a command. Its argument `data` is typed as text, and arrives as a `Data` that has them."""

    @functools.wraps(command)
    def wrapper(data: str, **arguments: Any) -> None:
        values = {name: arguments.pop(name) for name in options}
        if ":" in (values["format"] or ""):
            values["format"] = build_with_settings("format", values["format"])
        given = {name: value for name, value in values.items() if value not in (None, [])}
        with ExitStack() as stack:
            command(data=Data(data, given, stack), **arguments)

    parameters = dict(inspect.signature(command, eval_str=True).parameters)
    _, argument = get_args(parameters["data"].annotation)
    parameters["data"] = parameters["data"].replace(annotation=Annotated[str, argument])
    for name, (kind, metavar, text) in options.items():
        annotation = Annotated[kind | None, typer.Option(help=text, metavar=metavar, show_default=False)]  # type: ignore[valid-type]
        parameters[name] = inspect.Parameter(
            name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation
        )
    vars(wrapper)["__signature__"] = inspect.Signature(list(parameters.values()))
    wrapper.__annotations__ = {name: parameter.annotation for name, parameter in parameters.items()}
    return wrapper


def load_source(name: str, source: Any = None, seed: int = 0) -> Dataset:
    """Load a data set from a plugin, which gets the blame if that fails. By default it has no settings."""
    from rulewright.data import Dataset

    if source is None:
        source = build_with_settings("dataset", name)
    with blaming(f"The data set {name!r}"):
        dataset = source.load(seed)
        if not isinstance(dataset, Dataset):
            raise TypeError(f"load() must return a Dataset, not a {type(dataset).__name__}")
    return dataset
