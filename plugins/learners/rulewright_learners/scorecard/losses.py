"""The losses of a sum. For totals f, a row loses its weight times `potential(f)`, less its amount times f."""

from abc import ABC, abstractmethod
from typing import ClassVar

import attrs
import numpy as np
from scipy.special import expit

from rulewright.data import Floats, Integers
from rulewright.losses import means_of
from rulewright.search import Examples


@attrs.frozen(eq=False)
class Loss(ABC):
    """Each row has a weight, and an amount for one of the `n_totals` totals, namely `totals[row]`."""

    #: A coefficient costs this times sqrt(1 + its square). A plain square would reward splitting a rule in two.
    prior: ClassVar[float] = 1.0

    weights: Floats
    amounts: Floats
    totals: Integers
    n_totals: int = 1

    @abstractmethod
    def potential(self, scores: Floats) -> Floats: ...

    @abstractmethod
    def means(self, scores: Floats) -> Floats: ...

    def variances(self, means: Floats) -> Floats:
        return np.maximum(means * (1 - means), 1e-9)

    def nats(self, loss: float) -> float:
        """As a negative log likelihood."""
        return loss

    def dispersion(self, loss: float) -> float:
        """The loss that is worth one nat."""
        return 1.0


class Logistic(Loss):
    @classmethod
    def of(cls, examples: Examples, positive: int) -> Loss:
        weights = _weights(examples)
        return cls(weights, weights * (examples.labels == positive), np.zeros(len(examples), np.int64))

    def potential(self, scores: Floats) -> Floats:
        return np.asarray(np.logaddexp(0, scores[:, 0]))

    def means(self, scores: Floats) -> Floats:
        return np.asarray(expit(scores))


class Softmax(Loss):
    prior = 0.4  # a rule pays it for each class

    @classmethod
    def of(cls, examples: Examples) -> Loss:
        return cls(
            _weights(examples), _weights(examples), examples.labels.astype(np.int64), examples.n_classes
        )

    def potential(self, scores: Floats) -> Floats:
        highest = scores.max(axis=1)
        return np.asarray(highest + np.log(np.exp(scores - highest[:, None]).sum(axis=1)))

    def means(self, scores: Floats) -> Floats:
        return means_of("softmax", scores)


@attrs.frozen(eq=False)
class Squared(Loss):
    """For a target that was scaled to a variance of about 1. `squares` is its weighted mean square."""

    prior: ClassVar[float] = 1e-6
    # Rules are not added to explain less than this share of the variance.
    _floor: ClassVar[float] = 1e-6

    squares: float = 1.0
    total_weight: float = 1.0

    @classmethod
    def of(cls, examples: Examples, centre: float, spread: float) -> Loss:
        weights, values = _weights(examples), examples.labels / spread - centre / spread
        squares = float(np.average(values**2, weights=weights))
        return cls(
            weights, weights * values, np.zeros(len(examples), np.int64), 1, squares, examples.total_weight
        )

    def potential(self, scores: Floats) -> Floats:
        return scores[:, 0] ** 2 / 2

    def means(self, scores: Floats) -> Floats:
        return scores

    def variances(self, means: Floats) -> Floats:
        return np.ones_like(means)

    def nats(self, loss: float) -> float:
        return float(self.total_weight / 2 * np.log(self.dispersion(loss)))

    def dispersion(self, loss: float) -> float:
        return max(self.squares + 2 * loss / self.total_weight, 0) + self._floor


def _weights(examples: Examples) -> Floats:
    return np.ones(len(examples)) if examples.weights is None else examples.weights
