"""Local search for the list that earns the most, less the penalty for its rules."""

import math
from collections.abc import Iterable, Iterator

import attrs
import numpy as np

from rulewright.conditions import Condition
from rulewright.data import Floats
from rulewright.models.rules import Body
from rulewright.search import Objective
from rulewright_engine.selection import TrainingSet
from rulewright_engine.selection.problem import case_weights
from rulewright_engine.selection.settings import SETTINGS
from rulewright_engine.selection.thresholds import polish_thresholds
from rulewright_learners.growing import Growth, prefixes_of
from rulewright_learners.rule_list.state import Rows, SearchState

# A new rule is grown to this length at first; regrowing makes it longer.
_FIRST_LENGTH = 4
_MANY_CLASSES = 30


class ListSearch:
    """`by_likelihood` seeks risks, and else labels, each of which is worth its class's weight."""

    def __init__(
        self,
        training: TrainingSet,
        by_likelihood: bool,
        class_weights: Floats,
        rule_cost: float,
        max_rules: int,
    ) -> None:
        self._lesson, self._rule_cost, self._max_rules = training, rule_cost, max_rules
        self._out_of_time, self._for_risks = training.problem.fitting.out_of_time, by_likelihood
        self._class_weights = np.ones_like(class_weights) if by_likelihood else class_weights
        self._pool: dict[frozenset[Condition], Body] = {}
        self.now = SearchState.of(Rows.of(training, by_likelihood, self._class_weights))
        self._empty, weights = self.now.value, case_weights(training.problem.sample)
        weights = weights * self._class_weights[training.problem.sample.labels]
        # Rows that weigh more must cost more to chase.
        self._noise = float(weights @ weights / weights.sum()) * training.problem.dependence
        # The pool is rated again for each class, at a cost that also grows with the classes.
        self._pool_size = max(SETTINGS.pool * _MANY_CLASSES // max(len(class_weights), _MANY_CLASSES), 1)
        self._price()

    def run(self) -> list[Body]:
        self._insert(self._lesson.rules_from_labels)
        for _ in range(SETTINGS.passes + 1):
            before = self.now
            self._extend()
            for body in self._in_time(self.now.bodies):
                self._replace(self.now.bodies.index(body))
            if self._net(self.now) < self._net(before) + self._penalty:
                break
        if not self._lesson.has_soft_targets and not self._beats_chance():
            return []
        self._polish()
        return self._validated()

    def _price(self) -> None:
        training, rows, gained = self._lesson, self.now.rows, self.now.value - self._empty
        if self._for_risks:
            brevity = (
                SETTINGS.list_brevity
                * min(1, SETTINGS.short_list_rows / len(training.problem.sample)) ** 0.25
            )
            penalty = training.penalty(self._noise, brevity * gained) * math.sqrt(
                max(len(self._class_weights) - 1, 1)
            )
        else:
            # The errors that are left are noise, and chance gains grow with their square root.
            errors = (rows.totals.sum() - self.now.value) / self._noise / len(self._class_weights)
            penalty = SETTINGS.label_cost * self._noise * math.sqrt(max(1, errors / SETTINGS.errors_a_class))
            penalty *= 1 if training.has_soft_targets else 1.5
        self._penalty = self._rule_cost * penalty
        contrary = SETTINGS.contrary * self._penalty * (self._for_risks and len(self._class_weights) == 2)
        least = training.problem.min_support * self._class_weights.min() * (1 - 1e-9)
        rows = attrs.evolve(
            rows, rating=rows.rating._replace(contrary=contrary, least_weight=max(least, 1e-9))
        )
        self.now = attrs.evolve(self.now, rows=rows)

    def _net(self, state: SearchState) -> float:
        return state.value - self._penalty * state.size

    def _accept(self, new: SearchState, tolerance: float = -1e-6) -> bool:
        """If it gains, or loses no more than so many conditions cost, and keeps to the constraints."""
        problem = self._lesson.problem
        if self._net(new) < self._net(self.now) - tolerance * self._penalty:
            return False
        if problem.constraints and not problem.constraints.holds_in_list(
            new.bodies, new.shares[:, problem.positive].tolist()
        ):
            return False
        self.now = new
        return True

    def _in_time(self, items: Iterable[Body]) -> Iterator[Body]:
        return (item for item in items if not self._out_of_time())

    def _ranked(self, base: SearchState, bodies: list[Body]) -> list[tuple[Body, Floats]]:
        """From the best down: each rule, with its net gain, its position and its side."""
        found = base.best_places(bodies)
        found[:, 0] -= self._penalty * np.array([self._lesson.rule_cost(body) for body in bodies])
        return [
            (bodies[index], found[index])
            for index in np.argsort(-found[:, 0].round(9), kind="stable").tolist()
        ]

    def _with_best(self, base: SearchState, ranked: list[tuple[Body, Floats]]) -> bool:
        hurdle = self._net(self.now) - self._net(base)
        tries = ranked[: SETTINGS.pool if self._lesson.problem.constraints else 1]
        return any(
            gain > hurdle and self._accept(base.plus(body, int(at), side)) for body, (gain, at, side) in tries
        )

    def _insert(self, bodies: Iterable[Body], most: int = 1000) -> bool:
        """Adds these to the pool, and inserts its best while they gain. True if any did."""
        self._pool |= {frozenset(body): body for body in bodies}
        before, bodies = self.now, list(self._pool.values())
        for step in range(min(most, self._max_rules + SETTINGS.spare - len(self.now.bodies))):
            ranked = self._ranked(self.now, bodies)
            if not step:
                self._pool = {frozenset(body): body for body, _ in ranked[: self._pool_size]}
            if not self._with_best(self.now, ranked):
                break
            bodies = [body for body, (gain, *_) in ranked[1 : SETTINGS.pool] if gain > 0]
        return self.now is not before

    def _extend(self) -> None:
        """Inserts new rules until none pays. A few too many, as a later one can make an earlier needless."""
        while len(self.now.bodies) < self._max_rules + SETTINGS.spare and not (
            self.now.bodies and self._out_of_time()
        ):
            before = self.now
            for label in self._classes():
                self._insert(self._new_rules(label, [()]), 2 + len(self.now.bodies) // 8)
                if self._out_of_time():
                    break
            if self.now is before or not before.bodies:
                self._insert(self._new_rules(self._classes()[0], self._lesson.next_seeds()), 1)
            if self.now is before:
                break
            self._price()
        while len(self.now.bodies) > self._max_rules:
            smallest = np.argsort(self.now.counts[:-1].max(axis=1), kind="stable")[: SETTINGS.pool // 4]
            self.now = max(map(self.now.minus, sorted(smallest.tolist())), key=self._net)

    def _classes(self) -> list[int]:
        """Those to seek rules for, the rarest first."""
        totals, positive = self.now.counts.sum(axis=0), self._lesson.problem.positive
        if self._for_risks and positive is not None:
            return [positive]
        return [label for label in np.argsort(totals, kind="stable").tolist() if totals[label] > 0] or [0]

    def _new_rules(self, label: int, stems: list[Body]) -> list[Body]:
        """Grown for the end of the list, and for what is wrong anywhere in it."""
        now, rows, training = self.now, self.now.rows, self._lesson
        own, sign = rows.of_class(label), 1 if training.problem.positive in (None, label) else -1
        if self._for_risks:
            gains, curvatures = own - rows.totals * now.shares[:, label].take(now.positions), rows.totals
        else:
            gains = own - now.earned
            curvatures = np.abs(gains)
            if np.maximum(gains, 0).sum() < self._penalty * (1 + SETTINGS.rule_share):
                return []
        # Seeds are many. Where a teacher is yet to come, it is enough to find the pairs that tell together.
        in_pairs = stems != [()] and training.problem.has_teacher and not training.has_soft_targets
        growth = Growth(
            max_conditions=2 if in_pairs else _FIRST_LENGTH + 2 * (not self._for_risks),
            signs=(1, -1) if self._for_risks and training.problem.positive is not None else (sign,),
            exponents=SETTINGS.exponents if stems == [()] else (0.5,),
            starts=SETTINGS.starts // 2 if stems == [()] else 1,
        )
        least = training.problem.min_support * self._for_risks
        objective = Objective(sign * gains, curvatures, training.weights, min_support=least)
        depths = {len(now.bodies), len(now.bodies) // 2 * self._for_risks, 0} if stems == [()] else {0}
        return [
            body
            for at in sorted(depths)
            for body in training.propose(objective, growth, stems, now.reaching(at))
        ]

    def _replace(self, position: int) -> None:
        """Offers a rule's place to its variants and to the pool, or leaves it empty."""
        now, training = self.now, self._lesson
        body, rest = now.bodies[position], now.minus(position)
        stakes, positive = now.stakes(position, rest), training.problem.positive
        sign = 1 if positive is None or now.shares[position, positive] >= now.shares[-1, positive] else -1
        growth = Growth(max_conditions=len(body) + 2, signs=(sign,), exponents=(0,), starts=1, tidy=False)
        variants = training.propose(
            Objective(sign * stakes, np.abs(stakes), centred=False), growth, prefixes_of(body)
        )
        if self._for_risks:  # a part of its rows may deserve a rule of their own
            label = int(now.counts[position].argmax()) if positive is None else positive
            objective = Objective(
                now.rows.of_class(label),
                now.rows.totals,
                training.weights,
                min_support=training.problem.min_support,
            )
            growth = Growth(max_conditions=len(body) + 1, exponents=(0.5,), starts=1)
            variants += training.propose(objective, growth, [body], now.reaching(position))
        self._accept(rest, tolerance=0)
        self._with_best(
            rest, self._ranked(rest, [*variants, *list(self._pool.values())[: SETTINGS.pool // 4]])
        )
        self._pool |= {frozenset(own): own for own in variants[-2:]}

    def _beats_chance(self) -> bool:
        """Whether some first rules tell more than the luckiest of all possible rules would."""
        rows = Rows.of(self._lesson, True, np.ones_like(self._class_weights))
        start, training, bodies = SearchState.of(rows), self._lesson, self.now.bodies
        noise = training.problem.dependence * (rows.totals @ rows.totals) / max(rows.totals.sum(), 1e-300)
        for some in [bodies, *((own,) for own in bodies)]:
            by_chance = sum(
                training.grower.complexity(own) * training.log_n_conditions + len(rows.rating.prior) / 2
                for own in some
            )
            if SearchState.of(rows, some).value - start.value > by_chance * noise:
                return True
        return False

    def _polish(self) -> None:
        """One rule after another, since each move changes what the next rule has at stake."""
        training, tolerance = self._lesson, SETTINGS.rounding * self._penalty
        for position, body in enumerate(self._in_time(self.now.bodies)):
            rest = self.now.minus(position)
            stakes = self.now.stakes(position, rest)
            moved = polish_thresholds(
                body, training.examples.table, stakes, tolerance, training.problem.constraints.cut_points
            )
            if moved != body:
                self._accept(
                    rest.plus(moved, position, self.now.sides[position]), SETTINGS.rounding * len(body)
                )

    def _validated(self) -> list[Body]:
        """Without the rules that too few real rows reach, or whose labels speak the other way."""
        real = Rows.of(self._lesson, self._for_risks, self._class_weights, real=True)
        position, least = 0, max(self._lesson.problem.min_support * (1 - 1e-9), 1e-9)
        cases = real.weights[:, 0] / self._class_weights[real.labels[:, 0]]
        while position < len(self.now.bodies):
            now, rest = self.now, self.now.minus(position)
            holds = cases[now.positions == position].sum() >= least
            if holds and self._lesson.has_soft_targets:
                # All rows count, since without this rule a later one may change its label.
                holds = (now.earnings(now.positions, real) - rest.earnings(rest.positions, real)).sum() > 0
            self.now, position = (now, position + 1) if holds else (rest, position)
        return list(self.now.bodies)
