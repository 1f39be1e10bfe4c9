"""A list of risks falls, and its conditions are those that a person would write."""

import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_blobs
from sklearn.metrics import roc_auc_score
from sklearn.tree import DecisionTreeClassifier

from rulewright import RuleListClassifier
from rulewright.conditions import conjunction_text
from rulewright_learners.rule_list import base, criteria
from rulewright_learners.rule_list.settings import ListSettings


def texts(model):
    return [conjunction_text(rule.conditions) for rule in model.rules_]


def drawn(rng, risks):
    return (rng.random(len(risks)) < risks).astype(int)


def smooth(rows, seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(rows, 5)).round(2)).add_prefix("x")
    return X, drawn(rng, 1 / (1 + np.exp(2.5 - X.to_numpy() @ [1.2, 0.9, 0.6, 0.4, 0])))


def safe_segment():
    """The truth is one rule of low risk, which a falling list can only say by its opposites."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.integers(100, size=(3000, 2)), columns=["a", "b"])
    return X, drawn(rng, np.where((X["a"] >= 40) & (X["b"] >= 40), 0.02, 0.4))


@pytest.mark.parametrize("seed", range(3))
def test_risks_fall_strictly_and_every_cut_of_the_list_flags_the_riskiest(seed):
    X, y = smooth(700, seed)
    model = RuleListClassifier().fit(X, y)
    risks = np.array(model.rule_list_.risks)
    assert len(risks) > 5 and np.all(np.diff(risks) < 0)
    for cut in range(1, len(risks)):
        is_flagged = np.any([rule.covers(model.model_.table(X)) for rule in model.rules_[:cut]], axis=0)
        assert np.array_equal(is_flagged, model.predict_proba(X)[:, 1] > risks[cut] + 1e-9)


def test_a_free_list_may_begin_with_a_low_risk_and_pinned_rules_stay_on_top():
    X, y = safe_segment()
    free = RuleListClassifier(order="free").fit(X, y)
    assert len(free.rules_) == 1 and free.rule_list_.risks[0] < 0.05
    falling = RuleListClassifier().fit(X, y)
    assert sorted(texts(falling)) == ["a <= 39", "b <= 39"]
    pinned = RuleListClassifier(pinned="a > 80 AND b > 80").fit(X, y)
    first, *learned = pinned.rule_list_.risks
    assert pinned.rules_[0].pinned and first < 0.06 and learned == sorted(learned, reverse=True)


def test_estimates_that_rise_are_pooled_and_keep_the_order_of_the_search():
    estimates = base._falling(np.array([0.8, 0.3, 0.4, 0.1]), np.ones(4), np.array([0.8, 0.36, 0.34, 0.1]))
    assert estimates == pytest.approx([0.8, 0.36, 0.34, 0.1])


def test_earning_by_the_ranking_ranks_better(monkeypatch):
    def auc():
        X, y = smooth(20_000, seed=99)
        fits = (RuleListClassifier(max_rules=3).fit(*smooth(1500, seed)) for seed in range(3))
        return np.mean([roc_auc_score(y, model.predict_proba(X)[:, 1]) for model in fits])

    with_ranking = auc()
    monkeypatch.setattr(criteria, "SETTINGS", ListSettings(ranking_weight=0))
    assert with_ranking > auc() + 0.003


def test_a_negation_gives_way_to_a_positive_test_on_the_column_that_it_stands_for():
    rng = np.random.default_rng(0)
    internet = rng.choice(["dsl", "fibre", "none"], 3000)
    backup = np.where(internet == "none", "no internet", rng.choice(["yes", "no"], 3000))
    y = drawn(rng, np.where(internet == "none", 0.03, 0.4))
    # A few slips make the later column fit the labels a little better.
    backup[np.flatnonzero((internet != "none") & (y == 0))[:4]] = "no internet"
    model = RuleListClassifier().fit(pd.DataFrame({"internet": internet, "backup": backup}), y)
    assert texts(model) == ["internet in {dsl, fibre}"]


def test_of_two_like_columns_a_rule_takes_the_one_that_the_list_uses():
    rng = np.random.default_rng(0)
    months = rng.integers(1, 61, 6000)
    X = pd.DataFrame({"paid": np.maximum(months, 20) * 10.0, "months": months})
    y = drawn(rng, np.select([months <= 5, months <= 10, months <= 40], [0.9, 0.6, 0.3], 0.03))
    assert texts(RuleListClassifier(teacher=None).fit(X, y)) == [
        "months <= 5",
        "months <= 10",
        "months <= 40",
    ]


def test_a_condition_that_excludes_next_to_no_real_rows_is_dropped():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"debt": rng.random(3000).round(2), "age": rng.integers(20, 70, 3000)})
    X.loc[np.flatnonzero(X["debt"] > 0.7)[:1], "age"] = 99
    X.loc[np.flatnonzero(X["debt"] < 0.7)[:600], "age"] = 99

    y = drawn(rng, np.where(X["debt"] > 0.7, 0.6, 0.05))
    # The teacher has learned something of the very old, of whom only one real row has a high debt.
    made_up = X.assign(age=rng.integers(20, 100, 3000))
    risks = np.where((made_up["debt"] > 0.7) & (made_up["age"] < 90), 0.6, 0.05)
    teacher = DecisionTreeClassifier(max_leaf_nodes=3).fit(made_up, drawn(rng, risks))
    model = RuleListClassifier(teacher=teacher).fit(X, y)
    assert texts(model) == ["debt > 0.7"]


@pytest.mark.parametrize(
    ("risk_of_gaps", "rules"), [(0.85, ["(debt > 0.9 or missing)"]), (0.7, ["debt > 0.9", "debt is missing"])]
)
def test_gaps_join_a_range_only_where_their_outcomes_are_alike(risk_of_gaps, rules):
    rng = np.random.default_rng(0)
    debt = np.where(rng.random(3000) < 0.1, np.nan, rng.random(3000).round(2))
    y = drawn(rng, np.select([np.isnan(debt), debt > 0.9], [risk_of_gaps, 0.85], 0.05))
    assert texts(RuleListClassifier(2, teacher=None).fit(pd.DataFrame({"debt": debt}), y)) == rules


def test_a_few_stray_values_are_not_joined_to_the_gaps():
    value = np.r_[np.full(100, np.nan), np.full(4, 900), np.arange(896) % 500]
    model = RuleListClassifier(teacher=None).fit(pd.DataFrame({"value": value}), np.arange(1000) < 104)
    assert "or missing" not in str(model) and "value is missing" in texts(model)


def test_rare_classes_keep_their_rules_under_the_teacher():
    sizes = [60, 60, *[4] * 10]
    X, y = make_blobs([2 * size for size in sizes], 6, cluster_std=0.4, random_state=0, shuffle=False)
    model = RuleListClassifier().fit(X[::2], y[::2])
    assert len(set(model.predict(X))) >= 11


@pytest.mark.parametrize("seed", range(5))
def test_the_generated_cases_come_out_right(shared, monkeypatch, seed):
    monkeypatch.syspath_prepend(shared)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    import generated_cases as cases

    def columns_by_rule(make, **size):
        X = make(seed=seed, **size)
        model = RuleListClassifier().fit(X.iloc[:, :-1], X.iloc[:, -1])
        return sorted(sorted(test.attribute for test in rule.conditions) for rule in model.rules_)

    assert columns_by_rule(cases.category_sets) == [["region"]]
    assert columns_by_rule(cases.missing_and_threshold) == [["age", "income"]]
    assert columns_by_rule(cases.rare_segment) == [["amount"]]
    assert columns_by_rule(cases.two_boxes) == [["x0", "x1"], ["x2"]]
    assert set().union(*columns_by_rule(cases.noisy_churn)) <= {"months", "fee", "plan", "help"}
