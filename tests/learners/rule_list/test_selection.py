"""The list's kernels, against the plain definitions."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rulewright import RuleListClassifier
from rulewright.conditions import Threshold
from rulewright.data.frames import infer_table
from rulewright.estimator import Fitting
from rulewright.rules import Rule
from rulewright.search import Examples
from rulewright_engine.selection import TrainingSet
from rulewright_learners.rule_list.kernels import ACCURACY, LIKELIHOOD, SQUARED_ERROR, Rating
from rulewright_learners.rule_list.rows import RowTargets
from rulewright_learners.rule_list.state import ListedRule, SearchState

N_ROWS = 70


class Case:
    """Random rows and rules, and the value of a list of those rules as its definition has it."""

    def __init__(self, seed, n_classes, measure, **rating):
        rng = np.random.default_rng(seed)
        table = infer_table(rng.random((N_ROWS, 3)) * 6)
        examples = Examples(table, np.arange(N_ROWS) % n_classes, n_classes, 1 + rng.random(N_ROWS))
        problem = RuleListClassifier()._build_problem(examples, Fitting(tuple(range(n_classes))))
        self.real = problem.sample
        training = TrainingSet.of(problem, self.real)
        prior = 2 * self.real.class_totals() / self.real.total_weight
        self.rating = Rating(measure, prior, prior.sum(), min_weight=1e-6, **rating)
        self.empty = SearchState(RowTargets(training, np.ones(n_classes)), self.rating)

        def condition():
            return Threshold(f"x{rng.integers(3)}", rng.choice(["<=", ">"]), float(rng.integers(1, 6)))

        bodies = [(condition(), condition()) for _ in range(9)]
        self.rules = [ListedRule(body, training.grower.bits(body), 1.0) for body in bodies]

    def state(self, rules):
        state = self.empty
        for rule in reversed(rules):
            state = state.with_rule(rule, 0)
        return state

    def counts(self, rules):
        real = self.real
        left = np.ones(N_ROWS, dtype=bool)
        counts = []
        for body in [*(rule.body for rule in rules), ()]:
            decided = left & Rule(body).covers(real.table)
            counts.append(np.bincount(real.labels[decided], real.weights[decided], real.n_classes))
            left &= ~decided
        return np.array(counts, dtype=float)

    def shares(self, counts):
        smoothed = counts + self.rating.prior
        return smoothed / smoothed.sum(axis=1, keepdims=True)

    def value(self, rules):
        counts = self.counts(rules)
        if self.rating.measure == ACCURACY:
            return counts.max(axis=1).sum()
        shares = self.shares(counts)
        units = np.log(shares) if self.rating.measure == LIKELIHOOD else -((1 - shares) ** 2) / 2
        positions = np.arange(len(counts))
        is_above = np.sign(positions - positions[:, None])
        pairs = counts[:, self.rating.positive] @ is_above @ counts[:, 1 - self.rating.positive]
        return (counts * units).sum() + self.rating.pair_value * pairs

    def falls(self, rules):
        counts = self.counts(rules)
        risks = self.shares(counts)[counts.sum(axis=1) > 0, self.rating.positive]
        return bool(np.all(np.diff(risks) <= 1e-12))


@given(
    st.integers(0, 10_000),
    st.sampled_from([2, 3, 10]),
    st.sampled_from([ACCURACY, LIKELIHOOD, SQUARED_ERROR]),
)
def test_a_rules_best_position_equals_a_naive_search(seed, n_classes, measure):
    case = Case(seed, n_classes, measure)
    listed, others = case.rules[:3], case.rules[3:]
    state = case.state(listed)
    assert state.value == pytest.approx(case.value(listed), abs=1e-6)
    assert state.without_rule(1).value == pytest.approx(case.value(listed[::2]), abs=1e-6)
    for rule, (gain, *_) in zip(others, state.best_positions(others), strict=True):
        lists = ([*listed[:at], rule, *listed[at:]] for at in range(4))
        best = max(map(case.value, lists))
        assert max(gain, 0) == pytest.approx(max(best - state.value, 0), abs=1e-6)


@given(st.integers(0, 10_000), st.sampled_from([0, 1]))
def test_a_falling_list_is_rated_as_defined_and_misses_no_place_where_it_still_falls(seed, positive):
    case = Case(seed, 2, LIKELIHOOD, positive=positive, falls=True, pair_value=0.01)
    state = case.state(case.rules[:4]).in_order()
    listed, others = state.rules, case.rules[4:]
    assert case.falls(listed)
    assert state.value == pytest.approx(case.value(listed), abs=1e-6)
    for rule, (gain, position, _) in zip(others, state.best_positions(others), strict=True):
        lists = [[*listed[:at], rule, *listed[at:]] for at in range(len(listed) + 1)]
        if gain > -np.inf:
            assert gain == pytest.approx(case.value(lists[int(position)]) - state.value, abs=1e-6)
        for at, rules in enumerate(lists):
            if case.falls(rules) and case.counts(rules)[at].any():
                assert gain >= case.value(rules) - state.value - 1e-6
