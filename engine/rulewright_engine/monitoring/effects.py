"""Fits the effects of a sum's rules anew, all together and with a free overall level.

A rule's mean moves with that level and with the other rules. Its effect does not.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import attrs
import numpy as np

from rulewright.components import build
from rulewright.data import Floats, Integers, Table
from rulewright.losses import Loss, Targets, scores_of
from rulewright.models import Predictor
from rulewright.outcomes import RuleComparison
from rulewright.precision import GAUSSIAN, Estimates
from rulewright_engine.monitoring.significance import TOO_FEW_ROWS
from rulewright_engine.reporting.words import amount
from rulewright_engine.scorecards.base import LinkScale, Scorecard

#: The gradient of a log-likelihood by the coefficients, and the information on them.
Derivatives = tuple[Floats, Floats]

# The stated effects count as half a row or event. That keeps an effect finite where a rule's rows have no event.
_PRIOR_INFORMATION = 0.5
# The rows say nothing of an effect if its variance is still this share of the prior's. Twin rules keep a half.
_UNKNOWN_SHARE = 0.4
# A base level is certain. This variance leaves its factor exactly 1.
_VARIANCE_OF_BASE = 1e-40
_MAX_NEWTON_STEPS = 50
# A fit ends with a step that gains less than this, in the units of the loss.
_TOLERANCE = 0.1
_ROWS_A_BLOCK = 4096
# A rule whose mean holds has decayed all the same if it has lost this share of its effect, beyond chance.
# Points that a person wrote may always have been rough, so less is no alarm.
_LOST_SHARE = 0.75


def stated_effects(card: Scorecard) -> Floats:
    """Give each rule's effect on the scale of the link: that of its points, or of one step if it has a slope."""
    scale = card.link_scale()
    assert scale
    effects: Floats = scale.point * np.array(
        [card.whole_points((rule.slope or rule).points)[0] for rule in card.rules]
    )
    return effects


def measure_effects(
    card: Scorecard,
    table: Table,
    derivatives: Callable[[Floats, Floats], Derivatives],
    has_start: bool = True,
) -> Estimates:
    """Maximise a likelihood by Newton's method, from the stated effects.

    Parameters
    ----------
    card : Scorecard
        The rules, which must have a `link_scale`.
    table : Table
        The rows.
    derivatives : callable
        It gives those of the log-likelihood, from `design[coefficient, row]` and each row's score.
    has_start : bool, default=True
        Whether to fit an overall level.

    Returns
    -------
    Estimates
        What the rows say of `stated_effects`. A bin without points is the base level, whose effect is exactly 0.
        An effect is NaN if the rows cannot tell it, as when its rule matches all of them or none.
    """
    scale = card.link_scale()
    assert scale
    design, stated, coefficient_of_rule = _as_regression(card, scale, table, has_start)
    effects = stated
    max_step = np.inf if build("loss", scale.loss).link == "identity" else 1
    for _ in range(_MAX_NEWTON_STEPS):
        gradient, information = derivatives(design, np.einsum("r,rn->n", effects, design))
        gradient = gradient - _PRIOR_INFORMATION * (effects - stated)
        covariance = np.linalg.inv(information + _PRIOR_INFORMATION * np.eye(len(stated)))
        step = covariance @ gradient
        effects = effects + step / max(1, np.abs(step).max(initial=0) / max_step)
        if step @ gradient < _TOLERANCE:
            break
    variances = covariance.diagonal()
    effects = np.where(variances * _PRIOR_INFORMATION < _UNKNOWN_SHARE, effects, np.nan)
    n_steps = np.array([rule.slope.n_steps if rule.slope else 1 for rule in card.rules])
    effects = np.append(effects, 0)[coefficient_of_rule] / n_steps
    variances = np.append(variances, _VARIANCE_OF_BASE)[coefficient_of_rule] / n_steps**2
    return Estimates(GAUSSIAN, effects, 1 / variances)


