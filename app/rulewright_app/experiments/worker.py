"""The main program of a worker process: reads tasks from standard input, and answers in JSON lines."""

import json
import os
import pickle
import queue
import sys
import threading
import warnings
from typing import Any

from numba.core import event

from rulewright.errors import RulewrightWarning
from rulewright_app import local_modules
from rulewright_app.failures import explain_failure
from rulewright_engine.timing import CLOCK

# A cluster's worker cannot know that a killed run is over.
_IDLE_SECONDS = 300


class _CompileListener(event.Listener):  # type: ignore[misc]
    def on_start(self, _: Any) -> None:
        CLOCK.pause()

    def on_end(self, _: Any) -> None:
        CLOCK.resume()


def outcome_line(payload: bytes) -> str:
    """Runs a packed task."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", RulewrightWarning)
        try:
            CLOCK.pause()  # unpickling imports libraries
            try:
                sources, task = pickle.loads(payload)  # from our own parent process, never from a file
                local_modules.serve(sources)
                function, arguments = pickle.loads(task)
            finally:
                CLOCK.restart()
                CLOCK.resume()
            value = function(*arguments)
            notes = list(dict.fromkeys(str(w.message) for w in caught if w.category is RulewrightWarning))
            return json.dumps({"status": "ok", "value": value, "warnings": notes}, default=_plain)
        except (Exception, SystemExit) as error:
            return json.dumps({"status": "failed", "cause": explain_failure(error)})


def _plain(value: Any) -> Any:
    if not hasattr(value, "tolist"):
        raise TypeError(f"a task cannot return a {type(value).__name__}, which JSON does not hold")
    return value.tolist()


def main() -> None:
    requests, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)  # what a plugin prints must not pass for an answer
    payloads: queue.SimpleQueue[bytes] = queue.SimpleQueue()

    def listen() -> None:
        while size := int.from_bytes(requests.read(8)):
            payloads.put(requests.read(size))
        os._exit(0)  # the parent is gone, perhaps killed: stop even in mid-task

    threading.Thread(target=listen, daemon=True).start()
    CLOCK.on_change = lambda seconds, running: print(json.dumps([seconds, running]), file=answers)
    event.register("numba:compiler_lock", _CompileListener())
    try:
        while True:
            print(outcome_line(payloads.get(timeout=_IDLE_SECONDS)), file=answers)
            sys.stdout.flush()
    except (queue.Empty, BrokenPipeError):
        os._exit(0)


if __name__ == "__main__":
    main()
