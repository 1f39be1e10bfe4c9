"""The report from Python and from `score`, and the results by group."""

import html
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError

from in_process import undrawn  # noqa: F401
from rulewright import RuleListClassifier, RulewrightError, ScorecardSurvival, load_model, read_dataset
from rulewright.models import Predictor
from rulewright.outcomes import OutcomeKind
from rulewright_engine.reporting.words import conditions_in_words
from rulewright_outcomes.classes import Classes
from rulewright_outcomes.classes.decision_list import DecisionList

pytestmark = pytest.mark.usefixtures("undrawn")
SAMPLES = sorted((Path(__file__).parent.parent / "samples/models.v4").glob("*.v4.[jt]*"))
RULES = "IF debt > 0.6 THEN late = yes\nELSE late = no"


@pytest.fixture
def cases(tmp_path):
    """The group `b` has more debt, and is late more often whatever its debt."""
    rng = np.random.default_rng(0)
    race = rng.choice(["a", "b", "c", None], 800, p=[0.55, 0.35, 0.02, 0.08])
    debt = (rng.random(800) * 0.8 + 0.2 * (race == "b") + 0.6 * (race == "c")).round(2)
    is_late = rng.random(800) < 0.6 * (debt > 0.6) + 0.35 * (race == "b")
    frame = pd.DataFrame({"debt": debt, "race": race, "late": np.where(is_late, "yes", "no")})
    frame.to_csv(tmp_path / "cases.csv", index=False)
    (tmp_path / "rules.txt").write_text(RULES)
    return frame


def words(page):
    return " ".join(html.unescape(re.sub(r"(?s)<style.*</style>|<[^>]+>", " ", str(page))).split())


def test_each_group_has_its_error_rates_and_ratios_wherever_results_are_shown(cli, cases):
    printed = " ".join(
        cli("score", "rules.txt", "cases.csv", "--by", "race", "--report", "r.html").out.split()
    )
    pages = [Path("r.html").read_text(encoding="utf-8"), load_model("rules.txt").report(X=cases, by="race")]
    groups = cases.assign(flagged=cases["debt"] > 0.6, late=cases["late"] == "yes").fillna("(missing)")
    rates = groups.groupby("race")["flagged"].mean()
    assert rates.idxmax() == "c"  # which is too small to be the standard
    for name, group in groups.groupby("race").filter(lambda group: len(group) > 30).groupby("race"):
        false_positives = group["flagged"][~group["late"]].mean()
        false_negatives = 1 - group["flagged"][group["late"]].mean()
        row = (
            f"{name} {len(group)} {group['late'].mean():.1%} {rates[name]:.1%} {false_positives:.1%} "
            f"{false_negatives:.1%} {rates[name] / rates['b']:.2f} {(1 - rates[name]) / (1 - rates.min()):.2f}"
        )
        assert all(row in text for text in (printed, *map(words, pages)))


def test_the_column_of_by_stays_out_of_the_rules_unless_it_is_kept(cli, cases):
    fit = ["fit", "cases.csv", "--by", "race", "--set", "teacher=null", "--out", "m.json"]
    printed = cli(*fit, "--folds", 2).out
    assert load_model("m.json").needed_attributes() == ["debt"] and "--keep-by" in printed
    assert "Results by race, of the refits" in printed
    assert "Results by race" in cli("score", "m.json", "cases.csv", "--by", "race").out
    printed = cli(*fit, "--folds", 0, "--keep-by").out
    assert "race" in load_model("m.json").needed_attributes() and "--keep-by" not in printed
    assert "False negative rate" in printed
    assert list(read_dataset("cases.csv", by="race").X) == ["debt"]


