"""The many rules of an ensemble, held as arrays."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Annotated, Any, Self

import attrs
import numpy as np
import pydantic
from annotated_types import Ge, Le
from numpy.typing import ArrayLike, NDArray

from rulewright.data import Floats, Integers, Table, Value
from rulewright.hooks.parameters import OpenShare, Positive, Share
from rulewright.models import Rule
from rulewright.models.fields import ReadCondition, dump_condition
from rulewright.models.matching import Bodies
from rulewright.runtime.jit import kernel
from rulewright.runtime.stored import Stored

#: Votes are whole millionths of log-odds.
VOTE_UNIT = 1_000_000
_MAX_CONDITIONS = 64


def whole_votes(log_odds: Floats) -> Integers:
    """Round log-odds to votes."""
    return np.rint(log_odds * VOTE_UNIT).astype(np.int64)


def _round_rows(rows: ArrayLike) -> Floats:
    """Round numbers of rows to hundredths, which keeps a file short, and never to 0."""
    return np.asarray(rows, np.float64).round(2).clip(0.01)


class _StoredRule(Stored):
    conditions: list[Annotated[int, Ge(0), Le(10**12)]] = pydantic.Field(
        min_length=1, max_length=_MAX_CONDITIONS
    )
    label: Value
    vote: Annotated[int, Ge(1), Le(10**12)]
    counts: pydantic.SkipValidation[list[float]]  # these are many, and are checked as one array
    expected_precision: OpenShare


class _StoredRules(Stored):
    conditions: list[dict[str, Any]]
    rules: list[_StoredRule]
    importances: dict[str, Share]
    row_weight: Positive
    effective_rows: list[Positive] | None = None


@attrs.frozen(eq=False)
class PackedRules(Sequence[Rule]):
    """A sequence of rules, the most useful first, each of which is built only when it is asked for.

    Attributes
    ----------
    bodies : Bodies
        The rules' conditions.
    labels, votes : ndarray of int
        The index of each rule's class, and what it adds to that class's total.
    counts : ndarray of shape (rules, classes)
        The independent rows that each rule covered. Of very many classes there are only two counts: the rule's
        own class, and all others.
    expected : ndarray
        Each rule's precision on new rows.
    classes : tuple
        The classes.
    importances : mapping of str to float
        The attributes' importances, if the learner knows them better than the votes tell.
    row_weight : float
        How many of the user's rows one counted row stands for.
    effective_rows : ndarray or None
        Each expected precision is as certain as a share of so many rows, which sets the width of its interval.
        Without this, they are the rule's counted rows and one more.
    """

    bodies: Bodies
    labels: Integers
    votes: Integers
    counts: NDArray[Any]
    expected: Floats
    classes: tuple[Value, ...] = ()
    importances: Mapping[str, float] = attrs.field(factory=dict)
    row_weight: float = 1.0
    effective_rows: Floats | None = attrs.field(
        default=None, converter=attrs.converters.optional(_round_rows)
    )

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, index: Any) -> Any:
        rules = self.unpack(np.atleast_1d(np.arange(len(self))[index]))
        return rules if isinstance(index, slice) else rules[0]

    def __iter__(self) -> Iterator[Rule]:
        return iter(self.unpack(np.arange(len(self))))

    def unpack(self, indices: Integers, by_class: bool = True) -> list[Rule]:
        """Build these rules. Unless `by_class`, their evidence counts only right and wrong rows, which is quicker."""
        from rulewright_outcomes.classes.evidence import beta_evidence

        counts = self.counts[indices]
        labels = self.labels[indices]
        support = counts.sum(axis=1, dtype=np.float64)
        correct = counts[np.arange(len(counts)), labels if counts.shape[1] == len(self.classes) else 0]
        if not by_class:
            counts = np.column_stack([correct, support - correct])
        counts, correct = ((rows * np.float64(self.row_weight)).round(4) for rows in (counts, correct))
        rows = support + 1 if self.effective_rows is None else self.effective_rows[indices]
        all_evidence = beta_evidence(counts, correct, self.expected[indices], rows)
        return [
            Rule(self.bodies.body(index), self.classes[label], evidence)
            for index, label, evidence in zip(indices, labels, all_evidence, strict=True)
        ]

    def strongest(self, table: Table, predicted: Integers, top: int) -> Integers:
        """Give `rules[row, rank]`: the matching rules with the largest votes for each row's prediction, or -1."""
        by_vote = np.argsort(-self.votes, kind="stable")
        labels = np.ascontiguousarray(self.labels, dtype=np.int64)
        strongest = np.full((len(table), top), -1)
        for rows, passes in self.bodies.passes(table):
            _first_covering(self.bodies.covered(passes), labels, by_vote, predicted[rows], strongest[rows])
        return strongest

    def dump(self) -> dict[str, Any]:
        """Give the rules as JSON data."""
        bodies = [[index for index in body if index >= 0] for body in self.bodies.members.tolist()]
        labels = [self.classes[label] for label in self.labels]
        rules = zip(
            bodies, labels, self.votes.tolist(), self.counts.tolist(), self.expected.tolist(), strict=True
        )
        return {
            "conditions": list(map(dump_condition, self.bodies.conditions)),
            "rules": [dict(zip(_StoredRule.model_fields, rule, strict=True)) for rule in rules],
            "importances": dict(self.importances),
            "row_weight": self.row_weight,
            "effective_rows": None if self.effective_rows is None else self.effective_rows.tolist(),
        }

    @classmethod
    def restore(cls, data: Any, classes: tuple[Value, ...], read: ReadCondition) -> Self:
        """Make the rules from JSON data, or raise a `ValueError` if they do not fit these classes."""
        stored = _StoredRules.model_validate(data)
        rules = stored.rules
        if stored.effective_rows is not None and len(stored.effective_rows) != len(rules):
            raise ValueError("the effective rows do not fit the listed rules")
        class_indices = {label: index for index, label in enumerate(classes)}
        members = np.full((len(rules), max((len(rule.conditions) for rule in rules), default=1)), -1)
        for index, rule in enumerate(rules):
            if rule.label not in class_indices:
                raise ValueError(f"rule {index} does not fit the listed classes")
            if max(rule.conditions) >= len(stored.conditions):
                raise ValueError(f"rule {index} names condition {max(rule.conditions)}, which is not listed")
            members[index, : len(rule.conditions)] = rule.conditions
        return cls(
            Bodies(tuple(map(read, stored.conditions)), members),
            np.array([class_indices[rule.label] for rule in rules], dtype=np.int64),
            np.array([rule.vote for rule in rules], dtype=np.int64),
            _restore_counts([rule.counts for rule in rules], len(classes)),
            np.array([rule.expected_precision for rule in rules], dtype=np.float64),
            classes,
            stored.importances,
            stored.row_weight,
            stored.effective_rows,
        )


def _restore_counts(stored: list[list[float]], n_classes: int) -> NDArray[Any]:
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
def _first_covering(covered: Any, labels: Any, order: Any, predicted: Any, chosen: Any) -> None:
    """Fill `chosen[row]` with the first rules in `order` that cover the row and vote for its prediction."""
    n_chosen = np.zeros(len(chosen), np.int64)
    waiting = np.arange(len(chosen))  # the rows that still lack rules
    n_waiting = len(chosen)
    for rule in order:
        words = covered[rule]
        n_left = 0
        for row in waiting[:n_waiting]:
            if predicted[row] == labels[rule] and (np.int64(words[row >> 6]) >> (row & 63)) & 1:
                chosen[row, n_chosen[row]] = rule
                n_chosen[row] += 1
            waiting[n_left] = row
            n_left += n_chosen[row] < chosen.shape[1]
        n_waiting = n_left
        if n_waiting == 0:
            break
