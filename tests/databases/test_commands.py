"""The commands on databases and large files."""

import io
import json
import re
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pytest

from large_tables import ATTRIBUTES, N_ROWS, loans
from rulewright import CoveringClassifier, RuleListClassifier, connect, load_model, read_dataset
from rulewright_databases.settings import SETTINGS

pytestmark = pytest.mark.filterwarnings("ignore::rulewright.RulewrightWarning")
QUICK = ("--set", "teacher=null", "--folds", 0)
COLUMNS = [*ATTRIBUTES[:-1], "repaid"]
QUERY = f"SELECT {', '.join(COLUMNS)} FROM loans; "


def figures(out):
    """The lines of a score from its title on, without the one that says how the rows were counted."""
    return [
        line
        for line in out.partition("as it was given")[2].splitlines()
        if not re.search(r"8,000 rows", line)
    ]


def test_a_small_table_gives_the_model_of_its_file(database, store, cli):
    frame = loans()[[*ATTRIBUTES, "repaid"]][:700]
    frame.to_csv("few.csv", index=False)
    url = store(database, frame, "few")
    from_file = cli("fit", "few.csv", *QUICK, "--out", "file.json")
    assert cli("fit", url, "--table", "FEW", *QUICK, "--out", "table.json").out == from_file.out
    assert Path("table.json").read_text() == Path("file.json").read_text()
    for command in ("score", "check", "predict"):  # a table has no order of its own
        outputs = [cli(command, "file.json", *where).out for where in ([url, "--table", "few"], ["few.csv"])]
        assert sorted(outputs[0].splitlines()) == sorted(outputs[1].splitlines())
    data = read_dataset("few.csv")
    in_python = RuleListClassifier(teacher=None).fit(connect(url, "few"), "repaid")
    assert in_python.to_json() == RuleListClassifier(teacher=None).fit(data.X, data.y).to_json()


def test_from_a_large_table_to_its_predictions(database, loans_in, cli, monkeypatch):
    where = loans_in(database), "--query", QUERY
    result = cli("fit", *where, "--set", "teacher=null", "--out", "m.json", "--report", "m.html")
    assert result.status == 0, result.err
    searched, _, held_out = map(
        int, re.findall(r"\d+", load_model("m.json").model_.notes[0].replace(",", ""))
    )
    assert searched + held_out == N_ROWS
    assert "This model, on rows that were held out" in result.out
    assert f"tested on {held_out:,} past cases" in Path("m.html").read_text()

    assert cli("predict", "m.json", *where, "--explain", "--out", "p.parquet").status == 0
    counts = pd.read_parquet("p.parquet").groupby("rule")["support"].agg(["size", "first"])
    assert counts["size"].tolist() == counts["first"].tolist()
    assert "No alarm on 8,000 rows" in cli("check", "m.json", *where).out
    in_engine = cli("score", "m.json", *where, "--by", "owner")
    monkeypatch.setattr(SETTINGS, "rows", N_ROWS)
    assert figures(in_engine.out) == figures(cli("score", "m.json", *where, "--by", "owner").out)


def test_a_scorecards_report_and_cut_offs_are_those_of_all_rows(loans_in, cli, monkeypatch):
    where = loans_in("duckdb"), "--query", QUERY
    assert (
        cli("fit", *where, *QUICK, "--learner", "scorecard", "--out", "m.json", "--report", "m.html").status
        == 0
    )
    in_engine = cli("score", "m.json", *where, "--report", "s.html").out
    monkeypatch.setattr(SETTINGS, "rows", N_ROWS)
    assert "Cut-offs" in in_engine
    assert (
        in_engine.replace("These figures are from all 8,000 rows", "Each of the 8,000 rows counts once")
        == cli("score", "m.json", *where).out
    )


@pytest.fixture
def large_files(tmp_path):
    frame = loans()[[*ATTRIBUTES, "repaid"]]
    frame.to_parquet(tmp_path / "one [1].parquet", row_group_size=1000)
    frame.to_parquet(tmp_path / "parts", partition_cols=["owner"])
    frame.to_csv(tmp_path / "plain.csv.gz", index=False)
    frame.to_csv(
        tmp_path / "german.csv", index=False, sep=";", decimal=",", date_format="%d.%m.%Y", encoding="cp1252"
    )
    return frame


