"""Runs tasks on a dask.distributed cluster."""

import contextlib
import logging
import secrets
import time
import warnings
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import CancelledError
from functools import cache
from typing import Any

from rulewright.errors import RulewrightError
from rulewright.experiment import Outcome, Task
from rulewright_app.experiments.local import OnDone
from rulewright_app.experiments.processes import Cancelled, ProcessPool, pack

_CONNECT_SECONDS = 10
_WAIT_FOR_WORKERS_SECONDS = 60


def _differences_finder() -> Callable[[Mapping[str, str]], list[str]]:
    # A nested function travels by value, so it also runs on a worker that lacks rulewright.
    def differences(wanted: Mapping[str, str]) -> list[str]:
        import platform
        from importlib import metadata

        found = []
        for name, version in wanted.items():
            try:
                present = platform.python_version() if name == "python" else metadata.version(name)
            except metadata.PackageNotFoundError:
                found.append(f"lacks {name} {version}")
                continue
            digits = 2 if name == "python" else None
            if present.split(".")[:digits] != version.split(".")[:digits]:
                found.append(f"has {name} {present}, not {version}")
        return found

    return differences


@cache
def _worker_state(run: str, versions: tuple[tuple[str, str], ...]) -> tuple[ProcessPool, list[str]]:
    return ProcessPool(cores=1), _differences_finder()(dict(versions))


def _run_on_worker(run: str, versions: Any, payload: bytes, time_limit: float | None) -> Outcome:
    pool, differences = _worker_state(run, versions)
    if differences:  # it joined after the check
        import distributed

        return Outcome(
            "failed", cause=f"the worker {distributed.get_worker().address} {'; '.join(differences)}"
        )
    try:
        return pool.run(payload, time_limit)
    except Cancelled:
        return Outcome("failed", cause="the run was stopped")


def _stop_on_worker(run: str, versions: Any) -> None:
    _worker_state(run, versions)[0].close()


class ClusterExecutor:
    """Sends each task with its data. All workers must have the same `versions` as we do."""

    def __init__(self, address: str, versions: Mapping[str, str]) -> None:
        try:
            import distributed
        except ImportError as error:
            raise RulewrightError(
                "--scheduler needs the extra `dask`: pip install 'dask[distributed]'"
            ) from error
        logging.getLogger("distributed").setLevel(logging.CRITICAL)  # we report its troubles ourselves
        self._address = address
        self._identity = secrets.token_hex(8), tuple(versions.items())
        try:
            with warnings.catch_warnings(action="ignore"):
                self._client = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise RulewrightError(f"No Dask scheduler answers at {address}: {error}") from error
        try:
            self._check_workers(versions)
        except BaseException:
            self._client.close()
            raise

    def execute(self, tasks: Sequence[Task], time_limit: float | None, on_done: OnDone) -> None:
        import distributed

        waiting, running = list(reversed(tasks)), dict[Any, Task]()
        try:
            while waiting or running:
                # A short queue keeps the workers busy without holding every task's data at once.
                room = 3 * self._slots() - len(running)
                for _ in range(min(room, len(waiting))):
                    task = waiting.pop()
                    running[self._submit(task, time_limit)] = task
                pause_ends = time.monotonic() + 1
                while not any(future.done() for future in running) and time.monotonic() < pause_ends:
                    time.sleep(0.005)
                for future in [future for future in running if future.done()]:
                    try:
                        outcome = future.result(timeout=1)
                    except TimeoutError:  # its worker was lost with the result; Dask runs it again
                        continue
                    except distributed.KilledWorker:
                        outcome = Outcome("failed", cause="each Dask worker that took it was lost")
                    on_done(running.pop(future), outcome)
        except RulewrightError:
            raise
        except (Exception, CancelledError) as error:
            raise RulewrightError(
                f"The cluster at {self._address} was lost ({type(error).__name__}: {error}). "
                "The same command goes on from here."
            ) from error

    def close(self) -> None:
        with contextlib.suppress(Exception):  # the cluster may be gone
            stop = self._client.run
            self._client.sync(
                lambda: stop(_stop_on_worker, *self._identity, on_error="ignore"), callback_timeout=1
            )
        with contextlib.suppress(Exception):
            self._client.close(timeout=1)

    def _submit(self, task: Task, time_limit: float | None) -> Any:
        with warnings.catch_warnings(action="ignore"):  # of large tasks: they carry their data on purpose
            return self._client.submit(_run_on_worker, *self._identity, pack(task), time_limit, pure=False)

    def _slots(self) -> int:
        give_up = time.monotonic() + _WAIT_FOR_WORKERS_SECONDS
        while not (slots := sum(self._client.nthreads().values())):
            if time.monotonic() > give_up:
                raise RulewrightError(
                    f"The scheduler at {self._address} has had no worker for {_WAIT_FOR_WORKERS_SECONDS} s. "
                    f"Start one with: dask worker {self._address}"
                )
            time.sleep(0.2)
        return int(slots)

    def _check_workers(self, versions: Mapping[str, str]) -> None:
        self._slots()
        answers = self._client.run(_differences_finder(), dict(versions), on_error="return")
        names = self._client.run(lambda dask_worker: dask_worker.name, on_error="ignore")
        complaints = [
            f"  worker {address}"
            + (f" ({names[address]})" if names.get(address, address) != address else "")
            + (f" {'; '.join(answer)}" if isinstance(answer, list) else f" cannot be checked: {answer}")
            for address, answer in sorted(answers.items())
            if answer
        ]
        if complaints:
            raise RulewrightError("\n".join(["Some workers cannot run this experiment:", *complaints]))
