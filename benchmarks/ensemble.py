"""Random rules beside a forest. `python benchmarks/ensemble.py ROWS CLASSES` measures one fit with many classes."""

import json
import math
import subprocess
import sys
from functools import partial

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.naive_bayes import GaussianNB
from threadpoolctl import threadpool_limits

import sets
from alone import CAP_IN_GB, cap_memory, fit_alone, peak_megabytes
from rulewright import RandomRulesClassifier
from timing import Setup, seconds, table

FIXED = 50_000
TREES, TIMED_TREES = 1000, 25
SMALL_FORESTS, SMALL_FOREST = 20, 5
TEST_ROWS = 2500
MAX_FOREST_CELLS = 10_000_000


def fit_seconds(model, name: str, rows: int, columns: int, repeats: int = 1) -> float:
    data = sets.generated(name, rows, columns)
    return seconds(partial(model.fit, data.table.values, data.labels), repeats)


def beside_forest(_: Setup) -> str:
    default, fixed = RandomRulesClassifier(), RandomRulesClassifier(n_rules=FIXED)
    fit_seconds(default, "f2", 1000, 35)
    rows, fixed_seconds = [], {}
    for columns in (35, 1000):
        some_trees = RandomForestClassifier(TIMED_TREES, random_state=0)
        forest = fit_seconds(some_trees, "f2", 10_000, columns) * TREES / TIMED_TREES
        ours = fit_seconds(default, "f2", 10_000, columns, repeats=2)
        fixed_seconds[columns] = fit_seconds(fixed, "f2", 10_000, columns)
        predicting = seconds(
            partial(fixed.predict, sets.generated("f2", 10_000, columns, seed=1).table.values)
        )
        alone = fit_alone({"use": "random_rules", "n_rules": FIXED}, "generated", "f2", 10_000, columns)
        rows.append(
            [
                f"10,000 x {columns:,}",
                f"{forest:.0f}",
                f"{ours:.2f} (**{forest / ours:.0f}** times faster)",
                f"{fixed_seconds[columns]:.2f} (**{forest / fixed_seconds[columns]:.1f}** times faster)",
                f"{predicting:.2f}",
                f"{fit_seconds(default, 'r1', 10_000, columns):.2f}",
                f"{alone.megabytes:.0f}",
            ]
        )
    header = [
        "F2",
        "Forest, s",
        "Default, s",
        "Fixed, s",
        "Fixed predicts 10,000 rows, s",
        "Default on R1, s",
        "Fixed, peak MB",
    ]
    growth = fixed_seconds[35] / fit_seconds(fixed, "f2", 1000, 35)
    return (
        f"The forest is scikit-learn's, with {TREES:,} trees; its time is that of {TIMED_TREES} trees, scaled up. "
        f"Fixed mode has {FIXED:,} rules.\n\n{table(header, rows)}\n\n"
        f"In fixed mode, 10 times the rows (from 1,000) take {growth:.1f} times as long, "
        f"and 29 times the attributes {fixed_seconds[1000] / fixed_seconds[35]:.1f} times."
        f"\n\n{many_classes()}"
    )


def many_classes() -> str:
    runs = (subprocess.check_output([sys.executable, __file__, "5000", own]) for own in ("100", "1000"))
    rows = [json.loads(run) for run in runs]
    return (
        "Many classes of equal size on 5,000 x 10, from scikit-learn's `make_blobs` with a standard deviation "
        f"of 2. Accuracy is on {TEST_ROWS:,} new rows. The forest has "
        f"{SMALL_FORESTS * SMALL_FOREST} trees. The peak is that of the whole process, under a cap of "
        f"{CAP_IN_GB} GB. `python benchmarks/ensemble.py 50000 1000` measures another size.\n\n"
        + table(rows[0], [row.values() for row in rows])
    )


def on_clusters(rows: int, classes: int) -> dict[str, str]:
    data = sets.blobs(2 * rows, classes)
    order = np.argsort(data.labels, kind="stable")
    halves = data.take(order[::2]), data.take(order[1 :: 2 * math.ceil(rows / TEST_ROWS)])
    (X, y), (new_X, new_y) = ((half.table.values, half.labels) for half in halves)
    model = RandomRulesClassifier()
    fitting = seconds(partial(model.fit, X, y), 1)
    predicting = seconds(partial(model.predict_proba, X), 1)
    peak = peak_megabytes()
    return {
        "Classes": f"{classes:,}",
        "Random rules": f"**{model.score(new_X, new_y):.1%}**",
        "Naive Bayes": f"{GaussianNB().fit(X, y).score(new_X, new_y):.1%}",
        "Forest": f"{forest_accuracy(X, y, new_X, new_y):.1%}" if rows * classes <= MAX_FOREST_CELLS else "",
        "Rules": f"{model.size()[0]:,}",
        "Fit, s": f"{fitting:.0f}",
        f"Probabilities of {rows:,} rows, s": f"{predicting:.1f}",
        "Peak MB": f"{peak:.0f}",
    }


def forest_accuracy(X, y, new_X, new_y) -> float:
    """A few trees at a time, as each of their nodes holds a number for every class."""
    forests = (RandomForestClassifier(SMALL_FOREST, random_state=seed) for seed in range(SMALL_FORESTS))
    votes = sum(forest.fit(X, y).predict_proba(new_X) for forest in forests)
    return np.mean(votes.argmax(axis=1) == new_y)


if __name__ == "__main__":
    cap_memory()
    with threadpool_limits(1):
        print(json.dumps(on_clusters(*map(int, sys.argv[1:]))))
