"""Local search for the list that has the highest value, less a penalty for each condition."""

import math

import attrs
import numpy as np

from rulewright.data import Floats
from rulewright.models.rules import Body
from rulewright.search import Objective
from rulewright_engine.bits import packed
from rulewright_engine.selection import TrainingSet, case_weights
from rulewright_engine.selection.thresholds import polish_thresholds
from rulewright_learners.growing import IN_PAIRS, prefixes_of
from rulewright_learners.rule_list.kernels import Rating
from rulewright_learners.rule_list.settings import SETTINGS
from rulewright_learners.rule_list.state import RowTargets, SearchState

#: Candidates from the best down, each with its net gain, its best position and its direction.
Ranking = list[tuple[Body, Floats]]


class ListSearch:
    """Inserts, replaces and deletes rules for as long as that gains more than their penalty.

    Parameters
    ----------
    training : TrainingSet
        The rows, and the source of candidate rules.
    for_risks : bool
        Whether a list's value is the log-likelihood of its risks. If not, it is the weight of the right labels.
    class_weights : ndarray of shape (n_classes,)
        What a right label of each class is worth. Risks do not depend on it.
    penalty_factor : float
        A factor on the penalty. It is the user's `rule_cost`.
    max_rules : int
        The most rules to learn.
    """

    def __init__(
        self,
        training: TrainingSet,
        for_risks: bool,
        class_weights: Floats,
        penalty_factor: float,
        max_rules: int,
    ) -> None:
        self._training = training
        self._problem = problem = training.problem
        self._for_risks = for_risks
        self._n_classes = len(class_weights)
        self._class_weights = np.ones(self._n_classes) if for_risks else class_weights
        self._penalty_factor = penalty_factor
        self._max_rules = max_rules
        self._out_of_time = problem.fitting.out_of_time
        #: The best candidates so far, by the set of their conditions.
        self._pool: dict[object, Body] = {}
        self._pool_size = min(SETTINGS.pool_size, SETTINGS.max_pool_ratings // self._n_classes)

        n_soft_classes = SETTINGS.classes_per_row_for_risks if for_risks else SETTINGS.classes_per_row
        self._rows = RowTargets(training, self._class_weights, n_soft_classes)
        totals = problem.sample.class_totals()
        prior = SETTINGS.prior_rows * (totals / totals.sum() + 1e-9)
        # Sums of weights have rounding errors, so the least support gets some slack.
        self._min_support = max(problem.min_support * (1 - 1e-9), 1e-9)
        min_weight = max(self._min_support * self._class_weights.min(), 1e-9)
        rating = Rating(for_risks, prior, prior.sum(), min_weight)
        self._state = SearchState(self._rows, rating, [])
        self._value_without_rules = self._state.value
        self._noise = self._noise_of(
            case_weights(problem.sample) * self._class_weights[problem.sample.labels]
        )
        self._update_penalty()

    def run(self) -> list[Body]:
        """Search, and give the learned rules in their order."""
        self._insert(list(self._training.rules_from_labels), self._room())
        for _ in range(SETTINGS.max_passes):
            before = self._state
            self._extend()
            self._prune()
            for body in self._state.bodies:
                if not self._out_of_time():
                    self._replace(self._state.bodies.index(body))
            if self._net_value(self._state) < self._net_value(before) + self._penalty:
                break
        if not self._training.has_soft_targets and not self._beats_chance():
            return []
        self._polish_thresholds()
        self._drop_unsupported_rules()
        return self._state.bodies

    # --- The objective

    def _net_value(self, state: SearchState) -> float:
        return state.value - self._penalty * state.cost

    def _noise_of(self, weights: Floats) -> float:
        """Give the factor by which chance gains rise because rows have these weights, and come in groups."""
        return float(weights @ weights / max(weights.sum(), 1e-300)) * self._problem.dependence

    def _update_penalty(self) -> None:
        """Set the penalty for a condition, which depends on how good the list is so far."""
        state = self._state
        if self._for_risks:
            discount = min(1, SETTINGS.short_list_rows / len(self._problem.sample))
            factor = SETTINGS.gain_share_factor * discount**SETTINGS.gain_share_decay
            penalty = self._training.penalty(self._noise, factor * (state.value - self._value_without_rules))
            penalty *= math.sqrt(max(self._n_classes - 1, 1))
        else:
            # The errors that are left are noise, and chance gains grow with their square root.
            errors = (self._rows.totals.sum() - state.value) / self._noise / self._n_classes
            penalty = SETTINGS.label_penalty * self._noise
            penalty *= math.sqrt(max(1, errors / SETTINGS.errors_per_class))
            if not self._training.has_soft_targets:
                penalty *= SETTINGS.hard_label_factor
        self._penalty = self._penalty_factor * penalty

        if self._for_risks and self._n_classes == 2:
            rating = state.rating._replace(contrary_penalty=SETTINGS.contrary_penalty * self._penalty)
            self._state = SearchState(self._rows, rating, state.rules)

    def _accept(self, state: SearchState, min_gain: float = 1e-6) -> bool:
        """Move to this list if it gains at least `min_gain` penalties and keeps to the constraints. Tell if so."""
        constraints = self._problem.constraints
        if self._net_value(state) < self._net_value(self._state) + min_gain * self._penalty:
            return False
        if constraints and not constraints.holds_in_list(
            state.bodies, state.shares[:, self._problem.positive].tolist()
        ):
            return False
        self._state = state
        return True

    # --- Inserting rules

    def _extend(self) -> None:
        """Grow and insert new rules until none pays. The first is sought even if the time is up."""
        while self._room() > 0:
            before = self._state
            if before.rules and self._out_of_time():
                break
            for label in self._target_classes():
                self._insert(self._grow(label), self._max_insertions())
                if self._out_of_time():
                    break
            if self._state is before:  # some columns tell something only together
                self._insert(self._grow(self._target_classes()[0], self._training.next_seeds()), 1)
            if self._state is before:
                break
            self._update_penalty()

    def _max_insertions(self) -> int:
        """Give how many rules may be inserted before new candidates are grown. A long list allows more."""
        share_of_length = int(SETTINGS.insertion_share * len(self._state.rules))
        return max(SETTINGS.insertions_per_growth, share_of_length)

    def _room(self) -> int:
        """Give how many more rules the list may take before it is pruned."""
        return self._max_rules + SETTINGS.surplus_rules - len(self._state.rules)

    def _target_classes(self) -> list[int]:
        """List the classes for which rules are grown. The rarest come first, so that their names do not matter."""
        if self._for_risks and self._problem.positive is not None:
            return [self._problem.positive]
        totals = self._state.counts.sum(axis=0)
        rarest_first = np.argsort(totals, kind="stable").tolist()
        return [label for label in rarest_first if totals[label] > 0] or [0]

    def _grow(self, label: int, seeds: list[Body] | None = None) -> list[Body]:
        """Grow candidates for one class, for the top and the end of the list. From seeds, only for the top."""
        state = self._state
        training = self._training
        positive = self._problem.positive
        sign = 1 if positive in (None, label) else -1
        gains = self._rows.of_class(label)
        if self._for_risks:
            gains -= self._rows.totals * state.shares[:, label].take(state.positions)
            objective = Objective(
                sign * gains, self._rows.totals, training.weights, min_support=self._problem.min_support
            )
        else:
            gains -= state.row_values(self._rows)
            if np.maximum(gains, 0).sum() < self._penalty * (1 + training.rule_cost(())):
                return []  # not even a perfect rule of one condition would pay
            objective = Objective(sign * gains, np.abs(gains), training.weights)
        signs = (1, -1) if self._for_risks and positive is not None else (sign,)

        if seeds is not None:
            growth = attrs.evolve(IN_PAIRS, signs=signs)
            # Pairs are enough only while a search on the teacher's soft targets is yet to come.
            if training.has_soft_targets or not self._problem.has_teacher:
                growth = attrs.evolve(growth, max_conditions=SETTINGS.new_rules.max_conditions)
            return training.propose(objective, growth, seeds)
        growth = attrs.evolve(SETTINGS.new_rules, signs=signs)
        candidates = []
        for position in sorted({0, len(state.rules)}):
            candidates += training.propose(objective, growth, within=packed(state.positions >= position))
        return candidates

    def _insert(self, candidates: list[Body], max_insertions: int) -> None:
        """Add candidates to the pool, and then insert the pool's best one after another, while they gain."""
        self._pool |= {frozenset(body): body for body in candidates}
        bodies = list(self._pool.values())
        for step in range(min(max_insertions, self._room())):
            ranking = self._rank(self._state, bodies)
            if step == 0:
                self._pool = {frozenset(body): body for body, _ in ranking[: self._pool_size]}
            if not self._accept_best(self._state, ranking):
                break
            bodies = [body for body, (gain, *_) in ranking[1 : SETTINGS.pool_size] if gain > 0]

    def _rank(self, base: SearchState, bodies: list[Body]) -> Ranking:
        """Rank candidates by what each would add to the list `base`, less its penalty."""
        results = base.best_positions(bodies)
        results[:, 0] -= self._penalty * np.array([self._training.rule_cost(body) for body in bodies])
        order = np.argsort(-results[:, 0].round(9), kind="stable")
        return [(bodies[index], results[index]) for index in order]

    def _accept_best(self, base: SearchState, ranking: Ranking) -> bool:
        """Move to `base` with the best candidate that the constraints allow, if that is better. Tell if so."""
        hurdle = self._net_value(self._state) - self._net_value(base)
        n_tries = SETTINGS.pool_size if self._problem.constraints else 1
        return any(
            gain > hurdle and self._accept(base.with_rule(body, int(position), direction))
            for body, (gain, position, direction) in ranking[:n_tries]
        )

    # --- Deleting and replacing rules

    def _prune(self) -> None:
        """Delete the rules that are missed least, until the list keeps to `max_rules`."""
        while len(self._state.rules) > self._max_rules:
            sizes = self._state.counts[:-1].max(axis=1)
            smallest = np.argsort(sizes, kind="stable")[: SETTINGS.pruning_candidates]
            shorter_lists = map(self._state.without_rule, sorted(smallest.tolist()))
            self._state = max(shorter_lists, key=self._net_value)

    def _replace(self, position: int) -> None:
        """Delete a rule if it does not pay, and put the best of its variants in its stead if that is better."""
        state = self._state
        rest = state.without_rule(position)
        gains = state.row_gains(position, rest)
        positive = self._problem.positive
        raises_risk = positive is None or state.shares[position, positive] >= state.shares[-1, positive]
        sign = 1 if raises_risk else -1
        objective = Objective(sign * gains, np.abs(gains), centred=False)
        growth = attrs.evolve(SETTINGS.variants, signs=(sign,))
        variants = self._training.propose(objective, growth, prefixes_of(state.bodies[position]))
        self._accept(rest, min_gain=0)
        self._accept_best(rest, self._rank(rest, variants))

    # --- Finishing

    def _beats_chance(self) -> bool:
        """Tell whether the list raises the likelihood by more than the luckiest rules of its size would."""
        training = self._training
        rows = RowTargets(training, np.ones(self._n_classes))
        rating = self._state.rating._replace(by_likelihood=True, contrary_penalty=0.0)
        gain = SearchState(rows, rating, self._state.rules).value - SearchState(rows, rating, []).value
        n_conditions = sum(map(training.grower.complexity, self._state.bodies))
        return gain > n_conditions * training.log_n_conditions * self._noise_of(rows.totals)

    def _polish_thresholds(self) -> None:
        """Move thresholds from the edges of bins to short decimals. Each move changes what the next rule gains."""
        table = self._training.examples.table
        tolerance = SETTINGS.rounding_tolerance * self._penalty
        for position, rule in enumerate(self._state.rules):
            if self._out_of_time():
                break
            rest = self._state.without_rule(position)
            gains = self._state.row_gains(position, rest)
            body = polish_thresholds(rule.body, table, gains, tolerance, self._problem.constraints.cut_points)
            if body != rule.body:
                polished = rest.with_rule(body, position, rule.direction)
                self._accept(polished, min_gain=-SETTINGS.rounding_tolerance * len(rule.body))

    def _drop_unsupported_rules(self) -> None:
        """Delete the rules that too few real rows reach, and those of the teacher that the labels contradict."""
        real = RowTargets(self._training, self._class_weights)
        weights = real.totals / self._class_weights[real.labels[:, 0]]
        position = 0
        while position < len(self._state.rules):
            state = self._state
            is_supported = weights[state.positions == position].sum() >= self._min_support
            if is_supported and self._training.has_soft_targets:
                # All rows count, since without this rule a later one may change its label.
                gains = state.row_values(real) - state.without_rule(position).row_values(real)
                is_supported = gains.sum() > 0
            if is_supported:
                position += 1
            else:
                self._state = state.without_rule(position)
