"""The base of data set plugins."""

from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np

from rulewright.data import Dataset
from rulewright.errors import DataError


class DataUnavailable(DataError):
    """The data set exists, but cannot be had on this machine."""


class DataSource(ABC):
    """A data set whose parameters are settled."""

    #: A generator draws other rows for each seed. It runs in the workers, so its data is never shipped.
    generated: ClassVar[bool] = False

    @abstractmethod
    def load(self, seed: int) -> Dataset: ...

    def load_like(self, training: Dataset, seed: int) -> Dataset:
        """As a test set. A source that would guess its target and types takes them from `training`."""
        return self.load(seed)

    def members(self) -> list["DataSource"]:
        """The single data sets that this stands for; a group has several."""
        return [self]


def group_seed(seed: int, member: int | None) -> int:
    """The seed of training set `member` in a group of generated sets, or with None of its test set."""
    return int(np.random.SeedSequence([seed, 0 if member is None else member + 1]).generate_state(1)[0])
