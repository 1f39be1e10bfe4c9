import pickle

import attrs
import numpy as np
import pandas as pd
import pytest
import sklearn

from rulewright import (
    CoveringClassifier,
    RandomRulesClassifier,
    RulewrightError,
    RulewrightWarning,
    load_model,
)
from rulewright.conditions import Condition
from rulewright.conditions.expressions import Cell, Compare, Magnitude
from rulewright.data import Attribute, Table
from rulewright.estimator import Fitting, PinnedRule
from rulewright.estimator.base import blank
from rulewright.search import Column, ColumnRefiner
from rulewright_engine.parsing.pinned import read_pinned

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
    assert "|x| > 4" in str(model) and "ABS(" in model.to_sql() and model.score(X, Y) == 1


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


def test_labels_that_match_no_class_are_named():
    model = CoveringClassifier().fit(X, np.where(Y, "yes", "no"))
    with pytest.warns(RulewrightWarning, match=r"no class of the model: 'no\.', 'yes\.'"):
        assert model.score(X, np.where(Y, "yes.", "no.")) == 0


def test_a_recount_renews_the_risks_and_keeps_the_labels(tmp_path):
    (tmp_path / "m.txt").write_text(
        "IF x > 4 THEN P(y = a) = 90%\nELSE P(y = a) = 5%\nPREDICT y = a ABOVE 50% ELSE b"
    )
    model = load_model(tmp_path / "m.txt")
    counted = model.recount(X, np.where(np.arange(60) % 4 == 0, "a", "b"))
    assert counted.to_frame()["risk"].tolist() == pytest.approx([0.25, 0.25], abs=0.03)
    (tmp_path / "m.txt").write_text(str(counted))
    assert list(load_model(tmp_path / "m.txt").predict(X)) == list(model.predict(X))


@pytest.mark.parametrize(
    ("text", "classes", "expected"),
    [
        ("IF x > 1 THEN -1", (-1, 1), {"label": 0}),
        ("SCORE y = 1 AGAINST -1\nIF x > 1 THEN -1", (-1, 1), {"points": -1, "about": 1}),
        ("IF x > 1 THEN +2 for 1, -3 for -1", (-1, 0, 1), {"label": 2, "by_class": (-3, 0, 2)}),
        ("IF x in {1, 2} THEN P(y = b) = 3%", ("a", "b"), {"about": 1}),
        ("IF x > 1 THEN -2.5", (), {"points": -2.5}),
    ],
)
def test_what_a_pinned_rule_says_is_kept(text, classes, expected):
    (rule,) = read_pinned(text, Table((Attribute("x"),), np.empty((0, 1))), Fitting(classes, target="y"))
    assert rule == PinnedRule(rule.conditions, **expected)


@pytest.mark.parametrize("learner", ["covering", "weighted_covering", "ripper", "random_rules", "rule_list"])
def test_a_wrong_name_of_any_component_is_found_without_a_fit(learner):
    for name in {"refiners", "heuristic", "teacher"} & blank(learner).get_params().keys():
        with pytest.raises(RulewrightError, match=r"unknown \w+ 'wrong'") as caught:
            blank(learner).set_params(**{name: "wrong"}).check_parameters()
        assert caught.value.keys[0] == name


@pytest.mark.parametrize("method", ["score", "check", "recount"])
def test_weights_may_be_named_after_the_fit_as_in_it(method):
    rows = X.assign(weight=1 + X.index % 3)
    measure = getattr(CoveringClassifier().fit(rows, Y, sample_weight="weight"), method)
    labels = Y ^ (X.index % 9 == 0)
    assert str(measure(rows, labels, "weight")) == str(measure(rows, labels, rows["weight"]))
    with pytest.raises(RulewrightError, match="Did you mean 'weight'"):
        measure(rows, labels, "wieght")
