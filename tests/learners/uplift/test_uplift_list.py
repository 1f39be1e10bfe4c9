"""What the uplift list finds, and how far its figures can be trusted."""

import pickle
import runpy
import sqlite3

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

from experiments_with_effects import experiment, schools, two_segments
from rulewright import RulewrightError, RulewrightWarning, UpliftRuleList, load_model, read_dataset


@pytest.fixture(scope="module")
def model():
    X, y, _ = experiment()
    return UpliftRuleList(cost=1, value=10).fit(X, y, treatment="arm")


def segments(model):
    return [*model.rules_, model.default_rule_]


def holds(rule, truth):
    return rule.interval[0] <= truth <= rule.interval[1]


def test_helped_and_harmed_segments_are_found_the_largest_effect_first(model):
    X, _, effects = experiment(seed=1)
    predicted = pd.Series(model.predict(X)).groupby(effects).mean()
    assert predicted.tolist() == pytest.approx(predicted.index.tolist(), abs=0.06)
    stated = [rule.effect for rule in segments(model)]
    assert stated == sorted(stated, reverse=True)
    assert model.predict(X).tolist() == np.take(stated, model.apply(X)).tolist()
    assert set(model.needed_attributes()) == {"age", "region", "visits"}
    (note,) = model.model_.notes
    assert "no rule takes are those with" in note and "age >" in note and "visits <=" in note


def test_each_segment_has_the_sizes_and_outcomes_of_its_arms(model):
    X, y, _ = experiment()
    by_arm = (y == "yes").groupby([model.apply(X), X["arm"]]).agg(["size", "mean"])
    for index in range(-1, len(model.rules_)):
        rule = segments(model)[index]
        assert [rule.treated_rows, rule.treated_outcome] == pytest.approx(by_arm.loc[index, "offer"].tolist())
        assert [rule.control_rows, rule.control_outcome] == pytest.approx(
            by_arm.loc[index, "control"].tolist()
        )
        assert f"treated {rule.treated_outcome:.1%} of {rule.treated_rows:,.0f}" in str(model)


def test_one_plain_segment_mostly_gives_one_rule():
    fits = (experiment(3000, seed, lambda X: 0.3 * (X["age"] > 60)) for seed in range(6))
    sizes = [UpliftRuleList().fit(X, y, treatment="arm").size() for X, y, _ in fits]
    assert sizes.count((1, 1)) >= 4


def test_a_faint_effect_of_several_columns_is_ranked_by_more_than_the_one_rule_that_the_scores_bear():
    def effect(X):
        return 0.0015 * (X["age"] + X["visits"] + X["noise"] - 150)

    X, y, effects = experiment(8000, 0, effect)
    model = UpliftRuleList().fit(X, y, treatment="arm")
    assert {"age", "visits", "noise"} <= set(model.needed_attributes())
    assert np.corrcoef(model.predict(X), effects)[0, 1] > 0.65


def test_columns_that_tell_only_together_are_found():
    X, y, effects = experiment(6000, 0, lambda X: 0.3 * ((X["age"] > 49) ^ (X["visits"] > 49)))
    assert np.corrcoef(UpliftRuleList().fit(X, y, treatment="arm").predict(X), effects)[0, 1] > 0.85


@pytest.mark.parametrize("chance", [0.5, 0.9])
def test_an_even_effect_seldom_gives_a_rule_and_its_interval_holds(chance):
    fits = (experiment(1000, seed, 0.1, chance) for seed in range(30))
    models = [UpliftRuleList().fit(X, y, treatment="arm") for X, y, _ in fits]
    plain = [model for model in models if not model.rules_]
    assert len(plain) >= 27
    assert np.mean([holds(model.default_rule_, 0.1) for model in plain]) >= 0.8
    assert "no difference between segments" in " ".join(str(plain[0]).replace("#", "").split())
    rule = plain[0].default_rule_
    assert rule.expected == pytest.approx(rule.treated_outcome - rule.control_outcome)


def test_a_search_is_allowed_for_and_a_pinned_rule_is_not():
    X, y, _ = experiment(3000, 2)
    learned = UpliftRuleList().fit(X, y, treatment="arm")
    pinned = UpliftRuleList(pinned=str(learned), max_rules=len(learned.rules_)).fit(X, y, treatment="arm")
    for searched, given in zip(segments(learned), segments(pinned), strict=True):
        assert searched.conditions == given.conditions
        assert given.expected == pytest.approx(given.treated_outcome - given.control_outcome)
        assert np.ptp(searched.interval) > 1.1 * np.ptp(given.interval)
    assert np.ptp(learned.predict(X)) < np.ptp(pinned.predict(X))


