"""Numbers as people write them, and which of "." and "," is the decimal mark of a file."""

import re
from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any

import attrs
import pyarrow as pa
import pyarrow.compute as pc

from rulewright.data import Floats
from rulewright.data.columns import is_code
from rulewright.data.values import MISSING_WORDS
from rulewright_formats.cells import FileCells
from rulewright_formats.messages import option, quoted
from rulewright_formats.options import OTHER_MARK
from rulewright_formats.reading import Reading

#: Whether an empty cell or a question mark is missing is for each format to say.
_MISSING_WORDS = MISSING_WORDS - {"", "?"}
#: pyarrow compares exactly, so it gets the usual spellings of those words.
_MISSING_SPELLINGS = {*_MISSING_WORDS, *map(str.upper, _MISSING_WORDS), "NaN", "NaT", "None"}

_WITH_UNIT = re.compile("([+-]?)([$€£¥₹]) ?(.+)|(.+?) ?([$€£¥₹%])")
_MAX_LETTERS_WITH_UNIT = 49
#: The typographic minus, apostrophe and spaces, and the full-width forms of East Asian text.
_LOOKALIKES = str.maketrans(
    "\u2212\u2019\u00a0\u202f\u2009"
    "\uff10\uff11\uff12\uff13\uff14\uff15\uff16\uff17\uff18\uff19\uff0b\uff0d\uff0e\uff0c",
    "-'   0123456789+-.,",
)
#: For each decimal mark, a number without a unit or marks between thousands.
_PLAIN = {
    mark: re.compile(rf"[+-]?(?:\d++(?:[{mark}]\d*+)?|[{mark}]\d++)(?:[eE][+-]?\d++)?", re.ASCII)
    for mark in ".,"
}
#: In 1.234 and 1,234 the mark may be the decimal one, or stand between thousands.
_AMBIGUOUS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}", re.ASCII)
_INFINITY = re.compile(r"([+-]?)(?:inf|infinity|∞)", re.IGNORECASE | re.ASCII)
#: The first cells of a column that are tried in Python, and then by pyarrow, before it gets the whole column.
_CELLS_TRIED_IN_PYTHON = 20
_CELLS_TRIED_BY_PYARROW = 1000


def is_missing_word(text: str) -> bool:
    """Tell whether a text such as NA is missing among numbers and dates. Among categories it is a value."""
    return text.lower() in _MISSING_WORDS


def split_unit(text: str) -> tuple[str, str]:
    """Split a text into its number, in plain characters, and its currency or per cent sign, if it has one."""
    if not text.isascii():
        text = text.translate(_LOOKALIKES)
    match = len(text) <= _MAX_LETTERS_WITH_UNIT and _WITH_UNIT.fullmatch(text)
    if not match:
        return text, ""
    sign, unit_before, digits, number, unit_after = match.groups("")
    return sign + digits + number, unit_before + unit_after


@cache
def _grouped_number(decimal: str, thousands: str | None) -> re.Pattern[str]:
    """Give the pattern of a number in groups of three, or in the Indian 12,34,567. It captures the mark."""
    marks = OTHER_MARK[decimal] + " '" if thousands is None else thousands
    groups = r"(?:\d{3}(?:\1\d{3})*+|(?<=,)(?:\d\d,)++\d{3})"
    return re.compile(rf"[+-]?[1-9]\d{{0,2}}([{marks}]){groups}(?:[{decimal}]\d*+)?", re.ASCII)


@attrs.frozen
class NumberStyle:
    """A way to write numbers.

    Attributes
    ----------
    decimal : {".", ","}
        The decimal mark.
    thousands : str or None
        The mark between thousands. None allows each usual mark, and the empty text allows none.
    """

    decimal: str = "."
    thousands: str | None = None

    def parse(self, text: str) -> float | None:
        """Read a number, and drop any unit. Give None if the text is no number in this style."""
        plain = _PLAIN[self.decimal]
        if not plain.fullmatch(text):
            if infinity := _INFINITY.fullmatch(text):
                return float(infinity[1] + "inf")
            text, _ = split_unit(text)
            if mark := self.thousands_mark(text):
                text = text.replace(mark, "")
            elif not plain.fullmatch(text):
                return None
        return float(text.replace(",", "."))

    def thousands_mark(self, text: str) -> str | None:
        """Give the mark between the thousands of a number without a unit, if it has one."""
        match = self.thousands != "" and _grouped_number(self.decimal, self.thousands).fullmatch(text)
        return match[1] if match else None


WITH_POINT = NumberStyle(".")
_WITH_COMMA = NumberStyle(",")
#: How the formats that declare their types write numbers.
STRICT_STYLE = NumberStyle(".", "")


def is_number(text: str) -> bool:
    """Tell whether a text is a number with either decimal mark."""
    return WITH_POINT.parse(text) is not None or _WITH_COMMA.parse(text) is not None


