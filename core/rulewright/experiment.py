"""What a study plugin is made of.

A `Study` gets the lists of an experiment file as `Entry` objects. It hands `Task` objects to the `Run`, gets an
`Outcome` for each, and turns those into a report.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Annotated, Any, ClassVar, Literal, Protocol

import attrs

from rulewright.errors import KeyPath
from rulewright.hooks.parameters import Component
from rulewright.report import Report


@attrs.define(eq=False)
class Entry:
    """One item of a list in an experiment file, such as a learner or a data set, with its grid expanded.

    Attributes
    ----------
    label : str
        The name to show. It is unique in its list.
    component : object
        The built learner, heuristic or `DataSource`.
    spec : mapping
        What it was built from: its name under "use", and its settings.
    keys : tuple of str and int
        Where it stands in the file. Pass this to a `ConfigError` that is about the entry.
    test : DataSource or None
        The test set of a data set, if the file names one.
    candidates : sequence of Entry
        For a learner that is to be tuned, a learner for each combination under `tune`. The `spec` of a candidate
        holds only the tuned settings.
    """

    label: str
    component: Any
    spec: Mapping[str, Any]
    keys: KeyPath
    test: Any = None
    candidates: Sequence["Entry"] = ()


class Listed(Component):
    """Marks a parameter of a study as a list of entries."""


#: Annotations for a study's parameters. The study gets a list of `Entry`, made from the file or from the default.
Datasets = Annotated[Sequence[Any], Listed("dataset")]
Learners = Annotated[Sequence[Any], Listed("learner")]
Heuristics = Annotated[Sequence[Any], Listed("heuristic")]


@attrs.frozen(eq=False)
class Task:
    """A call to be made in another process, perhaps on another machine.

    Parameters
    ----------
    key : tuple of str and int
        The name under which the outcome is stored. It must be unique in the experiment, and the same in every run.
    function : callable
        What to call. It must return what JSON can hold. NumPy arrays are allowed, and come back as lists.
    arguments : tuple, default=()
        The arguments of the call, which are pickled.
    """

    key: KeyPath
    function: Callable[..., Any]
    arguments: tuple[Any, ...] = ()


@attrs.frozen
class Outcome:
    """How a task ended.

    Attributes
    ----------
    status : {"ok", "failed", "timeout"}
        Whether the task returned, raised an error or crashed, or passed the time limit.
    value : object
        What the task returned, as JSON data. It is None unless the status is "ok".
    cause : str
        Why there is no value.
    warnings : tuple of str
        The messages of each `RulewrightWarning` that the task gave.
    """

    status: Literal["ok", "failed", "timeout"]
    value: Any = None
    cause: str = ""
    warnings: tuple[str, ...] = attrs.field(default=(), converter=tuple)

    @property
    def ok(self) -> bool:
        """Whether the task gave a value."""
        return self.status == "ok"


class Run(Protocol):
    """What the runner offers a study.

    Attributes
    ----------
    seed : int
        The seed of the experiment, from which a study derives all others.
    time_limit : float or None
        The seconds that a task may take. The runner enforces it.
    missing : list of str
        The labels of the data sets that could not be had, and were taken off the lists.
    split_copies : bool
        Whether folds are to ignore that some rows are copies of others, as those of most papers do.
    """

    seed: int
    time_limit: float | None
    missing: list[str]
    split_copies: bool

    def execute(self, description: str, tasks: Sequence[Task]) -> list[Outcome]:
        """Run tasks in parallel, and wait for them. Those that an earlier run finished are not run again.

        Parameters
        ----------
        description : str
            The label of the progress bar.
        tasks : sequence of Task
            The tasks, which must not depend on each other.

        Returns
        -------
        list of Outcome
            The outcome of each task, in order.
        """


class Study(ABC):
    """The base of study plugins. A study says what an experiment computes and reports.

    A subclass must provide `run`, and may provide `check`. The parameters of its constructor are the keys of the
    experiment file, apart from those that all experiments have: study, seed, time_limit and split_copies. A
    parameter annotated as `Datasets`, `Learners` or `Heuristics` arrives as a list of `Entry`.

    Attributes
    ----------
    allows_missing_data : bool, default=False
        Whether the study goes on without the data sets that cannot be had.
    tunes : bool, default=False
        Whether it chooses among the `candidates` of a learner. If not, `tune` in the file is an error.
    report_keys : tuple of str, default=()
        The keys that no task depends on. They may change without making it another experiment.
    """

    allows_missing_data: ClassVar[bool] = False
    tunes: ClassVar[bool] = False
    report_keys: ClassVar[tuple[str, ...]] = ()

    def check(self, seed: int) -> None:  # noqa: B027
        """Check that the data suit the study. This is called after they are loaded, and before any task runs.

        Parameters
        ----------
        seed : int
            The seed of the experiment.

        Raises
        ------
        ConfigError
            If the study cannot be run on these data.
        """

    @abstractmethod
    def run(self, run: Run) -> Report:
        """Execute tasks, in as many rounds as needed, and report on their outcomes.

        Parameters
        ----------
        run : Run
            It executes the tasks, and holds the settings that all experiments have.

        Returns
        -------
        Report
            What to show and write. The runner adds the failed tasks, the warnings and the versions.
        """
