"""Big fits: time, memory, threads and prediction."""

import json
import subprocess
import sys
import time
from collections.abc import Iterable
from functools import partial
from pathlib import Path

from sklearn.tree import DecisionTreeClassifier

import sets
from rulewright import RuleListClassifier
from rulewright.components import build
from timing import Setup, seconds, table

SIZES = [(100_000, 35), (1_000_000, 35), (10_000, 1000)]
wall_seconds = partial(seconds, clock=time.perf_counter)


def peak_megabytes(learner: str, rows: int, columns: int, **settings: object) -> float:
    """Of a fresh process that makes the data and fits it."""
    arguments = json.dumps([{"use": learner, **settings}, rows, columns])
    return float(subprocess.check_output([sys.executable, __file__, arguments]))


def big_fits(_: Setup) -> str:
    data = {size: sets.generated("f2", *size) for size in SIZES}

    def fit(learner: str, size: tuple[int, int], **settings: object) -> tuple[float, int]:
        model = build("learner", {"use": learner, **settings})
        taken = wall_seconds(partial(model.fit, data[size].table.values, data[size].labels), 1)
        return taken, model.size()[0]

    def cells(fits: Iterable[tuple[float, int]]) -> list[str]:
        return [f"{taken:.1f} ({rules:,})" for taken, rules in fits]

    def on_one_and_two_threads(learner: str, size: tuple[int, int]) -> list[tuple[float, int]]:
        """In turns, so that a busy spell of the machine hits both."""
        rounds = [[fit(learner, size, n_jobs=n_jobs) for n_jobs in (1, 2)] for _ in range(5)]
        return [min(fits) for fits in zip(*rounds, strict=True)]

    times, targets = [], []
    for learner in ("rule_list", "random_rules"):
        single, double = zip(*(on_one_and_two_threads(learner, size) for size in SIZES), strict=True)
        times.append([learner, *cells(single)])
        memory = peak_megabytes(learner, *SIZES[1]) * 1e6 / data[SIZES[1]].table.values.nbytes
        gains = ", ".join(f"{one[0] / two[0]:.2f}" for one, two in zip(single, double, strict=True))
        targets.append([learner, f"{single[1][0] / single[0][0]:.1f}", f"{memory:.1f}", gains])
    for learner in ("covering", "ripper"):
        for max_bins in (None, 255):
            fits = [fit(learner, size, max_bins=max_bins) for size in SIZES]
            times.append([f"{learner}, {'255 bins' if max_bins else 'exact'}", *cells(fits)])

    train, X = data[SIZES[0]], data[SIZES[1]].table.values
    models = [
        model.fit(train.table.values, train.labels)
        for model in (RuleListClassifier(), DecisionTreeClassifier())
    ]
    ours, theirs = (seconds(partial(model.predict, X), 5) for model in models)
    return "\n\n".join(
        [
            "F2 with one thread: seconds on the clock, and in brackets the rules. The rule list and random rules "
            "search on samples of large data; covering and RIPPER use every row.",
            table(["Learner", *(f"{rows:,} x {columns:,}" for rows, columns in SIZES)], times),
            table(
                [
                    "Learner",
                    "Time for ten times the rows (target: 12)",
                    "Whole process at a million rows, over the data (target: 4)",
                    "Speed-up of two threads at the three sizes (target: 1.5)",
                ],
                targets,
            ),
            f"A list of {len(models[0].rules_)} rules predicts a million rows in {ours:.3f} s, and scikit-learn's "
            f"decision tree in {theirs:.3f} s: **{theirs / ours:.1f}** times faster (target: 1). "
            "Both were fitted on 100,000 rows.",
        ]
    )


if __name__ == "__main__":
    spec, *size = json.loads(sys.argv[1])
    dataset = sets.generated("f2", *size)
    build("learner", spec).fit(dataset.table.values, dataset.labels)
    # Unlike getrusage, this does not inherit the parent's peak.
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    print(int(status["VmHWM"].split()[0]) * 1024 / 1e6)
