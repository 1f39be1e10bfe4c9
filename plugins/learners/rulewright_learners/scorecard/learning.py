"""The steps of a scorecard's fit: a search on a sample, then coefficients from all rows."""

from collections.abc import Callable, Sequence

import attrs
import numpy as np

from rulewright.conditions import conjunction_text
from rulewright.data import Floats
from rulewright.data.splits import trial_folds
from rulewright.errors import ConfigError
from rulewright.models.rules import Body
from rulewright.pipeline.constraints import Monotonic
from rulewright.search import Examples, Refiner
from rulewright_learners.bits import Bits, packed, sums, unpacked
from rulewright_learners.growing import Grower
from rulewright_learners.scorecard.losses import Loss
from rulewright_learners.scorecard.search import Limits, Search
from rulewright_learners.scorecard.settings import Settings
from rulewright_learners.scorecard.sums import Sum, Term

_PERIODS = 3


@attrs.frozen(kw_only=True, eq=False)
class Learner:
    """`loss_of` gives the loss on any rows. The `pinned` terms need no bits."""

    loss_of: Callable[[Examples], Loss]
    refiners: Sequence[Refiner]
    monotonic: Monotonic
    pinned: Sequence[Term]
    limits: Limits
    settings: Settings
    rng: np.random.Generator

    def __attrs_post_init__(self) -> None:
        if len(self.pinned) > self.limits.max_rules:
            raise ConfigError(
                f"{len(self.pinned)} rules are pinned, but max_rules is {self.limits.max_rules}.", ("pinned",)
            )

    def fit(self, examples: Examples) -> Sum:
        sample, least_share = self._sample(examples)
        grower = Grower(sample, self.refiners, self.monotonic, self.settings.max_bins)
        pinned = [term._replace(bits=grower.bits(term.body)) for term in self.pinned]
        limits = attrs.evolve(self.limits, min_support=self.limits.min_support * least_share)
        found = Search(grower, limits, self.settings).run(Sum.of(self.loss_of(sample), pinned))
        if sample is examples:
            return found
        loss = self.loss_of(examples)
        terms = [term._replace(bits=_bits(term.body, examples)) for term in found.terms]
        supports = [loss.weights @ unpacked(term.bits, len(examples)) for term in terms]
        enough = [
            own
            for own, support in zip(terms, supports, strict=True)
            if own.pinned or support >= self.limits.min_support
        ]
        return Sum.of(loss, enough)

    def decay(self, examples: Examples) -> float:
        """By how many standard errors rules from the earlier rows fall short on the latest ones. 0 without times."""
        if examples.times is None or self.limits.out_of_time():
            return 0.0
        ordered = examples.take(examples.order)
        if (split := next(trial_folds(ordered, _PERIODS, 0), None)) is None:
            return 0.0
        earlier, later = map(ordered.take, split)
        trial, shortfalls, trust = self.fit(earlier), [], []
        for term, coefficients in zip(trial.terms, trial.coefficients[1:], strict=True):
            favoured = np.sign(coefficients) * (np.arange(len(coefficients)) == coefficients.argmax())
            (before, error), (after, later_error) = (
                self._mean(term.body, favoured, rows) for rows in (earlier, later)
            )
            if not term.pinned and np.isfinite(later_error):
                shortfalls.append((before - after) / error)
                trust.append(1 / (1 + (later_error / error) ** 2))
        # Less its own standard error, as the latest rows are few.
        return max(float(np.average(shortfalls, weights=trust)) - sum(trust) ** -0.5, 0.0) if trust else 0.0

    def _mean(self, body: Body, favoured: Floats, examples: Examples) -> tuple[float, float]:
        """Of the favoured outcome among a rule's rows, and its standard error."""
        loss = self.loss_of(examples)
        outcomes = loss.amounts / loss.weights * favoured[loss.totals]
        powers = loss.weights[:, None] * outcomes[:, None] ** np.arange(3)
        weight, total, squares = sums(_bits(body, examples)[None], powers)[0]
        if not weight:
            return 0.0, np.inf
        return total / weight, np.sqrt((max(squares - total**2 / weight, 0) + 0.25) / weight**2)

    def _sample(self, examples: Examples) -> tuple[Examples, float]:
        """At most so many rows, with as many of each class as may be; and the least share drawn of any class.

        Drawing more of a class only moves its intercept, which the fit on all rows puts right.
        """
        width = max(len(examples.table.attributes), examples.n_classes)
        size = int(np.clip(self.settings.sample_cells // width, *self.settings.sample_rows))
        if len(examples) <= size:
            return examples, 1.0
        rows = self.rng.permutation(examples.order)
        strata = examples.labels[rows] if examples.n_classes else np.zeros(len(rows), np.intp)
        counts = np.bincount(strata)
        # Half of the sample is shared evenly among the classes, and half by their sizes.
        shares = np.minimum(1, size / 2 * (1 / len(rows) + 1 / (len(counts) * np.maximum(counts, 1))))
        return examples.take(rows[self.rng.random(len(rows)) < shares[strata]]), float(shares.min())


def pinned_term(body: Body, lowest: Floats, highest: Floats, monotonic: Monotonic) -> Term:
    """Within these bounds, and those that `monotonic` sets."""
    direction = monotonic.direction(body)
    lowest = np.maximum(lowest, 0) if direction == 1 else lowest
    highest = np.minimum(highest, 0) if direction == -1 else highest
    if direction is None or np.any(lowest > highest):
        raise ConfigError(
            f"The pinned rule `{conjunction_text(body)}` goes against monotonic_cst.", ("pinned",)
        )
    return Term(body, np.empty(0, np.uint64), 0.0, lowest, highest, pinned=True)


def _bits(body: Body, examples: Examples) -> Bits:
    return np.bitwise_and.reduce([packed(condition.covers(examples.table)) for condition in body])  # type: ignore[no-any-return]
