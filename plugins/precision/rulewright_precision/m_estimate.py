"""The m-estimate, with its m chosen on held-out rows."""

from typing import Any, Self

import attrs
import numpy as np

from rulewright.data import Floats
from rulewright.errors import ConfigError
from rulewright.hooks.parameters import Positive
from rulewright.precision import BINOMIAL, Estimates, Family, PrecisionEstimator, RuleStatistics, Trials

_CANDIDATES = np.geomspace(0.5, 5000, 13)
# So many rules are enough to choose m.
_MAX_RULES = 5000


@attrs.frozen
class MEstimate(PrecisionEstimator):
    """Adds m imagined rows with the baseline's precision to each rule's rows. It is for classes only.

    Parameters
    ----------
    m : float, optional
        The number of imagined rows. By default, it is the one at which the trials' training counts best predict
        their held-out counts. Without trials, that is 0.5.
    """

    m: Positive | None = None

    def fit(self, trials: Trials, family: Family) -> Self:
        if family is not BINOMIAL:
            raise ConfigError("m_estimate is for classes, and not for a number.", ("precision_estimator",))
        if self.m is not None:
            return self
        sample = slice(None, None, len(trials.training.mean) // _MAX_RULES + 1)
        held_out = trials.held_out.take(sample)
        predicted = _m_estimates(trials.training.take(sample), _CANDIDATES[:, None])
        # The Brier score, less what does not depend on m. Rules count about equally, unless they have few rows.
        errors = held_out.rows * (predicted**2 - 2 * held_out.mean * predicted) / (held_out.rows + 1)
        return attrs.evolve(self, m=float(_CANDIDATES[errors.sum(axis=1).argmin()]))

    def estimate(self, rules: RuleStatistics, family: Family) -> Estimates:
        return Estimates(family, _m_estimates(rules, self.m), rules.rows + 1)


def _m_estimates(rules: RuleStatistics, m: Any) -> Floats:
    return np.asarray((rules.mean * rules.rows + m * rules.baseline) / (rules.rows + m))