def test_a_number_has_its_effects_in_its_own_unit():
    X, _, effects = experiment(4000)
    noise = np.random.default_rng(0).normal(size=len(X))
    y = 1e6 + 500 * (X["spend"] / 50 + noise + 4 * effects * (X["arm"] == "offer"))
    model = UpliftRuleList().fit(X, y, treatment="arm")
    predicted = pd.Series(model.predict(X)).groupby(2000 * effects).mean()
    assert predicted.tolist() == pytest.approx(predicted.index.tolist(), abs=130)
    assert "points" not in str(model)


def test_with_groups_the_evidence_counts_groups():
    models = [UpliftRuleList().fit(*schools(seed), treatment="arm", groups="school") for seed in range(20)]
    plain = [model for model in models if not model.rules_]
    assert len(plain) >= 18
    assert np.mean([holds(model.default_rule_, 2) for model in plain]) >= 0.8
    # On new rows, which come without their groups, the interval is as wide.
    recounted = models[0].recount(*schools(0))
    assert recounted.default_rule_.interval == pytest.approx(models[0].default_rule_.interval, abs=0.02)


def test_known_chances_undo_an_assignment_that_follows_a_column():
    def chance(X):
        return np.where(X["spend"] > 50, 0.85, 0.15)

    X, y, _ = experiment(6000, 0, 0.05, chance)
    with pytest.raises(RulewrightError, match=r"column 'spend' predicts .* not a randomised experiment"):
        UpliftRuleList().fit(X, y, treatment="arm")
    model = UpliftRuleList().fit(X.assign(p=chance(X)), y, treatment="arm", propensity="p")
    assert not model.rules_ and holds(model.default_rule_, 0.05)
    with pytest.raises(RulewrightError, match="beyond its propensity"):
        UpliftRuleList().fit(X.drop(columns="spend"), y, treatment="arm", propensity=1 - chance(X))


def test_chances_that_were_computed_from_a_column_leave_it_to_the_rules():
    chances = {"north": 0.3, "south": 0.5, "west": 0.6}
    X, y, _ = experiment(
        3000, 0, lambda X: 0.3 * (X["region"] == "north"), lambda X: X["region"].map(chances)
    )
    model = UpliftRuleList().fit(X, y, treatment="arm", propensity=X["region"].map(chances))
    assert "region" in model.needed_attributes()


def test_new_rows_need_their_chances_if_the_fit_had_them(tmp_path):
    X, y, _ = experiment(2000, 0, 0.05, lambda X: np.where(X["spend"] > 50, 0.7, 0.3))
    chances = np.where(X["spend"] > 50, 0.7, 0.3)
    model = UpliftRuleList().fit(X, y, treatment="arm", propensity=chances)
    (tmp_path / "rules.txt").write_text(str(model), encoding="utf-8")
    for measure in (model.check, model.score, load_model(tmp_path / "rules.txt").recount):
        with pytest.raises(RulewrightError, match="needs each row's propensity"):
            measure(X, y)
    assert model.recount(X, y, propensity=chances).rule_list_.overall == pytest.approx(
        model.rule_list_.overall
    )
    with pytest.raises(RulewrightError, match="propensities average 30%, but 5"):
        UpliftRuleList().fit(X, y, treatment="arm", propensity=chances - 0.2)


def test_rare_values_that_decide_the_arm_are_refused():
    X, y, _ = experiment(4000, 0, 0)
    stores = np.arange(4000) % 400
    with pytest.raises(RulewrightError, match="'store' predicts"):
        UpliftRuleList().fit(
            X.drop(columns="arm").assign(store=stores.astype(str)), y, treatment=stores % 7 % 2
        )
    X["vip"] = np.arange(4000) < 30
    X.loc[X["vip"], "arm"] = "offer"
    with pytest.raises(RulewrightError, match="'vip' predicts"):
        UpliftRuleList().fit(X, y, treatment="arm")


