"""JPMML and LibreOffice predict what the model does."""

import datetime
import io
import os
import shutil
import subprocess
from contextlib import closing
from functools import cache

import numpy as np
import openpyxl
import pandas as pd
import pytest
from openpyxl.formula import Tokenizer

import export_cases as cases
from export_cases import cards_with_slopes
from rulewright import (
    RulewrightError,
    ScorecardClassifier,
    ScorecardRegressor,
    ScorecardSurvival,
    read_dataset,
)
from rulewright.components import build
from rulewright.conditions import Equals, InSet, Threshold
from rulewright.data import Attribute
from rulewright.models import Model, Rule, RuleList
from rulewright_engine.parsing.models import parse_model
from rulewright_engine.scorecards.reasons import reasons
from support import loans

pytestmark = pytest.mark.filterwarnings("ignore::rulewright.RulewrightWarning")

TABLES = {"hmeq": ("BAD", 1), "telco": ("Churn", "Yes")}
LEARNERS = {
    "list": {"use": "rule_list"},
    "set": {"use": "rule_set"},
    "card": {"use": "scorecard"},
    "scaled": {
        "use": "scorecard",
        "base_points": 600,
        "base_odds": 50,
        "points_to_double": 20,
        "missing": "worst",
    },
}
FORMULA = '=1+1&"<b>'
N_ROWS = None if os.environ.get("RULEWRIGHT_TEST_SEEDS") else 300
# Each is in Excel 2007, and has no argument that depends on the language.
FUNCTIONS = """ABS AND CHAR DATE EXACT EXP FIND IF IFERROR INDEX INT ISBLANK ISLOGICAL ISNUMBER ISTEXT LARGE LEFT LEN
LOWER MATCH MAX MID MIN NA NOT OR RIGHT ROUND SUBSTITUTE SUMPRODUCT TRIM VALUE"""
GERMAN = """<oor:items xmlns:oor="http://openoffice.org/2001/registry"><item oor:path="/org.openoffice.Setup/L10N">
<prop oor:name="ooSetupSystemLocale"><value>de-DE</value></prop></item></oor:items>"""


@cache
def fitted(folder, name, learner):
    """On a third of the rows, so that the others bring unseen values and gaps."""
    target, positive = TABLES[name]
    data = read_dataset(folder / f"tables/{name}.csv.gz", target=target)
    estimator = build("learner", LEARNERS[learner] | {"positive": positive}).fit(data.X[::3], data.y[::3])
    return estimator.model_, data.X[:N_ROWS]


def awkward():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {FORMULA: rng.choice([FORMULA, "@a*", "b ?", None], 600), "x": rng.integers(10, size=600) / 10}
    )
    return X, np.where((X[FORMULA] == FORMULA) | (X["x"] > 0.7), "=2+2", "+no")


def per_cents(folder, percent):
    """A list that was fitted on per cent signs, and on a code for missing values."""
    cells = [f"{tenths / 10}%" for tenths in range(200)]
    pd.DataFrame({"x": cells, "y": ["a"] * 124 + ["b"] * 76}).to_csv(folder / "shares.csv", index=False)
    data = read_dataset(folder / "shares.csv", percent=percent, missing=["-999"])
    return build("learner", {"use": "rule_list", "teacher": None}).fit(data.X, data.y).model_


def messy_cells():
    """Models, with rows that spell their cells in many ways."""
    known = ("Münster", "Munster", "AA", "aa", "a   b", "a\u00a0b", "a b", "*")
    return [
        cases.categories(
            known, ["MÜNSTER", "Munster\u00a0", "\taa", "aa\n", " a  b ", "", " NA ", "Aa", "new"]
        ),
        cases.categories(("?", "x"), ["", "na"]),
        cases.categories((False, True), ["yes", "FALSE", 1, 0.0]),
        cases.categories(("1.5", "7", "12345678", "n"), [1.5, 7, "007", 12345678.0]),
        cases.thresholds(
            [1.25, 30.0], [1.5, "1.5", " 31 ", "1e3", "", " ", "NA", "n/a", "None", "NaN", "#N/A", "-"]
        ),
        cases.arithmetic(),
    ]


