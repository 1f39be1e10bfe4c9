"""Finds the kinds of model that the installed outcome kinds bring."""

from typing import Any

from rulewright.hooks.registry import installed
from rulewright.models.predictor import Predictor


def predictor_types() -> dict[str, type[Predictor]]:
    """Give every installed subclass of `Predictor`, by its name in model files."""
    outcomes = installed().factories("outcome").values()
    return {predictor.kind: predictor for outcome in outcomes for predictor in outcome.predictors}


def predictor_type(kind: str) -> type[Predictor]:
    """Give the subclass of `Predictor` that a model file names."""
    types = predictor_types()
    if kind not in types:
        raise ValueError(f"there is no kind of model {kind!r}")
    return types[kind]


class RuleList:
    """`RuleList(rules, default, classes)` makes the `Predictor` in which the first rule that matches decides.

    Parameters
    ----------
    rules : sequence of Rule
        The rules in order, each with a label.
    default : Rule
        A rule without conditions, for the rows that no other rule covers.
    classes : sequence
        All classes of the target.
    """

    def __new__(cls, *parts: Any) -> Predictor:  # type: ignore[misc]
        if not parts:  # release 1's pickles make an empty one, and fill it in
            return super().__new__(cls)  # type: ignore[return-value]
        rules, default, classes = parts
        return predictor_type("list")(tuple(rules), default, tuple(classes))