def test_a_skewed_amount_and_a_small_arm_give_no_false_segments():
    n_with_rules = 0
    for seed in range(20):
        X, _, _ = experiment(2000, seed, 0, 0.1)
        y = np.random.default_rng(seed).lognormal(2 * (X["age"] > 50))
        n_with_rules += bool(UpliftRuleList().fit(X, y, treatment="arm").rules_)
    assert n_with_rules <= 2


def test_outcomes_that_are_missing_in_one_arm_give_a_warning():
    X, y, _ = experiment(600, 0, 0)
    y[(X["arm"] == "offer") & (X.index % 4 == 0)] = None
    with pytest.warns(RulewrightWarning) as caught:
        UpliftRuleList().fit(X, y, treatment="arm")
    assert any("in 0.0% of the controls" in str(warning.message) for warning in caught)


@pytest.mark.parametrize("values", [(1, 2), (0, 50), (1, 3, 5)])
def test_a_few_numbers_are_a_number_in_a_file_as_in_python(values, tmp_path):
    X, y, _ = experiment(600, 0, 0.3)
    y = pd.Series(np.where(y == "yes", values[-1], np.resize(values[:-1], 600)), name="rating")
    X.assign(rating=y).to_csv(tmp_path / "test.csv", index=False)
    data = read_dataset(tmp_path / "test.csv", treatment="arm")
    effect = UpliftRuleList().fit(X, y, treatment="arm").default_rule_.effect
    assert UpliftRuleList().fit(data.X, data.y, **data.inputs).default_rule_.effect == effect > 0.2


def test_a_numbered_column_may_hold_the_treatment():
    X, y, _ = experiment(300, 0, 0.3)
    X = X.set_axis(range(6), axis=1)
    for treatment in (5, X[5]):
        assert UpliftRuleList().fit(X, y, treatment=treatment).default_rule_.effect > 0.2


def test_at_its_time_limit_it_keeps_the_rules_so_far():
    X, y, _ = experiment()
    with pytest.warns(RulewrightWarning, match="time limit"):
        model = UpliftRuleList(time_limit=1e-6).fit(X, y, treatment="arm")
    assert len(model.rules_) <= 1


def test_an_assignment_by_two_columns_together_is_refused():
    X, y, _ = experiment(2000, 0, 0, lambda X: 0.3 + 0.4 * ((X["age"] > 49) ^ (X["visits"] > 49)))
    with pytest.raises(RulewrightError, match=r"columns '(age|visits)', '(age|visits)' predict"):
        UpliftRuleList().fit(X, y, treatment="arm")


def test_it_treats_the_segments_that_pay_and_states_the_gain(model):
    X, _, effects = experiment(seed=1)
    frame = model.to_frame()
    assert frame["treat"].tolist() == [10 * rule.effect > 1 for rule in segments(model)]
    is_chosen = model.explain(X)["treat"]
    gains = 10 * effects - 1
    expected = np.mean(gains * is_chosen), -np.mean(gains * ~is_chosen)
    assert model.rule_list_.policy_gains() == pytest.approx(expected, abs=0.25)  # two standard errors
    stated = frame["support"] * (10 * frame["label"] - 1) / len(X)
    assert model.rule_list_.policy_gains() == pytest.approx(
        [stated[frame["treat"]].sum(), -stated[~frame["treat"]].sum()]
    )
    assert "treat rule 0" in " ".join(str(model).replace("#", "").split())
    with sqlite3.connect(":memory:") as database:
        X.to_sql("rows", database)
        selected = database.execute(
            f'SELECT "index" FROM rows WHERE {model.to_sql(output="score")} > 0'
        ).fetchall()
    assert [row for (row,) in selected] == np.flatnonzero(is_chosen).tolist()


def test_an_outcome_to_avoid_has_a_negative_value():
    X, y, effects = experiment()
    y = y.map({"yes": "stayed", "no": "left"})
    with pytest.raises(RulewrightError, match="Name its class"):
        UpliftRuleList(cost=1, value=-10).fit(X, y, treatment="arm")
    model = UpliftRuleList(positive="left", cost=1, value=-10).fit(X, y, treatment="arm")
    assert np.mean(model.explain(X)["treat"] == (effects > 0)) > 0.95


