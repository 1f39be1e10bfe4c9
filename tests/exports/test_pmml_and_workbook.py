"""An outside PMML engine, and LibreOffice, predict what the model does."""

import io
import os
import shutil
import subprocess
from functools import cache

import numpy as np
import openpyxl
import pandas as pd
import pytest

from rulewright import (
    RulewrightError,
    ScorecardClassifier,
    ScorecardRegressor,
    ScorecardSurvival,
    read_dataset,
)
from rulewright.components import build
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


@cache
def fitted(folder, name, learner):
    """On a third of the rows, so that the others bring unseen values and gaps."""
    target, positive = TABLES[name]
    data = read_dataset(folder / f"tables/{name}.csv.gz", target=target)
    return build("learner", LEARNERS[learner] | {"positive": positive}).fit(data.X[::3], data.y[::3]), data.X


def awkward():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {FORMULA: rng.choice([FORMULA, "@a*", "b ?", None], 600), "x": rng.integers(10, size=600) / 10}
    )
    return X, np.where((X[FORMULA] == FORMULA) | (X["x"] > 0.7), "=2+2", "+no")


def in_pmml(model, X):
    pypmml = pytest.importorskip("pypmml")
    if not shutil.which("java"):
        pytest.skip("needs Java")
    engine = pypmml.Model.fromString(model.model_.export("pmml"))
    return engine.predict(X[model.model_.needed_attributes()])


def in_libreoffice(cases, folder):
    """For each model and its rows, the sheet of scores after the rows were pasted in."""
    if not shutil.which("soffice"):
        pytest.skip("needs LibreOffice: apt-get install libreoffice-calc")
    for place, (model, X) in enumerate(cases):
        book = openpyxl.load_workbook(io.BytesIO(model.model_.export("xlsx", rows=len(X))))
        for column, heading in enumerate(book["Score"][1][: len(model.model_.tested)], start=1):
            for row, value in enumerate(X[heading.value].tolist(), start=2):
                if pd.notna(value):
                    cell = book["Score"].cell(row, column, value)
                    cell.data_type = "s" if isinstance(value, str) else cell.data_type
        book.save(folder / f"{place}.xlsx")
    command = [
        "soffice",
        f"-env:UserInstallation={(folder / 'profile').as_uri()}",
        "--headless",
        "--convert-to",
    ]
    files = [f"{place}.xlsx" for place in range(len(cases))]
    subprocess.run([*command, "xlsx", "--outdir", "done", *files], cwd=folder, check=True, timeout=240)
    return [pd.read_excel(folder / "done" / file, sheet_name="Score") for file in files]


def assert_agrees(found, model, X):
    if not hasattr(model, "classes_"):
        return np.testing.assert_allclose(found["prediction"], model.predict(X), rtol=1e-9)
    # Both programs' results come back through pandas, which reads "1" as a number.
    assert [str(label).removesuffix(".0") for label in found["prediction"]] == list(
        map(str, model.predict(X))
    )
    chances = found[[f"probability_{label}" for label in model.classes_]]
    np.testing.assert_allclose(chances.astype(float), model.predict_proba(X), atol=1e-9)


@pytest.mark.parametrize("learner", LEARNERS)
@pytest.mark.parametrize("name", TABLES)
def test_pmml_on_real_tables(shared, name, learner):
    model, X = fitted(shared, name, learner)
    assert_agrees(in_pmml(model, X), model, X)


def test_pmml_ranks_its_reason_codes_as_the_model_does(shared):
    data = read_dataset(shared / "tables/hmeq.csv.gz", target="BAD")
    model = build("learner", LEARNERS["scaled"] | {"max_conditions": 1}).fit(data.X, data.y)
    found, reasons = in_pmml(model, data.X[:500]), model.reasons(data.X[:500], n=2)
    assert len(reasons) > 500
    for reason in reasons.itertuples():
        assert reason.reason.startswith(found[f"reason_{reason.rank}"][reason.row])


@pytest.mark.parametrize("learner", ["list", "card"])
def test_text_stays_text_in_pmml(learner):
    X, y = awkward()
    model = build("learner", LEARNERS[learner]).fit(X, y)
    assert_agrees(in_pmml(model, X), model, X)


def test_what_pmml_cannot_state_is_an_error():
    X, y = loans()
    with pytest.raises(RulewrightError, match="not this scorecard of 3 classes"):
        ScorecardClassifier().fit(X, y).model_.export("pmml")
    with pytest.raises(RulewrightError, match="date 'since'"):
        ScorecardClassifier().fit(X, y == "won't pay").model_.export("pmml")


def test_workbooks_on_real_tables(shared, tmp_path):
    rows = None if os.environ.get("RULEWRIGHT_TEST_SEEDS") else 500
    cases = [
        (model, X[:rows])
        for model, X in (fitted(shared, name, learner) for name in TABLES for learner in LEARNERS)
    ]
    for found, (model, X) in zip(in_libreoffice(cases, tmp_path), cases, strict=True):
        assert_agrees(found, model, X)


def test_workbooks_of_awkward_text_and_of_every_target(tmp_path):
    (texts, labels), (X, y), rng = awkward(), loans(), np.random.default_rng(0)
    rates = 1 + 3 * (y == "repaid") + (y == "won't pay")
    cases = [(build("learner", LEARNERS[learner]).fit(texts, labels), texts) for learner in ("list", "card")]
    cases += [
        (ScorecardClassifier().fit(X, y), X),
        (ScorecardRegressor().fit(X, rates + rng.random(len(X))), X),
        (ScorecardRegressor(loss="poisson").fit(X, rng.poisson(rates)), X),
        (ScorecardSurvival().fit(X, rng.exponential(1 / rates**2), events=rng.random(len(X)) < 0.9), X),
    ]
    for found, (model, rows) in zip(in_libreoffice(cases, tmp_path), cases, strict=True):
        assert model.rules_
        assert_agrees(found, model, rows)
    rules = openpyxl.load_workbook(tmp_path / "1.xlsx")["Rules"]
    assert not [cell for row in rules.iter_rows() for cell in row if cell.data_type == "f"]