def assert_agrees(found, model, X, with_reasons=True):
    table = model.table(X)
    if "score" in found:
        assert found["score"].tolist() == cases.totals(model, table)
    if with_reasons and "score" in model.predictor.details and model.rows and model.predictor.rules:
        expected = reasons(model, model.cells(X), 4).pivot(index="row", columns="rank", values="reason")
        given = found.filter(like="reason_").fillna("")
        expected = expected.reindex(index=range(len(X)), columns=range(1, given.shape[1] + 1)).fillna("")
        assert given.size and given.to_numpy().tolist() == expected.to_numpy().tolist()
    if not model.classes:
        return np.testing.assert_allclose(found["prediction"], model.predict(table), rtol=1e-9)
    assert found["prediction"].tolist() == model.predict(table).tolist()
    if model.predictor.has_probabilities:
        chances = found[[f"probability_{label}" for label in model.classes]]
        np.testing.assert_allclose(chances.astype(float), model.predictor.predict_proba(table), atol=1e-9)


# --- PMML


def assert_agrees_in(jpmml, model, X):
    assert_agrees(jpmml(model.export("pmml"), X), model, X)


@pytest.mark.parametrize("learner", LEARNERS)
@pytest.mark.parametrize("name", TABLES)
def test_pmml_on_real_tables(jpmml, shared, name, learner):
    assert_agrees_in(jpmml, *fitted(shared, name, learner))


def test_pmml_refuses_a_scorecard_whose_condition_has_no_expression():
    card = cases.card_of_bits([Attribute("size")], [cases.OnlySql("size", "even")] * 2)
    with pytest.raises(RulewrightError, match="no expression"):
        card.export("pmml")


def test_pmml_of_every_condition_and_kind(jpmml):
    rng = np.random.default_rng(0)
    table = cases.awkward_table(rng, 50)
    attributes, conditions = cases.conditions_on(table, rng)
    conditions = [
        condition
        for condition in conditions
        if not isinstance(condition, cases.OnlySql) and condition.attributes()[0].name not in cases.DATES
    ]
    # JPMML's Python package can pass no dates, decimals or integers of 65 bits.
    X = cases.as_frame(table).drop(columns=cases.DATES).astype({"price": float, "a.b `c`": float})
    for start in range(0, len(conditions), 50):
        assert_agrees_in(jpmml, cases.card_of_bits(attributes, conditions[start : start + 50]), X)
    for kind in ("list", "set", "scorecard", "scaled", "means"):
        for n_rules in (8, 0):
            assert_agrees_in(jpmml, cases.random_model(kind, attributes, conditions, rng, n_rules), X)


def test_pmml_reads_cells_as_the_model_does(jpmml, tmp_path):
    for model, X in messy_cells():
        assert_agrees_in(jpmml, model, X)
    for percent in ("points", "fraction"):
        X = cases.column("12.3%", "12.4 %", 0.1, 0.2, 13, "NA", -999, None)
        assert_agrees_in(jpmml, per_cents(tmp_path, percent), X)


def test_pmml_takes_no_other_text_for_a_gap(jpmml):
    model, _ = cases.thresholds([1.0], [])
    with pytest.raises(AssertionError, match="invalid value"):
        jpmml(model.export("pmml"), cases.column("1,5"))


def test_pmml_takes_any_names_of_rules_and_any_labels(jpmml):
    rules = [Rule((Equals("x", x),), 2**40, name=name) for x, name in enumerate(["root", "2", None])]
    model = Model(RuleList(tuple(rules), Rule((), 5), (5, 2**40)), "y", (Attribute("x"),), "named")
    found = jpmml(model.export("pmml"), cases.column(0, 1, 2, 3))
    assert found["rule"].tolist() == ["root", "2", "2_", "-1"]
    assert found["prediction"].tolist() == [str(2**40)] * 3 + ["5"]


def test_pmml_of_tariffs_amounts_and_survival(jpmml):
    for model, X in cards_with_slopes():
        assert_agrees_in(jpmml, model, X)


@pytest.mark.parametrize("learner", ["list", "card"])
def test_text_stays_text_in_pmml(jpmml, learner):
    X, y = awkward()
    assert_agrees_in(jpmml, build("learner", LEARNERS[learner]).fit(X, y).model_, X[:50])


