"""Estimates a rule's precision on new rows from its training counts, corrected for the search.

The estimate starts from the log-odds of the training precision and subtracts an optimism. Each term of the
optimism shrinks as the rule covers more rows, so with ample data the estimate is the training precision.
`benchmarks/fit_precision_models.py` fits the coefficients.
"""

import json
from collections.abc import Sequence
from functools import cache
from importlib import resources

import attrs
import numpy as np
from scipy.special import expit

from rulewright.data import Floats

COEFFICIENTS_FILE = "precision_models.json"


@attrs.frozen(eq=False)
class Record:
    """What a list did on its training rows: `counts[rule, class]`, the default last."""

    counts: Floats
    labels: Sequence[int]
    lengths: Sequence[int]
    n_attributes: int

    @property
    def support(self) -> Floats:
        return np.asarray(self.counts.sum(axis=1))

    @property
    def correct(self) -> Floats:
        return self.counts[np.arange(len(self.counts)), self.labels]


@attrs.frozen(eq=False)
class Estimate:
    """A beta distribution for each rule's true precision."""

    mean: Floats
    concentration: Floats


def terms(record: Record) -> tuple[Floats, Floats]:
    """Each rule's training log-odds, and the terms of its optimism."""
    support, correct, rules = record.support, record.correct, np.arange(len(record.counts))
    wrong = np.maximum(support - correct, 0)
    log_odds = np.log((correct + 0.5) / (wrong + 0.5))
    error = np.sqrt(1 / (correct + 0.5) + 1 / (wrong + 0.5))  # the standard error of the log-odds
    scarcity = 1 / np.sqrt(support + 1)

    total = support.sum()
    class_total = record.counts.sum(axis=0)[record.labels]
    prior = np.log((class_total + 0.5) / (np.maximum(total - class_total, 0) + 0.5))
    reaching = np.cumsum(support[::-1])[::-1]
    class_reaching = np.cumsum(record.counts[::-1], axis=0)[::-1][rules, record.labels]
    local_prior = np.log((class_reaching + 0.5) / (np.maximum(reaching - class_reaching, 0) + 0.5))
    is_default = rules == rules[-1]
    # How much the whole list was fitted: a long list on few rows points to noise.
    crowding = np.sqrt(sum(record.lengths) / max(total, 1))
    width = np.log(record.n_attributes + 1)
    gain = np.minimum(log_odds - local_prior, 8)
    share = np.sqrt(correct / (class_total + 1))

    of_rule = [np.ones(len(rules)), np.log1p(record.lengths), width, crowding, share, gain, prior]
    of_default = [error, scarcity * log_odds, crowding * error, crowding * scarcity * log_odds]
    columns = [scale * term * ~is_default for scale in (error, scarcity) for term in of_rule]
    columns += [term * is_default * (len(rules) > 1) for term in [*of_default, crowding]]
    return log_odds, np.column_stack(columns)


@attrs.frozen(eq=False)
class PrecisionModel:
    """`spread` turns support into concentration: a factor and a power, for rules and for the default."""

    coefficients: Floats = attrs.field(converter=np.asarray)
    spread: Floats = attrs.field(converter=np.asarray)

    def estimate(self, record: Record, shift: Floats | float = 0.0) -> Estimate:
        """`shift` is added to the log-odds."""
        log_odds, optimism_terms = terms(record)
        mean = expit(log_odds - optimism_terms @ self.coefficients + shift)
        return Estimate(np.clip(mean, 1e-9, 1 - 1e-9), concentration(record.support, self.spread))


def concentration(support: Floats, spread: Floats) -> Floats:
    return np.asarray(spread[0] + np.minimum(spread[1] * support, support))


@cache
def model(name: str) -> PrecisionModel:
    """The model for one way of searching: "unpruned", "ripper" or "rule_list"."""
    stored = json.loads(resources.files(__package__).joinpath(COEFFICIENTS_FILE).read_text(encoding="utf-8"))
    return PrecisionModel(**stored[name])
