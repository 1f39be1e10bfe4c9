"""Says in one line why a user's own code failed, and where."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import metadata

from rulewright.errors import RulewrightError
from rulewright.hooks.specs import PROJECT
from rulewright_app import local_modules


def explain_failure(error: BaseException) -> str:
    cause = str(error) if isinstance(error, RulewrightError) else f"{type(error).__name__}: {error}"
    return _own_place(error) + cause


def _own_place(error: BaseException) -> str:
    """The last line that ran in a local module or a third party's plugin, also before the error was wrapped."""
    if error.__cause__ and (place := _own_place(error.__cause__)):
        return place
    own = _plugin_packages() | {name.partition(".")[0] for name in local_modules.served()}
    places = [
        f"{frame.f_code.co_filename}, line {line}: "
        for frame, line in traceback.walk_tb(error.__traceback__)
        if frame.f_globals.get("__name__", "").partition(".")[0] in own
    ]
    return places[-1] if places else ""


def _plugin_packages() -> set[str]:
    plugins = metadata.entry_points(group=PROJECT)
    return {own.module.partition(".")[0] for own in plugins if own.dist and own.dist.name != PROJECT}


@contextmanager
def explaining(subject: str) -> Iterator[None]:
    """Turns a fault in the block into an error for the user, in place of a traceback."""
    try:
        yield
    except (RulewrightError, OSError, MemoryError):
        raise
    except Exception as error:
        raise RulewrightError(f"{subject} failed: {explain_failure(error)}") from error