@pytest.mark.parametrize("file", ["one [1].parquet", "parts", "plain.csv.gz", "german.csv"])
def test_large_files_are_counted_as_they_are_predicted(file, large_files, cli, monkeypatch):
    monkeypatch.setattr("rulewright_formats.text.BLOCK_BYTES", 50_000)
    result = cli("fit", file, *QUICK, "--out", "m.json")
    assert f"counted on all {N_ROWS:,}" in result.out, result.err
    model = load_model("m.json")
    assert {"debt", "job"} <= set(model.needed_attributes())
    expected = model.recount(large_files, large_files["repaid"]).to_frame()
    assert model.to_frame()["support"].equals(expected["support"])
    assert cli("score", "m.json", file, "--out", "s.json").status == 0
    pd.testing.assert_frame_equal(load_model("s.json").to_frame(), expected)
    assert json.loads(cli("inspect", file, "--json").out)["attributes"]["debt"] == "numeric"


def sales_report(total_label, has_subtotals):
    """Sales as a report gives them, and without its totals. A category of them says "total" too."""
    rng = np.random.default_rng(0)
    sales = pd.DataFrame(
        {
            "region": np.sort(rng.choice(["east", "north", "west"], N_ROWS)),
            "cover": rng.choice(
                ["partial", "total loss"] if not has_subtotals else ["partial", "full"], N_ROWS
            ),
            "units": rng.integers(1, 20, N_ROWS),
        }
    )
    sales["amount"] = (10 * sales["units"] + rng.normal(0, 5, N_ROWS)).round(2)

    def total(rows, label):
        return pd.DataFrame([{"region": label, **rows[["units", "amount"]].sum().round(2)}])

    blocks = []
    for region, rows in sales.groupby("region"):
        blocks += [rows, total(rows, f"{region} Total")] if has_subtotals else [rows]
    return pd.concat([*blocks, total(sales, total_label)]), sales


@pytest.mark.parametrize(("label", "has_subtotals"), [("Total", False), ("", False), ("Grand Total", True)])
def test_a_large_files_totals_are_left_out(label, has_subtotals, cli, monkeypatch):
    monkeypatch.setattr("rulewright_formats.text.BLOCK_BYTES", 50_000)
    report, sales = sales_report(label, has_subtotals)
    report.to_csv("report.csv", index=False)
    sales.to_csv("sales.csv", index=False)
    found, clean = (cli("fit", file, *QUICK) for file in ("report.csv", "sales.csv"))
    assert f"counted on all {N_ROWS:,}" in clean.out
    assert found.out == clean.out
    assert f"{len(report) - N_ROWS} row(s) of totals are left out" in found.err
    assert "totals" not in clean.err
    assert f"counted on all {len(report):,}" in cli("fit", "report.csv", *QUICK, "--all-rows").out


@pytest.mark.parametrize("is_large", [False, True])
@pytest.mark.parametrize(("label", "has_subtotals"), [("Total", False), ("", False), ("Grand Total", True)])
def test_totals_are_not_scored_or_checked(label, has_subtotals, is_large, cli, monkeypatch):
    monkeypatch.setattr("rulewright_formats.text.BLOCK_BYTES", 50_000 if is_large else 2**22)
    monkeypatch.setattr(SETTINGS, "rows", SETTINGS.rows if is_large else N_ROWS)
    report, sales = sales_report(label, has_subtotals)
    report.to_csv("report.csv", index=False)
    sales.to_csv("sales.csv", index=False)
    cli("fit", "sales.csv", *QUICK, "--out", "m.json")
    assert load_model("m.json").needed_attributes() == ["units"]  # so no rule reads the word "Total"
    for command in ("score", "check"):
        found, clean = (cli(command, "m.json", file) for file in ("report.csv", "sales.csv"))
        assert found.out == clean.out
        assert f"{len(report) - N_ROWS} row(s) of totals are left out" in found.err
        assert "totals" not in clean.err
    assert f"{len(report):,} rows" in cli("score", "m.json", "report.csv", "--all-rows").out

    found, clean = (cli("predict", "m.json", file) for file in ("report.csv", "sales.csv"))
    assert len(found.out.splitlines()) == 1 + len(report)
    assert "labelled rows" in clean.err
    assert f"{len(report)} labelled rows" in cli("predict", "m.json", "report.csv", "--all-rows").err
    assert found.err.endswith(clean.err) or "the predictions are not scored" in found.err


