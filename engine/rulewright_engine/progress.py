"""Shows in a terminal that long work goes on."""

from collections.abc import Callable, Iterable, Iterator, Sized
from contextlib import contextmanager
from typing import TypeVar

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress, TimeElapsedColumn

Rows = TypeVar("Rows", bound=Sized)


@contextmanager
def progress_bar(description: str, total: int | None, done: int = 0) -> Iterator[Callable[..., None]]:
    """Show a progress bar if there is a terminal. Give a function that advances it by one, or takes rich's `update`."""
    console = Console(stderr=True)
    if not console.is_terminal:
        yield lambda **_: None
        return
    counter = [] if total is None else [MofNCompleteColumn()]
    columns = [*Progress.get_default_columns(), *counter, TimeElapsedColumn()]
    # Output that goes to a file must not be shown above the bar in its place.
    with Progress(*columns, console=console, transient=True, redirect_stdout=False) as progress:
        bar = progress.add_task(description, total=total, completed=done)
        yield lambda **changes: progress.update(bar, **changes or {"advance": 1})


def with_progress(parts: Iterable[Rows], activity: str) -> Iterator[Rows]:
    """Pass on the parts of a table, and show how many rows they have had."""
    n_rows = 0
    with progress_bar(activity, None) as update:
        for part in parts:
            n_rows += len(part)
            update(description=f"{activity}: {n_rows:,} rows")
            yield part
