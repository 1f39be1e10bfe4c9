"""Improves rules that a team already has. A change is proposed on some rows, and must prove itself on the others.

As in the search for a new set, each alert has a price, which rises until the rules meet the goal.
"""

from collections.abc import Iterator, Sequence

import attrs
import numpy as np

from rulewright.conditions import without_redundant
from rulewright.data import Floats, Mask
from rulewright.models import Rule
from rulewright.models.rules import Body
from rulewright.search import Objective
from rulewright_engine.bits import packed
from rulewright_engine.rows.splits import trial_folds
from rulewright_engine.selection import TrainingSet
from rulewright_engine.selection.settings import SETTINGS
from rulewright_engine.selection.thresholds import is_fixed, move_threshold, polish_thresholds
from rulewright_learners.growing import Growth
from rulewright_learners.rule_set.counting import worth_by_row
from rulewright_learners.rule_set.search import Goal

#: The given rules in their order, with None for a retired one, and then any new ones.
Bodies = list[Body | None]

_PRICES, _HALVINGS = 12, 3


class Revision:
    def __init__(self, training: TrainingSet, rules: Sequence[Rule], goal: Goal) -> None:
        self._lesson, self._rules, self._goal, rows = training, rules, goal, training.examples
        self._hits, self._weights = training.targets.values[:, 0], training.weights
        self._values = worth_by_row(rows, self._hits, rows, training.problem.positive or 0)
        self._held_out = np.zeros(len(rows), dtype=bool)
        for _, held_out in trial_folds(rows, 2, training.problem.seed % 2**32):
            self._held_out[held_out] = True
            break
        self._price = 0.0

    def run(self) -> Bodies:
        given: Bodies = [rule.conditions for rule in self._rules]
        flagged = self._times_flagged(given) > 0
        # Half way, on the scale of logarithms, between what an alert is worth and what another row is.
        low = high = float(np.sqrt(self._density(flagged) * self._density(~flagged)))
        best = self._at_price(given, low)
        for _ in range(_PRICES):
            if self._meets_goal(best) or self._lesson.problem.fitting.out_of_time():
                break
            low, high = high, 1.5 * high
            best = self._at_price(given, high)
        for _ in range(_HALVINGS * (low < high)):
            middle = float(np.sqrt(low * high))
            if self._meets_goal(found := self._at_price(given, middle)):
                best, high = found, middle
            else:
                low = middle
        best = self._forced(best)
        is_worse = self._caught(best, self._held_out) < self._caught(given, self._held_out)
        return given if low < high and is_worse and self._meets_goal(given) else best

    def _at_price(self, given: Bodies, price: float) -> Bodies:
        self._price, bodies = price, list(given)
        for _ in range(SETTINGS.passes + 2):
            before, times = list(bodies), self._times_flagged(bodies)
            for place, body in enumerate(before):
                if body and not self._is_pinned(place) and not self._lesson.problem.fitting.out_of_time():
                    times -= self._covers(body)
                    bodies[place] = self._revised(body, times == 0)
                    times += self._covers(bodies[place])
            if bodies == before and not self._add_rules(bodies, times == 0):
                break
        return bodies

    def _revised(self, body: Body, free: Mask) -> Body | None:
        """The rule after each change that proves itself, on the rows that no other rule flags."""
        table, cut_points = self._lesson.examples.table, self._lesson.problem.constraints.cut_points
        stakes, start = self._stakes() * free, body
        for index, condition in enumerate(start):
            if not is_fixed(condition, cut_points):
                others = [*body[:index], *body[index + 1 :]]
                tried = move_threshold(condition, others, table, stakes * ~self._held_out, 0)
                if tried != condition and self._proves(body, (*others, tried), free):
                    body = (
                        *others[:index],
                        move_threshold(tried, others, table, stakes, self._price),
                        *others[index:],
                    )
        if body != start:
            return body
        longer = next(self._grown(body, free, len(body) + 1), None)
        if longer and stakes @ self._covers(longer) > 0 and self._proves(body, longer, free):
            added = [own for own in longer if own not in body]
            return without_redundant(
                (*body, *(move_threshold(own, list(body), table, stakes, self._price) for own in added))
            )
        return None if self._proves(body, None, free) else body

    def _add_rules(self, bodies: Bodies, free: Mask) -> bool:
        count, problem = len(bodies), self._lesson.problem
        while len(bodies) - len(self._rules) < self._goal.max_rules and not problem.fitting.out_of_time():
            new = next(self._grown((), free, problem.max_conditions), None)
            if new is None or not self._proves(None, new, free):
                break
            bodies.append(
                polish_thresholds(
                    new,
                    self._lesson.examples.table,
                    self._stakes() * free,
                    self._price,
                    problem.constraints.cut_points,
                )
            )
            free = free & ~self._covers(bodies[-1])
        return len(bodies) > count

    def _grown(self, stem: Body, free: Mask, length: int) -> Iterator[Body]:
        """Longer rules from the rows that are not held out, the best first."""
        training, stakes, rows = self._lesson, self._stakes(), free & ~self._held_out
        objective = Objective(
            stakes, self._weights, self._weights, min_support=training.problem.min_support / 2, centred=False
        )
        growth = Growth(
            max_conditions=length, signs=(1,), exponents=(0,) if stem else (0, 0.3), starts=2, tidy=False
        )
        found = [own.conditions for own in training.grower.grow(objective, growth, packed(rows), [stem])]
        if not stem:
            found += training.propose(
                attrs.evolve(objective, centred=True),
                attrs.evolve(growth, exponents=SETTINGS.exponents),
                within=packed(rows),
            )
        found = [own for own in found if all(condition in own for condition in stem)]
        gains = [
            (stakes * rows) @ self._covers(own) - SETTINGS.proof * training.rule_cost(own) for own in found
        ]
        return (found[place] for place in np.argsort(np.negative(gains), kind="stable").tolist())

    def _proves(self, old: Body | None, new: Body | None, free: Mask) -> bool:
        """Whether the change gains on the held-out rows, by more than chance would."""
        change = (1.0 * self._covers(new) - self._covers(old)) * (free & self._held_out)
        variances = np.maximum(
            (self._values - self._price) ** 2 * (self._values > 1), self._price * abs(1 - self._price)
        )
        return bool(
            change @ self._stakes() > SETTINGS.proof * np.sqrt(change**2 @ (self._weights**2 * variances))
        )

    def _forced(self, bodies: Bodies) -> Bodies:
        """Where no proven change meets the goal, the rules whose own alerts are worth the least must go."""
        while not self._meets_goal(bodies):
            only = self._times_flagged(bodies) == 1
            free = [place for place, body in enumerate(bodies) if body and not self._is_pinned(place)]
            if not free:
                break
            densities = [
                self._density(own) if (own := only & self._covers(bodies[p])).any() else np.inf for p in free
            ]
            bodies[free[int(np.argmin(densities))]] = None
        return bodies

    def _meets_goal(self, bodies: Bodies) -> bool:
        weights, goal = self._weights * (self._times_flagged(bodies) > 0), self._goal
        fits = weights.sum() <= (goal.max_share or 1) * self._weights.sum()
        return bool(fits and weights @ self._hits >= (goal.min_precision or 0) * weights.sum())

    def _caught(self, bodies: Bodies, rows: Mask) -> float:
        return float((self._weights * self._values) @ (rows & (self._times_flagged(bodies) > 0)))

    def _density(self, rows: Mask) -> float:
        return float(((self._weights * self._values) @ rows + 0.5) / (self._weights @ rows + 1))

    def _stakes(self) -> Floats:
        return self._weights * (self._values - self._price)

    def _is_pinned(self, place: int) -> bool:
        return place < len(self._rules) and self._rules[place].pinned

    def _covers(self, body: Body | None) -> Mask:
        return self._lesson.covers(body) if body else np.zeros(len(self._hits), bool)

    def _times_flagged(self, bodies: Bodies) -> np.ndarray:
        return sum(map(self._covers, bodies), np.zeros(len(self._hits), np.int32))
