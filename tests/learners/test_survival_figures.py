"""What survival scorecards and tariffs state, beside Kaplan-Meier, outside regressions and changed rows."""

import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
import statsmodels.api as sm
from sklearn.linear_model import PoissonRegressor
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sksurv.linear_model import CoxPHSurvivalAnalysis, IPCRidge
from sksurv.nonparametric import kaplan_meier_estimator
from sksurv.svm import FastSurvivalSVM
from sksurv.util import Surv

from rulewright import ScorecardClassifier, ScorecardRegressor, ScorecardSurvival, load_model
from rulewright.errors import DataError
from rulewright.outcomes import Predictions
from rulewright_outcomes.survival.evaluation import SurvivalEvaluation

RULES = "IF a = 1\nIF b = 1"


def cohort(seed=0, rows=3000, ratio_of_a=3.0, level=0.3):
    """Two flags that multiply a rate, and for each row that rate, when its event comes, and when it is censored."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"a": rng.integers(0, 2, rows), "b": rng.integers(0, 2, rows), "x": rng.random(rows)})
    rates = (level * ratio_of_a ** X["a"] * 0.5 ** X["b"]).to_numpy()
    return X, rates, rng.exponential(1 / rates), rng.uniform(0, 6, rows)


def followed(*arguments, **settings):
    X, _, lasted, ends = cohort(*arguments, **settings)
    return X, Surv.from_arrays(lasted <= ends, np.minimum(lasted, ends))


def pinned_card():
    return ScorecardSurvival(2, pinned=RULES)


@pytest.fixture(scope="module")
def card():
    return pinned_card().fit(*followed())


@pytest.mark.parametrize(
    ("ties", "weighted"),
    [("years", False), ("years", True), ("months", False), ("anniversary", True), ("none", False)],
)
def test_stated_survival_is_that_of_kaplan_and_meier(ties, weighted, tmp_path):
    X, _, lasted, ends = cohort(rows=12_000, ratio_of_a=6)
    if ties == "anniversary":
        lasted = np.where(lasted < 1.6, np.minimum(lasted, 1), lasted - 0.6)
    elif ties != "none":
        per_year = {"years": 1, "months": 12}[ties]
        lasted, ends = np.ceil(per_year * np.array([lasted, ends])) / per_year
    times, events = np.minimum(lasted, ends), lasted <= ends
    weights = 1 + (lasted > 1) if weighted and ties == "years" else 1 + weighted * (X["x"] > 0.5).to_numpy()
    rules = "IF a = 1\nIF b = 1\nIF a = 1 AND b = 1"
    if weighted and ties == "years":  # such weights bend the hazards, so one group is fitted by itself
        X, rules = X.assign(a=0, b=0), None
    model = ScorecardSurvival(3, pinned=rules, teacher=None).fit(X, times, weights, events=events)
    (tmp_path / "card.txt").write_text(str(model))
    asked = np.array([0.5, 0.99, 1, 1.5, 2, 3, 4])
    for _, group in X.groupby(["a", "b"]):
        rows = group.index.repeat(weights[group.index])
        steps, shares = kaplan_meier_estimator(events[rows], times[rows])
        observed = np.append(1, shares)[steps.searchsorted(asked, "right")]
        stated = model.predict_survival(group[:1], asked)
        np.testing.assert_allclose(stated[0], observed, atol=0.03)
    np.testing.assert_array_equal(
        load_model(tmp_path / "card.txt").predict_survival(group[:1], asked), stated
    )


def test_with_yearly_ties_ratios_and_intervals_are_those_of_a_complementary_log_log_regression():
    X, _, lasted, ends = cohort(rows=1500, ratio_of_a=5)
    times, events = np.ceil(np.minimum(lasted, np.ceil(ends))), lasted <= np.ceil(ends)
    model = pinned_card().fit(X, times, events=events)
    years = X.assign(last=times, event=events).loc[X.index.repeat(times)]
    year = years.groupby(level=0).cumcount().to_numpy() + 1
    design = np.column_stack([years[["a", "b"]], pd.get_dummies(year)]).astype(float)
    family = sm.families.Binomial(sm.families.links.CLogLog())
    outside = sm.GLM((years["event"] & (years["last"] == year)).to_numpy(float), design, family).fit()
    assert [rule.points[0] for rule in model.rules_] == np.rint(10 * outside.params[:2] / np.log(2)).tolist()
    intervals = [rule.interval for rule in model.rules_]
    np.testing.assert_allclose(np.log(intervals), outside.conf_int(0.1)[:2], atol=0.005)


def test_a_hazard_ratio_is_that_of_the_points_and_a_band_states_its_rows_mean():
    X, y = followed(rows=600)
    model = ScorecardSurvival().fit(X, y)
    for rule in model.rules_:
        assert rule.interval[0] <= rule.expected <= rule.interval[1]
        assert rule.expected == pytest.approx(2 ** ((rule.slope or rule).points[0] / 10))
    many = ScorecardSurvival(9, pinned=[f"IF x > 0.{tenth} THEN +9" for tenth in range(1, 10)]).fit(X, y)
    assert many.rules_[0].interval[1] < many.rules_[0].expected == 2**0.9
    card = many.model_.predictor
    for band, stated in zip(card.bands, card.band_survival, strict=True):
        rows = (band.low <= many.points(X)) & (many.points(X) <= band.high)
        np.testing.assert_allclose(stated, many.predict_survival(X[rows]).mean(axis=0))


@pytest.mark.parametrize("level", [0.1, 0.3, 0.9])
def test_on_new_rows_a_hazard_ratio_does_not_move_with_the_baseline(card, level):
    X, y = followed(1, level=level)
    assert card.check(X, y)["status"].tolist() == ["ok", "ok"]
    outside = np.exp(CoxPHSurvivalAnalysis().fit(X[["a", "b"]], y).coef_)
    np.testing.assert_allclose([rule.expected for rule in card.recount(X, y).rules_], outside, rtol=0.01)
    dead = card.check(*followed(1, ratio_of_a=1, level=level))
    assert dead["reason"].tolist() == ["hazard ratio fell", ""]


def test_a_changed_baseline_is_reported_and_a_rule_of_all_rows_is_not_judged(card, cli, tmp_path):
    X, y = followed(1, level=0.9)
    card.save("card.json")
    X.assign(time=y["time"], event=y["event"]).to_csv("new.csv", index=False)
    result = cli("check", "card.json", "new.csv")
    multiple = float(result.out.partition("baseline hazard of these rows is")[2].split()[0])
    assert result.status == 0 and multiple == pytest.approx(3, rel=0.15)
    assert f"is {multiple} times" in card.check(X, y).attrs["summary"]
    (tmp_path / "card.txt").write_text(str(card))
    assert "% / " in cli("score", "card.txt", "new.csv").out.partition("stated / observed")[2]
    segment = (X["a"] == 1).to_numpy()
    assert np.isnan(card.check(X[segment], y[segment])["observed_hazard_ratio"]).tolist() == [True, False]


@pytest.mark.parametrize(("loss", "name"), [("poisson", "factor"), ("squared_error", "effect")])
def test_a_dead_rule_is_found_although_its_rows_keep_their_mean(loss, name):
    def counts(**settings):
        X, rates, *_ = cohort(**settings)
        return X, np.random.default_rng(0).poisson(rates)

    model = ScorecardRegressor(2, loss=loss, pinned=RULES).fit(*counts())
    assert model.check(*counts(seed=1))["status"].tolist() == ["ok", "ok"]
    dead = model.check(*counts(seed=1, ratio_of_a=1, level=0.9))
    assert dead["reason"][0] == f"{name} is lost"
    assert dead[f"refitted_{name}"][0] == pytest.approx(1 if loss == "poisson" else 0, abs=0.1)


@pytest.mark.parametrize("scale", [{}, {"base_points": 600}])
def test_a_dead_rule_of_two_classes_is_found_although_its_rows_keep_their_risk(scale):
    def cases(**settings):
        X, odds, *_ = cohort(**settings)
        return X, np.random.default_rng(9).random(len(X)) < odds / (1 + odds)

    model = ScorecardClassifier(2, pinned=RULES, positive=True, **scale).fit(*cases())
    assert model.check(*cases(seed=1))["status"].tolist() == ["ok", "ok"]
    dead = model.check(*cases(seed=1, ratio_of_a=1, level=0.9))
    assert dead["reason"][0] == "factor is lost"
    assert dead["refitted_factor"][0] == pytest.approx(1, abs=0.2) and dead["factor"][0] > 1.8


def test_a_point_that_rounding_gave_is_not_lost_on_very_many_rows():
    X = pd.DataFrame({"a": np.arange(200_000) % 2})
    y = np.random.default_rng(0).random(len(X)) < 0.5 + 0.005 * X["a"]
    card = ScorecardClassifier(1, pinned="IF a > 0 THEN +1", positive=True, teacher=None).fit(
        X[:10_000], y[:10_000]
    )
    assert card.check(X, y)["status"].tolist() == ["ok"]


def test_folds_with_different_baselines_are_not_compared():
    times = np.array([1.0, 2.0])
    inputs = {"events": np.ones(2, bool)}
    folds = [Predictions(times, level / times, inputs=inputs) for level in (1, 10)]
    assert SurvivalEvaluation(Predictions.pool(folds)).concordance == 1


def test_events_count_by_their_weights():
    rows = Predictions(
        np.arange(3.0), np.ones(3), weights=np.array([5, 7, 9.0]), inputs={"events": np.arange(3) < 2}
    )
    assert SurvivalEvaluation(rows).figures()[0].endswith("; 12 events.")


def test_a_tariff_is_never_scored_without_its_exposure(cli):
    X, rates, _, years = cohort(rows=600)
    claims = np.random.default_rng(0).poisson(rates * years)
    tariff = ScorecardRegressor(2, loss="poisson", pinned=RULES)
    with pytest.raises(DataError, match="exposure"):
        tariff.fit(X, claims, exposure=years).score(X, claims)
    with pytest.raises(DataError, match="negative"):
        tariff.recount(X, -claims, exposure=years)
    tariff.save("tariff.json")
    X.assign(target=claims).to_csv("rows.csv", index=False)
    predicted = cli("predict", "tariff.json", "rows.csv")
    assert predicted.status == 0 and "error" not in predicted.err + predicted.out
    by_name = cross_val_score(tariff, X.assign(years=years), claims, cv=2, params={"exposure": "years"})
    with sklearn.config_context(enable_metadata_routing=True):
        tariff.set_fit_request(exposure=True).set_score_request(exposure=True)
        routed = cross_val_score(tariff, X, claims, cv=2, params={"exposure": years})
    assert by_name.tolist() == routed.tolist() and by_name.min() > 0.2


class Lifetime(CoxPHSurvivalAnalysis):
    def predict(self, X):
        return np.exp(-super().predict(X))


def test_a_survival_teacher_counts_by_its_order_and_needs_no_preparation():
    X, y = followed(rows=300)

    def rules(teacher, X=X):
        return [str(rule) for rule in ScorecardSurvival(3, teacher=teacher).fit(X, y).rules_]

    assert rules(CoxPHSurvivalAnalysis().fit(X, y)) == rules(Lifetime().fit(X, y)) != []
    assert rules(make_pipeline(StandardScaler(), CoxPHSurvivalAnalysis())) == rules(Lifetime())
    assert rules(ScorecardSurvival(2, teacher=None))
    assert rules(IPCRidge())  # it calls itself a regressor
    assert rules(make_pipeline(StandardScaler(), FastSurvivalSVM()))  # it looks fitted from the start
    assert rules(CoxPHSurvivalAnalysis(), X.assign(a=X["a"].map({0: "no", 1: "some"}), fixed=1.0))


def test_a_tariffs_teacher_may_have_another_unit_of_exposure():
    X, rates, _, years = cohort(rows=600)
    claims = np.random.default_rng(0).poisson(rates * years)
    prints = set()
    for per_year in (1, 365):
        teacher = PoissonRegressor(alpha=0, tol=1e-12, solver="newton-cholesky")
        teacher.fit(X, claims / years / per_year, years)
        prints.add(str(ScorecardRegressor(4, loss="poisson", teacher=teacher).fit(X, claims, exposure=years)))
    assert len(prints) == 1


def test_survival_functions_follow_scikit_survival(card):
    X = cohort(rows=5)[0]
    times = card.unique_times_
    survival = card.predict_survival_function(X, return_array=True)
    np.testing.assert_allclose(survival, card.predict_survival(X, times))
    np.testing.assert_allclose(
        card.predict_cumulative_hazard_function(X, return_array=True), -np.log(survival)
    )
    function = card.predict_survival_function(X)[3]
    assert function.domain == (0, times[-1]) and function(0) == 1 and np.ndim(function([1])) == 0
    np.testing.assert_array_equal(
        [function.x, function.y, function(times)], [times, survival[3], survival[3]]
    )
    assert np.diff(function.y).min() > -0.05
    with pytest.raises(ValueError, match="nothing is known"):
        function(7)


def test_durations_are_a_target_in_every_container(card, cli, tmp_path):
    X, y = followed(rows=400)
    days, events = np.ceil(100 * y["time"]), y["event"]
    lasted = pd.Series(pd.to_timedelta(days, unit="D"), name="lasted")
    in_days = pinned_card().fit(X, days, events=events).predict_survival(X[:4], [100])
    X.assign(lasted=lasted, event=events).to_parquet("rows.parquet")
    options = ["--target", "lasted", "--event", "event", "--folds", 0, "--out", "card.json"]
    cli("fit", "rows.parquet", *options, "--set", "max_rules=2", "--set", 'pinned=["IF a = 1", "IF b = 1"]')
    models = [load_model("card.json")]
    for durations in (
        lasted,
        days.astype("timedelta64[D]"),
        pl.Series(lasted),
        [datetime.timedelta(day) for day in days],
    ):
        models.append(pinned_card().fit(X, durations, events=events))
    assert all("IN SECONDS" in str(model) and "at 100 days" in str(model) for model in models)
    (tmp_path / "card.txt").write_text(str(models[0]))
    for model in [*models, load_model("card.txt")]:
        for times in (datetime.timedelta(100), [pd.Timedelta("100D")], np.timedelta64(100, "D"), 8_640_000):
            np.testing.assert_allclose(model.predict_survival(X[:4], times), in_days, atol=1e-3)
    assert "00 days at" in str(load_model("card.txt").recount(X, lasted, events=events))
    assert models[1].check(X, lasted, events=events)["status"].tolist() == ["ok", "ok"]
    with pytest.raises(DataError, match="plain numbers"):
        card.predict_survival(X, [pd.Timedelta("1D")])
    with pytest.raises(DataError, match="plain numbers"):
        card.check(X, lasted, events=events)
    with pytest.raises(DataError, match="subtract"):
        pinned_card().fit(X, lasted + pd.Timestamp("2020"), events=events)
