import attrs
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rulewright.conditions import (
    OPERATORS,
    Equals,
    InSet,
    Missing,
    OrderedThreshold,
    Threshold,
    ThresholdOrMissing,
    without_redundant,
)
from rulewright.data import Attribute, Table
from rulewright.models import Model, Rule, RuleList, matching
from rulewright.models.matching import Bodies
from rulewright.models.storage import from_json, to_json
from rulewright_engine.parsing.models import parse_model

KINDS, SIZES = ("a", "b, {c}", "missing", 7), ("small", "medium", "large")
ATTRIBUTES = Attribute("x"), Attribute("kind", KINDS), Attribute("size", SIZES, ordered=True)
ROWS = [(x, k, s) for x in (0, 1, 2, 3, None) for k in (*KINDS, None) for s in (*SIZES, None)]
TABLE = Table(
    ATTRIBUTES,
    np.array([[x, ATTRIBUTES[1].codes.get(k), ATTRIBUTES[2].codes.get(s)] for x, k, s in ROWS], dtype=float),
)
COMPARE = {"<=": float.__le__, ">": float.__gt__, "<": float.__lt__, ">=": float.__ge__}

bounds = st.just("x"), st.sampled_from(OPERATORS), st.sampled_from([0.5, 1.0, 2.0])
conditions = st.one_of(
    st.builds(Threshold, *bounds),
    st.builds(ThresholdOrMissing, *bounds),
    st.builds(Missing, st.sampled_from(["x", "kind", "size"]), st.booleans()),
    st.builds(Equals, st.just("kind"), st.sampled_from(KINDS), st.booleans()),
    st.builds(Equals, st.just("x"), st.sampled_from([0, 1]), st.booleans()),
    st.builds(
        InSet,
        st.just("kind"),
        st.lists(st.sampled_from(KINDS), min_size=1, max_size=3).map(tuple),
        st.booleans(),
    ),
    st.builds(
        OrderedThreshold, st.just("size"), st.sampled_from(OPERATORS), st.just("medium"), st.just(SIZES)
    ),
)
bodies = st.lists(conditions, min_size=1, max_size=5).map(tuple)


def holds(condition, row):
    cell = row[TABLE.positions[condition.attribute]]
    if isinstance(condition, Missing):
        return (cell is None) != condition.negated
    if cell is None:
        return isinstance(condition, ThresholdOrMissing)
    if isinstance(condition, Equals | InSet):
        return (
            cell in getattr(condition, "values", [getattr(condition, "value", None)])
        ) != condition.negated
    if isinstance(condition, OrderedThreshold):
        return COMPARE[condition.operator](float(SIZES.index(cell)), float(SIZES.index(condition.value)))
    return COMPARE[condition.operator](float(cell), condition.value)


def oracle(body):
    return [all(holds(condition, row) for condition in body) for row in ROWS]


@given(st.lists(bodies, min_size=1, max_size=9))
def test_matching_and_merging_equal_a_plain_loop(rules):
    expected = [oracle(body) for body in rules]
    for table in (TABLE, attrs.evolve(TABLE, values=np.asfortranarray(TABLE.values))):
        assert next(Bodies.of(rules).masks(table))[1].tolist() == expected
    assert [oracle(without_redundant(body)) for body in rules] == expected
    first = [
        next((index for index, covers in enumerate(row) if covers), -1) for row in zip(*expected, strict=True)
    ]
    assert Bodies.of(rules).first_match(TABLE).tolist() == first


@given(bodies)
def test_every_condition_prints_parses_and_saves(body):
    model = Model(RuleList((Rule(body, "yes"),), Rule((), "no"), ("no", "yes")), "y", ATTRIBUTES, "named")
    assert from_json(to_json(model), "m").predictor == model.predictor
    assert (parse_model(str(model), "m").predict(TABLE.to_frame()) == "yes").tolist() == oracle(body)


@pytest.mark.parametrize(
    ("written", "printed"),
    [
        ("k in {b,a,c} AND k not in {c}", "k in {a, b}"),
        ("k in {a, b} AND k != a", "k = b"),
        ("k not in {a, b} AND k != c", "k not in {a, b, c}"),
        ("x <= 3 or missing AND (x <= 2 OR MISSING)", "(x <= 2 or missing)"),
        ("(x <= 3 or missing) AND x is not missing", "x <= 3"),
        ("x is not missing AND x > 1 AND x > 2 AND x < 5", "2 < x < 5"),
        ("s > low AND s <= mid", "low < s <= mid"),
        ("k = (0,5]", 'k = "(0,5]"'),
    ],
)
def test_conditions_merge_and_print_as_people_write(written, printed):
    model = parse_model(f"ORDER s AS low < mid < high\nIF {written} THEN y = 1\nELSE y = 0", "m")
    assert f"IF {printed} THEN" in str(model)


@pytest.mark.parametrize(
    ("written", "printed"),
    [("0.4 < a/b", "a / b > 0.4"), ("2 >= a-b", "(a - b) <= 2"), ("1 < 2*a", "2 * a > 1")],
)
def test_a_number_may_stand_before_arithmetic_without_spaces(written, printed):
    model = parse_model(f"IF {written} THEN y = 1\nELSE y = 0", "m", {name: Attribute(name) for name in "ab"})
    assert f"IF {printed} THEN" in str(model)


def test_a_subclass_with_its_own_covers_is_not_matched_by_the_inherited_tree():
    class Odd(Threshold):
        def covers(self, table):
            return table.column(self.attribute) % 2 == 1

    assert (Bodies.of([[Odd("x", ">", 9)]]).first_match(TABLE) == 0).tolist() == [
        x in (1, 3) for x, *_ in ROWS
    ]


def test_long_tables_are_matched_run_by_run(monkeypatch):
    rules = [(Threshold("x", ">", 1.0), Equals("size", "small")), (Missing("kind"),)]
    table = TABLE.take(np.arange(300) % len(TABLE))
    expected = Bodies.of(rules).first_match(table).tolist()
    monkeypatch.setattr(matching, "_MAX_CHUNK_ROWS", 70)
    for rows_for_kernel in (0, 1000):
        monkeypatch.setattr(matching, "_ROWS_FOR_KERNEL", rows_for_kernel)
        assert Bodies.of(rules).first_match(table).tolist() == expected
