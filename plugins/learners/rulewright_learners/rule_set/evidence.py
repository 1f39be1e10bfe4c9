"""Turns the chosen rules into a model, with what to expect of each and of all together."""

from collections.abc import Sequence

import attrs
import numpy as np
from scipy.optimize import isotonic_regression

from rulewright.data import Floats, Value
from rulewright.models import Predictor, Rule, RuleList
from rulewright.models.links import Flags, Outlook, Yield
from rulewright.models.recounting import class_counts
from rulewright.models.rules import Body, beta_evidence
from rulewright.search import Examples
from rulewright_learners.rule_set.counting import Counts, alone, fresh
from rulewright_learners.rule_set.luck import Luck, exposures
from rulewright_learners.rule_set.search import Task
from rulewright_learners.rule_set.settings import SETTINGS

_APART = 1.1


@attrs.frozen
class Appraisal:
    """Expected figures come from the rows of `task`. Support is counted on `examples`, which are all rows."""

    task: Task
    luck: Luck
    examples: Examples
    classes: tuple[Value, ...]
    positive: int

    def expected(self, bodies: Sequence[Body]) -> Yield:
        return self._yield(*self._union(bodies))

    def assured_precision(self, bodies: Sequence[Body]) -> float:
        counts, lucky = self._union(bodies)
        return float(self.task.assured(counts, lucky) / max(float(counts.rows), 1e-300))

    def rule_set(
        self, bodies: Sequence[Body], others: Sequence[Sequence[Body]], flag_rest: bool = False
    ) -> Predictor:
        """`others` are the sets of the trade-off."""
        task, tally = self.task, self.task.tally
        bodies = self._by_falling_precision(bodies)
        bits = task.bits([*bodies, ()])
        counts, first = self._class_counts(bodies)
        rest = np.where(np.arange(len(self.classes)) == self.positive, -1, first[-1])
        default = self.positive if flag_rest else int(rest.argmax())
        chances = self._chances(bodies, first)

        counted = tally.count(np.vstack([bits[:-1], fresh(bits)[-1:]]))
        lucky = self.luck.of_rule * exposures(task, [*bodies, ()], bits)
        mean = np.append(_precision(counted, lucky)[:-1], chances[-1, default])
        independent_rows = (
            counted.rows**2
            * mean
            * (1 - mean)
            / np.maximum(tally.noise(counted) ** 2 + (SETTINGS.doubt_of_luck * lucky) ** 2, 1e-9)
        )
        labels = [self.positive] * len(bodies) + [default]
        evidence = beta_evidence(counts, counts[np.arange(len(labels)), labels], mean, independent_rows + 1)
        *rules, last = (
            Rule(body, self.classes[label], own, pinned=body in task.pinned)
            for body, label, own in zip([*bodies, ()], labels, evidence, strict=True)
        )

        own = alone(bits[:-1])
        adds = zip(*tally.count(own), self.luck.of_set * exposures(task, bodies, own), strict=True)
        whole = self.expected([()] if flag_rest else bodies)
        outlook = Outlook(
            whole=whole,
            alone=[self._yield(Counts(hits, rows), luck) for hits, rows, luck in adds],
            trade_off=self._trade_off(whole, [self.expected(other) for other in others if other]),
        )
        positive = self.classes[self.positive]
        return Predictor(
            tuple(rules), last, Flags(probabilities=chances.tolist(), outlook=outlook), self.classes, positive
        )

    def _trade_off(self, whole: Yield, others: list[Yield]) -> list[Yield]:
        """Points that clearly differ, each with more recall and less precision than the one before."""
        points, floor = [whole], self.task.min_precision or 1
        for own in sorted(others, key=lambda own: abs(own.share - whole.share)):
            least, most = points[0], points[-1]
            if (
                own.share < least.share / _APART
                and own.precision > least.precision
                and own.recall < least.recall
            ):
                points.insert(0, own)
            elif (
                own.share > most.share * _APART
                and own.recall > most.recall
                and own.precision < min(most.precision, floor)
            ):
                points.append(own)
        return points

    def _union(self, bodies: Sequence[Body]) -> tuple[Counts, Floats]:
        bits = self.task.bits(bodies)
        lucky = self.luck.of_set * exposures(self.task, bodies, alone(bits)).sum()
        return self.task.tally.count(np.bitwise_or.reduce(bits, axis=0)), lucky

    def _yield(self, counts: Counts, lucky: Floats) -> Yield:
        whole, hits = self.task.tally.count(self.task.tally.everything), max(float(counts.hits - lucky), 0.0)
        shares: list[tuple[float | Floats, Floats]] = [
            (hits, counts.rows),
            (hits, whole.hits),
            (counts.rows, whole.rows),
        ]
        precision, recall, share = (min(1.0, float(part / max(float(of), 1e-300))) for part, of in shares)
        return Yield(precision=precision, recall=recall, share=share)

    def _by_falling_precision(self, bodies: Sequence[Body]) -> list[Body]:
        """Each next rule is the most precise on the rows that the earlier ones leave."""
        left, free, ordered = list(bodies), self.task.tally.everything, []
        while left:
            bits = self.task.bits(left) & free
            lucky = self.luck.of_set * exposures(self.task, left, bits)
            best = int(_precision(self.task.tally.count(bits), lucky).argmax())
            ordered.append(left.pop(best))
            free = free & ~bits[best]
        return ordered

    def _chances(self, bodies: Sequence[Body], first: Floats) -> Floats:
        """For the rows that each rule is the first to match. The rules' lucky hits turn up among the rest."""
        bits = fresh(self.task.bits([*bodies, ()]))
        counts, exposure = self.task.tally.count(bits), exposures(self.task, [*bodies, ()], bits)
        lucky = exposure * self._union(bodies)[1] / max(exposure.sum(), 1e-300)
        lucky[-1] = -lucky.sum()
        risks = isotonic_regression(_precision(counts, lucky), weights=counts.rows + 1e-9, increasing=False).x
        chances = first + 1 / len(self.classes)
        chances[:, self.positive] = 0
        chances *= ((1 - risks) / np.maximum(chances.sum(axis=1), 1e-300))[:, None]
        chances[:, self.positive] = risks if len(self.classes) > 1 else 1
        return chances

    def _class_counts(self, bodies: Sequence[Body]) -> tuple[Floats, Floats]:
        """Of the rows that each rule matches, and of those that it is the first to match, the default last."""
        label, examples = self.classes[self.positive], self.examples
        parts = tuple(Rule(body, label) for body in bodies), Rule((), label), self.classes
        matched, first = (
            class_counts(rules, examples.table, examples.labels, examples.weights)
            for rules in (Predictor(*parts[:2], Flags(), self.classes), RuleList(*parts))
        )
        return matched, first


def _precision(counts: Counts, lucky: Floats) -> Floats:
    return np.clip(
        (counts.hits - lucky + 0.5) / (counts.rows + 1), 0.5 / (counts.rows + 2), 1 - 0.5 / (counts.rows + 2)
    )
