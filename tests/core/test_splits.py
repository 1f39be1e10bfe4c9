import attrs
import numpy as np
import pytest
from sklearn.model_selection import KFold, StratifiedKFold

from rulewright.data import Attribute, Dataset, Table
from rulewright.errors import DataError
from rulewright.search import Examples
from rulewright_engine.rows.observations import observations, spread_counts
from rulewright_engine.rows.splits import folds, trial_folds


def examples(values, labels, n_classes=2, **more):
    values = np.asarray(values, dtype=float)
    table = Table(tuple(Attribute(f"x{i}") for i in range(values.shape[1])), values)
    return Examples(table, np.asarray(labels), n_classes, **more)


def coin_flips(rows=300, **more):
    rng = np.random.default_rng(0)
    return examples(rng.random((rows, 4)), rng.integers(2, size=rows), **more)


def crowded(kind):
    rng = np.random.default_rng(1)
    values = {
        "categories": lambda: rng.integers(3, size=(2000, 3)),
        "one-hot": lambda: np.eye(3)[rng.integers(3, size=(2000, 3))].reshape(2000, -1),
        "counts": lambda: rng.poisson(3, size=(2000, 2)),
        "sparse": lambda: rng.random((2000, 20)) < 0.05,
        "mostly zeros": lambda: rng.random((2000, 5)) * (rng.random((2000, 1)) < 0.5),
    }[kind]()
    return examples(values, ((values[:, 0] > 0) ^ (rng.random(2000) < 0.2)).astype(int))


def test_plain_rows_get_the_folds_of_scikit_learn():
    data = coin_flips()
    numeric = Dataset("d", data.table, "y", (), data.table.values[:, 0])
    for rows, splitter in ((data, StratifiedKFold), (numeric, KFold)):
        expected = splitter(5, shuffle=True, random_state=3).split(data.labels, data.labels)
        np.testing.assert_equal(folds(rows, 5, 3), list(expected))
    assert observations(data).rows is data
    assert observations(data).notes == ()


@pytest.mark.parametrize("most", [2, 6])
def test_copies_stay_on_one_side_and_are_one_observation(most):
    origin = np.repeat(np.arange(300), np.random.default_rng(0).integers(1, most + 1, 300))
    data = coin_flips().take(origin)
    for training, test in folds(data, 5, 0):
        assert not set(origin[training]) & set(origin[test])
        assert len(training) + len(test) == len(origin)
    found = observations(data)
    assert len(found.rows) == 300
    assert found.rows.total_weight * found.scale == pytest.approx(len(origin))
    assert found.rows.total_weight == pytest.approx(len(origin) ** 2 / np.sum(np.bincount(origin) ** 2))
    assert "300 observations" in found.notes[0]


@pytest.mark.parametrize("kind", ["categories", "one-hot", "counts", "sparse", "mostly zeros"])
def test_rows_that_are_equal_by_chance_are_separate_until_the_table_is_copied(kind):
    data = crowded(kind)
    assert observations(data).rows.total_weight == 2000
    assert "separate observations" in observations(data).notes[0]
    expected = StratifiedKFold(5, shuffle=True, random_state=0).split(data.labels, data.labels)
    np.testing.assert_equal(folds(data, 5, 0), list(expected))
    tripled = observations(data.take(np.tile(np.arange(2000), 3)))
    assert (tripled.rows.total_weight, tripled.scale) == (2000, 3)


def lookup(n_keys, n_rows, columns, drawn):
    """Rows whose outcome, and all of whose columns but `size`, follow from a key."""
    rng = np.random.default_rng(0)
    key = {
        "evenly": np.arange(n_rows) % n_keys,
        "at random": rng.integers(n_keys, size=n_rows),
        "with a long tail": rng.zipf(1.5, n_rows) % n_keys,
    }[drawn]
    known = {
        "key": key,
        "family": key % 4,
        "price": rng.random(n_keys)[key],
        "weight": rng.random(n_keys)[key],
        "size": rng.integers(3, size=n_rows),
    }
    return examples(np.column_stack([known[name] for name in columns.split()]), key % 7, 7)


