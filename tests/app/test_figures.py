"""Each printed figure is computed again here from the saved model's predictions, on the rows that it names."""

import html
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from in_process import undrawn  # noqa: F401
from rulewright import (
    RuleListClassifier,
    ScorecardClassifier,
    ScorecardRegressor,
    ScorecardSurvival,
    load_model,
)
from rulewright.data import Dataset
from rulewright.data.frames import infer_table
from rulewright.outcomes import Fit
from rulewright_engine.monitoring.stability import measure_stability
from rulewright_engine.parsing.models import parse_model
from rulewright_engine.profiles import profile_numbers
from rulewright_engine.reporting.rule_tables import rule_table_blocks

pytestmark = pytest.mark.usefixtures("undrawn")
QUICK = "--set teacher=null --set max_rules=4"


def cases(seed, rows=400):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"debt": rng.random(rows).round(3), "town": rng.choice(list("abc"), rows)})
    frame["days"] = rng.uniform(20, 90, rows).round(1)
    frame["loss"] = (6 * frame["debt"] + 2 * (frame["town"] == "a") + rng.logistic(size=rows)).round(2)
    return frame.assign(late=np.where(frame["loss"] > 5, "yes", "no"))


def assert_describes(text, model, frame, weights):
    """The first figures of each name in the text are those of the model on these rows."""
    late = frame["late"] == "yes"
    flagged = model.predict(frame) == "yes"
    by = {"sample_weight": weights}
    recall = metrics.recall_score(late, flagged, **by)
    precision = metrics.precision_score(late, flagged, **by)
    assert re.search("yes: recall .*", text)[0] == f"yes: recall {recall:.1%}, precision {precision:.1%}"
    section = re.split("This model, on its training rows|The model as it was given", text)[1]
    assert f"Accuracy {metrics.accuracy_score(late, flagged, **by):.1%};" in section
    assert f"AUC {metrics.roc_auc_score(late, model.predict_proba(frame)[:, 1], **by):.3f}" in section
    for town, stated, share in re.findall(r"# +([abc]) +\S+ +\S+% +(\S+%) +(\S+%)", section)[:3]:
        in_town = weights * (frame["town"] == town)
        assert share == f"{np.average(flagged, weights=in_town):.1%}"
        assert stated == f"{np.average(model.predict_proba(frame)[:, 1], weights=in_town):.1%}"


def assert_bands_and_cut_offs(text, model, frame, weights):
    points = model.points(frame)
    late = frame["late"] == "yes"
    bands = re.findall(r"# +(\d+)(?: to (\d+))? +(\d+)% +(\S+)% +(\S+)%\n", text)
    cut_offs = re.findall(r"(\d+) or more +(\d+)% +(\S+)% +(\S+)%", text)
    assert len(bands) > 2 and cut_offs
    for low, high, *figures in bands:
        in_band = weights * (points >= int(low)) * (points <= int(high or low))
        means = np.average([model.predict_proba(frame)[:, 1], late], axis=1, weights=in_band)
        assert np.array(figures, float) == pytest.approx(
            100 * np.append(in_band.sum() / weights.sum(), means), abs=0.51
        )
    for least, *figures in cut_offs:
        accepted = weights * (points >= int(least))
        counted = (
            accepted.sum() / weights.sum(),
            accepted @ late / accepted.sum(),
            1 - accepted @ late / (weights @ late),
        )
        assert np.array(figures, float) == pytest.approx(100 * np.array(counted), abs=0.51)


