"""One column: inferring its type in training, and conforming it to that type for prediction.

A table holds every cell as a float: a number as it is, a date or duration in seconds, and a category as its
index among the attribute's values. Text is converted once for each distinct value, so many functions here take
a column as its `distinct` values and, for each row, a code that indexes them. The code -1 is a missing cell.

The readers of files use the same rules for codes, stray words and categories.
"""

import re
from collections.abc import Collection, Iterable, Sequence
from datetime import date, timedelta
from decimal import Decimal
from itertools import islice
from numbers import Real
from typing import Any

import attrs
import numpy as np
import pandas as pd

from rulewright.data.tables import Attribute, Floats, Integers, Value
from rulewright.data.values import BOOLEANS, MISSING_WORDS, folded, look_alikes, plain_value, tidy
from rulewright.errors import DataError, warn

#: From here on, a float cannot tell each whole number from the next.
LONG_CODE = 2.0**53
#: A column with more distinct numbers than this is numeric, even if a few words stand among them.
FEW_VALUES = 10
#: Text is no measure if none of this many distinct values looks like one.
TRIED_VALUES = 1000

_NUMBER = re.compile(r"([+-]?(?:(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?|inf|infinity)) ?(%?)", re.ASCII)
_MEASURE = re.compile(r"\W*\d[\d\Wetz]*")
_PADDED_CODE = re.compile(r"0\d+", re.ASCII)
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([t ]\d\d:\d\d.*)?", re.ASCII)


def is_code(text: str) -> bool:
    """Tell whether a text is like 01 or 007, whose zeros would be lost in a number."""
    return _PADDED_CODE.fullmatch(text) is not None


def collide_as_floats(whole_numbers: Sequence[Any]) -> bool:
    """Tell whether some of these integers, or texts of digits, differ but would be the same float."""
    return len(set(map(float, whole_numbers))) < len(set(map(Decimal, whole_numbers)))


def is_mostly_measures(n_measures: int, n_strays: int) -> bool:
    """Tell whether so many distinct numbers or dates, and so many other texts, are measures with faulty cells."""
    return n_measures > FEW_VALUES and n_strays <= min(FEW_VALUES, n_measures / 3)


def infer_column(name: str, column: pd.Series) -> tuple[Attribute, Floats]:
    """Give the attribute that a training column is, and its cells.

    Numbers, dates and durations are numeric, also when written as text. Categoricals, booleans and all other
    text are nominal. Blank text is missing. The other categories of a Categorical are taken as they are.
    """
    if isinstance(column.dtype, pd.CategoricalDtype):
        categorical = column.array
        declared = list(map(plain_value, categorical.categories.to_numpy(dtype=object)))
        attribute = Attribute(name, tuple(filter(folded, declared)), ordered=bool(categorical.ordered))
        return attribute, encode_categories(attribute, declared, categorical.codes)
    kind = column.dtype.kind
    if kind == "c":
        raise DataError(f"Column {name!r} has the type {column.dtype}; convert it to real numbers first")
    if kind in "iufmM":
        cells = to_floats(column)
        if kind in "fmM" or not (np.abs(cells) >= LONG_CODE).any():
            return Attribute(name, is_date=kind == "M", is_duration=kind == "m"), cells

    codes, distinct = _factorize(name, column)
    if _all_are(distinct, Real | Decimal) and bool not in map(type, distinct):
        if not (_all_are(distinct, int) and collide_as_floats(distinct)):
            return Attribute(name), spread(distinct, codes)
        warn(f"Column {name!r} has whole numbers too long to tell apart as numbers, so they are categories")
    elif _all_are(distinct, date):
        return Attribute(name, is_date=True), _epoch_seconds(column)
    elif _all_are(distinct, timedelta):
        return Attribute(name, is_duration=True), to_floats(pd.to_timedelta(column))
    elif measure := _measure_in_text(name, distinct):
        return conform_column(measure, column)
    elif are_booleans(word for word in map(str, distinct) if not _is_missing_word(word)):
        flags = [BOOLEANS.get(folded(value)) for value in distinct]
        return Attribute(name, (False, True)), spread(flags, codes)
    values = [tidy(value) if isinstance(value, str) else value for value in map(plain_value, distinct)]
    if pair := look_alikes(map(str, values[:TRIED_VALUES])):
        warn(
            f"Column {name!r}: {pair[0]!r} and {pair[1]!r} are kept apart. If they mean the same, write them the "
            "same; if not, give the column the type category."
        )
    return infer_categories(name, values, codes)


def are_booleans(texts: Iterable[str]) -> bool:
    """Tell whether some different texts are true, false or both, in any letter case but each in only one."""
    words = list(map(folded, islice(texts, len(BOOLEANS) + 1)))
    return 0 < len(words) == len(BOOLEANS.keys() & words)


