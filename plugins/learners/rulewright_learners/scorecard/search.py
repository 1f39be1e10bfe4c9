"""Chooses the rules of a sum: adds the best one at a time, then replaces each in turn by a better one."""

import math
from collections import Counter
from collections.abc import Callable
from itertools import cycle, islice

import attrs
import numpy as np

from rulewright.conditions import Condition
from rulewright.data import Floats
from rulewright.models.rules import Body
from rulewright_learners.growing import Grower, Growth
from rulewright_learners.scorecard.settings import Settings
from rulewright_learners.scorecard.sums import Sum, Term

_ABOUT_EVEN = 0.1


@attrs.frozen(kw_only=True)
class Limits:
    """What the user asked for. `min_support` is in the weights of the grower's rows."""

    max_rules: int
    max_conditions: int
    min_support: float
    out_of_time: Callable[[], bool]


class Search:
    def __init__(self, grower: Grower, limits: Limits, settings: Settings) -> None:
        self._grower, self._limits, self._settings = grower, limits, settings
        self._log_tests = math.log(max(grower.encoding.n_tests, 2))
        log_size = max(
            math.log(max(grower.examples.total_weight, 20)), settings.tests_as_rows * self._log_tests
        )
        self._condition_cost = settings.condition_cost * log_size
        self._rule_cost = settings.rule_cost * log_size + settings.total_cost * max(
            grower.examples.n_classes - 2, 0
        )
        self._pool: dict[frozenset[Condition], Term] = {}
        seeds = grower.seeds()
        self._seeds, self._seeds_a_step = cycle(seeds), min(len(seeds), settings.seeds)

    def run(self, start: Sum) -> Sum:
        """The terms of `start` stay."""
        best = self._filled(start)
        if not self._beats_chance(start, best):
            return start
        cost_of_chance = self._condition_cost
        best = self._repriced(
            best, max(cost_of_chance, self._settings.condition_share * (start.nats - best.nats))
        )
        for _ in range(self._settings.passes):
            before = best
            for term in before.terms:
                if not term.pinned and not self._limits.out_of_time():
                    best = self._replaced(best, [own.body for own in best.terms].index(term.body))
            if self._limits.out_of_time():
                break
            best = self._untangled(best)
            if best.value > before.value - self._condition_cost / 4:
                break
            best = self._filled(best)
        return self._repriced(self._plainer(best) if best.loss.n_totals == 1 else best, cost_of_chance)

    def _repriced(self, best: Sum, condition_cost: float) -> Sum:
        self._condition_cost = condition_cost
        self._pool = {key: self._priced(term) for key, term in self._pool.items()}
        return attrs.evolve(best, terms=tuple(map(self._priced, best.terms)))

    def _plainer(self, best: Sum) -> Sum:
        """A rule of one condition fits as well as its opposite. It names the fewer rows or, if even, adds points."""
        terms, weights = list(best.terms), best.cells.weights
        for index, (term, matched) in enumerate(
            zip(best.terms, weights @ best.cells.design[:, 1:], strict=True)
        ):
            sign = 1 if best.coefficients[1 + index, 0] > 0 else -1
            if len(term.body) == 1 and not term.pinned and matched / weights.sum() > 0.5 + sign * _ABOUT_EVEN:
                other = self._grower.opposite(term.body[0], -sign)
                terms[index] = (other and self._term((other,))) or term
        return Sum.of(best.loss, terms)

    def _beats_chance(self, start: Sum, best: Sum) -> bool:
        """Whether the new terms, or the best few, gain more than the luckiest of all possible rules would.

        The usual costs are lower: once there is something to find, a doubtful rule is more often right than not.
        """
        new = [best.terms[index] for index in np.argsort(-best.merits()) if not best.terms[index].pinned]
        bar, grown = start.nats - self._settings.proof, start
        for term in new:
            grown = grown.plus(term)
            bar -= self._grower.complexity(term.body) * self._log_tests + (start.loss.n_totals - 1) / 2
            if grown.nats < bar:
                return True
        return False

    def _pruned(self, best: Sum) -> Sum:
        """Without the weakest terms, while there are too many or that is better."""
        while free := [index for index, term in enumerate(best.terms) if not term.pinned]:
            shorter = best.minus(free[best.merits()[free].round(6).argmin()])
            if len(best.terms) <= self._limits.max_rules and shorter.value > best.value:
                break
            best = shorter
        return best

    def _untangled(self, best: Sum) -> Sum:
        """Tries the most common conditions as rules of their own. Together they may replace longer rules."""
        counts = Counter(condition for term in best.terms if not term.pinned for condition in term.body)
        present = {term.body for term in best.terms}
        singles = [(condition,) for condition, _ in counts.most_common() if (condition,) not in present]
        longer = best
        for term in filter(None, map(self._term, singles[: self._settings.singles])):
            longer = longer.plus(term)
        return _better(best, self._pruned(longer))

    def _filled(self, best: Sum) -> Sum:
        """Adds a few rules too many, as a later one can make an earlier needless."""
        start = best
        while len(best.terms) < self._limits.max_rules + self._settings.spare and not (
            best.terms and self._limits.out_of_time()
        ):
            for direction in self._directions(best):
                self._grow(best, direction, [()], self._settings.starts)
            stems = [stem for term in best.terms[-1:] if not term.pinned for stem in _stems(term.body)]
            if stems:
                self._grow(best, self._direction_of(best, -1), stems, 1)
            if (longer := self._with_best(best, best)) is best or not best.terms:
                self._sow(best)
                longer = self._with_best(best, longer)
            if longer is best:
                break
            best = longer
        return _better(start, self._pruned(best))

    def _replaced(self, best: Sum, index: int) -> Sum:
        """With the best candidate in the place of one term, or with none, if that is better."""
        rest, body = best.minus(index), best.terms[index].body
        direction = self._direction_of(best, index)
        sign = 1 if best.coefficients[1 + index] @ direction >= 0 else -1
        self._grow(rest, direction, _stems(body), self._settings.restarts, (sign,))
        self._grow(rest, self._directions(rest)[0], [()], self._settings.restarts)
        return self._with_best(rest, _better(best, rest))

    def _with_best(self, base: Sum, to_beat: Sum) -> Sum:
        """`base` with the best term of the pool, or else `to_beat`. The pool keeps only its best."""
        taken = {frozenset(term.body) for own in (base, to_beat) for term in own.terms}
        keys = [key for key in self._pool if key not in taken]
        promises = base.promises([self._pool[key] for key in keys])
        leaders = np.argsort(-promises.round(6), kind="stable")[: self._settings.pool].tolist()
        self._pool = {keys[index]: self._pool[keys[index]] for index in leaders}
        for index in leaders[: self._settings.tries]:
            # Promises can be off by a factor, but hardly by more than two.
            if 2 * promises[index] + self._pool[keys[index]].cost > base.value - to_beat.value:
                to_beat = _better(to_beat, base.plus(self._pool[keys[index]]))
        return to_beat

    def _sow(self, base: Sum) -> None:
        """Grows rules from the next seeds, which come round in turn."""
        seeds = list(islice(self._seeds, self._seeds_a_step))
        self._offer(self._grown(base, self._directions(base)[0], seeds, Growth(exponents=(0.5,), starts=1)))

    def _grow(
        self, base: Sum, direction: Floats, stems: list[Body], starts: int, signs: tuple[int, ...] = (1, -1)
    ) -> None:
        """Adds the stems, and what grows from them, to the pool."""
        growth = Growth(signs=signs, exponents=self._settings.exponents, starts=starts)
        self._offer([*self._grown(base, direction, stems, growth), *filter(None, stems)])

    def _grown(self, base: Sum, direction: Floats, stems: list[Body], growth: Growth) -> list[Body]:
        growth = attrs.evolve(growth, max_conditions=self._limits.max_conditions)
        objective = base.objective(direction, self._limits.min_support)
        return [rule.conditions for rule in self._grower.grow(objective, growth, stems=stems)]

    def _offer(self, bodies: list[Body]) -> None:
        for body in bodies:
            if (key := frozenset(body)) not in self._pool and (term := self._term(body)):
                self._pool[key] = term

    def _term(self, body: Body) -> Term | None:
        """None if no coefficient would keep the sum monotonic."""
        if (direction := self._grower.monotonic.direction(body)) is None:
            return None
        bounds = (0 if direction > 0 else -np.inf), (0 if direction < 0 else np.inf)
        return self._priced(Term(body, self._grower.bits(body), 0, *bounds))

    def _priced(self, term: Term) -> Term:
        return term._replace(cost=self._rule_cost + self._condition_cost * self._grower.complexity(term.body))

    def _directions(self, base: Sum) -> Floats:
        """The totals to grow rules for, each as a vector of ones and zeros."""
        cells = base.cells
        missed = (cells.amounts * (1 - base.means)).sum(axis=0)
        worst = np.argsort(-missed.round(6), kind="stable")[: self._settings.classes_a_step]
        return np.asarray(worst[:, None] == np.arange(base.loss.n_totals), dtype=np.float64)

    @staticmethod
    def _direction_of(base: Sum, index: int) -> Floats:
        """What a term adds to the totals, scaled to a range of 1."""
        own = base.coefficients[1:][index]
        return np.asarray(own / np.ptp(own) if np.ptp(own) else np.eye(1, len(own))[0])


def _stems(body: Body) -> list[Body]:
    """The body, and the body without each of its conditions."""
    return [body, *(body[:i] + body[i + 1 :] for i in range(len(body)) if len(body) > 1)]


def _better(old: Sum, new: Sum) -> Sum:
    """A difference within the precision of the fit is none."""
    return new if new.value < old.value - 0.05 else old
