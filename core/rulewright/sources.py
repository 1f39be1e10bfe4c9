"""The base of data set plugins."""

from abc import ABC, abstractmethod
from typing import ClassVar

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

    def members(self) -> list["DataSource"]:
        """The single data sets that this stands for; a group has several."""
        return [self]
