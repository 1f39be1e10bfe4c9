"""The local search and its kernels, against the plain definitions."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from rulewright_learners.rule_list.choice import Goal
from rulewright_learners.rule_list.pool import Pool
from rulewright_learners.rule_list.selection import Selection
from rulewright_learners.rule_list.teacher import with_made_rows

from rulewright import RuleListClassifier
from rulewright.conditions import Threshold
from rulewright.data.frames import infer_table
from rulewright.data.repeats import Observations
from rulewright.estimator import Fitting
from rulewright.rules import Rule
from rulewright.runtime.threads import Threads
from rulewright.search import Examples
from rulewright_learners.growing import Grower
from rulewright_learners.rule_list.kernels import Terms


@given(st.integers(0, 10_000), st.sampled_from([None, 2]), st.sampled_from([2, 3, 10]), st.booleans())
def test_no_insertion_or_deletion_improves_the_selected_list(seed, max_rules, n_classes, by_likelihood):
    rng = np.random.default_rng(seed)
    table, weights = infer_table(rng.integers(0, 6, (70, 3))), rng.random(70) ** 2
    rows, prior = Examples(table, rng.integers(n_classes, size=70), n_classes), np.full(n_classes, 0.1)
    bodies = [
        tuple(
            {Threshold(f"x{rng.integers(3)}", rng.choice(["<=", ">"]), float(rng.integers(5))) for _ in "ab"}
        )
        for _ in range(10)
    ]

    def net(chosen):
        left, total = np.ones(70, dtype=bool), 0
        for body in [*chosen, ()]:
            decided = left & Rule(body, 0).covers(table)
            counts = np.bincount(rows.labels[decided], weights[decided], n_classes)
            total += (
                counts @ np.log((counts + prior) / (counts + prior).sum()) if by_likelihood else counts.max()
            )
            left &= ~decided
        return total - sum(0.2 + 0.1 * len(body) for body in chosen)

    fitting = Fitting(tuple(range(n_classes)))
    recipe = RuleListClassifier(max_rules=max_rules)._recipe(Observations(rows), fitting, Threads())
    terms = Terms(by_likelihood, prior.sum(), 0, 0.0, prior, np.ones(n_classes), 0.0)
    pool = Pool(table, Grower(rows, recipe.refiners))
    selection = Selection(pool, Goal(rows.labels.astype(np.uint32), weights, terms, 0.2, 0.1), recipe)
    selection.improve(pool.add(bodies))
    before = None
    while selection.now is not before:
        before = selection.now
        selection.exchange()
    chosen = selection.bodies()
    assert selection.now.net == pytest.approx(net(chosen))
    now = selection.now
    assert now.earned == pytest.approx(weights * now.scores()[now.positions, rows.labels])
    assert len(chosen) <= (max_rules or 99)
    for gone in range(len(chosen)):
        rest = chosen[:gone] + chosen[gone + 1 :]
        others = [rest, *([*rest[:i], body, *rest[i:]] for body in bodies for i in range(len(chosen)))]
        assert max(map(net, others)) <= selection.now.net + 1e-6


def test_made_rows_are_new_and_labelled_by_the_concept():
    rng = np.random.default_rng(0)
    frame = {"x": rng.random(300), "kind": rng.choice(list("abc"), 300), "noise": rng.random(300)}
    frame["x"][:30] = np.nan

    def concept(table):
        return ((table.column("x") > 0.5) & (table.column("kind") != 1)).astype(int)

    table = infer_table(frame)
    rows = with_made_rows(Examples(table, concept(table), 2), np.ones(2), 1, rng)
    made = rows.take(np.arange(300, len(rows)))
    assert len(np.unique(np.nan_to_num(made.table.values), axis=0)) > 1500
    assert np.average(made.labels == concept(made.table), weights=made.weights) > 0.95
