"""How a data set is split into training and test rows."""

from collections.abc import Callable, Mapping
from typing import Annotated, Any

import attrs
import numpy as np
from annotated_types import Ge, Le

from rulewright.components import under
from rulewright.data import Dataset
from rulewright.data.splits import stratified_folds
from rulewright.errors import ConfigError, suggest
from rulewright.experiment import Entry
from rulewright.parameters import check_settings, parameters_of
from rulewright.sources import group_seed

Repeats = Annotated[int, Ge(1), Le(1000)]


@attrs.frozen
class CrossValidation:
    """Stratified. Repeat r has the folds of `StratifiedKFold(folds, shuffle=True, random_state=seed + r)`."""

    folds: Annotated[int, Ge(2), Le(10_000)] = 10
    repeats: Repeats = 1

    def __str__(self) -> str:
        return (
            f"{self.repeats} x " if self.repeats > 1 else ""
        ) + f"{self.folds}-fold stratified cross-validation"

    def positions(self) -> list[tuple[int, int]]:
        return [(repeat, fold) for repeat in range(self.repeats) for fold in range(self.folds)]

    def check(self, entry: Entry, seed: int) -> None:
        if entry.test is not None:
            raise ConfigError("a test set needs `evaluation: {use: test_set}`.", (*entry.keys, "test"))
        if (
            not entry.component.generated
            and np.bincount(entry.component.load(seed).labels).max() < self.folds
        ):
            raise ConfigError(
                f"no class of {entry.label} has enough rows for {self.folds} folds.", entry.keys
            )

    def split(self, entry: Entry, seed: int, repeat: int, fold: int) -> tuple[Dataset, Dataset]:
        dataset = entry.component.load(seed)
        train, test = stratified_folds(dataset.labels, self.folds, (seed + repeat) % 2**32)[fold]
        return dataset.take(train), dataset.take(test)


@attrs.frozen
class SeparateTest:
    """The entry's `test` set. A generator draws one test set, and a new training set for each repeat."""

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

    def split(self, entry: Entry, seed: int, repeat: int, fold: int) -> tuple[Dataset, Dataset]:
        test = entry.component if entry.test is None else entry.test
        return entry.component.load(group_seed(seed, repeat)), test.load(group_seed(seed, None))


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
        return _EVALUATIONS[name](**check_settings(name, parameters_of(_EVALUATIONS[name]), settings))
