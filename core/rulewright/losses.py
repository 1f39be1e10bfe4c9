"""The base of loss plugins, and the links between a model's scores and what it predicts."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import ClassVar, Literal, NamedTuple

import numpy as np

from rulewright.data import Floats
from rulewright.data.targets import refuse_rows as refuse_rows

#: How a mean becomes a score: as it is, as its log, as its log-odds, or as the log of each class's share.
LinkName = Literal["identity", "log", "logit", "softmax"]

# Scores are clipped to this size before `exp`, which keeps the means finite.
_MAX_EXPONENT = 50.0
# To keep scores finite, a probability stays this far from 0 and 1, and a rate above this share of the highest.
_MIN_PROBABILITY = 1e-9
_MIN_RATE_SHARE = 1e-12


class Targets(NamedTuple):
    """What a model's scores are fitted to.

    Attributes
    ----------
    values : ndarray of shape (n_rows, n_scores)
        A number, a rate, or the share of each class. With two classes there is one column, for the positive
        one. For a time to an event, it says whether the event was seen. Under the link "identity", a fit standardises
        the number: it is less its median, over its standard deviation, and with extreme outliers clipped. Only
        `Loss.check` sees it as it was given.
    weights : ndarray of shape (n_rows,)
        The rows' weights, already multiplied by any exposure.
    durations : ndarray of shape (n_rows,) or None
        For a time to an event, when each row ended.
    """

    values: Floats
    weights: Floats
    durations: Floats | None = None

    @classmethod
    def per_unit(cls, numbers: Floats, weights: Floats, exposure: Floats | None) -> Targets:
        """Make the targets for a number, which is taken for one unit of any exposure.

        Parameters
        ----------
        numbers, weights : ndarray of shape (n_rows,)
            Each row's target and weight.
        exposure : ndarray of shape (n_rows,) or None
            How long each row was observed.

        Returns
        -------
        Targets
            The rates, weighted by the exposure too.
        """
        if exposure is None:
            return cls(numbers[:, None], weights)
        rates = numbers / np.where(exposure > 0, exposure, 1)
        return cls(rates[:, None], weights * exposure)

    def take(self, rows: np.ndarray | slice) -> Targets:
        """Select some rows.

        Parameters
        ----------
        rows : ndarray or slice
            Indices, a Boolean mask or a slice.

        Returns
        -------
        Targets
            The targets of these rows.
        """
        durations = None if self.durations is None else self.durations[rows]
        return Targets(self.values[rows], self.weights[rows], durations)


class Loss(ABC):
    """What a sum of rules minimises.

    A subclass must provide `value` and `derivatives`, which see all rows at once. It may also set the attributes
    below, and override `check` and `by_row`.

    Attributes
    ----------
    link : {"identity", "log", "logit", "softmax"}, default="identity"
        How a predicted mean becomes a score. With "log" the rules multiply, as in a tariff.
    is_likelihood : bool, default=False
        Whether `value` is a negative log-likelihood as it stands. If not, the noise is measured on the rows.
    power : float, default=1
        For the link "log": the power of the mean by which the variance grows, 1 for Poisson and 2 for gamma.
    """

    link: ClassVar[LinkName] = "identity"
    is_likelihood: ClassVar[bool] = False
    power: float = 1

    @abstractmethod
    def value(self, targets: Targets, scores: Floats) -> float:
        """Compute the loss. Terms that no score changes may be left out.

        Parameters
        ----------
        targets : Targets
            The rows' values and weights.
        scores : ndarray of shape (n_rows, n_scores)
            The model's sum for each row, before the inverse of the link.

        Returns
        -------
        float
            The sum over the rows, each multiplied by its weight.
        """

    @abstractmethod
    def derivatives(self, targets: Targets, scores: Floats) -> tuple[Floats, Floats]:
        """Differentiate `value` by each score.

        Parameters
        ----------
        targets : Targets
            The rows' values and weights.
        scores : ndarray of shape (n_rows, n_scores)
            The model's sum for each row, before the inverse of the link.

        Returns
        -------
        gradients : ndarray of shape (n_rows, n_scores)
            The first derivatives, which include the rows' weights.
        curvatures : ndarray of shape (n_rows, n_scores)
            The second derivatives, or an approximation of them, with the weights too. They must be above zero.
        """

    def check(self, targets: Targets) -> None:  # noqa: B027
        """Refuse targets that this loss cannot take. By default it takes any.

        Parameters
        ----------
        targets : Targets
            The targets of the training set.

        Raises
        ------
        DataError
            It should name the first wrong row, as `refuse_rows` does.
        """

    def by_row(self, targets: Targets, scores: Floats) -> tuple[Loss, Targets]:
        """Approximate this loss by one that is a sum of independent rows.

        Only a loss that couples its rows, as Cox's does, needs to override this.

        Parameters
        ----------
        targets : Targets
            The rows' values and weights.
        scores : ndarray of shape (n_rows, n_scores)
            The scores at which the approximation must have the same gradient as this loss.

        Returns
        -------
        loss : Loss
            A loss whose rows do not depend on one another.
        targets : Targets
            The targets for that loss.
        """
        return self, targets


def means_of(link: LinkName, scores: Floats) -> Floats:
    """Apply the inverse of a link.

    Parameters
    ----------
    link : str
        The name of the link.
    scores : ndarray
        A model's sums. For "softmax", the last axis is the class.

    Returns
    -------
    ndarray
        The predicted numbers, rates or probabilities, in the shape of `scores`.
    """
    if link == "identity":
        return scores
    if link == "softmax":
        odds = np.exp(scores - scores.max(axis=-1, keepdims=True))
        return np.asarray(odds / odds.sum(axis=-1, keepdims=True))
    odds = np.exp(np.clip(scores, -_MAX_EXPONENT, _MAX_EXPONENT))
    return np.asarray(odds / (1 + odds) if link == "logit" else odds)


def scores_of(link: LinkName, means: Floats) -> Floats:
    """Apply a link.

    Parameters
    ----------
    link : str
        The name of the link.
    means : ndarray
        Numbers, rates or probabilities.

    Returns
    -------
    ndarray
        Their scores. A mean at the end of its range, such as a rate of 0, gets a finite one.
    """
    if link == "identity":
        return means
    if link == "logit":
        shares = np.clip(means, _MIN_PROBABILITY, 1 - _MIN_PROBABILITY)
        return np.asarray(np.log(shares / (1 - shares)))
    highest = np.max(means, initial=0) or 1
    return np.asarray(np.log(np.maximum(means, _MIN_RATE_SHARE * highest)))
