"""Runs tasks on a dask.distributed cluster. Each Dask worker passes them on to worker processes of ours."""

import logging
import secrets
import warnings
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, wait
from contextlib import suppress
from functools import cache
from typing import Any

from rulewright.errors import RulewrightError
from rulewright.experiment import Outcome, Task
from rulewright_app.workers.pool import Cancelled, OnDone, ProcessPool, pack

_CONNECT_SECONDS = 10
_WAIT_FOR_WORKERS_SECONDS = 60
#: A short queue keeps the workers busy without holding the data of every task at once.
_QUEUED_TASKS_PER_THREAD = 3


class ClusterExecutor:
    """Sends each task, with its data, to the scheduler at `address`. All workers must have these `versions`."""

    def __init__(self, address: str, versions: dict[str, str]) -> None:
        try:
            from distributed import Client
        except ImportError as error:
            raise RulewrightError(
                "--scheduler needs the extra `dask`: pip install 'dask[distributed]'"
            ) from error
        logging.getLogger("distributed").setLevel(logging.CRITICAL)  # we report its troubles ourselves
        self._address = address
        # Workers keep a pool for each run, under this key.
        self._run = (secrets.token_hex(8), tuple(versions.items()))
        try:
            with warnings.catch_warnings(action="ignore"):
                self._client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise RulewrightError(f"No Dask scheduler answers at {address}: {error}") from error
        try:
            self._check_workers(versions)
        except BaseException:
            self._client.close()
            raise

    def execute(self, tasks: list[Task], time_limit: float | None, on_done: OnDone) -> None:
        """Run the tasks, and call `on_done` with each task and its outcome as it ends."""
        executor = self._client.get_executor(pure=False)
        waiting = tasks[::-1]
        running: dict[Any, Task] = {}
        try:
            while waiting or running:
                queue_length = _QUEUED_TASKS_PER_THREAD * self._count_threads()
                while waiting and len(running) < queue_length:
                    task = waiting.pop()
                    with warnings.catch_warnings(action="ignore"):  # tasks are large on purpose
                        running[executor.submit(_run_on_worker, self._run, pack(task), time_limit)] = task
                # The timeout lets the loop notice workers that come and go.
                for future in wait(running, timeout=1, return_when=FIRST_COMPLETED).done:
                    on_done(running.pop(future), _outcome_of(future))
        except RulewrightError:
            raise
        except Exception as error:
            raise RulewrightError(
                f"The cluster at {self._address} was lost ({type(error).__name__}: {error}). "
                "The same command goes on from here."
            ) from error

    def close(self) -> None:
        """Stop this run's processes on the workers, and disconnect. The cluster may already be gone."""
        with suppress(Exception):
            self._client.sync(
                lambda: self._client.run(_stop_on_worker, self._run, on_error="ignore"), callback_timeout=1
            )
        with suppress(Exception):
            self._client.close(timeout=1)

    def _count_threads(self) -> int:
        """Count the threads of all workers. If there is none, wait for one."""
        while not (n_threads := sum(self._client.nthreads().values())):
            try:
                self._client.wait_for_workers(1, _WAIT_FOR_WORKERS_SECONDS)
            except TimeoutError as error:
                raise RulewrightError(
                    f"The scheduler at {self._address} has had no worker for {_WAIT_FOR_WORKERS_SECONDS} s. "
                    f"Start one with: dask worker {self._address}"
                ) from error
        return int(n_threads)

    def _check_workers(self, versions: dict[str, str]) -> None:
        self._count_threads()
        answers = self._client.run(_version_checker(), versions, on_error="return")
        names = self._client.run(lambda dask_worker: dask_worker.name, on_error="ignore")
        complaints = []
        for address, answer in sorted(answers.items()):
            if answer:
                name = names.get(address, address)
                worker = address if name == address else f"{address} ({name})"
                fault = answer if isinstance(answer, str) else f"cannot be checked: {answer}"
                complaints.append(f"  worker {worker} {fault}")
        if complaints:
            raise RulewrightError("\n".join(["Some workers cannot run this experiment:", *complaints]))


def _outcome_of(future: Any) -> Any:
    from distributed import KilledWorker

    try:
        return future.result()
    except KilledWorker:
        return Outcome("failed", cause="each Dask worker that took it was lost")


def _version_checker() -> Callable[..., str]:
    """Give a function that says how its machine differs from some versions, or gives "" if it does not.

    A nested function is pickled by value, so it also runs on a worker that lacks rulewright.
    """

    def describe_differences(versions: dict[str, str]) -> str:
        import platform
        from importlib import metadata

        differences = []
        for name, version in versions.items():
            try:
                present = platform.python_version() if name == "python" else metadata.version(name)
            except metadata.PackageNotFoundError:
                differences.append(f"lacks {name} {version}")
                continue
            n_parts = 2 if name == "python" else None  # Python's patch level does not matter
            if present.split(".")[:n_parts] != version.split(".")[:n_parts]:
                differences.append(f"has {name} {present}, not {version}")
        return "; ".join(differences)

    return describe_differences


# The functions below run on the Dask workers.


@cache
def _worker_state(run_id: str, versions: Any) -> tuple[ProcessPool, str]:
    """Give this worker's pool for a run, and how its versions differ from those of the run."""
    return ProcessPool(cores=1), _version_checker()(dict(versions))


def _run_on_worker(run: Any, payload: bytes, time_limit: float | None) -> Outcome:
    from distributed import get_worker

    pool, differences = _worker_state(*run)
    if differences:  # this worker joined after the check
        return Outcome("failed", cause=f"the worker {get_worker().address} {differences}")
    try:
        return pool.run(payload, time_limit)
    except Cancelled:
        return Outcome("failed", cause="the run was stopped")


def _stop_on_worker(run: Any) -> None:
    pool, _ = _worker_state(*run)
    pool.close()
