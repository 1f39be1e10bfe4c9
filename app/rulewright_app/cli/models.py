"""What the commands that open a model share."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from rulewright.errors import RulewrightError

ModelArgument = Annotated[Path, typer.Argument(help="A model in JSON, or a printed rule list.")]
NewData = Annotated[Path, typer.Argument(help="A data file. Its columns are matched by name.")]


def read_for(model: Any, data: Path, target: str, reading: dict[str, Any]) -> Any:
    from rulewright_formats import read_for_model

    if model.columns == "partial" and not reading.setdefault("header", True):
        raise RulewrightError(
            "A printed list does not know the order of the columns, so the data needs a header."
        )
    return read_for_model(data, model.attributes, model.needed_attributes(), target, **reading)


def emit(text: str) -> None:
    """A pipe or a file gets the text exactly; a terminal gets no control characters."""
    from rulewright.literals import printable

    sys.stdout.write(printable(text) if sys.stdout.isatty() else text)
