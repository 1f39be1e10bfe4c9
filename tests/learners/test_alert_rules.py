"""Sets that seek value, rules as teams write them, their audit and their revision."""

import re

import numpy as np
import pandas as pd
import pytest

from rulewright import RuleSetClassifier, RulewrightWarning, load_model
from support import predict_in_sqlite

TRUE = "A-1: IF amount > 900 AND country = x\nA-2: IF speed > 80 AND age <= 20"


def payments(seed=0, rows=20_000):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "amount": rng.uniform(1, 1200, rows).round(),
            "country": rng.choice(list("vwxyz"), rows),
            "speed": rng.uniform(0, 100, rows).round(1),
            "age": rng.integers(0, 100, rows),
            "before": rng.uniform(1, 1200, rows).round(),
        }
    )
    risky = ((X["amount"] > 900) & (X["country"] == "x")) | ((X["speed"] > 80) & (X["age"] <= 20))
    return X, pd.Series(1 * (rng.random(rows) < np.where(risky, 0.8, 0.01)), name="fraud")


def written(tmp_path, text):
    (tmp_path / "rules.txt").write_text(text)
    return load_model(tmp_path / "rules.txt")


def test_with_amounts_the_budget_stays_in_cases_and_catches_more_value():
    (X, y), (new, y_new) = payments(), payments(1)
    y, y_new = (
        labels | ((rows["amount"] < 60) & (rows.index % 20 > 0)) for rows, labels in ((X, y), (new, y_new))
    )
    plain, valued = (
        RuleSetClassifier(max_share=0.05, teacher=None).fit(X, y, amounts=amounts)
        for amounts in (None, "amount")
    )
    value = new["amount"] * y_new / (new["amount"] @ y_new)
    assert valued.predict(new) @ value > 2 * plain.predict(new) @ value
    assert 0.04 < valued.predict(new).mean() < 0.055
    assert valued.model_.predictor.outlook.whole.value == pytest.approx(valued.predict(new) @ value, abs=0.04)


@pytest.mark.parametrize("bad", [-1, np.nan])
def test_a_bad_amount_is_an_error(bad):
    X, y = payments(rows=100)
    with pytest.raises(ValueError, match="amount"):
        RuleSetClassifier().fit(X, y, amounts=[bad, *range(99)])


@pytest.mark.parametrize(
    ("rule", "meaning"),
    [
        ("amount > before", "amount > before"),
        ("IF amount != before", "amount != before"),
        ("amount / before >= 2.5", "amount / before >= 2.5"),
        ("WHERE age BETWEEN 20 AND 30 OR country IN ('x', 'y')", "20 <= age <= 30 or country in ['x', 'y']"),
        ("NOT (speed > 50 AND country = 'x') AND age < 9", "not (speed > 50 and country == 'x') and age < 9"),
        ("age NOT BETWEEN 5 AND 95 AND country <> 'x'", "(age < 5 or age > 95) and country != 'x'"),
    ],
)
def test_rules_as_teams_write_them_print_store_and_export(tmp_path, rule, meaning):
    X, y = payments(rows=2000)
    X.loc[::3, "before"] = X["amount"]
    expected = X.eval(meaning).astype(int).tolist()
    model = RuleSetClassifier(1, max_rules=1, max_share=0.9, pinned=f"R-7: {rule}").fit(X, y)
    model.save(tmp_path / "model.json")
    for version in (model, load_model(tmp_path / "model.json"), written(tmp_path, str(model))):
        assert version.predict(X).tolist() == predict_in_sqlite(version, X) == expected
        assert version.rules_[0].name == "R-7"


def test_what_cannot_be_read_names_its_line():
    with pytest.raises(ValueError, match="line 2"):
        RuleSetClassifier(start="age > 3\nSOUNDEX(country) = 'x'").fit(*payments(rows=200))


