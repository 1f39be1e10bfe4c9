"""What the author of a study gets from the runner."""

import pytest

from rulewright_app import local_modules

STUDY = """
import numpy as np
from rulewright.errors import warn
from rulewright.experiment import Study, Task
from rulewright.report import Grid, Report, Text

def squares(count):
    warn(f"{count} squares" if count > 5 else "abcdef"[count])
    return np.arange(count) ** 2

def twice(run):
    return run.execute("Twice", [Task(("a",), squares, (1,))] * 2)

def shown(run):
    outcomes = run.execute("Squares", [Task(("up to", n), squares, (n,)) for n in range(7, -1, -1)])
    return Report("", (block for block in [Text(str(outcomes[4].value), in_terminal=True)]))

class Mine(Study):
    def check(self, seed):
        1 / (seed - 7)

    def run(self, run):
        return %s
"""


@pytest.fixture
def run_study(cli, tmp_path, in_process):
    def run(returned, seed=0):
        (tmp_path / "own.py").write_text(STUDY % returned)
        (tmp_path / "e.yaml").write_text(f"study: own:Mine\nseed: {seed}")
        return cli("run", "e.yaml", "--out", "out")

    yield run
    local_modules.serve({})


def test_a_task_gives_back_arrays_and_warnings_also_from_an_earlier_run(run_study, tmp_path):
    for _ in range(2):
        result = run_study("shown(run)")
        assert (result.status, "[0, 1, 4]" in result.out) == (0, True)
        assert "up to / 7, and 1 more task(s) alike: 7 squares" in result.err
        assert "2 more warning(s) are in the report" in result.err
        assert "up to / 0" in (tmp_path / "out/report.html").read_text()


@pytest.mark.parametrize(
    ("returned", "message"),
    [
        ("{}['x']", "own.py, line 23: KeyError: 'x'"),
        ("None", "must return a Report, not None"),
        ("Report('', ['hello'])", "a block must be a Heading"),
        ("Report('', [Grid('sizes', [[1]])])", "'sizes' needs a DataFrame"),
        ("Report('', [], {'a.json': {}})", "'a.json' must be given as text or a DataFrame"),
        ("Report('', [], {'../escaped.txt': ''})", "outside the folder"),
        ("Report('', [], {'run.json': ''})", "reserved"),
        ("twice(run)", "two tasks the same key"),
    ],
)
def test_a_fault_is_explained_and_nothing_is_written(run_study, tmp_path, returned, message):
    result = run_study(returned)
    assert (result.status, message in result.err) == (2, True), result.err
    assert not [*tmp_path.glob("escaped.txt"), *tmp_path.glob("out/report.html")]


def test_a_fault_in_the_check_has_its_line(run_study):
    assert "own.py, line 20: ZeroDivisionError" in run_study("None", seed=7).err
