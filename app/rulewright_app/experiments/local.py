"""Runs tasks on this machine."""

from collections.abc import Callable, Sequence

import joblib

from rulewright.errors import RulewrightError
from rulewright.experiment import Outcome, Task
from rulewright_app.experiments.processes import ProcessPool, pack

# Each process costs some seconds and 300 MB.
_MAX_DEFAULT_JOBS = 8

OnDone = Callable[[Task, Outcome], None]


class LocalExecutor:
    """`jobs` tasks at a time (-1: one a core), each with an equal share of the cores."""

    def __init__(self, jobs: int | None) -> None:
        if jobs == 0:
            raise RulewrightError("--jobs is a number of processes, or -1 for one a core; not 0.")
        self._jobs = (
            min(joblib.cpu_count(), _MAX_DEFAULT_JOBS) if jobs is None else joblib.effective_n_jobs(jobs)
        )
        self._pool = ProcessPool(cores=max(1, joblib.cpu_count() // self._jobs))

    def execute(self, tasks: Sequence[Task], time_limit: float | None, on_done: OnDone) -> None:
        def run(task: Task) -> None:
            on_done(task, self._pool.run(pack(task), time_limit))

        parallel = joblib.Parallel(min(self._jobs, len(tasks)), backend="threading", batch_size=1)
        parallel(joblib.delayed(run)(task) for task in tasks)

    def close(self) -> None:
        self._pool.close()
