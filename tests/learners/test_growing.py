import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rulewright.components import build_all
from rulewright.conditions import Equals, InSet, Threshold, without_redundant
from rulewright.data import Attribute
from rulewright.data.frames import infer_table
from rulewright.errors import ConfigError
from rulewright.search import Candidates, Examples, Objective, Refiner
from rulewright_engine import bits
from rulewright_engine.constraints import Constraints
from rulewright_engine.growing import READABLE_REFINERS, Grower, Growth
from support import random_space

NO_SETS = [name for name in READABLE_REFINERS if name != "value_set"] + ["nominal_inequality"]


def grown_for(X, y, refiners=READABLE_REFINERS, monotonic=None, **growth):
    examples = Examples(infer_table(X), np.asarray(y, int), 2)
    monotonic = Constraints.of(monotonic, examples.table.attributes)
    grower = Grower(examples, build_all("refiner", refiners), monotonic)
    rules = grower.grow(Objective(examples.labels - 0.5, np.ones(len(examples))), Growth(**growth))
    for rule in rules:
        covered = np.all([condition.covers(examples.table) for condition in rule.conditions], axis=0)
        assert np.array_equal(bits.unpacked(grower.bits(rule.conditions), len(X)), covered)
    return rules


def texts(rules):
    return {" AND ".join(sorted(map(str, rule.conditions))) for rule in rules}


@settings(max_examples=40)
@given(st.integers(0, 10_000), st.booleans(), st.sampled_from([0, 0.35, 0.5]), st.sampled_from([1, -1]))
def test_a_step_finds_the_best_of_all_conditions(seed, centred, exponent, sign):
    space, _ = random_space(seed, True, NO_SETS)
    examples, rng = space.examples, np.random.default_rng(seed)
    gains, curvatures = rng.normal(size=len(examples)), rng.random(len(examples))
    within = rng.random(len(examples)) < 0.8
    objective = Objective(gains, curvatures, examples.weights, min_support=3, centred=centred)

    def score(covered):
        G, H, weight = (values[covered & within].sum() for values in (gains, curvatures, examples.weights))
        if centred:
            G, H = (
                G - H * gains[within].sum() / curvatures[within].sum(),
                H - H * H / curvatures[within].sum(),
            )
        is_allowed = weight >= 3 and (not centred or examples.weights[within].sum() - weight >= 3)
        return sign * G / (H + 1) ** exponent if is_allowed and (sign * G > 0 or not exponent) else -np.inf

    every = space.candidates(examples.cover(examples.rows()[within], examples.rows()[:0]))
    scores = (
        [score(every.condition(i).covers(examples.table)) for i in range(len(every))] if within.any() else []
    )
    growth = Growth(max_conditions=1, signs=[sign], exponents=[exponent], starts=1)
    grower = Grower(examples, space.refiners)
    rules = grower.grow(objective, growth, bits.packed(within))
    found = [score(bits.unpacked(grower.bits(rule.conditions), len(examples))) for rule in rules]
    assert max(found, default=-np.inf) == pytest.approx(max(scores, default=-np.inf))


def test_finds_a_gap_with_a_round_threshold_and_stops_there():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {"income": rng.normal(size=4000), "amount": rng.uniform(0, 100, 4000), "z": rng.random(4000)}
    )
    X.loc[rng.random(4000) < 0.3, "income"] = np.nan
    rules = grown_for(X, X["income"].isna() & (X["amount"] > 70), signs=[1], starts=1, exponents=[0.5])
    assert texts(rules[-1:]) == {"amount > 70 AND income is missing"}


def test_a_set_of_a_thousand_categories_has_a_complexity():
    names = [f"c{code}" for code in range(2000)]
    grower = Grower(Examples(infer_table(pd.DataFrame({"code": names * 2})), np.arange(4000) % 2, 2), [])
    few, many = (grower.complexity([InSet.simplest("code", names[:size])]) for size in (10, 1000))
    assert 1 < few < many < np.inf


def test_sets_cost_more_and_never_name_the_bin_of_rare_values():
    rng = np.random.default_rng(0)
    codes = np.where(rng.random(6000) < 0.6, rng.integers(8, size=6000), rng.integers(8, 900, 6000))
    X = pd.DataFrame({"code": [f"c{code}" for code in codes]})
    rules = grown_for(X, np.isin(codes, [1, 2, 3]), signs=[1])
    assert texts(rules) == {"code in {c1, c2, c3}"}
    assert Grower(Examples(infer_table(X), codes % 2, 2), []).complexity(rules[0].conditions) > 2
    assert texts(grown_for(X, codes >= 8, signs=[1], exponents=[0.5])) == {
        "code not in {c0, c1, c2, c3, c4, c5, c6, c7}"
    }


@pytest.mark.parametrize("seed", range(5))
def test_no_rule_is_too_long_or_has_an_idle_condition(seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.integers(0, 9, (300, 3)), columns=[*"abc"]).assign(twice=lambda X: X.a + X.b)
    table = infer_table(X)
    for rule in grown_for(X, X["twice"] + rng.normal(size=300) > 11, max_conditions=4):
        assert without_redundant(rule.conditions) == rule.conditions
        assert len(rule.conditions) <= 4
        for fewer in itertools.combinations(rule.conditions, len(rule.conditions) - 1):
            rows = np.all([np.ones(300, bool), *(condition.covers(table) for condition in fewer)], axis=0)
            assert (
                rows.sum() > np.all([condition.covers(table) for condition in rule.conditions], axis=0).sum()
            )


