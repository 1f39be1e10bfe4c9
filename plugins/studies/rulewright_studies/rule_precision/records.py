"""Records the training and test coverage of every rule and of its prefixes, as Figure 3 of the paper does."""

from collections.abc import Iterator, Sequence
from itertools import accumulate, product
from typing import Any

import attrs
import numpy as np
import pandas as pd

from rulewright.data import Dataset
from rulewright.experiment import Entry, Run, Task
from rulewright.heuristics import Heuristic
from rulewright.search import Examples, Refiner, Searcher, SearchSpace
from rulewright_engine.seeds import derive_seed
from rulewright_studies.splitters import RepeatedFolds

#: The fields of a record, which is about one prefix of one rule.
_FIELDS = [
    "rule",  # the rule's number in its theory
    "length",  # the number of conditions of the prefix
    "final",  # 1 if the prefix is the whole rule
    "p",  # the positive and negative training examples that the prefix covers
    "n",
    "P",  # those that were left when the rule was begun
    "N",
    "test_p",  # the test examples that the prefix covers
    "test_n",
    "final_test_p",  # and those that the whole rule covers
    "final_test_n",
    "examples",  # the size of the training set
]


@attrs.frozen
class MetaData:
    """The `records` of all non-empty prefixes of all rules, and the number of theories that they come from.

    A theory is the list of rules for one class against the rest, learned with one heuristic on one split.
    """

    records: pd.DataFrame
    n_theories: int

    @property
    def kept(self) -> pd.DataFrame:
        """The records that cover a test example, with their precisions."""
        kept = self.records.query("test_p + test_n > 0")
        return kept.assign(
            training_precision=kept.p / (kept.p + kept.n),
            test_precision=kept.test_p / (kept.test_p + kept.test_n),
            final_precision=kept.final_test_p / (kept.final_test_p + kept.final_test_n),
        )


@attrs.frozen
class Recorder:
    """Learns theories by covering, with this searcher and these refiners, on each split of the `splitter`."""

    searcher: Searcher
    refiners: list[Refiner]
    splitter: RepeatedFolds

    def collect(
        self, run: Run, name: str, datasets: Sequence[Entry], heuristics: Sequence[Entry]
    ) -> MetaData:
        """Record the rules of each heuristic on each data set. `name` begins the keys of the tasks."""
        cases = product(datasets, heuristics, range(self.splitter.repeats), range(self.splitter.folds))
        tasks = [
            Task(
                (name, dataset.label, heuristic.label, repeat, fold),
                self.record_split,
                (dataset, heuristic.component, repeat, fold, run.seed, run.split_copies),
            )
            for dataset, heuristic, repeat, fold in cases
        ]
        rows = []
        n_theories = 0
        for task, outcome in zip(tasks, run.execute(f"Recording rules ({name})", tasks), strict=True):
            for label, theory in outcome.value or []:
                n_theories += 1
                rows += [(*task.key[1:], label, *record) for record in theory]
        records = pd.DataFrame(rows, columns=["dataset", "heuristic", "repeat", "fold", "class", *_FIELDS])
        whole_fields = [field for field in _FIELDS if not (records[field] % 1).any()]
        return MetaData(records.astype(dict.fromkeys(whole_fields, int)), n_theories)

    def record_split(
        self, dataset: Entry, heuristic: Heuristic, repeat: int, fold: int, seed: int, split_copies: bool
    ) -> list[Any]:
        """Learn a theory for each class on one split, in a worker. Gives each class with its records."""
        train, test, _ = self.splitter.split(dataset, seed, repeat, fold, split_copies)
        space = SearchSpace(_examples(train), self.refiners)
        test_space = SearchSpace(_examples(test), [])
        rng = np.random.default_rng(derive_seed(seed, repeat, fold))
        return [
            (train.classes[label], list(self._record_theory(label, space, test_space, heuristic, rng)))
            for label in np.unique(space.examples.labels)
        ]

    def _record_theory(
        self,
        label: int,
        space: SearchSpace,
        test_space: SearchSpace,
        heuristic: Heuristic,
        rng: np.random.Generator,
    ) -> Iterator[tuple[float, ...]]:
        """Run the covering loop for one class, and remove what each rule covers from the test examples too."""
        left = space.examples.against_rest(label, space.examples.rows())
        test_left = test_space.examples.against_rest(label, test_space.examples.rows())
        number = 0
        while left.p > 0:
            rule = self.searcher(left, space, heuristic, rng)
            if rule.p <= rule.n or not rule.conditions:
                return
            # At index i, these hold what the first i conditions cover.
            covers = list(accumulate(rule.conditions, space.refine, initial=left))
            test_covers = list(accumulate(rule.conditions, test_space.refine, initial=test_left))
            final = test_covers[-1]
            for length in range(1, len(covers)):
                test_cover = test_covers[length]
                training_counts = covers[length].p, covers[length].n, left.p, left.n
                test_counts = test_cover.p, test_cover.n, final.p, final.n
                yield (
                    number,
                    length,
                    int(test_cover is final),
                    *training_counts,
                    *test_counts,
                    space.total_weight,
                )
            left = space.without(left, rule)
            test_left = test_space.without(test_left, final)
            number += 1


def _examples(dataset: Dataset) -> Examples:
    """Give the rows that have weight."""
    examples = Examples(dataset.table, dataset.labels, len(dataset.classes), dataset.weights)
    return examples if dataset.weights is None else examples.take(dataset.weights > 0)
