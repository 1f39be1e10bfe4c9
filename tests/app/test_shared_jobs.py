import os
import threading
import time

import psutil
import pytest

from rulewright.runtime.threads import Threads
from rulewright_app.workers.shared_jobs import SharedJobs


@pytest.fixture(autouse=True)
def two_cores(monkeypatch):
    monkeypatch.setattr(Threads, "allowed", lambda n_jobs: n_jobs)


def wait_for(file):
    deadline = time.monotonic() + 60
    while not file.exists() and time.monotonic() < deadline:
        time.sleep(0.01)
    assert file.exists()


def test_a_fresh_worker_takes_jobs_and_those_that_it_loses_are_done_again(tmp_path, capfd, monkeypatch):
    parent = os.getpid()
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    monkeypatch.setattr(os, "set_in_the_parent", True, raising=False)

    def job(index):
        if os.getpid() != parent:
            print("noise")
            assert os.environ["OMP_NUM_THREADS"] == "1"
            if index == 1:
                raise ValueError
            if index == 2:
                return lambda: "no pickle holds this"
            if index == 3:
                (tmp_path / "dying").touch()
                os._exit(9)
        return index, hasattr(os, "set_in_the_parent")

    done = []
    with SharedJobs(5, 2) as jobs:
        jobs.begin(job)
        wait_for(tmp_path / "dying")
        results = jobs.results(lambda: done.append(1))
    assert results == [(0, False), (1, True), (2, True), (3, True), (4, True)]
    assert len(done) == 5
    assert capfd.readouterr() == ("", "")


def test_a_worker_that_hangs_is_given_up_at_the_deadline_and_ends_with_the_block(tmp_path):
    parent = os.getpid()

    def job(_):
        if os.getpid() != parent:
            (tmp_path / "draft").write_text(str(os.getpid()))
            (tmp_path / "draft").rename(tmp_path / "pid")
            time.sleep(600)
        return "here"

    with SharedJobs(1, 2) as jobs:
        jobs.begin(job)
        wait_for(tmp_path / "pid")
        assert jobs.results(lambda: None, time.monotonic()) == ["here"]
    assert not psutil.pid_exists(int((tmp_path / "pid").read_text()))


def test_a_job_without_a_pickle_is_done_here():
    lock = threading.Lock()
    with SharedJobs(3, 2) as jobs:
        jobs.begin(lambda index: (index, lock.locked()))
        assert jobs.results(lambda: None) == [(0, False), (1, False), (2, False)]
