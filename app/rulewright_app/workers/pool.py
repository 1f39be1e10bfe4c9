"""Starts worker processes, hands them tasks, and stops them. `main.py` is the other side.

Every task runs in such a process, so that a time limit or Ctrl-C can stop any code, and a crash costs one task.
joblib's process pools cannot kill a single worker. A worker is a fresh interpreter and no fork, which would hang
once OpenMP has run. Tasks reach it through a pipe, so no data is written to disk.
"""

import io
import json
import os
import pickle
import queue
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import cloudpickle

from rulewright.errors import RulewrightError
from rulewright.experiment import Outcome, Task
from rulewright_app import local_modules

OnDone = Callable[[Task, Outcome], None]

#: A request to a worker begins with its length, in this many bytes.
LENGTH_BYTES = 8

#: A worker may be lost through no fault of the task, so the task gets a second one.
_ATTEMPTS = 2
#: Python cannot wait for much longer than this at a time.
_MAX_SECONDS = 1e8
_CORE_LIMITS = ("LOKY_MAX_CPU_COUNT", "OMP_NUM_THREADS")
#: Sums in linear algebra depend on the number of threads, and results must not.
_ONE_BLAS_THREAD = {"OPENBLAS_NUM_THREADS": "1", "MKL_NUM_THREADS": "1", "VECLIB_MAXIMUM_THREADS": "1"}


class Cancelled(Exception):
    """The pool was closed before or during this task."""


class WorkerDied(Exception):
    """The worker process ended without an answer."""


def pack(task: Task) -> bytes:
    """Pickle a task together with the user's modules, which the worker needs before it can unpickle the call."""
    payload = io.BytesIO()
    pickle.dump(local_modules.served(), payload)
    try:
        cloudpickle.dump((task.function, task.arguments), payload)
    except Exception as error:
        raise RulewrightError(f"The task {task.key} cannot be sent to a worker: {error}") from error
    return payload.getvalue()


class Worker:
    """One worker process.

    Parameters
    ----------
    cores : int
        How many cores it may use.
    preload : sequence of str
        Modules that it imports while it waits for its first task.
    quiet : bool, default=False
        Whether to drop what it prints.
    """

    def __init__(self, cores: int, preload: Sequence[str] = (), quiet: bool = False) -> None:
        environment = os.environ | _ONE_BLAS_THREAD | dict.fromkeys(_CORE_LIMITS, str(cores))
        environment["PYTHONPATH"] = os.pathsep.join(filter(None, sys.path))
        self.process: Any = subprocess.Popen(
            [sys.executable, "-P", "-m", "rulewright_app.workers.main", *preload],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL if quiet else None,
            env=environment,
            # Ctrl-C goes to the parent alone: by the first of these on POSIX, by the second on Windows.
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
        # Reading a pipe cannot time out on every system, so a thread passes its lines on to a queue.
        self._lines: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        threading.Thread(target=self._listen, daemon=True).start()

    def run(self, payload: bytes, time_limit: float | None = None) -> Outcome:
        """Send a packed task and wait for its outcome. If it passes the time limit, the process is killed."""
        with suppress(OSError, ValueError):  # that the process is dead shows below
            self.process.stdin.writelines([len(payload).to_bytes(LENGTH_BYTES), payload])
            self.process.stdin.flush()
        deadline = None
        while True:
            try:
                line = self._lines.get(timeout=deadline and max(0, deadline - time.monotonic()))
            except queue.Empty:
                self.kill()
                return Outcome("timeout", cause=f"passed the time limit of {time_limit:g} s")
            if not line.endswith(b"\n"):
                status = self.process.wait()
                self.kill()
                raise WorkerDied(
                    f"was killed by signal {-status}" if status < 0 else f"exited with status {status}"
                )
            message = json.loads(line)
            if isinstance(message, dict):
                return Outcome(**message)
            seconds_used, clock_runs = message
            deadline = None
            if time_limit and clock_runs:
                deadline = time.monotonic() + min(time_limit, _MAX_SECONDS) - seconds_used

    def kill(self) -> None:
        """End the process, and close the pipe to it."""
        self.process.kill()
        self.process.wait()
        with suppress(OSError):
            self.process.stdin.close()

    def _listen(self) -> None:
        with self.process.stdout as lines:
            for line in lines:
                self._lines.put(line)
        self._lines.put(b"")


class ProcessPool:
    """Lends each calling thread a worker process, which may use `cores` cores."""

    def __init__(self, cores: int) -> None:
        self._cores = cores
        self._lock = threading.Lock()
        self._workers: list[Worker] = []
        self._idle: list[Worker] = []
        self._closed = False

    def run(self, payload: bytes, time_limit: float | None) -> Outcome:
        """Run a task that `pack` gave, and wait for its outcome. Raise `Cancelled` if the pool is closed."""
        for _ in range(_ATTEMPTS):
            worker = self._borrow()
            try:
                outcome = worker.run(payload, time_limit)
                break
            except WorkerDied as death:
                outcome = Outcome("failed", cause=f"the worker process {death}")
        with self._lock:
            if self._closed:
                raise Cancelled
            self._idle.append(worker)
        return outcome

    def close(self) -> None:
        """Kill all workers, also in the middle of a task."""
        with self._lock:
            self._closed = True
            for worker in self._workers:
                worker.kill()

    def _borrow(self) -> Worker:
        """Take an idle worker that is still alive, or else start one."""
        with self._lock:
            if self._closed:
                raise Cancelled
            while self._idle:
                worker = self._idle.pop()
                if worker.process.poll() is None:
                    return worker
            worker = Worker(self._cores)
            self._workers.append(worker)
            return worker
