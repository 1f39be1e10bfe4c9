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
from rulewright_learners.rule_list.kernels import Rating
from rulewright_learners.rule_list.state import RowTargets, SearchState


@given(st.integers(0, 10_000), st.sampled_from([2, 3, 10]), st.booleans())
def test_a_rules_best_position_equals_a_naive_search(seed, n_classes, by_likelihood):
    rng = np.random.default_rng(seed)
    given_rows = Examples(
        infer_table(rng.random((70, 3)) * 6), np.arange(70) % n_classes, n_classes, 1 + rng.random(70)
    )
    problem = RuleListClassifier()._build_problem(given_rows, Fitting(tuple(range(n_classes))))
    real = problem.sample
    rows = RowTargets(TrainingSet.of(problem, real), np.ones(n_classes))
    prior = 2 * real.class_totals() / real.total_weight
    bodies = [
        tuple(
            {
                Threshold(f"x{rng.integers(3)}", rng.choice(["<=", ">"]), float(rng.integers(1, 6)))
                for _ in "ab"
            }
        )
        for _ in range(9)
    ]

    def value(chosen):
        left, total = np.ones(70, dtype=bool), 0
        for body in [*chosen, ()]:
            decided = left & Rule(body).covers(real.table)
            counts = np.bincount(real.labels[decided], real.weights[decided], n_classes)
            shares = (counts + prior) / (counts + prior).sum()
            total += counts @ np.log(shares) if by_likelihood else counts.max()
            left &= ~decided
        return total

    chosen, others = bodies[:3], bodies[3:]
    state = SearchState(rows, Rating(by_likelihood, prior, prior.sum()), [])
    for position, body in enumerate(chosen):
        state = state.with_rule(body, position, direction=0.0)
    assert state.value == pytest.approx(value(chosen), abs=1e-6)
    for body, (gain, *_) in zip(others, state.best_positions(others), strict=True):
        best = max(value([*chosen[:at], body, *chosen[at:]]) for at in range(4))
        assert max(gain, 0) == pytest.approx(max(best - value(chosen), 0), abs=1e-6)
