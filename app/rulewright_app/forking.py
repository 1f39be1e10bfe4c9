"""Shares numbered jobs among copies of this process.

Threads would wait for each other, since much of a search is Python, and a fresh process would spend seconds on
its imports. So on Linux the process is forked. Elsewhere that is unsafe, and threads do the jobs.
"""

import contextlib
import logging
import multiprocessing
import os
import signal
import sys
import threading
import warnings
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import Any, Generic, NoReturn, Self, TypeVar

from rulewright.runtime.threads import Threads

Result = TypeVar("Result")


class SharedJobs(Generic[Result]):
    """The copies begin on entry to a `with` block. This process may do other work before it asks for `results`."""

    def __init__(self, job: Callable[[int], Result], count: int, n_jobs: int) -> None:
        self._job, self._count, self._n_jobs = job, count, n_jobs
        self._copies: list[tuple[Any, Connection]] = []

    def __enter__(self) -> Self:
        if sys.platform == "linux" and (copies := min(Threads.allowed(self._n_jobs) - 1, self._count)):
            # The libraries' idle threads, of which Python warns, are made anew in a copy.
            quietly = warnings.catch_warnings(action="ignore", category=DeprecationWarning)
            with quietly, contextlib.suppress(OSError):  # without copies, the jobs are done here
                self._fork(copies)
        return self

    def __exit__(self, *_: object) -> None:
        for process, results in self._copies:
            process.kill()
            process.join()
            results.close()

    def results(self, on_done: Callable[[], None]) -> list[Result]:
        """In order. A job that failed in a copy is done again here, so that its error is raised as usual."""
        done: dict[int, Result] = {}

        def do(index: int) -> None:
            done[index] = self._job(index)
            on_done()

        while self._copies and (index := self._claim()) < self._count:
            do(index)
        for _, results in self._copies:
            with contextlib.suppress(EOFError, OSError):
                for index, result in results.recv().items():
                    done[index] = result
                    on_done()
        with Threads(1 if self._copies else self._n_jobs) as threads:
            threads.map(do, [index for index in range(self._count) if index not in done])
        return [done[index] for index in range(self._count)]

    def _fork(self, copies: int) -> None:
        context = multiprocessing.get_context("fork")
        self._claimed = context.Value("q", 0)
        for _ in range(copies):
            receiver, sender = context.Pipe(duplex=False)
            with sender:
                process = context.Process(target=self._work, args=(sender,))
                process.start()
            self._copies.append((process, receiver))

    def _claim(self) -> int:
        with self._claimed.get_lock():
            self._claimed.value += 1
            return int(self._claimed.value) - 1

    def _work(self, results: Connection) -> NoReturn:
        try:
            signal.signal(signal.SIGINT, signal.SIG_IGN)
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
            threading.Thread(target=_end_with_parent, daemon=True).start()
            logging.disable()
            warnings.simplefilter("ignore")
            done = {}
            while (index := self._claim()) < self._count:
                done[index] = self._job(index)
            results.send(done)
        finally:
            os._exit(0)


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(0)
