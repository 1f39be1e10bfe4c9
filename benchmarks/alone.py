"""A fit in a fresh process under a memory cap, which tells its peak memory."""

import json
import resource
import subprocess
import sys
import time
import warnings
from pathlib import Path
from typing import NamedTuple

from threadpoolctl import threadpool_limits

import sets
from rulewright import RulewrightError
from rulewright.components import build
from rulewright.data import Dataset

CAP_IN_GB = 4


class Alone(NamedTuple):
    """`megabytes` is the peak of the whole process, which also makes the data.

    `added` is the size of the data, and what the fit adds to the process.
    """

    seconds: float
    megabytes: float
    rules: int
    is_refused: bool
    added: float


def fit_alone(learner: str | dict[str, object], maker: str, *arguments: object, **settings: object) -> Alone:
    """On the data that the function `maker` of `sets` makes from the other arguments."""
    job = json.dumps([learner, maker, arguments, settings])
    return Alone(*json.loads(subprocess.check_output([sys.executable, __file__, job])))


def _fit_here(learner: str | dict[str, object], maker: str, arguments: list, settings: dict) -> Alone:
    data, small = getattr(sets, maker)(*arguments, **settings), sets.generated("f2", 500, 35)
    small = sets.mixed(500, 10, 20, settings["task"]) if "task" in settings else small

    def fit(rows: Dataset) -> int:
        roles = dict(rows.inputs)
        return build("learner", learner).fit(rows.table, rows.labels, **roles).size()[0]

    fit(small)  # loads the kernels
    earlier_peak, before = peak_megabytes(), peak_megabytes("VmRSS")
    Path("/proc/self/clear_refs").write_text("5")  # starts the peak anew
    start = time.process_time()
    try:
        rules = fit(data)
    except RulewrightError:
        rules = None
    taken, peak = time.process_time() - start, peak_megabytes()
    added = peak - before + data.table.values.nbytes / 1e6
    return Alone(taken, max(peak, earlier_peak), rules or 0, rules is None, added)


def peak_megabytes(field: str = "VmHWM") -> float:
    """Of this process. Unlike getrusage, it does not inherit the parent's peak."""
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    return int(status[field].split()[0]) * 1024 / 1e6


def cap_memory() -> None:
    resource.setrlimit(resource.RLIMIT_AS, (CAP_IN_GB << 30, CAP_IN_GB << 30))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    threadpool_limits(1)
    cap_memory()
    print(json.dumps(_fit_here(*json.loads(sys.argv[1]))))
