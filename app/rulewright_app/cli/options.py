"""Options that several commands share."""

import functools
import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import typer

from rulewright.errors import ConfigError, DataError, RowError, RulewrightError

Command = Callable[..., None]
Settings = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="A parameter; the value is YAML. Repeatable."),
]


class Option(NamedTuple):
    kind: Any
    metavar: str | None
    help: str


FILE_OPTIONS = {
    "missing": Option(
        list[str], "TEXT", "A word that means missing; COLUMN=CODE for one column. Repeatable."
    ),
    "format": Option(str, "NAME", "The file format, if it is not found; see `rulewright plugins`."),
    "encoding": Option(str, "NAME", "The text encoding."),
    "separator": Option(str, "MARK", "The character between fields."),
    "decimal": Option(str, "MARK", "The decimal mark."),
    "thousands": Option(str, "MARK", "The thousands separator."),
    "header": Option(bool, None, "Whether the first row names the columns."),
    "skip_rows": Option(int, "COUNT", "Lines to skip above the table."),
    "date_format": Option(str, "PATTERN", "How dates are written, such as %d/%m/%Y."),
    "sheet": Option(str, "NAME", "The sheet of a workbook."),
    "percent": Option(str, "SCALE", "Whether 12% is 12 (points, the default) or 0.12 (fraction)."),
}
COLUMN_OPTIONS = {
    "target": Option(str, "COLUMN", "The column to predict. Default: the last."),
    "target_type": Option(
        str, "TYPE", "Whether the target holds classes or a number: classes, number or auto."
    ),
    "ignore": Option(list[str], "COLUMN", "A column to leave out. Repeatable."),
    "nominal": Option(list[str], "COLUMN", "A column to read as categories. Repeatable."),
    "numeric": Option(list[str], "COLUMN", "A column to read as numbers. Repeatable."),
    "dates": Option(list[str], "COLUMN", "A column to read as dates. Repeatable."),
    "ordered": Option(list[str], "COLUMN", "A column of ordered categories, as in size=S,M,L. Repeatable."),
    "weight": Option(str, "COLUMN", "The column that says how many rows each row counts as."),
    "group": Option(str, "COLUMN", "The column, such as a customer, whose rows stay on one side of a split."),
    "time": Option(str, "COLUMN", "The column that puts rows in order, so that later ones are tested."),
    "amount": Option(
        str, "COLUMN", "The column of what each case is worth. A rule set seeks the most value."
    ),
    "exposure": Option(
        str, "COLUMN", "For a target of counts: the column of how long each row was observed."
    ),
    "event": Option(str, "COLUMN", "For a target of times: the column that says whether the event happened."),
    "by": Option(str, "COLUMN", "Give the results for each value of this column too. It may be ignored."),
}


def with_reading(options: Mapping[str, Option]) -> Callable[[Command], Command]:
    """Adds these options to a command, which gets those that were given as its argument `reading`."""

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def wrapper(**arguments: Any) -> None:
            given = {name: arguments.pop(name) for name in options}
            if ":" in (given.get("format") or ""):
                given["format"] = build_with_settings("format", given["format"], None)
            command(
                **arguments, reading={name: value for name, value in given.items() if value not in (None, [])}
            )

        own = [
            parameter
            for parameter in inspect.signature(command, eval_str=True).parameters.values()
            if parameter.name != "reading"
        ]
        added = [
            inspect.Parameter(
                name,
                inspect.Parameter.KEYWORD_ONLY,
                default=None,
                annotation=Annotated[
                    kind | None, typer.Option(help=text, metavar=metavar, show_default=False)
                ],
            )
            for name, (kind, metavar, text) in options.items()
        ]
        vars(wrapper)["__signature__"] = inspect.Signature(own + added)
        wrapper.__annotations__ = {parameter.name: parameter.annotation for parameter in own + added}
        return wrapper

    return decorate


def build_with_settings(kind: str, name: str, settings: Sequence[str] | None) -> Any:
    from rulewright_app.importing import build_typed
    from rulewright_app.yaml_text import parse_yaml

    spec: dict[str, Any] = {"use": name}
    for setting in settings or ():
        key, equals, value = setting.partition("=")
        if not equals or not key.strip():
            raise RulewrightError(f"--set takes KEY=VALUE, not {setting!r}.")
        if key.strip() in spec:
            raise RulewrightError(f"--set {key} is given twice.")
        spec[key.strip()] = parse_yaml(value, f"--set {key}").data
    try:
        return build_typed(kind, spec)
    except ConfigError as error:
        if error.keys and error.keys[0] != "use" and error.keys[0] in spec:
            raise RulewrightError(f"--set {error.keys[0]}: {error}") from error
        raise


def refuse_overwriting(outputs: Sequence[Path | None], inputs: Sequence[Path | None]) -> None:
    """Before any work is done: each output must be a file of its own that can be written."""
    from rulewright.runtime.files import check_writable

    named = [output.resolve() for output in outputs if output]
    if len(set(named)) < len(named):
        raise RulewrightError(f"{named[0]} is given for two outputs.")
    files = [path for path in inputs if path and path.is_file()]
    for output in filter(None, outputs):
        if output.is_file() and any(map(output.samefile, files)):
            raise RulewrightError(
                f"{output} is an input of this command; choose another name for the output."
            )
        if output.is_dir():
            raise RulewrightError(f"{output} is a folder; give the name of a file.")
        check_writable(output)


@contextmanager
def blaming(component: str) -> Iterator[None]:
    """Names a component, which may be a stranger's, in place of its traceback."""
    try:
        yield
    except (RulewrightError, MemoryError):
        raise
    except Exception as error:
        raise RulewrightError(f"{component} failed: {type(error).__name__}: {error}") from error


@contextmanager
def about(path: Path, lines: Any = None) -> Iterator[None]:
    """Names the file in errors about its data, and the line if it is known where the rows stand."""
    try:
        yield
    except DataError as error:
        if isinstance(error, RowError) and lines is not None:
            raise DataError(f"{path}: {error.placed(f'line {lines[error.row]}')}") from None
        raise (error if str(path) in str(error) else DataError(f"{path}: {error}")) from None
