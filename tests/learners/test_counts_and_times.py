"""Tariffs and survival scorecards, on data with known factors and beside outside regressions."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from sklearn.linear_model import TweedieRegressor
from sklearn.metrics import d2_tweedie_score
from sksurv.linear_model import CoxPHSurvivalAnalysis
from sksurv.metrics import as_integrated_brier_score_scorer, concordance_index_censored
from sksurv.util import Surv

from rulewright import ScorecardRegressor, ScorecardSurvival, load_model
from rulewright.components import build
from rulewright.losses import Loss, Targets
from support import rules_with_points

TRUE_RULES = "IF age <= 25\nIF area = a"


def policies(rows=5000, seed=0, effect=1):
    """The rows, their uneven exposures, their true rates, and the generator."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {"age": rng.integers(18, 80, rows), "area": rng.choice(list("abcd"), rows), "power": rng.random(rows)}
    )
    factors = np.where(X["age"] <= 25, 2.5, 1) * np.where(X["area"] == "a", 1.6, 1)
    return X, rng.uniform(0.1, 3, rows), 0.2 * factors**effect, rng


def tariff(seed=0, effect=1, **settings):
    X, years, rates, rng = policies(seed=seed, effect=effect)
    claims = rng.poisson(years * rates)
    return ScorecardRegressor(loss="poisson", **settings).fit(X, claims, exposure=years), X, claims, years


def survival(seed=0, effect=1, **settings):
    """Two thirds of the times are censored, and many are tied."""
    X, years, rates, rng = policies(seed=seed, effect=effect)
    lasted = rng.exponential(1 / rates)
    times, events = np.ceil(np.minimum(lasted, years) * 52), lasted < years
    return ScorecardSurvival(**settings).fit(X, times, events=events), X, times, events


def indicators(X):
    return np.column_stack([X["age"] <= 25, X["area"] == "a"]).astype(float)


def bodies(model):
    return sorted(" AND ".join(map(str, rule.conditions)) for rule in rules_with_points(model))


@pytest.mark.parametrize("fit", [tariff, survival])
@pytest.mark.parametrize("seed", range(3))
def test_the_true_rules_are_found_and_noise_gives_none(fit, seed):
    found = bodies(fit(seed)[0])
    assert found[:2] == ["age <= 25", "area = a"] and len(found) <= 3
    assert bodies(fit(seed, effect=0)[0]) == []


def test_the_intervals_hold():
    X_new, _, rates, _ = policies(100_000, 99)
    held = {"rate": [], "hazard ratio": []}
    for seed in range(50):
        model = tariff(seed, teacher=None)[0]
        for rule in model.rules_:
            truth = rates[rule.covers(model.model_.table(X_new))].mean()
            held["rate"].append(rule.interval[0] <= truth <= rule.interval[1])
        model = survival(seed, teacher=None)[0]
        table = model.model_.table(X_new)
        bins = model.bins().assign(truth=[np.log(rates[rule.covers(table)]).mean() for rule in model.rules_])
        for _, block in bins.groupby("column"):
            if (block["points"] == 0).any() and "FOR EACH" not in "".join(block["bin"]):
                ratios = np.exp(block["truth"] - block["truth"][block["points"] == 0].iloc[0])
                held["hazard ratio"] += ratios.between(block["low"], block["high"])[
                    block["points"] != 0
                ].tolist()
    assert min(map(np.mean, held.values())) > 0.8, {name: np.mean(own) for name, own in held.items()}


def test_a_rate_is_less_certain_if_counts_are_overdispersed():
    X, years, rates, rng = policies()
    widths = []
    for frailty in (1, rng.gamma(0.1, 10, len(X))):
        model = ScorecardRegressor(2, loss="poisson", pinned=TRUE_RULES)
        widths.append(
            np.ptp(model.fit(X, rng.poisson(years * rates * frailty), exposure=years).rules_[0].interval)
        )
    assert widths[1] > 2 * widths[0]


