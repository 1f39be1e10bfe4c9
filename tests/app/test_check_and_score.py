from pathlib import Path

import pytest

from rulewright import RipperClassifier, load_model
from support import loans

SAMPLES = Path(__file__).parent.parent / "samples"
pytestmark = pytest.mark.filterwarnings("ignore:A rule tests the date")


@pytest.fixture
def files(tmp_path):
    RipperClassifier(random_state=0).fit(*loans(600)).save(tmp_path / "model.json")
    X, y = loans(900, seed=1)
    X.assign(outcome=y).to_csv(tmp_path / "same.csv", index=False)
    X.assign(outcome=y.replace("won't pay", "late")).to_csv(tmp_path / "decayed.csv", index=False)
    X.to_csv(tmp_path / "unlabelled.csv", index=False)
    X.assign(region="<i>new</i>").to_csv(tmp_path / "moved.csv", index=False)


def test_the_exit_status_tells_of_an_alarm(cli, files):
    results = [
        cli("check", "model.json", f"{name}.csv")
        for name in ("same", "decayed", "unlabelled", "moved", "none")
    ]
    assert [own.status for own in results] == [0, 1, 0, 1, 2]
    assert results[0].out.startswith("No alarm on 900 rows.") and "precision fell" in results[1].out
    assert "only coverage" in results[2].out and "'<i>new</i>'" in results[3].out
    assert (
        "no true values in a column 'paid'" in cli("check", "model.json", "same.csv", "--target", "paid").err
    )


def test_the_report_is_written_on_an_alarm_too_and_escapes_text(cli, files, tmp_path):
    assert cli("check", "model.json", "moved.csv", "--report", "check.html").status == 1
    page = (tmp_path / "check.html").read_text()
    assert "&lt;i&gt;new" in page and "<i>" not in page and "data:image/png" in page
    assert "is an input" in cli("check", "model.json", "same.csv", "--report", "same.csv").err


@pytest.mark.parametrize("learner", ["covering", "ripper", "rule_list"])
def test_the_files_of_release_1_can_be_checked(learner):
    model = load_model(SAMPLES / f"{learner}.v1.json")
    X, y = loans(1500, seed=5)
    frame = model.check(X, y)
    assert len(frame) == len(model.to_frame()) and frame["stated_coverage"].between(0, 1).all()
    assert (frame["status"] == "decayed").sum() < (
        model.check(X, y[::-1].to_numpy())["status"] == "decayed"
    ).sum()


@pytest.mark.parametrize(
    "text",
    [
        "IF x > 1 THEN y = 1\nIF x < 0 THEN y = 1\nELSE y = 0",
        "IF x > 1 THEN y = 1\nIF x < 0 THEN y = 1\nOTHERWISE y = 0",
        "SCORE y = 1 AGAINST 0\nIF x > 1 THEN +2\nIF x < 0 THEN +1\nODDS DOUBLE EVERY 1 POINTS AND ARE EVEN AT 1",
    ],
)
def test_score_gives_printed_rules_their_figures(cli, tmp_path, text):
    (tmp_path / "rules.txt").write_text(text)
    (tmp_path / "new.csv").write_text("x,y\n" + "2,1\n" * 3 + "2,0\n" + "1,0\n" * 4)
    out = cli("score", "rules.txt", "new.csv", "--out", "model.json").out
    for part in (
        "observed 75%",
        "rule 1: no row",
        "Accuracy 87.5%",
        "counts once",
        "recall 80.0%",
    ):
        assert part in out
    assert "training 7" not in out
    # Printed rules without probabilities have no AUC until they have been counted.
    assert ("AUC 0.900" in out) == text.startswith("SCORE")
    assert "AUC 0.900" in cli("score", "model.json", "new.csv").out
    for_the_other = cli("score", "model.json", "new.csv", "--positive", 0).out
    assert "for 0" in for_the_other and "Accuracy 87.5%" in for_the_other
    assert "is not a class" in cli("score", "rules.txt", "new.csv", "--positive", 2).err
    assert [cli("check", file, "new.csv").status for file in ("rules.txt", "model.json")] == [2, 0]


def test_score_measures_a_number(cli, tmp_path):
    (tmp_path / "rules.txt").write_text("ESTIMATE y\nSTART 1\nIF x > 1 THEN +2.5")
    (tmp_path / "new.csv").write_text("x,y\n2,3\n2,4\n1,1\n1,\n")
    out = cli("score", "rules.txt", "new.csv").out
    assert "expected 3.5 (0.3 to 6.7), support 2" in out and "MAE 0.3333" in out
