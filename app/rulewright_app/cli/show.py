"""The command `show`."""

import enum
from collections.abc import Callable
from typing import Annotated

import typer

from rulewright_app.cli.models import ModelArgument, emit


class ShowFormat(enum.StrEnum):
    TEXT = "text"
    CSV = "csv"
    JSON = "json"
    SQL = "sql"


def show(
    model: ModelArgument,
    show_format: Annotated[ShowFormat, typer.Option("--format", help="What to print.")] = ShowFormat.TEXT,
) -> None:
    """Print a model as rules, CSV, JSON or SQL."""
    from rulewright import load_model
    from rulewright_formats.writing import csv_text

    loaded = load_model(model)
    printers: dict[ShowFormat, Callable[[], str]] = {
        ShowFormat.TEXT: lambda: f"{loaded}\n",
        ShowFormat.CSV: lambda: csv_text(loaded.to_frame()),
        ShowFormat.JSON: loaded.to_json,
        ShowFormat.SQL: lambda: f"{loaded.to_sql()}\n",
    }
    emit(printers[show_format]())
