"""Which learner `fit` uses, and what its flags mean to that learner."""

from __future__ import annotations

import inspect
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rulewright.errors import DataError, RulewrightError

if TYPE_CHECKING:
    from rulewright.data import Dataset, Value

FOR_CLASSES, FOR_NUMBERS, FOR_TIMES, FOR_ALERTS = (
    "rule_list",
    "scorecard_regressor",
    "scorecard_survival",
    "rule_set",
)


def by_flags(reading: dict[str, Any], start_rules: Path | None) -> str | None:
    """The learner that the flags call for, whatever the target holds."""
    if reading.get("event"):
        return FOR_TIMES
    return FOR_ALERTS if start_rules or reading.get("amount") else None


def by_target(dataset: Dataset, settings: list[str]) -> tuple[str, list[str], str | None]:
    """The learner, its settings, and a sentence that explains the choice."""
    from rulewright.data.targets import are_counts

    if dataset.classes:
        return FOR_CLASSES, settings, None
    start = f"The target {dataset.target!r} is"
    is_count = dataset.inputs.get("exposure") is not None or are_counts(dataset.labels)
    if is_count and not any(setting.partition("=")[0].strip() == "loss" for setting in settings):
        choice = f"{start} taken as a count: {FOR_NUMBERS} with loss=poisson. For classes, set --learner {FOR_CLASSES}."
        return FOR_NUMBERS, ["loss=poisson", *settings], choice
    return (
        FOR_NUMBERS,
        settings,
        f"{start} a number, so the learner is {FOR_NUMBERS}; --learner picks another.",
    )


def target_type(estimator: Any, settings: list[str] | None, positive: str | None) -> str:
    """With no learner named, the target decides, unless a flag or a setting makes sense only for classes."""
    from rulewright.experiment.fitting import learner_kind
    from rulewright.hooks.registry import installed

    if estimator is not None:
        takes_times = "events" in inspect.signature(estimator.fit).parameters
        return "number" if takes_times or learner_kind(estimator) == "regressor" else "classes"
    known = installed().find("learner", FOR_NUMBERS).parameters
    suit_numbers = all(setting.partition("=")[0].strip() in known for setting in settings or ())
    return "auto" if positive is None and suit_numbers else "classes"


def refuse_many_classes(dataset: Dataset) -> None:
    """For any learner: scikit-learn's would run out of memory."""
    from rulewright.estimator.classifiers import MAX_CLASSES

    if len(dataset.classes) > MAX_CLASSES:
        raise DataError(
            f"the target {dataset.target!r} has {len(dataset.classes):,} classes, more than the limit of "
            f"{MAX_CLASSES:,}. For a number, such as a price, set --learner {FOR_NUMBERS}."
        )


def positive_class(positive: str | None, classes: tuple[Value, ...]) -> Value | None:
    from rulewright.data.targets import class_index

    if positive is not None and not classes:
        raise RulewrightError("--positive names a class, but the target is a number.")
    return None if positive is None else classes[class_index(positive, classes, "--positive")]


def pass_on(
    estimator: Any,
    learner: str,
    positive: Value | None,
    pinned: Path | None,
    start: Path | None,
    time_limit: float | None,
) -> None:
    """A learner without `positive` is only reported on for that class."""
    known = parameters(estimator)
    if positive is not None and "positive" in known:
        estimator.set_params(positive=positive)
    for flag, name, value in [
        ("--keep-rules", "pinned", pinned),
        ("--start-rules", "start", start),
        ("--time-limit", "time_limit", time_limit),
    ]:
        if value is not None:
            if name not in known:
                raise RulewrightError(f"The learner {learner!r} does not take {flag}.")
            estimator.set_params(**{name: value})


def ways_to_flag(estimator: Any, rare: Value) -> list[str]:
    """Advice for a class that is too rare to be the likelier one anywhere."""
    from rulewright.literals import value_text

    if parameters(estimator).get("class_weight", True) is not None:
        return []
    return [
        f"No test row was predicted to be {value_text(rare)}. To rank rows, use `predict --proba`. To flag some, fit",
        "with --set class_weight=balanced, or with --learner rule_set.",
    ]


def parameters(estimator: Any) -> dict[str, Any]:
    return dict(estimator.get_params(deep=False)) if hasattr(estimator, "get_params") else {}
