"""Clocks and tables that the benchmarks share."""

import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

from rulewright.data import Dataset


class Setup(NamedTuple):
    data_dir: Path
    weka: Path
    seco_python: Path | None
    docs: Path
    econml_python: Path | None = None


class Fit(NamedTuple):
    seconds: float
    accuracy: float
    rules: float


def seconds(
    work: Callable[[], object], repeats: int = 3, clock: Callable[[], float] = time.process_time
) -> float:
    """The least of some runs. With more than one, that leaves out compilation."""
    times = []
    for _ in range(repeats):
        start = clock()
        work()
        times.append(clock() - start)
    return min(times)


def fit(model, train: Dataset, test: Dataset, repeats: int = 3) -> Fit:
    """From a DataFrame, as a user would."""
    X, y = train.X, train.y
    taken = seconds(lambda: model.fit(X, y), repeats)
    return Fit(taken, model.score(test.X, test.y), model.size()[0])


def table(header: Iterable[str], rows: Iterable[Iterable[object]]) -> str:
    header = list(header)
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)