def test_pmml_in_a_second_engine(shared):
    """The standard leaves much open, and PMML4S reads it otherwise than JPMML."""
    if not shutil.which("java"):
        pytest.skip("needs Java")
    import pypmml

    for model, X in (fitted(shared, "hmeq", "list"), fitted(shared, "hmeq", "card"), cases.arithmetic()):
        engine = pypmml.Model.fromString(model.export("pmml"))
        found = engine.predict(X[model.needed_attributes()])
        # It reads "1" as a number, and repeats the last reason of a case that has fewer than four.
        assert_agrees(found.astype({"prediction": str}), model, X, with_reasons=False)


def test_what_pmml_cannot_state_is_an_error():
    X, y = loans()
    with pytest.raises(RulewrightError, match="not this scorecard of 3 classes"):
        ScorecardClassifier().fit(X, y).model_.export("pmml")
    with pytest.raises(RulewrightError, match="date 'since'"):
        ScorecardClassifier().fit(X, y == "won't pay").model_.export("pmml")


# --- Workbooks


def assert_excel_takes(formula):
    assert len(formula) <= 8192
    n_arguments = []  # of each open function or array
    for token in Tokenizer(formula).items:
        if token.type in ("FUNC", "ARRAY") and token.subtype == "OPEN":
            assert token.type == "ARRAY" or token.value[:-1] in FUNCTIONS.split()
            n_arguments.append(1)
            assert len(n_arguments) <= 64
        elif token.type in ("FUNC", "ARRAY"):
            assert n_arguments.pop() <= 255
        elif token.type == "SEP":
            n_arguments[-1] += 1
        elif token.subtype == "TEXT":
            assert len(token.value) <= 255


def in_libreoffice(models_and_rows, folder, in_german=False):
    """For each model and its rows, the sheet of scores after the rows were pasted in."""
    for place, (model, X) in enumerate(models_and_rows):
        book = openpyxl.load_workbook(io.BytesIO(model.export("xlsx", rows=len(X))))
        sheet = book["Score"]
        for cell in sheet[2][len(model.tested) :]:
            assert_excel_takes(cell.value)
        for column, heading in enumerate(sheet[1][: len(model.tested)], start=1):
            for row, value in enumerate(X[heading.value].tolist(), start=2):
                if pd.notna(value):
                    cell = sheet.cell(row, column, value)
                    cell.data_type = "s" if isinstance(value, str) else cell.data_type
        book["Lists"]["B1"] = '=1/2&""'
        book.save(folder / f"{place}.xlsx")
    if not shutil.which("soffice"):
        pytest.skip("needs LibreOffice: apt-get install libreoffice-calc")
    if in_german:
        (folder / "profile/user").mkdir(parents=True)
        (folder / "profile/user/registrymodifications.xcu").write_text(GERMAN)
    command = ["soffice", f"-env:UserInstallation={(folder / 'profile').as_uri()}", "--headless"]
    files = [f"{place}.xlsx" for place in range(len(models_and_rows))]
    subprocess.run(
        [*command, "--convert-to", "xlsx", "--outdir", "done", *files], cwd=folder, check=True, timeout=240
    )
    sheets = []
    for file in files:
        with closing(openpyxl.load_workbook(folder / "done" / file, read_only=True, data_only=True)) as book:
            assert book["Lists"]["B1"].value == ("0,5" if in_german else "0.5")
            headings, *rows = book["Score"].values
        sheets.append(pd.DataFrame(rows, columns=headings))
    return sheets


def too_large_for_one_formula():
    """Models with rows. Written plainly, each would pass one of Excel's limits."""
    x = [Attribute("x")]
    names = tuple(f"merchant {number}" for number in range(3000))
    long_text = "long " * 60 + "text"
    cuts = [tenths / 10 for tenths in range(900) if float(np.float32(tenths / 10)) > tenths / 10][:70]
    steps = "".join(f"IF x <= {cut} THEN step{cut}\n" for cut in cuts)
    many_tests = tuple(Equals("x", number, negated=True) for number in range(260))
    many_rules = cases.summed([(test,) for test in many_tests], [[1]] * 260, [0], cases.AmountScorecard)
    one_long_rule = RuleList((Rule(many_tests, long_text),), Rule((), "b"), ("b", long_text))
    return [
        (cases.card_of_bits(x, [InSet("x", tuple(range(300)))]), cases.column(0, 299, 300, None)),
        (
            cases.card_of_bits([Attribute("x", names)], [InSet("x", names[1:])]),
            cases.column(*names[:2], names[-1]),
        ),
        cases.categories((long_text, "short")),
        (parse_model(f"{steps}ELSE last", "steps"), cases.column(*map(float, np.float32(cuts[::23])), 99)),
        (Model(many_rules, "y", tuple(x), "named"), cases.column(0, 259, 260)),
        (Model(one_long_rule, "y", tuple(x), "named"), cases.column(0, 259, 260)),
        (cases.card_of_bits(x, [Threshold("x", "<", np.inf)]), cases.column(1e300)),
    ]


