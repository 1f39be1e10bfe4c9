from functools import partial
from math import log2

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import StratifiedKFold, cross_validate

from rulewright import RipperClassifier, RulewrightWarning
from rulewright.components import build, build_all
from rulewright.data.frames import infer_table
from rulewright.search import Examples
from rulewright_learners.ripper.class_rules import ClassRules
from rulewright_learners.ripper.description_length import error_bits, rule_bits
from rulewright_learners.ripper.sampling import SampledSpace, Splitter
from rulewright_learners.ripper.settings import RipperSettings


def noisy_box(rows, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.random((rows, 6)).round(2)
    return X, (X[:, :3] > 0.3).all(axis=1) ^ (rng.random(rows) < 0.08)


def test_pruning_finds_the_box_in_the_noise():
    pruned, unpruned = (RipperClassifier(prune).fit(*noisy_box(2000)) for prune in (True, False))
    assert pruned.size()[1] < unpruned.size()[1]
    assert len(pruned.rules_) <= 4
    assert pruned.score(*noisy_box(2000, seed=1)) > 0.89


def conditions(seeds=range(4), **settings):
    return sum(RipperClassifier(**settings).fit(*noisy_box(600, seed)).size()[1] for seed in seeds)


@pytest.mark.parametrize(
    ("part", "switched_off"),
    [
        ("_prune", lambda self, body, *_, **__: body),
        ("optimise", lambda *_: None),
        ("reduce", lambda _: None),
    ],
)
def test_each_part_shortens_the_rules(part, switched_off, monkeypatch):
    whole = conditions()
    monkeypatch.setattr(ClassRules, part, switched_off)
    assert conditions() > whole


def test_passes_shorten_the_rules():
    assert conditions() < conditions(passes=0)


def test_the_description_length_stops_unpruned_rules(monkeypatch):
    X, y = np.random.default_rng(0).random((600, 4)), np.arange(600) % 2
    stopped = RipperClassifier(prune=False).fit(X, y)
    monkeypatch.setattr(
        "rulewright_learners.ripper.class_rules.SETTINGS", RipperSettings(max_surplus_bits=np.inf)
    )
    assert 2 * stopped.size()[0] < RipperClassifier(prune=False).fit(X, y).size()[0]


@pytest.mark.parametrize("role", ["groups", "times"])
def test_groups_stay_on_one_side_and_the_latest_rows_prune(role):
    X, y = noisy_box(300)
    units = np.random.default_rng(0).integers(0, 30, 300)
    examples = Examples(infer_table(X), y.astype(int), 2, **{role: units if role == "groups" else units / 1})
    split = Splitter(examples, np.random.default_rng(0))
    for _ in range(5):
        growing, pruning = (
            units[np.r_[c.positives, c.negatives]] for c in split(examples.against_rest(1, examples.rows()))
        )
        assert len(growing) + len(pruning) == 300 and 60 < len(pruning) < 140
        assert not set(growing) & set(pruning)
        assert (growing.max() < pruning.min()) == (role == "times")


def test_one_group_cannot_be_split():
    with pytest.warns(RulewrightWarning, match="not pruned"):
        assert RipperClassifier().fit(*noisy_box(300), groups=np.zeros(300)).rules_


def test_large_data_is_searched_on_samples_with_little_loss(monkeypatch):
    small = RipperSettings(ample_rows=1000, min_sampled_rows=100)
    monkeypatch.setattr("rulewright_learners.ripper.sampling.SETTINGS", small)
    X, y = noisy_box(6000)
    examples = Examples(infer_table(X), y.astype(int), 2)
    space = SampledSpace(examples, build_all("refiner", "numeric_threshold"))
    start = examples.against_rest(1, examples.rows())
    found = space.candidates(start)
    true = [space.refine(start, found.condition(index)).p for index in range(len(found))]
    assert 0 < np.abs(found.p - true).max() < 0.08 * start.p
    assert RipperClassifier().fit(X, y).score(*noisy_box(4000, seed=1)) > 0.9


@pytest.mark.parametrize("limit", [1, 2])
def test_the_length_limit_holds_after_optimisation(limit):
    model = RipperClassifier(max_conditions=limit, passes=3).fit(*noisy_box(800))
    assert max(len(rule.conditions) for rule in model.rules_) == limit


def test_description_length():
    bits = partial(error_bits, P=20, N=80)
    assert rule_bits(4, n_tests=64) == pytest.approx((2 + 2 + 4 * log2(16) + 60 * log2(64 / 60)) / 2)
    assert bits(20, 0) == pytest.approx(log2(101))
    assert bits(20, 0) < bits(18, 0) < bits(18, 3) < bits(0, 0)


def test_the_split_draws_a_third_evenly():
    rng, rows, drawn = np.random.default_rng(0), np.arange(10, dtype=np.uint32), np.zeros(10)
    splitter = Splitter(Examples(infer_table(rows[:, None]), rows % 2, 2), rng)
    for _ in range(2000):
        rest, third = splitter._split_rows(rows)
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
