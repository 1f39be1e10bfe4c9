"""Categories and labels: the words for a missing value, and which spellings stand for the same value."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from enum import Enum
from functools import cached_property
from typing import Any

import numpy as np

from rulewright.literals import Value

BOOLEANS = {"true": True, "false": False}
#: The characters that are trimmed from a cell, alike in every export.
BLANKS = " \t\r\n\u00a0"
#: These are missing among new categories, in any letter case, unless the model knows them as values.
GAP_WORDS = ("", "?", "null", "na", "n/a", "nan")
#: These are missing among numbers, dates and booleans.
MISSING_WORDS = frozenset(
    {*GAP_WORDS, "n.a.", "#n/a", "<na>", "nat", "none", "\\n", "<null>", "-", "--", "\u2013", "\u2014", "."}
)
#: By default, pandas reads these as missing, even where they are categories.
PANDAS_GAPS = frozenset({"None", "NA", "N/A", "n/a", "#N/A", "<NA>", "NULL", "null", "NaN", "nan"})

_WHOLE_NUMBER = re.compile(r"(-?\d+)(\.0+)?", re.ASCII)
_YES_AND_NO = {"yes": "true", "no": "false"}
_BOOLEAN_SYNONYMS = ({"true", "yes", "1", "1.0"}, {"false", "no", "0", "0.0"})


def tidy(text: str) -> str:
    """Strip the spaces around a text, and bring each accented letter into one Unicode form."""
    text = text.strip()
    return text if text.isascii() else unicodedata.normalize("NFC", text.strip("\ufeff\u200b").strip())


def plain_value(value: Any) -> Value:
    """Convert a category or label to a value that JSON can hold."""
    if type(value) is str:
        return value
    if isinstance(value, Enum):
        value = value.value
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if type(value) in (bool, int) or (type(value) is float and np.isfinite(value)):
        return value  # type: ignore[no-any-return]
    return str(value)


def folded(value: Value) -> str:
    """Write a value as text without differences of letter case and spacing, in steps that SQL can repeat."""
    return str(value).strip(BLANKS).replace("  ", " ").lower()


def _unquoted(text: str) -> str:
    """Remove the single quotes that Weka puts around a value."""
    return text[1:-1] if len(text) > 2 and text[0] == text[-1] == "'" else text


class Matcher:
    """Finds values among known ones, also where they are spelt differently.

    A spelling may differ in letter case, spaces, single quotes, zeros in front, a trailing ".0", or by having
    yes or 1 for true. It matches only if it can stand for just one of the known values.

    Parameters
    ----------
    known : sequence of values
        The categories or classes that a model was trained on.
    exact : bool, default=False
        Whether a text stands only for itself, apart from spaces around it. Numbers and booleans have no spelling.
    """

    def __init__(self, known: Sequence[Value], exact: bool = False) -> None:
        self._known = known
        self._is_exact = exact
        self._indices = {value: index for index, value in enumerate(known)}

    def find(self, value: Value) -> int | None:
        """Give the index of the known value that `value` stands for, or None if there is none or several."""
        if value in self._indices:
            return self._indices[value]
        text = tidy(str(value))
        if text in self._by_text:
            return self._by_text[text]
        match self.claims.get(self.key(_unquoted(text))):
            case [index] if not (isinstance(value, str) and self.has_one_spelling(self._known[index])):
                return index
        return None

    def has_one_spelling(self, value: Value) -> bool:
        """Tell whether no other text stands for a known value. A quoted 'true' or 'false' is still a boolean."""
        return self._is_exact and isinstance(value, str) and folded(value) not in BOOLEANS

    def key(self, value: Value) -> str:
        """Give the text by which a cell is looked up: folded, and among codes without its zeros in front."""
        text = folded(value)
        if text and self.has_codes:
            return text.lstrip("0") or "0"
        return text

    def spellings(self, value: Value) -> list[str]:
        """List the keys of all cells that may stand for a known value. The key of the value itself is first."""
        text = folded(value)
        forms = {unicodedata.normalize("NFC", text), unicodedata.normalize("NFD", text), _unquoted(text)}
        whole = _WHOLE_NUMBER.fullmatch(text)
        if whole:
            forms |= {whole[1], f"{whole[1]}.0", f"{whole[1]}.00"}
        for synonyms in _BOOLEAN_SYNONYMS:
            if text in synonyms:
                forms |= synonyms - _YES_AND_NO.keys() if whole else synonyms
        key = self.key(value)
        return [key, *sorted(set(map(self.key, forms)) - {key})]

    @cached_property
    def gap_words(self) -> Sequence[str]:
        """The folded texts that mean a missing value, unless they stand for a known one."""
        if self._is_exact and (self.holds_text or not self._known):
            return ("", "nan")  # the second is a missing float, written as text
        return GAP_WORDS if self.holds_text else sorted(MISSING_WORDS)

    @cached_property
    def holds_text(self) -> bool:
        """Whether any known value is text."""
        return any(isinstance(value, str) for value in self._known)

    @cached_property
    def has_codes(self) -> bool:
        """Whether any known value is a whole number, which may gain or lose zeros in front."""
        return any(_WHOLE_NUMBER.fullmatch(folded(value)) for value in self._known)

    @cached_property
    def claims(self) -> dict[str, list[int]]:
        """For each key, the indices of the known values that it may stand for.

        If it is the key of a value itself, then the values of which it is merely another spelling do not count.
        """
        direct: dict[str, list[int]] = {}
        indirect: dict[str, list[int]] = {}
        for index, value in enumerate(self._known):
            key, *other_keys = self.spellings(value)
            direct.setdefault(key, []).append(index)
            for key in other_keys:
                indirect.setdefault(key, []).append(index)
        return indirect | direct

    @cached_property
    def _by_text(self) -> dict[str, int]:
        return {tidy(str(value)): index for index, value in enumerate(self._known)}


def match_values(values: Sequence[Value], known: Sequence[Value]) -> list[int | None]:
    """Give the index of each value among the `known` ones, or None, as `Matcher.find` does."""
    return list(map(Matcher(known).find, values))


def look_alikes(texts: Iterable[str]) -> tuple[str, str] | None:
    """Find the first two texts that differ only in letter case, spaces, a full stop or a trailing ".0"."""
    seen: dict[str, str] = {}
    for text in texts:
        key = "".join(unicodedata.normalize("NFKC", text).casefold().split()).rstrip(".")
        whole = _WHOLE_NUMBER.fullmatch(key)
        first = seen.setdefault(whole[1] if whole else key, text)
        if first != text and len(text) > 1:  # single letters are codes, in which case often counts
            return first, text
    return None
