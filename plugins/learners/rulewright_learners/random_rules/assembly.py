"""Turns the members' batches into one ensemble."""

from collections.abc import Sequence

import numpy as np

from rulewright.conditions import Condition, Equals
from rulewright.data import Floats, Integers, Value
from rulewright.models.ensemble import VOTE_UNIT, Ensemble
from rulewright.models.matching import Bodies
from rulewright.search.counting import ABOVE, AT_MOST, UNEQUAL
from rulewright.search.encoding import Encoding
from rulewright_learners.random_rules.members import Batch

_NONE = np.iinfo(np.int64).max
_SHRINKAGES = np.geomspace(0.5, 5000, 13)
_MAX_RULES_FOR_SHRINKAGE = 5000


def prior_only(prior: Floats, classes: tuple[Value, ...]) -> Ensemble:
    none = np.empty(0, np.int64)
    return Ensemble(
        Bodies.of([]), none, none, np.empty((0, len(prior))), np.empty(0), _whole(np.log(prior)), classes
    )


def assemble(
    batches: Sequence[Batch], encoding: Encoding, prior: Floats, scale: float, merge: bool
) -> tuple[Ensemble, Floats]:
    """The ensemble, with the rules that lowered the loss most first, and each rule's gain.

    With `merge`, equal rules become one, with the sum of their votes.
    """
    tests, labels, votes, gains, counts = (
        np.concatenate([getattr(batch, field) for batch in batches])
        for field in ("tests", "labels", "votes", "gains", "counts")
    )
    keys = _condition_keys(tests, encoding)
    distinct, places = np.unique(keys, return_inverse=True)
    conditions = [_condition(encoding, key) for key in distinct.tolist() if key != _NONE]
    bodies = _without_implied(np.where(keys == _NONE, -1, places.reshape(keys.shape)), conditions)
    expected = _expected_precision(counts, labels, prior)
    kept = np.arange(len(labels))
    if merge:
        whole_rules = np.column_stack([bodies, labels])
        as_bytes = whole_rules.view(f"V{whole_rules[0].nbytes}").ravel()
        _, kept, groups = np.unique(as_bytes, return_index=True, return_inverse=True)
        votes, gains = np.bincount(groups, votes), np.bincount(groups, gains)
        expected = np.bincount(groups, expected) / np.bincount(groups)
    order = np.argsort(-gains, kind="stable")
    kept = kept[order]
    base = np.log(prior) + scale * sum(batch.shifts for batch in batches)
    ensemble = Ensemble(
        Bodies(tuple(conditions), bodies[kept]),
        labels[kept],
        np.maximum(_whole(scale * votes[order]), 1),
        counts[kept].sum(axis=1).round(4),
        expected[order].round(6).clip(1e-6, 1 - 1e-6),
        _whole(base - base.max()),
        classes=(),
    )
    return ensemble, gains[order]


def _whole(log_odds: Floats) -> Integers:
    return np.rint(log_odds * VOTE_UNIT).astype(np.int64)


def _condition_keys(tests: Integers, encoding: Encoding) -> Integers:
    """For each rule, its conditions as sorted numbers of column, comparison and rank. A range makes two."""
    tests = tests[:, : int((tests[..., 0] >= 0).sum(axis=1).max())]
    column, low, high, barred = np.moveaxis(tests.astype(np.int64), 2, 0)
    used, kind = column >= 0, encoding.tests[column]
    ordered = kind == AT_MOST
    has_low = used & ordered & (low > 0)
    has_other = used & ~(has_low & (high == encoding.sizes[column] - 1))
    lower = np.where(has_low, column << 10 | ABOVE << 8 | (255 - (low - 1)), _NONE)
    other = np.where(has_other, column << 10 | kind << 8 | np.where(kind == UNEQUAL, barred, high), _NONE)
    keys = np.sort(np.hstack([lower, other]), axis=1)
    # Of two bounds on one side of a column, the tighter sorts first.
    same_side = (keys[:, 1:] >> 8 == keys[:, :-1] >> 8) & (keys[:, 1:] >> 8 & 3 != UNEQUAL)
    keys[:, 1:][same_side] = _NONE
    keys.sort(axis=1)
    return np.ascontiguousarray(keys[:, : int((keys != _NONE).sum(axis=1).max())])


def _condition(encoding: Encoding, key: int) -> Condition:
    test, rank = key >> 8 & 3, key & 255
    return encoding.condition(key >> 10, test, 255 - rank if test == ABOVE else rank, short=True)


def _without_implied(bodies: Integers, conditions: Sequence[Condition]) -> Integers:
    """Drops `colour != red` beside `colour = blue`."""
    numbers: dict[str, int] = {}
    signed = np.zeros(len(conditions) + 1, np.int32)  # the attribute's number, negative for !=
    for index, condition in enumerate(conditions):
        if isinstance(condition, Equals):
            signed[index] = (
                numbers.setdefault(condition.attribute, len(numbers) + 1) * (-1) ** condition.negated
            )
    tested = signed[bodies]
    implied = (tested < 0) & (tested[:, :, None] == -tested[:, None, :]).any(axis=2)
    left = np.sort(np.where(implied | (bodies < 0), _NONE, bodies), axis=1)
    return np.where(left == _NONE, -1, left)


def _expected_precision(counts: Floats, labels: Integers, prior: Floats) -> Floats:
    """An m-estimate on all rows, with the m at which training counts best foretell held-out ones."""
    correct, covered = counts[np.arange(len(labels)), :, labels], counts.sum(axis=2)
    some = slice(None, None, len(labels) // _MAX_RULES_FOR_SHRINKAGE + 1)
    m = _SHRINKAGES[:, None]
    foretold = (correct[some, 0] + m * prior[labels[some]]) / (covered[some, 0] + m)
    errors = (covered[some, 1] * foretold**2 - 2 * correct[some, 1] * foretold) / (covered[some, 1] + 1)
    best = _SHRINKAGES[errors.sum(axis=1).argmin()]
    return np.asarray((correct.sum(axis=1) + best * prior[labels]) / (covered.sum(axis=1) + best))
