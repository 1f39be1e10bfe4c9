"""Shares the work of one fit among threads, which pays because the kernels release the GIL."""

import itertools
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Self, TypeVar

import joblib

from rulewright.errors import ConfigError

Item = TypeVar("Item")
Result = TypeVar("Result")


class Threads:
    """A pool of threads, to be used in a `with` block.

    Parameters
    ----------
    n_jobs : int, optional
        The number of threads, as in scikit-learn: None means one, -1 all cores, and -2 all but one.

    Attributes
    ----------
    count : int
        The number of threads, the caller's included. It never exceeds the cores that this process may use, which
        in the worker of an experiment are only a share of the machine's.
    """

    def __init__(self, n_jobs: int | None = None) -> None:
        self.count = self.allowed(n_jobs)
        self._pool = ThreadPoolExecutor(self.count - 1) if self.count > 1 else None

    @staticmethod
    def allowed(n_jobs: int | None) -> int:
        """Give the number of threads that `n_jobs` stands for on this machine."""
        if n_jobs == 0:
            raise ConfigError(
                "n_jobs should be a number of threads, or -1 for all cores, not 0.", ("n_jobs",)
            )
        if n_jobs is None or n_jobs == 1:
            return 1
        cores: int = joblib.cpu_count()
        return min(n_jobs, cores) if n_jobs > 0 else max(1, cores + 1 + n_jobs)

    def map(self, function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        """Call `function` on each item, and give the results in order. It must not use this pool itself."""
        items = list(items)
        if self._pool is None or len(items) < 2:
            return list(map(function, items))
        results: list[Any] = [None] * len(items)
        unclaimed = itertools.count()

        def work() -> None:
            # Leaving the `with` block, as on Ctrl-C, takes the pool away and so stops the helpers.
            while self._pool and (index := next(unclaimed)) < len(items):
                results[index] = function(items[index])

        # The calling thread works too, which saves waking a thread for short maps.
        helpers = [self._pool.submit(work) for _ in range(min(self.count, len(items)) - 1)]
        work()
        for helper in helpers:
            if not helper.cancel():
                helper.result()
        return results

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._pool:
            self._pool.shutdown(wait=False, cancel_futures=True)
            self._pool = None
