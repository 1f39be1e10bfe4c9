import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rulewright import CoveringClassifier, RulewrightError, RulewrightWarning, load_model
from rulewright.conditions import OPERATORS, Equals, Threshold, conjunction_text, without_redundant
from rulewright.data import Attribute, Table
from rulewright.models import Evidence, Model, Rule, RuleList
from rulewright.models.matching import first_match
from rulewright_engine.parsing.models import parse_model
from rulewright_engine.rounding import short_between
from support import predict_in_sqlite

numbers = st.floats(allow_nan=False, allow_infinity=False)
values = (
    st.text()
    | st.sampled_from(["1", "True", "and", "01", "#", "<="])
    | st.integers()
    | st.booleans()
    | numbers
)
conditions = st.builds(
    Threshold, st.sampled_from("xy"), st.sampled_from(OPERATORS), st.integers(0, 3).map(float)
)
conditions |= st.builds(Equals, st.just("kind"), st.sampled_from("abz"), st.booleans())

CELLS = np.random.default_rng(0).choice([0, 1, 2, np.nan], (700, 3))
TABLE = Table((Attribute("x"), Attribute("y"), Attribute("kind", ("a", "b", "c"))), CELLS)


@pytest.fixture
def load_text(tmp_path):
    def load(text):
        (tmp_path / "rules.txt").write_text(text)
        return load_model(tmp_path / "rules.txt")

    return load


@given(st.text(), values, values, numbers)
def test_any_name_value_and_label_reads_back(name, value, label, number):
    rule = Rule((Equals(name, value), Threshold(name + "_", "<=", number)), label)
    parsed = parse_model(
        str(Model(RuleList((rule,), Rule((), label), (label,)), name, (), "partial")), "text"
    )
    assert parsed.predictor.rules == (rule,)
    assert type(parsed.predictor.rules[0].label) is type(label)
    assert parsed.target == name


@given(st.lists(conditions, min_size=1, max_size=6))
def test_merging_and_printing_keep_the_coverage(body):
    expected = Rule(tuple(body), "a").covers(TABLE)
    parsed = parse_model(f"IF {conjunction_text(body)} THEN a\nELSE b", "text").predictor.rules[0]
    assert (parsed.covers(TABLE) == expected).all()
    assert len(parsed.conditions) == len(without_redundant(body))


@given(st.lists(st.lists(conditions, min_size=1, max_size=3), max_size=8))
def test_first_match_equals_a_plain_loop(bodies):
    expected = np.full(len(TABLE), -1)
    for index, body in reversed(list(enumerate(bodies))):
        expected[Rule(tuple(body), "a").covers(TABLE)] = index
    assert (first_match(bodies, TABLE) == expected).all()


def test_bounds_print_as_a_range():
    body = [Threshold("x", "<=", 9.0), Threshold("x", ">", 2.0), Threshold("x", "<=", 5.0)]
    assert conjunction_text(body) == "2 < x <= 5"


@given(numbers, numbers)
def test_a_short_threshold_splits_alike(a, b):
    low, high = sorted((a, b))
    assert low == high or low <= short_between(low, high) < high


def test_short_thresholds():
    assert [short_between(*gap) for gap in [(1.9, 3.0), (0.1234, 0.1391), (2.0, 3.0), (-4.0, 7.0)]] == [
        2,
        0.13,
        2,
        0,
    ]


@given(st.lists(st.integers(0, 50), min_size=2, max_size=6), st.floats(0.001, 0.999))
def test_probabilities_keep_the_expected_precision_and_the_label_leads(counts, expected):
    evidence = Evidence(tuple(counts), None, expected, (0, 1))
    (row,) = RuleList((), Rule((), 0, evidence), tuple(range(len(counts)))).rule_probabilities
    assert row.sum() == pytest.approx(1)
    assert row[0] > row[1:].max()
    assert row[0] == pytest.approx(max(expected, 1 / len(counts)), abs=1e-5)


def test_an_edited_list_is_scored_on_new_data(load_text):
    model = load_text(
        "if age >= 30 and town != 'New York' then risk = low  # mine\r\n"
        "IF 18<=age<30 THEN risk = high\r\n\r\nELSE risk = unknown"
    )
    X = pd.DataFrame({"town": ["Rome", "New York", "Rome", None, "Oslo"], "age": [30, 30, 18, 40, 50]})
    assert (
        list(model.predict(X)) == predict_in_sqlite(model, X) == ["low", "unknown", "high", "unknown", "low"]
    )
    assert np.isnan(model.rules_[0].expected_precision)
    counted = model.recount(X, ["low", "other", "high", "low", "high"])
    assert [(rule.support, rule.training_precision) for rule in counted.rules_] == [(2, 0.5), (1, 1)]
    assert list(counted.classes_[counted.predict_proba(X).argmax(axis=1)]) == list(model.predict(X))


def test_a_misspelt_category_is_reported(load_text):
    with pytest.warns(RulewrightWarning, match="town = Roma"):
        load_text("IF town = Roma THEN a\nELSE b").recount(pd.DataFrame({"town": ["Rome"]}), ["a"])


def test_a_list_learned_from_an_array_reads_back(load_text):
    X = np.random.default_rng(0).normal(size=(50, 4))
    model = CoveringClassifier().fit(X, (X[:, 2] > 0).astype(int))
    assert list(load_text(str(model)).predict(X)) == list(model.predict(X))


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("IF x <= 3abc THEN a", "cannot read the condition"),
        ("IF x <= 1 XOR y THEN a", "cannot read the condition"),
        ("IF x <= 1,5 THEN a", "cannot read the condition"),
        ("IF x <= 1", "a line is"),
        ('IF kind = "open THEN a', "quote"),
        ("IF x = red THEN a", "tested as two"),
        ("IF when > 2021-13-01 THEN a", "month"),
        ("IF x > 1 THEN other = a", "predicts 'other'"),
    ],
)
def test_an_error_names_the_line(load_text, line, message):
    with pytest.raises(RulewrightError, match=f"rules.txt, line 3: .*{message}"):
        load_text(f"# comment\nIF x <= 0 THEN y = a\n{line}\nELSE y = b")


@pytest.mark.parametrize("text", ["IF x > 1 THEN a", "ELSE a\nIF x > 1 THEN a", ""])
def test_the_default_must_come_last(load_text, text):
    with pytest.raises(RulewrightError, match=r"line \d.*ELSE"):
        load_text(text)


def test_labels_and_numbers_are_read_as_typed(load_text):
    model = load_text("IF rate = 0.50 THEN true\nIF rate = 2 THEN C#\nELSE 1")
    assert list(model.predict(pd.DataFrame({"rate": ["0.5", "2", "3"]}))) == ["true", "C#", "1"]


def test_classes_that_the_list_lacks_are_added_and_a_misspelt_one_is_reported(load_text):
    X = pd.DataFrame({"x": [0, 1, 1]})
    counted = load_text("IF x > 0 THEN True\nELSE False").recount(X, ["false", "true", "unknown"])
    assert (list(counted.classes_), counted.rules_[0].training_precision) == (
        ["false", "true", "unknown"],
        0.5,
    )
    with pytest.warns(RulewrightWarning, match="class 'noo'.*Did you mean 'no'"):
        load_text("IF x > 0 THEN noo\nELSE yes").recount(X, ["yes", "no", "no"])