def test_it_comes_back_from_its_print_its_file_and_its_pickle(model, tmp_path):
    X, y, _ = experiment(2000, 1)
    model.save(tmp_path / "model.json")
    (tmp_path / "rules.txt").write_text(str(model), encoding="utf-8")
    stored = [load_model(tmp_path / "model.json"), pickle.loads(pickle.dumps(model))]
    for copy in [*stored, load_model(tmp_path / "rules.txt")]:
        assert isinstance(copy, UpliftRuleList)
        assert copy.predict(X).tolist() == model.predict(X).tolist()
        assert copy.to_frame()["net_gain"].tolist() == model.to_frame()["net_gain"].tolist()
        assert copy.recount(X, y).rules_ == model.recount(X, y).rules_
    assert [str(copy) for copy in stored] == [str(model)] * 2
    assert pickle.loads(pickle.dumps(model.rules_)) == model.rules_


def test_the_threads_and_the_order_of_the_rows_change_nothing(model):
    X, y, _ = experiment()
    other = clone(model).set_params(n_jobs=2).fit(X[::-1], y[::-1], treatment="arm")
    assert str(other) == str(model)


def test_a_later_experiment_is_checked(model):
    X, y, _ = experiment(seed=1)
    assert set(model.check(X, y)["status"]) == {"ok"}
    assert set(model.check(X.drop(columns="arm"))["status"]) == {"ok"}
    X, y, _ = experiment(seed=1, effect=lambda X: np.minimum(two_segments(X), 0))
    checked = model.check(X, y)
    assert checked["status"].tolist() == ["decayed"] + ["ok"] * len(model.rules_)
    assert checked["reason"][0] == "effect fell"
    X, y, _ = experiment(seed=1, chance=lambda X: np.where(model.predict(X) > 0.1, 0.9, 0.1))
    with pytest.raises(RulewrightError, match="not a randomised experiment"):
        model.check(X, y)


def test_a_table_of_counts_is_as_good_as_its_rows():
    X, y, _ = experiment(4000, 0, lambda X: 0.2 * (X["region"] == "north"))
    rows = X[["region", "arm"]].assign(bought=y)
    counts = rows.value_counts().reset_index()
    model = UpliftRuleList().fit(counts.drop(columns="bought"), counts["bought"], "count", treatment="arm")
    assert [str(rule.conditions[0]) for rule in model.rules_] == ["region = north"]
    from_counts = model.recount(counts, counts["bought"], counts["count"])
    assert from_counts.rules_[0].interval == pytest.approx(model.recount(rows, y).rules_[0].interval)


@pytest.mark.parametrize(
    ("treated", "control", "settings"),
    [
        (1, 0, {}),
        (True, False, {}),
        ("Yes", "No", {}),
        ("drug", "Placebo", {}),
        ("B", "A", {"control": "a"}),
        ("B", "A", {"treated": "B"}),
        (0, 1, {"control": 1}),
        ("mail", "NA", {"control": "NA"}),
    ],
)
def test_the_arms_may_have_any_names(treated, control, settings):
    X, y, _ = experiment(600, 0, 0.3)
    arms = X.pop("arm").map({"offer": treated, "control": control}).to_numpy()
    model = UpliftRuleList(**settings).fit(X, y, treatment=arms)
    assert (model.rule_list_.treated, model.rule_list_.control) == (treated, control)
    assert model.default_rule_.effect > 0.2
    assert model.recount(X, y, treatment=arms).default_rule_.effect == pytest.approx(
        model.default_rule_.expected
    )


def test_the_rows_of_a_third_arm_are_left_out(tmp_path):
    X, y, _ = experiment(3000)
    X.loc[::3, "arm"] = "letter"
    is_kept = X["arm"] != "letter"
    model = UpliftRuleList(treated="offer").fit(X, y, treatment="arm")
    assert str(model) == str(UpliftRuleList().fit(X[is_kept], y[is_kept], treatment="arm"))
    assert model.score(X, y) == pytest.approx(model.score(X[is_kept], y[is_kept]))
    X.assign(bought=y).to_csv(tmp_path / "test.csv", index=False)
    data = read_dataset(tmp_path / "test.csv", treatment="arm", treated="offer")
    from_file = UpliftRuleList().fit(data.X, data.y, **data.inputs)
    assert from_file.rules_ == model.rules_
    assert from_file.score(data.X, data.y, **data.inputs) == pytest.approx(model.score(X, y))


