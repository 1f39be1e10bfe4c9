"""Big fits: time, memory, threads and prediction."""

import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.tree import DecisionTreeClassifier

import sets
import tables
from alone import fit_alone
from rulewright import RuleListClassifier, ScorecardRegressor, load_model
from rulewright.components import build
from rulewright.data import Dataset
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


def million_rows(_: Setup) -> str:
    data = sets.generated("f2", *SIZES[1])
    theirs, rows = tables.lightgbm_seconds(data.table.values, data.labels), []
    for learner in ("rule_list", "scorecard", "scorecard_regressor", "rule_set", "random_rules"):
        settings = {"min_precision": 0.85} if learner == "rule_set" else {}  # half of all rows are positive
        fit = fit_alone({"use": learner, **settings}, "generated", "f2", *SIZES[1])
        memory = fit.megabytes * 1e6 / data.table.values.nbytes
        rows.append(
            [f"`{learner}`", f"{fit.seconds:.1f}", f"**{fit.seconds / theirs:.2f}**", f"{memory:.1f}"]
        )
    return (
        f"F2 at 1,000,000 x 35, which takes LightGBM {theirs:.1f} s. Memory is the peak of a fresh process that "
        "makes the data and fits it. The rule set has a floor of 85%.\n\n"
        + table(["Learner", "Seconds", "Over LightGBM", "Memory over the data"], rows)
        + f"\n\nAn audit of 200 rules on these rows takes **{_audit_seconds(data) / theirs:.2f}** of LightGBM's time. "
        f"A tariff for counts made from them takes **{_tariff_over_lightgbm(data):.2f}** of that of its Poisson model."
    )


def _audit_seconds(data: Dataset) -> float:
    X, rng = data.X, np.random.default_rng(0)
    bounds = X[:10_000].quantile(0.7)
    rules = (
        " AND ".join(f"{name} > {bounds[name]}" for name in rng.choice(X.columns, 3, False))
        for _ in range(200)
    )
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "rules.txt").write_text("\n".join(rules))
        return seconds(partial(load_model(Path(folder, "rules.txt")).audit, X, data.labels), 1)


def _tariff_over_lightgbm(data: Dataset) -> float:
    import lightgbm

    X, rng = data.table.values, np.random.default_rng(0)
    years = rng.uniform(0.1, 2, len(X))
    counts = rng.poisson(years * (0.1 + 0.2 * data.labels))
    ours, peer = (
        ScorecardRegressor(loss="poisson"),
        lightgbm.LGBMRegressor(objective="poisson", n_jobs=1, verbose=-1),
    )
    ours.fit(X[:2000], counts[:2000])  # loads the kernels
    taken = seconds(partial(ours.fit, X, counts, exposure=years), 1)
    return taken / seconds(partial(peer.fit, X, counts / years, sample_weight=years), 1)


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

    times, speed_ups = [], []
    for name, (learner, settings) in LEARNERS.items():
        fit(learner, WARM_UP, **settings)
        fits = [fit(learner, size, **settings) for size in SIZES]
        times.append([name, *map(cell, fits), f"**{fits[1].seconds / fits[0].seconds:.1f}**"])
    for learner in ("rule_list", "random_rules"):
        one, two = (wall_seconds(partial(fit, learner, SIZES[0], n_jobs=n_jobs), 3) for n_jobs in (1, 2))
        speed_ups.append(f"`{learner}` {one / two:.1f}")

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
            f"At 100,000 rows, two threads are so many times as fast as one, on the clock: {', '.join(speed_ups)}.",
            f"A list of {len(models[0].rules_)} rules predicts a million rows in {ours:.3f} s, and scikit-learn's "
            f"decision tree in {theirs:.3f} s: **{theirs / ours:.1f}** times faster. "
            "Both were fitted on 100,000 rows.",
        ]
    )
