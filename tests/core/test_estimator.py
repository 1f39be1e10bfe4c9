import pickle

import attrs
import numpy as np
import pandas as pd
import pytest
import sklearn

from rulewright import CoveringClassifier, RandomRulesClassifier, RulewrightError, RulewrightWarning
from rulewright.conditions import Condition
from rulewright.conditions.expressions import Cell, Compare, Magnitude
from rulewright.data import Attribute
from rulewright.search import Column, ColumnRefiner

X = pd.DataFrame({"x": np.arange(-30, 30) / 4, "shop": np.arange(60) // 30})
Y = (X["x"].abs() > 4).to_numpy()


@attrs.frozen
class Far(Condition):
    kind = "far"
    operator: str
    value: float

    def attributes(self):
        return (Attribute("x"),)

    def expression(self):
        return Compare(Magnitude(Cell("x")), self.operator, self.value)

    def __str__(self):
        return f"|x| {self.operator} {self.value}"


class Distance(ColumnRefiner):
    def columns(self, examples):
        yield Column("threshold", lambda: np.abs(examples.table.column("x")), Far)


def test_a_pickle_holds_the_versioned_model_and_no_inner_class():
    content = pickle.dumps(CoveringClassifier().fit(X, Y))
    assert b'"format": "rulewright-model"' in content
    assert b"rulewright_learners" not in content and b"rulewright.models" not in content
    assert list(pickle.loads(content).predict(X)) == list(Y)


def test_a_condition_that_no_plugin_registers_is_pickled_too():
    model = pickle.loads(pickle.dumps(CoveringClassifier(refiners=Distance()).fit(X, Y)))
    assert "|x| > 4" in str(model) and 'ABS("x") > 4' in model.to_sql() and model.score(X, Y) == 1


@pytest.mark.parametrize("role", ["groups", "times"])
@pytest.mark.parametrize("given", ["shop", X["shop"]], ids=["name", "column"])
def test_the_column_of_groups_or_times_is_not_tested(role, given):
    model = CoveringClassifier().fit(X[["shop", "x"]], X["shop"] == 1, **{role: given})
    assert model.needed_attributes() == ["x"] and model.feature_importances_.tolist() == [0, 1]
    with pytest.raises(RulewrightError, match="Did you mean 'shop'"):
        CoveringClassifier().fit(X, Y, **{role: "shops"})


def test_an_ensemble_has_an_importance_for_every_column():
    model = RandomRulesClassifier(5).fit(X.assign(shop=np.arange(60) // 3), Y, groups="shop")
    assert model.feature_importances_.tolist() == [1, 0]


@pytest.mark.parametrize(
    ("column", "message"),
    [(pd.date_range("2020-01-01", periods=60), "tests the date"), (np.arange(60) + 1000, "identifier")],
)
def test_a_column_that_new_rows_leave_behind_is_warned_of(column, message):
    with pytest.warns(RulewrightWarning, match=message):
        model = CoveringClassifier().fit(pd.DataFrame({"when": column}), np.arange(60) > 40)
    assert message in str(model)


def test_too_many_classes_point_to_the_regressor():
    with pytest.raises(RulewrightError, match=r"limit of 1,000.*ScorecardRegressor"):
        CoveringClassifier().fit(np.zeros((1001, 1)), np.arange(1001))


def test_an_unfitted_model_displays_without_diagrams():
    with sklearn.config_context(display="text"):
        assert CoveringClassifier()._repr_mimebundle_() == {"text/plain": "CoveringClassifier()"}
