"""Which learner `fit` uses, and what its flags mean to that learner."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from rulewright.errors import DataError, RulewrightError
from rulewright_app.cli.options import setting_names

if TYPE_CHECKING:
    from rulewright.data import Dataset, Value

FOR_CLASSES = "rule_list"
FOR_NUMBERS = "scorecard_regressor"
FOR_START_RULES = "rule_set"


def target_type(
    estimator: Any, reading: dict[str, Any], settings: list[str] | None, positive: str | None
) -> str:
    """Say how to read the target. The data decides, unless the learner, a flag or a setting does."""
    from rulewright.hooks.registry import installed
    from rulewright_engine.evaluation.fitting import target_type_for

    if implied := target_type_for(estimator, reading):
        return implied
    suit_numbers = set(setting_names(settings)) <= installed().find("learner", FOR_NUMBERS).parameters.keys()
    return "auto" if positive is None and suit_numbers else "classes"


def refuse_many_classes(dataset: Dataset) -> None:
    """Refuse a target of too many classes, for any learner: scikit-learn's would run out of memory."""
    from rulewright.estimator.classifiers import MAX_CLASSES

    if len(dataset.classes) > MAX_CLASSES:
        raise DataError(
            f"the target {dataset.target!r} has {len(dataset.classes):,} classes, more than the limit of "
            f"{MAX_CLASSES:,}. For a number, such as a price, set --learner {FOR_NUMBERS}."
        )


def positive_class(positive: str | None, classes: tuple[Value, ...]) -> Value | None:
    """Give the class that `--positive` names, if it was given."""
    from rulewright.data.targets import class_index

    if positive is None:
        return None
    if not classes:
        raise RulewrightError("--positive names a class, but the target is a number.")
    return classes[class_index(positive, classes, "--positive")]


def pass_on(estimator: Any, learner: str, positive: Value | None, flags: dict[str, tuple[str, Any]]) -> None:
    """Set the learner's parameters. `flags` has, for each flag, the parameter that it sets and its value.

    A learner without the parameter `positive` is only reported on for that class.
    """
    known = parameters(estimator)
    if positive is not None and "positive" in known:
        estimator.set_params(positive=positive)
    for flag, (name, value) in flags.items():
        if value is not None:
            if name not in known:
                raise RulewrightError(f"The learner {learner!r} does not take {flag}.")
            estimator.set_params(**{name: value})


def parameters(estimator: Any) -> dict[str, Any]:
    """Give the learner's parameters, if it tells them."""
    return dict(estimator.get_params(deep=False)) if hasattr(estimator, "get_params") else {}
