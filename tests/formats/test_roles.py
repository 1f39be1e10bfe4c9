"""Weights, groups, times, orders, codes for missing, numeric targets, and the warnings about columns."""

import numpy as np
import pytest

from rulewright.errors import DataError

VISITS = "who,size,y,day,count\nann,M,p,2024-01-03,2\nbob,S,q,2024-01-01,0.5\n,L,p,2024-01-02,1\nann,S,q,2024-01-04,3\n"


def test_weight_group_and_time_are_no_attributes(read):
    dataset = read(VISITS, weight="count", group="who", time="day")
    assert ([a.name for a in dataset.attributes], dataset.target) == (["size"], "y")
    assert (dataset.weights.tolist(), dataset.groups.tolist()) == ([2, 0.5, 1, 3], [0, 1, 2, 0])
    assert np.argsort(dataset.times).tolist() == [1, 2, 0, 3]
    assert dataset.reading == dataset.X.attrs["reading"] == {"weight": "count"}


@pytest.mark.parametrize("order", ["size=S,M,L,XL", "size=S < M < L < XL", {"size": ["S", "M", "L", "XL"]}])
def test_ordered(read, cells, order):
    dataset = read(VISITS, target="y", ordered=order)
    attribute = dataset.table.attribute("size")
    assert (attribute.values, attribute.ordered) == (("S", "M", "L", "XL"), True)
    assert cells(dataset)["size"] == ["M", "S", "L", "S"]


def test_an_order_that_the_file_gives(read):
    assert read("a,y\n10,p\n9,q\n", ordered="a").attributes[0].values == ("9", "10")
    arff = "@relation r\n@attribute a {low,high}\n@attribute y {p}\n@data\nhigh,p"
    assert read(arff, ordered="a").X["a"].cat.ordered
    frame = read(VISITS, target="y", ordered="size=S,M,L").X
    assert read(frame.to_parquet()).table.attribute("size").values == ("S", "M", "L")


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (VISITS.replace("0.5", "-1"), {"weight": "count"}, "line 3, column 'count': the weight is negative"),
        (VISITS.replace("2024-01-02", ""), {"time": "day"}, "line 4, column 'day': the time is missing"),
        (VISITS, {"time": "size"}, "must be dates or numbers"),
        (VISITS, {"weight": "cuont"}, "Did you mean 'count'"),
        (VISITS, {"weight": "count", "target": "count"}, "both the weight and the target"),
        (VISITS, {"ordered": "size=S,M"}, "leaves out 'L'"),
        (VISITS, {"ordered": "size"}, "no order.*--ordered size=L,M,S"),
        (VISITS, {"target": "y", "target_type": "number"}, "'p' is not a number"),
        (VISITS, {"target_type": "price"}, "classes, number or auto"),
    ],
)
def test_errors(read, content, options, message):
    with pytest.raises(DataError, match=message):
        read(content, **options)


@pytest.mark.parametrize("missing", [["b=-1", "c=none"], {"b": -1, "c": ["none"]}])
def test_a_code_for_missing_in_one_column(read, cells, missing):
    dataset = read("a,b,c,d,y\n-1,-1.0,none,none,p\n2,2,x,x,q\n", missing=missing)
    assert cells(dataset) == {"a": [-1, 2], "b": [None, 2], "c": [None, "x"], "d": ["none", "x"]}
    assert dataset.reading == {"missing": ["b=-1", "c=none"]}


def test_a_code_for_an_unknown_column_is_reported(read):
    assert "Did you mean 'size'" in read(VISITS, missing="sise=-1").warnings[0]


def test_a_quantity_is_a_number_only_when_asked_for(read):
    prices = "rooms;price\n" + "".join(f"{row % 4};{row * 7 % 31},5 €\n" for row in range(30)) + "1;NA\n"
    assert len(read(prices).classes) == 30
    dataset = read(prices, target_type="auto")
    assert (dataset.classes, dataset.y[:2].tolist(), len(dataset)) == ((), [0.5, 7.5], 30)
    assert read(prices, target_type="auto", nominal="price").classes
    assert read(prices, target="rooms", target_type="auto").classes == ("0", "1", "2", "3")
    assert read(prices, target="rooms", target_type="number").classes == ()


def warnings_on(read, name, make, rows=200):
    rng = np.random.default_rng(0)
    labels = rng.random(rows) < 0.3
    lines = [f"{make(rng, label)},{rng.integers(5)},{'pq'[label]}\n" for label in labels.tolist()]
    return " ".join(read(f"{name},other,y\n" + "".join(lines)).warnings)


@pytest.mark.parametrize(
    ("name", "make", "message"),
    [
        ("a", lambda rng, label: label + rng.random() * 0.9, "gives the target away"),
        ("a", lambda rng, label: rng.choice(["b", "d"] if label else ["a", "c"]), "gives the target away"),
        ("a", lambda rng, label: rng.random() if label else "", "gives the target away"),
        ("ACCT_ID", lambda rng, _: rng.integers(10**6), "--ignore ACCT_ID"),
        ("a", lambda rng, _: rng.integers(10**8, 10**9), "--ignore a"),
        ("patient_id", lambda rng, _: rng.integers(60), "--group patient_id"),
        ("a", lambda rng, _: f"{rng.integers(10**5):06}", "--numeric a"),
        ("a", lambda rng, _: 10**18 + rng.integers(3), "too long to be told apart"),
    ],
)
def test_a_doubtful_column(read, name, make, message):
    assert message in warnings_on(read, name, make)


@pytest.mark.parametrize(
    ("name", "make"),
    [
        ("a", lambda rng, label: label + rng.normal() / 2),
        ("a", lambda rng, _: 1),
        ("a", lambda rng, label: "ab"[label ^ (rng.random() < 0.1)]),
        ("paid", lambda rng, _: rng.integers(10**5, 10**6)),
        ("type_id", lambda rng, _: rng.integers(5)),
    ],
)
def test_an_ordinary_column(read, name, make):
    assert warnings_on(read, name, make) == ""