def test_fixed_rules_get_the_factors_of_a_poisson_regression():
    model, X, claims, years = tariff(max_rules=2, pinned=TRUE_RULES)
    outside = sm.GLM(claims, sm.add_constant(indicators(X)), sm.families.Poisson(), exposure=years).fit()
    np.testing.assert_allclose(
        [rule.points[0] for rule in model.rules_], np.exp(outside.params[1:]), rtol=0.04
    )
    assert model.predict(X) @ years == pytest.approx(claims.sum(), rel=0.01)


def test_fixed_rules_get_the_factors_of_a_gamma_regression():
    X, _, rates, rng = policies()
    costs = rng.gamma(2, 1000 * rates)
    model = ScorecardRegressor(2, loss="gamma", pinned=TRUE_RULES).fit(X, costs)
    outside = sm.GLM(costs, sm.add_constant(indicators(X)), sm.families.Gamma(sm.families.links.Log())).fit()
    np.testing.assert_allclose(
        [rule.points[0] for rule in model.rules_], np.exp(outside.params[1:]), rtol=0.04
    )


def test_fixed_rules_get_the_points_of_a_cox_regression():
    model, X, times, events = survival(max_rules=2, pinned=TRUE_RULES)
    outside = CoxPHSurvivalAnalysis().fit(indicators(X), Surv.from_arrays(events, times))
    np.testing.assert_allclose(
        [rule.points[0] for rule in model.rules_], 10 * outside.coef_ / np.log(2), atol=0.6
    )
    theirs = [curve([26, 104]) for curve in outside.predict_survival_function(indicators(X[:50]))]
    np.testing.assert_allclose(model.predict_survival(X[:50], [26, 104]), theirs, atol=0.02)


def test_splitting_exposure_over_two_rows_changes_no_rate():
    model, X, claims, years = tariff(max_rules=2, pinned=TRUE_RULES)
    first = np.random.default_rng(0).binomial(claims, 0.3)
    split = ScorecardRegressor(2, loss="poisson", pinned=TRUE_RULES).fit(
        pd.concat([X, X]), np.append(first, claims - first), exposure=np.append(0.3 * years, 0.7 * years)
    )
    np.testing.assert_allclose(split.predict(X), model.predict(X))


def test_it_takes_the_targets_and_scorers_of_scikit_survival():
    model, X, times, events = survival()
    y = Surv.from_arrays(events, times)
    assert str(ScorecardSurvival().fit(X, y).rules_) == str(model.rules_)
    assert model.score(X, y) == pytest.approx(concordance_index_censored(events, times, model.predict(X))[0])
    assert (
        -0.25 < as_integrated_brier_score_scorer(ScorecardSurvival(), [20, 60, 100]).fit(X, y).score(X, y) < 0
    )


@pytest.mark.parametrize("fit", [tariff, survival])
def test_the_print_and_the_file_predict_as_the_model(fit, tmp_path):
    model, X, *_ = fit()
    model.save(tmp_path / "model.json")
    (tmp_path / "model.txt").write_text(str(model))
    for file in ("model.json", "model.txt"):
        np.testing.assert_allclose(load_model(tmp_path / file).predict(X), model.predict(X))


@pytest.mark.parametrize(
    ("options", "row", "cause"),
    [
        (["--exposure", "z"], "3,1,-1", "negative"),
        (["--exposure", "z"], "3,0,2", "exposure"),
        (["--learner", "scorecard_regressor", "--set", "loss=gamma", "--ignore", "z"], "3,1,0", "gamma"),
        (["--event", "z"], "3,1,-1", "negative"),
        (["--event", "z"], "3,2,1", "which value means the event"),
    ],
)
def test_bad_input_names_its_line_and_cause(cli, tmp_path, options, row, cause):
    good = "".join(f"{x % 7},{1 if '--exposure' in options else x % 2},{1 + x % 5}\n" for x in range(40))
    (tmp_path / "d.csv").write_text(f"x,z,y\n{good}{row}\n")
    result = cli("fit", "d.csv", *options)
    assert (result.status, "line 42" in result.err, cause in result.err) == (2, True, True), result.err