@pytest.mark.parametrize("drawn", ["evenly", "at random", "with a long tail"])
@pytest.mark.parametrize(
    ("n_keys", "n_rows", "columns"),
    [
        (12, 4800, "key"),
        (12, 36, "key"),
        (200, 1000, "key"),
        (100, 500, "key family"),
        (40, 400, "key family size"),
        (20, 400, "key price weight"),
        (20, 400, "price"),
        (150, 5000, "key price weight"),
    ],
)
def test_the_rows_of_a_lookup_are_observations(n_keys, n_rows, columns, drawn):
    assert observations(lookup(n_keys, n_rows, columns, drawn)).rows.total_weight == n_rows


def test_a_short_list_that_is_run_through_evenly_is_a_lookup():
    assert observations(lookup(40, 4000, "key price weight", "evenly")).rows.total_weight == 4000


def test_measured_rows_are_copies_however_often_they_recur():
    origin = np.arange(300).repeat(np.random.default_rng(0).integers(1, 40, 300))
    assert len(observations(coin_flips().take(origin)).rows) == 300


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("n_rows", "n_columns", "noise"), [(100, 16, 0.06), (400, 30, 0.05), (2000, 20, 0.1)]
)
def test_traits_that_go_together_make_no_copies_until_the_table_is_copied(n_rows, n_columns, noise, seed):
    rng = np.random.default_rng(seed)
    kinds = rng.integers(6, size=n_rows)
    traits = (rng.random((6, n_columns)) < 0.5)[kinds] ^ (rng.random((n_rows, n_columns)) < noise)
    data = examples(traits, kinds, 6)
    assert len(np.unique(traits, axis=0)) < 0.9 * n_rows
    assert observations(data).rows.total_weight == n_rows
    for origin in (np.arange(n_rows).repeat(3), rng.integers(n_rows, size=5 * n_rows)):
        assert len(observations(data.take(origin)).rows) <= n_rows


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("n_rows", "n_columns"), [(300, 8), (2000, 20)])
def test_grades_that_rise_together_make_no_copies(n_rows, n_columns, seed):
    rng = np.random.default_rng(seed)
    severity = rng.exponential(size=n_rows) ** 2
    grades = rng.poisson(severity[:, None], size=(n_rows, n_columns)).clip(max=9)
    data = examples(grades, (grades.sum(axis=1) > n_columns).astype(int))
    assert len(np.unique(grades, axis=0)) < 0.9 * n_rows
    assert observations(data).rows.total_weight == n_rows


