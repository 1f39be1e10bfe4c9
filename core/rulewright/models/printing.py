"""The lines of a printed model, and the way in which its figures are written."""

import math
from collections.abc import Callable, Mapping, Sequence

import attrs
import numpy as np
import pandas as pd

from rulewright.models.rules import INTERVAL_LEVEL, Rule

WITH_INTERVAL = f"with a {INTERVAL_LEVEL:.0%} interval"
#: A row of a table: the text of each cell, by its heading.
Cells = dict[str, str]
# A longer line does not push the other lines' comments to the right.
_ALIGN_UP_TO = 72
_MAX_EXTRA_DIGITS = 3
# A smaller share is written as less than this one, unless more decimals are asked for.
_LEAST_SHARE = 1e-5


@attrs.frozen
class Line:
    """A printed line.

    Attributes
    ----------
    text : str
        The part that is read back.
    comment : str
        What follows `#`. Evidence goes here, since an edit of the rule outdates it.
    """

    text: str
    comment: str = ""


def listing(keyword: str, items: Sequence[str], comment: str = "") -> list[Line]:
    """Give lines like `FILL a = 1, b = 2`, as many as the items need. The first has the comment."""
    texts: list[str] = []
    for item in items:
        if texts and len(texts[-1]) + len(item) < _ALIGN_UP_TO:
            texts[-1] += f", {item}"
        else:
            texts.append(f"{keyword} {item}")
    return [Line(text, "" if index else comment) for index, text in enumerate(texts)]


def table_lines(tables: Mapping[str, pd.DataFrame]) -> list[Line]:
    """Give tables, each under its title, as comment lines."""
    lines = []
    for title, table in tables.items():
        lines.append(Line(f"# {title}"))
        with pd.option_context("display.unicode.east_asian_width", True):
            lines += [Line(f"#   {row}".rstrip()) for row in table.to_string(index=False).splitlines()]
    return lines


def aligned(lines: Sequence[Line]) -> list[str]:
    """Give the lines as text, with their comments one below the other."""
    widths = [len(line.text) for line in lines if line.comment and len(line.text) <= _ALIGN_UP_TO]
    width = max(widths, default=0)
    return [f"{line.text:<{width}}  # {line.comment}" if line.comment else line.text for line in lines]


def figure(number: float, digits: int = 3) -> str:
    """Write a number with so many significant digits, and never an exponent."""
    return np.format_float_positional(number, digits, unique=False, fractional=False, trim="-")


def percent(share: float, decimals: int = 0) -> str:
    """Write a share in per cent, and NaN as nothing. Rounding never claims certainty, or that a risk is none."""
    if math.isnan(share):
        return ""
    scale = 10 ** (decimals + 3)  # which makes one more decimal a whole number
    rounds_to_zero = 5 / scale
    if 1 - rounds_to_zero <= share < 1:
        return f"{math.floor(share * scale) / scale:.{decimals + 1}%}"
    if 0 < share < rounds_to_zero:
        least = _LEAST_SHARE / 10**decimals
        if share < least:
            return f"<{percent(least, decimals)}"
        first_digit = -math.floor(math.log10(100 * share) + 1e-9)
        return f"{share:.{max(decimals + 1, first_digit)}%}"
    return f"{share:.{decimals}%}"


def digits_to_tell_apart(interval: Sequence[float], write: Callable[[float, int], str], usual: int) -> int:
    """Give the digits with which `write` shows that an interval has two ends. That of very many rows needs more."""
    low, high = interval
    tried = range(usual, usual + _MAX_EXTRA_DIGITS + 1)
    return next((digits for digits in tried if write(low, digits) != write(high, digits)), usual)


def estimate_with_interval(rule: Rule, write: Callable[[float, int], str], usual_digits: int) -> str:
    """Write a rule's expected figure like `7.5 (7.1 to 7.9)`. `write` takes a number and its digits."""
    digits = digits_to_tell_apart(rule.interval, write, usual_digits)
    return "{} ({} to {})".format(*(write(number, digits) for number in (rule.expected, *rule.interval)))
