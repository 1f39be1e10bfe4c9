"""Reports and progress in the terminal."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich import box
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress, TimeElapsedColumn
from rich.table import Table

from rulewright.literals import printable
from rulewright.report import Block, Code, Grid, Text


def new_console(stderr: bool = False) -> Console:
    """Make a console that takes no text for markup."""
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, soft_wrap=True)


def show(console: Console, block: Block) -> None:
    """Print a block of text or a table. Headings and plots are only for web pages."""
    if isinstance(block, Text):
        console.print(printable(block.text) + "\n")
    elif isinstance(block, Code):
        console.print(printable(block.caption), style="bold")
        console.print(printable(block.text) + "\n")
    elif isinstance(block, Grid):
        table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
        for name, is_figure in zip(block.header(), block.holds_figures(), strict=True):
            table.add_column(printable(name), justify="right" if is_figure else "left", overflow="fold")
        for row in block.rows():
            table.add_row(*map(printable, row))
        console.print(printable(block.caption), style="bold")
        if not console.is_terminal:  # a file or a pipe has no edge to fold at
            console.width = 1000
        console.print(table, soft_wrap=False)
        console.print()


@contextmanager
def progress_bar(
    console: Console, description: str, total: int | None, done: int = 0
) -> Iterator[Callable[[], None]]:
    """Show a progress bar if there is a terminal, and give a function that advances it by one."""
    if not console.is_terminal:
        yield lambda: None
        return
    counter = [] if total is None else [MofNCompleteColumn()]
    columns = [*Progress.get_default_columns(), *counter, TimeElapsedColumn()]
    with Progress(*columns, console=console, transient=True) as progress:
        bar = progress.add_task(description, total=total, completed=done)
        yield lambda: progress.advance(bar)
