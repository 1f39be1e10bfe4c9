"""The ensemble as a teacher: smooth scores for real and synthetic rows, under any loss."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

import numpy as np

from rulewright.components import build
from rulewright.data import Floats, Integers
from rulewright.losses import Loss, Targets
from rulewright.runtime.threads import Threads
from rulewright_engine.boosting.boosting import Boosting
from rulewright_engine.boosting.compiled import CompiledGrower, tabulate_heuristic
from rulewright_engine.boosting.kernels import SAMPLE_SIZE, RuleBatch, SearchColumns, add_votes
from rulewright_engine.boosting.loss import ScaledLoss
from rulewright_engine.boosting.members import Member
from rulewright_engine.boosting.settings import TEACHER
from rulewright_engine.counting.encoding import Encoding
from rulewright_engine.counting.forms import BOUNDS, EQUALITIES, GAPS


def teach(
    encoding: Encoding,
    loss: Loss,
    targets: Targets,
    splits: Sequence[tuple[Integers, Integers]],
    rng: np.random.Generator,
    out_of_time: Callable[[], bool],
    threads: Threads,
) -> Floats:
    """Boost a committee, and let each member score all rows.

    Parameters
    ----------
    encoding : Encoding
        The columns, in one byte a cell. The first rows have the `targets`, and any others are only scored.
    loss : Loss
        The loss to lower.
    targets : Targets
        The targets of the real rows.
    splits : sequence of tuple of ndarray
        For each member, its training rows and its held-out rows. The latter decide when all members stop, and
        by which factor their votes are multiplied.
    rng : Generator
        The source of the members' seeds.
    out_of_time : callable
        Once it returns true, the rules so far are used.
    threads : Threads
        They share the members.

    Returns
    -------
    ndarray of shape (n_members, n_rows, n_outputs)
        The scores, on the scale of the link. On noise, they are the best constant.
    """
    weights = targets.weights / targets.weights.max()
    targets = targets._replace(values=targets.values.astype(np.float32), weights=weights.astype(np.float32))
    scaled_loss = ScaledLoss(loss, targets)
    n_columns, n_rows = encoding.codes.shape
    scores = np.tile(scaled_loss.base, (len(splits), n_rows, 1))
    if not (n_columns and splits and all(len(rows) for split in splits for rows in split)):
        return scores
    seeds = rng.integers(2**63, size=len(splits)).tolist()
    members = list(map(partial(Member, scaled_loss, targets, TEACHER), splits, seeds))
    make_grower = partial(CompiledGrower, _columns_with_all_tests(encoding))
    boosting = Boosting(members, make_grower, targets, threads, out_of_time)
    end = boosting.run_until_saturated()

    def score_rows(member: int) -> None:
        rules = RuleBatch.join(boosting.batches[member : end.n_batches : len(members)])
        sums = np.zeros((len(scaled_loss.base), n_rows), np.float32)
        add_votes(encoding.codes, rules.bodies, rules.outputs, rules.votes, np.empty(n_rows, np.uint8), sums)
        shifts = np.bincount(rules.outputs, rules.shifts, len(sums))
        scores[member] += end.scale * scaled_loss.unit * (sums.T + shifts)

    if end.n_rules:
        threads.map(score_rows, range(len(members)))
    return scores


def _columns_with_all_tests(encoding: Encoding) -> SearchColumns:
    """Offer every test on every bin, rated by the m-estimate. This suits rules that nobody will read."""
    forms = np.where(encoding.forms & BOUNDS, BOUNDS, EQUALITIES) | GAPS
    return SearchColumns(
        encoding.codes, encoding.sizes, forms, np.zeros_like(forms), np.zeros(len(forms)), _m_estimates()
    )


@cache
def _m_estimates() -> Any:
    return tabulate_heuristic(build("heuristic", "m_estimate"), 2.0 * SAMPLE_SIZE)
