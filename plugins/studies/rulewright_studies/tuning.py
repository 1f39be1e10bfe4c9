"""Chooses a learner's settings by cross-validation on the training rows of one fold."""

from collections.abc import Callable, Sequence
from typing import Annotated, Any

import attrs
import numpy as np
from annotated_types import Ge, Le

from rulewright.data import Dataset, Value
from rulewright.errors import DataError
from rulewright.experiment import Entry
from rulewright_engine.evaluation.fitting import fit_dataset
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
        metric, by_fold, cause = self.metric_for(not train.classes), [], ""
        for sides in fold_sides(train, self.folds, seed):
            held_out = [HeldOut.of(fit_dataset(fresh(own), sides.train), sides) for own in candidates]
            try:
                by_fold.append([own.score(metric, listed(self.positive)) for own in held_out])
            except DataError as error:  # a fold without some class is left out, for all candidates alike
                cause = str(error)
        if not by_fold:
            raise DataError(f"in tuning, {metric} is not defined where {cause}")
        scores = np.mean(by_fold, axis=0)
        return candidates[int(np.argmax(np.isclose(scores, scores.max(), rtol=1e-12, atol=0)))]


def listed(positive: Value | list[Value] | None) -> list[Value]:
    return [] if positive is None else positive if isinstance(positive, list) else [positive]
