import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import recall_score

from rulewright import RuleListClassifier, RulewrightError
from rulewright.components import build
from rulewright.conditions import Threshold
from rulewright.data.frames import infer_table
from rulewright.models import Rule
from rulewright.threads import Threads
from rulewright_learners.rule_list import strategy
from rulewright_learners.rule_list.pool import Pool
from rulewright_learners.rule_list.selection import Selection
from rulewright_learners.rule_list.settings import Settings


def slope(rows, seed=0):
    X = np.random.default_rng(seed).normal(size=(rows, 5))
    return X, X[:, 0] + X[:, 1] + X[:, 2] > 0


@given(st.integers(0, 10_000), st.sampled_from([None, 2]))
def test_no_single_move_improves_the_selected_list(seed, max_rules):
    rng = np.random.default_rng(seed)
    table, worth = infer_table(rng.integers(0, 6, (70, 3))), rng.random((3, 70)) ** 4

    def random_body():
        return tuple(
            {
                Threshold(f"x{rng.integers(3)}", rng.choice(["<=", ">"]), float(rng.integers(5)))
                for _ in range(2)
            }
        )

    def objective(rules, default):
        labels = np.full(70, default)
        for body, label in reversed(rules):
            labels[Rule(body, label).covers(table)] = label
        return worth[labels, np.arange(70)].sum() - sum(0.2 * (1 + len(body) / 2) for body, _ in rules)

    pool, proposals = Pool(table, Threads()), [(random_body(), int(rng.integers(3))) for _ in range(12)]
    pool.add(proposals)
    selection = Selection(pool, worth, 0.2, max_rules, Threads())
    selection.improve(sweeps=100)
    rules, default = list(selection.draft().rules), selection.default
    places = range(len(rules) + 1)
    neighbours = [
        rules[:i] + new + rules[i + gone :]
        for i in places
        for gone in (0, 1)
        for new in [[], *([p] for p in proposals)]
    ]
    best = max(objective(other, default) for other in neighbours if len(other) <= (max_rules or 99))
    assert max(best, *(objective(rules, label) for label in range(3))) == pytest.approx(
        objective(rules, default)
    )


def test_the_knob_trades_size_for_accuracy():
    large, small = (RuleListClassifier(cost).fit(*slope(500)) for cost in (0.5, 10))
    assert large.size()[0] > 2 * small.size()[0] > 0
    assert large.score(*slope(3000, seed=1)) > small.score(*slope(3000, seed=1))


@pytest.mark.parametrize("searcher", ["best_rule", "last_rule", {"use": "beam", "width": 2}, "random_rule"])
def test_hard_limits_hold_with_every_searcher(searcher):
    model = RuleListClassifier(max_rules=3, max_conditions=2, searcher=searcher, heuristics="wra").fit(
        *slope(300)
    )
    assert 1 <= len(model.rules_) <= 3
    assert max(len(rule.conditions) for rule in model.rules_) <= 2


@pytest.mark.parametrize(("rows", "share"), [(100, 0.5), (500, 0.3), (6000, 0.5)])
def test_noise_gives_next_to_no_rules(rows, share):
    sizes = []
    for seed in range(3):
        rng = np.random.default_rng(seed)
        model = RuleListClassifier().fit(rng.normal(size=(rows, 10)), rng.random(rows) < share)
        sizes.append(len(model.rules_))
    assert sum(sizes) <= 1


@pytest.mark.parametrize("rows", [2000, 10_000])
def test_balanced_weights_find_a_two_percent_class(rows):
    rng = np.random.default_rng(0)
    X = rng.random((2 * rows, 6))
    y = (X[:, 0] > 0.7) & (X[:, 1] > 0.7) & (rng.random(2 * rows) < 0.22)
    model = RuleListClassifier(class_weight="balanced").fit(X[:rows], y[:rows])
    predicted = model.predict(X[rows:])
    assert recall_score(y[rows:], predicted) > 0.8
    assert list(model.predict_proba(X[rows:]).argmax(axis=1)) == list(predicted)
    # The evidence is in real rows, not in weighted ones.
    expected = model.explain(X[rows:][predicted])["expected_precision"].mean()
    assert expected == pytest.approx(y[rows:][predicted].mean(), abs=0.07)


def test_an_unknown_class_in_class_weight_is_an_error():
    with pytest.raises(RulewrightError, match="Did you mean 'late'"):
        RuleListClassifier(class_weight={"lat": 2}).fit([[0], [1]], ["late", "paid"])


def test_thresholds_are_short_and_exact_despite_binning():
    X = pd.DataFrame({"income": np.random.default_rng(0).lognormal(10, 1, 20_000)})
    model = RuleListClassifier().fit(X, X["income"] > 47_300)
    assert [condition.value for condition in model.rules_[0].conditions] == [47_300]


def test_the_teacher_is_overruled_where_it_cannot_see_the_concept():
    train, test = (
        build("dataset", {"use": "f1", "examples": 400, "attributes": 6}).load(seed) for seed in (0, 1)
    )
    model = RuleListClassifier(refiners=["numeric_threshold", "difference"]).fit(train.X, train.y)
    assert model.score(test.X, test.y) > 0.98


def test_a_sample_of_many_rows_keeps_a_rare_class_and_threads_change_nothing(monkeypatch):
    monkeypatch.setattr(strategy, "SETTINGS", Settings(max_rows=5000))
    X = np.random.default_rng(0).random((30_000, 3))
    y = np.where(X[:, 0] > 0.997, 2, X[:, 1] + X[:, 2] > 1)
    one, two = (RuleListClassifier(n_jobs=n_jobs).fit(X, y) for n_jobs in (1, 2))
    assert str(one) == str(two)
    assert one.to_frame()["support"].sum() == 30_000
    assert recall_score(y == 2, one.predict(X) == 2) > 0.9
