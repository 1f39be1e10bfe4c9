import attrs
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rulewright.components import build, build_all
from rulewright.data.frames import infer_table
from rulewright.runtime.threads import Threads
from rulewright.search import Examples, SearchSpace
from rulewright_engine.boosting import kernels, relevance
from rulewright_engine.finders import rule_finder
from rulewright_learners.random_rules.committee import class_targets, form_committee
from rulewright_learners.random_rules.compiled_search import CompiledSearch
from rulewright_learners.random_rules.delegated_search import DelegatedSearch
from rulewright_learners.random_rules.settings import SETTINGS, EnsembleSettings
from support import ALL_REFINERS, loans


def committee(n_classes, settings=SETTINGS):
    X, y = loans(240)
    examples = Examples(infer_table(X), y.factorize()[0] % n_classes, n_classes)
    return examples, form_committee(
        examples, class_targets(examples), settings, np.random.default_rng(0), Threads()
    )


def compiled(examples):
    return CompiledSearch(
        examples, build_all("refiner", ALL_REFINERS), build("heuristic", "m_estimate"), 0.0, Threads()
    )


def delegated(examples):
    space = SearchSpace(examples, build_all("refiner", ALL_REFINERS))
    return DelegatedSearch(space, rule_finder("best_rule", "wra"))


@pytest.mark.parametrize("make_search", [compiled, delegated])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_members_state_is_the_sum_of_its_rules(n_classes, make_search):
    examples, (member, *_) = committee(n_classes)
    search = make_search(examples)
    batch = search.make_grower(member)(60, 0.3, screen=True)
    ((_, covered),) = search.decode(batch.bodies).masks(examples.table.take(member.rows))
    _, outputs, votes, shifts, _, counts = batch
    by_output = np.eye(len(member.state.scores))[outputs].T
    scores = (by_output @ shifts)[:, None] + (by_output * votes) @ covered
    by_class = covered @ np.eye(n_classes)[examples.labels[member.rows]]
    assert len(votes) > 30
    assert counts.reshape(len(votes), 2, -1).sum(axis=1).tolist() == by_class.tolist()
    assert member.state.scores == pytest.approx(scores, abs=1e-3)


def test_on_large_data_each_member_trains_on_its_own_share():
    assert [member.n_train for member in committee(2)[1]] == [200] * 6
    assert [member.n_train for member in committee(2, EnsembleSettings(ample_rows=30))[1]] == [40] * 6


@pytest.mark.parametrize(("enough", "members"), [(5, 2), (50, 3), (80, 4), (10_000, 6)])
def test_large_data_has_only_the_members_that_hold_out_enough_rows(enough, members):
    held = [member.held_out for member in committee(2, EnsembleSettings(held_out_per_class=enough))[1]]
    assert len(held) == members and len(np.unique(held)) == 40 * members


@pytest.mark.parametrize("roles", [["groups"], ["times"], ["groups", "times"]])
def test_no_member_has_a_group_or_a_time_on_both_sides(roles):
    rng = np.random.default_rng(0)
    units = {role: rng.integers(0, 25, 240) for role in roles}
    examples = attrs.evolve(committee(2)[0], **units)
    formed = form_committee(examples, class_targets(examples), SETTINGS, rng, Threads())
    assert len(formed) == 6
    for member in formed:
        train, held = np.split(member.rows, [member.n_train])
        assert len(train) > 140 and all(not set(unit[train]) & set(unit[held]) for unit in units.values())


@given(st.integers(0, 10_000), st.integers(1, 16), st.booleans())
def test_the_best_range_equals_a_naive_search(seed, n_ranks, two_sided):
    rng = np.random.default_rng(seed)
    cells, positive = rng.integers(0, n_ranks + 1, 40).astype(np.uint8), rng.random(40) < 0.5
    table = rng.random((kernels.SAMPLE_SIZE + 1) ** 2).astype(np.float32)
    draws, seed_rank = (
        np.where(positive, kernels.SAMPLE_SIZE + 1, 1).astype(np.uint32),
        int(rng.integers(n_ranks)),
    )
    cells[0] = seed_rank
    scores = {
        (low, high + 1): table[draws[covered].sum()]
        for low in range(seed_rank + 1)
        for high in range(seed_rank, n_ranks)
        if (two_sided or low == 0 or high == n_ranks - 1)
        and not (covered := (cells >= low) & (cells <= high)).all()
    }
    sample = kernels.Sample(np.arange(40, dtype=np.uint32), draws, 40, 0, np.zeros(300, np.uint32))
    best, edges = kernels._best_range(cells, n_ranks, sample, table, two_sided, 0.5)
    assert best == max(scores.values(), default=-np.inf) == scores.get(edges[1:3], -np.inf)


@given(st.integers(0, 10_000))
def test_draws_follow_the_residuals(seed):
    rng = np.random.default_rng(seed)
    residuals, pool = rng.integers(1, 2**20, 30) * (-1) ** np.arange(30), np.empty(2 * 513, np.uint32)
    state = committee(2)[1][0].state._replace(
        intercepts=residuals.astype(np.float32),
        curvatures=np.zeros(30, np.float32),
        random=np.array([seed], np.uint64),
    )
    assert kernels.draw_pool(state, 0, pool)
    for drawn, sign in zip(pool[:-2].reshape(-1, 2).T, (1, -1), strict=True):
        mass = np.maximum(sign * residuals, 0)
        assert np.abs(np.bincount(drawn, minlength=30) - mass / mass.sum() * 512).max() <= 1.01


def test_feature_relevance_singles_out_a_trend_a_bend_and_a_spike_among_noise():
    sums = np.random.default_rng(0).normal(size=(1000, relevance.N_BINS + 1))
    position = np.linspace(-1, 1, relevance.N_BINS)
    sums[:3, :-1] += [4 * position, 7 * position**2, 9 * (position == position[4])]
    factors = [
        relevance.column_bayes_factor(np.column_stack([3 * row, np.full(len(row), 9.0)])) for row in sums
    ]
    levels = relevance.relevance_of(np.array(factors), SETTINGS.unseen_relevance)
    assert levels[:3].min() > 0.9 and levels[3:].mean() < 0.02
