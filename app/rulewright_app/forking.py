"""Shares numbered jobs, such as the folds of a cross-validation, among forked copies of this process.

Threads would wait for each other, since much of a search is Python, and a fresh process would spend seconds on
its imports. So on Linux the process is forked. Elsewhere that is unsafe, and threads do the jobs.
"""

import logging
import multiprocessing
import os
import signal
import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, Generic, Self, TypeVar

from rulewright.runtime.threads import Threads

Result = TypeVar("Result")


class SharedJobs(Generic[Result]):
    """Jobs that begin on entry to a `with` block. This process may do other work before it asks for `results`.

    Parameters
    ----------
    job : callable
        It takes the number of a job, and gives a result that can be pickled.
    count : int
        The number of jobs.
    n_jobs : int
        How many may run at once, this process included; -1 means one for each core.
    """

    def __init__(self, job: Callable[[int], Result], count: int, n_jobs: int) -> None:
        self._job = job
        self._count = count
        self._n_jobs = n_jobs
        #: Each forked process, by the end of the pipe at which its results arrive.
        self._children: dict[Any, Any] = {}

    def __enter__(self) -> Self:
        n_children = min(Threads.allowed(self._n_jobs) - 1, self._count)
        if sys.platform == "linux" and n_children:
            # Python warns of the libraries' idle threads, but a child makes them anew.
            # If the system allows no child, the jobs are done here.
            with warnings.catch_warnings(action="ignore", category=DeprecationWarning), suppress(OSError):
                self._fork(n_children)
        return self

    def __exit__(self, *_: object) -> None:
        for receiver, child in self._children.items():
            child.kill()
            child.join()
            receiver.close()

    def results(self, on_done: Callable[[], None]) -> list[Result]:
        """Help with the jobs that are left, and give all results in order. `on_done` is called after each job.

        A job that failed in a child is done again here, so that its error is raised as usual.
        """
        results = {}

        def run(index: int) -> None:
            results[index] = self._job(index)
            on_done()

        if self._children:
            for index in self._claim_jobs():
                run(index)
        for receiver in self._children:
            with suppress(EOFError, OSError):
                for index, result in receiver.recv().items():
                    results[index] = result
                    on_done()
        indices = range(self._count)
        with Threads(1 if self._children else self._n_jobs) as threads:
            threads.map(run, [index for index in indices if index not in results])
        return [results[index] for index in indices]

    def _fork(self, n_children: int) -> None:
        context = multiprocessing.get_context("fork")
        self._next_index = context.Value("q", 0)
        for _ in range(n_children):
            receiver, sender = context.Pipe(duplex=False)
            with sender:
                child = context.Process(target=self._work_as_child, args=(sender,))
                child.start()
            self._children[receiver] = child

    def _claim_jobs(self) -> Iterator[int]:
        """Take one job after another from the counter that all the processes share."""
        while True:
            with self._next_index.get_lock():
                index = self._next_index.value
                self._next_index.value += 1
            if index >= self._count:
                return
            yield index

    def _work_as_child(self, sender: Any) -> None:
        """Do jobs in silence: messages, errors and Ctrl-C are the parent's business."""
        try:
            signal.signal(signal.SIGINT, signal.SIG_IGN)
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
            threading.Thread(target=_end_with_parent, daemon=True).start()
            logging.disable()
            warnings.simplefilter("ignore")
            sender.send({index: self._job(index) for index in self._claim_jobs()})
        finally:
            os._exit(0)


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(0)
