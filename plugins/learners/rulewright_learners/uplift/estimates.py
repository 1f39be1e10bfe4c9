"""What to expect of the segments that a search has found, and how to name the one that its rules leave."""

import contextlib

import attrs
import numpy as np

from rulewright.conditions import Condition, without_redundant
from rulewright.data import Floats, Table
from rulewright.models import Evidence, Rule
from rulewright.models.matching import first_match
from rulewright.models.rules import Body
from rulewright.precision import GAUSSIAN, PrecisionEstimator, RuleStatistics, Trials
from rulewright_engine.calibration import list_evidence
from rulewright_learners.uplift.settings import SETTINGS
from rulewright_outcomes.uplift.effects import Contrasts, Experiment


def corrected_evidence(
    by_rule: Contrasts,
    experiment: Experiment,
    excesses: Floats | float,
    n_conditions: list[int],
    estimator: PrecisionEstimator,
) -> list[Evidence]:
    """Take from each segment's difference between the arms what the search may have gained by chance.

    Parameters
    ----------
    by_rule : Contrasts
        What the arms did in each segment.
    experiment : Experiment
        The rows.
    excesses : ndarray of shape (n_segments,)
        By how much any teacher puts each segment's effect above the overall one. A difference moves toward that, but
        only on its way to the overall effect.
    n_conditions : list of int
        How many conditions the search chose for each.
    estimator : PrecisionEstimator
        It decides how far.
    """
    (overall_effect,) = experiment.overall.effects
    # A segment that lacks an arm, as a pinned one may, gets the overall effect and an interval that says nothing.
    effects = np.nan_to_num(by_rule.effects, nan=overall_effect)
    errors = np.nan_to_num(by_rule.errors, nan=by_rule.span)
    errors = np.where(n_conditions, SETTINGS.widening, 1) * errors
    observed_excesses = effects - overall_effect
    baselines = overall_effect + np.clip(
        excesses, observed_excesses.clip(max=0), observed_excesses.clip(min=0)
    )
    precisions = 1 / np.maximum(errors**2, 1e-100)
    statistics = RuleStatistics(effects, precisions, baselines, np.array(n_conditions, np.float64))
    estimates = estimator.fit(Trials(), GAUSSIAN).estimate(statistics, GAUSSIAN)
    estimates = attrs.evolve(estimates, bounds=(-by_rule.span, by_rule.span))
    return list_evidence(
        by_rule.rows.sum(axis=1, keepdims=True), [estimates.expected, estimates.low, estimates.high]
    )


def conditions_of_default(bodies: list[Body], table: Table) -> Body:
    """Give opposites of the rules' conditions that together pick just the rows that no rule takes, or else none."""
    is_left = first_match(bodies, table) < 0
    held: list[Condition] = []
    for condition in dict.fromkeys(condition for body in bodies for condition in body):
        with contextlib.suppress(ValueError):  # a plugin's condition may have no opposite
            held += [opposite for opposite in condition.opposite() if opposite.covers(table)[is_left].all()]
    return without_redundant(held) if np.array_equal(Rule(tuple(held)).covers(table), is_left) else ()
