"""The main program of a worker process. `pool.py` is the other side.

It reads packed tasks from standard input, each after its length, and answers in lines of JSON. An object is the
outcome of the task. A list `[seconds used, whether the clock runs]` lets the parent enforce the time limit.
Its arguments are modules to import at once.
"""

import gc
import io
import json
import os
import pickle
import queue
import sys
import threading
import warnings
from contextlib import suppress
from importlib import import_module
from typing import Any

from numba.core import event

from rulewright.errors import RulewrightWarning
from rulewright_app import OBJECTS_BETWEEN_COLLECTIONS, local_modules
from rulewright_app.failures import explain_failure
from rulewright_app.workers.pool import LENGTH_BYTES
from rulewright_engine.timing import CLOCK

#: A worker ends after so long without a task, because on a cluster it cannot know that a killed run is over.
_IDLE_SECONDS = 300


class _CompileListener(event.Listener):  # type: ignore[misc]
    """Stops the task's clock while numba compiles or loads a kernel."""

    def on_start(self, _: Any) -> None:
        """Stop the clock."""
        CLOCK.pause()

    def on_end(self, _: Any) -> None:
        """Let it go on."""
        CLOCK.resume()


def outcome_line(payload: bytes) -> str:
    """Run a packed task, and give its outcome as JSON."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", RulewrightWarning)
        try:
            function, arguments = _unpack(payload)
            value = function(*arguments)
            messages = [str(warning.message) for warning in caught if warning.category is RulewrightWarning]
            outcome = {"status": "ok", "value": value, "warnings": list(dict.fromkeys(messages))}
            return json.dumps(outcome, default=_array_as_list)
        except (Exception, SystemExit) as error:
            return json.dumps({"status": "failed", "cause": explain_failure(error)})


def _unpack(payload: bytes) -> Any:
    """Unpickle the call, and then start its clock: unpickling imports libraries, which is not the task's time."""
    CLOCK.pause()
    try:
        pickles = io.BytesIO(payload)  # they come from the parent process, never from a file
        local_modules.serve(pickle.load(pickles))
        return pickle.load(pickles)
    finally:
        CLOCK.restart()
        CLOCK.resume()


def _array_as_list(value: Any) -> Any:
    if not hasattr(value, "tolist"):
        raise TypeError(f"a task cannot return a {type(value).__name__}, which JSON does not hold")
    return value.tolist()


def main() -> None:
    """Run tasks until the parent is gone or sends no more."""
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    # The pipes move to new descriptors, so that what a plugin reads or prints cannot disturb them.
    requests = os.fdopen(os.dup(0), "rb")
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    payloads: queue.SimpleQueue[bytes] = queue.SimpleQueue()

    def listen() -> None:
        while size := int.from_bytes(requests.read(LENGTH_BYTES)):
            payloads.put(requests.read(size))
        os._exit(0)  # the parent is gone, perhaps killed: stop even in the middle of a task

    threading.Thread(target=listen, daemon=True).start()
    for module in sys.argv[1:]:
        import_module(module)
    CLOCK.on_change = lambda seconds, running: print(json.dumps([seconds, running]), file=answers)
    event.register("numba:compiler_lock", _CompileListener())
    with suppress(queue.Empty, BrokenPipeError):
        while True:
            payload = payloads.get(timeout=_IDLE_SECONDS)
            print(outcome_line(payload), file=answers)
            sys.stdout.flush()
    os._exit(0)


if __name__ == "__main__":
    main()
