"""The type of one column, from a frame or a file, and its cells as the numbers of a table."""

import re
from collections.abc import Sequence
from datetime import date, timedelta
from decimal import Decimal
from numbers import Real
from typing import Any

import attrs
import numpy as np
import pandas as pd

from rulewright.data.tables import Attribute, Floats, Integers, Value
from rulewright.data.values import (
    BLANK_WORDS,
    BOOLEANS,
    GAP_WORDS,
    MISSING_WORDS,
    folded,
    plain_value,
    tidy,
    usual_spellings,
)
from rulewright.errors import DataError, warn

#: From here on, a float cannot tell each whole number from the next.
LONG_CODE = 2.0**53
#: A column with more different numbers than this is one of numbers, even if a few words stand among them.
FEW_VALUES = 10

_NUMBER = re.compile(r"([+-]?(?:(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?|inf|infinity)) ?(%?)", re.ASCII)
_CODE = re.compile(r"0\d+", re.ASCII)
_DATE = re.compile(r"\d{4}-\d\d-\d\d([t ]\d\d:\d\d.*)?", re.ASCII)
_TRIED_VALUES = 1000


def is_code(text: str) -> bool:
    """Whether this is like 01 or 007, whose zeros would be lost in a number."""
    return _CODE.fullmatch(text) is not None


def is_mostly_measures(fitting: int, strays: int) -> bool:
    """Whether so many different numbers or dates, and so many other texts, are measures with faulty cells."""
    return fitting > FEW_VALUES and strays <= min(FEW_VALUES, fitting / 3)


