"""Runs tasks on this machine."""

import joblib

from rulewright.errors import RulewrightError
from rulewright.experiment import Task
from rulewright_app.workers.pool import OnDone, ProcessPool, pack

#: Each process costs some seconds and 300 MB.
_MAX_DEFAULT_JOBS = 8


class LocalExecutor:
    """Runs `jobs` tasks at a time, each with an equal share of the cores. -1 means one for each core."""

    def __init__(self, jobs: int | None) -> None:
        if jobs == 0:
            raise RulewrightError("--jobs is a number of processes, or -1 for one a core; not 0.")
        cores = joblib.cpu_count()
        self._jobs = joblib.effective_n_jobs(jobs) if jobs else min(cores, _MAX_DEFAULT_JOBS)
        self._pool = ProcessPool(cores=max(1, cores // self._jobs))

    def execute(self, tasks: list[Task], time_limit: float | None, on_done: OnDone) -> None:
        """Run the tasks, and call `on_done` with each task and its outcome as it ends."""

        def run(task: Task) -> None:
            on_done(task, self._pool.run(pack(task), time_limit))

        parallel = joblib.Parallel(min(self._jobs, len(tasks)), backend="threading", batch_size=1)
        parallel(map(joblib.delayed(run), tasks))

    def close(self) -> None:
        """Stop all worker processes."""
        self._pool.close()
