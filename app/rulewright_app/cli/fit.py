"""The command `fit`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from rulewright.errors import RulewrightError
from rulewright_app.cli.data import DataArgument, load_data
from rulewright_app.cli.options import (
    COLUMN_OPTIONS,
    FILE_OPTIONS,
    Settings,
    about,
    blaming,
    build_with_settings,
    refuse_overwriting,
    with_reading,
)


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
    from rulewright.estimator import RuleClassifier
    from rulewright.experiment.fitting import fit_dataset
    from rulewright.files import write_text
    from rulewright.threads import Threads
    from rulewright_app.pages.fit_page import fit_page
    from rulewright_app.pages.terminal import new_console, progress_bar
    from rulewright_app.validation import cross_validate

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
