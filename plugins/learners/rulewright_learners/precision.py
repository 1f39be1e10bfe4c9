"""Estimates a rule's precision on new rows from its training counts, corrected for the search.

The estimate starts from the log-odds of the training precision and subtracts an optimism. Each term of the
optimism shrinks as the rule covers more rows, so with ample data the estimate is the training precision.
`benchmarks/fit_precision_models.py` fits the coefficients.
"""

import json
from collections.abc import Sequence
from functools import cache, cached_property
from importlib import resources

import attrs
import numpy as np
from scipy.optimize import brentq
from scipy.special import expit

from rulewright.data import Floats
from rulewright.models.links.labels import entropy

COEFFICIENTS_FILE = "precision_models.json"

_RULES, _DEFAULT = slice(-1), slice(-1, None)
# How far, in units, the model is expected to be off on one data set, and the most it is shifted.
_TRUST_IN_CHECKS = 0.3
_MAX_SHIFT = 10.0
_SMALL_CORRECTION = 0.03


@attrs.frozen(eq=False)
class Tally:
    """What a list did on its training rows: `counts[rule, class]`, the default last."""

    counts: Floats
    labels: Sequence[int]
    lengths: Sequence[int]
    #: How many of each rule's conditions have a threshold, which the search could set to suit the rows.
    thresholds: Sequence[int]
    n_attributes: int

    @cached_property
    def support(self) -> Floats:
        return np.asarray(self.counts.sum(axis=1))

    @cached_property
    def correct(self) -> Floats:
        return self.counts[np.arange(len(self.counts)), self.labels]

    @property
    def wrong(self) -> Floats:
        return np.maximum(self.support - self.correct, 0)

    @property
    def standard_errors(self) -> Floats:
        """Of the log-odds of each rule's precision."""
        return np.sqrt(1 / (self.correct + 0.5) + 1 / (self.wrong + 0.5))

    @cached_property
    def terms(self) -> tuple[Floats, Floats]:
        """Each rule's training log-odds, and the terms of its optimism."""
        return _terms(self)

    @property
    def units(self) -> Floats:
        """How far checks may move each log-odds. The default's error comes from the rules, not its own rows."""
        return np.append(self.standard_errors[:-1], 1.0)


@attrs.frozen(eq=False)
class Check:
    """A list's tally, and its counts on held-out rows."""

    tally: Tally
    counts: Floats

    @property
    def support(self) -> Floats:
        return attrs.evolve(self.tally, counts=self.counts).support

    @property
    def correct(self) -> Floats:
        return attrs.evolve(self.tally, counts=self.counts).correct


@attrs.frozen(eq=False)
class Estimate:
    """A beta distribution for each rule's true precision."""

    mean: Floats
    concentration: Floats


def _terms(tally: Tally) -> tuple[Floats, Floats]:
    support, correct, rules = tally.support, tally.correct, np.arange(len(tally.counts))
    log_odds, error = _log_odds(correct, support), tally.standard_errors
    scarcity, lengths = 1 / np.sqrt(support + 1), np.array(tally.lengths) * (support > 0)

    reaching = np.cumsum(tally.counts[::-1], axis=0)[::-1]
    total, class_total = reaching[0].sum(), reaching[0, tally.labels]
    prior = _log_odds(class_total, total)
    local_prior = _log_odds(reaching[rules, tally.labels], reaching.sum(axis=1))
    gain, excess = np.minimum(log_odds - local_prior, 8), np.minimum(log_odds - prior, 8)
    share = np.sqrt(correct / (class_total + 1))
    width = np.log(tally.n_attributes + 1)

    # What a rule, or the whole list, took to describe, against what it explains. On noise they are alike.
    spent = lengths * (width + 1)
    explained = entropy(reaching) - entropy(tally.counts) - entropy(np.maximum(reaching - tally.counts, 0))
    doubt = spent / (spent + np.maximum(explained, 0) + 1)
    list_doubt = spent.sum() / (spent.sum() + max(explained.sum(), 0) + 1)
    # New rows that the rules miss end up at the default, and the more so the more conditions there are.
    inflow = np.log1p(lengths.sum() / (support + 1))

    traits = [
        1,
        np.log1p(lengths),
        width,
        share,
        gain,
        prior,
        np.array(tally.thresholds) / np.maximum(lengths, 1),
    ]
    of_rule = [scale * trait for scale in (error, scarcity) for trait in traits]
    of_rule += [
        scale * trait for scale in (doubt, list_doubt**2, doubt * list_doubt) for trait in (1, gain, excess)
    ]
    of_default = [
        scale * trait
        for scale in (scarcity, inflow, inflow * list_doubt, list_doubt**2)
        for trait in (1, excess, prior)
    ]
    is_default = rules == rules[-1]
    columns = [term * ~is_default for term in of_rule]
    columns += [term * is_default * support[_RULES].any() for term in of_default]
    return log_odds, np.column_stack(columns)


