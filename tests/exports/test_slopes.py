"""A slope has the same steps in every export."""

import numpy as np
import pyarrow as pa
import pytest

import export_cases as cases

pytestmark = pytest.mark.filterwarnings("ignore::rulewright.RulewrightWarning")


def test_in_sql(engine, dialect):
    for model, X in cases.cards_with_slopes():
        engine.load(pa.table(X))
        cases.assert_agrees(engine, dialect, model, X)


def test_in_python():
    for model, X in cases.cards_with_slopes():
        cases.assert_module_agrees(model, X)


def test_in_single_precision():
    for model, X in cases.cards_with_slopes():
        np.testing.assert_array_equal(model.predict(X.astype({"share": np.float32})), model.predict(X))