def infer_column(name: str, column: pd.Series) -> tuple[Attribute, Floats]:
    """Numbers, dates and durations are numeric, also as text; other text, categories and booleans are nominal."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        categorical = column.array
        values = tuple(map(plain_value, categorical.categories.to_numpy(dtype=object)))
        attribute = Attribute(name, values, ordered=bool(categorical.ordered))
        return attribute, np.where(categorical.codes < 0, np.nan, categorical.codes)
    kind = column.dtype.kind
    if kind == "c":
        raise DataError(f"Column {name!r} has the type {column.dtype}; convert it to real numbers first")
    if kind in "fmM":
        return Attribute(name, is_date=kind == "M", is_duration=kind == "m"), measures(column)
    if kind in "iu" and not (np.abs(numbers := measures(column)) >= LONG_CODE).any():
        return Attribute(name), numbers
    codes, found = _factorize(name, column)
    if all(isinstance(value, Real | Decimal) and not isinstance(value, bool) for value in found):
        if not all(isinstance(value, int) for value in found) or len(set(map(float, found))) == len(found):
            return Attribute(name), spread([*map(float, found)], codes)
        warn(f"Column {name!r} has whole numbers too long to tell apart as numbers, so they are categories")
    elif all(isinstance(value, date) for value in found):
        return Attribute(name, is_date=True), _seconds(column)
    elif all(isinstance(value, timedelta) for value in found):
        return Attribute(name, is_duration=True), measures(pd.to_timedelta(column))
    elif measured := _measured_in_text(name, found):
        return conform_column(measured, column)
    elif {folded(value) for value in found[:FEW_VALUES]} & BOOLEANS.keys():
        words = [folded(value) for value in found]
        if set(words) <= BOOLEANS.keys() | MISSING_WORDS:
            return conform_categories(
                Attribute(name, (False, True)), [BOOLEANS.get(w, "") for w in words], codes
            )
    return infer_categories(name, [plain_value(value) for value in found], codes)


def _measured_in_text(name: str, found: Sequence[Any]) -> Attribute | None:
    """The attribute, if these values are numbers or dates, as they would be in a file."""
    if not any(folded(value).lstrip("+-.")[:1].isdigit() for value in found[:_TRIED_VALUES]):
        return None
    texts = [text for text in map(folded, found) if text not in MISSING_WORDS]
    if all(map(_DATE.fullmatch, texts)):
        return Attribute(name, is_date=True)
    strays = [text for text in texts if not _NUMBER.fullmatch(text)]
    digits = [text for text in texts if text.isascii() and text.isdigit()]
    if any(map(is_code, digits)) or len(set(map(float, digits))) < len(set(digits)):
        return None
    if strays and is_mostly_measures(len(texts) - len(strays), len(strays)):
        raise DataError(
            f"Column {name!r} holds numbers, but also {', '.join(map(repr, strays[:5]))}. Replace what means "
            "missing by NaN, or give the column the type category."
        )
    if strays and any(type(value) in (int, float) for value in found):
        warn(f"Column {name!r} mixes numbers with {strays[0]!r}, so all its values are categories")
    return None if strays else Attribute(name)


def infer_categories(name: str, found: Sequence[Value], codes: Integers) -> tuple[Attribute, Floats]:
    """A nominal column whose rows are `codes` into `found`, with -1 for a missing value."""
    attribute = Attribute(name, tuple(sorted(set(found), key=lambda value: (type(value).__name__, value))))
    return attribute, spread([attribute.codes[value] for value in found], codes)


def with_one_spelling(attribute: Attribute, cells: Floats) -> tuple[Attribute, Floats]:
    """A training column in which blank text is missing, and each category has its most frequent spelling."""
    values = attribute.values or ()
    blank = [isinstance(value, str) and folded(value) in BLANK_WORDS for value in values]
    trimmed = [tidy(value) if isinstance(value, str) else value for value in values]
    codes = np.where(np.isnan(cells), -1, cells).astype(np.intp)
    usual = usual_spellings(trimmed, np.bincount(codes + 1, minlength=len(values) + 1)[1:].tolist())
    if usual == list(values) and not any(blank):
        return attribute, cells
    if merged := [
        (old, new) for old, new, gap in zip(trimmed, usual, blank, strict=True) if old != new and not gap
    ]:
        warn(
            f"Column {attribute.name!r}: {merged[0][0]!r} is taken for {merged[0][1]!r}, as is any such spelling"
        )
    kept = dict.fromkeys(value for value, gap in zip(usual, blank, strict=True) if not gap)
    tidied = attrs.evolve(attribute, values=tuple(kept))
    return tidied, spread([tidied.codes.get(value, np.nan) for value in usual], codes)


def codes_for_missing(missing: Sequence[str], name: str) -> list[str]:
    """Of the codes that the user named, those for this column: for every column, or as column=code."""
    start = f"{name}=".casefold()
    own = (code[len(start) :] if code.casefold().startswith(start) else code for code in missing)
    return list(dict.fromkeys(form for code in own for form in (code, tidy(code))))


def numbers_among(texts: Sequence[str]) -> tuple[float, ...]:
    return tuple(
        dict.fromkeys(float(match[1]) for text in texts if (match := _NUMBER.fullmatch(folded(text))))
    )


def conform_column(
    attribute: Attribute, column: pd.Series, missing: Sequence[str] = (), per_cent: int = 1
) -> tuple[Attribute, Floats]:
    """The column in the type that it had in training. A number with a per cent sign is divided by `per_cent`."""
    if gaps := codes_for_missing(missing, attribute.name):
        column = column.mask(_coded_as_missing(attribute.name, column, gaps))
    if attribute.is_nominal:
        codes, found = _factorize(attribute.name, column)
        return conform_categories(attribute, [plain_value(value) for value in found], codes)
    kind = column.dtype.kind
    try:
        if kind in ("M" if attribute.is_date else "iufbm"):
            return attribute, measures(column)
        codes, found = _factorize(attribute.name, column)
        found = [None if isinstance(own, str) and folded(own) in MISSING_WORDS else own for own in found]
        if kind in "iufbcmM" and found:
            raise ValueError("it holds plain numbers" if kind in "iuf" else f"its type is {column.dtype}")
        if attribute.is_date:
            texts = [tidy(own) if isinstance(own, str) else own for own in found]
            return attribute, spread(_seconds(pd.Series(texts, dtype=object)).tolist(), codes)
        return attribute, spread([_number(own, attribute, per_cent) for own in found], codes)
    except (ValueError, TypeError) as error:
        wanted = "dates" if attribute.is_date else "numbers"
        cause = str(error).partition("\n")[0].removesuffix(" You might want to try:")
        raise DataError(f"Column {attribute.name!r} held {wanted} in training, but now: {cause}") from error


def _coded_as_missing(name: str, column: pd.Series, gaps: Sequence[str]) -> Any:
    words, numbers = set(map(folded, gaps)), set(numbers_among(gaps))
    if column.dtype.kind in "iuf":
        return np.isin(measures(column), list(numbers))
    codes, found = _factorize(name, column)
    return np.array(
        [*(folded(own) in words or bool(numbers & {*numbers_among([own])}) for own in found), False]
    )[codes]


def _number(cell: Any, attribute: Attribute, per_cent: int) -> float:
    if isinstance(cell, str):
        if match := _NUMBER.fullmatch(text := folded(cell)):
            return float(Decimal(match[1]) / per_cent if match[2] else match[1])
        if text in BOOLEANS:
            return float(BOOLEANS[text])
        if not attribute.is_duration:
            raise ValueError(f"it holds {cell[:40]!r}")
        cell = pd.Timedelta(cell)
    return np.nan if cell is None else cell.total_seconds() if isinstance(cell, timedelta) else float(cell)


def conform_categories(
    attribute: Attribute, found: Sequence[Value], codes: Integers
) -> tuple[Attribute, Floats]:
    """Unseen categories are appended to the attribute's values."""
    known = attribute.values or ()
    gaps = GAP_WORDS if any(isinstance(value, str) for value in known[:1]) else MISSING_WORDS
    unseen: dict[Value, int] = {}
    places: list[float] = []
    for value in found:
        place: float | None = attribute.matcher.find(value)
        if place is None:
            place = np.nan if folded(value) in gaps else unseen.setdefault(value, len(known) + len(unseen))
        places.append(place)
    if unseen:
        extended = attrs.evolve(attribute, values=known + tuple(unseen))
        object.__setattr__(extended, "codes", attribute.codes | unseen)  # far quicker than building it anew
        attribute = extended
    return attribute, spread(places, codes)


