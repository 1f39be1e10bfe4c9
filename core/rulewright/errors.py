"""Errors and warnings that are meant for the user. The command line prints them without a traceback."""

import difflib
import warnings
from collections.abc import Iterable, Sequence

#: The keys and list positions that lead to a value through nested settings, such as ("learners", 0, "heuristic").
KeyPath = tuple[str | int, ...]

#: A message shows at most so many of the values that it is about.
MAX_VALUES_SHOWN = 5
_MAX_NAMES_LISTED = 25
#: Comparing takes quadratic time, so only the start of a longer name is compared.
_MAX_CHARACTERS_COMPARED = 200


class RulewrightError(ValueError):
    """The base of all errors about bad input. The message names the place and the cause."""


class DataError(RulewrightError):
    """Data cannot be read, can be read in more than one way, or does not suit the model."""


class RowError(DataError):
    """Some rows have the same fault. A caller who knows the file can name the line of the first.

    Parameters
    ----------
    complaint : str
        What is wrong, as a sentence that " in row 7." can complete.
    row : int, default=0
        The position of the first such row, counted from 0.
    count : int, default=1
        The number of such rows.
    """

    def __init__(self, complaint: str, row: int = 0, count: int = 1) -> None:
        super().__init__(complaint, row, count)
        self.complaint = complaint
        self.row = row
        self.count = count

    def placed(self, location: str) -> str:
        """Give the message with another description of the first row, such as "line 9"."""
        others = f", and in {self.count - 1:,} more" if self.count > 1 else ""
        return f"{self.complaint} in {location}{others}."

    def __str__(self) -> str:
        return self.placed(f"row {self.row}")


class ModelFileError(RulewrightError):
    """A stored model, heuristic or result cannot be opened."""


class ConfigError(RulewrightError):
    """The name of a component, or one of its settings, is wrong.

    Parameters
    ----------
    message : str
        What is wrong, and if possible what to write in its place.
    keys : tuple of str and int, default=()
        The path to the wrong value. A factory gives just the name of its parameter, as in `("width",)`. Its callers
        put their keys in front, so that the error can name the line of an experiment file.
    """

    def __init__(self, message: str, keys: KeyPath = ()) -> None:
        super().__init__(message)
        self.keys = keys


class RulewrightWarning(UserWarning):
    """Something that the user should know, but that does not stop the work."""


def warn(message: str) -> None:
    """Give a `RulewrightWarning`. One that a task gives is stored with its outcome, and shown in the report.

    Parameters
    ----------
    message : str
        What the user should know.
    """
    warnings.warn(message, RulewrightWarning, stacklevel=3)


def first_few(values: Sequence[object], count: int = MAX_VALUES_SHOWN) -> str:
    """List the first few values for a message, with dots if there are more."""
    shown = ", ".join(map(repr, values[:count]))
    return f"{shown}, ..." if len(values) > count else shown


def suggest(name: object, known: Iterable[str]) -> str:
    """Word a hint for a name that is not known.

    Parameters
    ----------
    name : object
        What the user wrote.
    known : iterable of str
        The names that would have been right.

    Returns
    -------
    str
        A sentence that offers the nearest known name, or else lists some of them.
    """
    names = sorted(known)
    if not names:
        return "There are none."
    written = str(name).lower()
    spellings = {candidate.lower(): candidate for candidate in names}
    nearest = difflib.get_close_matches(written[:_MAX_CHARACTERS_COMPARED], spellings, n=1)
    if not nearest:
        nearest = [candidate for candidate in spellings if candidate.startswith(f"{written}_")]
    if len(nearest) == 1:
        return f"Did you mean {spellings[nearest[0]]!r}?"
    ending = ", ..." if len(names) > _MAX_NAMES_LISTED else "."
    return f"Choose from: {', '.join(names[:_MAX_NAMES_LISTED])}{ending}"
