"""The base of data set plugins."""

from abc import ABC, abstractmethod
from typing import ClassVar

from rulewright.data import Dataset
from rulewright.errors import DataError


class DataUnavailable(DataError):
    """The data set exists, but cannot be had on this machine. Some studies then go on without it."""


class DataSource(ABC):
    """The base of data set plugins. An instance is a data set whose settings are fixed, but which is not loaded.

    A subclass must provide `load`, and the parameters of its constructor are its settings. If it has a `name`, that
    labels it in reports.

    Attributes
    ----------
    generated : bool, default=False
        Whether each seed gives other rows. Such a source is loaded in the workers. Any other is loaded once, and
        its rows are sent with the tasks.
    """

    generated: ClassVar[bool] = False

    @abstractmethod
    def load(self, seed: int) -> Dataset:
        """Read or generate the data.

        Parameters
        ----------
        seed : int
            It selects the rows of a generated set. Other sources ignore it.

        Returns
        -------
        Dataset
            The table and its target.

        Raises
        ------
        DataUnavailable
            If the data cannot be had here, for example without a network.
        """

    def load_like(self, training: Dataset, seed: int) -> Dataset:
        """Load the data as a test set. Override this if `load` guesses the target or the types of columns.

        Parameters
        ----------
        training : Dataset
            The training set, whose target and types the test set must have.
        seed : int
            As for `load`.

        Returns
        -------
        Dataset
            The test set.
        """
        return self.load(seed)

    def expect_numeric_target(self) -> None:  # noqa: B027
        """Learn, before `load` is called, that the learners are regressors. Override this if `load` guesses."""

    def members(self) -> list["DataSource"]:
        """List the single data sets that this source stands for. Override this for a group of sets.

        Returns
        -------
        list of DataSource
            By default, this source alone.
        """
        return [self]
