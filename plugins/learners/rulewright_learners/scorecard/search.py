"""Chooses the rules of a sum: adds the best one at a time, then replaces each in turn by a better one."""

from collections import Counter
from collections.abc import Iterable, Sequence

import attrs
import numpy as np

from rulewright.conditions import Condition
from rulewright.data import Floats
from rulewright.models.rules import Body
from rulewright.search import Objective
from rulewright_engine.selection.settings import SETTINGS
from rulewright_engine.selection.training_set import TrainingSet
from rulewright_learners.growing import IN_PAIRS, Growth, prefixes_of
from rulewright_learners.scorecard.sums import Sum, Term

# So many of the most promising candidates are tried by refitting, and rules are grown for so many classes.
_TRIES = 2
# A promise can fall short of the gain, but hardly by half; and by less if it is scaled by that of a like rule.
_SLACK, _SCALED_SLACK = 1.5, 1.05


def term_of(training: TrainingSet, body: Body) -> Term | None:
    """None if no coefficient would keep to the constraints."""
    constraints = training.problem.constraints
    if (direction := constraints.direction(body) if constraints else 0) is None:
        return None
    bounds = 0 if direction > 0 else -np.inf, 0 if direction < 0 else np.inf
    return Term(body, training.grower.bits(body), training.rule_cost(body), *bounds)


def sum_of(training: TrainingSet, terms: Sequence[Term]) -> Sum:
    terms = [term._replace(bits=training.grower.bits(term.body)) for term in terms]
    found = Sum.of(
        training.loss, training.targets, terms, training.noise if training.has_soft_targets else 1.0
    )
    return (
        found
        if training.has_soft_targets
        else attrs.evolve(
            found, noise=training.problem.noise(found.loss, found.rows, found.scores)
        ).refitted()
    )


