"""Chooses the rules of a sum: adds the best one at a time, and then replaces each in turn by a better one."""

from collections import Counter
from collections.abc import Iterable, Sequence

import attrs
import numpy as np

from rulewright.models.rules import Body
from rulewright.search import Objective
from rulewright_engine.selection import TrainingSet
from rulewright_learners.growing import IN_PAIRS, Growth, prefixes_of
from rulewright_learners.scorecard.settings import SETTINGS
from rulewright_learners.scorecard.sums import FittedSum, Term

#: The bounds of a rule's coefficient for each `Constraints.direction`. A direction of None means that the rule breaks
#: the constraints whatever its sign, so no number lies within its bounds.
BOUNDS_BY_DIRECTION = {1: (0, np.inf), -1: (-np.inf, 0), 0: (-np.inf, np.inf), None: (np.inf, -np.inf)}
# Ranks are taken from values with so many decimals, so that rounding errors do not break ties.
_DECIMALS = 6


def make_terms(training: TrainingSet, bodies: Iterable[Body]) -> list[Term]:
    """Make a term of each body, unless no coefficient for it would keep to the constraints."""
    terms = []
    for body in bodies:
        direction = training.problem.constraints.direction(body)
        if direction is not None:
            bounds = BOUNDS_BY_DIRECTION[direction]
            terms.append(Term(body, training.grower.bits(body), training.rule_cost(body), *bounds))
    return terms


