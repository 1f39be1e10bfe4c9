"""What a study reports: a title, blocks to show, and files to write.

All text is plain. It is escaped wherever it is shown: in the terminal, in HTML and in LaTeX.
"""

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

import attrs

# A number with any words after it, a factor, a dash or the mark X. A condition may begin with a number too.
_FIGURE = re.compile(r"(x )?[-+.\d][^<>=]*|X?")
_LONG_LOOKUP = 15


@attrs.frozen
class Heading:
    """The heading of a section.

    Parameters
    ----------
    text : str
        The words of the heading.
    """

    text: str


@attrs.frozen
class Text:
    """A paragraph.

    Parameters
    ----------
    text : str
        The words of the paragraph.
    in_terminal : bool, default=False
        Whether the command prints it too. The HTML page shows every block.
    """

    text: str
    in_terminal: bool = False


@attrs.frozen
class Code:
    """Text that keeps its lines and spaces, such as a printed model.

    Parameters
    ----------
    caption : str
        What stands above the text.
    text : str
        The text, which is shown in a font of fixed width.
    in_terminal : bool, default=False
        Whether the command prints it too.
    folded : bool, default=False
        Whether the page shows only the caption until the reader opens it.
    """

    caption: str
    text: str
    in_terminal: bool = False
    folded: bool = False


@attrs.frozen(eq=False)
class Grid:
    """A table. An experiment also writes it as LaTeX.

    Parameters
    ----------
    caption : str
        What stands above the table. Its part before a colon names the LaTeX file.
    frame : pandas.DataFrame
        The cells. The index is not shown, and NaN and None show as a dash.
    decimals : int, default=2
        The digits of a float after the point.
    in_terminal : bool, default=False
        Whether the command prints it too.
    """

    caption: str
    frame: Any
    decimals: int = 2
    in_terminal: bool = False

    def header(self) -> list[str]:
        """Give the names of the columns as text."""
        return [str(name) for name in self.frame.columns]

    def rows(self) -> list[list[str]]:
        """Give the cells as text, row by row."""
        return [list(map(self._cell_text, row)) for row in self.frame.itertuples(index=False)]

    def holds_figures(self) -> list[bool]:
        """Tell for each column whether all its cells are figures, and so are aligned on the right."""
        rows = self.rows()
        columns = range(self.frame.shape[1])
        return [all(_FIGURE.fullmatch(row[column]) for row in rows) for column in columns]

    def is_long_lookup(self) -> bool:
        """Tell whether this is many pairs of figures, which are best shown side by side."""
        return len(self.frame) > _LONG_LOOKUP and self.holds_figures() == [True, True]

    def _cell_text(self, cell: Any) -> str:
        if isinstance(cell, float):
            return "-" if math.isnan(cell) else f"{cell:.{self.decimals}f}"
        return "-" if cell is None else str(cell)


@attrs.frozen(eq=False)
class Plot:
    """A figure. An experiment also writes it as PDF.

    Parameters
    ----------
    caption : str
        What stands above the figure. Its part before a colon names the PDF file.
    figure : matplotlib.figure.Figure
        The figure to draw.
    """

    caption: str
    figure: Any


Block = Heading | Text | Code | Grid | Plot


@attrs.frozen(eq=False)
class Report:
    """What `Study.run` returns.

    Parameters
    ----------
    title : str
        The title of the page.
    blocks : sequence of Heading, Text, Code, Grid or Plot
        What the page shows, in order.
    files : mapping, optional
        Further files to write, by their names inside the result folder. Each is text, or a DataFrame that is
        written as CSV.
    """

    title: str
    blocks: Sequence[Block]
    files: Mapping[str, Any] = attrs.field(factory=dict)
