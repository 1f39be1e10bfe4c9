"""Fits the effects of a sum's rules anew, all together and with a free overall level.

A rule's mean moves with that level and with the other rules. Its effect does not.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from rulewright.components import build
from rulewright.data import Floats, Mask, Table
from rulewright.data.targets import read_numbers
from rulewright.losses import Targets
from rulewright.models import Predictor
from rulewright.outcomes import Observed, exposure_of

#: The gradient of a log-likelihood by the coefficients, and the information on them.
Derivatives = tuple[Floats, Floats]

# The stated effects count as half a row or event. That keeps an effect finite where a rule's rows have no event.
_PRIOR_INFORMATION = 0.5
# The rows say nothing of an effect if its variance is still this share of the prior's. Twin rules keep a half.
_UNKNOWN_SHARE = 0.4
_MAX_NEWTON_STEPS = 50
# A fit ends with a step that gains less than this, in the units of the loss.
_TOLERANCE = 0.1
_ROWS_A_BLOCK = 4096


class RuleEffects(NamedTuple):
    """Each rule's effect on the scale of the link, as stated and as fitted to new rows.

    Attributes
    ----------
    stated, refitted : ndarray
        The two effects. The second is NaN where the rows cannot tell it.
    inflation : ndarray
        How many times as large the variance of the effect is as that of the rule's mean.
    predicted_mean, observed_mean : float
        The model's mean prediction for all the rows, and their mean target, for one unit of any exposure.
    """

    stated: Floats
    refitted: Floats
    inflation: Floats
    predicted_mean: float
    observed_mean: float


def fit_effects(
    matches: Mask, stated: Floats, derivatives: Callable[[Floats], Derivatives], max_step: float
) -> tuple[Floats, Floats, Floats]:
    """Maximise a likelihood by Newton's method, from the stated effects.

    Parameters
    ----------
    matches : ndarray of bool of shape (n_effects, n_rows)
        The rows to whose score each effect is added.
    stated : ndarray of shape (n_effects,)
        The model's effects, on the scale of the link.
    derivatives : callable
        It gives those of the log-likelihood, from each row's score.
    max_step : float
        No step changes an effect by more than this.

    Returns
    -------
    effects, variances : ndarray of shape (n_effects,)
        An effect is NaN if the rows cannot tell it, as when its rule matches all of them or none.
    information : ndarray of shape (n_effects,)
        What the rows would tell of each effect if the others were known.
    """
    effects = stated
    for _ in range(_MAX_NEWTON_STEPS):
        gradient, information = derivatives(np.einsum("r,rn->n", effects, matches))
        gradient = gradient - _PRIOR_INFORMATION * (effects - stated)
        covariance = np.linalg.inv(information + _PRIOR_INFORMATION * np.eye(len(stated)))
        step = covariance @ gradient
        effects = effects + step / max(1, np.abs(step).max(initial=0) / max_step)
        if step @ gradient < _TOLERANCE:
            break
    variances = covariance.diagonal().astype(np.float64)
    is_known = variances * _PRIOR_INFORMATION < _UNKNOWN_SHARE
    return np.where(is_known, effects, np.nan), variances, information.diagonal()


def regression_effects(
    predictor: Predictor, stated: Floats, loss_name: str, table: Table, observed: Observed
) -> RuleEffects | None:
    """Fit a start and the rules' effects, which are `stated` in that order. Gives None if no row has a target."""
    values = read_numbers(observed.y, len(table))
    exposure = exposure_of(observed.inputs)
    exposure = np.ones(len(table)) if exposure is None else exposure
    weights = observed.effective_weights * exposure
    known = ~np.isnan(values) & (weights > 0)
    if not known.any():
        return None
    table = table.take(known)
    targets = Targets((values[known] / exposure[known])[:, None], weights[known])
    design = np.vstack([np.ones(len(table), dtype=bool), predictor.bodies.mask(table)])
    loss = build("loss", loss_name)

    def derivatives(scores: Floats) -> Derivatives:
        gradients, curvatures = loss.derivatives(targets, scores[:, None])
        return -np.einsum("rn,n->r", design, gradients[:, 0]), cross_products(design, curvatures[:, 0])

    effects, variances, information = fit_effects(
        design, stated, derivatives, np.inf if loss.link == "identity" else 1
    )
    means = np.average([predictor.predict(table), targets.values[:, 0]], axis=1, weights=targets.weights)
    return RuleEffects(stated[1:], effects[1:], (variances * information)[1:], *means.tolist())


def cross_products(matches: Mask, by_row: Floats) -> Floats:
    """Sum a number over the rows that each pair of rules shares, with no whole copy of `matches` as floats."""
    sums = np.zeros((len(matches), len(matches)))
    for first in range(0, len(by_row), _ROWS_A_BLOCK):
        rows = slice(first, first + _ROWS_A_BLOCK)
        block = matches[:, rows].astype(np.float64)
        sums += (block * by_row[rows]) @ block.T
    return sums