def test_no_events_is_an_error():
    X, years, *_ = policies(100)
    with pytest.raises(ValueError, match="event"):
        ScorecardSurvival().fit(X, years, events=np.zeros(100))


def test_the_commands_and_experiments_take_counts_and_times(cli, tmp_path):
    (_, X, claims, years), (_, _, times, events) = tariff(), survival()
    X.assign(years=years, claims=claims).to_csv(tmp_path / "counts.csv", index=False)
    X.assign(died=events, weeks=times).to_csv(tmp_path / "times.csv", index=False)
    for name, role, column, figure, page in [
        ("counts", "exposure", "years", "Deviance explained", "Events"),
        ("times", "event", "died", "Harrell's C", "Kaplan-Meier"),
    ]:
        result = cli(
            "fit", f"{name}.csv", f"--{role}", column, "--folds", 2, "--out", "m.json", "--report", "r.html"
        )
        assert figure in result.out and page in (tmp_path / "r.html").read_text()
        assert cli("check", "m.json", f"{name}.csv").status == 0
        tuned = "{use: scorecard_survival, tune: {max_rules: [1, 2]}}"
        learner = tuned if role == "event" else "{use: scorecard_regressor, loss: poisson}"
        (tmp_path / f"{name}.yaml").write_text(
            f"datasets: [{{use: file, path: {name}.csv, {role}: {column}}}]\n"
            f"learners: [{learner}]\nevaluation: {{folds: 2}}"
        )
        result = cli("run", f"{name}.yaml", "--jobs", 1)
        assert result.status == 0, result.out + result.err


def test_a_loss_of_the_users_own_steers_the_scorecard():
    class CostlyShortfall(Loss):
        """An estimate that is too low costs nine times as much."""

        def value(self, targets, scores):
            return float((self._weights(targets, scores) * (scores - targets.values) ** 2).sum() / 2)

        def derivatives(self, targets, scores):
            weights = self._weights(targets, scores)
            return weights * (scores - targets.values), weights

        def _weights(self, targets, scores):
            return targets.weights[:, None] * np.where(scores < targets.values, 9, 1)

    X, _, rates, rng = policies(2000)
    y = 10 * rates + rng.normal(size=len(X))
    model = ScorecardRegressor(loss=CostlyShortfall()).fit(X, y)
    assert "age <= 25" in bodies(model)
    assert np.mean(model.predict(X) - y) == pytest.approx(0.86, abs=0.2)


def test_rows_that_differ_only_in_exposure_or_event_are_no_copies():
    X = pd.DataFrame({"x": np.tile(np.random.default_rng(0).random(200), 2)})
    years, ones = np.repeat([1.0, 3.0], 200), np.ones(400)
    assert ScorecardRegressor(loss="poisson").fit(X, ones, exposure=years).predict(X[:1]) == [0.5]
    lasted = ScorecardSurvival().fit(X, ones, events=years > 2).predict_survival(X[:1], [1])
    assert lasted.item() == pytest.approx(0.5, abs=1e-3)


def tariff_of_cells(seed, years=400):
    """Three factors of four levels with main effects only: the cells, their claims and years, and the true rates."""
    rng = np.random.default_rng(seed)
    X = pd.MultiIndex.from_product([list("abcd")] * 3, names=["zone", "car", "driver"]).to_frame(index=False)
    rates = 0.15 * np.exp(pd.get_dummies(X).to_numpy(float) @ rng.normal(0, 0.3, 12))
    exposure = years * rng.lognormal(0, 0.7, 64)
    return X, rng.poisson(rates * exposure), exposure, rates


