"""The base of study plugins."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar, Protocol

from rulewright.experiment.tasks import Outcome, Task
from rulewright.report import Report


class Run(Protocol):
    """What the runner offers a study."""

    seed: int
    time_limit: float | None
    #: The labels of the listed data sets that could not be had, and were taken off the lists.
    missing: list[str]

    def execute(self, description: str, tasks: Sequence[Task]) -> list[Outcome]:
        """The outcomes, in order. Tasks that an earlier run finished are not run again."""


class Study(ABC):
    """The keys of an experiment file, other than study, seed and time_limit, are its factory's parameters."""

    #: Whether to go on without the data sets that cannot be had.
    allows_missing_data: ClassVar[bool] = False

    def check(self, seed: int) -> None:  # noqa: B027
        """Raises a `ConfigError` if the data, now loaded, do not suit the study. No task has run yet."""

    @abstractmethod
    def run(self, run: Run) -> Report:
        """Executes tasks, in as many rounds as it needs, and reports on their outcomes."""
