"""Errors and warnings that are meant for the user; the CLI prints them without a traceback."""

import difflib
import warnings
from collections.abc import Iterable

KeyPath = tuple[str | int, ...]


class RulewrightError(ValueError):
    """Bad input. The message names the place and the cause."""


class DataError(RulewrightError):
    """Data that cannot be read, or can be read in more than one way."""


class RowError(DataError):
    """`count` rows have this fault, of which `row` is the first, counted from 0."""

    def __init__(self, complaint: str, row: int = 0, count: int = 1) -> None:
        super().__init__(complaint, row, count)
        self.complaint, self.row, self.count = complaint, row, count

    def placed(self, place: str) -> str:
        return f"{self.complaint} in {place}" + f", and in {self.count - 1:,} more" * (self.count > 1) + "."

    def __str__(self) -> str:
        return self.placed(f"row {self.row}")


class ModelFileError(RulewrightError):
    """A stored model, heuristic or result that cannot be opened."""


class ConfigError(RulewrightError):
    """A wrong component name or parameter. `keys` leads to it through nested settings."""

    def __init__(self, message: str, keys: KeyPath = ()) -> None:
        super().__init__(message)
        self.keys = keys


class RulewrightWarning(UserWarning):
    """Something that the user should know, but that does not stop the work."""


def warn(message: str) -> None:
    warnings.warn(message, RulewrightWarning, stacklevel=3)


def suggest(name: object, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or else lists some of them."""
    names = sorted(known)
    by_lower_case = {known_name.lower(): known_name for known_name in names}
    nearest = difflib.get_close_matches(str(name).lower()[:200], by_lower_case, n=1)
    nearest = nearest or [
        known_name for known_name in by_lower_case if known_name.startswith(str(name).lower() + "_")
    ]
    if len(nearest) == 1:
        return f"Did you mean {by_lower_case[nearest[0]]!r}?"
    if not names:
        return "There are none."
    return "Choose from: " + ", ".join(names[:25]) + (", ..." if len(names) > 25 else ".")
