import numpy as np
import pytest

from rulewright import RulewrightError
from rulewright.components import build


def load(name, load_seed=0, **settings):
    return build("dataset", {"use": name, **settings}).load(load_seed)


def hundredths(dataset):
    return np.rint(dataset.table.values * 100).astype(int)


@pytest.mark.parametrize("name", ["f1", "f2", "r1"])
def test_shape_names_and_two_decimals(name):
    dataset = load(name, examples=350, attributes=35)
    assert dataset.name == f"{name.upper()}_N350_A35_C2"
    assert list(dataset.X.columns) == [f"A{number}" for number in range(1, 36)]
    assert np.bincount(dataset.labels).tolist() == ([245, 105] if name == "r1" else [175, 175])
    assert all(float(f"{value:.2f}") == value for value in dataset.table.values.flat)
    free = dataset.table.values[:, 5:]
    assert 0 <= free.min() < 1 and 99 < free.max() <= 100


@pytest.mark.parametrize("classes", [2, 5])
def test_f1_gives_each_class_a_pair_that_differs_by_ten(classes):
    dataset = load("f1", classes=classes)
    cells = hundredths(dataset)
    for label in range(classes):
        is_ten = cells[:, 2 * label + 1] - cells[:, 2 * label] == 1000
        assert is_ten[dataset.labels == label].all()
        assert is_ten[dataset.labels != label].mean() < 0.01
    assert cells.max() > 10_000


@pytest.mark.parametrize("classes", [2, 5])
def test_f2_determines_the_class(classes):
    dataset = load("f2", classes=classes, examples=20_000, attributes=5)
    a1, a2, a3, a4, a5 = hundredths(dataset).T
    v = abs(a2 - 5000) + abs(a3 - 5000) - abs(a4 - 5000) - abs(a5 - 5000)
    assert np.array_equal((a1 - v) // 5000, dataset.labels)
    assert a1.min() < 0


def test_r1_is_noise():
    dataset = load("r1", examples=10_000)
    assert np.abs(np.corrcoef(dataset.labels, dataset.table.values.T)[0, 1:]).max() < 0.04


def test_shares_are_met_as_closely_as_whole_numbers_can():
    assert np.bincount(load("f2", examples=100, classes=3, shares=[1, 2, 4]).labels).tolist() == [14, 29, 57]


def test_both_seeds_select_the_rows():
    sums = [load("f2", given, seed=own, examples=20).checksum() for given in (0, 1) for own in (None, 0, 1)]
    assert len(set(sums)) == 6
    assert load("f2", 0, examples=20).checksum() == sums[0]


def test_large_sizes_are_accepted():
    assert build("dataset", {"use": "f1", "examples": 1_000_000}).generated
    assert build("dataset", {"use": "f1", "examples": 100_000, "attributes": 1000}).generated


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"use": "f1", "classes": 3, "attributes": 5}, "at least 6 attributes"),
        ({"use": "f2", "attributes": 4}, "at least 5 attributes"),
        ({"use": "r1", "shares": [1, 2, 3]}, "there are 2 classes"),
        ({"use": "r1", "shares": [1, 0]}, "greater than 0"),
        ({"use": "r1", "examples": 1}, "none for class 2"),
        ({"use": "r1", "examples": 10**9}, "limit of 500,000,000"),
        ({"use": "r1", "classes": 1}, "classes should be"),
    ],
)
def test_impossible_settings_are_refused(settings, message):
    with pytest.raises(RulewrightError, match=message):
        build("dataset", settings)
