import ast
import csv
import io
import sys

import numpy as np
import pandas as pd
import pytest

import export_cases as cases
from rulewright import CoveringClassifier
from rulewright_engine.parsing.models import parse_model
from support import loans

pytestmark = pytest.mark.filterwarnings("ignore:Column .* unseen")


def awkward(seed):
    rng = np.random.default_rng(seed)
    table = cases.awkward_table(rng)
    return table, *cases.conditions_on(table, rng), rng


def test_every_condition_passes_the_same_rows():
    table, attributes, conditions, _ = awkward(0)
    for model in cases.one_bit_each(attributes, conditions):
        cases.assert_module_agrees(model, cases.as_frame(table), table.to_pylist())


@pytest.mark.parametrize("kind", cases.KINDS)
def test_every_kind_of_model_with_only_the_standard_library(kind):
    table, attributes, conditions, rng = awkward(cases.KINDS.index(kind))
    for rules in (0, 8, 30):
        model = cases.random_model(kind, attributes, conditions, rng, rules)
        cases.assert_module_agrees(model, cases.as_frame(table))
        imports = [
            node for node in ast.walk(ast.parse(model.export("python"))) if "Import" in type(node).__name__
        ]
        assert {node.module for node in imports} <= sys.stdlib_module_names


def test_rows_may_hold_the_values_of_pandas_numpy_or_a_csv_file():
    X, y = loans(200)
    model = CoveringClassifier().fit(X, y)
    assert len(model.needed_attributes()) == 5
    nullable = X.convert_dtypes()
    cases.assert_module_agrees(model.model_, X, [nullable.iloc[row] for row in range(len(X))])
    X = X.dropna(subset="region")
    cases.assert_module_agrees(model.model_, X, list(csv.DictReader(io.StringIO(X.to_csv()))))


def test_a_lacking_column_is_an_error_and_the_rules_can_be_read():
    model = parse_model("IF debt > 2 AND town != Rome THEN late\nELSE repaid\nKNOWN town = Oslo", "rules")
    assert "    if x['debt'] > 2.0 and x['town'] not in {'rome', '', " in model.export("python")
    with pytest.raises(KeyError, match="town"):
        cases.as_module(model)["predict"]({"debt": 3})


def test_points_may_span_more_totals_than_any_table_lists():
    rules = "".join(f"IF x{bit} > 0 THEN {2**bit * (-1) ** bit:+}\n" for bit in range(30))
    model = parse_model(
        f"SCORE y = a AGAINST b\n{rules}ODDS DOUBLE EVERY 9000000 POINTS AND ARE EVEN AT 7", "card"
    )
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 30))).add_prefix("x")
    cases.assert_module_agrees(model, X)
