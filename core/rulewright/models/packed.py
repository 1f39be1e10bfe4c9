"""The many rules of an ensemble, held as arrays."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Annotated, Any, Self

import attrs
import numpy as np
import pandas as pd
import pydantic
from annotated_types import Ge, Le
from numpy.typing import NDArray

from rulewright.conditions import Condition
from rulewright.data import Floats, Integers, Table, Value
from rulewright.errors import ConfigError
from rulewright.hooks.parameters import OpenShare, Positive, Share
from rulewright.models.fields import dump_condition
from rulewright.models.matching import Bodies
from rulewright.models.printing import rule_table
from rulewright.models.rules import Rule, beta_evidence
from rulewright.models.sums import Terms
from rulewright.runtime.jit import kernel
from rulewright.runtime.stored import Stored

#: Votes are whole millionths of log-odds.
VOTE_UNIT = 1_000_000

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


class _StoredRules(Stored):
    conditions: list[dict[str, Any]]
    rules: list[_StoredRule]
    importances: dict[str, Share]
    row_weight: Positive


@attrs.frozen(eq=False)
class PackedRules(Sequence[Rule]):
    """Each rule adds its vote to the total of its label. The most useful rule is first.

    `counts[rule, class]` are the rows that the rule covered, in any type of number, and `expected` is its
    precision on new rows. They are independent rows: each stands for `row_weight` of the user's.
    Of very many classes there are only two counts: the rule's own class, and all others.
    `shares` are the attributes' importances, if the learner knows better than the votes tell.
    """

    bodies: Bodies
    labels: Integers
    votes: Integers
    counts: NDArray[Any]
    expected: Floats
    classes: tuple[Value, ...] = ()
    shares: Mapping[str, float] = attrs.field(factory=dict)
    row_weight: float = 1.0

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, index: Any) -> Any:
        rules = self._rules(np.atleast_1d(np.arange(len(self))[index]))
        return rules if isinstance(index, slice) else rules[0]

    def __iter__(self) -> Iterator[Rule]:
        return iter(self._rules(np.arange(len(self))))

    def terms(self, start: Sequence[int]) -> Terms:
        arrays = np.arange(len(self)), self.labels, self.votes, start
        return Terms(*(np.ascontiguousarray(array, dtype=np.int64) for array in arrays))

    def strongest(self, table: Table, predicted: Integers, top: int | None) -> dict[str, Any]:
        """Columns on the `top` matching rules with the largest votes for each row's prediction."""
        top = 3 if top is None else top
        if not isinstance(top, int | np.integer) or not 1 <= top <= 1000:
            raise ConfigError(f"top should be a number of rules from 1 to 1000, not {top!r}.", ("top",))
        order, found = np.argsort(-self.votes, kind="stable"), np.full((len(table), top), -1)
        labels = np.ascontiguousarray(self.labels, dtype=np.int64)
        for rows, passes in self.bodies.passes(table):
            _first_covering(self.bodies.covered(passes), labels, order, predicted[rows], found[rows])
        rules = self.to_frame(np.unique(found[found >= 0]))
        rules = rules.set_axis(rules["rule"].to_numpy()).astype({"rule": "Int64"})
        return {
            f"{field}_{place}": chosen[field].array
            for place, chosen in enumerate(map(rules.reindex, found.T), start=1)
            for field in ("rule", "conditions", "vote", "expected_precision")
        }

    def to_frame(self, indices: Integers) -> pd.DataFrame:
        frame = rule_table(self._rules(indices, by_class=False), indices)
        frame.insert(3, "vote", self.votes[indices] / VOTE_UNIT)
        return frame

    def dump(self) -> dict[str, Any]:
        labels = [self.classes[label] for label in self.labels]
        bodies = [[index for index in body if index >= 0] for body in self.bodies.members.tolist()]
        fields = bodies, labels, self.votes.tolist(), self.counts.tolist(), self.expected.tolist()
        return {
            "conditions": [dump_condition(condition) for condition in self.bodies.conditions],
            "rules": [
                dict(zip(_StoredRule.model_fields, own, strict=True)) for own in zip(*fields, strict=True)
            ],
            "importances": dict(self.shares),
            "row_weight": self.row_weight,
        }

    @classmethod
    def restore(cls, stored: Any, classes: tuple[Value, ...], read: Callable[[Any], Condition]) -> Self:
        checked = _StoredRules.model_validate(stored)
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
            classes,
            checked.importances,
            checked.row_weight,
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