@pytest.mark.parametrize("has_subtotals", [False, True])
def test_a_total_in_a_large_table_is_refused(has_subtotals, database, store, cli):
    report, sales = sales_report("Total", has_subtotals)
    where = store(database, report, f"report{has_subtotals:d}"), "--table", f"report{has_subtotals:d}"
    assert cli("fit", *where, *QUICK, "--all-rows", "--out", "m.json").status == 0
    for result in (cli("fit", *where, *QUICK), cli("score", "m.json", *where)):
        assert result.status == 2
        assert f"'amount' is {sales['amount'].sum():.15g} is the total of the others" in result.err


@pytest.mark.parametrize("few", [[1, 1, 2], [5, 5], [1, -1] * 2000 + [1, 1]])
def test_numbers_of_a_large_table_that_add_up_by_chance_are_data(few, store, cli):
    frame = pd.DataFrame({"x": np.arange(N_ROWS) % 7, "y": np.pad(few, (0, N_ROWS - len(few)))})
    Path("m.txt").write_text("IF x > 3 THEN MEAN(y) = 1\nELSE MEAN(y) = 0")
    file = store("duckdb", frame, "rare")
    assert "of the 8,000 rows" in cli("score", "m.txt", file).out
    assert "8000 labelled rows" in cli("predict", "m.txt", file).err


