"""What holds for every learner of rule lists."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.estimator_checks import check_estimator

from rulewright import CoveringClassifier, RipperClassifier, RuleListClassifier, RulewrightWarning, load_model
from support import ALL_REFINERS, loans, predict_in_sqlite


@pytest.fixture(scope="module", params=[CoveringClassifier, RipperClassifier, RuleListClassifier])
def learner(request):
    return request.param


@pytest.fixture(scope="module")
def model(learner):
    return learner(refiners=ALL_REFINERS).fit(*loans())


@pytest.mark.filterwarnings("ignore")
def test_scikit_learns_checks(learner):
    results = check_estimator(learner(), on_fail=None)
    assert [(r["check_name"], r["exception"]) for r in results if r["status"] == "failed"] == []


def test_learns_from_a_raw_frame_and_leaves_it_alone(learner):
    X, y = loans()
    model = learner().fit(X, y)
    assert model.score(*loans(seed=1)) > 0.85
    pd.testing.assert_frame_equal(X, loans()[0])


@pytest.mark.filterwarnings("ignore::rulewright.RulewrightWarning")
def test_every_form_of_the_model_predicts_alike(model, tmp_path):
    X, _ = loans(500, seed=1)
    X.loc[:40, "region"] = "unseen"
    X.loc[30:60, "since"] = pd.NaT
    model.save(tmp_path / "model.json")
    (tmp_path / "rules.txt").write_text(str(model))
    expected, loaded = list(model.predict(X)), load_model(tmp_path / "model.json")
    assert predict_in_sqlite(model, X) == expected
    assert list(model.classes_[model.predict_proba(X).argmax(axis=1)]) == expected
    for twin in (loaded, load_model(tmp_path / "rules.txt"), pickle.loads(pickle.dumps(model))):
        assert list(twin.predict(X)) == expected
    assert (type(loaded), loaded.rules_) == (type(model), model.rules_)
    assert (loaded.predict_proba(X) == model.predict_proba(X)).all()


def test_evidence_is_counted_on_the_rows_that_a_rule_decides(model):
    X, y = loans()
    decided = model.apply(X)
    for index, rule in [*enumerate(model.rules_), (-1, model.default_rule_)]:
        assert rule.support == np.sum(decided == index)
        assert rule.training_precision == pytest.approx(np.mean(y[decided == index] == rule.label))
        assert 0 <= rule.interval[0] <= rule.expected_precision <= rule.interval[1] <= 1
        assert rule.thin or rule.support >= 10


def test_explain_gives_the_deciding_rule(model):
    X = loans(30, seed=2)[0].set_axis(range(100, 130))
    explained = model.explain(X)
    assert list(explained.index) == list(X.index)
    assert list(explained["rule"]) == list(model.apply(X))
    assert list(explained["prediction"]) == list(model.predict(X))
    assert explained["expected_precision"].to_numpy() == pytest.approx(
        model.predict_proba(X).max(axis=1), abs=0.02
    )


def test_notebook_html_is_escaped(learner):
    X = pd.DataFrame({"<i>": ["<b>", "c"] * 30})
    html = learner().fit(X, ["<script>", "no"] * 30)._repr_mimebundle_()["text/html"]
    assert "&lt;script&gt;" in html
    assert not any(tag in html for tag in ("<script>", "<i>"))
    assert learner.__name__ in learner()._repr_html_()


@pytest.mark.parametrize("labels", [[True, False], [7, -1], ["01", "1"], [2.0, 3.0]])
def test_the_users_own_labels_come_back(learner, labels, tmp_path):
    X, y = np.repeat([[0], [1]], 20, axis=0), np.repeat(labels, 20)
    learner().fit(X, y).save(tmp_path / "model.json")
    assert repr(load_model(tmp_path / "model.json").predict([[0], [1]]).tolist()) == repr(labels)


@pytest.mark.parametrize(
    ("X", "y"),
    [([[1]], ["a"]), ([[1], [2]], ["a", "a"]), ([[np.nan], [np.nan], [np.nan]], ["a", "a", "b"])],
)
def test_degenerate_data_gives_the_default(learner, X, y):
    model = learner().fit(X, y)
    assert model.rules_ == []
    assert list(model.predict([[5]])) == predict_in_sqlite(model, pd.DataFrame({"x0": [5]})) == ["a"]


def test_rows_without_a_label_are_left_out(learner):
    with pytest.warns(RulewrightWarning, match="2 row"):
        model = learner().fit([[1], [2], [3], [4]], ["a", None, float("nan"), "a"])
    assert model.default_rule_.support == 2


def test_the_seed_alone_decides(model):
    X, y = loans()
    assert str(clone(model).set_params(n_jobs=2).fit(X[::-1], y[::-1])) == str(model)


def test_weights_count_as_rows(learner):
    (X, y), weights = loans(120), np.random.default_rng(0).integers(0, 4, 120)
    repeated = X.index.repeat(weights)
    weighted, copied = learner().fit(X, y, sample_weight=weights), learner().fit(X.loc[repeated], y[repeated])
    assert str(weighted).partition("# Note:")[0] == str(copied).partition("# Note:")[0]


def test_expected_precision_is_near_the_truth_and_below_training_precision(learner):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(8000, 12))
    y = rng.random(8000) < 1 / (1 + np.exp(-1.2 * X[:, 0] - X[:, 1]))
    gaps = []
    for start in range(0, 1200, 300):
        model = learner().fit(X[start : start + 300], y[start : start + 300])
        explained = model.explain(X[1200:]).assign(truth=y[1200:]).query("rule >= 0")
        truth = np.mean(explained["prediction"] == explained["truth"])
        gaps.append([explained[kind].mean() - truth for kind in ("expected_precision", "training_precision")])
    expected_gap, training_gap = np.mean(gaps, axis=0)
    assert abs(expected_gap) < 0.05
    assert expected_gap < training_gap - 0.02


def test_pipeline_and_grid_search():
    pipeline = make_pipeline(FunctionTransformer(), CoveringClassifier())
    grid = {"coveringclassifier__heuristic": ["wra", {"use": "m_estimate", "m": 2}]}
    assert GridSearchCV(pipeline, grid, cv=2, error_score="raise").fit(*loans()).best_score_ > 0.8


def test_float32_and_float64_copies_of_the_data_agree(learner):
    values = np.tile([0.7, 0.8, 0.9], 30)[:, None]
    y = np.tile(["low", "middle", "high"], 30)
    assert learner().fit(values.astype(np.float32), y).score(values, y) == 1


def test_a_failed_fit_leaves_the_old_model(learner):
    X, y = np.repeat([[0], [1]], 20, axis=0), np.repeat(["a", "b"], 20)
    model = learner().fit(X, y)
    with pytest.raises(ValueError, match="unknown refiner"):
        model.set_params(refiners="none").fit(X, np.repeat(["z", "c"], 20))
    assert model.score(X, y) == 1
