"""Says in one line why a user's code failed, and where."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import metadata

from rulewright.errors import RulewrightError
from rulewright.hooks.specs import PROJECT
from rulewright_app.local_modules import served, top_package


def explain_failure(error: BaseException) -> str:
    """Give the cause of an error, after the file and line in the user's code if it passed through any."""
    cause = str(error) if isinstance(error, RulewrightError) else f"{type(error).__name__}: {error}"
    return _location_in_user_code(error) + cause


@contextmanager
def explaining(subject: str) -> Iterator[None]:
    """Turn a fault in the block into an error that says that `subject` failed, in place of a traceback."""
    try:
        yield
    except (RulewrightError, OSError, MemoryError):
        raise
    except Exception as error:
        raise RulewrightError(f"{subject} failed: {explain_failure(error)}") from error


def _location_in_user_code(error: BaseException) -> str:
    """Find the last line that ran in a local module or a third party's plugin, also before the error was wrapped."""
    if error.__cause__ and (location := _location_in_user_code(error.__cause__)):
        return location
    plugins = metadata.entry_points(group=PROJECT)
    third_party = [plugin.module for plugin in plugins if plugin.dist and plugin.dist.name != PROJECT]
    user_packages = set(map(top_package, [*third_party, *served()]))
    location = ""
    for frame, line in traceback.walk_tb(error.__traceback__):
        if top_package(frame.f_globals.get("__name__", "")) in user_packages:
            location = f"{frame.f_code.co_filename}, line {line}: "
    return location
