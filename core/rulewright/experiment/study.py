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
    #: Whether folds are to ignore that some rows are copies of others, as those of most papers do.
    split_copies: bool

    def execute(self, description: str, tasks: Sequence[Task]) -> list[Outcome]:
        """The outcomes, in order. Tasks that an earlier run finished are not run again."""


class Study(ABC):
    """The keys of an experiment file, but for those that all studies have, are its factory's parameters."""

    #: Whether to go on without the data sets that cannot be had.
    allows_missing_data: ClassVar[bool] = False
    #: Whether it chooses among the `candidates` of a learner.
    tunes: ClassVar[bool] = False
    #: The keys that no task depends on. They may change without making it another experiment.
    report_keys: ClassVar[tuple[str, ...]] = ()

    def check(self, seed: int) -> None:  # noqa: B027
        """Raises a `ConfigError` if the data, now loaded, do not suit the study. No task has run yet."""

    @abstractmethod
    def run(self, run: Run) -> Report:
        """Executes tasks, in as many rounds as it needs, and reports on their outcomes."""
