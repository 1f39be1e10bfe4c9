"""The values of an experiment's key `evaluation`: the ways to split a data set into training and test rows."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Annotated, Any, ClassVar, NamedTuple

import attrs
import numpy as np
from annotated_types import Ge, Le
from pandas.util import hash_pandas_object

from rulewright.components import under
from rulewright.data import Dataset, Integers
from rulewright.errors import ConfigError, DataError, suggest
from rulewright.experiment import Entry, Run
from rulewright.hooks.parameters import check_settings, parameters_of
from rulewright.outcomes import row_inputs
from rulewright.report import Text
from rulewright_engine.rows import splits
from rulewright_engine.rows.repeats import find_repeats
from rulewright_engine.seeds import group_seed

RepeatCount = Annotated[int, Ge(1), Le(1000)]

#: The most data sets that one note names.
_MAX_NAMED = 10


class TrainTest(NamedTuple):
    """One split. `test_rows` has each test row's number in its data set, or is None if counts were spread out."""

    train: Dataset
    test: Dataset
    test_rows: Integers | None


@attrs.frozen
class RepeatedFolds:
    """Cross-validation, which an experiment file calls `cross_validation`.

    Parameters
    ----------
    folds : int, default=10
        The number of folds.
    repeats : int, default=1
        How often the whole is repeated. Repeat r shuffles the rows with the experiment's seed + r.
    """

    folds: Annotated[int, Ge(2), Le(10_000)] = 10
    repeats: RepeatCount = 1

    def __str__(self) -> str:
        repeats = f"{self.repeats} x " if self.repeats > 1 else ""
        return f"{repeats}{self.folds}-fold cross-validation"

    def check(self, entry: Entry, seed: int) -> None:
        """Raise a `ConfigError` if this data set cannot be split so."""
        if entry.test is not None:
            raise ConfigError("a test set needs `evaluation: {use: test_set}`.", (*entry.keys, "test"))
        if entry.component.generated:
            return
        dataset = entry.component.load(seed)
        try:
            next(split_folds(dataset, self.folds, seed))
        except DataError as error:
            message = f"in {entry.label}, {error}."
            if 2 * len(dataset.classes) > len(dataset):
                message += (
                    f" Its target {dataset.target!r} has {len(dataset.classes):,} values. If it is a number, "
                    "the learners must be regressors."
                )
            raise ConfigError(message, entry.keys) from error

    def split(self, entry: Entry, seed: int, repeat: int, fold: int, split_copies: bool) -> TrainTest:
        """Give one fold of one repeat of a data set."""
        dataset = entry.component.load(seed)
        return next(split_folds(dataset, self.folds, (seed + repeat) % 2**32, split_copies, fold))

    def notes(self, entries: Sequence[Entry], run: Run) -> list[Text]:
        """Say on which data sets the folds are not plain ones, and what becomes of copies."""
        labels_by_note = defaultdict(list)
        for entry in entries:
            if entry.component.generated:
                continue
            dataset = entry.component.load(run.seed)
            if dataset.groups is not None or dataset.times is not None:
                labels_by_note[f"Measured by {splits.describe_folds(dataset, self.folds)}"].append(
                    entry.label
                )
            if dataset.weights is not None:
                labels_by_note["Rows count by their weights, in fits and in metrics"].append(entry.label)
            if n_copies := _count_copies(dataset):
                label = f"{entry.label} ({n_copies:,} of {len(dataset):,})"
                labels_by_note[self._describe_copies(dataset, run)].append(label)
        return [_note(text, labels) for text, labels in labels_by_note.items()]

    def _describe_copies(self, dataset: Dataset, run: Run) -> str:
        ignored = "ignore that some rows are copies of others, which flatters every learner"
        if run.split_copies and _allows_plain_folds(dataset):
            return f"The folds {ignored}"
        try:
            splits.folds(splits.splittable_rows(dataset)[0], self.folds, run.seed)
        except DataError:
            return f"There are too few different rows for {self.folds} folds, so these {ignored}"
        return "Rows that are copies of others stay with them on one side of each split"


