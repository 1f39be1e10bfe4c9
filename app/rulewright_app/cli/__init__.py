"""The `rulewright` command. Its modules import what is heavy only inside the commands."""

import gc
import os
import signal
import sys
import threading
import traceback
import warnings
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import typer
from typer.core import TyperGroup

from rulewright.errors import RulewrightError, RulewrightWarning
from rulewright_app import OBJECTS_BETWEEN_COLLECTIONS
from rulewright_app.cli import check, experiments, fit, generate, inspect, predict, score, show
from rulewright_app.cli.data import Command, hide_passwords, with_data
from rulewright_app.cli.options import COLUMN_OPTIONS, FILE_OPTIONS, input_options
from rulewright_app.cli.streams import guard_streams, write_errors

BAD_INPUT = 2
INTERRUPTED = 130
_SECONDS_TO_CLEAN_UP = 2

_COMMANDS: tuple[Command, ...] = (
    fit.fit,
    predict.predict,
    score.score,
    check.check,
    show.show,
    inspect.inspect,
    generate.generate,
    experiments.run,
    experiments.plugins,
)
#: For each command that takes DATA, the options that say how to read it.
_DATA_OPTIONS = {
    "fit": COLUMN_OPTIONS | FILE_OPTIONS,
    "inspect": COLUMN_OPTIONS | FILE_OPTIONS,
    "predict": FILE_OPTIONS,
    "score": FILE_OPTIONS,
    "check": FILE_OPTIONS,
}


class _Commands(TyperGroup):
    """Keeps from typer the exceptions that it would answer with status 1, which is for a command's findings."""

    def invoke(self, context: Any) -> Any:
        try:
            return super().invoke(context)
        except OSError as error:
            raise RulewrightError(str(error)) from error
        except (EOFError, SystemExit) as error:
            raise RulewrightError(_describe_unexpected(error)) from error


def _build_app(invoked: Sequence[str]) -> typer.Typer:
    """Only the invoked command gets the outcome kinds' options, since finding those loads the plugins."""
    app = typer.Typer(
        cls=_Commands,
        help="Learn readable rules, and how precise each will be on new data.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    app.callback(invoke_without_command=True)(_options)
    for command in _COMMANDS:
        name = command.__name__
        if options := _DATA_OPTIONS.get(name):
            if name in invoked and name != "predict":
                options = options | input_options()
            command = with_data(command, options)
        app.command()(command)
    return app


def _options(version: bool = typer.Option(False, "--version", help="Show the version.")) -> None:
    if version:
        import rulewright

        print(rulewright.__version__)
        raise typer.Exit


class _Interrupted(BaseException):
    """Not a KeyboardInterrupt, which typer would turn into an exit that waits for every thread."""


def main() -> NoReturn:
    """Run the command line, and leave with its exit status. Ctrl-C always ends it within a few seconds."""
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    interrupted = threading.Event()

    def interrupt(*_: Any) -> None:
        interrupted.set()
        # A library's callback may swallow the exception.
        threading.Timer(_SECONDS_TO_CLEAN_UP, _leave).start()
        raise _Interrupted

    signal.signal(signal.SIGINT, interrupt)
    signal.signal(signal.SIGTERM, interrupt)
    guard_streams()
    try:
        status = invoke(sys.argv[1:], interrupted.is_set)
        if not _flush_output():
            status = BAD_INPUT
    except BaseException as error:  # Python's own status would be 1
        status = BAD_INPUT
        if not interrupted.is_set():
            _say(f"Error: {_describe_unexpected(error)}")
    if interrupted.is_set():
        _leave()
    gc.freeze()
    sys.exit(status)


def _flush_output() -> bool:
    """Tell whether all output was written, and else say why not. A reader that has left is no error."""
    sys.stdout.flush()
    sys.stderr.flush()
    failures = {name: error for name, error in write_errors.items() if not isinstance(error, BrokenPipeError)}
    for name, error in failures.items():
        _say(f"Error: cannot write to {name}: {error.strerror}.")
    return not failures


def _describe_unexpected(error: BaseException) -> str:
    frame = traceback.extract_tb(error.__traceback__)[-1]
    return f"unexpected {type(error).__name__} in {frame.filename}, line {frame.lineno}: {error}"


def _leave() -> NoReturn:
    _say("Interrupted.")
    os._exit(INTERRUPTED)


def invoke(arguments: Sequence[str], interrupted: Callable[[], bool] = lambda: False) -> int:
    """Run one command line, and return its exit status."""
    said = set()

    def show_warning(message: Any, *_: Any, **__: Any) -> None:
        if str(message) not in said:
            said.add(str(message))
            _say(f"Warning: {message}")

    with warnings.catch_warnings():
        warnings.simplefilter("always", RulewrightWarning)
        warnings.showwarning = show_warning
        try:
            _build_app(arguments[:1])(hide_passwords(arguments), prog_name="rulewright")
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
