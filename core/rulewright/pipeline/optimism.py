"""The one correction of a rule's training mean for the search that chose the rule.

On the scale of the link, a rule stands some distance d from the mean of all rows. A search can put a rule
c = optimism * standard error * sqrt(conditions) away by chance alone, so d shrinks to d³ / (d² + c (c + |d|)):
to nothing where it is within c, and by c where it is far beyond. True means scatter around that. Held-out rows
tell how large the optimism and the scatter are, and the intervals carry the doubt that is left.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple, Self

import attrs
import numpy as np
from scipy import special

from rulewright.data import Floats
from rulewright.losses import LinkName, means_of, scores_of
from rulewright.models.rules import INTERVAL_LEVEL

_OPTIMISMS = np.linspace(0, 2.5, 21)[:, None, None]
_SCATTERS = np.array([1.1, 1.4, 1.8, 2.3])[:, None]
_RETENTIONS = np.array([1, 0.9, 0.75, 0.6, 0.4, 0.2, 0])
_MAX_RULES = 200


class Scale(NamedTuple):
    """A kind of mean: its link, the variance of one row, half the deviance of one row, and the law of the mean."""

    link: LinkName
    variance: Callable[[Floats], Floats]
    deviance: Callable[[Floats, Floats], Floats]
    #: From a mean, the rows that it is worth, and a probability.
    quantile: Callable[[Floats, Floats, float], Floats]


SHARE = Scale(
    "logit",
    lambda mean: mean * (1 - mean),
    lambda seen, mean: special.kl_div(seen, mean) + special.kl_div(1 - seen, 1 - mean),
    lambda mean, rows, level: special.betaincinv(mean * rows, (1 - mean) * rows, level),
)
RATE = Scale(
    "log",
    lambda mean: mean,
    special.kl_div,
    lambda mean, rows, level: special.gammaincinv(mean * rows, level) / rows,
)
MEAN = Scale(
    "identity",
    np.ones_like,
    lambda seen, mean: (seen - mean) ** 2 / 2,
    lambda mean, rows, level: mean + special.ndtri(level) / np.sqrt(rows),
)


class Tally(NamedTuple):
    """By rule: its mean, the independent rows behind that, the mean of all rows, and the conditions searched for."""

    mean: Floats
    rows: Floats
    baseline: Floats
    conditions: Floats


@attrs.frozen(eq=False, slots=False)
class Estimates:
    """The means to expect on new rows, each as certain as if it were counted on so many `rows`."""

    scale: Scale
    expected: Floats
    rows: Floats
    bounds: tuple[float, float] = (-np.inf, np.inf)

    @property
    def error(self) -> Floats:
        return np.sqrt(self.scale.variance(self.expected) / self.rows)

    @cached_property
    def low(self) -> Floats:
        end = self.scale.quantile(self.expected, self.rows, (1 - INTERVAL_LEVEL) / 2)
        return np.clip(end, self.bounds[0], self.expected)

    @cached_property
    def high(self) -> Floats:
        end = self.scale.quantile(self.expected, self.rows, (1 + INTERVAL_LEVEL) / 2)
        return np.clip(end, self.expected, self.bounds[1])


@attrs.frozen(eq=False)
class Optimism:
    """`chances[optimism, scatter, retention]` says how likely each is. Retention is 1 unless time has passed."""

    scale: Scale
    chances: Floats

    @classmethod
    def of(cls, scale: Scale, trained: Tally, held_out: Tally, later: bool = False) -> Self:
        """From the same rules on the rows that chose them and on others, which may be `later` ones."""
        retentions = _RETENTIONS if later else _RETENTIONS[:1]
        tested = np.flatnonzero(held_out.rows > 0)
        # Only a search with a strong penalty goes without trials, and its rules scatter little.
        doubt = 0.18 if len(tested) else 0.07
        logs = -((_OPTIMISMS - 0.5) ** 2) / 0.5 - np.log(_SCATTERS) ** 2 / doubt + 2.0 * (retentions == 1)
        tested = tested[:: len(tested) // _MAX_RULES + 1]
        trained, held_out = (Tally(*(own[tested] for own in tally)) for tally in (trained, held_out))
        if not later:
            held_out = held_out._replace(baseline=trained.baseline)
        mean, rows = _foretold(
            scale,
            trained,
            held_out.baseline,
            _OPTIMISMS[..., None],
            _SCATTERS[..., None],
            retentions[:, None],
        )
        inflation = 1 + held_out.rows / rows
        logs = logs - (
            held_out.rows * scale.deviance(held_out.mean, mean) / inflation + np.log(inflation) / 2
        ).sum(-1)
        return cls(scale, special.softmax(logs))

    @classmethod
    def untried(cls, scale: Scale) -> Self:
        none = Tally(*np.empty((len(Tally._fields), 0)))
        return cls.of(scale, none, none)

    @property
    def retention(self) -> float:
        return float(np.average(_RETENTIONS[: self.chances.shape[2]], weights=self.chances.sum(axis=(0, 1))))

    def corrected(self, tally: Tally) -> Estimates:
        chances = self.chances.sum(axis=1)
        optimism, retention = np.nonzero(chances > 1e-3 * chances.max())
        weights = chances[optimism, retention]
        scatters = np.sqrt((self.chances * _SCATTERS**2).sum(axis=1)[optimism, retention] / weights)
        means, rows = _foretold(
            self.scale,
            tally,
            tally.baseline,
            _OPTIMISMS[optimism, 0],
            scatters[:, None],
            _RETENTIONS[retention, None],
        )
        weights = weights / weights.sum()
        expected = weights @ means
        variance = weights @ (self.scale.variance(means) / rows + (means - expected) ** 2)
        return Estimates(self.scale, expected, self.scale.variance(expected) / variance)


def _foretold(
    scale: Scale, tally: Tally, baseline: Floats, optimism: Floats, scatter: Floats, retention: Floats
) -> tuple[Floats, Floats]:
    """Each rule's true mean among rows whose own mean is `baseline`, and the rows that this figure is worth."""
    # Half an imagined hit and half a miss keep a pure rule short of certainty.
    imagined: Any = {"logit": 1.0, "log": 0.5 / np.maximum(tally.baseline, 1e-300), "identity": 1e-300}[
        scale.link
    ]
    rows = tally.rows + imagined
    mean = (tally.mean * tally.rows + imagined * (0.5 if scale is SHARE else tally.baseline)) / rows
    distance = scores_of(scale.link, mean) - scores_of(scale.link, tally.baseline)
    chance = optimism * np.sqrt(tally.conditions / (rows * scale.variance(mean)))
    kept = distance**3 / (distance**2 + chance * (chance + np.abs(distance)) + 1e-300)
    mean = means_of(scale.link, scores_of(scale.link, baseline) + retention * kept)
    mean = mean.clip(1e-9, 1 - 1e-9) if scale is SHARE else mean
    # Time takes more from some rules than from others.
    drift = scale.variance(mean) * ((1 - retention) * kept / 2) ** 2
    return mean, 1 / (np.where(tally.conditions > 0, scatter, 1) ** 2 / rows + drift)
