"""The base of loss plugins, and the links between a model's scores and what it predicts."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import ClassVar, Literal, NamedTuple

import numpy as np

from rulewright.data import Floats, Mask
from rulewright.errors import RowError

LinkName = Literal["identity", "log", "logit", "softmax"]

_MAX_EXPONENT = 50.0


class Targets(NamedTuple):
    """What scores are fitted to. `values[row, k]` is a number, a rate, or the share of a class.

    `weights[row]` already holds any exposure. For a time to an event, `values` says whether the event was
    seen, and `durations` when the row ended.
    """

    values: Floats
    weights: Floats
    durations: Floats | None = None

    def take(self, rows: np.ndarray | slice) -> Targets:
        return Targets(*(None if own is None else own[rows] for own in self))  # type: ignore[arg-type]


class Loss(ABC):
    """What a sum of rules minimises. It sees all rows at once: `scores[row, k]` has the shape of the values."""

    link: ClassVar[LinkName] = "identity"
    #: Whether the value is a negative log-likelihood as it stands. If not, the noise is measured on the rows.
    is_likelihood: ClassVar[bool] = False
    #: Whether `value` is linear in the targets' values, so that rows with one score can be fitted as their mean.
    pools: ClassVar[bool] = False
    #: For the link "log": the power of the mean by which the variance grows.
    power: ClassVar[int] = 1

    @abstractmethod
    def value(self, targets: Targets, scores: Floats) -> float:
        """The weighted sum over the rows."""

    @abstractmethod
    def derivatives(self, targets: Targets, scores: Floats) -> tuple[Floats, Floats]:
        """The gradient of `value` by each score, and the curvature, which must be above zero."""

    def check(self, targets: Targets) -> None:  # noqa: B027
        """Raises a `DataError` that names the first row whose value this loss cannot take."""

    def by_row(self, targets: Targets, scores: Floats) -> tuple[Loss, Targets]:
        """A loss and targets whose rows do not depend on one another, with the same gradient at `scores`."""
        return self, targets


def refuse_rows(wrong: Mask, complaint: str) -> None:
    """For `Loss.check`. The complaint is followed by the row."""
    if wrong.any():
        raise RowError(complaint, int(wrong.argmax()), int(wrong.sum()))


def means_of(link: LinkName, scores: Floats) -> Floats:
    """The inverse of the link."""
    if link == "identity":
        return scores
    if link == "softmax":
        odds = np.exp(scores - scores.max(axis=-1, keepdims=True))
        return np.asarray(odds / odds.sum(axis=-1, keepdims=True))
    odds = np.exp(np.clip(scores, -_MAX_EXPONENT, _MAX_EXPONENT))
    return np.asarray(odds / (1 + odds) if link == "logit" else odds)


def scores_of(link: LinkName, means: Floats) -> Floats:
    """The link. A mean at the end of its range gets a finite score."""
    if link == "identity":
        return means
    if link == "logit":
        shares = np.clip(means, 1e-9, 1 - 1e-9)
        return np.asarray(np.log(shares / (1 - shares)))
    return np.asarray(np.log(np.maximum(means, 1e-12 * (np.max(means, initial=0) or 1))))
