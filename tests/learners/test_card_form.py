"""A scorecard reads column by column: its blocks, slopes, turns, codes and interactions."""

import re

import attrs
import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression

from rulewright import RulewrightError, ScorecardClassifier, ScorecardRegressor, ScorecardSurvival, load_model
from rulewright.errors import RulewrightWarning
from rulewright_learners.scorecard import prices, stepwise, sums
from rulewright_learners.scorecard.codes import find_codes
from support import points_by_hand, rules_with_points

pytestmark = pytest.mark.filterwarnings("ignore::rulewright.RulewrightWarning")


def patients(rows=4000, seed=0):
    """Smooth effects, a code, gaps, categories with and without an order, and one interaction."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "age": rng.integers(18, 90, rows),
            "dose": np.where(rng.random(rows) < 0.15, np.nan, rng.random(rows).round(2)),
            "income": np.where(rng.random(rows) < 0.1, 999_999, rng.lognormal(10, 0.4, rows).round(-2)),
            "grade": pd.Categorical(rng.choice([*"abcde"], rows), [*"abcde"], ordered=True),
            "ward": rng.choice([*"uvwxyz"], rows),
            "smokes": rng.integers(2, size=rows),
            "idle": rng.normal(size=rows),
        }
    )
    scores = (
        X["age"].clip(30, 70) / 15
        - 1.5 * X["dose"].fillna(-0.5)
        + np.where(X["income"] == 999_999, 1, -X["income"].clip(0, 50_000) / 25_000)
        + np.array([0.8, 0, 0, 0.8, 0.8])[X["grade"].cat.codes]
        + 0.7 * X["ward"].isin([*"uz"])
        + 2 * X["smokes"] * (X["ward"] == "x")
    )
    return X, scores - 3.5, rng


@pytest.fixture(scope="module")
def fitted():
    X, scores, rng = patients()
    y = rng.logistic(size=len(X)) < scores
    return ScorecardClassifier(positive=True, base_points=600).fit(X, y), X, y


def curve(model, X, column, values):
    """The predictions of one case, along one column."""
    cases = X.iloc[[0] * len(values)].assign(**{column: values})
    return getattr(model, "points", model.predict)(cases, force=True)


def n_turns(points):
    changes = np.sign(np.diff(points))
    return np.count_nonzero(np.diff(changes[changes != 0]))


def test_in_a_block_a_case_falls_in_exactly_one_bin(fitted):
    card, *_ = fitted
    table = card.model_.table(patients(seed=1)[0])
    bins = card.bins()
    for column in set(bins["column"]) & set(table.positions):
        assert (
            sum(card.rules_[index].covers(table) for index in bins.index[bins["column"] == column]) == 1
        ).all()
        assert bins["share"][bins["column"] == column].sum() == pytest.approx(1)
    assert "idle" not in card.needed_attributes()


def test_the_strongest_column_comes_first_and_interactions_last(fitted):
    card, X, _ = fitted
    points = pd.DataFrame([points_by_hand(rule, card.model_.table(X)) for rule in card.rules_])
    spreads = points.groupby(card.bins()["column"], sort=False).sum().std(axis=1)
    assert spreads.index.tolist() == re.findall(r"\n\n# (.*)\nIF", str(card))
    assert set(spreads.index[-1].split(" x ")) == {"ward", "smokes"}
    assert spreads[:-1].is_monotonic_decreasing
    assert X.columns[card.feature_importances_.argmax()] == spreads.index[0]


def test_a_smooth_effect_is_a_slope_between_round_limits(fitted):
    card, X, y = fitted
    (slope,) = [rule.slope for rule in card.rules_ if rule.slope and rule.slope.attribute == "age"]
    assert (slope.low, slope.high) == pytest.approx((30, 70), abs=5)
    assert slope.low % 5 == slope.high % 5 == slope.step % 1 == slope.points[0] % 1 == 0
    assert np.ptp(curve(card, X, "age", [slope.high, 90, 1000])) == 0
    classic = ScorecardClassifier(slopes=False, max_interactions=0).fit(X, y)
    assert "FOR EACH" not in str(classic) and set(classic.bins()["column"]) <= set(X)


def test_a_small_table_does_not_fill_the_card_with_idle_columns():
    n_idle = 0
    for seed in range(3):
        rng = np.random.default_rng(seed)
        X = pd.DataFrame(rng.normal(size=(100, 20))).add_prefix("x")
        y = X["x0"] + X["x1"] + 0.3 * rng.logistic(size=100) > 0
        columns = set(ScorecardClassifier().fit(X, y).bins()["column"])
        assert columns >= {"x0", "x1"}
        n_idle += len(columns) - 2
    assert n_idle <= 3


def test_a_person_gets_the_score_by_hand(fitted):
    card, X, _ = fitted
    start = int(re.search(r"^START (\S+)", str(card), re.MULTILINE)[1])
    table = card.model_.table(X)
    assert (
        card.points(X).tolist() == (start + sum(points_by_hand(rule, table) for rule in card.rules_)).tolist()
    )


@pytest.mark.parametrize("kind", ["two", "three", "number", "tariff"])
def test_slopes_print_parse_back_are_stored_and_can_be_pinned(kind, tmp_path):
    X, scores, rng = patients(1500)
    noisy = scores + rng.logistic(size=len(X)) / 2
    y = {"two": noisy > 0, "three": np.digitize(noisy, [-1, 1]), "number": noisy}.get(
        kind, rng.poisson(np.exp(scores))
    )
    model = ScorecardClassifier() if kind in ("two", "three") else ScorecardRegressor()
    model.set_params(**{"loss": "poisson"} if kind == "tariff" else {}).fit(X, y)
    assert "FOR EACH" in str(model)
    model.save(tmp_path / "model.json")
    (tmp_path / "model.txt").write_text(str(model))
    assert str(load_model(tmp_path / "model.json")) == str(model)
    assert load_model(tmp_path / "model.txt").predict(X).tolist() == model.predict(X).tolist()
    rules = [(rule.conditions, rule.points, rule.slope) for rule in model.rules_]
    model.set_params(max_rules=len(rules), pinned=tmp_path / "model.txt").fit(X, y)
    assert [(rule.conditions, rule.points, rule.slope) for rule in model.rules_] == rules


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("IF age > 30 THEN +2 FOR EACH 5 OF age", "write a slope like"),
        ("IF age > 30 THEN +2 FOR EACH 5 OF age FROM 70 TO 30", "the lower first"),
        ("IF age > 30 THEN +2 FOR EACH 0 OF age FROM 30 TO 70", "from 1 to 1,000 steps"),
        ("IF age > 30 THEN +2.5 FOR EACH 5 OF age FROM 30 TO 70", "whole points"),
        ("IF job = none THEN +2 FOR EACH 5 OF age FROM 30 TO 70", "as in `age > 30`"),
        ("CUTOFF 10", "needs the credit scale"),
    ],
)
def test_a_wrong_slope_names_its_line_and_cause(line, message, tmp_path):
    text = f"SCORE y = a AGAINST b\n{line}\nODDS DOUBLE EVERY 5 POINTS AND ARE EVEN AT 0"
    (tmp_path / "card.txt").write_text(text)
    with pytest.raises(RulewrightError, match=f"line 2: .*{message}"):
        load_model(tmp_path / "card.txt")


def test_bins_that_overlap_after_an_edit_are_pointed_out(tmp_path, recwarn):
    text = "SCORE y = a AGAINST b\n{}\nIF age > 30 THEN +2\nODDS DOUBLE EVERY 5 POINTS AND ARE EVEN AT 0"
    for meant in ("IF age <= 30 THEN +0", "IF age > 20 THEN +1"):
        (tmp_path / "card.txt").write_text(text.format(meant))
        load_model(tmp_path / "card.txt")
    assert not [warning for warning in recwarn if "overlap" in str(warning.message)]
    (tmp_path / "card.txt").write_text(text.format("IF age <= 33 THEN +0"))
    with pytest.warns(RulewrightWarning, match="card.txt: the bins of age overlap"):
        load_model(tmp_path / "card.txt")


def test_a_column_turns_more_than_once_only_if_the_data_clearly_shows_it(monkeypatch):
    grid = np.linspace(0, 1, 200)

    def turns(wave, seed):
        rng = np.random.default_rng(seed)
        X = pd.DataFrame({"x": rng.random(600)})
        model = ScorecardRegressor().fit(X, 2 * X["x"] + wave * np.sin(20 * X["x"]) + rng.normal(size=600))
        return n_turns(curve(model, X, "x", grid))

    assert max(turns(0.3, seed) for seed in range(6)) <= 1
    assert turns(2, 0) >= 5
    monkeypatch.setattr(
        prices, "SETTINGS", attrs.evolve(prices.SETTINGS, first_turn_nats=0, later_turn_nats=0)
    )
    assert max(turns(0.3, seed) for seed in range(6)) > 1


@pytest.mark.parametrize("seed", range(3))
def test_a_tail_is_not_cut_short(seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"arrears": rng.geometric(0.3, 5000) - 1, "age": rng.integers(18, 80, 5000)})
    card = ScorecardClassifier(positive=True).fit(
        X, rng.logistic(size=5000) < 0.3 * X["arrears"] - X["age"] / 20
    )
    assert (np.diff(curve(card, X, "arrears", [0, 2, 6, 12])) > 3).all()


def test_ordered_categories_are_grouped_only_with_their_neighbours(fitted):
    card, *_ = fitted
    bins = card.bins()
    assert bins["bin"][bins["column"] == "grade"].tolist() == ["grade = a", "b <= grade <= c", "grade >= d"]


def test_gaps_have_their_own_bin_if_there_are_enough_and_else_count_as_typical(fitted):
    card, X, y = fitted
    assert "dose is missing" in card.bins()["bin"].tolist() and "or missing" not in str(card)
    few = X.assign(age=X["age"].mask(X.index < 3), ward=X["ward"].mask(X.index < 3))
    card = ScorecardClassifier().fit(few, y)
    assert not re.search("(age|ward) is missing", str(card))
    assert np.ptp(curve(card, X, "age", [np.nan, 50])) == 0
    assert card.bins().groupby("column")["share"].sum()[["age", "ward"]].tolist() == pytest.approx([1, 1])


def test_a_code_has_its_own_bin_and_the_print_points_it_out(fitted):
    card, X, _ = fitted
    assert "income = 999999" in card.bins()["bin"].tolist()
    assert "`income = 999999` may be a code" in str(card)
    assert all(rule.slope.high < 100_000 for rule in card.rules_ if rule.slope)
    code, *others = curve(card, X, "income", [999_999, 999_998, 2e6, 90_000])
    assert code < min(others) == max(others)
    reasons = card.reasons(X[X["income"] == 999_999])
    assert set(reasons["reason"][reasons["column"] == "income"]) == {"income is 999999"}


@pytest.mark.parametrize(
    ("extra", "codes"),
    [
        ([], []),
        ([-9], [-9]),
        ([-1], [-1]),
        ([-9, -8, -7, 999], [-9, -8, -7, 999]),
        ([999, 99_999], [999, 99_999]),
        ([-99, -1], [-99, -1]),
        ([100], []),
        ([-2, -1], []),
    ],
)
def test_codes_are_shared_and_far_from_the_rest(extra, codes):
    values = np.sort(np.append(np.arange(100).repeat(10), np.repeat(extra, 40)))
    assert find_codes(values, 10) == codes
    assert find_codes(np.append(values, 1e6), 10) == codes


def test_a_common_value_just_short_of_the_end_is_no_code():
    values = np.sort(np.append(np.arange(100).repeat(10), [110] * 40))
    assert find_codes(values, 10) == [110]
    assert find_codes(np.append(values, [115, 120]), 10) == []


@pytest.mark.parametrize(
    "settings", [{"monotonic_cst": {"income": -1}}, {"cut_points": {"income": [20_000]}}]
)
def test_a_code_that_may_have_no_bin_is_still_pointed_out(settings):
    X, scores, rng = patients(1500)
    card = ScorecardRegressor(**settings).fit(X[X["income"] < 1e5][["income"]], scores[X["income"] < 1e5])
    assert "code" not in str(card)
    X.loc[X["income"] > 1e5, "income"] = -9
    card.fit(X[["income"]], scores + rng.normal(size=len(X)))
    assert re.search("`income = -9` may be a code.*If it is no quantity", str(card))


def test_a_jump_before_a_slope_makes_up_for_the_lag_of_its_steps():
    jumps = []
    for seed in range(5):  # in some, the search begins the slope later than the jump
        rng = np.random.default_rng(seed)
        nodes = rng.integers(1, 31, 20_000) * rng.integers(2, size=20_000)
        times = rng.exponential(2 ** -(1.0 * (nodes > 0) + nodes / 25))
        card = ScorecardSurvival(teacher=None).fit(nodes[:, None], times, events=np.ones(len(nodes)))
        points = card.points(nodes[:, None]) - card.points([[0]])
        jumps.append(np.mean(points - 0.4 * nodes, where=nodes > 0))
    assert np.median(jumps) == pytest.approx(10, abs=0.6)


def test_the_base_level_is_one_that_some_rows_have():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"illnesses": rng.poisson(2, 4000)})
    visits = rng.poisson(1.2 ** X["illnesses"] * np.where(X["illnesses"] > 0, 2, 1))
    tariff = ScorecardRegressor(loss="poisson").fit(X, visits)
    assert re.search(r"illnesses <= 0 THEN x 1 .*base level.*\n.*FOR EACH 1 .* a step", str(tariff))


def test_a_constraint_holds_across_a_code_and_through_a_tariffs_rounding():
    for seed in range(3):
        X, scores, rng = patients(2000, seed)
        tariff = ScorecardRegressor(loss="poisson", monotonic_cst={"income": -1, "age": 1})
        tariff.fit(X, rng.poisson(np.exp(scores)))
        assert np.diff(curve(tariff, X, "income", [*range(0, 90_000, 100), 999_998, 999_999, 2e6])).max() <= 0
        assert np.diff(curve(tariff, X, "age", np.arange(10, 100, 0.25))).min() >= 0


@pytest.mark.parametrize("limits", [{}, {"max_columns": 5, "max_interactions": 1}, {"max_rules": 7}])
def test_the_limits_hold(limits):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(1500, 40))).mask(rng.random((1500, 40)) < 0.05)
    terms = X.fillna(0).to_numpy()
    y = terms[:, 20:].sum(axis=1) + 8 * np.sum(
        (terms[:, [20, 21, 22] * 2] > 0) & (terms[:, [23] * 3 + [24] * 3] > 0), axis=1
    )
    model = ScorecardRegressor(teacher=None, **limits).fit(X, y)
    columns = [len({a.name for c in rule.conditions for a in c.attributes()}) for rule in model.rules_]
    assert max(columns) <= 2
    if "max_rules" in limits:
        assert 5 <= len(model.rules_) <= 7
    else:
        assert len(model.needed_attributes()) == limits.get("max_columns", 12)
        assert columns.count(2) == limits.get("max_interactions", 4)


def test_a_slope_may_differ_by_a_category():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"age": rng.integers(20, 70, 2000), "job": rng.choice(["a", "b"], 2000)})
    model = ScorecardRegressor().fit(X, X["age"] * np.where(X["job"] == "a", 1, 3) + rng.normal(0, 3, 2000))
    (rule,) = [rule for rule in rules_with_points(model) if len({c.attribute for c in rule.conditions}) == 2]
    assert abs(model.model_.predictor.amount(rule.slope.points[0])) / rule.slope.step == pytest.approx(
        2, rel=0.1
    )


def test_the_best_move_is_the_one_that_a_refit_of_every_move_finds(monkeypatch):
    """Each step of the search is compared with least squares on all additions, removals and swaps."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.integers(12, size=(200, 2)))
    y = X[0] + (X[1] > 6) + rng.normal(0, 0.2, 200)
    monkeypatch.setattr(prices.Prices, "of_part", lambda self, nats, sizes: 1.0 * (sizes > 0))
    monkeypatch.setattr(prices.Prices, "column", 0.0)
    monkeypatch.setattr(stepwise, "SETTINGS", attrs.evolve(stepwise.SETTINGS, prior_weight=0))
    monkeypatch.setattr(stepwise.Stepwise, "_refunds", lambda *_: 0)
    monkeypatch.setattr(sums, "SETTINGS", stepwise.SETTINGS)
    propose = stepwise.Stepwise._promising_moves
    kinds = set()

    def checked(search):
        places, comers = propose(search)
        candidates = search._candidates
        chosen = search._best.indices

        def value(place, index):
            kept = [other for other in chosen if other != chosen[place] or not other] + [index] * bool(index)
            design = np.transpose(list(map(candidates.values, kept)))
            errors = targets - LinearRegression().fit(design, targets).predict(design)
            return errors @ errors / 2 + len(kept)

        problem = candidates._problem
        targets = problem.targets(problem.sample).values[:, 0]
        if places and len(kinds) < 2:
            others = [index for index in range(len(candidates.nats)) if index not in chosen[1:]]
            best = min(value(place, index) for place in range(len(chosen)) for index in others)
            assert value(places[0], comers[0]) == pytest.approx(best, abs=0.1)
            kinds.add(bool(places[0] and comers[0]))
        return places, comers

    monkeypatch.setattr(stepwise.Stepwise, "_promising_moves", checked)
    ScorecardRegressor(teacher=None, max_interactions=0, slopes=False).fit(X, y)
    assert kinds == {False, True}