class SumSearch:
    """A local search for the sum of rules with the lowest loss, plus a penalty for each condition.

    Candidates are grown on the gradients of the present sum, as in boosting, and are kept in a pool.

    Parameters
    ----------
    training : TrainingSet
        The rows and their targets.
    pinned : sequence of Term
        The rules that every sum has.
    max_rules : int
        The most rules of the result, the pinned ones among them.
    """

    def __init__(self, training: TrainingSet, pinned: Sequence[Term], max_rules: int) -> None:
        self._training = training
        self._problem = training.problem
        self._out_of_time = training.problem.fitting.out_of_time
        self._max_rules = max_rules
        self._growth = Growth(
            max_conditions=self._problem.max_conditions,
            exponents=SETTINGS.coverage_exponents,
            starts=SETTINGS.n_starts,
        )
        # The candidates, by the set of their conditions.
        self._pool: dict[frozenset[object], Term] = {}
        self._start = FittedSum.fit(training.loss, training.targets, pinned, training.noise)
        if not training.has_soft_targets:
            self._start = self._start.refit(noise=self._measure_noise(self._start))
        self._update_penalty(self._start)

    def run(self) -> FittedSum:
        """Search, and give the best sum that was found."""
        self._add_to_pool(self._training.rules_from_labels)
        best = self._fill(self._start)
        if not (self._training.has_soft_targets or self._beats_chance(best)):
            return self._start
        for _ in range(SETTINGS.max_passes):
            before = best
            for term in before.terms:
                if not (term.pinned or self._out_of_time()):
                    best = self._replace(best, term.body)
            if self._out_of_time():
                break
            best = self._try_common_conditions(best)
            if self._penalized(best) > self._penalized(before) - self._penalty:
                break
            best = self._fill(best)
        return best

    # --- Comparing sums

    def _measure_noise(self, fitted: FittedSum) -> float:
        """Give the labels' noise around a sum. That around a teacher's estimates is known already."""
        if self._training.has_soft_targets:
            return self._training.noise
        return self._problem.noise(fitted.loss, fitted.targets, fitted.scores)

    def _update_penalty(self, best: FittedSum) -> None:
        """Set the noise and the penalty for a condition, both of which change as the fit improves."""
        self._noise = self._measure_noise(best)
        explained = self._start.objective - best.objective
        unexplained = self._noise * self._training.weights.sum() / 2
        # A nearly exact sum is worth finishing, so a condition need only gain a share of what is left.
        at_stake = np.clip(unexplained, SETTINGS.min_penalty_share * explained, explained)
        self._penalty = self._training.penalty(self._noise, at_stake)

    def _penalized(self, fitted: FittedSum) -> float:
        """Give what the search minimises."""
        return fitted.objective + self._penalty * sum(term.cost for term in fitted.terms)

    def _better(self, old: FittedSum, new: FittedSum) -> FittedSum:
        """Give the new sum if it is clearly better, and else the old one."""
        margin = SETTINGS.min_improvement * self._penalty
        return new if self._penalized(new) < self._penalized(old) - margin else old

    def _beats_chance(self, best: FittedSum) -> bool:
        """Tell whether the strongest few terms gain more than the luckiest of all possible rules would."""
        strongest = self._start
        chance_gain = 0.0
        for index in np.argsort(-best.term_gains()):
            term = best.terms[index]
            if not term.pinned:
                strongest = strongest.with_term(term)
                chance_gain += term.cost * self._training.log_n_conditions
                if self._start.objective - strongest.objective > chance_gain * self._measure_noise(strongest):
                    return True
        return False

    # --- Moves

    def _fill(self, start: FittedSum) -> FittedSum:
        """Add rules while that pays, up to a few too many, and then prune."""
        best = start
        while len(best.terms) < self._max_rules + SETTINGS.surplus_rules:
            if best.terms and self._out_of_time():
                break
            longer = best
            if len(best.terms) % SETTINGS.growth_period:
                longer = self._add_from_pool(best, best)
            if longer is best:
                longer = self._add_new_rule(best)
            if longer is best:
                break
            best = longer
            self._update_penalty(best)
            # A prior that outweighs the noise would pay for twin rules that share one coefficient.
            if self._noise < SETTINGS.noise_drop * best.noise:
                best = best.refit(noise=self._noise)
        return self._better(start, self._prune(best))

    def _prune(self, best: FittedSum) -> FittedSum:
        """Remove the weakest term, for as long as there are too many or that is better."""
        while best.learned:
            surpluses = best.term_gains() / self._penalty - [term.cost for term in best.terms]
            surpluses = surpluses[best.learned].round(_DECIMALS)
            within_limit = len(best.terms) <= self._max_rules
            if within_limit and surpluses.min() > SETTINGS.safe_surplus:
                break
            shorter = best.without_term(best.learned[surpluses.argmin()])
            if within_limit and self._penalized(shorter) > self._penalized(best):
                break
            best = shorter
        return best

    def _try_common_conditions(self, best: FittedSum) -> FittedSum:
        """Try the most common conditions as rules of their own. Together they may replace longer rules."""
        counts = Counter((condition,) for index in best.learned for condition in best.terms[index].body)
        present = [term.body for term in best.terms]
        bodies = [body for body, _ in counts.most_common() if body not in present]
        longer = best
        for term in make_terms(self._training, bodies[: SETTINGS.n_common_conditions]):
            longer = longer.with_term(term)
        return self._better(best, self._prune(longer))

    def _add_new_rule(self, best: FittedSum) -> FittedSum:
        """Grow candidates and add the best one if it pays. With many classes, grow for those fitted worst."""
        gradients, _ = best.row_derivatives
        misfits = np.square(gradients).sum(axis=0).round(_DECIMALS)
        worst_scores = np.argsort(-misfits, kind="stable")[: SETTINGS.n_classes_grown]
        for score_index in worst_scores:
            self._grow(best, score_index, [()], self._growth)
        longer = self._add_from_pool(best, best)
        if longer is best or not best.terms:
            # Perhaps two columns tell only together.
            self._grow(best, worst_scores[0], self._training.next_seeds(), IN_PAIRS)
            longer = self._add_from_pool(best, longer)
        return longer

    def _replace(self, best: FittedSum, body: Body) -> FittedSum:
        """Grow variants of a rule. Put the best candidate in its place, or nothing, if that is better."""
        index = [term.body for term in best.terms].index(body)
        others = best.without_term(index)
        coefficients = best.coefficients[1 + index]
        score_index = np.abs(coefficients).argmax()
        sign = 1 if coefficients[score_index] >= 0 else -1
        # At an exponent of 0.5, a rule's score follows its gain.
        growth = attrs.evolve(self._growth, signs=[sign], exponents=[0.5])
        self._grow(others, score_index, prefixes_of(body), growth)
        return self._add_from_pool(others, self._better(best, others))

    # --- The pool of candidates

    def _add_from_pool(self, base: FittedSum, to_beat: FittedSum) -> FittedSum:
        """Give `base` with the pool's best term if that beats `to_beat`, and else `to_beat`. This trims the pool."""
        present = {frozenset(term.body) for term in base.terms + to_beat.terms}
        candidates = [term for key, term in self._pool.items() if key not in present]
        gains = base.candidate_gains(candidates) / self._penalty
        shortfalls = [term.cost for term in candidates] - gains
        ranking = np.argsort(shortfalls.round(_DECIMALS), kind="stable")[: SETTINGS.pool_size]
        self._pool = {frozenset(candidates[index].body): candidates[index] for index in ranking}
        for index in ranking[: SETTINGS.n_refits]:
            hurdle = (self._penalized(base) - self._penalized(to_beat)) / self._penalty
            if SETTINGS.gain_slack * gains[index] - candidates[index].cost > hurdle:
                to_beat = self._better(to_beat, base.with_term(candidates[index]))
        return to_beat

    def _grow(self, base: FittedSum, score_index: np.intp, prefixes: Sequence[Body], growth: Growth) -> None:
        """Add to the pool the rules that grow from the prefixes, on the gradients of one score of `base`."""
        gradients, curvatures = base.row_derivatives
        objective = Objective(
            -gradients[:, score_index],
            curvatures[:, score_index],
            self._training.weights,
            min_support=self._problem.min_support,
            ridge=0,
        )
        self._add_to_pool(self._training.propose(objective, growth, prefixes))

    def _add_to_pool(self, bodies: Iterable[Body]) -> None:
        for term in make_terms(self._training, bodies):
            self._pool.setdefault(frozenset(term.body), term)
