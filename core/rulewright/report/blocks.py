"""The parts of a report. All their text is plain, and is escaped wherever it is shown."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import attrs

from rulewright.literals import printable

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


@attrs.frozen
class Heading:
    text: str


@attrs.frozen
class Text:
    text: str
    in_terminal: bool = False


@attrs.frozen
class Code:
    caption: str
    text: str
    in_terminal: bool = False
    folded: bool = False


@attrs.frozen(eq=False)
class Grid:
    """A table. The frame's index is not shown; floats get `decimals` digits, and NaN shows as a dash."""

    caption: str
    frame: pd.DataFrame
    decimals: int = 2
    in_terminal: bool = False

    def header(self) -> list[str]:
        return [str(name) for name in self.frame.columns]

    def rows(self) -> list[list[str]]:
        return [[self._cell(cell) for cell in row] for row in self.frame.itertuples(index=False)]

    def holds_figures(self) -> list[bool]:
        """Which columns to align on the right."""
        columns = list(zip(*self.rows(), strict=True)) or [()] * len(self.header())
        return [all(cell[:1] in "0123456789+-X." for cell in column) for column in columns]

    def _cell(self, cell: Any) -> str:
        if isinstance(cell, float):
            return "-" if math.isnan(cell) else f"{cell:.{self.decimals}f}"
        return "-" if cell is None else str(cell)


@attrs.frozen(eq=False)
class Plot:
    caption: str
    figure: Figure


Block = Heading | Text | Code | Grid | Plot


@attrs.frozen(eq=False)
class Report:
    """`files` maps names inside the result folder to text, or to a frame for a CSV file."""

    title: str
    blocks: Sequence[Block]
    files: Mapping[str, Any] = attrs.field(factory=dict)


def file_names(texts: Iterable[str]) -> list[str]:
    """A different name for each text, safe on any system."""
    names: dict[str, None] = {}
    for text in texts:
        stem = re.sub(r"[^a-z0-9]+", "-", text.lower())[:70].strip("-") or "unnamed"
        name, number = stem, 1
        while name in names or re.fullmatch(r"con|prn|aux|nul|(com|lpt)\d", name):  # Windows' devices
            number += 1
            name = f"{stem}-{number}"
        names[name] = None
    return list(names)


def new_figure(width: float = 7, height: float = 4) -> Figure:
    """A figure outside pyplot's global state."""
    from matplotlib.figure import Figure

    return Figure(figsize=(width, height), layout="constrained")


def plot_text(text: object, limit: int = 48) -> str:
    """A user's text for a plot: not read as mathematics, not hidden from a legend, and not too long."""
    plain = printable(str(text))
    if len(plain) > limit:
        plain = plain[: limit // 3] + "..." + plain[limit // 3 + 3 - limit :]
    return (" " if plain.startswith("_") else "") + plain.replace("$", r"\$")
