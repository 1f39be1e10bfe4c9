"""Lists that were built without some rows, and how they did on those."""

from collections.abc import Sequence

import attrs
import numpy as np

from rulewright.data import Floats, Integers
from rulewright.models.matching import first_match
from rulewright.models.rules import decided_counts
from rulewright.search import Examples
from rulewright_learners.lists import Draft
from rulewright_learners.precision import Check
from rulewright_learners.rule_list.objectives import Accuracy

_SHUFFLES = 1000
_MAX_SHUFFLED = 2000


@attrs.frozen(eq=False)
class Trial:
    draft: Draft
    training: Examples
    held_out: Examples
    matches: Integers = attrs.field(init=False)

    @matches.default
    def _match(self) -> Integers:
        return first_match([body for body, _ in self.draft.rules], self.held_out.table)

    @property
    def predictions(self) -> Integers:
        return np.array(self.draft.labels)[self.matches]

    def earnings(self, objective: Accuracy) -> Floats:
        """What each held-out row earned."""
        return objective.earnings(self.predictions, self.held_out)

    def check(self) -> Check:
        record, rows = self.draft.record(self.training), self.held_out
        return Check(record, decided_counts(self.matches, rows.labels, rows.weights, record.counts.shape))


def lead(first: Sequence[Trial], second: Sequence[Trial], objective: Accuracy) -> float:
    """By how many standard errors the first lists beat the second, on the same held-out rows."""
    differences = np.concatenate(
        [a.earnings(objective) - b.earnings(objective) for a, b in zip(first, second, strict=True)]
    )
    return float(differences.sum() / np.sqrt(differences @ differences + 1e-300))


def chance_of(trials: Sequence[Trial], objective: Accuracy, rng: np.random.Generator) -> float:
    """A permutation test: the chance of doing so well on held-out classes that have nothing to do with the rules."""
    observed, shuffled = 0.0, np.zeros(_SHUFFLES)
    for trial in trials:
        labels, predictions = trial.held_out.labels[:_MAX_SHUFFLED], trial.predictions[:_MAX_SHUFFLED]
        gains = objective.class_weights[predictions]
        observed += gains @ (labels == predictions)
        shuffled += (rng.permuted(np.tile(labels, (_SHUFFLES, 1)), axis=1) == predictions) @ gains
    # Folds train on each other's held-out rows, so luck is shared, which up to doubles the variance.
    widened = shuffled.mean() + (shuffled - shuffled.mean()) * np.sqrt(2 - 1 / len(trials))
    return float(np.mean(widened >= observed - 1e-9))
