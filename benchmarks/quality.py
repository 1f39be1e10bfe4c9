"""Accuracy, size and honesty on the paper's ten test sets."""

import time

import numpy as np
import pandas as pd

import sets
from rulewright import (
    CoveringClassifier,
    RandomRulesClassifier,
    RipperClassifier,
    RuleListClassifier,
    ScorecardClassifier,
)
from rulewright.estimator import ListClassifier
from rulewright_engine.reporting.figures import new_figure
from rulewright_engine.rows.splits import stratified_folds
from rulewright_learners import WeightedCoveringClassifier
from timing import Setup, table

LEARNERS = {
    "rule list": RuleListClassifier(),
    "rule list, rule_cost=2": RuleListClassifier(2),
    "rule list, rule_cost=4": RuleListClassifier(4),
    "scorecard": ScorecardClassifier(),
    "RIPPER": RipperClassifier(),
    "RIPPER, prune=False": RipperClassifier(prune=False),
    "covering": CoveringClassifier(),
    "weighted covering": WeightedCoveringClassifier(),
    "random rules": RandomRulesClassifier(),
}
OTHER_SEEDS = range(1, 4)
WITH_EVIDENCE = ["rule list", "RIPPER", "covering"]
# Ensembles would squeeze the others into a corner, and the last three would crowd the labels.
NOT_DRAWN = ["random rules", "RandomForest500", "LightGBM", "mlrl-boomer"]
NOT_DRAWN += ["RIPPER, prune=False", "weighted covering", "mlrl-seco"]


def held_out_rules(model: ListClassifier, X, y) -> pd.DataFrame:
    """The rules, without the default, with their held-out counts."""
    rules = model.to_frame().iloc[:-1]
    decided, right = model.apply(X), model.predict(X) == y.to_numpy()
    covered, correct = (np.bincount(decided + 1, weights, len(rules) + 1)[1:] for weights in (None, right))
    return rules.assign(covered=covered, correct=correct)


def cross_validate(setup: Setup) -> tuple[pd.DataFrame, pd.DataFrame]:
    fits, rules = [], []
    for data in sets.uci("test10", setup.data_dir):
        for rows in stratified_folds(data.labels, 10, seed=0):
            train, test = (data.take(part) for part in rows)
            for name, model in LEARNERS.items():
                start = time.process_time()
                model.fit(train.table, train.y)
                taken = time.process_time() - start
                fits.append((data.name, name, model.score(test.table, test.y), *model.size(), taken))
                if name in WITH_EVIDENCE:
                    rules.append(
                        held_out_rules(model, test.table, test.y).assign(dataset=data.name, learner=name)
                    )
    fits = pd.DataFrame(fits, columns=["dataset", "learner", "accuracy", "rules", "conditions", "seconds"])
    by_set = fits.groupby(["dataset", "learner"], sort=False)
    return by_set.mean().assign(seconds=by_set["seconds"].median()).reset_index(), pd.concat(rules)


def gap(rules: pd.DataFrame, estimate: str = "expected_precision") -> float:
    return 100 * (rules[estimate] @ rules["covered"] - rules["correct"].sum()) / rules["covered"].sum()


def draw(means: pd.DataFrame, setup: Setup) -> None:
    figure = new_figure(7.5, 4.2)
    axes = figure.subplots()
    lists = means.drop(NOT_DRAWN)
    ours = lists[lists.index.str.startswith("rule list")]
    axes.plot(ours["rules"], ours["accuracy"], color="C0", linewidth=1)
    for name, row in lists.iterrows():
        axes.plot(row["rules"], row["accuracy"], "o", color="C0" if name in LEARNERS else "grey")
        left = name in ("rule list, rule_cost=2", "rule list, rule_cost=4")
        place = {
            "xytext": (-6 if left else 6, 2),
            "textcoords": "offset points",
            "ha": "right" if left else "left",
        }
        axes.annotate(name.removeprefix("rule list, "), (row["rules"], row["accuracy"]), fontsize=8, **place)
    axes.set(
        xscale="log",
        xlim=(2, 230),
        xlabel="rules",
        ylabel="accuracy in %",
        title="Ten UCI sets; ours in blue",
    )
    axes.set_xticks([3, 10, 30, 100], ["3", "10", "30", "100"])
    (setup.docs / "images").mkdir(exist_ok=True)
    figure.savefig(setup.docs / "images/accuracy-and-size.png", dpi=110, metadata={"Software": None})


