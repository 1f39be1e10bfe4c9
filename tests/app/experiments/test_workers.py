"""Runs in real worker processes."""

import re
import signal
import subprocess
import time

import pandas as pd
import psutil
import pytest

from puppet import fits, write_experiment
from rulewright_app.workers.pool import ProcessPool
from support import COMMAND, environment


def test_failures_are_recorded_and_the_rest_go_on(cli, site, tmp_path, request):
    (tmp_path / "e.yaml").write_text(
        "datasets: [f1]\nevaluation: test_set\ntime_limit: 1\nlearners:\n"
        + "".join(f"- {{use: puppet, act: {act}, label: {act}}}\n" for act in ("raise", "hang", "fit"))
    )
    assert cli("run", "e.yaml", "--out", "out", "--jobs", 1).status == 1
    results = pd.read_csv(tmp_path / "out/results.csv").groupby("learner").first()
    assert results["status"].to_dict() == {"fit": "ok", "hang": "timeout", "raise": "failed"}
    assert re.search(r"puppets\.py, line \d+: KeyError: 'no luck'", results.loc["raise", "cause"])
    assert "2 of 3 tasks gave no result" in (tmp_path / "out/report.html").read_text()

    (site / "mended").touch()
    request.getfixturevalue("in_process")
    cli("run", "e.yaml", "--out", "out")
    assert fits(site)[3:] == ["raise"]


def test_a_crash_costs_one_task(cli, site, tmp_path):
    (tmp_path / "e.yaml").write_text(
        "datasets: [f1]\nlearners: [{use: puppet, act: crash}, puppet]\nevaluation: test_set"
    )
    result = cli("run", "e.yaml", "--out", "out", "--jobs", 1)
    assert (result.status, "exited with status 7" in result.out) == (1, True)
    assert list(pd.read_csv(tmp_path / "out/results.csv")["status"]) == ["failed", "ok"]


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_run_goes_on_where_it_was(cli, site, tmp_path, stop, request):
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
    request.getfixturevalue("in_process")
    assert cli(*arguments).status == 0
    assert fits(site) == ["fit", "fit", "hang", "hang", "hang"]
    assert list(pd.read_csv(tmp_path / "out/results.csv")["status"]) == ["ok"] * 4


def test_compilation_does_not_count_against_the_time_limit(cli, tmp_path):
    (tmp_path / "slow.py").write_text(
        "import time\n"
        "from numba.core import event\n"
        "from sklearn.dummy import DummyClassifier\n"
        "class Compiling(DummyClassifier):\n"
        "    def fit(self, X, y):\n"
        "        with event.trigger_event('numba:compiler_lock'):\n"
        "            time.sleep(1.3)\n"
        "        return super().fit(X, y)\n"
    )
    (tmp_path / "e.yaml").write_text(
        "datasets: [f1]\nlearners: [slow:Compiling]\nevaluation: test_set\ntime_limit: 1"
    )
    assert cli("run", "e.yaml").status == 0


def test_workers_are_out_of_reach_of_ctrl_c_on_windows(monkeypatch):
    def refuse(command, **options):
        raise OSError(options["creationflags"])

    monkeypatch.setattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 512, raising=False)
    monkeypatch.setattr(subprocess, "Popen", refuse)
    with pytest.raises(OSError, match="512"):
        ProcessPool(cores=1).run(b"", None)