def test_an_audit_counts_each_rule_and_finds_the_idle_ones(tmp_path):
    X, y = payments()
    rules = written(tmp_path, f"{TRUE}\nA-3: IF amount > 1100 AND country = x\nA-4: IF age > 500")
    audit = rules.audit(X, y, amounts="amount").set_index("name")
    first, second, third = map(
        X.eval, ["amount > 900 & country == 'x'", "speed > 80 & age <= 20", "amount > 1100"]
    )
    assert audit.loc["A-1", ["alerts", "caught", "value"]].tolist() == [
        first.sum(),
        y @ first,
        (y * first) @ X["amount"],
    ]
    assert audit.loc["A-1", "alone_alerts"] == (first & ~second & ~third).sum()
    assert audit["finding"][["A-3", "A-4"]].tolist() == ["lies inside A-1", "never fires"]


@pytest.mark.parametrize("seed", range(3))
def test_moved_thresholds_come_back_and_idle_rules_are_retired(seed):
    start = """A-1: IF amount > 1080 AND country = x
    A-2: IF speed > 64 AND age <= 24
    A-3: IF speed > 64 AND age <= 24
    A-4: IF amount > 5000"""
    model = RuleSetClassifier(min_precision=0.7, start=start, teacher=None).fit(*payments(seed))
    assert [rule.name for rule in model.rules_] == ["A-1", "A-2"]
    cuts = [test.cut().value for rule in model.rules_ for test in rule.conditions if test.cut()]
    assert cuts == pytest.approx([900, 80, 20], rel=0.06)
    assert model.changes_.set_index("name")["change"][["A-3", "A-4"]].tolist() == ["retire", "retire"]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("limit", [{"min_precision": 0.7}, {"max_share": 0.1}])
def test_the_true_rules_stay_as_they_are(seed, limit):
    model = RuleSetClassifier(start=TRUE, teacher=None, **limit).fit(*payments(seed, 6000))
    assert model.changes_["change"].tolist() == ["keep", "keep"]


def test_pinned_rules_over_the_budget_are_an_error():
    with pytest.raises(ValueError, match="max_share"):
        RuleSetClassifier(max_share=0.01, pinned=TRUE).fit(*payments(rows=2000))


def test_a_useless_rule_is_retired_and_not_narrowed_onto_lucky_rows():
    X, y = payments(rows=4000)
    y[X.index[(X["age"] == 85) & (X["before"] > 1000)]] = 1
    start = f"{TRUE}\nA-3: IF age BETWEEN 40 AND 85 AND before > 100"
    model = RuleSetClassifier(min_precision=0.7, start=start, teacher=None).fit(X, y)
    assert model.changes_["change"].tolist() == ["keep", "keep", "retire"]


def test_a_revision_adds_a_missing_rule_and_says_what_a_fresh_fit_would_catch():
    X, y = payments(rows=3000)
    settings = {"max_share": 0.1, "teacher": None}
    revised = RuleSetClassifier(start=TRUE.splitlines()[0], **settings).fit(X, y)
    afresh = RuleSetClassifier(**settings).fit(X, y)
    assert revised.changes_["change"].tolist() == ["keep", "add rule"]
    assert f"These rules:          {revised.model_.predictor.outlook.whole}." in str(revised)
    assert f"Rules learned afresh: {afresh.model_.predictor.outlook.whole}." in str(revised)