def over_seeds(setup: Setup) -> str:
    splits = [
        [data.take(part) for part in rows]
        for data in sets.uci("test10", setup.data_dir)
        for rows in stratified_folds(data.labels, 10, seed=0)
    ]
    means = [
        100
        * np.mean(
            [RuleListClassifier(random_state=seed).fit(a.table, a.y).score(b.table, b.y) for a, b in splits]
        )
        for seed in OTHER_SEEDS
    ]
    listed = ", ".join(f"{mean:.1f}" for mean in means)
    return f"Half a point is within chance: with other values of `random_state`, the rule list has {listed}."


def share_of_balance_scale(by_set: pd.DataFrame) -> str:
    leads = by_set["random rules"] - by_set["RandomForest500"]
    return (
        f"Of the ensemble's lead over the forest, {leads['balance-scale'] / leads.sum():.0%} comes from balance-scale, "
        "where the class compares two products that differences of columns come close to."
    )


def on_ten_sets(setup: Setup) -> str:
    fits, rules = cross_validate(setup)
    everyone = pd.concat([fits, pd.read_csv(setup.data_dir.parent / "peers.csv")])
    everyone["accuracy"] *= 100
    means = everyone.groupby("learner", sort=False)[["accuracy", "rules", "conditions"]].mean()
    draw(means, setup)
    by_set = everyone.pivot(index="dataset", columns="learner", values="accuracy")
    means.insert(1, "without", by_set.drop("balance-scale").mean())
    slowest = fits.groupby("learner")["seconds"].max()
    summary = []
    for name, row in means.sort_values("accuracy", ascending=False).iterrows():
        figures = [f"{value:,.1f}".replace("nan", "") for value in row]
        summary.append(
            [f"**{name}**", *figures, f"{slowest[name]:.2f}"] if name in LEARNERS else [name, *figures, ""]
        )
    groups = dict(list(rules.groupby(["dataset", "learner"], sort=False)))
    gaps = pd.DataFrame(
        {
            f"{name}: {kind}": {
                d: gap(groups[d, name], f"{kind}_precision") for d in fits["dataset"].unique()
            }
            for name in WITH_EVIDENCE
            for kind in ("training", "expected")
        }
    )
    return "\n\n".join(
        [
            'Means over the ten test sets of "Modeling Rule Precision", with '
            "`StratifiedKFold(10, shuffle=True, random_state=0)`, so copies of a row may be on both sides, for all "
            "learners alike. Ours are in bold. The peers ran earlier, with default settings on the same folds. "
            "FIGS has 12 or 25 splits, and Tree-11 has 11 leaves; their rules are leaves. mlrl-seco 0.15.6 prunes "
            "nearly every rule to one condition, so 0.12.3 is the fair baseline. Constants were chosen on other "
            "data, but **these sets prompted two choices for the rule list**: how long it grows, and "
            "differences of like columns, which suit balance-scale. A loss on zoo also prompted a change to "
            "[how copies are guessed](methods.md#copies-and-counts), for columns that go together.",
            "![Accuracy against the number of rules](images/accuracy-and-size.png)",
            table(
                [
                    "Learner",
                    "Accuracy",
                    "Without balance-scale",
                    "Rules",
                    "Conditions",
                    "Slowest set, s a fit",
                ],
                summary,
            ),
            f"{over_seeds(setup)} {share_of_balance_scale(by_set)}",
            "### Expected against held-out precision",
            "Points by which a figure overstates the held-out precision of the rules, weighted by held-out "
            "coverage, without the default rule.",
            table(["", *gaps.columns], [["mean", *map("{:+.1f}".format, gaps.mean())]]),
        ]
    )