def read_plain_numbers(cells: FileCells) -> tuple[Floats, list[str]] | None:
    """Convert a column of text quickly, by pyarrow, if it holds plain numbers with one decimal mark.

    Returns
    -------
    numbers : ndarray of shape (n_rows,)
        The numbers. None is returned in place of both results if the column needs a closer look.
    examples : list of str
        The one cell that best shows the mark with which they were read, or nothing if no cell has a mark.
    """
    array = cells.array
    gaps = cells.missing | _MISSING_SPELLINGS
    head = map(str.strip, array[:_CELLS_TRIED_IN_PYTHON].drop_null().to_pylist())
    first_texts = [text for text in head if text not in gaps]
    decimal = "," if "," in "".join(first_texts) else "."
    if not all(map(_PLAIN[decimal].fullmatch, first_texts)):
        return None

    numbers = _cast(array) if decimal == "." and not cells.missing_codes else None
    if numbers is None:
        array = pc.ascii_trim_whitespace(array)
        array = pc.if_else(pc.is_in(array, pa.array(gaps, array.type)), None, array)
        if decimal == "," and _containing(array, "."):
            return None
        numbers = _cast(pc.replace_substring(array, ",", ".") if decimal == "," else array)
    if numbers is None or array.null_count == len(array):
        return None

    examples = [text for text in first_texts if decimal in text and not _AMBIGUOUS.fullmatch(text)]
    if examples:
        return numbers, examples[:1]
    if marked := _containing(array, decimal):
        clear = marked.filter(pc.invert(pc.match_substring_regex(marked, f"^{_AMBIGUOUS.pattern}$")))
        return numbers, (clear or marked)[:1].to_pylist()
    with_zero = array.filter(pc.starts_with(array, "0")).unique().to_pylist()
    return None if any(map(is_code, with_zero)) else (numbers, [])


def _cast(array: Any) -> Any:
    """Convert texts to floats, or give None if one is no number."""
    try:
        array[:_CELLS_TRIED_BY_PYARROW].cast(pa.float64())  # each cell that fails is slow
        return array.cast(pa.float64()).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        return None


def _containing(array: Any, mark: str) -> Any:
    return array.filter(pc.match_substring(array, mark))


#: For each mark, the first column and text in which it was seen.
_Sightings = dict[str | None, tuple[FileCells, str]]


def settle_style(examples: Mapping[FileCells, Iterable[str]], reading: Reading) -> NumberStyle:
    """Find the one style in which a file writes its numbers.

    Parameters
    ----------
    examples : mapping of FileCells to texts
        For each column of numbers, the texts that may show the decimal mark.
    reading : Reading
        It gives the options, and the mark that earlier parts of the file had. The guess is noted in it.

    Raises
    ------
    DataError
        If both marks are used as the decimal one, or nothing settles a number such as 1,234.
    """
    if reading.decimal_mark:
        return NumberStyle(reading.decimal_mark, reading.thousands)
    clear, ambiguous = _find_marks(examples)
    usual = reading.usual_decimal
    earlier = reading.guesses.get("decimal")
    marks = [mark for mark in ".," if mark in clear or mark == earlier]
    advice = f"Say which is the decimal mark: --decimal '.' or {option('decimal', ',')}."
    if len(marks) == 2:
        likely = earlier or usual or ","
        cells, text = clear[OTHER_MARK[likely]]
        others = "other numbers have"
        if likely in clear:
            other_cells, other_text = clear[likely]
            others = f"{quoted(other_text)} in column {quoted(other_cells.name)} has"
        cause = f"{quoted(text)} has {OTHER_MARK[likely]!r} as its decimal mark, but {others} {likely!r}."
        raise cells.error(f"{cause} Correct it. Or: {advice}", text)

    decimal = marks[0] if marks else usual or "."
    unsettled = None
    if not marks and usual is None:
        unsettled = ambiguous.get(",") or ambiguous.get(".")
    elif not marks and usual != reading.hints.decimal_mark:
        unsettled = ambiguous.get(",")
    elif decimal != usual and (reading.firm_decimal or reading.expected):
        # For a model, a row must read in a batch as it does alone, where the usual mark would be assumed.
        unsettled = ambiguous.get(usual)
    if unsettled:
        cells, text = unsettled
        cause = f"{quoted(text)} can be {WITH_POINT.parse(text):g} or {_WITH_COMMA.parse(text):g}."
        raise cells.error(f"{cause} {advice}", text)
    if clear or ambiguous:
        reading.guesses["decimal"] = decimal
    return NumberStyle(decimal, reading.thousands)


def _find_marks(examples: Mapping[FileCells, Iterable[str]]) -> tuple[_Sightings, _Sightings]:
    """Find the marks that are clearly decimal ones, and those in numbers that can be read both ways."""
    clear: _Sightings = {}
    ambiguous: _Sightings = {}
    for cells, texts in examples.items():
        for text in texts:
            if "," not in text and ("." not in text or ("." in clear and "." in ambiguous)):
                continue  # it can show nothing new
            if _AMBIGUOUS.fullmatch(split_unit(text)[0]):
                ambiguous.setdefault("," if "," in text else ".", (cells, text))
            elif is_number(text):
                clear.setdefault("," if WITH_POINT.parse(text) is None else ".", (cells, text))
    return clear, ambiguous
