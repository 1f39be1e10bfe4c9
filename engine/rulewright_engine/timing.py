"""The clock that times a task of an experiment, leaving out the time spent on compiling kernels."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import SimpleNamespace


class TaskClock:
    """Counts the seconds that a task has used of its time limit.

    Attributes
    ----------
    on_change : callable
        It is called with the seconds so far and whether the clock runs, whenever the clock restarts, stops or
        goes on. A worker passes that on to its parent process, which enforces the limit.
    """

    def __init__(self) -> None:
        self._origin = time.perf_counter()
        self._paused_at = 0.0
        self._pauses = 0
        self.on_change: Callable[..., None] = lambda seconds, running: None

    def seconds(self) -> float:
        """Give the seconds for which the clock has run since its last restart."""
        now = self._paused_at if self._pauses else time.perf_counter()
        return now - self._origin

    def restart(self) -> None:
        """Set the clock to zero. A paused clock stays paused."""
        self._origin = self._paused_at = time.perf_counter()
        self.on_change(0, not self._pauses)

    def pause(self) -> None:
        """Stop the clock. Pauses may be nested."""
        self._pauses += 1
        if self._pauses == 1:
            self._paused_at = time.perf_counter()
            self.on_change(self.seconds(), False)

    def resume(self) -> None:
        """End the innermost pause."""
        self._pauses -= 1
        if self._pauses == 0:
            self._origin += time.perf_counter() - self._paused_at
            self.on_change(self.seconds(), True)


#: One clock is enough, because a worker process runs one task at a time.
CLOCK = TaskClock()


@contextmanager
def timed() -> Iterator[SimpleNamespace]:
    """Time the main work of a task. The time limit starts anew before and after the block.

    Yields
    ------
    timing : object
        After the block, `timing.seconds` holds its duration without the time spent on compiling.
    """
    timing = SimpleNamespace()
    CLOCK.restart()
    yield timing
    timing.seconds = CLOCK.seconds()
    CLOCK.restart()
