import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import oracle
from rulewright.components import build, build_all
from rulewright.conditions import Threshold
from rulewright.data.frames import infer_table
from rulewright.runtime.jit import kernel
from rulewright.runtime.threads import Threads
from rulewright.search import DEFAULT_REFINERS, Examples, SearchSpace, best_index
from support import random_space

seeds = st.integers(0, 10_000)


def listed(candidates):
    return [(candidates.condition(i), candidates.p[i], candidates.n[i]) for i in range(len(candidates))]


def numeric_space(values, labels, **options):
    examples = Examples(infer_table(values), labels, 2)
    return SearchSpace(examples, build_all("refiner", DEFAULT_REFINERS), **options)


@given(seeds, st.booleans(), st.sampled_from([0, 3]))
def test_candidates_equal_the_oracle_all_the_way_down(seed, weighted, min_coverage):
    space, cover = random_space(seed, weighted)
    rng = np.random.default_rng(seed)
    while True:
        expected = list(
            oracle.refinements(space.examples, [*cover.positives, *cover.negatives], min_coverage)
        )
        found = listed(space.candidates(cover, min_coverage=min_coverage))
        assert found == [refinement[:3] for refinement in expected]
        if not found:
            break
        condition, _, _, rows = expected[rng.integers(len(expected))]
        cover = space.refine(cover, condition)
        assert sorted([*cover.positives, *cover.negatives]) == sorted(rows)


@pytest.mark.parametrize(("rows", "dtype"), [(255, np.uint8), (256, np.uint16), (70_000, np.uint32)])
def test_few_rows_of_a_column_with_many_values(rows, dtype):
    rng = np.random.default_rng(0)
    values = np.append(rng.permutation(rows), np.nan)[:, None]
    space = numeric_space(values, rng.integers(2, size=rows + 1))
    chosen = np.append(rng.choice(rows, 30, replace=False), rows).astype(np.uint32)
    assert space.encoding.codes.dtype == dtype
    for _ in range(2):  # the buffers are left clean
        found = listed(space.candidates(space.examples.against_rest(1, chosen)))
        assert found == [refinement[:3] for refinement in oracle.refinements(space.examples, list(chosen))]


@given(seeds, st.integers(2, 9), st.booleans())
def test_binned_and_short_thresholds_cover_what_was_counted(seed, max_bins, short):
    space, cover = random_space(seed, max_bins=max_bins, short_thresholds=short)
    assert space.encoding.sizes[-1] <= max_bins
    for condition, p, n in listed(space.candidates(cover)):
        rows = np.flatnonzero(condition.covers(space.examples.table))
        assert oracle.counts(space.examples, rows) == (p, n)


def test_threads_give_the_same_candidates():
    rng = np.random.default_rng(0)
    values, labels = rng.integers(0, 9, (30_000, 7)), rng.integers(2, size=30_000)
    found = []
    for n_jobs in (1, 2):
        with Threads(n_jobs) as threads:
            space = numeric_space(values, labels, threads=threads)
            found.append(listed(space.candidates(space.examples.against_rest(1, space.examples.rows()))))
    assert found[0] == found[1]


def test_a_refiner_works_alone():
    space, cover = random_space(1, refiners=["numeric_threshold"])
    alone = build("refiner", "numeric_threshold").candidates(space.examples, cover)
    assert listed(alone) == listed(space.candidates(cover))


def test_ties_are_broken_evenly():
    rng = np.random.default_rng(0)
    picks = np.bincount(
        [best_index(np.array([1.0, 3, 2, 3, 3, -np.inf]), rng) for _ in range(900)], minlength=6
    )
    assert picks[[0, 2, 5]].sum() == 0
    assert picks[[1, 3, 4]].min() > 250


def test_kernels_compile_without_a_writable_cache(monkeypatch):
    compile_function = numba.njit

    def refuse_cache(*function, cache=False, **options):
        if cache:
            raise RuntimeError("no locator available")
        return compile_function(*function, **options)

    monkeypatch.setattr(numba, "njit", refuse_cache)
    add_one = kernel(lambda x: x + 1)
    monkeypatch.setattr(type(add_one), "use_cache", True)  # restores it for the later tests
    with pytest.warns(UserWarning, match="NUMBA_CACHE_DIR"):
        assert add_one(1) == 2


@pytest.mark.parametrize("name", ["precision", "correlation", "foil_gain"])
def test_shortcuts_of_large_steps_keep_every_best_candidate(name):
    """Subtraction from kept histograms and the front of undominated thresholds, beside plain weighted counting."""
    rng, heuristic = np.random.default_rng(0), build("heuristic", name)
    values = rng.integers(0, 1500, (40_000, 9)).astype(float)
    labels = (values[:, 1] + values[:, 6] + rng.normal(0, 300, 40_000) > 1500).astype(int)
    values[rng.random(values.shape) < 0.02] = np.nan

    def leaders(space, cover, **options):
        found = space.candidates(cover, min_coverage=5, **options)
        scores = heuristic(found.p, found.n, cover.p, cover.n)
        return [(found.condition(i), found.p[i], found.n[i]) for i in np.flatnonzero(scores == scores.max())]

    with Threads(2) as threads:
        fast = numeric_space(values, labels, threads=threads)
        plain = numeric_space(values, labels).reweighted(np.ones(40_000))
        root = cover = fast.examples.against_rest(1, fast.examples.rows())
        for column, limit in [(0, 1400), (3, 1450), (None, 0), (1, 1300), (6, 700), (2, 100)]:
            assert leaders(fast, cover, skip_dominated=True) == leaders(plain, cover)
            cover = root if column is None else fast.refine(cover, Threshold(f"x{column}", "<=", limit))


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("foreign", [False, True])
def test_a_whole_body_passes_the_rows_that_its_conditions_cover(seed, foreign):
    rng = np.random.default_rng(seed)
    values = np.where(rng.random((300, 3)) < 0.1, np.nan, rng.integers(0, 9, (300, 3)))
    weights = rng.random(300) + 0.1
    space = numeric_space(values, rng.integers(0, 2, 300)).reweighted(weights)
    start = space.examples.against_rest(1, space.examples.rows())
    found = space.candidates(start)
    body = [found.condition(index) for index in rng.integers(len(found), size=3)]
    body += [Threshold("x0", "<", 6.5)] * foreign
    passed = np.logical_and.accumulate([own.covers(space.examples.table) for own in body])
    counts = (passed * weights) @ np.eye(2)[1 - space.examples.labels]
    np.testing.assert_allclose(space.counts_along(start, body), counts)
    rule = space.apply(start, body)
    assert sorted([*rule.positives, *rule.negatives]) == np.flatnonzero(passed[-1]).tolist()
    np.testing.assert_allclose((rule.p, rule.n), counts[-1])


def test_first_steps_subtract_from_kept_counts_across_short_steps():
    rng = np.random.default_rng(0)
    values, labels = rng.integers(0, 12, (4000, 8)).astype(float), rng.integers(0, 2, 4000)
    space, plain = numeric_space(values, labels), numeric_space(values, labels).reweighted(np.ones(4000))
    start = space.examples.against_rest(1, space.examples.rows())
    for column in range(3):
        rule = space.refine(start, Threshold(f"x{column}", "<=", 0))
        for cover in (start, rule):
            found, expected = space.candidates(cover), plain.candidates(cover)
            assert np.array_equal([found.p, found.n], [expected.p, expected.n])
        start = space.without(start, rule)
