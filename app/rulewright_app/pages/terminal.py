"""Reports and progress in the terminal."""

import re
import sys
from collections.abc import Iterable, Iterator, Sequence

import attrs
from rich import box
from rich.cells import cell_len
from rich.columns import Columns
from rich.console import Console, ConsoleOptions, RenderResult
from rich.measure import Measurement
from rich.padding import Padding
from rich.table import Table

from rulewright.literals import printable
from rulewright.report import Block, Code, Grid, Text

# A file or a pipe has no edge to wrap at.
_WIDTH_OF_FILE = 10_000
# Long text is squeezed to the first share of the terminal if all columns then fit, and else only to the second.
_TEXT_SHARES = (0.3, 0.4)
_GAP = 2
_INDENT = 2
_QUOTED_OR_AND = re.compile(r'("(?:\\.|[^"\\])*")| (?=AND )')


def show(blocks: Iterable[Block]) -> None:
    """Print blocks of text and tables, within the terminal's width. Headings and plots are only for web pages."""
    width = None if sys.stdout.isatty() else _WIDTH_OF_FILE
    console = Console(width=width, markup=False, emoji=False, highlight=False)
    for block in blocks:
        if isinstance(block, Code | Grid):
            console.print(printable(block.caption), style="bold")
        if isinstance(block, Text | Code):
            for line in printable(block.text).splitlines():
                words = line.lstrip()
                style = "bold" if line.endswith(":") else ""
                console.print(Padding.indent(words, len(line) - len(words)), style=style)
            console.print()
        elif isinstance(block, Grid):
            for table in _side_by_side(block) if block.is_long_lookup() else _tables(block, console.width):
                console.print(table)
                console.print()


@attrs.frozen
class _Cell:
    """Text that breaks before each AND if it does not fit on one line. What must break elsewhere is indented."""

    plain: str

    def __rich_measure__(self, console: Console, options: ConsoleOptions) -> Measurement:
        return Measurement.get(console, options, self.plain)

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        width = options.max_width
        lines = self.plain
        if cell_len(lines) > width:
            lines = _QUOTED_OR_AND.sub(lambda match: match[1] or "\n", lines)
        for line in lines.split("\n"):
            first, *others = console.render_str(line).wrap(console, width)
            yield first
            if others:
                yield Padding.indent(line[len(first) :].lstrip(), min(_INDENT, width - 1))


def _tables(grid: Grid, width: int) -> Iterator[Table]:
    """Lay out a grid. Columns that do not fit go on in another table, which repeats the first column."""
    header = list(map(printable, grid.header()))
    rows = [list(map(printable, row)) for row in grid.rows()]
    columns = list(zip(header, *rows, strict=True))
    is_tight = sum(_widest(column) + _GAP + 1 for column in columns) > width
    # Where room is tight, headings and long text wrap, and figures do not.
    needed = [_widest([*heading.split(), *cells]) for heading, *cells in columns]
    for share in _TEXT_SHARES:
        least = [min(cells, int(share * width)) for cells in needed]
        runs = _column_runs(least, width)
        if len(runs) == 1:
            break
    is_figure = grid.holds_figures()
    for part, indices in enumerate(runs):
        table = Table(
            box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, int(not is_tight), 0, 1)
        )
        for index in indices:
            table.add_column(
                header[index],
                justify="right" if is_figure[index] else "left",
                overflow="fold",
                width=needed[index] if is_tight and needed[index] == least[index] else None,
            )
        for row in rows:
            cells = [row[index] for index in indices]
            if any(cells) or not part:
                table.add_row(*map(_Cell, cells))
        yield table


def _widest(texts: Sequence[str]) -> int:
    return max(map(cell_len, "\n".join(texts).split("\n")))


def _column_runs(widths: Sequence[int], room: int) -> list[list[int]]:
    """Divide the columns into runs that fit. Each begins with the first column."""
    runs = [[0]]
    for index in range(1, len(widths)):
        taken = sum(widths[column] + _GAP for column in runs[-1])
        if len(runs[-1]) > 1 and taken + widths[index] > room:
            runs.append([0])
        runs[-1].append(index)
    return runs


def _side_by_side(grid: Grid) -> list[Columns]:
    pairs = [printable(": ".join(row)) for row in [grid.header(), *grid.rows()]]
    return [Columns(pairs, padding=(0, 3), column_first=True)]
