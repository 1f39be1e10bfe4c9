"""Chooses a learner's settings by cross-validation on the training rows of one fold."""

from collections.abc import Callable, Sequence
from typing import Annotated, Any

import attrs
import numpy as np
from annotated_types import Ge, Le

from rulewright.data import Dataset, Value
from rulewright.errors import DataError
from rulewright.experiment import Entry
from rulewright.experiment.fitting import fit_dataset
from rulewright_studies.evaluation import fold_sides
from rulewright_studies.held_out import HeldOut


@attrs.frozen
class Tuning:
    """`metric` is accuracy by default, or r2 for a numeric target. `positive` is the class that it speaks of."""

    folds: Annotated[int, Ge(2), Le(1000)] = 3
    metric: str | None = None
    positive: Value | list[Value] | None = None

    def metric_for(self, numeric: bool) -> str:
        return self.metric or ("r2" if numeric else "accuracy")

    def choose(
        self, candidates: Sequence[Entry], train: Dataset, fresh: Callable[[Entry], Any], seed: int
    ) -> Entry:
        """The candidate with the best mean score; of equals, the first. `fresh` gives its unfitted learner."""
        metric, scores = self.metric_for(not train.classes), np.zeros(len(candidates))
        try:
            for sides in fold_sides(train, self.folds, seed):
                for index, candidate in enumerate(candidates):
                    held_out = HeldOut.of(fit_dataset(fresh(candidate), sides.train), sides)
                    scores[index] += held_out.score(metric, listed(self.positive))
        except DataError as error:
            raise DataError(f"tuning by {metric}: {error}") from error
        return candidates[int(np.argmax(np.isclose(scores, scores.max(), rtol=1e-12, atol=0)))]


def listed(positive: Value | list[Value] | None) -> list[Value]:
    return [] if positive is None else positive if isinstance(positive, list) else [positive]