def _as_regression(
    card: Scorecard, scale: LinkScale, table: Table, has_start: bool
) -> tuple[Floats, Floats, Integers]:
    """Give `design[coefficient, row]`, the stated coefficients, and the index of each rule's (-1 if it has none)."""
    features: list[Any] = []
    coefficients = []
    if has_start:
        features.append(np.ones(len(table), dtype=bool))
        coefficients.append(scale.start)
    coefficient_of_rule = np.full(len(card.rules), -1)
    for index, (rule, matches) in enumerate(zip(card.rules, card.bodies.mask(table), strict=True)):
        points = card.possible_points(rule)[:, 0]
        parts = [(matches, points[0])] if points[0] else []
        if rule.slope:  # its coefficient is its whole rise, which is of the size of the others
            share_of_rise = matches * rule.slope.steps(table) / rule.slope.n_steps
            parts.append((share_of_rise.astype(np.float32), points[-1] - points[0]))
        for feature, whole_points in parts:
            coefficient_of_rule[index] = len(features)
            features.append(feature)
            coefficients.append(scale.point * whole_points)
    return np.reshape(features, (-1, len(table))), np.array(coefficients, np.float64), coefficient_of_rule


def loss_derivatives(loss: Loss, targets: Targets, design: Floats, scores: Floats) -> Derivatives:
    """Give what `measure_effects` needs, for a loss whose rows do not depend on one another."""
    gradients, curvatures = loss.derivatives(targets, scores[:, None])
    return -np.einsum("rn,n->r", design, gradients[:, 0]), cross_products(design, curvatures[:, 0])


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
        The rules. Nothing is added unless they are a scorecard that has a `link_scale`.
    table, targets : Table, Targets
        The new rows, and their targets for one unit of any exposure. A row without a target has no weight.
    """
    if not (isinstance(card, Scorecard) and (scale := card.link_scale()) and targets.weights.any()):
        return comparison
    loss = build("loss", scale.loss)
    stated = stated_effects(card)
    refitted = measure_effects(card, table, partial(loss_derivatives, loss, targets))
    # An effect is less sure than its rule's mean, since the start and the other rules are fitted too.
    predictions = card.scores(table)
    _, curvatures = loss.derivatives(targets, scores_of(loss.link, predictions)[:, None])
    (information,) = card.coverage.sums(table, curvatures[:, 0])
    margins = refitted.error * np.sqrt(information) * by_chance
    margins += abs(scale.point) / 2  # so much of a stated effect may never have been more than rounding
    lost = np.sign(stated) * (stated - refitted.expected)
    is_lost = (lost > np.maximum(margins, _LOST_SHARE * np.abs(stated))) & (comparison.rows >= TOO_FEW_ROWS)

    are_factors = loss.link != "identity"
    name = "factor" if are_factors else "effect"
    both = np.array([stated, refitted.expected])
    observed, predicted = np.average([targets.values[:, 0], predictions], 1, targets.weights)
    figure = "risk" if card.classes else card.statistic.removeprefix("expected_")
    return attrs.evolve(
        comparison,
        decayed=comparison.decayed | is_lost,
        reasons=np.where(comparison.decayed, comparison.reasons, f"{name} is lost"),
        amounts=dict(zip([name, f"refitted_{name}"], np.exp(both) if are_factors else both, strict=True)),
        summary=f"Over all rows, the {figure} is {amount(observed)} where the model predicts {amount(predicted)}. "
        f"A rule's refitted {name} is free of that level, and of the other rules.",
    )


def cross_products(design: Floats, by_row: Floats) -> Floats:
    """Sum a number times each pair of features of `design[feature, row]`, with no whole copy of that as doubles."""
    sums = np.zeros((len(design), len(design)))
    for first in range(0, len(by_row), _ROWS_A_BLOCK):
        rows = slice(first, first + _ROWS_A_BLOCK)
        block = design[:, rows].astype(np.float64, copy=False)
        sums += (block * by_row[rows]) @ block.T
    return sums
