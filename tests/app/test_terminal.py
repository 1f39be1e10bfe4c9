"""What a terminal shows of a model."""

import re
from pathlib import Path

import pandas as pd
import pytest
from rich.cells import cell_len

from rulewright import load_model
from rulewright.conditions import conjunction_text
from support import loans

SAMPLES = sorted((Path(__file__).parent.parent / "samples/models.v4").glob("*.v4.json"))
RISKS = """IF 年齢 > 50 AND "[bold]都市[/] :smile:" = "東京 AND 大阪" AND income <= 38000 THEN P(y = bad) = 72%
IF "[bold]都市[/] :smile:" = "\\u001b[31m" THEN P(y = bad) = 30%
ELSE P(y = bad) = 5%
PREDICT y = bad ABOVE 40% ELSE ok
FILL income = 10000"""


@pytest.fixture
def risks(tmp_path):
    (tmp_path / "rules.txt").write_text(RISKS, encoding="utf-8")
    cities = ["東京 AND 大阪", "\x1b[31m", "札幌"] * 40
    frame = pd.DataFrame({"年齢": 60, "[bold]都市[/] :smile:": cities, "income": 20000})
    frame.assign(y=["bad", "ok", "ok", "bad", "bad", "ok"] * 20).to_csv(tmp_path / "rows.csv", index=False)


def widest(text):
    return max(map(cell_len, text.splitlines()))


def first_table(text):
    """Give the conditions of each numbered rule without their spaces, from whichever lines they were wrapped on."""
    lines = text.splitlines()
    ruler = next(index for index, line in enumerate(lines) if line.startswith("──"))
    heading = re.search(r"if +", lines[ruler - 1])
    bodies = {}
    number = None
    for line in lines[ruler + 1 :]:
        if line.startswith(("──", "Rules are")):
            break
        number = line[: heading.start()].strip() or number
        conditions = re.split(r"(?<=\S)  ", line[heading.start() : heading.end()])[0]
        bodies[number] = bodies.get(number, "") + conditions.replace(" ", "")
    return bodies


@pytest.mark.parametrize("width", [64, 140])
@pytest.mark.parametrize("file", SAMPLES, ids=lambda file: file.name)
def test_every_kind_of_model_fits_and_loses_nothing(in_terminal, file, width):
    shown = in_terminal("show", file, width=width).out
    model = load_model(file).model_
    predictor = model.predictor
    assert shown.startswith("Rules for ") and widest(shown) <= width
    assert not re.search(r"\b(IF|THEN|FILL|READ|LIMIT|BASELINE)\b|…", shown)
    bodies = first_table(shown)
    words = " ".join(shown.split())
    for index, rule in enumerate(predictor.rules[: predictor.n_shown()]):
        assert conjunction_text(rule.conditions).replace(" ", "") in bodies[str(index)]
        # An experiment's rule shows the sizes of its arms in place of their sum.
        sizes = predictor.arms[index][:2] if hasattr(predictor, "arms") else [rule.support]
        assert all(re.search(rf"^ *{index} .* {size:,.0f}\b", shown, re.MULTILINE) for size in sizes)
    for part in (*model.notes, *predictor.tables(), *model.legend()):
        assert " ".join(part.split()) in words
    assert ("> rules.txt" in words) == predictor.is_editable


def test_the_text_is_there_for_files_and_on_request(in_terminal, cli, risks, monkeypatch):
    text = f"{load_model('rules.txt')}\n"
    assert in_terminal("show", "rules.txt", "--format", "text").out == text
    monkeypatch.setenv("FORCE_COLOR", "1")
    assert cli("show", "rules.txt").out == text


def test_rules_wrap_at_and_and_wide_text_aligns_and_stays_text(in_terminal, risks):
    narrow = in_terminal("show", "rules.txt").out
    assert re.search(
        r'0 +年齢 > 50 +P\(y = bad\) = 72%\n +AND "\[bold\]都市\[/\] :smile:" = "東京 AND 大阪"\n +AND inc',
        narrow,
    )
    assert len({cell_len(line.partition("P(y")[0]) for line in narrow.splitlines() if "P(y" in line}) == 1
    assert "A risk above 40% predicts y = bad, and any other ok." in " ".join(narrow.split())
    assert '大阪" AND income <= 38000' in in_terminal("show", "rules.txt", width=140).out


def test_score_and_check_fit_with_all_their_columns(in_terminal, risks):
    scored = in_terminal(
        "score", "rules.txt", "rows.csv", "--by", "[bold]都市[/] :smile:", "--out", "m.json"
    ).out
    checked = in_terminal("check", "m.json", "rows.csv").out
    assert max(widest(scored), widest(checked)) <= 80 and "\x1b" not in scored + checked
    assert (
        scored.index("年齢 > 50") < scored.index("Accuracy 83.3%") < scored.index("Note: The rules' figures")
    )
    assert re.search(r"\n\\x1b\[31m +40 +50.0% ", scored) and re.search(r"Gini +KS\n", scored)
    assert "33.3% / 33.3%" in checked and "AND income <= 38000" in checked


def test_fit_shows_the_rules_then_the_result_then_the_notes(in_terminal, tmp_path):
    X, y = loans()
    X.assign(outcome=y).to_csv(tmp_path / "loans.csv", index=False)
    shown = in_terminal("fit", "loans.csv", "--learner", "ripper", "--folds", 2).out
    places = [
        shown.index(part) for part in ("Rules for outcome", "otherwise", "by 2-fold", "Note: A rule tests")
    ]
    assert places[0] == 0 and places == sorted(places) and "\n# " not in shown.partition("otherwise")[2]


def test_a_scorecard_shows_its_start_slopes_and_limits(in_terminal, tmp_path):
    card = "ESTIMATE y\nSTART 3\nIF x <= 1 THEN +0\nIF x > 1 THEN +2 AND +1 FOR EACH 2 OF x FROM 1 TO 9\nLIMIT 0 TO 8"
    (tmp_path / "card.txt").write_text(card)
    words = " ".join(in_terminal("show", "card.txt").out.split())
    assert "START 3 0 x <= 1 +0 1 x > 1 +2 FOR EACH 2 OF x FROM 1 TO 9 +1" in words
    assert "stays between 0 and 8" in words