def test_many_groups_are_pooled_and_numbers_are_in_order(cli, cases):
    cases.assign(branch=np.minimum(cases.index, 700) // 2).to_csv("many.csv", index=False)
    printed = cli("score", "rules.txt", "many.csv", "--by", "branch").out
    sizes = dict(re.findall(r"# +(\d+|\(all others\)) +(\d+) ", printed))
    assert list(sizes) == [*map(str, range(29)), "350", "(all others)"]
    assert sum(map(int, sizes.values())) == 800


def test_a_group_of_equal_counts_has_its_errors_and_no_deviance(cli, tmp_path):
    (tmp_path / "tariff.txt").write_text("TARIFF n\nSTART 1\nIF x > 0 THEN x 2")
    (tmp_path / "rows.csv").write_text("x,g,n\n0,a,1\n1,a,4\n0,b,2\n1,b,2\n")
    printed = " ".join(cli("score", "tariff.txt", "rows.csv", "--by", "g").out.split())
    assert (
        "MAE RMSE Deviance explained # a 2 2.5 1.5 1 1.414 0." in printed
        and "b 2 2 1.5 0.5 0.7071 -" in printed
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--by rase", "Did you mean 'race'"),
        ("--report rules.txt", "is an input"),
        ("--report cases.csv/r.html", "cannot write"),
    ],
)
def test_score_refuses_bad_input_before_it_prints(cli, cases, options, message):
    result = cli("score", "rules.txt", "cases.csv", *options.split())
    assert (result.status, result.out) == (2, "") and message in result.err


@pytest.mark.parametrize("file", SAMPLES, ids=lambda file: file.name)
def test_any_stored_model_reports_its_rules_without_rows(file):
    model = load_model(file)
    page = words(model.report())
    rule = model.rules_[0]
    assert conditions_in_words(rule.conditions) in page or not model.model_.predictor.is_editable
    assert str(rule.conditions[0].attributes()[0].name) in page and not re.search(r"\bnan\b", page)
    assert "How well it works" not in page


def test_a_report_on_held_out_rows_is_written_and_leaves_the_model(cases, tmp_path):
    model = RuleListClassifier(teacher=None).fit(cases[["debt"]][:500], cases["late"][:500])
    before = str(model)
    later = cases[500:]
    weights = np.arange(300) % 3
    assert (
        model.report(tmp_path / "r.html", later, later["late"], weights, by=later["race"].to_list()) is None
    )
    page = words((tmp_path / "r.html").read_text(encoding="utf-8"))
    assert f"right in {model.score(later, later['late'], weights):.1%}" in page
    assert "200 past cases, each counted by its weight" in page and "Results by group" in page
    assert str(model) == before


def test_a_survival_report_takes_a_structured_target(cases):
    y = np.rec.fromarrays([cases["late"] == "yes", 2 - cases["debt"]], names="event,time")
    model = ScorecardSurvival(teacher=None, max_rules=2).fit(cases[["debt"]], y)
    assert f"Harrell's C {model.score(cases, y):.3f}" in words(model.report(X=cases, y=y))


def test_a_notebook_gets_no_page_and_no_styles_for_other_cells(cases, tmp_path):
    report = load_model(tmp_path / "rules.txt").report()
    shown = report._repr_html_()
    assert (
        str(report).startswith("<!DOCTYPE")
        and shown.startswith('<div class="rulewright')
        and "<body" not in shown
    )
    selectors = re.findall(r"([^{}]+)\{[^{}]*\}", re.search(r"(?s)<style>(.*)</style>", shown)[1])
    assert selectors and all(part.split()[0] == ".rulewright" for part in ",".join(selectors).split(","))


def test_a_report_names_what_is_wrong_with_its_arguments(cases, tmp_path):
    model = load_model(tmp_path / "rules.txt")
    for arguments, message in [
        ({"y": cases["late"]}, "give those as X"),
        ({"X": cases[["debt"]]}, "y is 'late', which is not a column"),
        ({"X": cases, "by": "rase"}, "Did you mean 'race'"),
        ({"X": cases, "by": [1, 2]}, "inconsistent numbers"),
        ({"path": tmp_path / "cases.csv/r.html"}, "cannot write"),
    ]:
        with pytest.raises(RulewrightError, match=message):
            model.report(**arguments)
    with pytest.raises(TypeError, match="X=X"):
        model.report(cases, cases["late"])
    with pytest.raises(NotFittedError):
        RuleListClassifier().report()


def test_a_new_kind_of_list_gets_a_table_from_its_consequents(cases, tmp_path, monkeypatch):
    for method in ("table_cells", "evidence_cells"):
        monkeypatch.setattr(DecisionList, method, getattr(Predictor, method))
    monkeypatch.setattr(Classes, "rule_blocks", OutcomeKind.rule_blocks)
    model = load_model(tmp_path / "rules.txt").recount(cases, cases["late"])
    rule = model.rules_[0]
    row = rf"0 debt is above 0.6 late = yes {rule.expected:.3g} \(\S+ to \S+\) {rule.support:.0f} otherwise late = no"
    assert re.search(row, words(model.report()))
