"""Options that several commands share, and the checks around them."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import typer

from rulewright.errors import ConfigError, RulewrightError

Settings = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="A parameter; the value is YAML. Repeatable."),
]
ReportFile = Annotated[Path | None, typer.Option(help="Write a one-page HTML report here.")]


class Option(NamedTuple):
    """An option of `read_dataset`, as the command line shows it."""

    kind: Any
    metavar: str | None
    help: str


FILE_OPTIONS = {
    "table": Option(str, "NAME", "The table or view of a database."),
    "query": Option(str, "SQL", "One SELECT in a database, in place of a table."),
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
    "quote": Option(str, "MARK", "The character around cells."),
    "all_rows": Option(
        bool, None, "Whether every row is data, and none a total, a note or a repeated header."
    ),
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
    "by": Option(str, "COLUMN", "Give the results for each value of this column too. No rule tests it."),
    "keep_by": Option(bool, None, "Whether rules may test the column of --by after all."),
}


def input_options() -> dict[str, Option]:
    """Give an option for each per-row input of the installed outcome kinds, such as --exposure, and for the arms."""
    from rulewright.outcomes import row_inputs
    from rulewright_engine.rows.arms import ARM_OPTIONS

    columns = {row_input.option: Option(str, "COLUMN", row_input.help) for row_input in row_inputs().values()}
    return columns | {name: Option(str, "VALUE", text) for name, text in ARM_OPTIONS.items()}


def setting_names(settings: Sequence[str] | None) -> list[str]:
    """Give the keys of the settings that `--set` gave."""
    return [setting.partition("=")[0].strip() for setting in settings or ()]


def build_with_settings(kind: str, name: str, settings: Sequence[str] | None = None, /, **flags: str) -> Any:
    """Build a component from its name, the settings that `--set` gave, and those that flags of their own gave."""
    from rulewright_app.importing import build_typed
    from rulewright_app.yaml_text import parse_yaml

    spec: dict[str, Any] = {"use": name, **flags}
    for key, setting in zip(setting_names(settings), settings or (), strict=True):
        if "=" not in setting or not key:
            raise RulewrightError(f"--set takes KEY=VALUE, not {setting!r}.")
        if key in spec:
            raise RulewrightError(f"--set {key} is given twice.")
        spec[key] = parse_yaml(setting.partition("=")[2], f"--set {key}").data
    try:
        return build_typed(kind, spec)
    except ConfigError as error:
        if error.keys and error.keys[0] in setting_names(settings):
            raise RulewrightError(f"--set {error.keys[0]}: {error}") from error
        raise


def refuse_overwriting(outputs: Sequence[Path | None], inputs: Sequence[Path | None]) -> None:
    """Check, before any work is done, that each output is a file of its own that can be written."""
    from rulewright.runtime.files import check_writable

    resolved = [output.resolve() for output in outputs if output]
    if len(set(resolved)) < len(resolved):
        raise RulewrightError(f"{resolved[0]} is given for two outputs.")
    input_files = [path for path in inputs if path and path.is_file()]
    for output in filter(None, outputs):
        if output.is_file() and any(map(output.samefile, input_files)):
            raise RulewrightError(
                f"{output} is an input of this command; choose another name for the output."
            )
        if output.is_dir():
            raise RulewrightError(f"{output} is a folder; give the name of a file.")
        check_writable(output)


@contextmanager
def blaming(component: str) -> Iterator[None]:
    """Name a component that fails, and that may be a stranger's, in place of its traceback."""
    try:
        yield
    except (RulewrightError, MemoryError):
        raise
    except Exception as error:
        raise RulewrightError(f"{component} failed: {type(error).__name__}: {error}") from error
