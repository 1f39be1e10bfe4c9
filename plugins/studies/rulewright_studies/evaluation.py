"""How a data set is split into training and test rows."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Annotated, Any, ClassVar, NamedTuple

import attrs
import numpy as np
import pandas as pd
from annotated_types import Ge, Le

from rulewright.components import under
from rulewright.data import Dataset, Integers
from rulewright.errors import ConfigError, DataError, suggest
from rulewright.experiment import Entry, Run
from rulewright.hooks.parameters import check_settings, parameters_of
from rulewright.report import Text
from rulewright_engine.rows import splits
from rulewright_engine.rows.repeats import find_repeats, spread_counts
from rulewright_engine.seeds import group_seed

Repeats = Annotated[int, Ge(1), Le(1000)]

_MAX_NAMED = 10


class Sides(NamedTuple):
    """`rows` has each test row's place in its data set, or is None where counts were spread out as rows."""

    train: Dataset
    test: Dataset
    rows: Integers | None


@attrs.frozen
class CrossValidation:
    """Repeat r has the folds of `splits.folds` with the seed + r."""

    folds: Annotated[int, Ge(2), Le(10_000)] = 10
    repeats: Repeats = 1

    def __str__(self) -> str:
        return (f"{self.repeats} x " if self.repeats > 1 else "") + f"{self.folds}-fold cross-validation"

    def positions(self) -> list[tuple[int, int]]:
        return [(repeat, fold) for repeat in range(self.repeats) for fold in range(self.folds)]

    def check(self, entry: Entry, seed: int) -> None:
        if entry.test is not None:
            raise ConfigError("a test set needs `evaluation: {use: test_set}`.", (*entry.keys, "test"))
        if entry.component.generated:
            return
        dataset = entry.component.load(seed)
        try:
            next(fold_sides(dataset, self.folds, seed))
        except DataError as error:
            message = f"in {entry.label}, {error}."
            if 2 * len(dataset.classes) > len(dataset):
                message += (
                    f" Its target {dataset.target!r} has {len(dataset.classes):,} values. If it is a number, "
                    "the learners must be regressors."
                )
            raise ConfigError(message, entry.keys) from error

    def split(self, entry: Entry, seed: int, position: tuple[int, int], split_copies: bool = False) -> Sides:
        repeat, fold = position
        return next(
            fold_sides(entry.component.load(seed), self.folds, (seed + repeat) % 2**32, split_copies, fold)
        )

    def notes(self, entries: Sequence[Entry], run: Run) -> list[Text]:
        """Says where the folds are not plain ones, and where copies are on both sides."""
        found: defaultdict[str, list[str]] = defaultdict(list)
        for entry, dataset in _loaded(entries, run.seed):
            if dataset.groups is not None or dataset.times is not None:
                found[f"Measured by {splits.describe_folds(dataset, self.folds)}"].append(entry.label)
            if dataset.weights is not None:
                found["Rows count by their weights, in fits and in metrics"].append(entry.label)
            if copies := _count_copies(dataset):
                found[self._fate_of_copies(dataset, run)].append(
                    f"{entry.label} ({copies:,} of {len(dataset):,})"
                )
        return [_note(text, names) for text, names in found.items()]

    def _fate_of_copies(self, dataset: Dataset, run: Run) -> str:
        ignored = "ignore that some rows are copies of others, which flatters every learner"
        if run.split_copies and _is_plain(dataset):
            return f"The folds {ignored}"
        try:
            splits.folds(_counted(dataset)[0], self.folds, run.seed)
        except DataError:
            return f"There are too few different rows for {self.folds} folds, so these {ignored}"
        return "Rows that are copies of others stay with them on one side of each split"