@pytest.mark.parametrize(
    "options",
    [
        f"--learner rule_list {QUICK}",
        f"--learner rule_set --amount days {QUICK}",
        f"--learner scorecard --set base_points=600 --weight days {QUICK}",
        f"--learner scorecard --set base_points=600 --set base_rate=0.2 --folds 0 {QUICK}",
        "--learner covering --weight days",
        "--learner ripper --time days",
        "--learner random_rules --set n_rules=30",
    ],
)
def test_fit_and_score_describe_the_saved_model(cli, options):
    training = cases(0)
    later = cases(1).sort_values("debt")[80:]
    training.to_csv("training.csv", index=False)
    later.to_csv("later.csv", index=False)
    common = "--ignore loss --by town --folds 2 --jobs 1 --out m.json --report r.html"
    printed = cli("fit", "training.csv", *common.split(), *options.split()).out
    page = html.unescape(re.sub(r"<[^>]+>", " ", Path("r.html").read_text(encoding="utf-8")))
    scored = cli("score", "m.json", "later.csv", "--by", "town").out
    model = load_model("m.json")

    late = training["late"] == "yes"
    weights = training["days"] if "--weight" in options else np.ones(len(training))
    later_weights = later["days"] if "--weight" in options else np.ones(len(later))
    if "base_rate" in options:
        weights = np.where(late, 0.2 / late.mean(), 0.8 / (1 - late.mean()))
    else:
        assert_describes(printed, model, training, weights)
        share = np.average(model.predict(training) == "yes", weights=weights)
        assert re.search(rf"Refits, .*\n.*Accuracy.*\n.*\n.* this model's {share:.1%}, they give", printed)
    assert_describes(page, model, training, weights)
    assert_describes(scored, model, later, later_weights)
    (matrix,) = re.findall(
        r"(?s)wrong answers of (?:this model|the refits).*?“yes” +(\S+)  (\S+)  (\S+) +\d+%", page
    )
    caught = weights @ (late & (model.predict(training) == "yes"))
    assert pytest.approx(caught, rel=1e-3) in [float(cell.replace(",", "")) for cell in matrix[1:]]
    if "scorecard" in options:
        assert_bands_and_cut_offs(scored, model, later, later_weights)
    if "scorecard --set base_points=600 --weight" in options:
        assert_bands_and_cut_offs(printed, model, training, weights)


def test_a_regressor_and_its_refits_are_told_apart(cli):
    frame = cases(0)
    frame.to_csv("cases.csv", index=False)
    printed = cli(
        *f"fit cases.csv --target loss --ignore late --folds 2 --jobs 1 --out m.json {QUICK}".split()
    ).out
    r2 = metrics.r2_score(frame["loss"], load_model("m.json").predict(frame))
    assert re.search(
        rf"Refits.*\n.*R² \S+ by 2-fold.*\n# This model, on its training rows:\n.*R² {r2:.3f};", printed
    )


def test_stated_risks_are_the_printed_ones_whatever_the_class_weights(cli):
    frame = cases(0)
    model = RuleListClassifier(teacher=None, class_weight={"yes": 5, "no": 1})
    model.fit(frame[["debt", "town"]], frame["late"]).save("m.json")
    frame.assign(site="all").to_csv("cases.csv", index=False)
    printed = cli("score", "m.json", "cases.csv", "--by", "site").out
    assert re.search(rf"all +400 +\S+ +{model.explain(frame)['risk'].mean():.1%}", printed)


def test_a_rule_of_a_list_is_found_again_by_the_rows_that_it_decides():
    dataset = Dataset("cases", infer_table(cases(0)), "late", ("no", "yes"), np.zeros(400, int))
    rules = "IF debt > 0.5 THEN late = yes\n{}ELSE late = no"
    model = parse_model(rules.format("IF debt > 0.45 THEN late = yes\n"), "model")
    fit = Fit(model, dataset, [parse_model(rules.format(""), "refit")])
    _, table, *_ = rule_table_blocks(model, fit)
    assert table.frame["Found again in refits"].tolist() == ["1 of 1", "0 of 1", ""]


def test_a_recount_says_what_it_changed():
    frame = cases(0)
    model = RuleListClassifier(teacher=None).fit(frame[["debt", "town"]], frame["late"])
    rules = model.to_frame()
    assert rules["lift"].tolist() == pytest.approx(rules["risk"] / (frame["late"] == "yes").mean())
    later = cases(1, 300)
    recounted = model.recount(later, later["late"])
    assert "anew on 300 rows" in str(recounted) and "probabilities were estimated anew" in str(recounted)
    assert recounted.explain(later)["recounted"].all() and "recounted" not in rules
    assert "just over 50%" in str(model.recount(later, later["late"].map({"yes": "no", "no": "yes"})))
    assert "just over 50%" not in str(model)


def test_a_batch_without_weight_passes_no_check(cli):
    frame = cases(0)
    frame.to_csv("cases.csv", index=False)
    frame.assign(days=0).to_csv("weightless.csv", index=False)
    cli(*f"fit cases.csv --ignore loss --weight days --folds 0 --out m.json {QUICK}".split())
    result = cli("check", "m.json", "weightless.csv")
    assert result.status == 2 and "weight above zero" in result.err


