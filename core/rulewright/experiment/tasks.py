"""Tasks and their outcomes."""

import hashlib
import json
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Literal

import attrs

Status = Literal["ok", "failed", "timeout"]


@attrs.frozen(eq=False)
class Task:
    """`function(*arguments)`, run in another process. It must return what JSON can hold, or NumPy arrays.

    `key` is unique in its experiment, and the same in every run of it.
    """

    key: tuple[str | int, ...]
    function: Callable[..., Any]
    arguments: tuple[Any, ...] = ()


@attrs.frozen
class Outcome:
    status: Status
    value: Any = None
    cause: str = ""
    warnings: tuple[str, ...] = attrs.field(default=(), converter=tuple)

    @property
    def ok(self) -> bool:
        return self.status == "ok"


def derive_seed(*parts: str | int) -> int:
    """A seed that depends on `parts` alone."""
    return int.from_bytes(hashlib.sha256(json.dumps(parts).encode()).digest()[:4])


class TaskClock:
    """The seconds that count against a time limit. It stands still while kernels are compiled or loaded."""

    def __init__(self) -> None:
        self._origin = time.perf_counter()
        self._paused_at = 0.0
        self._pauses = 0
        self.on_change: Callable[[float, bool], None] = lambda seconds, running: None

    def seconds(self) -> float:
        return (self._paused_at if self._pauses else time.perf_counter()) - self._origin

    def restart(self) -> None:
        self._origin = self._paused_at = time.perf_counter()
        self.on_change(0, not self._pauses)

    def pause(self) -> None:
        self._pauses += 1
        if self._pauses == 1:
            self._paused_at = time.perf_counter()
            self.on_change(self.seconds(), False)

    def resume(self) -> None:
        self._pauses -= 1
        if self._pauses == 0:
            self._origin += time.perf_counter() - self._paused_at
            self.on_change(self.seconds(), True)


#: A worker process runs one task at a time.
CLOCK = TaskClock()


@attrs.define
class Timing:
    seconds: float = 0.0


@contextmanager
def timed() -> Iterator[Timing]:
    """Times the main work of a task, without compilation. The time limit starts anew before and after it."""
    timing = Timing()
    CLOCK.restart()
    yield timing
    timing.seconds = CLOCK.seconds()
    CLOCK.restart()