@attrs.frozen
class SeparateTest:
    """The entry's `test` set. A generator draws one test set, and a new training set for each repeat."""

    folds: ClassVar[int] = 1

    repeats: Repeats = 1

    def __str__(self) -> str:
        return "a separate test set" + (f", {self.repeats} repeats" if self.repeats > 1 else "")

    def positions(self) -> list[tuple[int, int]]:
        return [(repeat, 0) for repeat in range(self.repeats)]

    def check(self, entry: Entry, seed: int) -> None:
        if entry.test is None and not entry.component.generated:
            raise ConfigError(
                f"{entry.label} needs a test set: add `test:` with a path or a data set.", entry.keys
            )
        if entry.test is not None and not (entry.test.generated or entry.component.generated):
            present = entry.test.load(seed).table.positions
            for attribute in entry.component.load(seed).attributes:
                if attribute.name not in present:
                    raise ConfigError(
                        f"the test set lacks the column {attribute.name!r}.", (*entry.keys, "test")
                    )

    def split(self, entry: Entry, seed: int, position: tuple[int, int], split_copies: bool = False) -> Sides:
        test = (entry.component if entry.test is None else entry.test).load(group_seed(seed, None))
        return Sides(entry.component.load(group_seed(seed, position[0])), test, np.arange(len(test)))

    def notes(self, entries: Sequence[Entry], run: Run) -> list[Text]:
        """The user made this split, so rows on both sides are told and not moved."""
        found = [
            f"{entry.label} ({shared:,} of {len(test):,})"
            for entry, train in _loaded(entries, run.seed)
            if not entry.test.generated
            and (shared := _count_shared(train, test := entry.test.load(run.seed)))
        ]
        text = "Some test rows equal a training row. If they are copies, the figures are too high"
        return [_note(text, found)] if found else []


def fold_sides(
    dataset: Dataset, count: int, seed: int, split_copies: bool = False, first: int = 0
) -> Iterator[Sides]:
    """Each of `count` folds, from the fold `first` on."""
    plain = split_copies and _is_plain(dataset)
    dataset, rows = (dataset, np.arange(len(dataset))) if plain else _counted(dataset)
    try:
        folds = (
            splits.stratified_folds(dataset.labels, count, seed)
            if plain
            else splits.folds(dataset, count, seed)
        )
    except DataError:
        if not _is_plain(dataset):
            raise
        # A handful of different rows, each many times, cannot be told from a small domain. The report says so.
        folds = splits.stratified_folds(dataset.labels, count, seed)
    for train, test in folds[first:]:
        yield Sides(dataset.take(train), dataset.take(test), None if rows is None else rows[test])


def _counted(dataset: Dataset) -> tuple[Dataset, Integers | None]:
    """The rows that have weight, with counts spread out; and their places, if each still has one."""
    if dataset.weights is None:
        return dataset, np.arange(len(dataset))
    rows = np.flatnonzero(dataset.weights)
    counted = dataset.take(rows)
    spread = spread_counts(counted)
    return spread, rows if spread is counted else None


def _is_plain(dataset: Dataset) -> bool:
    return bool(dataset.classes) and dataset.groups is None and dataset.times is None


def _loaded(entries: Sequence[Entry], seed: int) -> list[tuple[Entry, Dataset]]:
    return [(entry, entry.component.load(seed)) for entry in entries if not entry.component.generated]


def _count_copies(dataset: Dataset) -> int:
    counted = dataset if dataset.weights is None else dataset.take(dataset.weights > 0)
    repeats = find_repeats(counted)
    return len(counted) - len(np.unique(repeats.observation_numbers())) if repeats else 0


def _count_shared(train: Dataset, test: Dataset) -> int:
    names = [attribute.name for attribute in train.attributes]
    known, new = (pd.util.hash_pandas_object(side.X[names], index=False) for side in (train, test))
    return int(new.isin(known).sum())


def _note(text: str, names: list[str]) -> Text:
    more = f", and {len(names) - _MAX_NAMED} more" if len(names) > _MAX_NAMED else ""
    return Text(f"{text}: {', '.join(names[:_MAX_NAMED])}{more}.", in_terminal=True)


Evaluation = CrossValidation | SeparateTest
_EVALUATIONS: dict[str, Callable[..., Evaluation]] = {
    "cross_validation": CrossValidation,
    "test_set": SeparateTest,
}


def read_evaluation(spec: str | Mapping[str, Any]) -> Evaluation:
    settings = {"use": spec} if isinstance(spec, str) else dict(spec)
    name = str(settings.pop("use", "cross_validation"))
    with under("evaluation"):
        if name not in _EVALUATIONS:
            raise ConfigError(f"unknown evaluation {name!r}. {suggest(name, _EVALUATIONS)}", ("use",))
        for key in settings.keys() & {"weight", "group", "time", "amount"}:
            raise ConfigError(
                f"{key} belongs to a data set, as in {{use: file, path: FILE, {key}: COLUMN}}. The folds follow it.",
                (key,),
            )
        return _EVALUATIONS[name](**check_settings(name, parameters_of(_EVALUATIONS[name]), settings))
