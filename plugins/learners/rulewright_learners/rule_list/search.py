"""Local search for the list that has the highest value, less a penalty for each condition."""

import math
from collections.abc import Callable
from functools import partial

import attrs
import numpy as np

from rulewright.models.rules import Body
from rulewright.search import Objective
from rulewright_engine.bits import packed
from rulewright_engine.selection.thresholds import polish_thresholds
from rulewright_learners.growing import IN_PAIRS, prefixes_of
from rulewright_learners.rule_list.criteria import Criterion
from rulewright_learners.rule_list.gaps import with_gaps_apart
from rulewright_learners.rule_list.kernels import ACCURACY, LIKELIHOOD
from rulewright_learners.rule_list.rows import RowTargets
from rulewright_learners.rule_list.settings import SETTINGS
from rulewright_learners.rule_list.simplifying import Simplifier
from rulewright_learners.rule_list.state import ListedRule, SearchState

#: Candidates from the best down, each with its net gain, its best position and its direction.
Ranking = list[tuple[ListedRule, list[float]]]


class ListSearch:
    """Inserts, replaces and deletes rules for as long as that gains more than their penalty.

    Parameters
    ----------
    criterion : Criterion
        The rows, and what a list earns on them.
    penalty_factor : float
        A factor on the penalty. It is the user's `rule_cost`.
    max_rules : int or None
        The most rules, the pinned ones among them.
    """

    def __init__(self, criterion: Criterion, penalty_factor: float, max_rules: int | None) -> None:
        self._criterion = criterion
        self._training = criterion.training
        self._problem = problem = criterion.training.problem
        self._penalty_factor = penalty_factor
        self._max_rules = criterion.n_classes + SETTINGS.max_extra_rules
        if max_rules:
            self._max_rules = max_rules - len(problem.fitting.pinned)
        self._out_of_time = problem.fitting.out_of_time
        #: The best candidates so far, by the set of their conditions.
        self._pool: dict[object, ListedRule] = {}
        self._pool_size = min(SETTINGS.pool_size, SETTINGS.max_pool_ratings // criterion.n_classes)
        #: The rules and classes that have been tried, each with figures of the rows that it was tried on.
        self._tried: set[object] = set()
        self._state = SearchState(criterion.rows, criterion.rating)
        self._value_without_rules = self._state.value
        self._update_penalty()

    def run(self) -> list[Body]:
        """Search, and give the learned rules in their order."""
        self._insert(list(self._training.rules_from_labels), self._room())
        for pass_index in range(SETTINGS.max_passes):
            before = self._state
            self._extend(tries_seeds=pass_index == 0)
            self._prune()
            self._for_each_rule(self._replace)
            gain = self._net_value(self._state) - self._net_value(before)
            total_gain = self._state.value - self._value_without_rules
            if gain < max(self._penalty, SETTINGS.min_pass_gain * total_gain):
                break
        if not self._training.has_soft_targets and not self._beats_chance():
            return []
        tolerance = max(self._penalty, self._criterion.chance_gain(self._state))
        simplifier = Simplifier(self._training, self._state.bodies, tolerance)
        self._for_each_rule(partial(self._tidy, simplifier))
        self._drop_unsupported_rules()
        return self._state.bodies

    def _for_each_rule(self, step: Callable[[int], None]) -> None:
        """Call a step with the position of each rule in turn. A step may move or delete any rule."""
        for rule in self._state.rules:
            positions = [index for index, other in enumerate(self._state.rules) if other is rule]
            if positions and not self._out_of_time():
                step(positions[0])

    def _is_new(self, subject: object, *figures: float) -> bool:
        """Note a try, and tell whether it is the first of its kind. Most moves change few of a long list's rows."""
        attempt = (subject, *np.round(figures, 6))
        is_new = attempt not in self._tried
        self._tried.add(attempt)
        return is_new

    # --- The objective

    def _net_value(self, state: SearchState) -> float:
        return state.value - self._penalty * state.cost

    def _update_penalty(self) -> None:
        """Set the penalty for a condition, which depends on how good and how long the list is so far."""
        state = self._state
        criterion = self._criterion
        self._penalty = self._penalty_factor * criterion.penalty(
            state, state.value - self._value_without_rules
        )
        if criterion.n_classes == 2 and not criterion.falls:
            rating = state.rating._replace(contrary_penalty=SETTINGS.contrary_penalty * self._penalty)
            self._state = SearchState(state.rows, rating, state.order)

    def _accept(self, state: SearchState, min_gain: float = 1e-6) -> bool:
        """Move to this list if it gains at least `min_gain` penalties and is allowed. Tell if so."""
        state = state.in_order()
        gain = self._net_value(state) - self._net_value(self._state)
        if gain < min_gain * self._penalty or not self._criterion.allows(state):
            return False
        self._state = state
        return True

    # --- Inserting rules

    def _extend(self, tries_seeds: bool) -> None:
        """Grow and insert new rules until none pays. The first is sought even if the time is up."""
        labels = self._criterion.target_classes()
        while self._room() > 0:
            before = self._state
            if before.rules and self._out_of_time():
                break
            for label in labels:
                if bodies := self._grow(label):
                    self._insert(bodies, self._max_insertions())
                if self._out_of_time():
                    break
            if self._state is before and tries_seeds:
                self._insert(self._grow_from_seeds(labels[0]), 1)
            if self._state is before:
                break
            self._update_penalty()

    def _max_insertions(self) -> int:
        """Give how many rules may be inserted before new candidates are grown. A long list allows more."""
        return max(1, int(SETTINGS.insertion_share * len(self._state.rules)))

    def _room(self) -> int:
        """Give how many more rules the list may take before it is pruned."""
        return self._max_rules + SETTINGS.surplus_rules - len(self._state.rules)

    def _grow(self, label: int) -> list[Body]:
        """Grow candidates for one class: for the top and the end of the list, and of a falling one for the middle."""
        state = self._state
        objective, growth = self._criterion.aim(state, label)
        if state.rating.measure == ACCURACY:
            perfect_gain = np.maximum(growth.signs[0] * objective.gains, 0).sum()
            least_cost = 1 + self._criterion.rule_cost(())
            if perfect_gain < self._penalty * least_cost:
                return []
            undecided_weight = state.rule_weights[-1]
            if not self._is_new(label, perfect_gain, undecided_weight):
                return []
        if len(state.rules) > SETTINGS.long_list:
            growth = attrs.evolve(growth, starts=1)
        depths = SETTINGS.falling_depths if self._criterion.falls else (0, 1)
        bodies = []
        for position in sorted({round(depth * len(state.rules)) for depth in depths}):
            bodies += self._training.propose(objective, growth, within=packed(state.positions >= position))
        return bodies

    def _grow_from_seeds(self, label: int) -> list[Body]:
        """Grow candidates from conditions that were chosen without the target. Some columns tell only together."""
        objective, growth = self._criterion.aim(self._state, label)
        # Pairs are enough only while a search on the teacher's soft targets is yet to come.
        is_last_search = self._training.has_soft_targets or not self._problem.has_teacher
        length = SETTINGS.max_seeded_conditions if is_last_search else IN_PAIRS.max_conditions
        growth = attrs.evolve(IN_PAIRS, signs=growth.signs, max_conditions=length)
        return self._training.propose(objective, growth, self._training.next_seeds())

    def _candidate(self, body: Body, direction: float = 0.0) -> ListedRule:
        return ListedRule(body, self._training.grower.bits(body), self._criterion.rule_cost(body), direction)

    def _candidates(self, bodies: list[Body]) -> list[ListedRule]:
        """Make candidates of some bodies. One that joins gaps to a range may be refused, so its parts come too."""
        return [self._candidate(variant) for body in bodies for variant in with_gaps_apart(body)]

    def _insert(self, bodies: list[Body], max_insertions: int) -> None:
        """Add candidates to the pool, and then insert the pool's best one after another, while they gain."""
        self._pool |= {frozenset(rule.body): rule for rule in self._candidates(bodies)}
        candidates = list(self._pool.values())
        for step in range(min(max_insertions, self._room())):
            ranking = self._rank(self._state, candidates)
            if step == 0:
                self._pool = {frozenset(rule.body): rule for rule, _ in ranking[: self._pool_size]}
            if not self._accept_best(self._state, ranking):
                break
            candidates = [rule for rule, (gain, *_) in ranking[1 : SETTINGS.pool_size] if gain > 0]

    def _rank(self, base: SearchState, candidates: list[ListedRule]) -> Ranking:
        """Rank candidates by what each would add to the list `base`, less its penalty."""
        results = base.best_positions(candidates)
        results[:, 0] -= self._penalty * np.array([candidate.cost for candidate in candidates])
        order = np.argsort(-results[:, 0].round(9), kind="stable")
        return [
            (candidates[index], result) for index, result in zip(order, results[order].tolist(), strict=True)
        ]

    def _accept_best(self, base: SearchState, ranking: Ranking) -> bool:
        """Move to `base` with the best candidate that is allowed, if that is better. Tell if so."""
        hurdle = self._net_value(self._state) - self._net_value(base) + 1e-6 * self._penalty
        return any(
            gain > hurdle and self._accept(base.with_rule(rule._replace(direction=direction), int(position)))
            for rule, (gain, position, direction) in ranking
        )

    # --- Deleting and replacing rules

    def _prune(self) -> None:
        """Delete the rules that are missed least, until the list keeps to `max_rules`."""
        while len(self._state.rules) > self._max_rules:
            smallest = np.argsort(self._state.rule_weights[:-1], kind="stable")[: SETTINGS.pruning_candidates]
            shorter_lists = (
                self._state.without_rule(position).in_order() for position in sorted(smallest.tolist())
            )
            self._state = max(shorter_lists, key=self._net_value)

    def _replace(self, position: int) -> None:
        """Delete a rule if it does not pay, and put the best of its variants in its stead if that is better."""
        state = self._state
        body = state.rules[position].body
        if not self._is_new(body, state.rule_values[position]):
            return
        rest = state.without_rule(position)
        gains = state.row_gains(position, rest)
        raises_risk = self._criterion.positive is None or state.risks[position] >= state.risks[-1]
        sign = 1 if raises_risk else -1
        objective = Objective(sign * gains, np.abs(gains), centred=False)
        growth = attrs.evolve(SETTINGS.variants, signs=(sign,))
        variants = self._training.propose(objective, growth, prefixes_of(body))
        self._accept(rest, min_gain=0)
        self._accept_best(rest, self._rank(rest, self._candidates(variants)))

    # --- Finishing

    def _beats_chance(self) -> bool:
        """Tell whether the list raises the likelihood by more than the luckiest rules of its size would."""
        state = self._state
        training = self._training
        rows = RowTargets(training, np.ones(self._criterion.n_classes))
        rating = self._criterion.rating
        if rating.measure == ACCURACY:
            rating = rating._replace(measure=LIKELIHOOD)
        gain = SearchState(rows, rating, state.order).value - SearchState(rows, rating).value
        n_conditions = sum(map(training.grower.complexity, state.bodies))
        return gain > n_conditions * training.log_n_conditions * self._criterion.noise(state, rows)

    def _tidy(self, simplifier: Simplifier, position: int) -> None:
        """Give a rule plainer conditions and rounder thresholds, where that loses next to nothing."""
        state = self._state
        rule = state.rules[position]
        rest = state.without_rule(position)
        gains = state.row_gains(position, rest)
        reaching = (state.positions >= position) & (state.rows.totals > 0)
        plain = simplifier.simplified(rule.body, reaching, gains)
        if plain != rule.body:
            # The simplifier has judged by the real rows, so what the synthetic ones lose does not count.
            self._accept(rest.with_rule(self._candidate(plain, rule.direction), position), -math.inf)
        tolerance = SETTINGS.rounding_tolerance * self._penalty
        cut_points = self._problem.constraints.cut_points
        rounded = polish_thresholds(plain, self._training.examples.table, gains, tolerance, cut_points)
        if rounded != plain:
            polished = rest.with_rule(self._candidate(rounded, rule.direction), position)
            self._accept(polished, -SETTINGS.rounding_tolerance * len(plain))

    def _drop_unsupported_rules(self) -> None:
        """Delete the rules that the real rows do not bear out.

        The others stay as they are, even if one now rises a little: restoring the order could delete good rules.
        """
        position = 0
        while position < len(self._state.rules):
            if self._criterion.is_supported(self._state, position):
                position += 1
            else:
                self._state = self._state.without_rule(position)
