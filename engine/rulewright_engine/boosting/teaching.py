"""The ensemble as a teacher: smooth scores for real and made-up rows, under any loss."""

from collections.abc import Callable, Sequence

import numpy as np

from rulewright.data import Floats, Integers
from rulewright.losses import Loss, Targets
from rulewright.runtime.threads import Threads
from rulewright_engine.boosting import kernels
from rulewright_engine.boosting.boosting import Boosting
from rulewright_engine.boosting.columns import with_all_tests
from rulewright_engine.boosting.compiled import CompiledGrower
from rulewright_engine.boosting.members import Batch, Member
from rulewright_engine.boosting.objective import Objective
from rulewright_engine.boosting.settings import TEACHER
from rulewright_engine.counting.encoding import Encoding


def teach(
    encoding: Encoding,
    loss: Loss,
    targets: Targets,
    splits: Sequence[tuple[Integers, Integers]],
    rng: np.random.Generator,
    out_of_time: Callable[[], bool],
    threads: Threads,
) -> Floats:
    """The scores by member, row and output, on the scale of the link. On noise, they are the best constant.

    The first rows of `encoding` have the `targets`; the others are only scored. Each member trains on the first
    part of its split. The second parts decide when all stop, and scale the scores.
    """
    targets = _in_single_precision(targets)
    objective, n_rows = Objective.of(loss, targets), encoding.codes.shape[1]
    scores = np.tile(objective.base, (len(splits), n_rows, 1))
    if not (len(encoding.codes) and splits and all(len(part) for split in splits for part in split)):
        return scores
    columns, seeds = with_all_tests(encoding), rng.integers(2**63, size=len(splits))
    members = [Member(objective, targets, *own) for own in zip(splits, seeds.tolist(), strict=True)]
    growers = [CompiledGrower(member, columns) for member in members]
    boosting = Boosting(growers, targets, TEACHER, threads, out_of_time)
    end = boosting.until_saturated()

    def add_votes(index: int) -> None:
        batch = Batch.joined(boosting.batches[index : end.batches : len(members)])
        outputs, votes, shifts, *_ = batch.votes
        sums, mask = np.zeros((len(objective.base), n_rows), np.float32), np.empty(n_rows, np.uint8)
        kernels.add_votes(encoding.codes, batch.bodies, outputs, votes, mask, sums)
        scores[index] += end.scale * objective.unit * (sums.T + np.bincount(outputs, shifts, len(sums)))

    if end.rules:
        threads.map(add_votes, range(len(members)))
    return scores


def _in_single_precision(targets: Targets) -> Targets:
    weights = targets.weights / targets.weights.max()
    return targets._replace(values=targets.values.astype(np.float32), weights=weights.astype(np.float32))
