"""Categories and labels, and which of them are the same though they come in different forms."""

import re
import unicodedata
from collections.abc import Callable, Hashable, Sequence
from enum import Enum
from functools import cached_property
from typing import Any

import numpy as np

from rulewright.literals import Value

BOOLEANS = {"true": True, "false": False}
_WHOLE = re.compile(r"(-?\d+)\.0+", re.ASCII)


def tidy(text: str) -> str:
    """A text without the spaces around it, and with each accented letter in one form."""
    text = text.strip()
    return text if text.isascii() else unicodedata.normalize("NFC", text.strip("\ufeff\u200b").strip())


def plain_value(value: Any) -> Value:
    """A category or label as a value that JSON can hold."""
    if type(value) is str:
        return value
    if isinstance(value, Enum):
        value = value.value
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, str):
        return str(value)
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if type(value) in (bool, int) or (type(value) is float and np.isfinite(value)):
        return value  # type: ignore[no-any-return]
    return str(value)


class Matcher:
    """Finds a value among the known ones: itself, or else the only one of which it is another form.

    1, 1.0, "1" and "1.0" match, as do True and "TRUE". "01" and "1" are two categories.
    """

    def __init__(self, known: Sequence[Value]) -> None:
        self._known = known
        self._exact = {value: index for index, value in enumerate(known)}

    def find(self, value: Value) -> int | None:
        if value in self._exact:
            return self._exact[value]
        if not isinstance(value, str):
            return self._texts_by_meaning.get(value)
        index = self._by_spelling.get(_spelling(value))
        return self._exact.get(_meaning(value)) if index is None else index

    @cached_property
    def _texts_by_meaning(self) -> dict[Hashable, int | None]:
        return self._texts_by(_meaning)

    @cached_property
    def _by_spelling(self) -> dict[Hashable, int | None]:
        return self._texts_by(_spelling)

    def _texts_by(self, key_of: Callable[[str], Hashable]) -> dict[Hashable, int | None]:
        found: dict[Hashable, int | None] = {}
        for index, value in enumerate(self._known):
            if isinstance(value, str):
                key = key_of(value)
                found[key] = None if key in found else index
        return found


def match_values(found: Sequence[Value], known: Sequence[Value]) -> list[int | None]:
    """Where each found value is among the known ones."""
    return list(map(Matcher(known).find, found))


def _spelling(text: str) -> str:
    """What is left of a text after a trip through other programs' files."""
    text = tidy(text)
    if len(text) > 2 and text[0] == text[-1] == "'":
        text = text[1:-1]
    if whole := _WHOLE.fullmatch(text):
        return whole[1]
    return text.lower() if text.lower() in BOOLEANS else text


def _meaning(text: str) -> Value:
    if text.lower() in BOOLEANS:
        return BOOLEANS[text.lower()]
    for number in (int, float):  # as a float, a long code would equal its neighbours
        try:
            return number(text)
        except ValueError:
            continue
    return text