@pytest.mark.parametrize("late", ["job", "opened", "debt"])
def test_a_column_that_begins_late_in_a_large_file_keeps_its_type(late, large_files, cli, monkeypatch):
    monkeypatch.setattr("rulewright_formats.text.BLOCK_BYTES", 50_000)
    large_files.loc[: N_ROWS // 2, late] = None
    large_files.insert(0, "unused", None)
    large_files.to_csv("d.csv", index=False)
    result = cli("fit", "d.csv", *QUICK, "--out", "m.json")
    assert f"counted on all {N_ROWS:,}" in result.out, result.err
    in_parts, whole = (
        next(attribute for attribute in attributes if attribute.name == late)
        for attributes in (load_model("m.json").model_.attributes, read_dataset("d.csv").table.attributes)
    )
    assert (in_parts.is_nominal, in_parts.is_date) == (whole.is_nominal, whole.is_date)


@pytest.mark.parametrize("late", ["01234", "12345678901234567"])
def test_codes_that_come_late_in_a_large_file_stay_apart(late, cli, monkeypatch):
    monkeypatch.setattr("rulewright_formats.text.BLOCK_BYTES", 20_000)
    twin = "1234" if late == "01234" else "12345678901234568"
    codes = ["1234", "5678"] * (N_ROWS // 4) + [late, twin] * (N_ROWS // 4)
    pd.DataFrame({"code": codes, "y": ["p" if code == late else "q" for code in codes]}).to_csv(
        "d.csv", index=False
    )
    assert "Accuracy 100.0%" in cli("fit", "d.csv", *QUICK).out


@pytest.mark.parametrize("lacking", [0, 1])
def test_the_files_of_a_large_folder_must_agree(lacking, cli):
    Path("parts").mkdir()
    for index in range(2):
        loans()[COLUMNS].drop(columns=["debt"] * (index == lacking)).to_parquet(f"parts/{index}.parquet")
    result = cli("fit", "parts")
    assert result.status == 2
    assert "0.parquet and 1.parquet differ in their columns: only one has 'debt'" in result.err


@pytest.mark.parametrize(
    "log", ["_delta_log/0.json", "metadata/v1.metadata.json", ".hoodie/hoodie.properties"]
)
def test_a_folder_whose_log_says_which_files_count_is_refused(log, large_files, cli):
    Path("parts", log).parent.mkdir()
    Path("parts", log).touch()
    result = cli("fit", "parts")
    assert (result.status, "may hold deleted rows" in result.err) == (2, True)


@pytest.mark.parametrize("database", ["postgres", "mysql"])
def test_kept_keys_arrive_exactly(database, loans_in, cli):
    Path("rules.txt").write_text("IF age > 40 THEN repaid = no\nELSE repaid = yes")
    key = "DECODE('00ff5c', 'hex')" if database == "postgres" else "UNHEX('00ff5c')"
    query = (
        f"SELECT age, {key} AS id, CAST(1234567890123456.01 AS DECIMAL(20, 2)) AS amount FROM loans LIMIT 1"
    )
    command = "predict", "rules.txt", loans_in(database), "--query", query, "--keep", "ID", "--keep", "amount"
    assert cli(*command).out.splitlines()[1].startswith("00ff5c,1234567890123456.01,")
    cli(*command, "--out", "p.parquet")
    assert pd.read_parquet("p.parquet")["ID"].tolist() == [b"\0\xff\\"]
    cli(*command, "--out", "p.xlsx")
    assert pd.read_excel("p.xlsx")["ID"].tolist() == ["00ff5c"]


def test_keeping_a_tested_column_changes_no_prediction(loans_in, cli):
    where = (
        loans_in("postgres"),
        "--query",
        "SELECT CAST(age % 2 + 0.5 AS DECIMAL(5, 2)) AS rate, age % 2 AS y FROM loans LIMIT 300",
    )
    cli("fit", *where, *QUICK, "--nominal", "rate", "--out", "m.json")
    assert "Accuracy 100.0%" in cli("predict", "m.json", *where, "--keep", "rate").err


def test_long_decimal_keys_are_text_in_a_workbook(cli):
    Path("rules.txt").write_text("IF age > 40 THEN repaid = no\nELSE repaid = yes")
    with duckdb.connect("keys.duckdb") as connection:
        connection.execute(
            "CREATE TABLE t AS SELECT 50 AS age, 12345678901234567891::DECIMAL(20, 0) AS id, 1.5 AS fee"
        )
    cli("predict", "rules.txt", "keys.duckdb", "--keep", "id", "--keep", "fee", "--out", "p.xlsx")
    assert pd.read_excel("p.xlsx", dtype=object).iloc[0].tolist() == ["12345678901234567891", 1.5, "no"]


def test_the_file_or_the_column_at_fault_in_a_folder_is_named(cli):
    Path("rules.txt").write_text("IF age > 40 THEN repaid = no\nELSE repaid = yes")
    Path("parts").mkdir()
    for name, rate in {"a": 1, "b": 0.5}.items():
        pd.DataFrame({"age": [50], "rate": rate}).to_parquet(f"parts/{name}.parquet")
    command = "predict", "rules.txt", "parts", "--keep", "rate", "--out", "p.parquet"
    assert "the type of 'rate' changes" in cli(*command).err
    Path("parts/c.parquet").touch()
    assert "c.parquet is damaged" in cli(*command).err


def test_mariadbs_timestamps_are_read_as_its_sessions_show_them(started_engines):
    engine = started_engines("mysql")  # whose zone is far from UTC
    engine.execute("CREATE TABLE moments (at TIMESTAMP NULL, y CHAR(1))")
    engine.execute(
        "INSERT INTO moments SELECT '2024-01-01' + INTERVAL seq HOUR, IF(seq > 48, 'p', 'q') FROM seq_1_to_96"
    )
    model = RuleListClassifier(teacher=None).fit(connect(engine.url, "moments"), "y")
    rows = engine._fetch(f"SELECT y, {model.to_sql('mysql')} FROM moments")
    assert set(rows) == {("p", "p"), ("q", "q")}


def test_a_faulty_cell_late_in_a_large_file_is_named(large_files, cli, monkeypatch):
    monkeypatch.setattr("rulewright_formats.text.BLOCK_BYTES", 50_000)
    large_files.astype({"age": object}).assign(age=[*large_files["age"][:-1], "old"]).to_csv(
        "d.csv", index=False
    )
    result = cli("fit", "d.csv", "--out", "m.json")
    assert (result.status, f"line {N_ROWS + 1}, column 'age'" in result.err) == (2, True)
    assert not Path("m.json").exists()


def test_a_learner_that_needs_all_rows_says_so(loans_in, cli, monkeypatch):
    where = loans_in("duckdb"), "--query", "SELECT owner, repaid FROM loans"
    result = cli("fit", *where, "--learner", "covering", "--folds", 0)
    assert (result.status, "'covering' needs all rows" in result.err) == (0, True)
    monkeypatch.setattr("rulewright.data.frames.MAX_IMPLIED_CELLS", 12_000)
    result = cli("fit", *where, "--learner", "covering")
    assert (result.status, "needs all rows in memory" in result.err) == (2, True)
    with pytest.raises(ValueError, match="CoveringClassifier needs all rows"):
        CoveringClassifier().fit(connect(where[0], query=where[2]), "repaid")


def test_a_duckdb_relation_is_a_frame_that_stays_in_its_engine():
    frame = loans()[[*ATTRIBUTES[:-1], "bought"]]
    with duckdb.connect() as connection:
        relation = connection.from_df(frame)
        model = RuleListClassifier(teacher=None).fit(relation, "bought")
        assert f"counted on all {N_ROWS:,}" in str(model)
        assert model.predict(relation).tolist() == model.predict(frame).tolist()
        assert model.explain(relation).equals(model.explain(frame))
        assert (model.predict(relation) == frame["bought"]).mean() == model.score(relation, "bought")
        assert "8,000 past cases" in str(model.report(X=relation))
        assert model.score(relation, frame["bought"]) == model.score(frame, frame["bought"])
        assert not connection.sql("SHOW ALL TABLES").fetchall()


def test_rules_without_classes_are_audited_in_the_engine(loans_in, cli):
    Path("alerts.txt").write_text("IF debt > 1\nIF debt > 2\nIF job = cook AND age < 30")
    out = cli("score", "alerts.txt", loans_in("sqlite"), "--target", "repaid").out
    assert "rule 1 lies inside rule 0" in out
    assert f"support {(loans()['debt'] > 1).sum()}" in out


def test_predictions_keep_the_order_of_a_query(database, loans_in, cli):
    Path("rules.txt").write_text("IF age > 40 THEN y = old\nELSE y = young")
    query = "SELECT age FROM loans ORDER BY age DESC -- oldest first"
    out = cli("predict", "rules.txt", loans_in(database), "--query", query, "--keep", "age").out
    assert pd.read_csv(io.StringIO(out))["age"].tolist() == sorted(loans()["age"], reverse=True)


@pytest.mark.parametrize("database", ["postgres", "mysql"])
def test_a_long_key_keeps_its_digits(database, loans_in, cli):
    Path("rules.txt").write_text("IF age > 40 THEN y = old\nELSE y = young")
    query = "SELECT CAST(9007199254740995 AS DECIMAL(20, 0)) AS account, 50 AS age"
    out = cli("predict", "rules.txt", loans_in(database), "--query", query, "--keep", "account").out
    assert out.splitlines()[1] == "9007199254740995,old"


def test_warnings_give_no_count_of_a_sample_as_that_of_all_rows(loans_in, cli):
    cli("fit", loans_in("duckdb"), "--query", QUERY, *QUICK, "--out", "m.json")
    query = "SELECT * REPLACE (IF(age < 30, NULL, repaid) AS repaid, NULLIF(job, 'cook') || 's' AS job) FROM loans"
    result = cli("score", "m.json", loans_in("duckdb"), "--query", query)
    assert f"{(loans()['age'] < 30).sum():,} more have no true value" in result.out
    (warning,) = result.err.splitlines()
    assert re.match(r"Warning: In a sample of [\d,]+ rows: Column 'job'", warning)
