"""The command `fit`."""

from __future__ import annotations

import contextlib
import time
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from rulewright.errors import RulewrightError, RulewrightWarning
from rulewright_app.cli import learners
from rulewright_app.cli.data import DataArgument, load_data
from rulewright_app.cli.learners import FOR_CLASSES, FOR_NUMBERS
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

if TYPE_CHECKING:
    from rulewright.data import Dataset
    from rulewright_app.forking import SharedJobs
    from rulewright_app.validation import Folds

_PINNED_CAVEAT = (
    "The given rules were the same in every test. If they came from these rows, the figures are too high."
)


@with_reading(COLUMN_OPTIONS | FILE_OPTIONS)
def fit(
    data: DataArgument,
    learner: Annotated[
        str | None,
        typer.Option(help=f"See `rulewright plugins`. Default: {FOR_CLASSES}; for a number, {FOR_NUMBERS}."),
    ] = None,
    settings: Settings = None,
    positive: Annotated[
        str | None,
        typer.Option(help="The class of interest. Default: the learner's choice, mostly the rarest."),
    ] = None,
    keep_rules: Annotated[
        Path | None, typer.Option(help="A file of printed rules to keep unchanged.")
    ] = None,
    start_rules: Annotated[
        Path | None, typer.Option(help="A file of alert rules to keep, tune or retire.")
    ] = None,
    time_limit: Annotated[
        float | None,
        typer.Option(help="Seconds for the model, which is then the best so far, and for its folds."),
    ] = None,
    out: Annotated[Path | None, typer.Option(help="Save the model here, as JSON.")] = None,
    report: Annotated[Path | None, typer.Option(help="Write an HTML report here.")] = None,
    folds: Annotated[int, typer.Option(min=0, help="Folds of the cross-validation; 0 skips it.")] = 5,
    jobs: Annotated[int, typer.Option(help="Fits to run at a time; -1 for one a core.")] = -1,
    *,
    reading: dict[str, Any],
) -> None:
    """Learn rules from a data file, and cross-validate them."""
    from threadpoolctl import threadpool_limits

    from rulewright.experiment.fitting import learns_rules
    from rulewright.runtime.files import write_text
    from rulewright_app.forking import SharedJobs
    from rulewright_app.pages.delivered import workload
    from rulewright_app.pages.segments import comment_lines, result_tables
    from rulewright_app.validation import CrossValidation, at_base_rate, cross_validated, on_training_rows

    refuse_overwriting([out, report], [data, keep_rules, start_rules])
    _check_numbers(folds, jobs, time_limit)
    learner = learner or learners.by_flags(reading, start_rules)
    estimator = build_with_settings("learner", learner, settings) if learner else None
    if out and learner and not learns_rules(estimator):
        raise RulewrightError(f"The learner {learner!r} gives no rules, so --out cannot save it.")
    dataset = load_data(data, {"target_type": learners.target_type(estimator, settings, positive)} | reading)
    if not learner:
        learner, settings, choice = learners.by_target(dataset, settings or [])
        estimator = build_with_settings("learner", learner, settings)
        _comment(*filter(None, [choice]))
    label = learners.positive_class(positive, dataset.classes)
    learners.pass_on(estimator, learner, label, keep_rules, start_rules, time_limit)

    with about(data, dataset.lines):
        learners.refuse_many_classes(dataset)
    deadline = None if time_limit is None else time.monotonic() + time_limit
    plan = CrossValidation(estimator, dataset, folds, deadline)
    # The cores go to the folds. Threads of linear algebra would only spin beside them.
    with threadpool_limits(1, "blas"), SharedJobs(plan.run_fold, folds, jobs) as tests:
        with about(data, dataset.lines), blaming(f"The learner {learner!r}"):
            fitted = _fitted(estimator, dataset)
        _say(str(fitted))
        if out:
            fitted.save(out)
        with blaming(f"The learner {learner!r}"):
            tested = plan.gathered(_tested(tests, folds))
    model = fitted.model_ if learns_rules(fitted) else None
    if model and label is None:
        label = model.predictor.positive

    validation = cross_validated(tested, dataset, label) if tested.finished else None
    caveats = _caveats(tested, learners.parameters(estimator)) if folds else []
    if validation and (rate := learners.parameters(estimator).get("base_rate")):
        validation, dataset = at_base_rate(validation, dataset, rate)
        caveats.append(f"In these figures, the classes are weighted to the base rate of {100 * rate:g}%.")
    _comment(*(validation.lines(reading.get("weight")) if validation else ()), *caveats)
    results = validation or on_training_rows(fitted, dataset, label) if report or validation else None
    tables = (
        result_tables(results, model, dataset.table, dataset.weights, reading.get("by")) if results else {}
    )
    if validation and model and len(dataset.classes) == 2 and (load := workload(model, dataset, validation)):
        _comment(load.line(validation))
    _comment(*(line for own in tables.items() if validation for line in comment_lines(*own)))
    if validation and model and (rare := validation.never_predicted()) is not None:
        _comment(*learners.ways_to_flag(estimator, rare))
    if report and results:
        from rulewright_app.pages.fit_page import Fit, fit_page

        page = Fit(
            model=model,
            dataset=dataset,
            validation=results,
            refits=tested.models,
            tables=tables,
            settings={"data": data.name, **reading, "learner": learner, **learners.parameters(estimator)},
            caveats=caveats,
            warnings=[*dataset.warnings, *getattr(fitted, "notes", ())],
        )
        write_text(report, fit_page(page))


def _check_numbers(folds: int, jobs: int, time_limit: float | None) -> None:
    if folds == 1:
        raise RulewrightError("--folds is 0, or 2 or more.")
    if jobs == 0:
        raise RulewrightError("--jobs cannot be 0.")
    if time_limit is not None and not time_limit > 0:
        raise RulewrightError("--time-limit is a number of seconds above 0.")


def _fitted(estimator: Any, dataset: Dataset) -> Any:
    from rulewright.experiment.fitting import fit_dataset
    from rulewright_app.pages.terminal import new_console, progress_bar

    with progress_bar(new_console(stderr=True), "Fitting", None):
        return fit_dataset(estimator, dataset)


def _tested(tests: SharedJobs[Any], folds: int) -> list[Any]:
    from rulewright_app.pages.terminal import new_console, progress_bar

    with (
        # The warnings of a fold are not about the user's model.
        warnings.catch_warnings(action="ignore", category=RulewrightWarning),
        progress_bar(new_console(stderr=True), "Cross-validating", folds) as advance,
    ):
        return tests.results(advance)


def _caveats(tested: Folds, parameters: dict[str, Any]) -> list[str]:
    """What must be read with the cross-validated figures, or why there are none."""
    done = len(tested.finished)
    if not tested.planned:
        return ["Too few rows for a cross-validated accuracy."]
    if not done:
        return ["The time limit left no time to cross-validate. Raise it, or run `score` on other rows."]
    caveats = [_PINNED_CAVEAT] if parameters.get("pinned") or parameters.get("start") else []
    if done < tested.planned:
        caveats.append(
            f"The time limit allowed {done} of the {tested.planned} tests; the figures rest on those."
        )
    return caveats


def _comment(*lines: str) -> None:
    """As comments, so that the whole output loads as a model."""
    from rulewright.literals import printable

    for line in lines:
        _say("# " + printable(line).replace("\n", "\n# "))


def _say(text: str) -> None:
    """If nobody reads on, as after `| head`, the files are still wanted."""
    with contextlib.suppress(OSError):
        print(text, flush=True)
