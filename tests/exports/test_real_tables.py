"""On analysts' tables, the learners' own models predict the same in every engine and in Python."""

import os
from functools import cache

import pyarrow as pa
import pytest

import export_cases as cases
from rulewright import read_dataset
from rulewright.components import build

pytestmark = pytest.mark.filterwarnings("ignore::rulewright.RulewrightWarning")

# Table: the column of classes, and one of numbers.
TABLES = {"hmeq": ("BAD", "LOAN")}
if os.environ.get("RULEWRIGHT_TEST_SEEDS"):
    TABLES |= {"telco": ("Churn", "MonthlyCharges"), "steel_load": ("Load_Type", "Usage_kWh")}
CASES = pytest.mark.parametrize(
    ("name", "learner"),
    [
        (name, learner)
        for name in TABLES
        for learner in ("rule_list", "rule_set", "scorecard", "scorecard_regressor")
    ],
)


@cache
def fitted(folder, name, learner):
    """On a part of the rows, so that the others bring unseen values."""
    numeric = learner == "scorecard_regressor"
    data = read_dataset(
        folder / f"tables/{name}.csv.gz",
        target=TABLES[name][numeric],
        target_type="number" if numeric else "classes",
    )
    X = data.X.astype(dict.fromkeys(data.X.select_dtypes("number").columns[::2], "float32"))
    step = len(X) // 1500
    settings = {"positive": data.y.value_counts().index[-1]} if learner == "rule_set" else {}
    model = build("learner", {"use": learner, **settings}).fit(X[::step], data.y[::step]).model_
    assert model.predictor.size()[0] > 1
    return model, X


@CASES
def test_in_a_database(engine, dialect, shared, name, learner):
    model, X = fitted(shared, name, learner)
    table = pa.table(
        X[model.needed_attributes()].astype(
            {column: object for column in model.needed_attributes() if X[column].dtype == "category"}
        )
    )
    engine.load(table)
    cases.assert_agrees(engine, dialect, model, X)


@CASES
def test_in_python(shared, name, learner):
    cases.assert_module_agrees(*fitted(shared, name, learner))
