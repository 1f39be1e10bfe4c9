"""The two ways in which rules combine: the first that matches decides, or all that match add up."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, ClassVar, Self

import attrs
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rulewright.conditions import conjunction_text
from rulewright.data import Floats, Integers, Table, Value
from rulewright.models.coverage import Coverage, FirstMatchCoverage
from rulewright.models.formulas import Formula, Named, Output, call
from rulewright.models.predictor import Predictor
from rulewright.models.printing import Line
from rulewright.models.rules import Rule
from rulewright.models.totals import Terms, totals_by_chunk


class FirstMatch(Predictor):
    """The first rule that matches a row gives its label, and the default takes the rest.

    Beside what `Predictor` asks for, a subclass must provide `gains`. It has probabilities if it provides
    `rule_probabilities`.
    """

    details: ClassVar[tuple[Output, ...]] = ("rule",)

    @cached_property
    def rule_probabilities(self) -> Floats | None:
        """`probabilities[rule, class]` with the default last, or None if the rules state none."""
        return None

    @property
    def coverage(self) -> Coverage:
        return FirstMatchCoverage(self.bodies)

    def listed_rules(self) -> tuple[Rule, ...]:
        return (*self.rules, self.default)

    def with_listed_rules(self, rules: Sequence[Rule]) -> Self:
        return attrs.evolve(self, rules=tuple(rules[:-1]), default=rules[-1])

    @property
    def has_probabilities(self) -> bool:
        return self.rule_probabilities is not None

    def apply(self, table: Table) -> Integers:
        """Give the index of the first rule that covers each row, or -1."""
        return self.bodies.first_match(table)

    def predict(self, table: Table) -> NDArray[Any]:
        return np.array(self.label_indices())[self.apply(table)]

    def predict_proba(self, table: Table, column: int | slice = slice(None)) -> Floats:
        self.need_probabilities()
        return np.asarray(self.rule_probabilities)[self.apply(table), column]

    def explain(self, table: Table, top: int | None = None) -> pd.DataFrame:
        frame = self.to_frame().iloc[self.apply(table)].reset_index(drop=True)
        frame.insert(0, "prediction", frame.pop("label"))
        return frame

    def formula(self, tests: Sequence[Formula], output: Output, class_index: int) -> Formula:
        values: list[Any]
        if output == "rule":
            values = [*range(len(tests)), -1]
        elif output == "prediction" or (output == "score" and not self.classes):
            values = [rule.label for rule in self.listed_rules()]
        else:
            self.need_probabilities()
            values = np.asarray(self.rule_probabilities)[:, class_index].tolist()
        return cases(tests, values)

    def legend(self) -> list[str]:
        return ["Rules are tried from the top; the first that matches decides."]

    def lines(self, target: str) -> list[Line]:
        last = len(self.rules)
        return [*self.rule_lines(target), Line(f"ELSE {self.consequent(last, target)}", self.comment(last))]

    def relabelled(self, renamed: Mapping[Any, Value]) -> Self:
        """Give the same rules for the values of `renamed` as classes, and without any probabilities."""
        *rules, default = (attrs.evolve(rule, label=renamed[rule.label]) for rule in self.listed_rules())
        return type(self)(tuple(rules), default, tuple(sorted(set(renamed.values()))))

    def validate(self) -> None:
        if any(rule.label is None for rule in self.listed_rules()):
            raise ValueError("a rule does not fit the listed classes")

    @classmethod
    def migrate(cls, document: dict[str, Any], stored: dict[str, Any]) -> dict[str, Any]:
        rules = stored.pop("rules")
        return {"rules": rules[:-1], "default": rules[-1]}


class Sum(Predictor):
    """Every rule that matches a row adds its points to one or more totals, which then give the prediction.

    Beside what `Predictor` asks for, a subclass must say how, twice: `inverse_link` computes it, and
    `inverse_link_formula` states it for exports. A model of classes must also provide `class_probabilities`.
    """

    details: ClassVar[tuple[Output, ...]] = ("points",)

    @abstractmethod
    def inverse_link(self, totals: Integers) -> NDArray[Any]:
        """From `totals[row, total]`, give the index of each row's class, or its number."""

    def class_probabilities(self, totals: Integers) -> Floats:
        """From `totals[row, total]`, give `probabilities[row, class]`."""
        raise NotImplementedError

    @abstractmethod
    def inverse_link_formula(self, tests: Sequence[Formula], output: Output, class_index: int) -> Formula:
        """Give the "prediction", "score" or "probability" as a formula. `total_formula` gives the totals."""

    def whole_points(self, points: Sequence[float]) -> Sequence[int]:
        """Give a rule's points as the whole numbers that are added up."""
        return list(map(int, points))

    @cached_property
    def terms(self) -> Terms:
        """What each rule adds to each total."""
        points = [self.whole_points(rule.points) for rule in self.rules]
        return Terms.of(points, self.whole_points(self.default.points))

    def chunk_totals(self, table: Table) -> Iterator[tuple[slice, Integers]]:
        """Yield chunks of rows, each with `totals[row, total]`."""
        return totals_by_chunk(self.bodies, self.terms, table)

    def totals(self, table: Table) -> Integers:
        """Give `totals[row, total]`."""
        return self.map_totals(table, np.asarray)

    def map_totals(self, table: Table, function: Callable[[Integers], NDArray[Any]]) -> NDArray[Any]:
        """Apply a function of `totals[row, total]` to all rows, a chunk at a time."""
        results = None
        for rows, totals in self.chunk_totals(table):
            part = function(totals)
            if results is None:
                results = np.empty((len(table), *part.shape[1:]), part.dtype)
            results[rows] = part
        return function(np.empty((0, len(self.terms.start)), np.int64)) if results is None else results

    def predict(self, table: Table) -> NDArray[Any]:
        return self.map_totals(table, self.inverse_link)

    def predict_proba(self, table: Table, column: int | slice = slice(None)) -> Floats:
        self.need_probabilities()
        return self.map_totals(table, lambda totals: self.class_probabilities(totals)[:, column])

    def explain(self, table: Table, top: int | None = None) -> pd.DataFrame:
        predicted = self.predict(table)
        labels = pd.Series(self.classes).to_numpy()[predicted] if self.classes else predicted
        rule_columns = self.explaining_rules(table, predicted, top)
        return pd.DataFrame({"prediction": labels} | self.explaining_figures(table) | rule_columns)

    def explaining_figures(self, table: Table) -> dict[str, Any]:
        """Give the columns of `explain` that lead from the rules to the prediction, such as the total."""
        return {}

    def explaining_rules(self, table: Table, predicted: Integers, top: int | None) -> dict[str, Any]:
        """Give the columns of `explain` that name each row's matching rules."""
        texts = []
        for index, rule in enumerate(self.rules):
            name = f" ({rule.name})" if rule.name else ""
            texts.append(f"{self.consequent(index, '')}: {conjunction_text(rule.conditions)}{name}")
        matching = [tuple(np.flatnonzero(row).tolist()) for row in self.bodies.mask(table).T]
        joined = {rules: "; ".join(texts[rule] for rule in rules) for rules in set(matching)}
        return {"rules": matching, "matches": [joined[rules] for rules in matching]}

    def addend_formulas(self, tests: Sequence[Formula], index: int) -> Iterator[Formula]:
        """Yield what the rules add to the total of this index."""
        terms = self.terms
        chosen = terms.totals == index
        pairs = zip(terms.rules[chosen].tolist(), terms.amounts[chosen].tolist(), strict=True)
        return (call("cases", tests[rule], amount, 0) for rule, amount in pairs)

    def total_formula(self, tests: Sequence[Formula], index: int = 0) -> Formula:
        """Give the total of this index as a formula."""
        starts = self.terms.start
        name = "total" if len(starts) == 1 else f"total_{index}"
        return Named(name, call("+", int(starts[index]), *self.addend_formulas(tests, index)))

    def formula(self, tests: Sequence[Formula], output: Output, class_index: int) -> Formula:
        if output == "rule":
            return call("matching", *tests)
        if output == "points":
            return self.total_formula(tests, class_index % len(self.terms.start))
        return self.inverse_link_formula(tests, output, class_index)

    def gains(self) -> Floats:
        sizes = [np.abs(self.whole_points(rule.points)).sum() for rule in self.rules]
        return np.nan_to_num(np.multiply([rule.support for rule in self.rules], sizes))


def cases(tests: Sequence[Formula], values: Sequence[Formula]) -> Formula:
    """Give the formula for the value of the first test that holds, or else the last value."""
    return call("cases", *(part for pair in zip(tests, values, strict=False) for part in pair), values[-1])
