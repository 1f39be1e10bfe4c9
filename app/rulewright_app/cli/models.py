"""What the commands that open a model share."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rulewright.errors import DataError, ModelFileError, RulewrightError
from rulewright_app.cli.data import Data

if TYPE_CHECKING:
    from rulewright.models import Model
    from rulewright_databases.model_rows import ModelRows

ModelArgument = Annotated[Path, typer.Argument(help="A model in JSON, or a printed rule list.")]
NewData = Annotated[
    Data,
    typer.Argument(help="A data file, a database or its URL, or a bundled set. Columns are matched by name."),
]
Target = Annotated[str | None, typer.Option(help="The column of true values. Default: the model's target.")]
Force = Annotated[
    bool, typer.Option("--force", help="Go on although a column has doubtful gaps, or another scale.")
]


def open_model(model: Path, data: Data) -> Model:
    """Read a model. Any arms and columns of per-row inputs move from the options into it, in place of the fit's."""
    import attrs

    from rulewright_engine.parsing.models import PrintedModel, read_model
    from rulewright_engine.rows.arms import ARM_OPTIONS
    from rulewright_formats.names import inputs_by_option
    from rulewright_formats.prediction import first_rows

    arms = {option: data.options.pop(option) for option in ARM_OPTIONS if option in data.options}
    columns = {}
    for option, row_input in inputs_by_option().items():
        if option in data.options:
            columns[option] = data.options.pop(option)
            if question := row_input.question_about(columns[option]):
                raise DataError(f"{data.path}: {question}")
    try:
        loaded = read_model(model)
    except ModelFileError as error:
        if data.path.suffix == ".json" and model.suffix not in (".json", ".txt"):
            raise ModelFileError(
                f"{model} is not a model. Give the model first, and then the data."
            ) from error
        raise
    if isinstance(loaded, PrintedModel) and loaded.ambiguous_identifiers:
        with data.named_in_errors():
            options = {"header": True} | data.reader_options
            sample = first_rows(
                data.readable, loaded.ambiguous_identifiers, loaded.needed_attributes(), **options
            )
            loaded = loaded if sample is None else loaded.for_data(sample)
    if not arms.keys() <= loaded.reading.keys():
        raise RulewrightError(f"--{next(iter(arms))} names an arm, but {model} is no model of an experiment.")
    predictor = attrs.evolve(loaded.predictor, **arms) if arms else loaded.predictor
    return attrs.evolve(loaded, predictor=predictor, reading={**loaded.reading, **columns, **arms})


def read_rows(model: Model, data: Data, target: str | None, by: str | None = None) -> ModelRows:
    """Read the rows for a model, or have their engine count them. A `target` must have true values in them."""
    import attrs

    from rulewright_databases.new_rows import rows_for
    from rulewright_formats.prediction import no_true_values

    model = attrs.evolve(model, target=target or model.target)
    rows = rows_for(model, data.readable, data.relation, data.options, by)
    if target and rows.observed.y is None:
        raise no_true_values(target)
    return rows


def emit(text: str) -> None:
    """Write to standard output. A pipe or a file gets the text exactly; a terminal gets no control characters."""
    from rulewright.literals import printable

    sys.stdout.write(printable(text) if sys.stdout.isatty() else text)
