"""Tables of awkward shapes, and time limits."""

from alone import CAP_IN_GB, fit_alone
from timing import Setup, table

#: Each makes a table from a number of rows, and of columns or classes.
KINDS = {
    "numbers": "{:,} x {:,} numbers",
    "categories": "{:,} x {:,} categories",
    "blobs": "{:,} x 10, {:,} classes",
}
CASES = [
    ("rule_list", "numbers", [(100, 3000), (101, 3000), (1000, 3000), (100, 30_000)]),
    ("rule_list", "categories", [(100, 2500), (1000, 2500), (100, 25_000)]),
    ("rule_list", "blobs", [(5000, 100), (50_000, 100), (20_000, 1000), (200_000, 200_000)]),
]
LIMITED = ["rule_list", "scorecard", "random_rules", "ripper", "covering", "weighted_covering"]
LIMIT, PATIENCE = 2, 45


def awkward_shapes(_: Setup) -> str:
    rows = []
    for learner, kind, sizes in CASES:
        for size in sizes:
            fit = fit_alone({"use": learner, "time_limit": PATIENCE}, kind, *size)
            rules = "refused" if fit.is_refused else f"{fit.rules:,}"
            rows.append(
                [
                    f"`{learner}`",
                    KINDS[kind].format(*size),
                    f"{fit.seconds:.1f}" + " (stopped)" * (fit.seconds > PATIENCE),
                    f"{fit.megabytes:,.0f}",
                    rules,
                ]
            )
    limited = (
        f"`{learner}` {fit_alone({'use': learner, 'time_limit': LIMIT}, 'blobs', 200_000, 100).seconds:.1f}"
        for learner in LIMITED
    )
    return (
        f"Each fit runs in a fresh process that may have {CAP_IN_GB} GB, with `time_limit={PATIENCE}`. In the wide "
        "tables the class depends on two columns, and the other columns of categories have 20. "
        "The many classes are Gaussian clusters.\n\n"
        f"{table(['Learner', 'Table', 's', 'Peak MB', 'Rules'], rows)}\n\n"
        f"With `time_limit={LIMIT}` on 200,000 rows of 100 classes, the fits take these seconds: {', '.join(limited)}."
    )
