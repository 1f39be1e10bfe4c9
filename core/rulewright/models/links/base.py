"""What every link offers, and what those of a first match and those of a sum share."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rulewright.data import Floats, Integers, Table
from rulewright.hooks.parameters import Share
from rulewright.models.formulas import Formula, Named, Output, call
from rulewright.models.parsing import Printed
from rulewright.models.printing import Line, rule_line
from rulewright.runtime.stored import Stored

if TYPE_CHECKING:
    from rulewright.models.predictor import Predictor

_BANDS = 8


class Link(Stored):
    """Its fields are stored as they are. `found` is each row's first matching rule, or its totals."""

    #: Its name in model files, and what a user calls a model that has it.
    kind: ClassVar[str]
    noun: ClassVar[str]
    #: Under "any match" the first rule decides too, but a rule's evidence is for all rows that it matches.
    combines: ClassVar[Literal["first match", "any match", "sum"]] = "sum"
    #: The name of the figure that a rule states.
    expected: ClassVar[str] = "expected_precision"
    #: 1 if more points are worse for a case, -1 if they are better, and 0 if it has no single score in points.
    adverse: ClassVar[int] = 0

    @abstractmethod
    def predict(self, model: Predictor, found: Integers) -> NDArray[Any]: ...

    def chances(self, model: Predictor, found: Integers) -> Floats:
        raise NotImplementedError

    def by_rule(self, model: Predictor) -> Floats | None:
        """Under first match: the probabilities that each rule gives, the default last, if they are stated."""
        return None

    def whole(self, points: Sequence[float]) -> Sequence[int]:
        """A rule's points, as the whole numbers that are added up."""
        return list(map(int, points))

    @abstractmethod
    def formula(self, model: Predictor, tests: Sequence[Formula], output: Output, place: int) -> Formula:
        """From a test for each rule. A score, a probability or points are for the class at `place`."""

    @abstractmethod
    def legend(self, model: Predictor) -> list[str]:
        """Sentences on how to read the rules."""

    @abstractmethod
    def outcome(self, model: Predictor, index: int, target: str) -> str:
        """What follows THEN."""

    @abstractmethod
    def comment(self, model: Predictor, index: int) -> str:
        """A rule's evidence."""

    @abstractmethod
    def lines(self, model: Predictor, target: str) -> list[Line]: ...

    def rule_lines(self, model: Predictor, target: str) -> list[Line]:
        return [
            rule_line(rule, self.outcome(model, index, target), self.comment(model, index))
            for index, rule in enumerate(model.rules)
        ]

    def tables(self, model: Predictor) -> dict[str, pd.DataFrame]:
        """By title, what a reader needs beside the rules."""
        return {}

    @classmethod
    def reads(cls, printed: Printed) -> bool:
        return False

    @classmethod
    def parse(cls, printed: Printed) -> Predictor:
        """The reverse of `lines`, without the evidence."""
        raise NotImplementedError

    def with_columns(self, model: Predictor, frame: pd.DataFrame) -> pd.DataFrame:
        """The table of rules, with what this link knows of each."""
        return frame

    def figures(self, model: Predictor, table: Table) -> dict[str, Any]:
        """Of a sum: columns that explain each row's prediction."""
        return {}

    def constants(self, model: Predictor) -> dict[str, Any]:
        """What a table of the rules lacks to give the model's predictions."""
        return {}

    def gains(self, model: Predictor) -> Floats:
        """What each rule contributes to the fit, on any scale."""
        return np.nan_to_num([rule.support * np.abs(self.whole(rule.points)).sum() for rule in model.rules])

    def recounted(self, model: Predictor, table: Table, labels: Integers, weights: Floats) -> Link:
        """For a model of classes whose rules have just been given evidence from these rows."""
        return self

    def check(self, model: Predictor) -> None:
        """Raises a ValueError if a stored model does not suit it."""


class FirstMatch(Link):
    combines: ClassVar[Literal["first match", "any match", "sum"]] = "first match"

    def predict(self, model: Predictor, found: Integers) -> NDArray[Any]:
        return np.array(model.label_indices())[found]

    def chances(self, model: Predictor, found: Integers) -> Floats:
        assert model.chances_by_rule is not None
        return model.chances_by_rule[found]

    def formula(self, model: Predictor, tests: Sequence[Formula], output: Output, place: int) -> Formula:
        values: list[Any] = [*range(len(tests)), -1]
        if output == "prediction":
            values = [rule.label for rule in model.with_default()]
        elif output != "rule":
            model.need_probabilities()
            values = self.chances(model, np.array(values))[:, place].tolist()
        return cases(tests, values)


class Sum(Link):
    def total(self, model: Predictor, tests: Sequence[Formula], place: int = 0) -> Formula:
        terms = model.terms
        rules, amounts = (own[terms.totals == place].tolist() for own in (terms.rules, terms.amounts))
        added = (call("cases", tests[rule], amount, 0) for rule, amount in zip(rules, amounts, strict=True))
        name = "total" if len(terms.start) == 1 else f"total_{place}"
        return Named(name, call("+", int(terms.start[place]), *added))

    def formula(self, model: Predictor, tests: Sequence[Formula], output: Output, place: int) -> Formula:
        if output == "rule":
            return call("matching", *tests)
        if output == "points":
            return self.total(model, tests, place % len(model.terms.start))
        return self.linked(model, tests, output, place)

    @abstractmethod
    def linked(self, model: Predictor, tests: Sequence[Formula], output: Output, place: int) -> Formula:
        """The prediction, score or probability."""

    def check(self, model: Predictor) -> None:
        points = [rule.points for rule in (model.default, *model.rules)]
        if any(len(own) != self.n_totals(model) or own[0] % 1 for own in points):
            raise ValueError("the points do not fit the listed classes")

    def n_totals(self, model: Predictor) -> int:
        """0 if the model's classes do not suit this link."""
        return int(not model.classes)


class Band(Stored):
    """Totals from `low` to `high`: their share of the training rows, and the mean of what these rows were given."""

    low: int
    high: int
    share: Share
    mean: float

    def __str__(self) -> str:
        return f"{self.low} to {self.high}" if self.low < self.high else str(self.low)


def bands_of(totals: Integers, values: Floats, weights: Floats) -> list[Band]:
    """A few runs of totals that hold like shares of the rows."""
    distinct, places = np.unique(totals, return_inverse=True)
    shares, sums = (np.bincount(places, own) / weights.sum() for own in (weights, weights * values))
    runs = (
        np.floor((shares.cumsum() - shares / 2) * _BANDS) if len(shares) > _BANDS else np.arange(len(shares))
    )
    starts = np.flatnonzero(np.diff(runs, prepend=-1))
    highs = [*(distinct[starts[1:]] - 1).tolist(), int(distinct[-1])]
    columns = (
        distinct[starts].tolist(),
        highs,
        *(np.add.reduceat(own, starts).tolist() for own in (shares, sums)),
    )
    return [
        Band(low=low, high=high, share=min(share, 1.0), mean=total / share)
        for low, high, share, total in zip(*columns, strict=True)
    ]


def cases(tests: Sequence[Formula], values: Sequence[Formula]) -> Formula:
    """The value of the first test that holds, or else the last value."""
    return call("cases", *(part for pair in zip(tests, values, strict=False) for part in pair), values[-1])
