"""Categories and labels, and which of them are the same though they come in different forms."""

import re
import unicodedata
from collections.abc import Sequence
from enum import Enum
from functools import cached_property
from typing import Any

import numpy as np

from rulewright.literals import Value

BOOLEANS = {"true": True, "false": False}
#: What is trimmed from a cell, alike in every export.
BLANKS = " \t\r\n\u00a0"
#: Among categories these are gaps, in any letter case. The others are gaps unless the model knows them as values.
BLANK_WORDS = ("", "?", "null")
GAP_WORDS = (*BLANK_WORDS, "na", "n/a", "nan")
#: Among numbers, dates and booleans, all of these are gaps.
_OTHER_GAPS = ("n.a.", "#n/a", "<na>", "nat", "none", "\\n", "<null>", "-", "--", "\u2013", "\u2014", ".")
MISSING_WORDS = frozenset({*GAP_WORDS, *_OTHER_GAPS})

_WHOLE = re.compile(r"(-?\d+)(\.0+)?", re.ASCII)
_YES_AND_NO = {"yes": "true", "no": "false"}
_TRUTHS = ({"true", "yes", "1", "1.0"}, {"false", "no", "0", "0.0"})
# In shorter texts, letter case may well tell values apart, as in the genotypes AA, Aa and aa.
_LETTERS_TO_FOLD = 3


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


def folded(value: Value) -> str:
    """A value as text, without the differences of letter case and spacing. SQL can do the same."""
    return str(value).strip(BLANKS).replace("  ", " ").lower()


class Matcher:
    """Finds a value among the known ones: itself, or else the only one of which it is another spelling."""

    def __init__(self, known: Sequence[Value]) -> None:
        self._known = known
        self._exact = {value: index for index, value in enumerate(known)}

    def find(self, value: Value) -> int | None:
        if value in self._exact:
            return self._exact[value]
        text = tidy(str(value))
        if text in self._by_text:
            return self._by_text[text]
        claims = self.claims.get(
            self.key(text[1:-1] if len(text) > 2 and text[0] == text[-1] == "'" else text)
        )
        return claims[0] if claims and len(claims) == 1 else None

    def key(self, value: Value) -> str:
        return folded(value).lstrip("0") or "0" * bool(folded(value)) if self.has_codes else folded(value)

    def spellings(self, value: Value) -> list[str]:
        """The keys of the cells that may stand for a known value."""
        text = folded(value)
        found = {text, *(unicodedata.normalize(form, text) for form in ("NFC", "NFD"))}
        if len(text) > 2 and text[0] == text[-1] == "'":
            found.add(text[1:-1])
        if whole := _WHOLE.fullmatch(text):
            found |= {whole[1], f"{whole[1]}.0", f"{whole[1]}.00"}
        for words in _TRUTHS:
            if text in words:
                found |= words - _YES_AND_NO.keys() if whole else words
        return sorted(set(map(self.key, found)), key=lambda key: (key != self.key(value), key))

    @cached_property
    def has_codes(self) -> bool:
        """Whether any value is a whole number, which may gain or lose leading zeros."""
        return any(_WHOLE.fullmatch(folded(value)) for value in self._known)

    @cached_property
    def claims(self) -> dict[str, list[int]]:
        """For each key, the known values that it may stand for. A value's own key comes before other spellings."""
        own: dict[str, list[int]] = {}
        others: dict[str, list[int]] = {}
        for index, value in enumerate(self._known):
            for place, key in enumerate(self.spellings(value)):
                (others if place else own).setdefault(key, []).append(index)
        return others | own

    @cached_property
    def _by_text(self) -> dict[str, int]:
        return {tidy(str(value)): index for index, value in enumerate(self._known)}


def match_values(found: Sequence[Value], known: Sequence[Value]) -> list[int | None]:
    """Where each found value is among the known ones."""
    return list(map(Matcher(known).find, found))


def usual_spellings(values: Sequence[Value], counts: Sequence[float]) -> list[Value]:
    """For each of a column's values, the most frequent of those that are plainly the same."""
    keys = list(map(_identity, values))
    if len(set(keys)) == len(keys):
        return list(values)
    usual: dict[Value, Value] = {}
    for index in sorted(range(len(values)), key=lambda index: (-counts[index], str(values[index]))):
        usual.setdefault(keys[index], values[index])
    return [usual[key] for key in keys]


def _identity(value: Value) -> Value:
    if not isinstance(value, str):
        return str(value).lower().removesuffix(".0")
    text = tidy(value).replace("  ", " ")
    if text[-1:] == "0" and (whole := _WHOLE.fullmatch(text)):
        return whole[1]
    lower = _YES_AND_NO.get(text.lower(), text.lower())
    is_word = len(lower) >= _LETTERS_TO_FOLD and (text.isalpha() or not any(map(str.isdigit, text)))
    return lower if is_word else text
