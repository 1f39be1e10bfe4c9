"""A whole `rulewright fit` with its five folds, on one core and on two."""

import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import sets
from timing import Setup, seconds, table

LARGE = 300_000, 50


def _wall_seconds(cores: int, *arguments: object) -> float:
    pin = partial(os.sched_setaffinity, 0, sorted(os.sched_getaffinity(0))[:cores])
    command = [sys.executable, "-m", "rulewright", "fit", *map(str, arguments)]
    run = partial(subprocess.run, command, capture_output=True, check=True, preexec_fn=pin)
    return seconds(run, 2, time.perf_counter)


def on_two_cores(setup: Setup) -> str:
    with tempfile.TemporaryDirectory() as folder:
        large, tiny = Path(folder, "large.csv"), Path(folder, "tiny.csv")
        for file, size in ((large, LARGE), (tiny, (30, 5))):
            data = sets.generated("f2", *size)
            data.X.assign(outcome=data.y).to_csv(file, index=False, float_format="%.2f")
        start = _wall_seconds(1, tiny, "--folds", 0)
        tables = {
            "adult": setup.data_dir.parent / "tables/adult.csv.gz",
            "F2, {:,} x {}".format(*LARGE): large,
        }
        rows = []
        for name, file in tables.items():
            for learner in ("rule_list", "scorecard"):
                one, two = (_wall_seconds(cores, file, "--learner", learner) for cores in (1, 2))
                ratios = f"**{one / two:.2f}**", f"{(one - start) / (two - start):.2f}"
                rows.append([name, f"`{learner}`", f"{one:.1f}", f"{two:.1f}", *ratios])
    return (
        "`rulewright fit` on a CSV file, with its five folds, in seconds on the clock. A fit of 30 rows takes "
        f"{start:.1f} s, mostly to import scikit-learn and numba, and a second core does not shorten that start.\n\n"
        + table(["Table", "Learner", "One core", "Two cores", "Times faster", "After the start"], rows)
    )