@attrs.frozen
class SeparateTest:
    """Testing on each entry's `test` set, which an experiment file calls `test_set`.

    Parameters
    ----------
    repeats : int, default=1
        How often each learner is fitted. A generator draws one test set, and a new training set for each repeat.
    """

    folds: ClassVar = 1

    repeats: RepeatCount = 1

    def __str__(self) -> str:
        return "a separate test set" + (f", {self.repeats} repeats" if self.repeats > 1 else "")

    def check(self, entry: Entry, seed: int) -> None:
        """Raise a `ConfigError` if this data set has no test set, or one that lacks a column."""
        if entry.component.generated:
            return
        if entry.test is None:
            raise ConfigError(
                f"{entry.label} needs a test set: add `test:` with a path or a data set.", entry.keys
            )
        if entry.test.generated:
            return
        for name in entry.component.load(seed).table.positions:
            if name not in entry.test.load(seed).table.positions:
                raise ConfigError(f"the test set lacks the column {name!r}.", (*entry.keys, "test"))

    def split(self, entry: Entry, seed: int, repeat: int, fold: int, split_copies: bool) -> TrainTest:
        """Give the training set of one repeat, and the test set."""
        test = (entry.test or entry.component).load(group_seed(seed, None))
        return TrainTest(entry.component.load(group_seed(seed, repeat)), test, np.arange(len(test)))

    def notes(self, entries: Sequence[Entry], run: Run) -> list[Text]:
        """Say which test sets hold training rows. The user made the split, so they are not moved."""
        labels = []
        for entry in entries:
            if entry.component.generated or entry.test.generated:
                continue
            train = entry.component.load(run.seed).X
            test = entry.test.load(run.seed).X[train.columns]
            if (
                n_shared := hash_pandas_object(test, index=False)
                .isin(hash_pandas_object(train, index=False))
                .sum()
            ):
                labels.append(f"{entry.label} ({n_shared:,} of {len(test):,})")
        text = "Some test rows equal a training row. If they are copies, the figures are too high"
        return [_note(text, labels)] if labels else []


Splitter = RepeatedFolds | SeparateTest
_SPLITTERS: dict[str, type[Splitter]] = {"cross_validation": RepeatedFolds, "test_set": SeparateTest}


def read_splitter(spec: str | Mapping[str, Any]) -> Splitter:
    """Build a splitter from what an experiment file has under `evaluation`."""
    settings = {"use": spec} if isinstance(spec, str) else dict(spec)
    name = str(settings.pop("use", "cross_validation"))
    with under("evaluation"):
        if name not in _SPLITTERS:
            raise ConfigError(f"unknown evaluation {name!r}. {suggest(name, _SPLITTERS)}", ("use",))
        for key in ["weight", "group", "time", *(row_input.option for row_input in row_inputs().values())]:
            if key in settings:
                example = f"{{use: file, path: FILE, {key}: COLUMN}}"
                raise ConfigError(
                    f"{key} belongs to a data set, as in {example}. The folds follow it.", (key,)
                )
        return _SPLITTERS[name](**check_settings(name, parameters_of(_SPLITTERS[name]), settings))


def split_folds(
    dataset: Dataset, count: int, seed: int, split_copies: bool = False, first: int = 0
) -> Iterator[TrainTest]:
    """Yield the `count` folds of a data set, from number `first` on. With `split_copies`, copies may be parted."""
    row_numbers: Integers | None = np.arange(len(dataset))
    if split_copies and _allows_plain_folds(dataset):
        folds = splits.stratified_folds(dataset.labels, count, seed)
    else:
        dataset, row_numbers = splits.splittable_rows(dataset)
        try:
            folds = splits.folds(dataset, count, seed)
        except DataError:
            if not _allows_plain_folds(dataset):
                raise
            # A handful of different rows, each many times, cannot be told from a small domain. The report says so.
            folds = splits.stratified_folds(dataset.labels, count, seed)
    for train, test in folds[first:]:
        yield TrainTest(
            dataset.take(train), dataset.take(test), None if row_numbers is None else row_numbers[test]
        )


def _allows_plain_folds(dataset: Dataset) -> bool:
    return bool(dataset.classes) and dataset.groups is None and dataset.times is None


def _count_copies(dataset: Dataset) -> int:
    weighted = dataset if dataset.weights is None else dataset.take(dataset.weights > 0)
    repeats = find_repeats(weighted)
    return len(weighted) - len(np.unique(repeats.observation_numbers())) if repeats else 0


def _note(text: str, labels: list[str]) -> Text:
    more = f", and {len(labels) - _MAX_NAMED} more" if len(labels) > _MAX_NAMED else ""
    return Text(f"{text}: {', '.join(labels[:_MAX_NAMED])}{more}.", in_terminal=True)
