"""How time and memory grow with ten times the rows, columns or categories."""

from alone import fit_alone
from timing import Setup, table

LEARNERS = {
    "rule_list": "classes",
    "rule_set": "classes",
    "scorecard": "classes",
    "scorecard_regressor": "number",
    "scorecard_survival": "time",
    "random_rules": "classes",
    "covering": "classes",
    "weighted_covering": "classes",
    "ripper": "classes",
}
BASE = {"rows": 20_000, "columns": 20, "categories": 200}


def growth(_: Setup) -> str:
    rows, remarks = [], []
    for learner, task in LEARNERS.items():
        base = fit_alone(learner, "mixed", **BASE, task=task)
        larger = [fit_alone(learner, "mixed", **BASE | {key: 10 * BASE[key]}, task=task) for key in BASE]
        ratios = (f"**{own.seconds / base.seconds:.1f}**, {own.added / base.added:.1f}" for own in larger)
        rows.append([f"`{learner}`", f"{base.seconds:.2f}", f"{base.added:.0f}", *ratios])
        remarks += [
            f" With more {key}, `{learner}` learns {own.rules:,} rules in place of {base.rules:,}."
            for key, own in zip(BASE, larger, strict=True)
            if own.seconds > 12 * base.seconds
        ]
    return (
        "A generated table of {rows:,} rows and {columns} columns, of which one has {categories} categories, with a "
        "noisy outcome of five columns. With ten times as many of each, the time (in bold) and the memory grow by "
        "these factors. Memory is the data and all that the fit adds.".format(**BASE)
        + "".join(remarks)
        + "\n\n"
        + table(["Learner", "s", "MB", "Rows", "Columns", "Categories"], rows)
    )
