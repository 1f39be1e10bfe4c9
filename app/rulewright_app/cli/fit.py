"""The command `fit`."""

from __future__ import annotations

import contextlib
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from rulewright.errors import RulewrightError, RulewrightWarning, suggest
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

if TYPE_CHECKING:
    from rulewright.data import Dataset, Value
    from rulewright.experiment.fitting import Predictions

_FOR_CLASSES, _FOR_NUMBERS = "rule_list", "scorecard_regressor"
_PINNED_CAVEAT = (
    "The kept rules were the same in every test. If they came from these rows, the figures are too high."
)


@with_reading(COLUMN_OPTIONS | FILE_OPTIONS)
def fit(
    data: DataArgument,
    learner: Annotated[
        str | None,
        typer.Option(
            help=f"See `rulewright plugins`. Default: {_FOR_CLASSES}; for a number, {_FOR_NUMBERS}."
        ),
    ] = None,
    settings: Settings = None,
    positive: Annotated[str | None, typer.Option(help="The class of interest. Default: the rarest.")] = None,
    keep_rules: Annotated[
        Path | None, typer.Option(help="A file of printed rules to keep unchanged.")
    ] = None,
    time_limit: Annotated[
        float | None, typer.Option(help="Seconds for each fit; then the best model so far.")
    ] = None,
    out: Annotated[Path | None, typer.Option(help="Save the model here, as JSON.")] = None,
    report: Annotated[Path | None, typer.Option(help="Write an HTML report here.")] = None,
    folds: Annotated[int, typer.Option(min=0, help="Folds of the cross-validation; 0 skips it.")] = 5,
    jobs: Annotated[int, typer.Option(help="Folds to fit at a time; -1 for one a core.")] = 1,
    *,
    reading: dict[str, Any],
) -> None:
    """Learn rules from a data file, and cross-validate them."""
    import attrs

    from rulewright.experiment.fitting import fit_dataset, learner_kind, learns_rules, predict_dataset
    from rulewright.files import write_text
    from rulewright_app.pages.terminal import new_console, progress_bar
    from rulewright_app.validation import pooled

    refuse_overwriting([out, report], [data, *([keep_rules] if keep_rules else [])])
    if folds == 1 or jobs == 0:
        raise RulewrightError("--folds is 0, or 2 or more." if folds == 1 else "--jobs cannot be 0.")
    model = learner and build_with_settings("learner", learner, settings)
    if out and learner and not learns_rules(model):
        raise RulewrightError(f"The learner {learner!r} gives no rules, so --out cannot save it.")
    if learner:
        kind = "number" if learner_kind(model) == "regressor" else "classes"
    else:
        kind = "auto" if positive is None and _suit_the_regressor(settings) else "classes"
    dataset = load_data(data, {"target_type": kind} | reading)
    if not learner:
        learner = _FOR_CLASSES if dataset.classes else _FOR_NUMBERS
        if not dataset.classes:
            _say(
                f"# The target {dataset.target!r} is a number, so the learner is {learner}; --learner picks another."
            )
        model = build_with_settings("learner", learner, settings)
    label = _class_named(positive, dataset)
    _pass_on(model, learner, label, keep_rules, time_limit)

    with (
        about(data),
        blaming(f"The learner {learner!r}"),
        progress_bar(new_console(stderr=True), "Fitting", None),
    ):
        fitted = fit_dataset(model, dataset)
    if learns_rules(fitted):
        fitted.model_ = attrs.evolve(fitted.model_, reading=dataset.reading)
        label = getattr(fitted.model_.predictor, "positive", None) if label is None else label
    if out:
        fitted.save(out)
    _say(str(fitted))

    tested = _tested(model, learner, dataset, folds, jobs)
    caveats = [_PINNED_CAVEAT] if tested and _parameters(model).get("pinned") else []
    if tested:
        validation = pooled(tested, dataset, label)
        # As comments, so that the whole output loads as a model.
        _say("\n".join(f"# {line}" for line in [*validation.lines(reading.get("weight")), *caveats]))
    elif folds:
        _say("# Too few rows for a cross-validated accuracy.")
    if report:
        from rulewright_app.pages.fit_page import Fit, fit_page

        if not tested:
            validation = pooled([predict_dataset(fitted, dataset)], dataset, label, held_out=False)
        page = Fit(
            model=fitted.model_ if learns_rules(fitted) else None,
            dataset=dataset,
            validation=validation,
            settings={"data": data.name, **reading, "learner": learner, **_parameters(model)},
            caveats=caveats,
            warnings=[*dataset.warnings, *getattr(fitted, "notes", ())],
        )
        write_text(report, fit_page(page))


def _suit_the_regressor(settings: list[str] | None) -> bool:
    from rulewright.registry import installed

    known = installed().find("learner", _FOR_NUMBERS).parameters
    return all(setting.partition("=")[0].strip() in known for setting in settings or ())


def _class_named(positive: str | None, dataset: Dataset) -> Value | None:
    from rulewright.data.frames import match_values

    if positive is None:
        return None
    if not dataset.classes:
        raise RulewrightError(f"--positive names a class, but the target {dataset.target!r} is a number.")
    if (index := match_values([positive], dataset.classes)[0]) is None:
        hint = suggest(positive, map(str, dataset.classes))
        raise RulewrightError(f"--positive {positive}: {dataset.target!r} has no such class. {hint}")
    return dataset.classes[index]


def _pass_on(
    model: Any, learner: str, positive: Value | None, pinned: Path | None, time_limit: float | None
) -> None:
    """A learner without `positive` is only reported on for that class."""
    known = _parameters(model)
    if positive is not None and "positive" in known:
        model.set_params(positive=positive)
    for option, name, value in [
        ("--keep-rules", "pinned", pinned),
        ("--time-limit", "time_limit", time_limit),
    ]:
        if value is not None:
            if name not in known:
                raise RulewrightError(f"The learner {learner!r} does not take {option}.")
            model.set_params(**{name: value})


def _tested(model: Any, learner: str, dataset: Dataset, folds: int, jobs: int) -> list[Predictions]:
    from rulewright.threads import Threads
    from rulewright_app.pages.terminal import new_console, progress_bar
    from rulewright_app.validation import cross_validate

    if not folds:
        return []
    with (
        blaming(f"The learner {learner!r}"),
        warnings.catch_warnings(
            action="ignore", category=RulewrightWarning
        ),  # they are not about the user's model
        Threads(jobs) as threads,
        progress_bar(new_console(stderr=True), "Cross-validating", folds) as advance,
    ):
        return cross_validate(model, dataset, folds, threads, advance)


def _parameters(model: Any) -> dict[str, Any]:
    return dict(model.get_params(deep=False)) if hasattr(model, "get_params") else {}


def _say(text: str) -> None:
    """If nobody reads on, as after `| head`, the files are still wanted."""
    with contextlib.suppress(OSError):
        print(text, flush=True)
