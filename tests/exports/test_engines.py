"""In real databases, the SQL gives what the model does."""

import os
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pytest

import engines
import export_cases as cases
from rulewright.data import Attribute
from rulewright.models import Model, Rule, RuleList
from rulewright_engine.parsing.models import parse_model
from rulewright_outcomes.classes.multiclass import MulticlassScorecard

pytestmark = pytest.mark.filterwarnings("ignore:Column .* unseen")
SEEDS = range(int(os.environ.get("RULEWRIGHT_TEST_SEEDS", 1)))


def loaded(engine, seed):
    rng = np.random.default_rng(seed)
    table = cases.awkward_table(rng)
    if isinstance(engine, engines.MySQL):  # it holds no infinity
        for place, column in enumerate(table.columns):
            if pa.types.is_floating(column.type):
                table = table.set_column(
                    place, table.field(place), pc.if_else(pc.is_inf(column), None, column)
                )
    engine.load(table)
    return cases.as_frame(table), *cases.conditions_on(table, rng), rng


@pytest.mark.parametrize("seed", SEEDS)
def test_every_condition_passes_the_same_rows(engine, dialect, seed):
    X, attributes, conditions, _ = loaded(engine, seed)
    models = list(cases.one_bit_each(attributes, conditions))
    results = engine.evaluate([model.export("sql", dialect=dialect) for model in models])
    differing = [
        str(rule.conditions[0])
        for model, found in zip(models, results, strict=True)
        for rule in model.predictor.rules
        if np.any((np.int64(found) ^ np.int64(model.predict(X))) & rule.points)
    ]
    assert differing == []


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("kind", cases.KINDS)
def test_every_output_of_every_kind_of_model(engine, dialect, kind, seed):
    X, attributes, conditions, rng = loaded(engine, [seed, cases.KINDS.index(kind)])
    for rules in (8, 0):
        cases.assert_agrees(engine, dialect, cases.random_model(kind, attributes, conditions, rng, rules), X)


@pytest.mark.parametrize("kind", cases.KINDS)
def test_a_whole_select_gives_the_same(engine, dialect, kind):
    X, attributes, conditions, rng = loaded(engine, [1, cases.KINDS.index(kind)])
    model = cases.random_model(kind, attributes, conditions, rng)
    cases.assert_agrees(engine, dialect, model, X, ["prediction", "score"], as_select=True)


def test_a_rules_name_stays_a_comment(engine, dialect):
    X = pd.DataFrame({"x": [0.0, 2.0], "clean_x": [2.0, 0.0]})
    engine.load(pa.table(X))
    rules = [
        Rule((cases.Threshold("x", ">", 1),), "a", name=name)
        for name in ["big\r'one' */ ${x};\\", *cases.TEXTS]
    ]
    model = Model(RuleList(tuple(rules), Rule((), "b"), ("a", "b")), "y", tuple(map(Attribute, X)), "named")
    cases.assert_agrees(engine, dialect, model, X, as_select=True)
    assert "-- rule 0: big 'one'" in model.export("sql", dialect=dialect, table="cases")


def test_many_rules_share_their_columns(engine, dialect):
    X, attributes, conditions, rng = loaded(engine, 0)
    model = cases.random_model("ensemble", attributes, conditions, rng, rules=300)
    cases.assert_agrees(engine, dialect, model, X, None if dialect == "duckdb" else ["prediction", "rule"])


def test_more_classes_than_a_function_takes_arguments(engine, dialect):
    X = pd.DataFrame({"x": [0.0, 149.0, 7.0, np.nan]})
    engine.load(pa.table(X))
    bodies, points = (
        [(cases.Equals("x", value),) for value in (7, 149)],
        np.eye(150, dtype=int)[[7, 149]].tolist(),
    )
    card = cases.summed(
        bodies, points, [0] * 150, partial(MulticlassScorecard, doubling=1), tuple(range(150))
    )
    model = Model(card, "y", (Attribute("x"),), "named")
    cases.assert_agrees(engine, dialect, model, X, ["prediction"])


def test_printed_rules_do_not_know_the_types_of_their_columns(engine, dialect):
    table = pa.table(
        {
            "gap": [1.0, np.nan, None, 2.0, 2.0, 2.0, 2.0],
            "code": ["1", "1", "1", "A", "1", "B", "B"],
            "flag": [0.0, 0.0, 0.0, 0.0, 0.0, np.nan, 0.0],
            "weekend": [True, True, True, True, False, True, True],
        }
    )
    engine.load(table)
    text = """IF gap is missing THEN a\nIF code = A THEN b\nIF weekend = "FALSE" THEN c\nIF code = 1 THEN d
    IF flag != 1 THEN e\nELSE f"""
    model = parse_model(text, "rules")
    assert "".join(model.predict(table.to_pandas())) == "daabcfe"
    cases.assert_agrees(engine, dialect, model, table.to_pandas(), ["prediction"])


def test_a_column_that_the_table_lacks_is_an_error(engine, dialect):
    engine.load(pa.table({"x": [1.0]}))
    with pytest.raises(Exception, match="debt"):
        engine.evaluate([parse_model("IF debt > 1 THEN a\nELSE b", "rules").export("sql", dialect=dialect)])
