"""Random rules beside a 1,000-tree forest."""

from functools import partial

from sklearn.ensemble import RandomForestClassifier

import sets
from rulewright import RandomRulesClassifier
from scaling import peak_megabytes
from timing import Setup, seconds, table

FIXED = 50_000


def fit_seconds(model, name: str, rows: int, columns: int, repeats: int = 1) -> float:
    data = sets.generated(name, rows, columns)
    return seconds(partial(model.fit, data.table.values, data.labels), repeats)


def beside_forest(_: Setup) -> str:
    default, fixed = RandomRulesClassifier(), RandomRulesClassifier(n_rules=FIXED)
    fit_seconds(default, "f2", 10_000, 35)
    rows, fixed_seconds = [], {}
    for columns in (35, 1000):
        forest = fit_seconds(RandomForestClassifier(1000, random_state=0), "f2", 10_000, columns)
        ours = fit_seconds(default, "f2", 10_000, columns, repeats=2)
        fixed_seconds[columns] = fit_seconds(fixed, "f2", 10_000, columns)
        predicting = seconds(
            partial(fixed.predict, sets.generated("f2", 10_000, columns, seed=1).table.values)
        )
        rows.append(
            [
                f"10,000 x {columns:,}",
                f"{forest:.1f}",
                f"{ours:.2f} (**{forest / ours:.0f}** times faster)",
                f"{fixed_seconds[columns]:.2f} (**{forest / fixed_seconds[columns]:.1f}** times faster)",
                f"{predicting:.2f}",
                f"{fit_seconds(default, 'r1', 10_000, columns, repeats=2):.2f}",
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
        "The forest is scikit-learn's, with 1,000 trees; fixed mode has 50,000 rules. Targets: 20 times faster "
        "in default mode, 4 times in fixed mode, under 1 GB, and prediction quicker than the fit.\n\n"
        f"{table(header, rows)}\n\nIn fixed mode, 10 times the rows (from 1,000) take {growth:.1f} times as long, "
        f"and 29 times the attributes {fixed_seconds[1000] / fixed_seconds[35]:.1f} times."
    )
