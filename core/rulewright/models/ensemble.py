"""Many rules that vote, held as arrays."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import Annotated, Any, ClassVar, Self

import attrs
import numpy as np
import pandas as pd
import pydantic
from annotated_types import Ge, Le
from numpy.typing import NDArray

from rulewright.data import Attribute, Floats, Integers, Table, Value
from rulewright.errors import ConfigError
from rulewright.hooks.parameters import NonNegative, OpenShare, Positive, Share
from rulewright.literals import value_text
from rulewright.models.fields import Amount, ReadCondition, dump_condition
from rulewright.models.matching import Bodies
from rulewright.models.printing import Line, outcome_text, percent, rule_line, rule_table
from rulewright.models.rules import Rule, beta_evidence
from rulewright.models.sums import RuleSum, Terms, softmax
from rulewright.runtime.jit import kernel
from rulewright.runtime.stored import Stored

#: Votes are whole millionths of log-odds.
VOTE_UNIT = 1_000_000
RULES_SHOWN = 20
CURVE_COLUMNS = ["rules", "loss", "accuracy"]

_MAX_CONDITIONS = 64
_Index = Annotated[int, Ge(0), Le(10**12)]


def whole_votes(log_odds: Floats) -> Integers:
    return np.rint(log_odds * VOTE_UNIT).astype(np.int64)


class _StoredRule(Stored):
    conditions: list[_Index] = pydantic.Field(min_length=1, max_length=_MAX_CONDITIONS)
    label: Value
    vote: Annotated[int, Ge(1), Le(10**12)]
    counts: pydantic.SkipValidation[list[float]]  # these are many, and are checked as one array
    expected_precision: OpenShare


class _StoredPoint(Stored):
    rules: _Index
    loss: NonNegative
    accuracy: Share


class _StoredEnsemble(Stored):
    base: list[Amount]
    conditions: list[dict[str, Any]]
    rules: list[_StoredRule]
    importances: list[Share]
    learning_curve: list[_StoredPoint]
    row_weight: Positive = 1.0
    shown: _Index = RULES_SHOWN


@attrs.frozen(eq=False, slots=False)
class Ensemble(RuleSum):
    """A class scores its `base`, and the votes of its rules that cover the row. The most useful rule is first.

    `counts[rule, class]` are the rows that the rule covered, in any type of number, and `expected` is its
    precision on new rows. They are independent rows: each stands for `row_weight` of the user's.
    Of very many classes there are only two counts: the rule's own class, and all others.
    `shares` are the attributes' importances, if the learner knows better than the votes tell.
    `curve` has the rules, held-out loss and accuracy at stages of the fit. The first `shown` rules are printed.
    """

    kind: ClassVar[str] = "ensemble"

    _bodies: Bodies
    labels: Integers
    votes: Integers
    counts: NDArray[Any]
    expected: Floats
    base: Integers
    classes: tuple[Value, ...]
    shares: tuple[float, ...] = ()
    curve: tuple[tuple[int, float, float], ...] = ()
    row_weight: float = 1.0
    shown: int = RULES_SHOWN

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def bodies(self) -> Bodies:
        return self._bodies

    @cached_property
    def terms(self) -> Terms:
        arrays = np.arange(len(self)), self.labels, self.votes, self.base
        return Terms(*(np.ascontiguousarray(array, dtype=np.int64) for array in arrays))

    def all_rules(self) -> Sequence[Rule]:
        return self._rules(np.arange(len(self)))

    def predict(self, table: Table) -> NDArray[Any]:
        return self._by_row(table, lambda totals: totals.argmax(axis=1))

    def predict_proba(self, table: Table) -> Floats:
        return self._by_row(table, lambda totals: softmax(totals / VOTE_UNIT))

    def explain(self, table: Table, top: int | None = None) -> pd.DataFrame:
        top = 3 if top is None else top
        if not isinstance(top, int | np.integer) or not 1 <= top <= 1000:
            raise ConfigError(f"top should be a number of rules from 1 to 1000, not {top!r}.", ("top",))
        predicted = self.predict(table)
        chances = self._by_row(table, lambda totals: softmax(totals / VOTE_UNIT).max(axis=1))
        order, strongest = np.argsort(-self.votes, kind="stable"), np.full((len(table), top), -1)
        for rows, passes in self.bodies.passes(table):
            _first_covering(
                self.bodies.covered(passes), self.terms.totals, order, predicted[rows], strongest[rows]
            )
        columns = {
            "prediction": pd.Series(self.classes).to_numpy()[predicted],
            "probability": chances,
        }
        rules = self._frame(np.unique(strongest[strongest >= 0]))
        rules = rules.set_axis(rules["rule"].to_numpy()).astype({"rule": "Int64"})
        for place, indices in enumerate(strongest.T, start=1):
            chosen = rules.reindex(indices)
            for field in ("rule", "conditions", "vote", "expected_precision"):
                columns[f"{field}_{place}"] = chosen[field].array
        return pd.DataFrame(columns)

    def to_frame(self) -> pd.DataFrame:
        return self._frame(np.arange(len(self)))

    def gains(self) -> Floats:
        return np.asarray(self.votes * self.counts.sum(axis=1, dtype=np.float64))

    def for_attributes(self, learned: Sequence[Attribute], whole: Sequence[Attribute]) -> Self:
        shares = {own.name: share for own, share in zip(learned, self.shares, strict=False)}
        return (
            attrs.evolve(self, shares=tuple(shares.get(own.name, 0.0) for own in whole)) if shares else self
        )

    def importances(self, attributes: Sequence[Attribute]) -> Floats:
        if self.shares and len(self.shares) != len(attributes):
            raise ValueError("importances does not fit the listed attributes")
        return np.array(self.shares) if self.shares else super().importances(attributes)

    def legend(self) -> list[str]:
        if not len(self):
            label = value_text(self.classes[int(self.base.argmax())])
            return [f"No rule did better than the shares of the classes, so every row gets {label}."]
        sentences = [
            f"{len(self):,} rule(s). Each that matches adds its vote to its class; the highest score wins.",
            "Expected: the share of the rule's class among new rows that match it.",
        ]
        if len(self) > self.shown:
            sentences.append(
                f"These are the {self.shown} most useful rules; to_frame() and the format csv give all."
            )
        return sentences

    def lines(self, target: str) -> list[Line]:
        lines = [
            rule_line(
                rule.conditions,
                outcome_text(target, rule.label),
                f"rule {index}: vote {self.votes[index] / VOTE_UNIT:.3g}, "
                f"expected {percent(rule.expected_precision)}, support {rule.support:.10g}",
            )
            for index, rule in enumerate(self._rules(np.arange(min(len(self), self.shown))))
        ]
        base = (f"{value_text(c)} {b / VOTE_UNIT:.3g}" for c, b in zip(self.classes, self.base, strict=True))
        # The last line is no comment, so that this text can never be loaded as a rule list.
        return [*lines, Line(f"Base scores: {', '.join(base)}")]

    def dump(self) -> dict[str, Any]:
        fields = (self.bodies.members, self.labels, self.votes, self.counts, self.expected)
        return {
            "base": self.base.tolist(),
            "conditions": [dump_condition(condition) for condition in self.bodies.conditions],
            "rules": [
                {
                    "conditions": [index for index in body if index >= 0],
                    "label": self.classes[label],
                    "vote": vote,
                    "counts": counts,
                    "expected_precision": expected,
                }
                for body, label, vote, counts, expected in zip(
                    *(field.tolist() for field in fields), strict=True
                )
            ],
            "importances": list(self.shares),
            "learning_curve": [dict(zip(CURVE_COLUMNS, point, strict=True)) for point in self.curve],
            "row_weight": self.row_weight,
            "shown": self.shown,
        }

    @classmethod
    def restore(cls, stored: dict[str, Any], classes: tuple[Value, ...], read: ReadCondition) -> Self:
        checked = _StoredEnsemble.model_validate(stored)
        if len(checked.base) != len(classes) or not classes:
            raise ValueError("base does not fit the listed classes")
        rules, places = checked.rules, {label: place for place, label in enumerate(classes)}
        members = np.full((len(rules), max((len(rule.conditions) for rule in rules), default=1)), -1)
        for index, rule in enumerate(rules):
            if rule.label not in places:
                raise ValueError(f"rule {index} does not fit the listed classes")
            if max(rule.conditions) >= len(checked.conditions):
                raise ValueError(f"rule {index} names condition {max(rule.conditions)}, which is not listed")
            members[index, : len(rule.conditions)] = rule.conditions
        return cls(
            Bodies(tuple(map(read, checked.conditions)), members),
            np.array([places[rule.label] for rule in rules], dtype=np.int64),
            np.array([rule.vote for rule in rules], dtype=np.int64),
            _restored_counts([rule.counts for rule in rules], len(classes)),
            np.array([rule.expected_precision for rule in rules], dtype=np.float64),
            np.array(checked.base, dtype=np.int64),
            classes,
            tuple(checked.importances),
            tuple((point.rules, point.loss, point.accuracy) for point in checked.learning_curve),
            checked.row_weight,
            checked.shown,
        )

    def _rules(self, indices: Integers, by_class: bool = True) -> list[Rule]:
        rows, labels = self.counts[indices], self.labels[indices]
        support = rows.sum(axis=1, dtype=np.float64)
        correct = rows[np.arange(len(rows)), labels if rows.shape[1] == len(self.classes) else 0]
        rows = rows if by_class else np.column_stack([correct, support - correct])
        counts, correct = ((own * np.float64(self.row_weight)).round(4) for own in (rows, correct))
        evidence = beta_evidence(counts, correct, self.expected[indices], support + 1)
        return [
            Rule(self.bodies.body(index), self.classes[label], own)
            for index, label, own in zip(indices, labels, evidence, strict=True)
        ]

    def _frame(self, indices: Integers) -> pd.DataFrame:
        frame = rule_table(self._rules(indices, by_class=False), indices)
        frame.insert(3, "vote", self.votes[indices] / VOTE_UNIT)
        return frame


def _restored_counts(stored: list[list[float]], n_classes: int) -> NDArray[Any]:
    try:
        counts = np.array(stored) if stored else np.empty((0, n_classes))
    except ValueError as error:
        raise ValueError("the rules' counts differ in length") from error
    if counts.shape[1:] not in ((n_classes,), (min(n_classes, 2),)):
        raise ValueError("the rules' counts do not fit the listed classes")
    if counts.dtype.kind not in "if" or not 0 <= counts.min(initial=0) <= counts.max(initial=0) < np.inf:
        raise ValueError("a rule's count is not a number of rows")
    return counts.astype(np.min_scalar_type(counts.max())) if counts.dtype.kind == "i" else counts


@kernel
def _first_covering(covered: Any, labels: Any, order: Any, predicted: Any, found: Any) -> None:
    """Fills `found[row]` with the first rules in `order` that cover the row and vote for its prediction."""
    filled, waiting, left = np.zeros(len(found), np.int64), np.arange(len(found)), len(found)
    for rule in order:
        words, still = covered[rule], 0
        for row in waiting[:left]:
            if predicted[row] == labels[rule] and (np.int64(words[row >> 6]) >> (row & 63)) & 1:
                found[row, filled[row]] = rule
                filled[row] += 1
            waiting[still] = row
            still += filled[row] < found.shape[1]
        left = still
        if left == 0:
            break
