"""The `rulewright` command. Its modules import what is heavy only inside the commands."""

import gc
import os
import signal
import sys
import threading
import warnings
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import typer

from rulewright.errors import RulewrightError, RulewrightWarning
from rulewright_app.cli import check, experiments, fit, generate, inspect, predict, score, show

BAD_INPUT = 2
INTERRUPTED = 130
_SECONDS_TO_CLEAN_UP = 2
# Imports make many objects and no garbage; at Python's usual pace, looking for it takes a fifth of a short command.
_OBJECTS_BETWEEN_COLLECTIONS = 100_000

app = typer.Typer(
    help="Learn readable rules, and how precise each will be on new data.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for _command in (
    fit.fit,
    predict.predict,
    score.score,
    check.check,
    show.show,
    inspect.inspect,
    generate.generate,
    experiments.run,
    experiments.plugins,
):
    app.command()(_command)


@app.callback(invoke_without_command=True)
def _options(version: bool = typer.Option(False, "--version", help="Show the version.")) -> None:
    if version:
        import rulewright

        print(rulewright.__version__)
        raise typer.Exit


class _Interrupted(BaseException):
    """Not a KeyboardInterrupt, which typer would turn into an exit that waits for every thread."""


def main() -> NoReturn:
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    interrupted = threading.Event()

    def interrupt(*_: Any) -> None:
        interrupted.set()
        # A library's callback may swallow the exception.
        threading.Timer(_SECONDS_TO_CLEAN_UP, _leave).start()
        raise _Interrupted

    signal.signal(signal.SIGINT, interrupt)
    signal.signal(signal.SIGTERM, interrupt)
    for stream in filter(None, (sys.stdout, sys.stderr)):  # a closed one is None
        stream.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
    try:
        status = invoke(sys.argv[1:], interrupted.is_set)
        _flush_output()
        gc.freeze()
        sys.exit(status)
    except BaseException:
        if not interrupted.is_set():
            raise
    _leave()


def _flush_output() -> None:
    """A reader that has left is no error. Python would complain of it on its way out."""
    try:
        print(end="", flush=True)
    except BrokenPipeError:
        sys.stdout = None


def _leave() -> NoReturn:
    _say("Interrupted.")
    os._exit(INTERRUPTED)


def invoke(arguments: Sequence[str], interrupted: Callable[[], bool] = lambda: False) -> int:
    """Runs one command line, and returns its exit status."""
    said = set()

    def show_warning(message: Any, *_: Any, **__: Any) -> None:
        if str(message) not in said:
            said.add(str(message))
            _say(f"Warning: {message}")

    with warnings.catch_warnings():
        warnings.simplefilter("always", RulewrightWarning)
        warnings.showwarning = show_warning
        try:
            app(list(arguments), prog_name="rulewright")
        except SystemExit as stop:
            return int(stop.code or 0)
        except (RulewrightError, OSError) as error:
            if not interrupted():  # a library may wrap the interrupt in an error of its own
                _say(f"Error: {error}")
            return BAD_INPUT
        except MemoryError:
            _say("Error: out of memory.")
            return BAD_INPUT
    return 0


def _say(text: str) -> None:
    from rulewright.literals import printable

    print(printable(text), file=sys.stderr, flush=True)