class Search:
    def __init__(self, training: TrainingSet, pinned: Sequence[Term], max_rules: int) -> None:
        self._lesson, self._max_rules, self._out_of_time = (
            training,
            max_rules,
            training.problem.fitting.out_of_time,
        )
        self._start = sum_of(training, pinned)
        self._pool: dict[frozenset[Condition], Term] = {}
        self._price(self._start)

    def run(self) -> Sum:
        self._offer(self._lesson.rules_from_labels)
        best = self._filled(self._start)
        if not self._lesson.has_soft_targets and not self._beats_chance(best):
            return self._start
        for _ in range(SETTINGS.passes):
            before = best
            for term in before.terms:
                if not term.pinned and not self._out_of_time():
                    best = self._replaced(best, [own.body for own in best.terms].index(term.body))
            if self._out_of_time():
                break
            best = self._untangled(best)
            if self._net(best) > self._net(before) - self._penalty:
                break
            best = self._filled(best)
        return best

    def _price(self, best: Sum) -> None:
        """Where the labels' noise is measured, it falls as the fit improves. So does the price of brevity."""
        self._noise = (
            self._lesson.noise
            if self._lesson.has_soft_targets
            else self._lesson.problem.noise(best.loss, best.rows, best.scores)
        )
        gained, unexplained = self._start.value - best.value, self._noise * self._lesson.weights.sum() / 2
        self._penalty = self._lesson.penalty(self._noise, float(np.clip(unexplained, gained / 10, gained)))

    def _net(self, candidate: Sum) -> float:
        return candidate.value + self._penalty * candidate.size

    def _better(self, old: Sum, new: Sum) -> Sum:
        return new if self._net(new) < self._net(old) - self._penalty / 100 else old

    def _beats_chance(self, best: Sum) -> bool:
        """Whether the best few terms gain more than the luckiest of all possible rules would."""
        grown, by_chance = self._start, 0.0
        for term in (
            best.terms[index] for index in np.argsort(-best.merits()) if not best.terms[index].pinned
        ):
            grown = grown.plus(term)
            by_chance += (
                term.size - SETTINGS.rule_share
            ) * self._lesson.log_n_conditions + grown.coefficients.shape[1] / 2
            if self._start.value - grown.value > by_chance * self._lesson.problem.noise(
                grown.loss, grown.rows, grown.scores
            ):
                return True
        return False

    def _pruned(self, best: Sum) -> Sum:
        """Without the weakest terms, while there are too many or that is better."""
        while free := [index for index, term in enumerate(best.terms) if not term.pinned]:
            surplus = (best.merits() / self._penalty - [term.size for term in best.terms])[free].round(6)
            fits = len(best.terms) <= self._max_rules
            if fits and surplus.min() > 2:
                break
            shorter = best.minus(free[surplus.argmin()])
            if fits and self._net(shorter) > self._net(best):
                break
            best = shorter
        return best

    def _untangled(self, best: Sum) -> Sum:
        """Tries the most common conditions as rules of their own. Together they may replace longer rules."""
        counts = Counter(condition for term in best.terms if not term.pinned for condition in term.body)
        singles = [
            (own,) for own, _ in counts.most_common() if all(term.body != (own,) for term in best.terms)
        ]
        longer = best
        for term in filter(None, (term_of(self._lesson, body) for body in singles[: 2 * SETTINGS.spare])):
            longer = longer.plus(term)
        return self._better(best, self._pruned(longer))

    def _filled(self, best: Sum) -> Sum:
        """Adds a few rules too many, as a later one can make an earlier needless."""
        start = best
        while len(best.terms) < self._max_rules + SETTINGS.spare and not (best.terms and self._out_of_time()):
            # The candidates that were grown for one rule mostly hold the next one too.
            longer = self._with_best(best, best) if len(best.terms) % 2 else best
            longer = self._with_new(best) if longer is best else longer
            if longer is best:
                break
            self._price(best := longer)
            # A prior that outweighs the noise would pay for twin rules that share one coefficient.
            if self._noise < best.noise / 2:
                best = attrs.evolve(best, noise=self._noise).refitted()
        return self._better(start, self._pruned(best))

    def _with_new(self, best: Sum) -> Sum:
        directions, longest = self._directions(best), self._lesson.problem.max_conditions
        growth = Growth(max_conditions=longest, exponents=SETTINGS.exponents, starts=SETTINGS.starts)
        for direction in directions:
            self._grow(best, direction, [()], growth)
        if (longer := self._with_best(best, best)) is best or not best.terms:
            self._grow(best, directions[0], self._lesson.next_seeds(), IN_PAIRS)
            longer = self._with_best(best, longer)
        return longer

    def _replaced(self, best: Sum, index: int) -> Sum:
        """With the best candidate in the place of one term, or with none, if that is better."""
        rest, coefficients = best.minus(index), best.coefficients[1 + index]
        direction = np.eye(len(coefficients))[np.abs(coefficients).argmax()]
        signs, longest = (1 if coefficients @ direction >= 0 else -1,), self._lesson.problem.max_conditions
        growth = Growth(max_conditions=longest, signs=signs, exponents=(0.5,), starts=SETTINGS.starts)
        self._grow(rest, direction, prefixes_of(best.terms[index].body), growth)
        return self._with_best(rest, self._better(best, rest), (best.terms[index], rest.value - best.value))

    def _with_best(self, base: Sum, to_beat: Sum, known: tuple[Term, float] | None = None) -> Sum:
        """`base` with the best term of the pool, or else `to_beat`. The pool keeps only its best.

        `known` is a term whose true gain on `base` has been found.
        """
        taken = {frozenset(term.body) for own in (base, to_beat) for term in own.terms}
        terms = [term for key, term in self._pool.items() if key not in taken]
        promises, slack = base.promises([*terms, known[0]] if known else terms), _SLACK
        if known:
            slack = min(slack, _SCALED_SLACK * known[1] / max(promises[-1], 1e-9 * self._penalty))
        promises = promises[: len(terms)] / self._penalty
        leaders = np.argsort((np.array([term.size for term in terms]) - promises).round(6), kind="stable")
        self._pool = {frozenset(terms[index].body): terms[index] for index in leaders[: SETTINGS.pool]}
        for index in leaders[:_TRIES]:
            hurdle = (self._net(base) - self._net(to_beat)) / self._penalty
            if slack * promises[index] - terms[index].size > hurdle:
                to_beat = self._better(to_beat, base.plus(terms[index]))
        return to_beat

    def _grow(self, base: Sum, direction: Floats, stems: Sequence[Body], growth: Growth) -> None:
        gains, curvatures = (own @ direction for own in base.slopes)
        training, ridge = self._lesson, self._noise / 2
        objective = Objective(
            gains, curvatures, training.weights, min_support=training.problem.min_support, ridge=ridge
        )
        self._offer(training.propose(objective, growth, stems))

    def _offer(self, bodies: Iterable[Body]) -> None:
        for body in bodies:
            if (key := frozenset(body)) not in self._pool and (term := term_of(self._lesson, body)):
                self._pool[key] = term

    def _directions(self, best: Sum) -> list[Floats]:
        """The totals that are fitted worst."""
        worst = np.argsort(-np.square(best.slopes[0]).sum(axis=0).round(6), kind="stable")
        return list(np.eye(len(worst))[worst[: _TRIES + 1]])
