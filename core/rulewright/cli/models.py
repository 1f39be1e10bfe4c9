"""The commands `fit`, `predict`, `score` and `show`."""

import enum
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from rulewright.cli.data import DataArgument, load_data
from rulewright.cli.options import (
    COLUMN_OPTIONS,
    FILE_OPTIONS,
    Settings,
    about,
    blaming,
    build_with_settings,
    refuse_overwriting,
    with_reading,
)
from rulewright.errors import DataError, RulewrightError

ModelArgument = Annotated[Path, typer.Argument(help="A model in JSON, or a printed rule list.")]
NewData = Annotated[Path, typer.Argument(help="A data file. Its columns are matched by name.")]


class ShowFormat(enum.StrEnum):
    TEXT = "text"
    CSV = "csv"
    JSON = "json"
    SQL = "sql"


@with_reading(COLUMN_OPTIONS | FILE_OPTIONS)
def fit(
    data: DataArgument,
    learner: Annotated[str, typer.Option(help="See `rulewright plugins`.")] = "rule_list",
    settings: Settings = None,
    out: Annotated[Path | None, typer.Option(help="Save the model here, as JSON.")] = None,
    report: Annotated[Path | None, typer.Option(help="Write a one-page HTML report here.")] = None,
    folds: Annotated[int, typer.Option(min=0, help="Folds of the cross-validation; 0 skips it.")] = 5,
    jobs: Annotated[int, typer.Option(help="Folds to fit at a time; -1 for one a core.")] = 1,
    *,
    reading: dict[str, Any],
) -> None:
    """Learn rules from a data file, and cross-validate them."""
    from rulewright.files import write_text
    from rulewright.models.estimator import RuleClassifier
    from rulewright.models.validation import cross_validate, fit_dataset
    from rulewright.report.fit_page import fit_page
    from rulewright.report.terminal import new_console, progress_bar
    from rulewright.threads import Threads

    refuse_overwriting([out, report], [data])
    model = build_with_settings("learner", learner, settings)
    if out and not isinstance(model, RuleClassifier):
        raise RulewrightError(f"The learner {learner!r} gives no rules, so --out cannot save it.")
    if folds == 1 or jobs == 0:
        raise RulewrightError("--folds is 0, or 2 or more." if folds == 1 else "--jobs cannot be 0.")
    dataset = load_data(data, reading)
    console = new_console(stderr=True)
    with about(data), blaming(f"The learner {learner!r}"), progress_bar(console, "Fitting", None):
        model = fit_dataset(model, dataset)
    if out:
        model.save(out)
    print(model, flush=True)
    validation = None
    if folds:
        with (
            blaming(f"The learner {learner!r}"),
            Threads(jobs) as threads,
            progress_bar(console, "Cross-validating", folds) as advance,
        ):
            validation = cross_validate(model, dataset, folds, threads, advance)
        # As a comment, so that the whole output loads as a rule list.
        print(f"# {validation or 'Too few rows for a cross-validated accuracy.'}")
    if report:
        write_text(report, fit_page(model, dataset, validation))


@with_reading(FILE_OPTIONS)
def predict(
    model: ModelArgument,
    data: NewData,
    out: Annotated[Path | None, typer.Option(help="Write the CSV here, and not to standard output.")] = None,
    explain: Annotated[
        bool, typer.Option("--explain", help="Add the deciding rule and its evidence.")
    ] = False,
    *,
    reading: dict[str, Any],
) -> None:
    """Predict a class for each row, as CSV."""
    import pandas as pd

    from rulewright import load_model
    from rulewright.models.training import accuracy
    from rulewright.writing import csv_text, write_csv

    refuse_overwriting([out], [model, data])
    loaded = load_model(model)
    with about(data):
        table, labels, weights = _read_for(loaded, data, loaded.target_name_, reading)
        predicted = loaded.predict(table)
        frame = loaded.explain(table) if explain else pd.DataFrame({"prediction": predicted})
    if out:
        write_csv(frame, out)
    else:
        _emit(csv_text(frame))
    if labels is not None and (labelled := sum(label is not None for label in labels)):
        print(
            f"Accuracy {accuracy(predicted, labels, weights):.1%} on {labelled} labelled rows.",
            file=sys.stderr,
        )


@with_reading(FILE_OPTIONS)
def score(
    model: ModelArgument,
    data: NewData,
    target: Annotated[
        str | None, typer.Option(help="The column of true classes. Default: the model's.")
    ] = None,
    out: Annotated[Path | None, typer.Option(help="Save the model here, with the new evidence.")] = None,
    *,
    reading: dict[str, Any],
) -> None:
    """Score a model on labelled rows, and count each rule's evidence on them."""
    from rulewright import load_model
    from rulewright.models.lists import ListClassifier
    from rulewright.models.training import accuracy
    from rulewright.models.validation import majority_share

    refuse_overwriting([out], [data] if model.suffix == ".json" else [data, model])
    loaded = load_model(model)
    target = target or loaded.target_name_
    with about(data):
        table, labels, weights = _read_for(loaded, data, target, reading)
        if labels is None or all(label is None for label in labels):
            raise DataError(
                f"there are no true classes in a column {target!r}; name their column with --target."
            )
        share = accuracy(loaded.predict(table), labels, weights)
        if isinstance(loaded, ListClassifier):
            loaded = loaded.recount(table, labels, weights)
            print(loaded)
            print("# Counted on these rows, with no correction: too high if the rules were chosen on them.")
    print(f"# Accuracy {share:.1%}; majority baseline {majority_share(labels, weights):.1%}.")
    if out:
        loaded.save(out)


def show(
    model: ModelArgument,
    show_format: Annotated[ShowFormat, typer.Option("--format", help="What to print.")] = ShowFormat.TEXT,
) -> None:
    """Print a model as rules, CSV, JSON or SQL."""
    from rulewright import load_model
    from rulewright.writing import csv_text

    loaded = load_model(model)
    printers: dict[ShowFormat, Callable[[], str]] = {
        ShowFormat.TEXT: lambda: f"{loaded}\n",
        ShowFormat.CSV: lambda: csv_text(loaded.to_frame()),
        ShowFormat.JSON: loaded.to_json,
        ShowFormat.SQL: lambda: f"{loaded.to_sql()}\n",
    }
    _emit(printers[show_format]())


def _read_for(model: Any, data: Path, target: str, reading: dict[str, Any]) -> Any:
    from rulewright.reading import read_for_model

    if not model._knows_training_data and not reading.setdefault("header", True):
        raise RulewrightError(
            "A printed list does not know the order of the columns, so the data needs a header."
        )
    return read_for_model(data, model.attributes_, model.needed_attributes(), target, **reading)


def _emit(text: str) -> None:
    """A pipe or a file gets the text exactly; a terminal gets no control characters."""
    from rulewright.literals import printable

    sys.stdout.write(printable(text) if sys.stdout.isatty() else text)
