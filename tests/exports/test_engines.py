"""In real databases, the SQL gives what the model does."""

import os
import re
from functools import partial
from itertools import product

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pytest

import engines
import export_cases as cases
from rulewright import ScorecardClassifier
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


@pytest.fixture(scope="module")
def card_of_clean_rows():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"age": rng.integers(20, 70, 2000) * 1.0, "job": rng.choice(["Clerk", "Pilot"], 2000)})
    log_odds = 2.0 * (X["age"] > 30) + 2.0 * (X["age"] > 60) - 2.0 * (X["job"] == "Pilot") - 1
    card = ScorecardClassifier(teacher=None).fit(X, rng.logistic(size=2000) < log_odds)
    assert {attribute.name for attribute in card.model_.tested} == {"age", "job"}
    return card.model_


@pytest.mark.filterwarnings("ignore:.*missing")
def test_a_row_with_one_cell_to_clean_gets_it_cleaned(engine, dialect, card_of_clean_rows):
    cells = list(product([25.0, 45.0, 65.0, None, np.nan], ["Clerk", "Pilot", " PILOT", "clerk", "", None]))
    table = pa.table(list(map(list, zip(*cells, strict=True))), ["age", "job"])
    engine.load(table)
    for as_select in (False, True):
        cases.assert_agrees(
            engine, dialect, card_of_clean_rows, table.to_pandas(), ["score"], as_select=as_select
        )


@pytest.mark.parametrize("database", ["duckdb", "postgres", "spark"])
def test_an_expression_states_its_rules_plainly_for_clean_rows(card_of_clean_rows, database):
    expression = card_of_clean_rows.export("sql", dialect=database, output="score")
    plain_rules = expression.partition("\nTHEN ")[2].partition("\nELSE ")[0]
    assert "age" in plain_rules and "job" in plain_rules
    assert not re.search("COALESCE|NULLIF|LOWER", plain_rules)


@pytest.mark.parametrize("dialect", ["postgres"], indirect=True)
def test_postgres_cleans_each_column_once_and_on_several_cores(engine, card_of_clean_rows):
    engine.load(pa.table({"age": [30.0], "job": ["Clerk"]}))
    select = card_of_clean_rows.export("sql", dialect="postgres", output="score", table="cases")
    with engine.connection.transaction():
        for setting in ("parallel_setup_cost", "parallel_tuple_cost", "min_parallel_table_scan_size"):
            engine.execute(f"SET LOCAL {setting} = 0")
        plan = str(
            engine.connection.execute(
                f"EXPLAIN VERBOSE SELECT SUM(score) FROM ({select}) AS scored"
            ).fetchall()
        )
    assert plan.count("NULLIF") == 1
    assert "Parallel Seq Scan" in plan
