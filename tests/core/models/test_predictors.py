"""Each kind of model, as a person would type it."""

import re

import numpy as np
import pandas as pd
import pytest

from rulewright import RulewrightError
from rulewright.data.frames import infer_table
from rulewright.models import totals
from rulewright.models.storage import from_json, to_json
from rulewright_engine.parsing.models import parse_model

X = pd.DataFrame({"x": [1, 5, 5, 9, np.nan], "k": ["a", "a", "b", "b", "a"]})
RISKS = """IF x > 7 THEN P(y = bad) = 60%
IF k = b THEN P(y = bad) = 30%
ELSE P(y = bad) = 2.5%
PREDICT y = bad ABOVE 50% ELSE ok"""
SET = "IF x > 7 THEN y = bad\nIF x is missing THEN y = bad\nOTHERWISE y = ok"
CARD = """SCORE y = bad AGAINST ok
IF x > 3 THEN +4
IF k = b THEN -1 point
IF x > 7 THEN +3
ODDS DOUBLE EVERY 2 POINTS AND ARE EVEN AT 4.5"""
CLASSES = """SCORE y
START +1 for low, 0 for mid, -2 for "very high"
IF x > 3 THEN +2 for mid, +1 for "very high"
IF x > 7 THEN +5 for "very high"
ODDS DOUBLE EVERY 1 POINTS"""
NUMBERS = "ESTIMATE y\nSTART 0.1\nIF x > 3 THEN +0.2\nIF k = b THEN -10"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (RISKS, ["ok", "ok", "ok", "bad", "ok"]),
        (RISKS.replace("ABOVE 50", "ABOVE 20"), ["ok", "ok", "bad", "bad", "ok"]),
        (SET, ["ok", "ok", "ok", "bad", "bad"]),
        (CARD, ["ok", "ok", "ok", "bad", "ok"]),
        (CLASSES, ["low", "mid", "mid", "very high", "low"]),
        (NUMBERS, [0.1, 0.3, -9.7, -9.7, 0.1]),
    ],
)
def test_it_predicts_what_it_says_and_survives_print_and_json(text, expected):
    model = parse_model(text, "m")
    for own in (model, parse_model(str(model), "m"), from_json(to_json(model), "m")):
        assert (
            own.predict(X).tolist() == own.predictor.explain(own.table(X))["prediction"].tolist() == expected
        )
        assert str(own) == str(model)
        assert len(own.predictor.to_frame()) >= 2 and "x &gt;" in own.export("html")


def test_a_list_of_risks_gives_them_as_probabilities():
    np.testing.assert_allclose(
        parse_model(RISKS, "m").predict_proba(X)[:, 0], [0.025, 0.025, 0.3, 0.6, 0.025]
    )


def test_the_printed_table_is_exactly_the_probability():
    model = parse_model(CARD, "m")
    table = {int(total): float(risk) / 100 for total, risk in re.findall(r"(-?\d+): ([\d.]+)%", str(model))}
    explained = model.predictor.explain(model.table(X))
    assert explained["points"].tolist() == [0, 4, 3, 6, 0]
    assert explained["matches"][2] == "+4: x > 3; -1: k = b"
    np.testing.assert_allclose(model.predict_proba(X)[:, 0], explained["points"].map(table), atol=1e-12)
    assert table[4] == pytest.approx(1 / (1 + 2**0.25), abs=1e-3)


def test_numpy_and_the_kernel_add_alike(monkeypatch):
    rows = infer_table(pd.concat([X] * 40))
    card = parse_model(CLASSES, "m").predictor
    by_numpy = card.totals(rows)
    monkeypatch.setattr(totals, "_FEW_TERMS", 0)
    monkeypatch.setattr(totals, "_LITTLE_WORK", 0)
    assert card.totals(rows).tolist() == by_numpy.tolist()
    assert by_numpy[3].tolist() == [1, 2, 4]


@pytest.mark.parametrize(
    ("text", "old", "new", "message"),
    [
        (RISKS, "60%", "160%", "line 1: expected a share"),
        (RISKS, "\nPREDICT y = bad ABOVE 50% ELSE ok", "", "line 1: a list of risks ends with"),
        (SET, "missing THEN y = bad", "missing THEN y = odd", "line 2: a rule set is"),
        (CARD, "+4", "+4.5", "line 2: expected whole points"),
        (CARD, "EVERY 2", "EVERY 0", "line 5: this line should be like"),
        (CLASSES, "+2 for mid", "+2 for mad", "line 3: the line START does not name the class 'mad'"),
        (NUMBERS, "START 0.1\n", "", "a line START is lacking"),
        (NUMBERS, "-10", "-1e30", "line 4: the amounts need more than 15 digits"),
    ],
)
def test_a_slip_is_named_with_its_line(text, old, new, message):
    with pytest.raises(RulewrightError, match=message):
        parse_model(text.replace(old, new), "m")
