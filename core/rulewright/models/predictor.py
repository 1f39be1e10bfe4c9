"""The one type of model: rules, which combine by first match or by sum, and a link to what they predict."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import attrs
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rulewright.conditions import conjunction_text
from rulewright.conditions.base import tested_names
from rulewright.data import Attribute, Floats, Integers, Table, Value
from rulewright.errors import RulewrightError
from rulewright.models.matching import Bodies
from rulewright.models.packed import PackedRules
from rulewright.models.printing import Line, rule_table
from rulewright.models.rules import Evidence, Rule
from rulewright.models.sums import Terms, totals_by_run

if TYPE_CHECKING:
    from rulewright.models.links.base import Link


@attrs.frozen(slots=False)
class Predictor:
    """It is immutable, and takes tables in the model's types.

    default: under first match it takes the rows that no rule covers; in a sum its points are the start.
    classes: empty if it predicts a number.
    positive: the class that risks, points and flags are about, if there is one.
    """

    rules: Sequence[Rule]
    default: Rule
    link: Link
    classes: tuple[Value, ...] = ()
    positive: Value | None = None

    @property
    def is_sum(self) -> bool:
        return self.link.combines == "sum"

    @property
    def is_ordered(self) -> bool:
        """Whether a rule's evidence is for the rows that reach it, and not for all that it matches."""
        return self.link.combines == "first match"

    @property
    def packed(self) -> PackedRules | None:
        """The rules as arrays, if they are too many to read."""
        return self.rules if isinstance(self.rules, PackedRules) else None

    @cached_property
    def bodies(self) -> Bodies:
        """Of the rules, without the default."""
        return (
            Bodies.of([rule.conditions for rule in self.rules]) if self.packed is None else self.packed.bodies
        )

    @cached_property
    def terms(self) -> Terms:
        start = self.link.whole(self.default.points)
        if self.packed is not None:
            return self.packed.terms(start)
        return Terms.of([self.link.whole(rule.points) for rule in self.rules], start)

    @cached_property
    def chances_by_rule(self) -> Floats | None:
        """Under first match: the probabilities that each rule gives, if they are stated."""
        return self.link.by_rule(self)

    def with_default(self) -> tuple[Rule, ...]:
        """The rules that have evidence. A default that takes rows is last, so that the index -1 finds it."""
        return tuple(self.rules) if self.is_sum else (*self.rules, self.default)

    def with_evidence(self, evidence: Sequence[Evidence | None]) -> Predictor:
        rules = [attrs.evolve(r, evidence=e) for r, e in zip(self.with_default(), evidence, strict=True)]
        default = self.default if self.is_sum else rules.pop()
        return attrs.evolve(self, rules=tuple(rules), default=default)

    def label_indices(self) -> list[int]:
        index: dict[Value | None, int] = {label: position for position, label in enumerate(self.classes)}
        return [index[rule.label] for rule in self.with_default()]

    @property
    def has_probabilities(self) -> bool:
        return bool(self.classes) and (self.is_sum or self.chances_by_rule is not None)

    def need_probabilities(self) -> None:
        if not self.classes:
            raise RulewrightError("This model predicts a number, and so has no probabilities.")
        if not self.has_probabilities:
            raise RulewrightError(
                "These printed rules state no probabilities. Use the JSON file of the fit, or count them on "
                "labelled rows first: recount(X, y), or rulewright score RULES DATA --out model.json"
            )

    def size(self) -> tuple[int, int]:
        """The numbers of rules and of conditions."""
        return len(self.bodies), int(np.sum(self.bodies.members >= 0))

    def apply(self, table: Table) -> Integers:
        """The index of the first rule that covers each row, or -1."""
        return self.bodies.first_match(table)

    def totals(self, table: Table) -> Integers:
        """Of a sum: rows by totals."""
        return self.by_row(table, lambda _, totals: totals)

    def predict(self, table: Table) -> NDArray[Any]:
        """The index of each row's class, or its number."""
        return self.by_row(table, self.link.predict)

    def predict_proba(self, table: Table) -> Floats:
        self.need_probabilities()
        return self.by_row(table, self.link.chances)

    def scores(self, table: Table) -> Floats:
        """What ranks the rows: the number, or the probability of the positive class or else of the last."""
        if not self.classes:
            return self.predict(table)
        place = len(self.classes) - 1 if self.positive is None else self.classes.index(self.positive)
        if not self.has_probabilities:
            return np.asarray(self.predict(table) == place, dtype=np.float64)
        return self.by_row(table, lambda _, found: self.link.chances(self, found)[:, place])

    def by_row(self, table: Table, outcome: Callable[[Predictor, Integers], NDArray[Any]]) -> NDArray[Any]:
        """The `outcome` of each row's first rule, or of its totals."""
        if not self.is_sum:
            return outcome(self, self.apply(table))
        found = None
        for rows, totals in totals_by_run(self.bodies, self.terms, table):
            part = outcome(self, totals)
            found = np.empty((len(table), *part.shape[1:]), part.dtype) if found is None else found
            found[rows] = part
        return outcome(self, np.empty((0, len(self.terms.start)), np.int64)) if found is None else found

    def explain(self, table: Table, top: int | None = None) -> pd.DataFrame:
        """For each row, the prediction and the rules behind it; of packed rules, the `top` ones."""
        if not self.is_sum:
            frame = self.to_frame().iloc[self.apply(table)].reset_index(drop=True)
            frame.insert(0, "prediction", frame.pop("label"))
            return frame
        predicted = self.predict(table)
        columns = {"prediction": pd.Series(self.classes).to_numpy()[predicted] if self.classes else predicted}
        columns |= self.link.figures(self, table)
        if self.packed is not None:
            return pd.DataFrame(columns | self.packed.strongest(table, predicted, top))
        texts = [
            f"{self.link.outcome(self, index, '')}: {conjunction_text(rule.conditions)}"
            + (f" ({rule.name})" if rule.name else "")
            for index, rule in enumerate(self.rules)
        ]
        numbers = [
            tuple(np.flatnonzero(row).tolist()) for _, run in self.bodies.masks(table) for row in run.T
        ]
        matches = {own: "; ".join(texts[rule] for rule in own) for own in set(numbers)}
        return pd.DataFrame(columns).assign(rules=numbers, matches=[matches[own] for own in numbers])

    def to_frame(self) -> pd.DataFrame:
        """A row for each rule."""
        if self.packed is not None:
            return self.packed.to_frame(np.arange(len(self.rules)))
        rules = self.with_default()
        frame = rule_table(rules, [*range(len(self.rules)), -1][: len(rules)], self.link.expected)
        return self.link.with_columns(self, frame)

    def lines(self, target: str) -> list[Line]:
        return self.link.lines(self, target)

    def importances(self, attributes: Sequence[Attribute]) -> Floats:
        if self.packed is not None and self.packed.shares:
            return np.array([self.packed.shares.get(own.name, 0.0) for own in attributes])
        return shared_gains(self.bodies, self.link.gains(self), attributes)


def shared_gains(bodies: Bodies, gains: Floats, attributes: Sequence[Attribute]) -> Floats:
    """Each rule's gain, shared evenly among its conditions and their attributes, as a part of all gains."""
    used = bodies.members >= 0
    shares = np.repeat(gains / np.maximum(used.sum(axis=1), 1), used.sum(axis=1))
    by_condition = np.bincount(bodies.members[used], shares, len(bodies.conditions))
    totals = dict.fromkeys((attribute.name for attribute in attributes), 0.0)
    for condition, gain in zip(bodies.conditions, by_condition.tolist(), strict=True):
        for name in (names := tested_names(condition)):
            totals[name] += gain / len(names)
    whole = sum(totals.values()) or 1
    return np.array([total / whole for total in totals.values()])
