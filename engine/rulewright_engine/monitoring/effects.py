"""Fits the effects of a sum's rules anew, all together and with a free overall level.

A rule's mean moves with that level and with the other rules. Its effect does not.
"""

from collections.abc import Callable

import attrs
import numpy as np

from rulewright.components import build
from rulewright.data import Floats, Mask, Table
from rulewright.losses import Targets
from rulewright.models import Predictor
from rulewright.outcomes import RuleComparison
from rulewright_engine.monitoring.significance import TOO_FEW_ROWS
from rulewright_engine.reporting.words import amount
from rulewright_engine.scorecards.base import Scorecard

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
# A rule whose mean holds has decayed all the same if it has lost this share of its effect, beyond chance.
# Points that a person wrote may always have been rough, so less is no alarm.
_LOST_SHARE = 0.75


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


def with_effects(
    comparison: RuleComparison,
    by_chance: Floats,
    card: Predictor,
    table: Table,
    targets: Targets,
) -> RuleComparison:
    """Add each rule's refitted effect to a comparison of means, and call it decayed if that effect is lost.

    Parameters
    ----------
    comparison : RuleComparison
        What was found of the rules' means.
    by_chance : ndarray of shape (n_rules,)
        How far each of those may move by chance, on the scale of the link.
    card : Predictor
        The rules. Nothing is added unless they are a scorecard that has `stated_effects`.
    table, targets : Table, Targets
        The new rows, and their targets for one unit of any exposure. A row without a target has no weight.
    """
    effects = card.stated_effects() if isinstance(card, Scorecard) else None
    if effects is None or not targets.weights.any():
        return comparison
    loss_name, stated = effects
    design = np.vstack([np.ones(len(table), dtype=bool), card.bodies.mask(table)])
    loss = build("loss", loss_name)
    are_factors = loss.link != "identity"

    def derivatives(scores: Floats) -> Derivatives:
        gradients, curvatures = loss.derivatives(targets, scores[:, None])
        return -np.einsum("rn,n->r", design, gradients[:, 0]), cross_products(design, curvatures[:, 0])

    refitted, variances, information = fit_effects(design, stated, derivatives, 1 if are_factors else np.inf)
    # An effect is less sure than its rule's mean, since the start and the other rules are fitted too.
    margins = np.sqrt(variances * information)[1:] * by_chance
    lost = (np.sign(stated) * (stated - refitted))[1:]
    is_lost = (lost > np.maximum(margins, _LOST_SHARE * np.abs(stated[1:]))) & (
        comparison.rows >= TOO_FEW_ROWS
    )

    name = "factor" if are_factors else "effect"
    both = np.array([stated, refitted])[:, 1:]
    observed, predicted = np.average([targets.values[:, 0], card.scores(table)], 1, targets.weights)
    figure = "risk" if card.classes else card.statistic.removeprefix("expected_")
    return attrs.evolve(
        comparison,
        decayed=comparison.decayed | is_lost,
        reasons=np.where(comparison.decayed, comparison.reasons, f"{name} is lost"),
        amounts=dict(zip([name, f"refitted_{name}"], np.exp(both) if are_factors else both, strict=True)),
        summary=f"Over all rows, the {figure} is {amount(observed)} where the model predicts {amount(predicted)}. "
        f"A rule's refitted {name} is free of that level, and of the other rules.",
    )


def cross_products(matches: Mask, by_row: Floats) -> Floats:
    """Sum a number over the rows that each pair of rules shares, with no whole copy of `matches` as floats."""
    sums = np.zeros((len(matches), len(matches)))
    for first in range(0, len(by_row), _ROWS_A_BLOCK):
        rows = slice(first, first + _ROWS_A_BLOCK)
        block = matches[:, rows].astype(np.float64)
        sums += (block * by_row[rows]) @ block.T
    return sums
