import errno
import json
import os
import shutil
import signal
import subprocess
import time

import pandas as pd
import psutil
import pytest

from rulewright_app.experiments.processes import ProcessPool
from support import COMMAND, environment, results_without_times

# A learner that logs each fit, and misbehaves on request.
PUPPET = """
import os, time
from pathlib import Path
from sklearn.dummy import DummyClassifier

class Puppet(DummyClassifier):
    def __init__(self, act="fit", random_state=None):
        super().__init__(strategy="uniform", random_state=random_state)
        self.act = act

    def fit(self, X, y):
        folder = Path(__file__).parent
        with (folder / "fits.log").open("a") as log:
            print(self.act, file=log)
        print("noise on standard output")
        if self.act == "raise" and not (folder / "mended").exists():
            raise KeyError("no luck")
        if self.act == "crash":
            os._exit(7)
        while self.act == "hang" and not (folder / "mended").exists():
            time.sleep(0.05)
        return super().fit(X, y)

@hookimpl
def rulewright_learners():
    return {"puppet": Puppet}
"""


@pytest.fixture
def site(install_plugin):
    return install_plugin("puppets", PUPPET)


def write_experiment(folder, *acts, extra=""):
    learners = ", ".join(f"{{use: puppet, act: {act}, label: {act}}}" for act in acts)
    (folder / "e.yaml").write_text(
        f"datasets: [iris]\nlearners: [{learners}]\nevaluation: {{folds: 2}}\n{extra}"
    )


def fits(site):
    return (site / "fits.log").read_text().split() if (site / "fits.log").exists() else []


def test_failures_are_recorded_and_the_rest_go_on(cli, site, tmp_path):
    write_experiment(tmp_path, "raise", "hang", "fit", extra="time_limit: 2")
    assert cli("run", "e.yaml", "--out", "out").status == 1
    results = pd.read_csv(tmp_path / "out/results.csv").groupby("learner").first()
    assert results["status"].to_dict() == {"fit": "ok", "hang": "timeout", "raise": "failed"}
    assert "no luck" in results.loc["raise", "cause"]
    assert "4 of 6 tasks gave no result" in (tmp_path / "out/report.html").read_text()

    (site / "mended").touch()
    cli("run", "e.yaml", "--out", "out", "--jobs", 1)
    assert fits(site)[6:] == ["raise", "raise"]


def test_a_crash_costs_one_task(cli, site, tmp_path):
    (tmp_path / "e.yaml").write_text(
        "datasets: [f1]\nlearners: [{use: puppet, act: crash}, puppet]\nevaluation: test_set"
    )
    result = cli("run", "e.yaml", "--out", "out")
    assert (result.status, "exited with status 7" in result.out) == (1, True)
    assert list(pd.read_csv(tmp_path / "out/results.csv")["status"]) == ["failed", "ok"]


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_run_goes_on_where_it_was(cli, site, tmp_path, stop):
    write_experiment(tmp_path, "fit", "hang")
    arguments = ["run", "e.yaml", "--out", "out", "--jobs", "1"]
    with subprocess.Popen([*COMMAND, *arguments], env=environment(site), stderr=subprocess.PIPE) as process:
        while "hang" not in fits(site):
            assert process.poll() is None
            time.sleep(0.05)
        rival = cli(*arguments)
        workers = psutil.Process(process.pid).children()
        process.send_signal(stop)
        assert process.wait(30) == (130 if stop == signal.SIGINT else -stop)
        assert b"Traceback" not in process.stderr.read()  # the pipe closes only once the workers are gone too
    assert len(workers) == 1
    assert (rival.status, "another run is using this folder" in rival.err) == (2, True)

    (site / "mended").touch()
    assert cli(*arguments).status == 0
    assert fits(site) == ["fit", "fit", "hang", "hang", "hang"]
    assert list(pd.read_csv(tmp_path / "out/results.csv")["status"]) == ["ok"] * 4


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


def test_compilation_does_not_count_against_the_time_limit(cli, tmp_path):
    (tmp_path / "slow.py").write_text(
        "import time\n"
        "from numba.core import event\n"
        "from sklearn.dummy import DummyClassifier\n"
        "class Compiling(DummyClassifier):\n"
        "    def fit(self, X, y):\n"
        "        with event.trigger_event('numba:compiler_lock'):\n"
        "            time.sleep(2.5)\n"
        "        return super().fit(X, y)\n"
    )
    (tmp_path / "e.yaml").write_text(
        "datasets: [f1]\nlearners: [slow:Compiling]\nevaluation: test_set\ntime_limit: 2"
    )
    assert cli("run", "e.yaml").status == 0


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


def test_workers_are_out_of_reach_of_ctrl_c_on_windows(monkeypatch):
    def refuse(command, **options):
        raise OSError(options["creationflags"])

    monkeypatch.setattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 512, raising=False)
    monkeypatch.setattr(subprocess, "Popen", refuse)
    with pytest.raises(OSError, match="512"):
        ProcessPool(cores=1).run(b"", None)


def test_a_study_cannot_write_outside_its_folder(cli, install_plugin, tmp_path):
    install_plugin(
        "stray",
        """
        from rulewright.experiment import Study
        from rulewright.report import Report
        class Stray(Study):
            def run(self, run): return Report("", [], {"../escaped.txt": ""})
        @hookimpl
        def rulewright_studies(): return {"stray": Stray}
        """,
    )
    (tmp_path / "e.yaml").write_text("study: stray")
    assert cli("run", "e.yaml", "--out", "out").status == 2
    assert not (tmp_path / "escaped.txt").exists()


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
