"""A real scheduler and two worker processes, on loopback."""

import json
import subprocess
import sys
import time
from contextlib import ExitStack

import pandas as pd
import psutil
import pytest

from support import COMMAND, environment, loans, results_without_times, write_plugin

PLUGIN = """
@hookimpl
def rulewright_heuristics():
    return {"strangers": lambda p, n, P, N: p - 2 * n}
"""
EXPERIMENT = """
datasets: [{use: file, path: loans.csv}, {use: f2, examples: 200, attributes: 6}]
learners:
  - {use: covering, heuristic: strangers}
  - {use: ripper, heuristic: "mine:gain"}
  - {use: random_rules, n_rules: 200}
evaluation: {folds: 4}
"""


@pytest.fixture
def cluster(tmp_path):
    """The scheduler's address, and a function that starts a worker with this version of the plugin."""
    distributed = pytest.importorskip("distributed")
    with ExitStack() as stack:

        def start(folder, *arguments):
            folder.mkdir(exist_ok=True)
            command = [sys.executable, "-m", "dask", *arguments, "--host", "127.0.0.1", "--no-dashboard"]
            command += ["--dashboard-address", "127.0.0.1:0"]
            process = subprocess.Popen(
                command, cwd=folder, env=environment(folder), stderr=subprocess.DEVNULL
            )
            stack.enter_context(process)
            stack.callback(process.kill)
            return process

        def add_worker(name, version):
            if version:
                write_plugin(tmp_path / name, "stranger", PLUGIN, version)
            return start(tmp_path / name, "worker", address, "--name", name, "--nthreads", "1", "--no-nanny")

        file = tmp_path / "scheduler.json"
        start(tmp_path / "scheduler", "scheduler", "--port", "0", "--scheduler-file", file)
        client = stack.enter_context(
            distributed.Client(scheduler_file=file, timeout=60, set_as_default=False)
        )
        address = json.loads(file.read_text())["address"]
        yield address, add_worker, client


def test_a_cluster_gives_the_results_of_one_job_and_of_two(
    cli, cluster, install_plugin, tmp_path, undrawn, request
):
    address, add_worker, client = cluster
    site = install_plugin("stranger", PLUGIN)
    X, y = loans()
    X.assign(outcome=y).to_csv(tmp_path / "loans.csv", index=False)
    (tmp_path / "e.yaml").write_text(EXPERIMENT)
    (tmp_path / "mine.py").write_text(
        "def gain(p, n, P, N):\n    import costs\n    return p - costs.ERROR * n"
    )
    (tmp_path / "costs.py").write_text("ERROR = 3")
    workers = [add_worker(name, "1.0") for name in ("first", "second")]
    assert cli("run", "e.yaml", "--out", "jobs2", "--jobs", 2).status == 0
    request.getfixturevalue("in_process")  # the other two runs have real workers
    assert cli("run", "e.yaml", "--out", "jobs1", "--jobs", 1).status == 0
    client.wait_for_workers(2, timeout=60)

    command = [*COMMAND, "run", "e.yaml", "--out", "dask", "--scheduler", address]
    with subprocess.Popen(command, env=environment(site), stdout=subprocess.DEVNULL) as run:
        while not psutil.Process(workers[0].pid).children():
            assert run.poll() is None
            time.sleep(0.05)
        for file in ("loans.csv", "mine.py", "costs.py"):  # workers need no shared disk
            (tmp_path / file).unlink()
        workers[0].kill()
        assert run.wait(120) == 0
    for other in ("jobs2", "dask"):
        pd.testing.assert_frame_equal(
            results_without_times(tmp_path / other), results_without_times(tmp_path / "jobs1")
        )


def test_unfit_workers_are_named_before_work_starts(cli, cluster, install_plugin, tmp_path):
    address, add_worker, client = cluster
    install_plugin("stranger", PLUGIN)
    add_worker("bare", None)
    add_worker("dated", "0.9")
    client.wait_for_workers(2, timeout=60)
    (tmp_path / "e.yaml").write_text("datasets: [iris]\nlearners: [{use: covering, heuristic: strangers}]")
    result = cli("run", "e.yaml", "--out", "out", "--scheduler", address)
    assert result.status == 2
    assert "(bare) lacks stranger 1.0" in result.err
    assert "(dated) has stranger 0.9, not 1.0" in result.err
    assert not (tmp_path / "out/tasks").exists()