def with_telling_rows(model, X):
    """Keep the first two rows that each condition passes and fails, that each rule matches, and that have each gap."""
    if N_ROWS is None:
        return model, X
    table = model.table(X)
    bodies = model.predictor.bodies
    passes = np.array([condition.covers(table) for condition in bodies.conditions])
    first_matches = bodies.first_match(table) == np.arange(-1, len(bodies))[:, None]
    kinds = np.vstack([passes, ~passes, bodies.mask(table), first_matches, X.isna().T])
    return model, X[(kinds & (kinds.cumsum(axis=1) <= 2)).any(axis=0)]


def test_workbooks_of_real_tables_and_of_large_models(shared, tmp_path):
    models_and_rows = [
        with_telling_rows(*fitted(shared, name, learner)) for name in TABLES for learner in LEARNERS
    ]
    models_and_rows += too_large_for_one_formula() + cards_with_slopes()
    for found, (model, X) in zip(in_libreoffice(models_and_rows, tmp_path), models_and_rows, strict=True):
        assert_agrees(found, model, X)


def test_workbooks_of_awkward_cells_and_of_every_target_in_german(tmp_path):
    (texts, labels), (X, y), rng = awkward(), loans(), np.random.default_rng(0)
    rates = 1 + 3 * (y == "repaid") + (y == "won't pay")
    estimators = [
        (build("learner", LEARNERS[learner]).fit(texts, labels), texts) for learner in ("list", "card")
    ]
    estimators += [
        (ScorecardClassifier().fit(X, y), X),
        (ScorecardRegressor().fit(X, rates + rng.random(len(X))), X),
        (ScorecardRegressor(loss="poisson").fit(X, rng.poisson(rates)), X),
        (ScorecardSurvival().fit(X, rng.exponential(1 / rates**2), events=rng.random(len(X)) < 0.9), X),
    ]
    assert all(estimator.rules_ for estimator, _ in estimators)
    noon = datetime.datetime(2024, 2, 1, 12, tzinfo=datetime.UTC)
    days = [noon.replace(tzinfo=None), "2024-02-01", "2024-02-01T12:00:00.5", "2024-02-02 00:00:00"]
    models_and_rows = [(estimator.model_, rows[:100]) for estimator, rows in estimators]
    models_and_rows += [*messy_cells(), cases.thresholds([noon.timestamp()], days, is_date=True)]
    others = [
        (per_cents(tmp_path, "points"), cases.column(0.123, 0.124, "12.3%", "12.4%")),
        cases.thresholds([1.0], ["1,5"]),
        cases.thresholds([noon.timestamp()], ["01/02/2024"], is_date=True),
    ]
    *sheets, shares, comma, slashes = in_libreoffice(models_and_rows + others, tmp_path, in_german=True)
    for found, (model, rows) in zip(sheets, models_and_rows, strict=True):
        assert_agrees(found, model, rows)
    assert shares["prediction"].tolist() == ["a", "b", "a", "b"]
    # Regions read these differently, so they are errors.
    assert comma["prediction"][0] == "#VALUE!"
    assert slashes["prediction"][0] == "#N/A"
    book = openpyxl.load_workbook(tmp_path / "1.xlsx")
    assert not [cell for row in book["Rules"].iter_rows() for cell in row if cell.data_type == "f"]


def test_a_model_wider_than_a_sheet_is_refused(monkeypatch):
    monkeypatch.setattr("rulewright_exports.workbook._MAX_COLUMNS", 10)
    with pytest.raises(RulewrightError, match="more than the 10 columns"):
        cases.arithmetic()[0].export("xlsx")