@pytest.mark.parametrize(("learner", "target"), [(RuleListClassifier, "late"), (ScorecardRegressor, "loss")])
def test_the_unit_of_the_weights_does_not_change_a_recount(learner, target):
    frame = cases(0)
    model = learner(teacher=None, max_rules=2).fit(frame[["debt", "town"]], frame[target])
    plain, *weighted = (
        model.recount(frame, frame[target], np.full(400, weight)).to_frame().filter(regex="expected|interval")
        for weight in (1, 1 / 400, 365)
    )
    for figures in weighted:
        np.testing.assert_allclose(figures, plain, atol=0.01)


def test_a_card_with_a_base_rate_is_checked_against_that_population():
    population = cases(0, 6000).drop(columns=["loss", "days"])
    late = population.pop("late")
    sampled = (late == "yes") | (population.index % 6 == 0)
    card = ScorecardClassifier(positive="yes", base_rate=(late == "yes").mean(), teacher=None, max_rules=3)
    result = card.fit(population[sampled], late[sampled]).check(population, late)
    assert max(result.attrs["psi"], *result.attrs["psi_by_column"].values()) < 0.02


@pytest.mark.parametrize(("before", "now"), [(3000, 20), (3000, 50), (60, 3000), (100, 100)])
def test_the_psi_allows_for_chance_in_both_samples_and_still_finds_a_move(before, now):
    rng = np.random.default_rng(0)

    def share_moved(shift):
        profiles = (profile_numbers(rng.normal(size=before), None) for _ in range(100))
        found = (
            measure_stability(p, before, rng.normal(shift, size=now), np.ones(now), 0.025) for p in profiles
        )
        return np.mean([stability.verdict.startswith("moved") for stability in found])

    assert share_moved(0) <= 0.05 and share_moved(1.3) > 0.9


def test_a_small_batch_is_within_chance_and_a_cycle_in_the_rows_is_no_move(cli):
    frame = cases(0)
    ScorecardClassifier(teacher=None).fit(frame[["debt", "town"]], frame["late"]).save("m.json")
    frame[:25].to_csv("few.csv", index=False)
    printed = cli("check", "m.json", "few.csv").out
    assert "(within chance)" in printed and "(moved" not in printed
    hours = np.arange(48_000.0) % 6
    assert measure_stability(profile_numbers(hours, None), 48_000, hours, np.ones(48_000), 0.025).psi < 0.01


def intervals(model):
    return model.to_frame().filter(like="interval")


@pytest.mark.parametrize("learner", [RuleListClassifier, ScorecardRegressor, ScorecardSurvival])
def test_copies_add_no_evidence_to_a_recount_or_a_check(learner):
    def arguments(frame):
        y = frame["late"] if learner is RuleListClassifier else frame["loss"].abs()
        inputs = {"events": frame["days"] > 40} if learner is ScorecardSurvival else {}
        return {"X": frame[["debt", "town"]], "y": y, **inputs}

    model = learner(teacher=None, pinned=["debt > 0.5"], max_rules=1).fit(**arguments(cases(0)))
    once = cases(1, 100)
    copied = pd.concat([once] * 30)
    np.testing.assert_allclose(
        *(intervals(model.recount(**arguments(frame))) for frame in (once, copied)), rtol=1e-6
    )
    assert set(model.check(**arguments(copied))["status"]) == {"ok"}


def test_a_frequency_table_is_recounted_as_its_rows_are():
    rows = cases(0, 2000).assign(debt=lambda frame: frame["debt"].round(1))[["debt", "town", "late"]]
    table = rows.value_counts().reset_index()
    model = RuleListClassifier(teacher=None, pinned=["debt > 0.5"], max_rules=1)
    model.fit(table[["debt", "town"]], table["late"], table["count"])
    np.testing.assert_allclose(
        intervals(model.recount(table, table["late"], table["count"])),
        intervals(model.recount(rows, rows["late"])),
    )


def test_weights_in_days_do_not_make_the_stated_coverage_exact(tmp_path):
    frame = cases(0, 100)
    model = ScorecardRegressor(1, pinned=["debt > 0.5"]).fit(
        frame[["debt"]], frame["loss"], 10 * frame["days"]
    )
    model.save(tmp_path / "m.json")
    share = np.average(frame["debt"] > 0.5, weights=frame["days"])
    later = pd.DataFrame({"debt": np.linspace(0, 1, 5000) + share + 0.08 - 0.5})
    assert load_model(tmp_path / "m.json").check(later)["status"].tolist() == ["ok"]