def test_the_cells_of_a_third_arm_play_no_part():
    X, y, _ = experiment(900)
    is_other = X.index % 3 == 0
    X.loc[is_other, "arm"] = "letter"
    X["chance"] = np.where(is_other, np.nan, 0.5)
    y = y.mask(is_other, "perhaps")
    weights = np.where(is_other, -1.0, 1 + X.index % 2)
    roles = {"treatment": "arm", "propensity": "chance"}
    model = UpliftRuleList(treated="offer").fit(X, y, weights, **roles)
    kept = X[~is_other], y[~is_other], weights[~is_other]
    assert model.to_json() == clone(model).fit(*kept, **roles).to_json()
    for measure in (model.score, model.check, model.recount):
        assert str(measure(X, y, weights)) == str(measure(*kept))
    assert "600 past cases" in str(model.report(None, X, y, weights, by=X["region"]))
    X.loc[100, "chance"] = np.nan
    with pytest.raises(RulewrightError, match=r"missing in row 100\.$"):
        model.recount(X, y)


@pytest.mark.parametrize(
    ("arms", "settings", "arguments", "message"),
    [
        (["a"], {}, {}, "needs two arms, but the treatment has only 'a'"),
        ([0, 1, None], {}, {}, "the treatment is missing in row 2"),
        (["a", "b", "c"], {}, {}, "has 3 arms: 'a', 'b', 'c'. Choose two"),
        (["a", "b", "control"], {}, {}, "Choose two"),
        ([0, 1, 2], {"treated": 1}, {}, "unclear which"),
        (["a", "b"], {}, {}, "unclear which of 'a', 'b' is the control"),
        ([1, 2], {}, {}, "unclear which"),
        (["mail", "no mail"], {"control": "nomail"}, {}, "Did you mean 'no mail'"),
        (["a", "b"], {"control": "a", "treated": "a"}, {}, "cannot be both"),
        ([0, 1], {}, {"propensity": 1.0}, "above 0 and below 1. It is 1 in row 0"),
        ([0, 1], {}, {"propensity": [0.5, 0] * 30}, "It is 0 in row 1"),
        ([0, 1], {}, {"groups": [0, 1] * 30}, "at least two groups"),
        ([0, 1], {"pinned": "IF age > 9 THEN +3"}, {}, "needs no THEN"),
    ],
)
def test_bad_input_gets_a_clear_error(arms, settings, arguments, message):
    X, y, _ = experiment(60)
    X["arm"] = np.resize(np.array(arms, dtype=object), 60)
    with pytest.raises(RulewrightError, match=message):
        UpliftRuleList(**settings).fit(X, y, treatment="arm", **arguments)


def test_a_column_that_is_named_for_the_control_must_say_which_value_that_is():
    X, y, _ = experiment(60)
    X["is_holdout"] = X.pop("arm") == "control"
    with pytest.raises(RulewrightError, match="unclear which"):
        UpliftRuleList().fit(X, y, treatment="is_holdout")
    with pytest.raises(RulewrightError, match="needs each row's arm"):
        UpliftRuleList().fit(X, y)


def test_the_womens_email_works_for_past_buyers_of_womens_goods(shared):
    test = pd.read_csv(shared / "experiments/email.csv.gz")
    X = test.drop(columns=["visit", "conversion", "spend"])
    model = UpliftRuleList("No E-Mail", treated="Womens E-Mail").fit(X, test["visit"], treatment="segment")
    assert [str(rule.conditions[0]) for rule in model.rules_] == ["womens = 1"]
    assert [rule.effect for rule in segments(model)] == pytest.approx([0.07, 0.01], abs=0.005)


def test_the_schools_have_their_clustered_standard_error(shared):
    pupils = pd.read_csv(shared / "experiments/schools.csv.gz")
    y = pupils.pop("outcome.test.score")
    model = UpliftRuleList().fit(pupils, y, treatment="treatment", groups="school")
    _, low, high = model.rule_list_.overall
    assert (high - low) / 2 / 1.645 == pytest.approx(0.58, abs=0.01)


def test_effects_that_are_planted_in_a_real_table_are_ranked(shared):
    X, treated, y, effects = runpy.run_path(shared / "experiments/planted.py")["experiment"](
        "hmeq", "segments", 2
    )
    predicted = UpliftRuleList().fit(X[:4000], y[:4000], treatment=treated[:4000]).predict(X[4000:])
    assert np.corrcoef(predicted, effects[4000:])[0, 1] > 0.6
