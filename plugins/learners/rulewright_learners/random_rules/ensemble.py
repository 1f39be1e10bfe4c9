"""The ensemble as release 1's pickles hold it."""

from typing import Any

from rulewright import models
from rulewright.data.values import plain_value
from rulewright.models.matching import Bodies


class Ensemble:
    """Only takes the pickled fields."""


def from_release_1(state: dict[str, Any]) -> models.Ensemble:
    """Takes the parts of the model out of an estimator's pickled attributes."""
    old = state.pop("_ensemble")
    return models.Ensemble(
        Bodies(old.conditions, old.bodies),
        old.labels,
        old.votes,
        old.counts,
        old.expected,
        old.base,
        tuple(map(plain_value, state["classes_"])),
        tuple(state.pop("feature_importances_").tolist()),
        tuple(state.pop("learning_curve_").itertuples(index=False, name=None)),
    )
