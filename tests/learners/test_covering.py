import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import StratifiedKFold, cross_validate

from rulewright import CoveringClassifier, RulewrightWarning
from rulewright.components import build
from rulewright_studies.rule_precision.published import paper_table
from support import loans


def test_classes_go_from_rarest_to_default_and_each_rule_is_mostly_right():
    X, y = loans()
    model = CoveringClassifier("laplace").fit(X, y)
    order = dict.fromkeys([*(rule.label for rule in model.rules_), model.default_rule_.label])
    assert list(order) == list(y.value_counts().index[::-1])
    assert all(rule.training_precision > 0.5 for rule in model.rules_)


def test_thresholds_occur_in_the_data():
    X = np.random.default_rng(0).normal(size=(80, 1)).round(3)
    model = CoveringClassifier().fit(X, np.abs(X[:, 0]) < 0.5)
    assert {condition.value for rule in model.rules_ for condition in rule.conditions} < set(X[:, 0])


WALKS = pd.DataFrame(
    [("sun", "calm", "yes")] * 3
    + [("sun", "gale", "no")] * 2
    + [("rain", "calm", "yes")]
    + [("rain", "calm", "no")] * 2
    + [("rain", "gale", "no")] * 2,
    columns=["sky", "wind", "walk"],
)


def test_the_trace_equals_a_case_worked_out_on_paper():
    """Laplace is (p + 1) / (p + n + 2). `wind = gale` covers no positive, and so is no candidate."""
    model = CoveringClassifier("laplace", trace=5).fit(WALKS[["sky", "wind"]], WALKS["walk"])
    assert list(model.trace_.itertuples(index=False, name=None)) == [
        ("yes", 1, 1, "wind = calm", 4, 2, 4, 6, 5 / 8, "refined"),
        ("yes", 1, 1, "sky = sun", 3, 2, 4, 6, 4 / 7, ""),
        ("yes", 1, 1, "sky = rain", 1, 4, 4, 6, 2 / 7, ""),
        ("yes", 1, 2, "wind = calm AND sky = sun", 3, 0, 4, 6, 4 / 5, "refined"),
        ("yes", 1, 2, "wind = calm AND sky = rain", 1, 2, 4, 6, 2 / 5, ""),
        ("yes", 1, 0, "wind = calm AND sky = sun", 3, 0, 4, 6, 4 / 5, "kept"),
        ("yes", 2, 1, "wind = calm", 1, 2, 1, 6, 2 / 5, "refined"),
        ("yes", 2, 1, "sky = rain", 1, 4, 1, 6, 2 / 7, ""),
        ("yes", 2, 0, "wind = calm", 1, 2, 1, 6, 2 / 5, "refused"),
    ]
    assert not hasattr(model.set_params(trace=0).fit(WALKS[["sky", "wind"]], WALKS["walk"]), "trace_")


def test_the_command_line_prints_the_trace(cli, tmp_path):
    WALKS.to_csv(tmp_path / "walks.csv", index=False)
    settings = "--set", "heuristic=laplace", "--set", "trace=1"
    words = " ".join(
        cli("fit", tmp_path / "walks.csv", "--learner", "covering", *settings).out.replace("#", "").split()
    )
    assert "Search 2, for yes: P = 1, N = 6 step 1 * p = 1 n = 2 score = 0.4 wind = calm refused" in words


@pytest.mark.filterwarnings("ignore:A rule tests")
@pytest.mark.parametrize(
    ("heuristic", "searcher"),
    [
        ("wra", "best_rule"),
        ("wra", "beam"),
        ("foil_gain", "last_rule"),
        ("laplace", "random_rule"),
        ("laplace", "seeded_rule"),
    ],
)
def test_a_trace_changes_no_rule_and_names_each(heuristic, searcher):
    plain, traced = (CoveringClassifier(heuristic, searcher, trace=k).fit(*loans(120)) for k in (0, 2))
    assert plain.rules_ == traced.rules_ and plain.score(*loans(seed=1)) > 0.7
    kept = traced.trace_.query("outcome == 'kept'")
    assert (kept["p"] + kept["n"]).tolist()[: len(plain.rules_)] == [rule.support for rule in plain.rules_]


def test_an_early_stop_warns_and_persist_goes_on():
    """The best rule by WRA is `x > 0.5`, with 40% positives. Within it, `z > 0.8` is pure."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.random((1000, 2)).round(2), columns=["x", "z"])
    y = (X["x"] > 0.5) & ((X["z"] > 0.8) | (rng.random(1000) < 0.25))
    with pytest.warns(RulewrightWarning, match="left 100% of class [Tt]rue uncovered.*persist=True"):
        assert CoveringClassifier("wra").fit(X, y).rules_ == []
    with warnings.catch_warnings(action="error"):
        first = CoveringClassifier("wra", persist=True).fit(X, y).rules_[0]
    assert first.training_precision > 0.9 and first.support > 80


def test_the_forest_baseline_takes_a_raw_frame():
    forest = build("learner", {"use": "random_forest", "n_estimators": 20})
    X, y = loans(seed=1)
    assert forest.fit(*loans()).score(X.iloc[:, ::-1], y) > 0.85


@pytest.mark.filterwarnings("ignore")
def test_the_five_heuristics_come_out_as_in_table_4(shared):
    sources = build("dataset", {"use": "uci", "group": "test10", "data_dir": shared / "uci"}).members()
    datasets = [source.load(0) for source in sources]
    accuracy, rules = {}, {}
    for name in ("precision", "laplace", "accuracy", "wra", "correlation"):
        folds = StratifiedKFold(10, shuffle=True, random_state=0)
        runs = [
            cross_validate(
                CoveringClassifier(name, estimate_precision=False), d.X, d.y, cv=folds, return_estimator=True
            )
            for d in datasets
        ]
        accuracy[name] = 100 * np.mean([run["test_score"] for run in runs])
        rules[name] = np.mean([len(model.rules_) for run in runs for model in run["estimator"]])
        assert accuracy[name] == pytest.approx(
            paper_table("table4", "rows").loc["mean, test sets", name], abs=2.5
        )
    assert max(accuracy, key=accuracy.get) == "correlation"
    assert 3 * rules.pop("wra") < min(rules.values())
