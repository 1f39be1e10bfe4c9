import numpy as np
import pytest
from sklearn.model_selection import StratifiedKFold, cross_validate

from rulewright import CoveringClassifier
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
            cross_validate(CoveringClassifier(name), d.X, d.y, cv=folds, return_estimator=True)
            for d in datasets
        ]
        accuracy[name] = 100 * np.mean([run["test_score"] for run in runs])
        rules[name] = np.mean([len(model.rules_) for run in runs for model in run["estimator"]])
        assert accuracy[name] == pytest.approx(
            paper_table("table4", "rows").loc["mean, test sets", name], abs=2.5
        )
    assert max(accuracy, key=accuracy.get) == "correlation"
    assert 3 * rules.pop("wra") < min(rules.values())
