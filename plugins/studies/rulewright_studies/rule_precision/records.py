"""Figure 3: the training and test coverage of every rule and of its ancestors."""

from collections.abc import Iterator, Sequence
from typing import Any

import attrs
import numpy as np
import pandas as pd

from rulewright.data import Dataset
from rulewright.experiment import Entry, Run, Task
from rulewright.heuristics import Heuristic
from rulewright.search import Cover, Examples, Refiner, Searcher, SearchSpace
from rulewright_engine.seeds import derive_seed
from rulewright_studies.evaluation import CrossValidation

# P and N are the examples left when the rule was begun; `examples` is the whole training set.
# final_test_p and final_test_n belong to the final rule that this one grew into.
_FIELDS = (
    "rule",
    "length",
    "final",
    "p",
    "n",
    "P",
    "N",
    "test_p",
    "test_n",
    "final_test_p",
    "final_test_n",
    "examples",
)


@attrs.frozen
class MetaData:
    """A row of `records` for each non-empty prefix of each rule."""

    records: pd.DataFrame
    theories: int

    @property
    def kept(self) -> pd.DataFrame:
        """The records that cover a test example, with their precisions."""
        kept = self.records[self.records["test_p"] + self.records["test_n"] > 0]
        return kept.assign(
            training_precision=kept["p"] / (kept["p"] + kept["n"]),
            test_precision=kept["test_p"] / (kept["test_p"] + kept["test_n"]),
            final_precision=kept["final_test_p"] / (kept["final_test_p"] + kept["final_test_n"]),
        )


@attrs.frozen
class Recorder:
    searcher: Searcher
    refiners: list[Refiner]
    splits: CrossValidation

    def collect(
        self, run: Run, name: str, datasets: Sequence[Entry], heuristics: Sequence[Entry]
    ) -> MetaData:
        cases = [
            (d, h, *position) for d in datasets for h in heuristics for position in self.splits.positions()
        ]
        keys = [(d.label, h.label, repeat, fold) for d, h, repeat, fold in cases]
        tasks = [
            Task((name, *key), self._theories, (*case, run.seed, run.split_copies))
            for key, case in zip(keys, cases, strict=True)
        ]
        outcomes = run.execute(f"Recording rules ({name})", tasks)
        theories = [
            (key, theory) for key, o in zip(keys, outcomes, strict=True) if o.ok for theory in o.value
        ]
        rows = [(*key, label, *record) for key, (label, records) in theories for record in records]
        records = pd.DataFrame(rows, columns=["dataset", "heuristic", "repeat", "fold", "class", *_FIELDS])
        numbers = records[list(_FIELDS)].astype(float)
        whole = [field for field in _FIELDS if not (numbers[field] % 1).any()]
        return MetaData(records.astype(dict.fromkeys(whole, int)), len(theories))

    def _theories(
        self, dataset: Entry, heuristic: Entry, repeat: int, fold: int, seed: int, split_copies: bool = False
    ) -> list[Any]:
        """The records of each class against the rest."""
        train, test, _ = self.splits.split(dataset, seed, (repeat, fold), split_copies)
        space, test_space = SearchSpace(_examples(train), self.refiners), SearchSpace(_examples(test), [])
        rng = np.random.default_rng(derive_seed(seed, repeat, fold))
        return [
            (train.classes[label], list(self._records(label, space, test_space, heuristic.component, rng)))
            for label in np.unique(space.examples.labels)
        ]

    def _records(
        self,
        label: int,
        space: SearchSpace,
        test_space: SearchSpace,
        heuristic: Heuristic,
        rng: np.random.Generator,
    ) -> Iterator[tuple[float, ...]]:
        train, test = (s.examples.against_rest(label, s.examples.rows()) for s in (space, test_space))
        position = 0
        while train.p > 0:
            rule = self.searcher(train, space, heuristic, rng)
            if rule.p <= rule.n or not rule.conditions:
                return
            train_path, test_path = _path(space, train, rule), _path(test_space, test, rule)
            last = test_path[-1]
            for length, (seen, unseen) in enumerate(zip(train_path, test_path, strict=True), start=1):
                counts = seen.p, seen.n, train.p, train.n, unseen.p, unseen.n, last.p, last.n
                yield position, length, int(unseen is last), *counts, space.total_weight
            train, test = space.without(train, rule), test_space.without(test, last)
            position += 1


def _path(space: SearchSpace, cover: Cover, rule: Cover) -> list[Cover]:
    return [cover := space.refine(cover, condition) for condition in rule.conditions]


def _examples(dataset: Dataset) -> Examples:
    examples = Examples(dataset.table, dataset.labels, len(dataset.classes), dataset.weights)
    return examples if dataset.weights is None else examples.take(dataset.weights > 0)