def test_a_small_tariff_does_as_well_as_a_poisson_regression():
    errors = []
    for seed in range(12):
        X, claims, years, rates = tariff_of_cells(seed)
        model = ScorecardRegressor(loss="poisson").fit(X, claims, exposure=years)
        assert set(model.bins()["column"]) <= set(X)
        design = sm.add_constant(pd.get_dummies(X, drop_first=True).astype(float))
        outside = sm.GLM(claims, design, sm.families.Poisson(), exposure=years).fit().predict(design)
        errors.append(
            [
                d2_tweedie_score(rates, ours, sample_weight=years, power=1)
                for ours in (model.predict(X), outside)
            ]
        )
    ours, theirs = np.mean(errors, axis=0)
    # Against the true rates. Levels that differ very little share a bin, which costs a little.
    assert 1 - ours < 1.15 * (1 - theirs)


def test_a_factor_has_the_interval_of_a_poisson_regression():
    model, X, claims, years = tariff(pinned=TRUE_RULES + "\nIF age > 25 THEN x 1", max_rules=3)
    outside = sm.GLM(claims, sm.add_constant(indicators(X)), sm.families.Poisson(), exposure=years).fit()
    bins = model.bins().set_index("bin")
    ends = bins.loc[["age <= 25", "area = a"], ["low", "high"]]
    np.testing.assert_allclose(ends, np.exp(outside.conf_int(0.1)[1:]), rtol=0.03)
    assert bins.loc["age > 25", ["factor", "low", "high"]].tolist() == [1, 1, 1]


@pytest.mark.parametrize("kind", ["tariff", "survival"])
def test_each_factor_agrees_with_the_points_and_lies_in_its_interval(kind):
    X, years, rates, rng = policies()
    rates *= np.exp(1.5 * X["power"].to_numpy())
    lasted = rng.exponential(1 / rates)
    if kind == "tariff":
        model = ScorecardRegressor(loss="poisson").fit(X, rng.poisson(years * rates), exposure=years)
    else:
        model = ScorecardSurvival().fit(X, np.minimum(lasted, years), events=lasted < years)
    bins = model.bins()
    np.testing.assert_allclose(
        bins["factor"], bins["points"] if kind == "tariff" else 2 ** (bins["points"] / 10)
    )
    assert bins["factor"].between(bins["low"] - 1e-9, bins["high"] + 1e-9).all()
    slope = bins[bins["column"] == "power"].dropna(subset="step").iloc[0]
    assert slope["low"] < np.exp(1.5 * slope["step"]) < slope["high"]


def test_a_pure_premium_gets_the_factors_of_a_tweedie_regression():
    X, years, rates, rng = policies()
    costs = rng.gamma(2 * rng.poisson(years * rates), 500)
    model = ScorecardRegressor(loss="tweedie").fit(X, costs, exposure=years)
    assert {"age <= 25", "area = a"} <= set(bodies(model))
    assert 0 < model.score(X, costs, exposure=years) < 0.1
    assert ", total " in str(model) and "events" not in str(model)
    assert (model.check(X, costs, exposure=years)["status"] == "ok").all()
    fixed = ScorecardRegressor(2, loss={"use": "tweedie", "power": 1.7}, pinned=TRUE_RULES).fit(
        X, costs, exposure=years
    )
    outside = TweedieRegressor(power=1.7, alpha=0, tol=1e-8).fit(indicators(X), costs / years, years)
    np.testing.assert_allclose([rule.points[0] for rule in fixed.rules_], np.exp(outside.coef_), rtol=0.005)


@pytest.mark.parametrize(("power", "name"), [(1, "poisson"), (2, "gamma")])
def test_at_its_ends_the_tweedie_loss_is_another(power, name):
    rng = np.random.default_rng(0)
    targets = Targets(rng.random((9, 1)), rng.random(9))
    first, second = rng.normal(size=(2, 9, 1))
    losses = build("loss", {"use": "tweedie", "power": power}), build("loss", name)
    np.testing.assert_allclose(*(loss.value(targets, first) - loss.value(targets, second) for loss in losses))
    np.testing.assert_allclose(*(loss.derivatives(targets, first) for loss in losses))
