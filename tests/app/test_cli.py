import io
import json
import signal
import subprocess
import sys
import time

import pandas as pd
import pytest

from rulewright import load_model, read_dataset
from support import COMMAND, loans, run_command


@pytest.fixture
def data(tmp_path):
    X, y = loans()
    X.assign(outcome=y).to_csv(tmp_path / "loans.csv", index=False)
    return tmp_path / "loans.csv"


@pytest.fixture
def model(cli, data):
    assert cli("fit", data, "--learner", "ripper", "--folds", 0, "--out", "model.json").status == 0
    return data.with_name("model.json")


def read_output(text):
    return pd.read_csv(io.StringIO(text), keep_default_na=False)


def test_help_loads_nothing_heavy():
    output = subprocess.run(
        [sys.executable, "-X", "importtime", *COMMAND[1:], "--help"], capture_output=True, text=True
    )
    assert "predict" in output.stdout
    assert not any(name in output.stderr for name in ("numba", "sklearn", "pandas"))


def test_fit_prints_a_loadable_list_and_writes_a_report(cli, data, tmp_path):
    result = cli("fit", data, "--set", "max_rules=4", "--folds", 2, "--out", "m.json", "--report", "r.html")
    assert result.status == 0
    assert "2-fold cross-validation; majority baseline" in result.out
    (tmp_path / "rules.txt").write_text(result.out)
    assert cli("predict", "rules.txt", data).out == cli("predict", "m.json", data).out
    page = (tmp_path / "r.html").read_text()
    assert all(
        part in page
        for part in ("Right and wrong answers", "How sure each rule is", "data:image/png", "won&#39;t pay")
    )
    assert "<b>1" not in page


def test_fit_takes_other_learners_and_bundled_data(cli):
    result = cli(
        "fit",
        "iris",
        "--learner",
        "random_forest",
        "--set",
        "n_estimators=5",
        "--jobs",
        2,
        "--report",
        "r.html",
    )
    assert "majority baseline 33.3%" in result.out


def test_predict_and_explain(cli, model, data):
    result = cli("predict", model, data, "--explain")
    explained = read_output(result.out)
    assert list(explained["prediction"]) == list(load_model(model).predict(read_dataset(data).X))
    assert {"rule", "conditions", "support", "expected_precision", "interval_low"} <= set(explained)
    assert "on 300 labelled rows" in result.err


def test_predict_reports_unseen_categories_and_missing_columns(cli, tmp_path):
    (tmp_path / "train.csv").write_text("colour,ripe\n" + "red,=yes()\ngreen,no\ngreen,no\n" * 5)
    (tmp_path / "new.csv").write_text("size,colour\n1,red\n2,blue\n")
    (tmp_path / "other.csv").write_text("size,color\n1,red\n")
    cli("fit", "train.csv", "--learner", "covering", "--out", "m.json")
    result = cli("predict", "m.json", "new.csv")
    assert "1 row(s) have a category unseen in training: 'blue'" in result.err
    assert list(read_output(result.out)["prediction"]) == ["'=yes()", "no"]
    result = cli("predict", "m.json", "other.csv")
    assert (result.status, "other.csv" in result.err, "'colour'" in result.err) == (2, True, True)


def test_score_counts_evidence_for_an_edited_list(cli, data, tmp_path):
    (tmp_path / "mine.txt").write_text(
        'IF owner = True AND since > 2021-03-01 THEN outcome = "won\'t pay"\nELSE late'
    )
    result = cli("score", "mine.txt", data, "--out", "mine.json")
    assert "observed 100%" in result.out
    assert "majority baseline" in result.out
    assert load_model(tmp_path / "mine.json").rules_[0].support == sum(loans()[1] == "won't pay")


def test_show(cli, model):
    loaded = load_model(model)
    assert cli("show", model).out == f"{loaded}\n"
    assert cli("show", model, "--format", "sql").out == f"{loaded.to_sql()}\n"
    assert cli("show", model, "--format", "json").out == model.read_text()
    assert len(read_output(cli("show", model, "--format", "csv").out)) == len(loaded.rules_) + 1


