"""Chooses a learner's settings by cross-validation on the training rows of one fold."""

from collections.abc import Sequence
from typing import Annotated, Any

import attrs
import numpy as np
from annotated_types import Ge, Le
from sklearn.base import clone

from rulewright.data import Dataset, Value
from rulewright.errors import DataError
from rulewright_engine.evaluation.fitting import fit_dataset
from rulewright_studies.held_out import predict_held_out
from rulewright_studies.scoring import score
from rulewright_studies.splitters import split_folds


@attrs.frozen
class Tuning:
    """What an experiment file has under `tuning`.

    Parameters
    ----------
    folds : int, default=3
        The folds of the inner cross-validation.
    metric : str, optional
        The metric to choose by. The study fills in the first of its default metrics.
    positive : label or list of labels, optional
        The class that a metric for two classes speaks of.
    """

    folds: Annotated[int, Ge(2), Le(1000)] = 3
    metric: str | None = None
    positive: Value | list[Value] | None = None

    def choose(self, learners: Sequence[Any], train: Dataset, seed: int) -> int:
        """Give the index of the unfitted learner with the best mean score on `train`. Of equals, the first wins."""
        assert self.metric
        scores = []
        for split in split_folds(train, self.folds, seed):
            held_out = [
                predict_held_out(fit_dataset(clone(learner), split.train), split) for learner in learners
            ]
            try:
                scores.append([score(each, self.metric, as_list(self.positive), train) for each in held_out])
            except DataError as error:  # a fold without some class is left out, for all learners alike
                cause = str(error)
        if not scores:
            raise DataError(f"in tuning, {self.metric} is not defined where {cause}")
        means = np.mean(scores, axis=0)
        return int(np.isclose(means, means.max(), rtol=1e-12, atol=0).argmax())


def as_list(setting: Any) -> list[Any]:
    """Give a setting that may be a list, a single item or None as a list."""
    if setting is None:
        return []
    return setting if isinstance(setting, list) else [setting]
