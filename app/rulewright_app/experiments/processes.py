"""Worker processes, seen from their parent.

Every task runs in one, so that a time limit or Ctrl-C can stop any code, and a crash costs one task.
joblib's own process pools cannot kill a single worker.
"""

import contextlib
import json
import os
import pickle
import queue
import subprocess
import sys
import threading
import time

import cloudpickle

from rulewright.errors import RulewrightError
from rulewright.experiment import Outcome, Task
from rulewright_app import local_modules

_CORE_LIMITS = ("LOKY_MAX_CPU_COUNT", "OMP_NUM_THREADS")
# Sums in linear algebra depend on the number of threads, and results must not.
_ONE_BLAS_THREAD = dict.fromkeys(("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1")


class Cancelled(Exception):
    """The pool was closed during this task."""


class _Died(Exception):
    pass


def pack(task: Task) -> bytes:
    """The task, and the user's modules, which the worker needs before it can unpickle the task."""
    try:
        return pickle.dumps((local_modules.served(), cloudpickle.dumps((task.function, task.arguments))))
    except Exception as error:
        raise RulewrightError(f"The task {task.key} cannot be sent to a worker: {error}") from error


class _Process:
    def __init__(self, cores: int) -> None:
        environment = os.environ | dict.fromkeys(_CORE_LIMITS, str(cores)) | _ONE_BLAS_THREAD
        environment["PYTHONPATH"] = os.pathsep.join(filter(None, sys.path))
        self._child = subprocess.Popen(
            [sys.executable, "-P", "-m", "rulewright_app.experiments.worker"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=environment,
            # Ctrl-C goes to the parent alone: by the first of these on POSIX, by the second on Windows.
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
        self._lines: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        threading.Thread(target=self._listen, daemon=True).start()

    @property
    def alive(self) -> bool:
        return self._child.poll() is None

    def run(self, payload: bytes, time_limit: float | None) -> Outcome:
        assert self._child.stdin is not None
        with contextlib.suppress(OSError, ValueError):  # a dead child shows below
            self._child.stdin.writelines([len(payload).to_bytes(8), payload])
            self._child.stdin.flush()
        deadline = None
        while True:
            try:
                line = self._lines.get(timeout=deadline and max(0, deadline - time.monotonic()))
            except queue.Empty:
                self.kill()
                return Outcome("timeout", cause=f"passed the time limit of {time_limit:g} s")
            if not line.endswith(b"\n"):
                code = self._child.wait()
                raise _Died(f"was killed by signal {-code}" if code < 0 else f"exited with status {code}")
            message = json.loads(line)
            if isinstance(message, dict):
                return Outcome(**message)
            seconds, running = message
            deadline = time.monotonic() + min(time_limit, 1e8) - seconds if time_limit and running else None

    def kill(self) -> None:
        self._child.kill()
        self._child.wait()
        with contextlib.suppress(OSError):
            if self._child.stdin:
                self._child.stdin.close()

    def _listen(self) -> None:
        assert self._child.stdout is not None
        with self._child.stdout as lines:
            for line in lines:
                self._lines.put(line)
        self._lines.put(b"")


class ProcessPool:
    """Lends each calling thread a worker process, which may use `cores` cores."""

    def __init__(self, cores: int) -> None:
        self._cores = cores
        self._lock = threading.Lock()
        self._idle: list[_Process] = []
        self._busy: set[_Process] = set()
        self._closed = False

    def run(self, payload: bytes, time_limit: float | None) -> Outcome:
        # A worker may be lost through no fault of the task, so the task gets a second one.
        for _ in range(2):
            process = self._borrow()
            try:
                outcome = process.run(payload, time_limit)
            except _Died as death:
                process.kill()
                outcome = Outcome("failed", cause=f"the worker process {death}")
                self._give_back(process)
            else:
                self._give_back(process)
                break
        return outcome

    def close(self) -> None:
        with self._lock:
            self._closed = True
            processes = [*self._idle, *self._busy]
        for process in processes:
            process.kill()

    def _borrow(self) -> _Process:
        with self._lock:
            if self._closed:
                raise Cancelled
            self._idle = [process for process in self._idle if process.alive]
            process = self._idle.pop() if self._idle else _Process(self._cores)
            self._busy.add(process)
            return process

    def _give_back(self, process: _Process) -> None:
        with self._lock:
            if self._closed:
                raise Cancelled
            self._busy.remove(process)
            self._idle.append(process)