def spread(numbers: Sequence[float], codes: Integers) -> Floats:
    """A number for each row, given one for each distinct value."""
    return np.array([*numbers, np.nan], dtype=np.float64)[codes]


def measures(column: pd.Series) -> Floats:
    """Numbers as they are, durations in seconds, and dates in seconds since 1970."""
    kind = column.dtype.kind
    if kind == "M":
        return _seconds(column)
    if kind == "m":
        column = column.dt.total_seconds()
    if kind in "iufb" and isinstance(column.dtype, np.dtype):
        return np.asarray(column.to_numpy(), dtype=np.float64)
    return np.asarray(column.to_numpy(dtype=np.float64, na_value=np.nan))


def _factorize(name: str, column: pd.Series) -> tuple[Integers, list[Any]]:
    if len(column) == 1 and type(only := column.array[0]) is str:  # a third of the time of one prediction
        return np.zeros(1, np.intp), [only]
    try:
        codes, found = pd.factorize(column)
    except TypeError as error:
        raise TypeError(f"Column {name!r}: each argument must be a string or a number ({error})") from error
    return codes, [
        value.item() if isinstance(value, np.bool_ | np.integer) else value for value in found.tolist()
    ]


def _seconds(column: pd.Series) -> Floats:
    moments = pd.to_datetime(column, utc=True, format="ISO8601").dt.tz_localize(None)
    milliseconds = moments.to_numpy().astype("datetime64[ms]")
    return np.where(np.isnat(milliseconds), np.nan, milliseconds.astype(np.int64) / 1e3)
