import errno
import json
import os
import shutil

import pandas as pd
import pytest

from puppet import fits, write_experiment
from support import results_without_times

pytestmark = pytest.mark.usefixtures("in_process", "undrawn")


def test_a_full_disk_loses_no_finished_task(cli, site, tmp_path, monkeypatch):
    write_experiment(tmp_path, "fit")
    sync = os.fsync

    def fill_up(descriptor):
        if len(fits(site)) == 2:
            raise OSError(errno.ENOSPC, "No space left on device")
        sync(descriptor)

    monkeypatch.setattr(os, "fsync", fill_up)
    result = cli("run", "e.yaml", "--out", "out", "--jobs", 1)
    assert (result.status, "No space left" in result.err) == (2, True)
    assert len(list((tmp_path / "out/tasks").iterdir())) == 1
    monkeypatch.setattr(os, "fsync", sync)
    assert cli("run", "e.yaml", "--out", "out", "--jobs", 1).status == 0
    assert len(fits(site)) == 3


def test_changes_never_mix_with_old_results(cli, site, tmp_path):
    experiment = "datasets: [{use: file, path: d.csv}]\nlearners: [puppet]\nevaluation: {folds: 2}\n"
    originals = {
        "d.csv": "x,y\n" + "1,a\n2,b\n" * 4,
        "e.yaml": experiment,
        "site/puppets.py": (site / "puppets.py").read_text(),
    }
    for name, text in originals.items():
        (tmp_path / name).write_text(text)
    assert cli("run", "e.yaml", "--jobs", 1).status == 0
    for name, addition, named in [
        ("d.csv", "3,a\n", "d.csv"),
        ("e.yaml", "seed: 1", "seed"),
        ("site/puppets.py", "#", "puppet"),
    ]:
        (tmp_path / name).write_text(originals[name] + addition)
        result = cli("run", "e.yaml")
        assert (result.status, named in result.err, "--restart" in result.err) == (2, True, True)
        (tmp_path / name).write_text(originals[name])
    (tmp_path / "e.yaml").write_text("# only a comment is new\n" + experiment)
    assert (cli("run", "e.yaml").status, len(fits(site))) == (0, 2)
    assert (cli("run", "e.yaml", "--restart", "--jobs", 1).status, len(fits(site))) == (0, 4)


def test_a_strangers_files_are_not_overwritten(cli, site, tmp_path):
    write_experiment(tmp_path, "fit")
    (tmp_path / "results.csv").write_text("mine")
    assert cli("run", "e.yaml", "--out", ".", "--restart").status == 2
    assert (tmp_path / "results.csv").read_text() == "mine"


def test_a_strangers_table_is_left_alone_and_our_old_ones_go(cli, root, tmp_path):
    shutil.copytree(root / "tests/samples/run.v2", tmp_path, dirs_exist_ok=True)
    (tmp_path / "tables").mkdir()
    (tmp_path / "tables/rules.tex").write_text("mine")
    stored = pd.read_csv(tmp_path / "results.csv")
    result = cli("run", "experiment.yaml", "--out", ".")
    assert ("2 of 2 tasks were already done" in result.err, "rules.tex was not" in result.err) == (True, True)
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "results.csv"), stored)

    (tmp_path / "experiment.yaml").write_text(
        (tmp_path / "experiment.yaml").read_text().replace("f1_macro", "neg_log_loss")
    )
    assert "2 of 2 tasks were already done" in cli("run", "experiment.yaml", "--out", ".").err
    assert (pd.read_csv(tmp_path / "results.csv")["neg_log_loss"] < 0).all()
    assert not list(tmp_path.glob("*/f1-macro*"))
    assert (tmp_path / "tables/rules.tex").read_text() == "mine"


def test_damaged_predictions_are_made_again_and_other_versions_are_told(cli, root, tmp_path):
    shutil.copytree(root / "tests/samples/run.v2", tmp_path, dirs_exist_ok=True)
    for file, old, new in [
        (next((tmp_path / "tasks").iterdir()), '"arrays": "UEsD', '"arrays": "'),
        (tmp_path / "run.json", '"numpy": "', '"numpy": "0.'),
    ]:
        file.write_text(file.read_text().replace(old, new))
    result = cli("run", "experiment.yaml", "--out", ".", "--jobs", 1)
    assert (result.status, "other library versions" in result.err) == (0, True)
    assert pd.read_csv(tmp_path / "results.csv")["f1_macro"].min() > 0.8


def test_an_unfinished_released_run_ends_with_its_own_folds(cli, root, tmp_path):
    """Each row is there three times with a random class: only plain folds can score above chance."""
    shutil.copytree(root / "tests/samples/run.v1-unfinished", tmp_path, dirs_exist_ok=True)
    arguments = "run", "experiment.yaml", "--out", ".", "--jobs", 1
    result = cli(*arguments)
    assert ("2 of 3 tasks were already done" in result.err, "flatters" in result.out) == (True, True)
    assert list(pd.read_csv(tmp_path / "results.csv")["accuracy"]) == pytest.approx(
        [25 / 30, 29 / 30, 28 / 30]
    )
    with (tmp_path / "experiment.yaml").open("a") as file:
        file.write("metrics: [f1_micro]\nsplit_copies: true\n")
    assert cli(*arguments).status == 0
    results = pd.read_csv(tmp_path / "results.csv")
    assert list(results["f1_micro"]) == pytest.approx([25 / 30, 29 / 30, 28 / 30])
    assert json.loads((tmp_path / "run.json").read_text())["version"] == 1


def test_a_released_run_goes_on_where_its_file_is_now_typed_differently(cli, root, tmp_path):
    """That version read true and false as text."""
    shutil.copytree(root / "tests/samples/run.v1-booleans", tmp_path, dirs_exist_ok=True)
    for _ in range(2):
        result = cli("run", "experiment.yaml", "--out", ".")
        assert (result.status, "2 of 2 tasks" in result.err, "typed some" in result.err) == (0, True, True)
    with (tmp_path / "flags.csv").open("a") as file:
        file.write("1,true,no\n")
    assert "flags.csv" in cli("run", "experiment.yaml", "--out", ".").err.partition("another experiment")[2]


def test_a_released_result_folder_opens_whole(cli, root, tmp_path):
    shutil.copytree(root / "tests/samples/run.v1", tmp_path / "old")
    stored = pd.read_csv(tmp_path / "old/results.csv")
    result = cli("run", "old/experiment.yaml", "--out", "old")
    assert "2 of 2 tasks were already done" in result.err
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "old/results.csv"), stored)

    next((tmp_path / "old/tasks").iterdir()).write_text('{"key": ["fit", "da')
    assert "1 of 2 tasks were already done" in cli("run", "old/experiment.yaml", "--out", "old").err
    assert list(results_without_times(tmp_path / "old")["status"]) == ["ok", "ok"]

    manifest = tmp_path / "old/run.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"version": 3}))
    assert "newer" in cli("run", "old/experiment.yaml", "--out", "old").err


def test_a_damaged_record_is_named_and_restart_mends_it(cli, site, tmp_path):
    write_experiment(tmp_path, "fit")
    assert cli("run", "e.yaml", "--out", "out").status == 0
    record = tmp_path / "out/run.json"
    record.write_text(json.dumps(json.loads(record.read_text()) | {"checksums": None}))
    assert "run.json: the file is damaged" in cli("run", "e.yaml", "--out", "out").err
    result = cli("run", "e.yaml", "--out", "out", "--restart")
    assert (result.status, "not written" in result.err, len(fits(site))) == (0, False, 4)
