"""An ensemble in a model file."""

from typing import Annotated, Any

import numpy as np
import pandas as pd
import pydantic
from annotated_types import Ge, Le

from rulewright.data import Floats, Value
from rulewright.models.storage import condition_types, dump_condition, restore_condition
from rulewright.parameters import NonNegative, OpenShare, Share
from rulewright.schema import Stored
from rulewright_learners.random_rules.ensemble import Ensemble

CURVE_COLUMNS = ["rules", "loss", "accuracy"]

# Far above any learned vote, and low enough that no sum of votes overflows.
_MAX_VOTE = 10**12
_MAX_CONDITIONS = 64

_Index = Annotated[int, Ge(0), Le(10**12)]


class _StoredRule(Stored):
    conditions: list[_Index] = pydantic.Field(min_length=1, max_length=_MAX_CONDITIONS)
    label: Value
    vote: Annotated[int, Ge(1), Le(_MAX_VOTE)]
    counts: list[NonNegative]
    expected_precision: OpenShare


class _StoredPoint(Stored):
    rules: _Index
    loss: NonNegative
    accuracy: Share


class _StoredEnsemble(Stored):
    base: list[Annotated[int, Ge(-_MAX_VOTE), Le(_MAX_VOTE)]]
    conditions: list[dict[str, Any]]
    rules: list[_StoredRule]
    importances: list[Share]
    learning_curve: list[_StoredPoint]


def dump(
    ensemble: Ensemble, importances: Floats, curve: pd.DataFrame, classes: tuple[Value, ...]
) -> dict[str, Any]:
    fields = (ensemble.bodies, ensemble.labels, ensemble.votes, ensemble.counts, ensemble.expected)
    return {
        "base": ensemble.base.tolist(),
        "conditions": [dump_condition(condition) for condition in ensemble.conditions],
        "rules": [
            {
                "conditions": [index for index in body if index >= 0],
                "label": classes[label],
                "vote": vote,
                "counts": counts,
                "expected_precision": expected,
            }
            for body, label, vote, counts, expected in zip(*(field.tolist() for field in fields), strict=True)
        ],
        "importances": importances.tolist(),
        "learning_curve": curve.to_dict("records"),
    }


def restore(
    stored: dict[str, Any], classes: tuple[Value, ...], n_attributes: int
) -> tuple[Ensemble, Floats, pd.DataFrame]:
    """The reverse of `dump`. Raises a ValueError on damaged data."""
    checked, types = _StoredEnsemble.model_validate(stored), condition_types()
    if len(checked.base) != len(classes):
        raise ValueError("base does not fit the listed classes")
    if len(checked.importances) != n_attributes:
        raise ValueError("importances does not fit the listed attributes")
    rules, places = checked.rules, {label: place for place, label in enumerate(classes)}
    bodies = np.full((len(rules), max((len(rule.conditions) for rule in rules), default=1)), -1)
    for index, rule in enumerate(rules):
        if rule.label not in places or len(rule.counts) != len(classes):
            raise ValueError(f"rule {index} does not fit the listed classes")
        if max(rule.conditions) >= len(checked.conditions):
            raise ValueError(f"rule {index} names condition {max(rule.conditions)}, which is not listed")
        bodies[index, : len(rule.conditions)] = rule.conditions
    ensemble = Ensemble(
        tuple(restore_condition(condition, types) for condition in checked.conditions),
        bodies,
        np.array([places[rule.label] for rule in rules], dtype=np.int64),
        np.array([rule.vote for rule in rules], dtype=np.int64),
        np.array([rule.counts for rule in rules], dtype=np.float64).reshape(len(rules), len(classes)),
        np.array([rule.expected_precision for rule in rules], dtype=np.float64),
        np.array(checked.base, dtype=np.int64),
    )
    curve = pd.DataFrame([point.model_dump() for point in checked.learning_curve], columns=CURVE_COLUMNS)
    return ensemble, np.array(checked.importances, dtype=np.float64), curve