def test_inspect_shows_guesses_and_takes_overrides(cli, tmp_path):
    (tmp_path / "d.csv").write_text("zip;[bold]x\x1b;y\n10;1,5;a\n20;2,5;b\n")
    text = cli("inspect", "d.csv").out
    assert all(part in text for part in ("--separator", "--decimal", "[bold]x\\x1b"))
    summary = json.loads(cli("inspect", "d.csv", "--json", "--nominal", "zip", "--ignore", "[bold]x\x1b").out)
    assert summary["attributes"] == {"zip": "nominal", "y": "nominal"}


def test_inspect_reads_the_sample_inputs_as_expected(cli, shared):
    for name, expected in json.loads((shared / "inputs/expected.json").read_text()).items():
        result = cli("inspect", shared / "inputs" / name, "--json")
        if "error_mentions" in expected:
            assert result.status == 2
            assert all(part in result.err for part in expected["error_mentions"])
        else:
            assert expected.items() <= json.loads(result.out).items()


def test_generate_writes_a_file_or_a_group(cli, tmp_path):
    settings = ["--set", "examples=50", "--set", "attributes=6"]
    cli("generate", "f2", *settings, "--out", "one.csv")
    cli("generate", "f1", *settings, "--group", "--out", "group")
    assert read_dataset(tmp_path / "one.csv").table.values.shape == (50, 6)
    files = sorted((tmp_path / "group").iterdir())
    assert [file.name for file in files] == [f"F1_N50_A6_C2_s{member}.arff" for member in "0123456789T"]
    assert len({read_dataset(file).checksum() for file in files}) == 11


def test_plugins_lists_components_with_parameters(cli):
    assert all(part in cli("plugins").out for part in ("m=22.466", "rule_precision", "difference"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("fit absent.csv", "absent.csv"),
        ("fit loans.csv --target outcom", "Did you mean 'outcome'"),
        ("fit loans.csv --learner riper", "Did you mean 'ripper'"),
        ("fit loans.csv --set max_rules=0", "--set max_rules"),
        ("fit loans.csv --set max_rules", "KEY=VALUE"),
        ("fit loans.csv --set class_weight={lat:2}", "class_weight"),
        ("fit loans.csv --out loans.csv", "is an input"),
        ("fit loans.csv --out same --report same", "two outputs"),
        ("fit loans.csv --learner random_forest --out m.json", "cannot save"),
        ("fit loans.csv --learner ripper --out loans.csv/m.json", "cannot write"),
        ("show loans.csv", "loans.csv, line 1"),
        ("generate f1 --set examples=1000000000 --out x.csv", "limit"),
        ("run absent.yaml", "absent.yaml"),
    ],
)
def test_bad_input(cli, data, arguments, message):
    result = cli(*arguments.split())
    assert result.status == 2
    assert message in result.err


def test_an_error_has_no_traceback(tmp_path):
    result = run_command("run", tmp_path / "absent.yaml")
    assert result.returncode == 2
    assert result.stderr.startswith("Error: ")
    assert result.stderr.count("\n") == 1


def test_ctrl_c_ends_a_fit(data):
    arguments = ["fit", data, "--learner", "ripper", "--set", "passes=50", "--folds", 100, "--jobs", 2]
    with subprocess.Popen(
        [*COMMAND, *map(str, arguments)], stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as process:
        process.stdout.readline()
        time.sleep(0.3)
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == 130
        assert process.stderr.read().endswith(b"Interrupted.\n")


def test_a_list_without_rules_predicts_from_a_file(cli, data, tmp_path):
    (tmp_path / "rules.txt").write_text("ELSE outcome = late")
    assert cli("predict", "rules.txt", data).out == "prediction\n" + "late\n" * 300
    assert "is an input" in cli("score", "rules.txt", data, "--out", "rules.txt").err


def test_show_passes_settings_to_an_export(cli, tmp_path):
    (tmp_path / "rules.txt").write_text("IF x > 1 THEN y = a\nELSE y = b")
    (tmp_path / "mine.py").write_text(
        "def titled(model, name: str = ''):\n    return f'{name}: {model.target}'"
    )
    assert cli("show", "rules.txt", "--format", "mine:titled", "--set", "name=Risk").out == "Risk: y\n"
    assert "--set goes with an export" in cli("show", "rules.txt", "--set", "name=Risk").err
