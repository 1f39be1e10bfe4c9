"""The command `fit`."""

from __future__ import annotations

import time
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from rulewright.errors import RulewrightError, RulewrightWarning
from rulewright_app.cli import learners
from rulewright_app.cli.data import DataArgument
from rulewright_app.cli.learners import FOR_CLASSES, FOR_NUMBERS
from rulewright_app.cli.options import (
    ReportFile,
    Settings,
    blaming,
    build_with_settings,
    refuse_overwriting,
    setting_names,
)
from rulewright_databases.opening import may_be_large, open_if_large

if TYPE_CHECKING:
    from rulewright.data import Value
    from rulewright_engine.evaluation.validation import CrossValidation, Fold
    from rulewright_engine.pages.results import Results

_MODULES_OF_A_FOLD = ("rulewright_engine.evaluation.validation", "rulewright_engine.selection")
_PINNED_CAVEAT = (
    "Every refit was given your rules. If they came from these rows, the refits' figures are too high."
)


def fit(
    data: DataArgument,
    learner: Annotated[
        str | None,
        typer.Option(help=f"See `rulewright plugins`. Default: {FOR_CLASSES}; for a number, {FOR_NUMBERS}."),
    ] = None,
    settings: Settings = None,
    positive: Annotated[
        str | None,
        typer.Option(
            help="The class of interest. Default: the learner's choice, which is usually the rarest."
        ),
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
    report: ReportFile = None,
    folds: Annotated[int, typer.Option(min=0, help="Folds of the cross-validation; 0 skips it.")] = 5,
    jobs: Annotated[int, typer.Option(help="Fits to run at a time; -1 for one a core.")] = -1,
) -> None:
    """Learn rules from a file or a database, and test them on rows that they did not see."""
    from rulewright_app.workers.shared_jobs import SharedJobs

    _check_numbers(folds, jobs, time_limit)
    reading = data.options
    refuse_overwriting([out, report], [data.file, keep_rules, start_rules])
    # The workers start first, so that their imports run beside those below. A large table has no use for them.
    is_small = not (data.relation or may_be_large(data.path, reading))
    tests = data.stack.enter_context(SharedJobs(folds, jobs, _MODULES_OF_A_FOLD)) if is_small else None

    from threadpoolctl import threadpool_limits

    from rulewright.outcomes import outcome_for_data
    from rulewright_app.cli.output import print_results, print_rules
    from rulewright_engine.evaluation.fitting import can_learn_from_sample, fit_dataset, learns_rules
    from rulewright_engine.evaluation.validation import CrossValidation, model_of
    from rulewright_engine.progress import progress_bar

    if start_rules and not learner:
        learner = learners.FOR_START_RULES
    estimator = build_with_settings("learner", learner, settings) if learner else None
    if out and learner and not learns_rules(estimator):
        raise RulewrightError(f"The learner {learner!r} gives no rules, so --out cannot save it.")
    options = {"target_type": learners.target_type(estimator, reading, settings, positive)} | reading
    needs_all = None if estimator is None or can_learn_from_sample(estimator) else f"The learner {learner!r}"
    sample = None
    with data.named_in_errors():
        if large := open_if_large(data.path, data.relation, options, data.stack, needs_all=needs_all):
            from rulewright_databases.fitting import TrainingSample

            sample = TrainingSample.draw(large, options)
            folds = 0
    tests = tests or data.stack.enter_context(SharedJobs(folds, jobs, _MODULES_OF_A_FOLD))
    dataset = sample.dataset if sample else data.load(**options)
    if not learner:
        learner, defaults, reason = outcome_for_data(dataset).choose_learner(dataset, setting_names(settings))
        estimator = build_with_settings("learner", learner, [*defaults, *(settings or ())])
        if reason:
            print_results([reason])
    if reading.get("by") and not reading.get("keep_by"):
        print_results(
            [f"No rule may test {reading['by']!r}, the column of --by. To allow that, add --keep-by."]
        )
    label = learners.positive_class(positive, dataset.classes)
    flags = {
        "--keep-rules": ("pinned", keep_rules),
        "--start-rules": ("start", start_rules),
        "--time-limit": ("time_limit", time_limit),
    }
    learners.pass_on(estimator, learner, label, flags)
    with data.named_in_errors(dataset.lines):
        learners.refuse_many_classes(dataset)

    used = {"data": data.path.name, **reading, "learner": learner, **learners.parameters(estimator)}
    deadline = None if time_limit is None else time.monotonic() + time_limit
    plan = CrossValidation(estimator, dataset, folds, deadline)
    # The cores go to the folds. Threads of linear algebra, or of an outside learner, would only spin beside them.
    with threadpool_limits(1, None if folds else "blas"), tests:
        tests.begin(plan.run_fold)
        learning = f"The learner {learner!r}"
        with data.named_in_errors(dataset.lines), blaming(learning), progress_bar("Fitting", None):
            fitted = sample.fit(estimator) if sample else fit_dataset(estimator, dataset)
        with data.named_in_errors():
            on_held_out = sample and sample.finish(fitted, label)
        print_rules(model_of(fitted) or fitted)
        if out:
            fitted.save(out)
        with (
            blaming(learning),
            # The warnings of a fold are not about the user's model.
            warnings.catch_warnings(action="ignore", category=RulewrightWarning),
            progress_bar("Cross-validating", folds) as advance,
        ):
            try:
                finished = [fold for fold in tests.results(advance, deadline) if fold]
                caveats = _caveats(plan.n_planned, len(finished), used) if folds else []
            except RulewrightError as error:  # the folds that happen to succeed would be no fair test
                finished = []
                caveats = [f"There is no cross-validation, as a refit on a part of the rows failed: {error}"]
    if on_held_out:
        _show(on_held_out, used, dataset.warnings, report)
    else:
        _show_results(fitted, plan, finished, caveats, label, used, report)


def _show_results(
    fitted: Any,
    plan: CrossValidation,
    finished: list[Fold],
    caveats: list[str],
    positive: Value | None,
    settings: dict[str, Any],
    report: Path | None,
) -> None:
    """Print the figures, if any folds were tested or groups are to be compared, and write any report."""
    from rulewright_app.cli.output import print_details, print_results
    from rulewright_engine.evaluation.validation import at_base_rate, model_of
    from rulewright_engine.pages.results import Results

    model = model_of(fitted)
    by = settings.get("by")
    if not (finished or by):
        print_results(caveats)
        print_details(model)
        if not report:
            return
    dataset = plan.dataset
    if model and positive is None:
        positive = model.predictor.positive
    validation = plan.validation(finished, fitted, positive)
    if rate := settings.get("base_rate"):
        validation, dataset = at_base_rate(validation, dataset, rate)
        caveats.insert(0, f"In these figures, the classes are weighted to the base rate of {100 * rate:g}%.")

    refits = [fold.model for fold in finished if fold.model]
    results = Results(model, dataset, validation, by, refits, caveats)
    warned = [*dataset.warnings, *getattr(fitted, "notes", ())]
    _show(results, settings, warned, report, prints=bool(finished or by))


def _show(
    results: Results,
    settings: dict[str, Any],
    warned: Sequence[str],
    report: Path | None,
    prints: bool = True,
) -> None:
    """Print the figures, and write any report."""
    from rulewright_app.cli.output import print_details, print_results

    if prints:
        lines = results.lines() + results.validation.evaluation.advice(settings)
        print_results(lines, results.model_tables + results.refit_tables)
        print_details(results.model)
    if report:
        from rulewright_engine.pages.html import write_report
        from rulewright_engine.pages.model_page import results_report

        write_report(report, results_report(results, settings, warned))


def _check_numbers(folds: int, jobs: int, time_limit: float | None) -> None:
    if folds == 1:
        raise RulewrightError("--folds is 0, or 2 or more.")
    if jobs == 0:
        raise RulewrightError("--jobs cannot be 0.")
    if time_limit is not None and not time_limit > 0:
        raise RulewrightError("--time-limit is a number of seconds above 0.")


def _caveats(n_planned: int, n_finished: int, settings: dict[str, Any]) -> list[str]:
    """Say what must be read with the cross-validated figures, or why there are none."""
    if not n_planned:
        return ["Too few rows for a cross-validated accuracy."]
    if not n_finished:
        return ["The time limit left no time to cross-validate. Raise it, or run `score` on other rows."]
    caveats = [_PINNED_CAVEAT] if settings.get("pinned") or settings.get("start") else []
    if settings.get("start"):
        caveats.append("Each refit revised them anew, and may have made other changes than this model did.")
    if n_finished < n_planned:
        caveats.append(
            f"The time limit allowed {n_finished} of the {n_planned} tests; the figures rest on those."
        )
    return caveats