def _all_are(values: Sequence[Any], kind: Any) -> bool:
    return all(isinstance(value, kind) for value in values)


def _measure_in_text(name: str, distinct: Sequence[Any]) -> Attribute | None:
    """Give a numeric or date attribute if these values are numbers or dates written as text, and else None."""
    if not any(folded(value).lstrip("+-.")[:1].isdigit() for value in distinct[:TRIED_VALUES]):
        return None
    texts = [text for text in map(folded, distinct) if text not in MISSING_WORDS]
    if all(map(_ISO_DATE.fullmatch, texts)):
        return Attribute(name, is_date=True)
    digits = [text for text in texts if text.isascii() and text.isdigit()]
    if any(map(is_code, digits)) or collide_as_floats(digits):
        return None
    strays = [text for text in texts if not _NUMBER.fullmatch(text)]
    if not strays:
        return Attribute(name)
    if is_mostly_measures(len(texts) - len(strays), len(strays)):
        raise DataError(
            f"Column {name!r} holds numbers, but also {', '.join(map(repr, strays[:5]))}. Replace what means "
            "missing by NaN, or give the column the type category."
        )
    if {int, float} & set(map(type, distinct)):
        warn(f"Column {name!r} mixes numbers with {strays[0]!r}, so all its values are categories")
    return None


def infer_categories(name: str, distinct: Sequence[Value], codes: Integers) -> tuple[Attribute, Floats]:
    """Give a nominal attribute with these values in sorted order, and its cells. Empty text is missing."""
    values = sorted(set(distinct) - {""}, key=lambda value: (type(value).__name__, value))
    attribute = Attribute(name, tuple(values))
    return attribute, encode_categories(attribute, distinct, codes)


def encode_categories(attribute: Attribute, distinct: Sequence[Value], codes: Integers) -> Floats:
    """Give each row the index of its value in a nominal attribute. A value that it lacks is missing."""
    return spread(list(map(attribute.codes.get, distinct)), codes)


def codes_for_missing(missing: Sequence[str], name: str) -> list[str]:
    """List the user's codes for a missing value as they apply to one column, where "name=-1" means "-1"."""
    prefix = f"{name}=".casefold()
    codes = []
    for code in missing:
        if code.casefold().startswith(prefix):
            code = code[len(prefix) :]
        codes += [code, tidy(code)]
    return list(dict.fromkeys(codes))


def numbers_among(texts: Sequence[str]) -> tuple[float, ...]:
    """Give the distinct numbers that some of these texts spell."""
    matches = map(_NUMBER.fullmatch, map(folded, texts))
    return tuple(dict.fromkeys(float(match[1]) for match in matches if match))


def conform_column(
    attribute: Attribute, column: pd.Series, missing: Sequence[str] = (), per_cent: int = 1
) -> tuple[Attribute, Floats]:
    """Convert a column to the type that it had in training.

    Parameters
    ----------
    attribute : Attribute
        The column as the model knows it.
    column : Series
        The new cells.
    missing : sequence of str
        The user's codes for a missing value, as `codes_for_missing` takes them.
    per_cent : int
        What a number with a per cent sign is divided by.

    Returns
    -------
    attribute : Attribute
        The attribute, with any unseen categories appended to its values.
    cells : ndarray of shape (n_rows,)
        The cells as a table holds them.
    """
    name = attribute.name
    if missing_codes := codes_for_missing(missing, name):
        column = column.mask(_is_coded_missing(name, column, missing_codes))
    if attribute.is_nominal:
        codes, distinct = _factorize(name, column)
        if attribute.exact and attribute.values and distinct and _all_are(distinct, date):
            raise DataError(
                f"Column {name!r} holds dates, but a rule compares it with {attribute.values[0]!r}. Write a date "
                "like 2024-01-31 or '2024-01-31 09:30:00'."
            )
        return conform_categories(attribute, list(map(plain_value, distinct)), codes)
    kind = column.dtype.kind
    try:
        if kind in ("M" if attribute.is_date else "iufbm"):
            return attribute, to_floats(column)
        codes, distinct = _factorize(name, column)
        if kind in "iufbcmM" and distinct:
            raise ValueError("it holds plain numbers" if kind in "iuf" else f"its type is {column.dtype}")
        distinct = [None if _is_missing_word(value) else value for value in distinct]
        if attribute.is_date:
            dates = [tidy(value) if isinstance(value, str) else value for value in distinct]
            return attribute, spread(_epoch_seconds(pd.Series(dates, dtype=object)), codes)
        return attribute, spread([_to_number(value, attribute, per_cent) for value in distinct], codes)
    except (ValueError, TypeError) as error:
        wanted = "dates" if attribute.is_date else "numbers"
        cause = str(error).partition("\n")[0].removesuffix(" You might want to try:")
        raise DataError(f"Column {name!r} held {wanted} in training, but now: {cause}") from error