def _log_odds(part: Floats, whole: Floats) -> Floats:
    return np.log((part + 0.5) / (np.maximum(whole - part, 0) + 0.5))


@attrs.frozen(eq=False)
class PrecisionModel:
    """A beta distribution's concentration is `spread[0] + spread[1] * support`."""

    coefficients: Floats = attrs.field(converter=np.asarray)
    spread: Floats = attrs.field(converter=np.asarray)

    def estimate(
        self, tally: Tally, checks: Sequence[Check] = (), trust: float = _TRUST_IN_CHECKS
    ) -> Estimate:
        """`checks` on like lists shift all estimates, by some multiple of their units."""
        log_odds = self._log_odds(tally)
        if checks:
            shifts = [self._shift(checks, part, trust) for part in (_RULES, _DEFAULT)]
            for part, shift in zip((_RULES, _DEFAULT), shifts, strict=True):
                log_odds[part] += shift * tally.units[part]
        return Estimate(
            np.clip(expit(log_odds), 1e-9, 1 - 1e-9), self.spread[0] + self.spread[1] * tally.support
        )

    def _log_odds(self, tally: Tally) -> Floats:
        log_odds, optimism_terms = tally.terms
        return np.asarray(log_odds - optimism_terms @ self.coefficients)

    def _shift(self, checks: Sequence[Check], part: slice, trust: float) -> float:
        """The shift that makes the estimates meet the held-out precision, shrunk towards zero."""
        columns = [(self._log_odds(c.tally), c.tally.units, c.support, c.correct) for c in checks]
        log_odds, errors, support, correct = np.hstack([np.array(check)[:, part] for check in columns])
        if not support.any():
            return 0
        unit = np.average(errors, weights=support)

        def surplus(shift: float) -> float:
            return float(
                unit * (correct.sum() - support @ expit(log_odds + shift * errors)) - shift / trust**2
            )

        return (
            float(brentq(surplus, -_MAX_SHIFT, _MAX_SHIFT))
            if surplus(-_MAX_SHIFT) > 0 > surplus(_MAX_SHIFT)
            else float(np.sign(surplus(0)) * _MAX_SHIFT)
        )


def caveats(tally: Tally, estimate: Estimate) -> list[str]:
    """For an estimate without checks. It is far off only where it had much to correct."""
    correction = tally.correct[_RULES].sum() - tally.support[_RULES] @ estimate.mean[_RULES]
    if correction <= _SMALL_CORRECTION * tally.support[_RULES].sum():
        return []
    return [
        "Expected precision is estimated from the training counts alone. On noisy data it can be 15 points or "
        "more too high. RuleListClassifier (rule_list) checks its estimates on held-out rows."
    ]


@cache
def model(name: str) -> PrecisionModel:
    """The model for one way of searching: "unpruned", "ripper", "rule_list" or "risk_list"."""
    stored = json.loads(resources.files(__package__).joinpath(COEFFICIENTS_FILE).read_text(encoding="utf-8"))
    return PrecisionModel(**stored[name])
