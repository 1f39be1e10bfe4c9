"""How often a rule's 90% interval holds its true precision or mean, and how far the stated figure is off.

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

REGRESSORS = ("scorecard_regressor", "rule_list_regressor")
#: How many samples of each table a learner is fitted on. One with few rules needs more, and a slow one gets fewer.
SAMPLES = {
    "rule_list": 4,
    "rule_set": 8,
    "scorecard": 4,
    "scorecard_regressor": 8,
    "rule_list_regressor": 8,
    "covering": 6,
    "weighted_covering": 12,
    "ripper": 12,
    "random_rules": 3,
}
SIZES = (300, 1000)
NEW_ROWS = 20_000
LEAST_NEW_ROWS = 100
ALL_ROWS = max(SIZES) + NEW_ROWS
#: Of an ensemble, about so many rules are counted, spread evenly from the first to the last.
MOST_RULES = 100

Samples = Iterator[tuple[pd.DataFrame, np.ndarray]]


def real(folder: Path, is_numeric: bool, seed: int) -> Samples:
    """Give each real table, shuffled."""
    for name in tables.names(folder, "regression" if is_numeric else "binary"):
        split = tables.load(folder, name, seed)
        yield pd.concat([split.X, split.X_test]), np.concatenate([split.y, split.y_test])


def generated(_: Path, is_numeric: bool, seed: int) -> Samples:
    """Give two sets of each kind: noisy boxes, and a slope or else clusters and a smooth risk."""
    for set_seed in (2 * seed, 2 * seed + 1):
        rng = np.random.default_rng(set_seed)
        X = pd.DataFrame(rng.random((ALL_ROWS, 10))).add_prefix("x")
        in_box = (((X.x0 > 0.5) & (X.x1 > 0.3)) | (X.x2 > 0.85)).to_numpy()
        if is_numeric:
            yield X, 1.5 * in_box + rng.normal(size=ALL_ROWS)
            yield X, np.exp(X.to_numpy()[:, :4] @ [1.2, 0.9, 0.6, 0.3]) * rng.gamma(3, size=ALL_ROWS)
        else:
            yield X, 1 * (in_box ^ (rng.random(ALL_ROWS) < 0.2))
            for data in (sets.clusters(ALL_ROWS, 16, 2, set_seed), sets.risks(ALL_ROWS, 12, 0.25, set_seed)):
                yield data.X, data.labels


def checked_rules(learner: str, X: pd.DataFrame, y: np.ndarray, size: int) -> Iterator[dict[str, float]]:
    """Fit on the first rows, and compare each rule with the next ones. Numbers are in standard deviations."""
    model = build("learner", learner).fit(X[:size], y[:size])
    cells = model.model_.table(X[size : size + NEW_ROWS], force=True)
    outcomes = y[size : size + NEW_ROWS]
    unit = outcomes.std() if learner in REGRESSORS else 1
    is_left = np.ones(len(cells), dtype=bool)
    for rule in model.rules_[:: len(model.rules_) // MOST_RULES + 1]:
        rows = rule.covers(cells) & is_left
        if model.model_.predictor.coverage.is_partition:
            is_left &= ~rows
        if rows.sum() >= LEAST_NEW_ROWS:
            truth = np.mean(outcomes[rows] if learner in REGRESSORS else outcomes[rows] == rule.label)
            low, high = rule.interval
            yield {
                "holds": low <= truth <= high,
                "width": (high - low) / unit,
                "overstatement": (rule.expected - truth) / unit,
                "error": abs(rule.expected - truth) / unit,
            }


def measure(folder: Path, learner: str, seed: int) -> dict[str, pd.DataFrame]:
    """Give, for the real and for the generated data, a row for each rule."""
    return {
        source.__name__: pd.DataFrame(
            figures
            for sample in range(SAMPLES[learner])
            for X, y in source(folder, learner in REGRESSORS, 100 * seed + sample)
            for size in SIZES
            for figures in checked_rules(learner, X, y, size)
        )
        for source in (real, generated)
    }


def summary(rules: pd.DataFrame) -> list[str]:
    """Give the cells of the table: the number of rules, and their means."""
    means = 100 * rules.mean()
    return [
        f"{len(rules):,}",
        f"{means.holds:.1f}%",
        f"{means.width:.1f}",
        f"{means.overstatement:+.1f}",
        f"{means.error:.1f}",
    ]


def on_samples(setup: Setup) -> str:
    rows = [
        [f"`{learner}`", data, *summary(rules)]
        for learner in SAMPLES
        for data, rules in measure(setup.data_dir.parent / "tables", learner, 0).items()
    ]
    return (
        "Each learner is fitted on samples of 300 and 1,000 rows of the nine real tables, or the four with a number, "
        f"and of noisy generated data. A rule's true precision or mean is counted on up to {NEW_ROWS:,} other rows, of "
        f"which it must match {LEAST_NEW_ROWS}. Width, overstatement and absolute error are means, in points; for the "
        "regressor, in hundredths of the target's standard deviation. The rules of one fit err together, so the share "
        "that holds moves by about two points between sets of samples. **Other samples of these same tables guided our "
        "constants.**\n\n"
        + table(
            ["Learner", "Data", "Rules", "The 90% interval holds", "Width", "Overstated by", "Error"], rows
        )
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("learners", nargs="+", choices=SAMPLES)
    parser.add_argument("--seed", type=int, default=1, help="0 is for reporting")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    for name in options.learners:
        for data, rules in measure(options.folder, name, options.seed).items():
            print(name, data, *summary(rules), flush=True)
