"""The base of every kind of model: rules, and how they become predictions, text and formulas."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import Any, ClassVar, Self

import attrs
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rulewright.conditions import conjunction_text
from rulewright.conditions.base import tested_names
from rulewright.data import Attribute, Floats, Table, Value
from rulewright.errors import RulewrightError
from rulewright.models.coverage import Coverage
from rulewright.models.fields import ReadCondition, dump_rule
from rulewright.models.formulas import Formula, Output
from rulewright.models.matching import Bodies
from rulewright.models.printing import Cells, Line, estimate_with_interval, figure
from rulewright.models.rules import Body, Evidence, Rule
from rulewright.models.statements import Printed


@attrs.frozen(slots=False)
class Predictor(ABC):
    """Rules, and the way in which they combine into a prediction.

    A kind of model subclasses `FirstMatch` or `Sum`, and an `OutcomeKind` lists it in `predictors`. It must set
    `kind` and `noun`, and provide `legend`, `consequent` and `lines` to print itself. To be read back from its
    print, it also sets `keywords` and provides `parse`. Its table for the terminal, notebooks and reports follows
    from those, and `evidence_cells`, `table_cells` and `closing_sentences` adapt it.

    Any further attrs fields of a subclass are stored in model files, and are checked against their annotations
    on loading. The methods take a `Table` in the model's types; `Model` makes that from raw data.

    Attributes
    ----------
    rules : sequence of Rule
        The rules in order, without the default.
    default : Rule
        Under first match, it takes the rows that no rule covers. In a sum, its points are the start.
    classes : tuple
        The classes, or none if the model predicts a number.
    positive : str, number, bool or None
        The class that risks, points and flags are about, if there is one.
    """

    rules: Sequence[Rule]
    default: Rule
    classes: tuple[Value, ...] = ()
    positive: Value | None = None

    #: The name of this kind of model in model files.
    kind: ClassVar[str]
    #: What messages call it.
    noun: ClassVar[str]
    #: The name of the figure that each rule states, as a column of `to_frame`.
    statistic: ClassVar[str] = "expected_precision"
    #: The first words of its printed lines other than rules, in lower case. The first marks a text as its print.
    keywords: ClassVar[tuple[str, ...]] = ()
    #: The outputs of `formula` that explain a prediction, and that an export should give beside it: the deciding
    #: "rule", the total "points", and a "score" that ranks cases by risk, which only a `RiskScorecard` offers.
    details: ClassVar[tuple[Output, ...]]
    #: Whether the print holds the whole model, so that a person can edit, recount or retype its rules.
    is_editable: ClassVar[bool] = True

    # --- The rules

    @cached_property
    def bodies(self) -> Bodies:
        """The conditions of the rules, without the default."""
        return Bodies.of([rule.conditions for rule in self.rules])

    @property
    def coverage(self) -> Coverage:
        """The rows on which the evidence of each of `listed_rules` is counted."""
        return Coverage(self.bodies)

    def listed_rules(self) -> tuple[Rule, ...]:
        """Give the rules that have evidence. A default that takes rows is last, so that the index -1 finds it."""
        return tuple(self.rules)

    def rule_at(self, index: int) -> Rule:
        """Give the rule of this index. The index after the last rule is the default's."""
        return self.rules[index] if index < len(self.rules) else self.default

    def with_evidence(self, evidence: Sequence[Evidence | None]) -> Self:
        """Give a copy with this evidence, one for each of `listed_rules`."""
        pairs = zip(self.listed_rules(), evidence, strict=True)
        return self.with_listed_rules([attrs.evolve(rule, evidence=counted) for rule, counted in pairs])

    def with_listed_rules(self, rules: Sequence[Rule]) -> Self:
        """Give a copy with these in place of `listed_rules`."""
        return attrs.evolve(self, rules=tuple(rules))

    @property
    def has_evidence(self) -> bool:
        """Whether every rule has evidence."""
        return all(rule.evidence for rule in self.listed_rules())

    @property
    def is_recounted(self) -> bool:
        """Whether the evidence was counted on other rows than by the fit. That holds for all rules or for none."""
        return any(rule.evidence and rule.evidence.held_out for rule in (self.default, *self.rules[:1]))

    def label_indices(self) -> list[int]:
        """Give the index in `classes` of the label of each of `listed_rules`."""
        return [self.classes.index(rule.label) for rule in self.listed_rules()]

    def size(self) -> tuple[int, int]:
        """Give the numbers of rules and of conditions."""
        return len(self.bodies), int(np.sum(self.bodies.members >= 0))

    # --- Predicting

    @abstractmethod
    def predict(self, table: Table) -> NDArray[Any]:
        """Give the index of each row's class, or its number."""

    @abstractmethod
    def predict_proba(self, table: Table, column: int | slice = slice(None)) -> Floats:
        """Give `probabilities[row, class]`, or only the given column of that."""

    @property
    def has_probabilities(self) -> bool:
        """Whether `predict_proba` can be called."""
        return bool(self.classes)

    def need_probabilities(self) -> None:
        """Raise an error that names the cause, unless the model has probabilities."""
        if not self.classes:
            raise RulewrightError("This model predicts a number, and so has no probabilities.")
        if not self.has_probabilities:
            raise RulewrightError(
                "These printed rules state no probabilities. Use the JSON file of the fit, or count them on "
                "labelled rows first: recount(X, y), or rulewright score RULES DATA --out model.json"
            )

    def scores(self, table: Table) -> Floats:
        """Give what ranks the rows: the number, or the probability of the positive class or else of the last."""
        if not self.classes:
            return self.predict(table)
        index = len(self.classes) - 1 if self.positive is None else self.classes.index(self.positive)
        if self.has_probabilities:
            return self.predict_proba(table, index)
        return np.asarray(self.predict(table) == index, dtype=np.float64)

    @abstractmethod
    def explain(self, table: Table, top: int | None = None) -> pd.DataFrame:
        """Give each row's prediction and the rules behind it. A model of very many rules gives the `top` ones."""

    @abstractmethod
    def formula(self, tests: Sequence[Formula], output: Output, class_index: int) -> Formula:
        """Give one output as a formula, which is what exports translate.

        Parameters
        ----------
        tests : sequence of Formula
            For each rule, whether it matches.
        output : {"prediction", "rule", "score", "probability", "points"}
            What to compute.
        class_index : int
            The class that a score, a probability or points are for.
        """

    # --- Describing

    def to_frame(self) -> pd.DataFrame:
        """Give a row for each of `listed_rules`. A default has the number -1."""
        rules = self.listed_rules()
        numbers = [*range(len(self.rules)), -1]
        return self.rule_frame(rules, numbers[: len(rules)])

    def rule_frame(self, rules: Sequence[Rule], numbers: Iterable[int]) -> pd.DataFrame:
        """Give the columns of `to_frame` that all kinds have, for these rules with these numbers."""
        frame = pd.DataFrame(
            {
                "rule": pd.array(list(numbers), dtype="int64"),
                "conditions": [conjunction_text(rule.conditions) or "(default)" for rule in rules],
                "label": [rule.label for rule in rules],
                "support": [rule.support for rule in rules],
                "training_precision": [rule.training_precision for rule in rules],
                self.statistic: [rule.expected for rule in rules],
                "interval_low": [rule.interval[0] for rule in rules],
                "interval_high": [rule.interval[1] for rule in rules],
                "thin": [rule.thin for rule in rules],
            }
        )
        if any(rule.name for rule in rules):
            frame.insert(1, "name", pd.array([rule.name for rule in rules], dtype="string"))
        if self.is_recounted:  # `support` and `training_precision` are then not of the training rows
            frame["recounted"] = True
        return frame if self.classes else frame.drop(columns=["label", "training_precision", "thin"])

    def constants(self) -> dict[str, Any]:
        """Give, by name, what `to_frame` lacks for a reader to compute the predictions."""
        return {}

    def tables(self) -> dict[str, pd.DataFrame]:
        """Give, by title, the tables that a reader needs beside the rules."""
        return {}

    @abstractmethod
    def gains(self) -> Floats:
        """Give what each rule contributes to the fit, on any scale."""

    def importances(self, attributes: Sequence[Attribute]) -> Floats:
        """Give each attribute's share in the `gains`."""
        return gain_shares(self.bodies, self.gains(), attributes)

    # --- Printing and parsing

    @abstractmethod
    def legend(self) -> list[str]:
        """Give sentences on how to read the rules. The first says how they combine."""

    @abstractmethod
    def consequent(self, index: int, target: str) -> str:
        """Give what follows THEN in the rule of this index among `listed_rules`. `target` is the target's name."""

    def evidence_cells(self, index: int) -> Cells:
        """Give the figures of the rule of this index by their names. A name without a figure is a remark."""
        rule = self.rule_at(index)
        if not math.isfinite(rule.expected):
            return {}
        return {"expected": self.estimate_text(rule), "support": f"{rule.support:.10g}"}

    def estimate_text(self, rule: Rule) -> str:
        """Write a rule's expected figure, with its interval."""
        return estimate_with_interval(rule, figure, 3)

    def comment(self, index: int) -> str:
        """Give the evidence of the rule of this index as text, or nothing if it has none."""
        rule = self.rule_at(index)
        name = f"rule {index}" if rule.conditions else "default"
        if rule.pinned:
            name += " (pinned)"
        figures = ", ".join(" ".join(pair).rstrip() for pair in self.evidence_cells(index).items())
        return figures and f"{name}: {figures}"

    @abstractmethod
    def lines(self, target: str) -> list[Line]:
        """Give the printed lines: `rule_lines`, and whatever else `parse` needs."""

    def rule_lines(self, target: str) -> list[Line]:
        """Give a line for each rule that is shown."""
        return [
            Line(rule.text(self.consequent(index, target)), self.comment(index))
            for index, rule in enumerate(self.rules[: self.n_shown()])
        ]

    @classmethod
    def reads(cls, printed: Printed) -> bool:
        """Tell whether the text is a print of this kind of model."""
        return any(map(printed.has, cls.keywords[:1]))

    @classmethod
    def parse(cls, printed: Printed) -> Self:
        """Read back what `lines` gave, without the evidence."""
        raise NotImplementedError

    # --- The table of rules, for the terminal, notebooks and reports

    def table_cells(self, index: int, target: str) -> Cells:
        """Give the cells that follow the conditions of the rule of this index: what it predicts, and its evidence."""
        return {"then": self.consequent(index, target)} | self.evidence_cells(index)

    def table_rows(self, target: str, wording: Callable[[Body], str]) -> list[Cells]:
        """Give the rows of the table. `wording` writes a rule's conditions."""
        return [self.table_row(index, target, wording) for index in range(self.n_shown())]

    def n_shown(self) -> int:
        """Tell how many of `listed_rules` the table shows, and the print."""
        return len(self.listed_rules())

    def table_row(self, index: int, target: str, wording: Callable[[Body], str]) -> Cells:
        """Give a rule's number, its conditions with its name and any remarks, and its `table_cells`."""
        rule = self.rule_at(index)
        row = {"#": str(index) if rule.conditions else "", "if": wording(rule.conditions) or "otherwise"}
        if rule.name:
            row["if"] = f"{rule.name}: {row['if']}"
        if rule.pinned:
            row["if"] += " (pinned)"
        for heading, cell in self.table_cells(index, target).items():
            if cell:
                row[heading] = cell
            else:
                row["if"] += f" ({heading})"
        if "support" in row:
            row["support"] = f"{rule.support:,.0f}" if rule.support >= 100 else figure(rule.support)
        return row

    def closing_sentences(self, target: str) -> list[str]:
        """Say what else decides a prediction, such as a cutoff, that neither the table nor the `legend` has."""
        return []

    # --- Storing

    def validate(self) -> None:  # noqa: B027
        """Raise a `ValueError` if the parts of a model that was loaded do not fit each other."""

    def dump_rules(self) -> dict[str, Any]:
        """Give the entry of a model file that holds the rules."""
        return {"rules": list(map(dump_rule, self.rules))}

    @classmethod
    def restore_rules(
        cls, rules: Sequence[Rule], packed: Any, classes: tuple[Value, ...], read: ReadCondition
    ) -> Sequence[Rule]:
        """Give the rules of a model file. They are the listed `rules`, unless `dump_rules` is overridden.

        A kind with very many rules stores them as arrays in the entry "packed", and rebuilds them here.
        """
        return rules

    @classmethod
    def migrate(cls, document: dict[str, Any], stored: dict[str, Any]) -> dict[str, Any]:
        """Bring this kind's part of a model file of version 2 up to date.

        `stored` is that part, and `document` the rest. Take the rules out of `stored`, and return them as today's
        entries, such as "rules" and "default". What is left in `stored` must be this class's own fields.
        """
        raise ValueError(f"version 2 had no kind of model {cls.kind!r}")


def gain_shares(bodies: Bodies, gains: Floats, attributes: Sequence[Attribute]) -> Floats:
    """Divide each rule's gain evenly among its conditions and their attributes, and give each attribute's share."""
    used = bodies.members >= 0
    lengths = used.sum(axis=1)
    parts = np.repeat(gains / np.maximum(lengths, 1), lengths)
    by_condition = np.bincount(bodies.members[used], parts, len(bodies.conditions))
    by_name = dict.fromkeys((attribute.name for attribute in attributes), 0.0)
    for condition, gain in zip(bodies.conditions, by_condition.tolist(), strict=True):
        names = tested_names(condition)
        for name in names:
            by_name[name] += gain / len(names)
    total = sum(by_name.values()) or 1
    return np.array([gain / total for gain in by_name.values()])
