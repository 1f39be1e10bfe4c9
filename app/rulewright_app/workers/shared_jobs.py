"""Shares numbered jobs, such as the folds of a cross-validation, between this process and worker processes.

Threads would wait for each other, since much of a search is Python. A worker spends seconds on its imports, so it
is started early, and takes a job only once it is ready. Nobody waits for its start.
"""

import base64
import pickle
import queue
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from typing import Any

from rulewright.errors import RulewrightError
from rulewright.experiment import Task
from rulewright.runtime.threads import Threads
from rulewright_app.workers.pool import Worker, WorkerDied, pack

Job = Callable[[int], Any]

#: In a worker, this holds the job, so that its data is sent only once.
_kept: list[Job] = []


class SharedJobs(ExitStack):
    """Jobs that workers begin on while this process does other work. Each has one core, and ends with the `with` block.

    Parameters
    ----------
    count : int
        The number of jobs.
    n_jobs : int
        How many may run at once, this process included; -1 means one for each core.
    preload : sequence of str
        Modules that the jobs need. The workers import them at once.
    """

    def __init__(self, count: int, n_jobs: int, preload: Sequence[str] = ()) -> None:
        super().__init__()
        self._count = count
        self._unclaimed = deque(range(count))
        #: For each job that a worker took, its number and its pickled result, or None if it failed there.
        self._answers: queue.SimpleQueue[tuple[int, str | None]] = queue.SimpleQueue()
        self._workers: list[Worker] = []
        with suppress(OSError):  # if the system allows no process, the jobs are done here
            for _ in range(min(Threads.allowed(n_jobs) - 1, count)):
                worker = Worker(1, preload, quiet=True)
                self._workers.append(worker)
                self.callback(worker.kill)

    def begin(self, job: Job) -> None:
        """Send the workers a function from the number of a job to its result. If it has no pickle, it stays here."""
        self._job = job
        if not self._workers:
            return
        with suppress(RulewrightError):
            payload = pack(Task((), _keep, (job,)))
            for worker in self._workers:
                # In a list, so that the thread can let go of this copy of the data.
                threading.Thread(target=self._feed, args=(worker, [payload]), daemon=True).start()

    def results(self, on_done: Callable[[], None], deadline: float | None = None) -> list[Any]:
        """Help with the jobs that are left, and give all results in order. `on_done` is called after each job.

        A job is done again here if it failed in a worker, so that its error is raised as usual. So is one that
        a worker has not ended by the `deadline`, a time of `time.monotonic`, which the job itself should heed.
        """
        results = {}
        for index in self._claim_jobs():
            results[index] = self._job(index)
            on_done()
        with suppress(queue.Empty):
            for _ in range(self._count - len(results)):
                seconds = deadline and min(max(0, deadline - time.monotonic()), threading.TIMEOUT_MAX)
                index, answer = self._answers.get(timeout=seconds)
                results[index] = pickle.loads(base64.b64decode(answer)) if answer else self._job(index)
                on_done()
        return [results[index] if index in results else self._job(index) for index in range(self._count)]

    def _claim_jobs(self) -> Iterator[int]:
        """Take one job after another from the queue that all threads share."""
        with suppress(IndexError):
            while True:
                yield self._unclaimed.popleft()

    def _feed(self, worker: Worker, payloads: list[bytes]) -> None:
        """Hand one worker the job, and then its numbers, until none is left or the worker fails."""
        with suppress(WorkerDied):
            if worker.run(payloads.pop()).status != "ok":
                return
            for index in self._claim_jobs():
                answer = None
                try:
                    answer = worker.run(pack(Task((), _run_kept, (index,)))).value
                finally:
                    self._answers.put((index, answer))


def _keep(job: Job) -> None:
    _kept.append(job)


def _run_kept(index: int) -> str:
    """Do one job in a worker, and give its result as text, since a worker answers in JSON."""
    return base64.b64encode(pickle.dumps(_kept[-1](index))).decode()