def test_redundant_columns_and_a_common_case_make_no_copies():
    rng = np.random.default_rng(0)
    age, region = rng.integers(18, 80, 1000), rng.integers(5, size=1000)
    redundant = examples(np.c_[age, 2020 - age, age // 10, region, region * 3], rng.integers(2, size=1000))
    assert observations(redundant).rows.total_weight == 1000
    active = np.arange(240) >= 40
    idle = examples(rng.random((240, 9)) * active[:, None], rng.integers(2, size=240) * active)
    assert observations(idle).rows.total_weight == 240


@pytest.mark.parametrize("copied", ["twice", "50 times", "1 to 9 times", "by a bootstrap", "to balance"])
@pytest.mark.parametrize("columns", ["one measure", "a measure and a flag", "categories"])
def test_real_copies_are_found(columns, copied):
    rng = np.random.default_rng(0)
    values = {
        "one measure": rng.random((300, 1)),
        "a measure and a flag": np.c_[rng.integers(10**6, size=300), rng.integers(2, size=300)],
        "categories": rng.integers(4, size=(300, 10)),
    }[columns]
    labels = (np.arange(300) < 15).astype(int)
    origin = {
        "twice": np.arange(300).repeat(2),
        "50 times": np.arange(300).repeat(50),
        "1 to 9 times": np.arange(300).repeat(rng.integers(1, 10, 300)),
        "by a bootstrap": rng.integers(300, size=300),
        "to balance": np.r_[np.arange(300), rng.integers(15, size=270)],
    }[copied]
    assert len(observations(examples(values, labels).take(origin)).rows) <= len(set(origin))


@pytest.mark.parametrize("data", [coin_flips().take(np.arange(300).repeat(2)), crowded("categories")])
def test_the_user_overrules_the_guess(data):
    n_distinct = len(np.unique(np.c_[data.table.values, data.labels], axis=0))
    data = attrs.evolve(data, weights=1.0 + np.arange(len(data)) % 2)
    sizes = {"copies": n_distinct, "observations": len(data), "counts": 1.5 * len(data)}
    for repeats, size in sizes.items():
        assert len(observations(attrs.evolve(data, repeats=repeats)).rows) == size


@pytest.mark.parametrize("rows", [100, 2000])
def test_weights_in_days_add_no_evidence(rows):
    days = np.random.default_rng(0).integers(20, 366, rows).astype(float)
    for data in (crowded("categories"), crowded("counts"), coin_flips(rows)):
        found = observations(attrs.evolve(data.take(slice(rows)), weights=days))
        assert found.rows.total_weight == pytest.approx(days.sum() ** 2 / (days @ days))


def test_an_oversampled_class_is_seen_among_rows_that_are_equal_by_chance():
    data = crowded("counts")
    rows = np.repeat(np.arange(2000), np.where(data.labels == 0, 4, 1))
    assert len(observations(data.take(rows)).rows) == 2000


def test_a_weight_equals_as_many_copies():
    data = coin_flips()
    weights = np.random.default_rng(2).integers(1, 4, len(data))
    weighted = observations(attrs.evolve(data, weights=weights.astype(float)))
    copied = observations(data.take(np.repeat(np.arange(len(data)), weights)[::-1]))
    weighted, copied = (found.take(found.rows.order) for found in (weighted, copied))
    np.testing.assert_array_equal(weighted.rows.table.values, copied.rows.table.values)
    np.testing.assert_allclose(weighted.variances, copied.variances)


def test_a_table_of_counts_is_spread_into_rows():
    data = crowded("categories")
    cells, counts = np.unique(np.c_[data.table.values, data.labels], axis=0, return_counts=True)
    counted = examples(cells[:, :-1], cells[:, -1].astype(int), weights=counts.astype(float))
    assert len(spread_counts(counted)) == 2000
    huge = attrs.evolve(counted, weights=counts * 1e6 + np.arange(len(counts)))
    assert len(spread_counts(huge)) < 201_000
    assert spread_counts(huge).total_weight == pytest.approx(huge.total_weight)


def test_near_copies_in_groups_are_worth_one_row_and_unlike_rows_each_their_own():
    groups = np.repeat(np.arange(300), 4)
    near = coin_flips().take(groups)
    noise = np.random.default_rng(0).normal(0, 0.001, near.table.values.shape)
    near = examples(near.table.values + noise, near.labels, groups=groups)
    assert observations(near).rows.total_weight == pytest.approx(300, rel=0.02)
    assert observations(coin_flips(1200, groups=groups)).rows.total_weight > 1150
    for training, test in folds(near, 5, 0):
        assert not set(groups[training]) & set(groups[test])


@pytest.mark.parametrize("grouped", [False, True])
def test_later_rows_are_held_out(grouped):
    rng = np.random.default_rng(0)
    times, groups = rng.integers(40, size=300).astype(float), rng.integers(30, size=300)
    data = coin_flips(times=times, groups=groups if grouped else None)
    for training, test in folds(data, 4, 0):
        assert times[training].max() < times[test].min()
        assert not grouped or not set(groups[training]) & set(groups[test])
    assert times[next(trial_folds(data, 4, 0))[1]].max() == 39


def test_too_little_data_is_an_error_for_the_user_and_fewer_trials_for_a_learner():
    data = coin_flips(groups=np.arange(300) % 2)
    with pytest.raises(DataError, match="too few groups for 3 folds"):
        folds(data, 3, 0)
    assert len(list(trial_folds(data, 3, 0))) == 2
    assert not list(trial_folds(coin_flips(times=np.zeros(300)), 3, 0))
