"""How often a rule's 90% interval holds its true precision, and how far its stated precision is off.

Alone: python benchmarks/intervals.py TABLES_DIR rule_list --seed 1
"""

import argparse
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

import sets
import tables
from rulewright.components import build
from timing import Setup, table

LEARNERS = ["rule_list", "rule_set", "scorecard", "ripper", "covering"]
SIZES, NEW_ROWS, LEAST_NEW_ROWS = (300, 1000), 20_000, 100


def real(folder: Path, seed: int) -> Iterator[tuple[pd.DataFrame, np.ndarray]]:
    for name in tables.names(folder):
        for repeat in range(3):
            split = tables.load(folder, name, 10 * seed + repeat)
            yield pd.concat([split.X, split.X_test]), np.concatenate([split.y, split.y_test])


def generated(_: Path, seed: int) -> Iterator[tuple[pd.DataFrame, np.ndarray]]:
    rows = max(SIZES) + NEW_ROWS
    for own in range(100 * seed, 100 * seed + 8):
        rng = np.random.default_rng(own)
        X = pd.DataFrame(rng.random((rows, 10))).add_prefix("x")
        yield X, 1 * ((((X.x0 > 0.5) & (X.x1 > 0.3)) | (X.x2 > 0.85)) ^ (rng.random(rows) < 0.2)).to_numpy()
        for data in (sets.clusters(rows, 16, 2, own), sets.risks(rows, 12, 0.25, own)):
            yield data.X, data.labels


def checked_rules(learner: str, X: pd.DataFrame, y: np.ndarray, size: int) -> Iterator[dict[str, float]]:
    model, new = build("learner", learner).fit(X[:size], y[:size]), slice(size, size + NEW_ROWS)
    cells = model.model_.table(X[new], force=True)
    free = np.ones(len(cells), dtype=bool)
    for rule in model.rules_:
        rows = rule.covers(cells) & free
        if learner not in ("rule_set", "scorecard"):
            free &= ~rows
        if rows.sum() >= LEAST_NEW_ROWS:
            truth, (low, high) = np.mean(y[new][rows] == rule.label), rule.interval
            yield {
                "holds": low <= truth <= high,
                "width": high - low,
                "bias": rule.expected_precision - truth,
            }


def measure(folder: Path, learner: str, seed: int) -> dict[str, pd.Series]:
    return {
        source.__name__: pd.DataFrame(
            [
                own
                for X, y in source(folder, seed)
                for size in SIZES
                for own in checked_rules(learner, X, y, size)
            ]
        ).mean()
        for source in (real, generated)
    }


def on_samples(setup: Setup) -> str:
    rows = [
        [f"`{learner}`", data, f"{own.holds:.0%}", f"{100 * own.width:.1f}", f"{100 * own.bias:+.1f}"]
        for learner in LEARNERS
        for data, own in measure(setup.data_dir.parent / "tables", learner, 0).items()
    ]
    return (
        "Each learner is fitted on 300 and on 1,000 rows of the nine real tables and of noisy generated data. A rule's "
        f"true precision is counted on up to {NEW_ROWS:,} other rows, of which it must match {LEAST_NEW_ROWS}. Width "
        "and overstatement are means, in points.\n\n"
        + table(["Learner", "Data", "The 90% interval holds", "Width", "Overstated by"], rows)
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("learners", nargs="+")
    parser.add_argument("--seed", type=int, default=1, help="0 is for reporting")
    given = parser.parse_args()
    warnings.simplefilter("ignore")
    for name in given.learners:
        print(
            name,
            {data: own.round(3).to_dict() for data, own in measure(given.folder, name, given.seed).items()},
        )
