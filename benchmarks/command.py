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


def _wall_seconds(core_sets: list[list[int]], *arguments: object) -> float:
    """Of one command on each set of cores, all at once."""
    cores, command = (
        sorted(os.sched_getaffinity(0)),
        [sys.executable, "-m", "rulewright", "fit", *map(str, arguments)],
    )

    def run() -> None:
        pins = [partial(os.sched_setaffinity, 0, [cores[place] for place in own]) for own in core_sets]
        processes = [subprocess.Popen(command, stdout=subprocess.DEVNULL, preexec_fn=pin) for pin in pins]
        if {process.wait() for process in processes} != {0}:
            raise RuntimeError(f"{command} failed")

    return seconds(run, 2, time.perf_counter)


def on_two_cores(setup: Setup) -> str:
    with tempfile.TemporaryDirectory() as folder:
        large, tiny = Path(folder, "large.csv"), Path(folder, "tiny.csv")
        for file, size in ((large, LARGE), (tiny, (30, 5))):
            data = sets.generated("f2", *size)
            data.X.assign(outcome=data.y).to_csv(file, index=False, float_format="%.2f")
        start = _wall_seconds([[0]], tiny, "--folds", 0)
        tables = {
            "adult": setup.data_dir.parent / "tables/adult.csv.gz",
            "F2, {:,} x {}".format(*LARGE): large,
        }
        rows = []
        for name, file in tables.items():
            for learner in ("rule_list", "scorecard"):
                one, two, apart = (
                    _wall_seconds(cores, file, "--learner", learner)
                    for cores in ([[0]], [[0, 1]], [[0], [1]])
                )
                ratios = (
                    f"**{one / two:.2f}**",
                    f"{(one - start) / (two - start):.2f}",
                    f"{2 * one / apart:.2f}",
                )
                rows.append([name, f"`{learner}`", f"{one:.1f}", f"{two:.1f}", *ratios])
    return (
        "`rulewright fit` on a CSV file, with its five folds, in seconds on the clock. A fit of 30 rows takes "
        f"{start:.1f} s, mostly to import scikit-learn and numba, and a second core does not shorten that start. "
        "At most is what the machine gains when it runs two separate commands, one on each core.\n\n"
        + table(
            ["Table", "Learner", "One core", "Two cores", "Times faster", "After the start", "At most"], rows
        )
    )
