import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import power_divergence

import oracle
from rulewright import CoveringClassifier, RulewrightError
from rulewright.components import build, build_all
from rulewright.conditions import without_redundant
from rulewright.data.frames import infer_table
from rulewright.search import Examples, SearchSpace
from rulewright_searchers import Beam, BestRule, LastRule
from rulewright_searchers.beam import likelihood_ratio
from support import random_space

seeds = st.integers(0, 10_000)
ABSOLUTE = [
    *("precision", "laplace", "accuracy", "wra", "correlation", "m_estimate", "generalized_m", "cost"),
    *("relative_cost", "f_measure", "kloesgen", "entropy"),
]


@pytest.mark.parametrize("name", ABSOLUTE)
def test_best_rule_equals_the_naive_search(name):
    heuristic = build("heuristic", name)
    for seed in range(16):
        space, start = random_space(seed, weighted=seed % 2)
        min_coverage = 4 * (seed % 4 == 0)
        rule = BestRule(min_coverage=min_coverage)(start, space, heuristic, np.random.default_rng(seed))
        naive = oracle.greedy_top_down(space.examples, heuristic, np.random.default_rng(seed), min_coverage)
        assert rule.conditions == naive


@given(seeds, st.sampled_from([BestRule, LastRule, Beam]), st.integers(1, 3))
def test_limits_hold(seed, searcher, length):
    space, start = random_space(seed)
    rule = searcher(max_conditions=length, min_coverage=3)(
        start, space, build("heuristic", "precision"), np.random.default_rng(0)
    )
    assert len(without_redundant(rule.conditions)) <= length
    assert rule.p + rule.n >= 3


@given(seeds)
def test_each_step_of_last_rule_has_the_highest_foil_gain(seed):
    space, cover = random_space(seed)
    rule = LastRule()(cover, space, build("heuristic", "foil_gain"), np.random.default_rng(0))

    def gain(p, n):
        return p * np.log2(p / (p + n) * (cover.p + cover.n) / cover.p)

    def highest_gain():
        offers = oracle.refinements(space.examples, [*cover.positives, *cover.negatives])
        return max((gain(p, n) for _, p, n, _ in offers), default=0)

    for condition in rule.conditions:
        refined = space.refine(cover, condition)
        assert gain(refined.p, refined.n) == pytest.approx(highest_gain())
        cover = refined
    assert highest_gain() < 1e-9


def test_min_gain_stops_last_rule():
    space, start = random_space(3)
    lengths = [
        len(
            LastRule(min_gain=gain)(
                start, space, build("heuristic", "foil_gain"), np.random.default_rng(0)
            ).conditions
        )
        for gain in (0, 1000)
    ]
    assert lengths[0] > lengths[1] == 0


@given(seeds)
def test_a_very_wide_beam_finds_the_best_pair_of_conditions(seed):
    space, start = random_space(seed, refiners=["nominal_equality", "numeric_threshold"], max_bins=4)
    heuristic = build("heuristic", "wra")
    reachable = [start]
    for _ in range(2):
        for cover in list(reachable):
            offers = space.candidates(cover)
            reachable += [space.refine(cover, offers.condition(i)) for i in range(len(offers))]
    best = max(cover.p * start.n - cover.n * start.p for cover in reachable)
    rule = Beam(width=1000, max_conditions=2)(start, space, heuristic, np.random.default_rng(0))
    assert rule.p * start.n - rule.n * start.p >= best


def test_likelihood_ratio_is_the_g_statistic():
    expected = power_divergence([9, 3], [3, 9], lambda_="log-likelihood").statistic
    assert likelihood_ratio(np.array([9.0]), np.array([3.0]), 25, 75)[0] == pytest.approx(expected)


def test_the_significance_test_drops_rules_on_noise():
    rng = np.random.default_rng(0)
    X, y = pd.DataFrame(rng.integers(0, 4, (120, 3))), rng.integers(2, size=120)
    sizes = [
        len(CoveringClassifier("laplace", {"use": "beam", "significance": level}).fit(X, y).rules_)
        for level in (None, 0.0001)
    ]
    assert sizes[0] > 5
    assert sizes[1] == 0


@pytest.mark.parametrize("searcher", ["best_rule", "beam"])
def test_a_relative_heuristic_is_refused(searcher):
    with pytest.raises(RulewrightError, match=r"foil_gain.*last_rule"):
        CoveringClassifier("foil_gain", searcher).fit([[0], [1]], [0, 1])


def noisy_space(rows, **options):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, 4))
    examples = Examples(infer_table(X), (X[:, 0] + rng.logistic(size=rows) > 0).astype(int), 2)
    space = SearchSpace(examples, build_all("refiner", "numeric_threshold"), **options)
    return space, examples.against_rest(1, examples.rows())


@pytest.mark.parametrize("searcher", [BestRule, Beam])
def test_a_search_gives_up_long_after_its_best_rule(searcher):
    def search(patience):
        lengths = []
        space, start = noisy_space(3000, out_of_time=lambda: lengths.append(1))
        rule = searcher(patience=patience)(start, space, build("heuristic", "wra"), np.random.default_rng(0))
        return (rule.p, rule.n), len(lengths)

    (rule, steps), (same_rule, all_steps) = search(10), search(None)
    assert rule == same_rule and steps < all_steps / 2


@pytest.mark.parametrize("searcher", [BestRule, Beam, LastRule])
def test_out_of_time_a_search_ends_with_its_first_condition(searcher):
    space, start = noisy_space(300, out_of_time=lambda: True)
    assert len(searcher()(start, space, build("heuristic", "wra"), np.random.default_rng(0)).conditions) == 1


@pytest.mark.parametrize("searcher", [BestRule(min_coverage=2, patience=7), Beam(width=3, patience=None)])
def test_a_searcher_survives_a_pickle(searcher):
    assert pickle.loads(pickle.dumps(searcher)) == searcher
