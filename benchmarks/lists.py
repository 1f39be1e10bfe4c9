"""How honest and how steady the rule list is on the real tables. `quality` has the ten UCI sets.

Alone: python benchmarks/lists.py TABLES_DIR [SEED]
"""

import sys
import warnings
from pathlib import Path

import numpy as np

import tables
from quality import gap, held_out_rules
from rulewright import RuleListClassifier
from timing import Setup, table

SEEDS = range(5)


def honesty(folder: Path, seed: int) -> str:
    rows = {}
    for name in tables.names(folder):
        split = tables.load(folder, name, seed)
        model = RuleListClassifier().fit(split.X, split.y)
        rules = held_out_rules(model, split.X_test, split.y_test)
        of_risk = rules.assign(
            expected_precision=np.where(
                rules["label"] == 1, rules["expected_precision"], 1 - rules["expected_precision"]
            ),
            correct=np.where(rules["label"] == 1, rules["correct"], rules["covered"] - rules["correct"]),
        )
        apart = (rules["expected_precision"] * rules["covered"] - rules["correct"]).abs().sum()
        rows[name] = [gap(rules), gap(of_risk), 100 * apart / rules["covered"].sum()]
    rows["**mean**"] = np.mean(list(rows.values()), axis=0)
    return table(
        ["Table", "Precision", "Risk", "Rule by rule, without sign"],
        [
            [name, f"{precision:+.1f}", f"{risk:+.1f}", f"{apart:.1f}"]
            for name, (precision, risk, apart) in rows.items()
        ],
    )


def steadiness(folder: Path, name: str, seed: int) -> str:
    split = tables.load(folder, name, seed)
    lists = [RuleListClassifier(random_state=own).fit(split.X, split.y).rules_ for own in SEEDS]
    different = len({tuple(map(str, rules)) for rules in lists})
    found = "the same list" if different == 1 else f"{different} different lists"
    return f"On {name}, {len(SEEDS)} values of `random_state` give {found}."


def report(folder: Path, seed: int = 0) -> str:
    return "\n\n".join(
        [
            "Points by which the list overstates the held-out precision of its rules, and their risk, weighted by "
            "held-out coverage, without the default rule. The last column includes the test rows' own noise.",
            honesty(folder, seed),
            " ".join(steadiness(folder, name, seed) for name in ("telco", "hmeq")),
        ]
    )


def on_tables(setup: Setup) -> str:
    return report(setup.data_dir.parent / "tables")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print(report(Path(sys.argv[1]), *map(int, sys.argv[2:])))
