from math import log2

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import StratifiedKFold, cross_validate

from rulewright import RipperClassifier
from rulewright.components import build
from rulewright_learners.ripper.class_rules import _draw_third
from rulewright_learners.ripper.description_length import Coder


def noisy_box(rows, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.random((rows, 6)).round(2)
    return X, (X[:, :3] > 0.3).all(axis=1) ^ (rng.random(rows) < 0.08)


def test_pruning_finds_the_box_in_the_noise():
    pruned, unpruned = (RipperClassifier(prune).fit(*noisy_box(2000)) for prune in (True, False))
    assert pruned.size()[1] < unpruned.size()[1]
    assert len(pruned.rules_) <= 4
    assert pruned.score(*noisy_box(2000, seed=1)) > 0.89


@pytest.mark.parametrize("limit", [1, 2])
def test_the_length_limit_holds_after_optimisation(limit):
    model = RipperClassifier(max_conditions=limit, passes=3).fit(*noisy_box(800))
    assert max(len(rule.conditions) for rule in model.rules_) == limit


def test_description_length():
    coder = Coder(P=20, N=80, n_tests=64)
    assert coder.rule_bits(4) == pytest.approx((2 + 2 + 4 * log2(16) + 60 * log2(64 / 60)) / 2)
    assert coder.error_bits(20, 0) == pytest.approx(log2(101))
    assert (
        coder.error_bits(20, 0) < coder.error_bits(18, 0) < coder.error_bits(18, 3) < coder.error_bits(0, 0)
    )


def test_the_split_draws_a_third_evenly():
    rng, rows, drawn = np.random.default_rng(0), np.arange(10, dtype=np.uint32), np.zeros(10)
    for _ in range(2000):
        rest, third = _draw_third(rows, rng.random(10, np.float32))
        assert (len(third), sorted([*rest, *third])) == (3, list(rows))
        drawn[third] += 1
    assert drawn / 2000 == pytest.approx(np.full(10, 0.3), abs=0.04)


@pytest.mark.filterwarnings("ignore")
def test_close_to_jrip_on_the_ten_test_sets(shared):
    jrip = pd.read_csv(shared / "peers.csv").query("learner == 'JRip'")
    runs = []
    for name in jrip["dataset"]:
        data = build("dataset", {"use": "uci", "name": name, "data_dir": shared / "uci"}).load(0)
        folds = StratifiedKFold(10, shuffle=True, random_state=0)
        runs.append(cross_validate(RipperClassifier(), data.X, data.y, cv=folds, return_estimator=True))
    assert np.mean([run["test_score"] for run in runs]) > jrip["accuracy"].mean() - 0.015
    assert (
        np.mean([len(model.rules_) for run in runs for model in run["estimator"]])
        < 1.3 * jrip["rules"].mean()
    )
