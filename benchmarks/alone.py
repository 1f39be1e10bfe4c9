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

CAP_IN_GB = 4


class Alone(NamedTuple):
    """`megabytes` is the peak of the whole process, which also makes the data."""

    seconds: float
    megabytes: float
    rules: int
    is_refused: bool


def fit_alone(learner: str | dict[str, object], maker: str, *arguments: object, **settings: object) -> Alone:
    """On the data that the function `maker` of `sets` makes from the other arguments."""
    job = json.dumps([learner, maker, arguments, settings])
    return Alone(*json.loads(subprocess.check_output([sys.executable, __file__, job])))


def _fit_here(learner: str | dict[str, object], maker: str, arguments: list, settings: dict) -> Alone:
    data, small = getattr(sets, maker)(*arguments, **settings), sets.generated("f2", 500, 35)
    build("learner", learner).fit(small.table.values, small.labels)  # loads the kernels
    model, start = build("learner", learner), time.process_time()
    try:
        rules = model.fit(data.table, data.labels).size()[0]
    except RulewrightError:
        rules = None
    return Alone(time.process_time() - start, peak_megabytes(), rules or 0, rules is None)


def peak_megabytes() -> float:
    """Of this process. Unlike getrusage, it does not inherit the parent's peak."""
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    return int(status["VmHWM"].split()[0]) * 1024 / 1e6


def cap_memory() -> None:
    resource.setrlimit(resource.RLIMIT_AS, (CAP_IN_GB << 30, CAP_IN_GB << 30))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    threadpool_limits(1)
    cap_memory()
    print(json.dumps(_fit_here(*json.loads(sys.argv[1]))))
