"""The SQL's text, its settings, and the command `show`."""

import subprocess
import sys

import attrs
import numpy as np
import pandas as pd
import pytest
import sqlglot

import engines
import export_cases as cases
from rulewright import CoveringClassifier, RulewrightError, RulewrightWarning
from rulewright.conditions import Equals, Threshold
from rulewright.data import Attribute
from rulewright.models import Model, Rule, RuleList
from rulewright_engine.parsing.models import parse_model
from rulewright_searchers.difference import DifferenceThreshold
from support import loans

RULES = "IF debt > 2 AND town != Rome THEN late\nIF day <= 2024-01-31 THEN late\nELSE repaid"
CARD = "SCORE y = 1 AGAINST 0\nIF debt > 2 THEN +3\nODDS DOUBLE EVERY 3 POINTS AND ARE EVEN AT 0"


def list_of(*conditions):
    attributes = tuple(
        attrs.evolve(attribute, values=(condition.value,)) if isinstance(condition, Equals) else attribute
        for condition in conditions
        for attribute in condition.attributes()
    )
    return Model(RuleList((Rule(conditions, "a"),), Rule((), "b"), ("a", "b")), "y", attributes, "named")


def test_no_dialect_means_sqlite():
    model = parse_model(RULES, "rules")
    assert (
        model.export("sql") == model.export("sql", dialect="sqlite") != model.export("sql", dialect="duckdb")
    )


def test_a_difference_and_a_quoted_category_run_in_sqlite():
    with engines.sqlite() as engine:
        engine.load(cases.pa.table({"a": [1.0, 3.0, None], "b": [2.0, 2.0, 2.0], 'c"': ["b'", " B'", "d"]}))
        conditions = DifferenceThreshold("a", "b", "<=", -0.5), Equals('c"', "b'")
        queries = [list_of(condition).export("sql") for condition in conditions]
        assert engine.evaluate(queries) == [["a", "b", "b"], ["a", "a", "b"]]


def test_a_condition_with_neither_a_tree_nor_sql_is_refused():
    class Odd(Threshold):
        def covers(self, table):
            return table.column(self.attribute) % 2 == 1

    with pytest.raises(RulewrightError, match=r"must define expression\(\) or to_sql\(\)"):
        list_of(Odd("x", ">", 9)).export("sql")


@pytest.mark.parametrize("kind", cases.KINDS)
def test_with_no_dialect_every_kind_of_model_runs_in_sqlite(kind):
    X, _ = loans(60)
    model = CoveringClassifier().fit(*loans(100)).model_
    model = cases.random_model(
        kind, model.attributes, model.predictor.bodies.conditions, np.random.default_rng(0)
    )
    with engines.sqlite() as engine:
        engine.load(cases.pa.table(X))
        cases.assert_agrees(engine, None, model, X)


@pytest.mark.parametrize("dialect", ["bigquery", "snowflake", "tsql", "oracle", "trino"])
def test_other_dialects_are_marked_and_keep_text_as_text(dialect):
    text = "\\'; drop table t; --"
    model = list_of(Equals("a b", text), Threshold("day", ">", 0, is_date=True), cases.OnlySql("n", "even"))
    with pytest.warns(RulewrightWarning, match=f"{dialect} is untested"):
        query = sqlglot.parse_one(model.export("sql", dialect=dialect), read=dialect)
    assert {node.name for node in query.find_all(sqlglot.exp.Column)} == {"a b", "day", "n"}
    assert text in {node.name for node in query.find_all(sqlglot.exp.Literal, sqlglot.exp.National)}


def test_many_rules_point_to_the_scorecard():
    conditions = [Threshold("x", ">", value) for value in range(5)]
    model = cases.random_model("ensemble", [Attribute("x")], conditions, np.random.default_rng(0), rules=1001)
    with pytest.warns(RulewrightWarning, match="1,001 rules .* scorecard"):
        assert "CASE WHEN" not in model.export("sql", dialect="duckdb", output="rule")  # its rules are data


def test_a_label_may_be_one_of_the_estimators_classes():
    model = CoveringClassifier().fit(pd.DataFrame({"x": range(40)}), np.arange(40) // 30)
    texts = [model.to_sql("PostgreSQL", "probability", label) for label in (model.classes_[0], "0", None)]
    assert texts[0] == texts[1] != texts[2]


@pytest.mark.parametrize(
    ("model", "settings", "message"),
    [
        (RULES, {"dialect": "duck"}, "Did you mean 'duckdb'"),
        (RULES, {"output": "odds"}, "output"),
        (RULES, {"output": "score", "label": "lat"}, "Did you mean 'late'"),
        (RULES, {"label": "late"}, "goes with the output score or probability"),
        ("ESTIMATE y\nSTART 1", {"output": "probability"}, "predicts a number"),
        ("IF a > 1 AND A > 1 THEN x\nELSE y", {"dialect": "duckdb"}, "'a' and 'A' are one column"),
        ('IF "${a}" > 1 THEN x\nELSE y', {"dialect": "spark"}, "as a variable"),
    ],
)
def test_what_cannot_be_written_is_refused(model, settings, message):
    with pytest.raises(RulewrightError, match=message):
        parse_model(model, "rules").export("sql", **settings)


def test_show_passes_its_options_on_and_names_the_default_database(cli, tmp_path):
    (tmp_path / "card.txt").write_text(CARD)
    model = parse_model(CARD, "card")
    plain = cli("show", "card.txt", "--format", "sql")
    assert (plain.out, "for SQLite" in plain.err) == (model.export("sql") + "\n", True)
    result = cli(
        "show", "card.txt", "--format", "sql", "--dialect", "spark", "--output", "probability", "--label", 0
    )
    assert (result.out, result.err) == (
        model.export("sql", dialect="spark", output="probability", label=0) + "\n",
        "",
    )
    assert cli("show", "card.txt", "--format", "python").out == model.export("python")
    assert "Did you mean 'json'" in cli("show", "card.txt", "--format", "jsno").err
    for name in ("text", "python"):
        result = cli("show", "card.txt", "--format", name, "--dialect", "spark")
        assert (result.status, "dialect" in result.err) == (2, True)


def test_show_takes_a_plugins_export_or_a_function_in_a_file(cli, tmp_path, install_plugin):
    source = "def target(model, label: str = ''):\n    return model.target + label\n"
    install_plugin(
        "exporter", source + "@hookimpl\ndef rulewright_exports():\n    return {'target': target}\n"
    )
    (tmp_path / "my_export.py").write_text(source + "def broken(model):\n    return 1 / 0\n")
    (tmp_path / "card.txt").write_text(CARD)
    for name in ("target", "my_export:target"):
        assert cli("show", "card.txt", "--format", name, "--label", "!").out == "y!\n"
    assert (
        "'my_export:broken' failed: ZeroDivisionError"
        in cli("show", "card.txt", "--format", "my_export:broken").err
    )


def test_show_needs_neither_scikit_learn_nor_numba(tmp_path):
    (tmp_path / "card.txt").write_text(CARD)
    program = """import sys\nfrom rulewright_app.cli import invoke
assert not any(invoke(["show", "card.txt", "--format", name]) for name in ("text", "csv", "sql", "python"))
assert not {"sklearn", "numba"} & set(sys.modules)"""
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True, capture_output=True)
