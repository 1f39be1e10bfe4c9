import os
import sys
import time

import pytest

from rulewright.runtime.threads import Threads
from rulewright_app.forking import SharedJobs

with_copies = pytest.mark.skipif(
    sys.platform != "linux" or Threads.allowed(2) < 2, reason="needs two cores and fork"
)


def wait_for(file):
    deadline = time.monotonic() + 30
    while not file.exists() and time.monotonic() < deadline:
        time.sleep(0.01)


@pytest.mark.parametrize("platform", [sys.platform, "win32"])
@pytest.mark.parametrize("n_jobs", [1, 2, -1])
def test_each_result_comes_once_and_in_order(monkeypatch, platform, n_jobs):
    Threads.allowed(n_jobs)
    monkeypatch.setattr("rulewright_app.forking.sys", type("System", (), {"platform": platform}))
    done = []
    with SharedJobs(lambda index: index**2, 7, n_jobs) as jobs:
        assert jobs.results(lambda: done.append(1)) == [index**2 for index in range(7)]
    assert len(done) == 7


@with_copies
def test_a_copy_works_while_this_process_does_something_else(tmp_path):
    def job(_):
        (tmp_path / "begun").touch()
        return os.getpid()

    with SharedJobs(job, 1, 2) as jobs:
        wait_for(tmp_path / "begun")
        assert jobs.results(lambda: None) != [os.getpid()]


@with_copies
@pytest.mark.parametrize(
    "mishap", [lambda: os._exit(9), lambda: 1 / 0, lambda: lambda: "no pickle holds this"]
)
def test_a_job_that_is_lost_in_a_copy_is_done_again(tmp_path, capfd, mishap):
    parent = os.getpid()

    def job(index):
        (tmp_path / "begun").touch()
        return index if os.getpid() == parent else mishap()

    with SharedJobs(job, 3, 2) as jobs:
        wait_for(tmp_path / "begun")
        assert jobs.results(lambda: None) == [0, 1, 2]
    assert capfd.readouterr().err == ""


@with_copies
def test_copies_end_with_the_block(tmp_path):
    def job(_):
        (tmp_path / "draft").write_text(str(os.getpid()))
        (tmp_path / "draft").rename(tmp_path / "pid")
        time.sleep(60)

    with SharedJobs(job, 1, 2):
        wait_for(tmp_path / "pid")
    with pytest.raises(ProcessLookupError):
        os.kill(int((tmp_path / "pid").read_text()), 0)
