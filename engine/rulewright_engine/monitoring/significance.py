"""The tests behind `check`, and their allowance for chance.

A stated figure is an estimate too, so each test compares two samples: the rows behind it, and the new ones.
"""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from rulewright.data import Floats
from rulewright.models.rules import INTERVAL_LEVEL

#: The chance of a false alarm in a batch, for each family of tests. A family divides it among its tests.
OUTCOME_RISK = 0.025
COVERAGE_RISK = 0.015
COLUMN_RISK = 0.01
FALSE_ALARMS = OUTCOME_RISK + COVERAGE_RISK + COLUMN_RISK
#: The chance that the score of an unchanged batch is said to have moved. The columns divide as much among them.
STABILITY_RISK = FALSE_ALARMS / 2
#: So few rows of a rule tell too little.
TOO_FEW_ROWS = 20
# A share's change is not worth an alarm below this many log-odds.
_NEGLIGIBLE_LOG_ODDS = 0.1
_ERRORS_IN_INTERVAL = 2 * special.ndtri((1 + INTERVAL_LEVEL) / 2)


class Proportion(NamedTuple):
    """One or more shares, and the effective number of rows behind each."""

    share: Any
    rows: Any


def signed_root(stated: Proportion, observed: Proportion) -> Floats:
    """Give how far the observed share is above the stated one, beyond a negligible change, in standard errors.

    It is the signed root of the likelihood ratio, which unlike a z-test holds for rare outcomes. NaN is unknown.
    """
    with np.errstate(all="ignore"):
        sign = np.sign(observed.share - stated.share)
        before = special.expit(special.logit(stated.share) + sign * _NEGLIGIBLE_LOG_ODDS)
        now = observed.share - sign * 0.5 / observed.rows  # the continuity correction
        pooled = (before * stated.rows + now * observed.rows) / (stated.rows + observed.rows)
        log_ratio = sum(
            rows * (special.kl_div(share, pooled) + special.kl_div(1 - share, 1 - pooled))
            for share, rows in ((before, stated.rows), (now, observed.rows))
        )
        return np.asarray(
            np.where(sign * (now - before) <= 0, 0, sign * np.sqrt(2 * np.maximum(log_ratio, 0)))
        )


def critical_value(risk: float, n_tests: int) -> float:
    """Give the standard errors that any of so many one-sided tests exceeds by chance with at most this risk."""
    return float(-special.ndtri(risk / max(n_tests, 1)))


def tail_risks(stated: pd.DataFrame, two_sided: Any) -> Floats:
    """Divide `OUTCOME_RISK` among the tails of the rules' tests.

    Large rules get more, since they matter most, and a search flatters them least.
    """
    support = stated["support"].to_numpy(np.float64)
    return np.asarray(OUTCOME_RISK * support / (support.sum() or 1) / (1 + two_sided))


def stated_errors(stated: pd.DataFrame) -> Floats:
    """Give the standard errors that the rules' intervals imply."""
    return np.asarray((stated["interval_high"] - stated["interval_low"]) / _ERRORS_IN_INTERVAL, np.float64)
