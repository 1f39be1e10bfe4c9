import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rulewright import CoveringClassifier
from rulewright.components import build
from rulewright.conditions import without_redundant
from rulewright.models import Rule
from rulewright_searchers import RandomRule
from support import loans, random_space


@given(st.integers(0, 10_000), st.integers(1, 3))
def test_the_rule_keeps_its_limits_and_has_true_counts(seed, length):
    space, start = random_space(seed)
    searcher, heuristic = RandomRule(max_conditions=length, min_coverage=3), build("heuristic", "laplace")
    rule = searcher(start, space, heuristic, np.random.default_rng(seed))
    covered = space.examples.labels[Rule(rule.conditions, 1).covers(space.examples.table)]
    assert (rule.p, rule.n) == (covered.sum(), len(covered) - covered.sum())
    assert len(without_redundant(rule.conditions)) <= length and len(covered) >= 3
    assert (rule.p + 1) / (len(covered) + 2) >= (start.p + 1) / (start.p + start.n + 2)


def test_without_chance_it_finds_the_best_condition():
    space, start = random_space(3)
    heuristic, searcher = build("heuristic", "wra"), RandomRule(share=1, random_start=0, max_conditions=1)
    rule = searcher(start, space, heuristic, np.random.default_rng(0))
    offer = space.candidates(start)
    found = heuristic(np.array([rule.p]), np.array([rule.n]), start.p, start.n)
    assert found[0] == heuristic(offer.p, offer.n, start.p, start.n).max()


def test_the_seed_selects_the_rules():
    X, y = loans()
    texts = [
        str(CoveringClassifier(searcher="random_rule", random_state=seed).fit(X, y)) for seed in (0, 0, 1)
    ]
    assert texts[0] == texts[1] != texts[2]


@pytest.mark.parametrize("heuristic", ["precision", "correlation", "wra", "m_estimate", "foil_gain"])
def test_covering_learns_with_it(heuristic):
    model = CoveringClassifier(heuristic, "random_rule").fit(*loans())
    assert model.score(*loans(seed=1)) > 0.8