def test_a_refiner_without_columns_takes_part():
    class Sevens(Refiner):
        def candidates(self, examples, cover):
            offers = [Equals("x", value) for value in (7, 8)]
            masks = [offer.covers(examples.table) for offer in offers]
            p, n = ([mask[rows].sum() for mask in masks] for rows in (cover.positives, cover.negatives))
            return Candidates(np.array(p), np.array(n), offers.__getitem__)

    X = pd.DataFrame({"x": np.arange(200) % 10})
    assert texts(grown_for(X, X["x"] == 7, [Sevens()], signs=[1])) == {"x = 7"}


def test_a_constrained_attribute_is_tested_in_one_direction_for_each_sign():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {"x": rng.integers(9, size=500), "flag": rng.integers(2, size=500), "b": rng.random(500) < 0.5}
    )
    y = (X["x"].between(3, 5) & X["b"]) | (X["flag"] == 1)
    setting = {"x": 1, "flag": 1, "b": 1}
    monotonic = Constraints.of(setting, infer_table(X).attributes)
    assert any(monotonic.direction(rule.conditions) is None for rule in grown_for(X, y))
    rules = grown_for(X, y, monotonic=setting)
    assert all(monotonic.direction(rule.conditions) == rule.sign for rule in rules)
    assert {"flag > 0", "b = True"} <= {str(c) for rule in rules for c in rule.conditions}


def test_a_list_is_monotonic_if_each_rule_beats_all_later_ones():
    monotonic = Constraints.of([1, 0], [Attribute("x"), Attribute("z")])
    bodies = [(Threshold("z", ">", 0),), (Threshold("x", ">", 5),), (Threshold("x", "<=", 1),)]
    assert monotonic.holds_in_list(bodies, [0.0, 0.9, 0.1, 0.5])
    assert not monotonic.holds_in_list(bodies, [0.0, 0.4, 0.1, 0.5])


@pytest.mark.parametrize(
    ("setting", "classes", "message"),
    [
        ({"dept": 1}, 2, "Did you mean 'debt'"),
        ({"debt": 2}, 2, "not 2"),
        ({"debt": "up"}, 2, "not 'up'"),
        ({"region": 1}, 2, "have no order"),
        ([1], 2, "each of the 2 columns"),
        ({"debt": 1}, 3, "3 classes"),
    ],
)
def test_a_wrong_constraint_says_why(setting, classes, message):
    with pytest.raises(ConfigError, match=message):
        Constraints.of(setting, [Attribute("debt"), Attribute("region", ("a", "b"))], classes)


def test_sums_over_bits():
    rng = np.random.default_rng(0)
    masks, values = rng.random((3, 130)) < 0.5, rng.random((130, 2))
    np.testing.assert_allclose(
        bits.sums(np.array([bits.packed(mask) for mask in masks]), values), masks @ values
    )


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("bins_a_call", [1 << 20, 500])
def test_blocks_of_columns_and_subtracted_histograms_change_no_rule(monkeypatch, seed, bins_a_call):
    rng = np.random.default_rng(seed)
    X = np.where(rng.random((700, 6)) < 0.05, np.nan, rng.integers(0, 30, (700, 6)))
    examples = Examples(infer_table(X), np.zeros(700, int), 2)
    objective = Objective(
        rng.normal(size=700) + (X[:, :3] > 4).all(axis=1), rng.random(700), rng.random(700) + 0.1
    )

    def grown():
        found = Grower(examples, build_all("refiner", READABLE_REFINERS)).grow(
            objective, Growth(max_conditions=4)
        )
        return [(rule.conditions, rule.sign) for rule in found]

    with monkeypatch.context() as patch:
        patch.setattr("rulewright_engine.growing.layout._BINS_PER_BLOCK", 50)
        patch.setattr("rulewright_engine.growing.grower._BINS_PER_CALL", bins_a_call)
        quick = grown()
    monkeypatch.setattr(
        "rulewright_engine.growing.kernels.choose_fewer_rows", lambda _, places, __: places.fill(-1)
    )
    assert quick == grown() and max(len(body) for body, _ in quick) == 4


def test_sums_over_bits_within_some_rows():
    rng = np.random.default_rng(0)
    masks, within, values = rng.random((3, 200)) < 0.5, np.arange(200) % 130 > 64, rng.random((200, 5))
    found = bits.sums(np.array([bits.packed(mask) for mask in masks]), values, bits.packed(within))
    np.testing.assert_allclose(found, (masks & within) @ values)


def test_on_very_many_columns_a_rule_goes_on_with_the_best_and_the_proven_ones():
    X = np.random.default_rng(0).normal(size=(1500, 300)).round(1)
    examples = Examples(infer_table(X), np.zeros(len(X), int), 2)
    grower = Grower(examples, build_all("refiner", READABLE_REFINERS))

    def tested(gains, length, prefixes=((),)):
        growth = Growth(max_conditions=length, signs=(1,), exponents=(0.5,), starts=1)
        rules = grower.grow(Objective(gains, np.ones(len(X))), growth, prefixes=prefixes)
        return [condition.attribute for condition in rules[-1].conditions]

    # x250 tells nothing alone, and much once x5 is known.
    together = (X[:, 5] > 0) * (1 + 3 * np.sign(X[:, 250])) - (X[:, 5] <= 0) * 3 * np.sign(X[:, 250])
    together -= np.polyval(np.polyfit(np.sign(X[:, 250]), together, 1), np.sign(X[:, 250]))
    assert "x250" not in tested(together, 2)
    assert tested(together, 2, [(Threshold("x5", ">", 0),)]) == ["x5", "x250"]
    assert tested(together, 2) == ["x5", "x250"]
    both = tested(2.0 * (X[:, 100] > 0) * (X[:, 299] > -0.5), 2)
    assert both == ["x100", "x299"]
