"""Random rules beside a 1,000-tree forest."""

from functools import partial

from sklearn.ensemble import RandomForestClassifier

import sets
from rulewright import RandomRulesClassifier
from scaling import peak_megabytes
from timing import Setup, seconds, table

FIXED = 50_000
TREES, TIMED_TREES = 1000, 25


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
    many_classes = peak_megabytes("random_rules", 5000, 10, classes=100)
    return (
        f"The forest is scikit-learn's, with {TREES:,} trees; its time is that of {TIMED_TREES} trees, scaled up. "
        f"Fixed mode has {FIXED:,} rules.\n\n{table(header, rows)}\n\n"
        f"In fixed mode, 10 times the rows (from 1,000) take {growth:.1f} times as long, "
        f"and 29 times the attributes {fixed_seconds[1000] / fixed_seconds[35]:.1f} times. "
        f"With 100 classes on 5,000 x 10, the whole process peaks at {many_classes:.0f} MB."
    )
