"""How many of a set's hits in training are luck, measured by trials on held-out rows.

A rule's exposure is the standard error of its hits times its complexity: the more ways there were to
choose it, the further it rides on noise. Trials tell how many hits are lost on new rows for each unit of that.
"""

from collections.abc import Iterable, Sequence

import attrs
import numpy as np

from rulewright.data import Floats
from rulewright.data.splits import Split
from rulewright.models.rules import Body
from rulewright_learners.bits import Bits, packed
from rulewright_learners.rule_set.counting import Counts, alone
from rulewright_learners.rule_set.search import Search, Task
from rulewright_learners.rule_set.settings import SETTINGS


@attrs.frozen
class Luck:
    """Hits a unit of exposure: for a whole set, exposed by the rows that each rule alone flags; and for one rule."""

    of_set: float = SETTINGS.usual_luck
    of_rule: float = SETTINGS.usual_luck


def exposures(task: Task, bodies: Sequence[Body], bits: Bits) -> Floats:
    return task.tally.exposure(task.tally.count(bits), task.complexities(bodies))


def tried_luck(task: Task, splits: Iterable[Split]) -> Luck:
    tally, of_set, of_rule, flagged = task.tally, list[Floats](), list[Floats](), 0.0
    for split in splits:
        if flagged >= SETTINGS.enough_flagged or task.out_of_time():
            break
        training, held_out = (packed(np.bincount(rows, minlength=len(tally.weights)) > 0) for rows in split)
        search = Search(task, training, _slope(of_set))
        bodies = search.run(SETTINGS.trial_rounds) or search.most_precise()
        if not (learned := len(bodies) - len(task.pinned)):
            continue
        bits = task.bits(bodies)
        union = np.bitwise_or.reduce(bits, axis=0)[None]
        exposure = exposures(task, bodies, alone(bits) & training)[-learned:].sum(keepdims=True)
        of_set.append(_loss(task, tally.count(union & training), tally.count(union & held_out), exposure))
        bits = bits[-learned:]
        exposure = exposures(task, bodies[-learned:], bits & training)
        of_rule.append(_loss(task, tally.count(bits & training), tally.count(bits & held_out), exposure))
        flagged += float(tally.count(union & held_out).rows[0])
    return Luck(_slope(of_set), _slope(of_rule))


def _loss(task: Task, training: Counts, held_out: Counts, exposure: Floats) -> Floats:
    """Lines of: the precision that was lost, the exposure a row, and the weight of that finding."""
    variance = task.tally.exposure(training, np.ones(1)) ** 2 / np.maximum(training.rows, 1e-300)
    weight = held_out.rows / np.maximum(variance, 1e-300) * (training.rows > 0)
    return np.array(
        [training.precision - held_out.precision, exposure / np.maximum(training.rows, 1e-300), weight]
    )


def _slope(findings: list[Floats]) -> float:
    lost, exposure, weight = np.hstack([np.empty((3, 0)), *findings])
    prior = SETTINGS.spread_of_luck**-2
    return max(
        0.0,
        float((weight @ (lost * exposure) + prior * SETTINGS.usual_luck) / (weight @ exposure**2 + prior)),
    )
