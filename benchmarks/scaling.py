"""Big fits: time, memory, threads and prediction."""

import json
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

from sklearn.tree import DecisionTreeClassifier

import sets
from rulewright import RuleListClassifier
from rulewright.components import build
from timing import Fit, Setup, seconds, table

SIZES = [(100_000, 35), (1_000_000, 35), (10_000, 1000)]
WARM_UP = (2000, 35)
LEARNERS = {
    "rule list": ("rule_list", {}),
    "random rules": ("random_rules", {}),
    "covering, 255 bins": ("covering", {"max_bins": 255}),
    "RIPPER": ("ripper", {}),
}
wall_seconds = partial(seconds, clock=time.perf_counter)


def peak_megabytes(learner: str, rows: int, columns: int, classes: int = 2, **settings: object) -> float:
    """Of a fresh process that makes F2 and fits it."""
    arguments = json.dumps([{"use": learner, **settings}, rows, columns, classes])
    return float(subprocess.check_output([sys.executable, __file__, arguments]))


def big_fits(_: Setup) -> str:
    data = {size: sets.generated("f2", *size) for size in [WARM_UP, *SIZES]}
    test = sets.generated("f2", 20_000, 35, seed=1)

    def fit(learner: str, size: tuple[int, int], **settings: object) -> Fit:
        model = build("learner", {"use": learner, **settings})
        taken = seconds(partial(model.fit, data[size].table.values, data[size].labels), 1)
        accuracy = model.score(test.table.values, test.labels) if size[1] == 35 else None
        return Fit(taken, accuracy, model.size()[0])

    def cell(result: Fit) -> str:
        accuracy = "" if result.accuracy is None else f", {result.accuracy:.1%}"
        return f"{result.seconds:.1f} ({result.rules:,}{accuracy})"

    times, resources = [], []
    for name, (learner, settings) in LEARNERS.items():
        fit(learner, WARM_UP, **settings)
        fits = [fit(learner, size, **settings) for size in SIZES]
        times.append([name, *map(cell, fits), f"**{fits[1].seconds / fits[0].seconds:.1f}**"])
    for learner in ("rule_list", "random_rules"):
        one, two = (wall_seconds(partial(fit, learner, SIZES[0], n_jobs=n_jobs), 1) for n_jobs in (1, 2))
        memory = peak_megabytes(learner, *SIZES[1]) * 1e6 / data[SIZES[1]].table.values.nbytes
        resources.append([learner, f"{memory:.1f}", f"{one / two:.2f}"])

    train, X = data[SIZES[0]], data[SIZES[1]].table.values
    models = [
        model.fit(train.table.values, train.labels)
        for model in (RuleListClassifier(), DecisionTreeClassifier())
    ]
    ours, theirs = (seconds(partial(model.predict, X), 5) for model in models)
    return "\n\n".join(
        [
            "F2, one fit each: seconds, and in brackets the rules and the accuracy on 20,000 new rows. Covering "
            "uses every row; the others search on samples of large data.",
            table(
                ["Learner", *(f"{rows:,} x {columns:,}" for rows, columns in SIZES), "Ten times the rows"],
                times,
            ),
            table(
                [
                    "Learner",
                    "Whole process at a million rows, over the data",
                    "Speed-up of two threads at 100,000 rows, on the clock",
                ],
                resources,
            ),
            f"A list of {len(models[0].rules_)} rules predicts a million rows in {ours:.3f} s, and scikit-learn's "
            f"decision tree in {theirs:.3f} s: **{theirs / ours:.1f}** times faster. "
            "Both were fitted on 100,000 rows.",
        ]
    )


if __name__ == "__main__":
    spec, *size, classes = json.loads(sys.argv[1])
    dataset = sets.generated("f2", *size, classes=classes)
    build("learner", spec).fit(dataset.table.values, dataset.labels)
    # Unlike getrusage, this does not inherit the parent's peak.
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    print(int(status["VmHWM"].split()[0]) * 1024 / 1e6)