def _is_missing_word(value: Any) -> bool:
    return isinstance(value, str) and folded(value) in MISSING_WORDS


def _is_coded_missing(name: str, column: pd.Series, missing_codes: Sequence[str]) -> Any:
    """Mark the rows that hold one of the codes, as a word or as the same number."""
    numbers = numbers_among(missing_codes)
    if column.dtype.kind in "iuf":
        return np.isin(to_floats(column), numbers)
    gaps = {*map(folded, missing_codes), *numbers}
    codes, distinct = _factorize(name, column)
    is_gap = [bool(gaps & {folded(value), *numbers_among([value])}) for value in distinct]
    return spread(is_gap, codes) == 1


def _to_number(cell: Any, attribute: Attribute, per_cent: int) -> float | None:
    if isinstance(cell, str):
        text = folded(cell)
        if match := _NUMBER.fullmatch(text):
            return float(Decimal(match[1]) / per_cent if match[2] else match[1])
        if text in BOOLEANS:
            return BOOLEANS[text]
        if not attribute.is_duration:
            raise ValueError(f"it holds {cell[:40]!r}")
        cell = pd.Timedelta(cell)
    if isinstance(cell, timedelta):
        return cell.total_seconds()
    return None if cell is None else float(cell)


def conform_categories(
    attribute: Attribute, distinct: Sequence[Value], codes: Integers
) -> tuple[Attribute, Floats]:
    """Match a column with the categories of a model's attribute. Unseen ones are appended to its values."""
    known = attribute.values or ()
    gap_words: Collection[str] = attribute.matcher.gap_words
    if attribute.exact and not known and _are_measures(distinct):  # IS NULL, on a column of any type
        gap_words = MISSING_WORDS
    unseen: dict[Value, int] = {}
    indices = []
    for value in distinct:
        index = attribute.matcher.find(value)
        if index is None and folded(value) not in gap_words:
            index = unseen.setdefault(value, len(known) + len(unseen))
        indices.append(index)
    if unseen:
        extended = attrs.evolve(attribute, values=known + tuple(unseen))
        object.__setattr__(extended, "codes", attribute.codes | unseen)  # far quicker than building it anew
        attribute = extended
    return attribute, spread(indices, codes)


def _are_measures(distinct: Sequence[Value]) -> bool:
    """Tell whether some values look like numbers or dates, and all others are words for a missing one."""
    texts = set(map(folded, distinct[:TRIED_VALUES])) - MISSING_WORDS
    return bool(texts) and all(map(_MEASURE.fullmatch, texts))


def spread(numbers: Iterable[Any], codes: Integers) -> Floats:
    """Give a float for each row, from a number for each distinct value. None and the code -1 become NaN."""
    return np.array([*numbers, None], dtype=np.float64)[codes]


def to_floats(column: pd.Series) -> Floats:
    """Convert a typed column: numbers as they are, durations to seconds, and dates to seconds since 1970."""
    kind = column.dtype.kind
    if kind == "M":
        return _epoch_seconds(column)
    if kind == "m":
        column = column.dt.total_seconds()
    if column.dtype.kind != "O" and isinstance(column.dtype, np.dtype):  # spares the search for gaps
        return np.asarray(column.to_numpy(), dtype=np.float64)
    return np.asarray(column.to_numpy(dtype=np.float64, na_value=np.nan))


def _factorize(name: str, column: pd.Series) -> tuple[Integers, list[Any]]:
    """Give the code of each row, and the distinct values."""
    if len(column) == 1 and type(only := column.array[0]) is str:  # saves a third of predicting one row
        return np.zeros(1, np.intp), [only]
    try:
        codes, distinct = pd.factorize(column)
    except TypeError as error:
        raise TypeError(f"Column {name!r}: each argument must be a string or a number ({error})") from error
    return codes, [
        value.item() if isinstance(value, np.bool_ | np.integer) else value for value in distinct.tolist()
    ]


def _epoch_seconds(column: pd.Series) -> Floats:
    """Convert dates to seconds since 1970 in UTC, to the millisecond."""
    moments = pd.to_datetime(column, utc=True, format="ISO8601").dt.tz_localize(None)
    milliseconds = moments.to_numpy().astype("datetime64[ms]")
    return np.where(np.isnat(milliseconds), np.nan, milliseconds.astype(np.int64) / 1e3)