@pytest.mark.parametrize(
    ("cases", "max_share", "change"), [(6, 0.3, "keep"), (2, 0.3, "retire"), (6, 0.21, "retire")]
)
def test_a_decent_rule_outlasts_a_better_new_one_if_the_rest_of_it_is_useful_and_fits(
    cases, max_share, change
):
    X = pd.DataFrame({"new": np.arange(400) < 80, "old": np.arange(400) // 50 == 1}).astype(int)
    y = (X.index < 80 + cases) | (X.index > 100) & (X.index % 10 == 0)
    model = RuleSetClassifier(True, max_share=max_share, start="IF old > 0", teacher=None).fit(X, y)
    assert model.changes_["change"].tolist() == [change, "add rule"]


def careless_rules(rng):
    """The true rules with wrong thresholds and conditions, a copy, a rule within one of them, and useless ones."""
    speeding = f"speed > {rng.integers(50, 95)} AND age <= {rng.integers(10, 40)}"
    rules = [
        f"amount > {rng.integers(600, 1100)}" + rng.choice(["", " AND country in {w, x}"]),
        speeding,
        speeding,
        f"speed > 85 AND age <= {rng.integers(10, 30)} AND before > 600",
        f"age >= {rng.integers(30, 80)} AND before > {rng.integers(100, 900)}",
        "amount > 5000",
    ]
    return rng.permutation(rules).tolist()


@pytest.mark.parametrize("seed", range(4))
def test_every_line_of_the_changes_is_true_of_the_rules_shown(seed):
    X, y = payments(seed, 3000)
    given = careless_rules(np.random.default_rng(seed))
    has_names, has_amounts = seed % 3 > 0, seed % 2 > 0
    if not has_names:
        given = list(dict.fromkeys(given))  # a line that is repeated is read once
    start = "\n".join(f"T{index}: " * has_names + f"IF {rule}" for index, rule in enumerate(given))
    model = RuleSetClassifier(max_share=0.1, start=start, teacher=None)
    model.fit(X, y, amounts="before" if has_amounts else None)
    values = y * (X["before"] if has_amounts else 1)

    def rows(*rules):
        flagged = pd.Series(False, X.index)
        for rule in filter(None, rules):
            query = re.sub(r"\b[v-z]\b", r"'\g<0>'", rule.replace(" = ", " == ").replace("AND", "and"))
            flagged |= X.eval(query.replace("{", "[").replace("}", "]"))
        return flagged

    def number(text):
        return float(re.search(r"\d[\d,.]*", text)[0].replace(",", ""))

    text = str(model)
    printed = re.findall(r"^(?:(\S+): )?IF (.*) THEN .*# (rule \d+)", text, re.M)
    shown = {name or position: rule for name, rule, position in printed}
    price = number(text.partition("catches at least")[2])
    for name, rule in shown.items():
        alone = rows(rule) & ~rows(*(shown[other] for other in shown if other != name))
        assert values[alone].mean() > 0.99 * price and (alone.sum() >= 10 or rule in given)

    changes = model.changes_
    assert changes["before"][: len(given)].tolist() == given
    assert {change.name: change.after for change in changes.itertuples() if change.after} == shown
    for change in changes.itertuples():
        before = rows(*changes["after"][: change.Index], *changes["before"][change.Index :])
        after = rows(*changes["after"][: change.Index + 1], *changes["before"][change.Index + 1 :])
        assert (change.alerts, change.caught) == (after.sum() - before.sum(), y @ after - y @ before)
        assert (change.change == "keep") == (change.before == change.after)
        assert change.edits in text and change.reason in text
        if change.before and change.after:
            conditions = set(change.before.split(" AND "))
            for edit in filter(None, change.edits.split("; ")):
                kind, _, subject = edit.split(" ", 2)
                if kind != "add":
                    conditions.remove(subject.split(" to ")[0])
                if kind != "drop":
                    conditions.add(subject.split(" to ")[-1])
            assert rows(" AND ".join(conditions)).equals(rows(change.after))
        elif change.before:
            retired = rows(change.before)
            added = retired & ~rows(*shown.values())
            if inside := re.fullmatch(r"(?:lies inside|is the same as) (.*)", change.reason):
                assert (retired <= rows(shown[inside[1]])).all()
            elif change.reason.startswith("alone would catch"):
                assert number(change.reason) == pytest.approx(values[added].mean(), rel=0.01)
            else:
                assert not {"never fires": retired, "adds no alert to the other rules": added}[
                    change.reason
                ].any()
    assert f"After: {after.sum():,} alerts, {y @ after:,} caught" in text and after.mean() <= 0.1


def test_amounts_that_are_all_zero_get_a_warning_in_words():
    X, y = payments(rows=500)
    with pytest.warns(RulewrightWarning) as caught:
        RuleSetClassifier().fit(X, y, amounts=1 - y)
    assert {warning.category for warning in caught} == {RulewrightWarning}
    assert any("have the amount 0" in str(warning.message) for warning in caught)


def test_a_very_rare_class_is_flagged_where_it_gathers():
    """The best rule has a precision of only 1%, which is 200 times the base rate."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"age": rng.integers(0, 50, 400_000), "job": rng.integers(0, 4, 400_000)})
    y = (X["age"] == 0) & (X["job"] == 0) & (rng.random(len(X)) < 0.015)
    assert RuleSetClassifier(max_share=0.01).fit(X, y).predict(X)[y].mean() > 0.9
