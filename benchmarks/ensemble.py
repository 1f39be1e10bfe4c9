"""Random rules beside a forest. `python benchmarks/ensemble.py ROWS CLASSES` measures one fit with many classes."""

import json
import re
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.naive_bayes import GaussianNB

import sets
from rulewright import RandomRulesClassifier
from scaling import peak_megabytes
from timing import Setup, seconds, table

FIXED = 50_000
TREES, TIMED_TREES = 1000, 25
SMALL_FORESTS, SMALL_FOREST = 20, 5
TEST_ROWS = 3000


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
        rows.append(
            [
                f"10,000 x {columns:,}",
                f"{forest:.0f}",
                f"{ours:.2f} (**{forest / ours:.0f}** times faster)",
                f"{fixed_seconds[columns]:.2f} (**{forest / fixed_seconds[columns]:.1f}** times faster)",
                f"{predicting:.2f}",
                f"{fit_seconds(default, 'r1', 10_000, columns):.2f}",
                f"{peak_megabytes('random_rules', 10_000, columns, n_rules=FIXED):.0f}",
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
        "Many classes: 5,000 x 10, with a Gaussian cluster for each class, whose centre is uniform from -10 to 10 "
        f"and whose standard deviation is 2. Accuracy is on {TEST_ROWS:,} new rows. The forest has "
        f"{SMALL_FORESTS * SMALL_FOREST} trees. The peak is that of the whole process.\n\n"
        + table(rows[0], [row.values() for row in rows])
    )


def on_clusters(rows: int, classes: int) -> dict[str, str]:
    rng, labels = np.random.default_rng(0), np.arange(rows + TEST_ROWS) % classes
    points = rng.uniform(-10, 10, (classes, 10))[labels] + rng.normal(0, 2, (len(labels), 10))
    (X, new_X), (y, new_y) = np.split(points, [rows]), np.split(labels, [rows])
    model = RandomRulesClassifier()
    fitting = seconds(partial(model.fit, X, y), 1)
    predicting = seconds(partial(model.predict_proba, X), 1)
    peak = int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) * 1024 / 1e6
    # A few trees at a time, as each of their nodes holds a number for every class.
    forests = (RandomForestClassifier(SMALL_FOREST, random_state=seed) for seed in range(SMALL_FORESTS))
    votes = sum(forest.fit(X, y).predict_proba(new_X) for forest in forests)
    return {
        "Classes": f"{classes:,}",
        "Random rules": f"**{model.score(new_X, new_y):.1%}**",
        "Naive Bayes": f"{GaussianNB().fit(X, y).score(new_X, new_y):.1%}",
        "Forest": f"{np.mean(votes.argmax(axis=1) == new_y):.1%}",
        "Rules": f"{model.size()[0]:,}",
        "Fit, s": f"{fitting:.0f}",
        f"Probabilities of {rows:,} rows, s": f"{predicting:.1f}",
        "Peak MB": f"{peak:.0f}",
    }


if __name__ == "__main__":
    print(json.dumps(on_clusters(*map(int, sys.argv[1:]))))
