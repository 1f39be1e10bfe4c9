import attrs
import numpy as np
import pytest
from sklearn.model_selection import KFold, StratifiedKFold

from rulewright.data import Attribute, Dataset, Table
from rulewright.errors import DataError
from rulewright.search import Examples
from rulewright_engine.rows.repeats import observations, spread_counts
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
    assert "by chance" in observations(data).notes[0]
    expected = StratifiedKFold(5, shuffle=True, random_state=0).split(data.labels, data.labels)
    np.testing.assert_equal(folds(data, 5, 0), list(expected))
    tripled = observations(data.take(np.tile(np.arange(2000), 3)))
    assert (tripled.rows.total_weight, tripled.scale) == (2000, 3)


def test_a_target_that_follows_from_one_column_does_not_make_its_rows_copies():
    values = np.random.default_rng(0).integers(20, size=(500, 1))
    assert len(observations(examples(values, values[:, 0] // 2, 10)).rows) == 500


def test_an_oversampled_class_is_seen_among_rows_that_are_equal_by_chance():
    data = crowded("counts")
    rows = np.repeat(np.arange(2000), np.where(data.labels == 0, 4, 1))
    assert len(observations(data.take(rows)).rows) == 2000


@pytest.mark.parametrize("data", [coin_flips(), crowded("categories")])
def test_a_weight_equals_as_many_copies(data):
    weights = np.random.default_rng(2).integers(1, 4, len(data))
    weighted = observations(attrs.evolve(data, weights=weights.astype(float)))
    copied = observations(data.take(np.repeat(np.arange(len(data)), weights)[::-1]))
    np.testing.assert_array_equal(weighted.rows.table.values, copied.rows.table.values)
    np.testing.assert_array_equal(weighted.variances, copied.variances)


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
