"""The wide tables, by three folds: accuracy, size, and time beside careful LightGBM.

Alone: python benchmarks/wide.py WIDE_TABLES_DIR '{"use": "scorecard"}' --seed 1
"""

import argparse
import json
import time
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.base import is_classifier
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import KFold, StratifiedKFold
from threadpoolctl import threadpool_limits

from rulewright.components import build
from timing import Setup, table

#: By title: the learner, and the tables that it is for.
OURS = {
    "Rule list": ({"use": "rule_list"}, "binary"),
    "Rule list in free order": ({"use": "rule_list", "order": "free"}, "binary"),
    "Scorecard": ({"use": "scorecard"}, "binary"),
    "Scorecard of bins alone": ({"use": "scorecard", "slopes": False, "max_interactions": 0}, "binary"),
    "Rule set, a tenth of the rows": ({"use": "rule_set", "positive": 1, "max_share": 0.1}, "binary"),
    "Random rules": ({"use": "random_rules"}, "binary"),
    "Scorecard of a number": ({"use": "scorecard_regressor"}, "regression"),
    "List of means": ({"use": "rule_list_regressor"}, "regression"),
    "Tariff": ({"use": "scorecard_regressor", "loss": "poisson"}, "count"),
    "Survival scorecard": ({"use": "scorecard_survival"}, "survival"),
}
PEERS = {
    "tree": "Tree, 11 leaves",
    "figs": "FIGS, 12 splits",
    "lightgbm": "LightGBM",
    "rulefit": "RuleFit, 12 rules",
    "fasterrisk": "FasterRisk",
    "optbinning": "optbinning's scorecard",
    "linear": "Logistic regression",
    "lightgbm_careful": "Careful LightGBM",
    "ebm": "EBM",
}
MEASURES = {
    "regression": "Six numbers: R²",
    "count": "Three counts: deviance explained",
    "survival": "Four times: Harrell's C",
}


def tables(folder: Path, task: str) -> Iterator[tuple[str, pd.DataFrame, pd.Series, pd.Series | None]]:
    """Each table's name, columns, target, and events if it has any."""
    manifest = pd.read_csv(folder / "MANIFEST.csv").fillna("")
    for entry in manifest[manifest["task"] == task].itertuples():
        X = pd.read_csv(
            folder / f"{entry.name}.csv.gz", keep_default_na=False, na_values=[""], low_memory=False
        )
        y, events = X.pop(entry.target), X.pop(entry.roles.partition("=")[2]) if entry.roles else None
        texts = [column for column in X if not pd.api.types.is_numeric_dtype(X[column])]
        yield entry.name, X.astype(dict.fromkeys(texts, "category")), y, events


def caught_within(share: float, scores, values) -> float:
    """The share of `values` among this share of the rows, with ties drawn at random, on average."""
    ranks = np.unique(-np.asarray(scores, dtype=float), return_inverse=True)[1]
    rows, caught = (np.append(0, np.bincount(ranks, own).cumsum()) for own in (None, values))
    return float(np.interp(share, rows / rows[-1], caught / caught[-1]))


def careful_lightgbm(X, y) -> None:
    import lightgbm

    settings = {"num_leaves": 8, "learning_rate": 0.05, "feature_fraction": 0.6, "bagging_fraction": 0.8}
    settings |= {"objective": "binary", "bagging_freq": 1, "num_threads": 1, "verbose": -1}
    data = lightgbm.Dataset(X.set_axis(range(X.shape[1]), axis=1), y, free_raw_data=False)
    found = lightgbm.cv(settings, data, 2000, nfold=4, callbacks=[lightgbm.early_stopping(30, verbose=False)])
    lightgbm.train(settings, data, len(next(iter(found.values()))))


def figures(model, X, y, events) -> dict[str, float]:
    found = dict(zip(("rules", "conditions"), model.size(), strict=True))
    if not is_classifier(model):
        return {"score": model.score(X, y) if events is None else model.score(X, y, events=events), **found}
    risk = model.predict_proba(X)[:, 1]
    return {
        "auc": roc_auc_score(y, risk),
        "accuracy": model.score(X, y),
        "caught": caught_within(0.1, risk, y),
        **found,
    }


def measure(folder: Path, spec: dict | None, task: str, seed: int = 0) -> pd.DataFrame:
    """A row for each table. With no `spec`, only the time of careful LightGBM. Tune with other seeds than 0."""
    rows = []
    for name, X, y, events in tables(folder, task):
        folds = (StratifiedKFold if task == "binary" else KFold)(3, shuffle=True, random_state=seed)
        for train, test in folds.split(X, y):
            roles, began = {} if events is None else {"events": events.iloc[train]}, time.process_time()
            with warnings.catch_warnings(action="ignore"):
                model = (build("learner", spec).fit if spec else careful_lightgbm)(
                    X.iloc[train], y.iloc[train], **roles
                )
                found = {"table": name, "seconds": time.process_time() - began}
                tested = X.iloc[test], y.iloc[test], None if events is None else events.iloc[test]
                rows.append(found | (figures(model, *tested) if spec else {}))
    return pd.DataFrame(rows).groupby("table", sort=False).mean()


def on_wide_tables(setup: Setup) -> str:
    folder = setup.data_dir.parent / "wide-tables"
    for spec, task in OURS.values():  # loads the compiled kernels
        _, X, y, events = next(tables(folder, task))
        build("learner", spec).fit(X, y, **({} if events is None else {"events": events}))
    means = pd.DataFrame({title: measure(folder, *own).mean() for title, own in OURS.items()}).T
    careful = measure(folder, None, "binary")["seconds"].mean()
    peers = pd.read_csv(folder / "peers.csv").groupby("learner")[["auc", "accuracy", "r2"]].mean()
    classes, numbers = means.dropna(subset="auc"), means.dropna(subset="score")
    two_classes = [
        [
            f"**{title}**",
            *(f"{own[name]:.3f}" for name in ("auc", "accuracy", "caught")),
            f"{own['rules']:,.1f}",
            f"{own['conditions']:,.1f}",
            f"{own['seconds'] / careful:.1f}",
        ]
        for title, own in classes.iterrows()
    ]
    two_classes += [
        [title, *(f"{own:.3f}".replace("nan", "") for own in peers.loc[name][:2])]
        for name, title in PEERS.items()
    ]
    others = [
        [title, MEASURES[OURS[title][1]], f"{own['score']:.3f}", f"{own['conditions']:.1f}"]
        for title, own in numbers.iterrows()
    ]
    return "\n\n".join(
        [
            "Means over 24 ordinary tables of two classes from R packages, each by three stratified folds, with "
            "default settings. Ours are in bold; the peers ran earlier on the same folds. **Other folds of these same "
            "tables guided our constants**, and did not guide the peers'. Caught is the share of positives among the "
            "riskiest tenth of the rows, with ties drawn at random. Careful LightGBM has 8 leaves, and its rounds "
            f"chosen by four folds; it takes {careful:.2f} s a fit.",
            table(
                [
                    "Learner",
                    "AUC",
                    "Accuracy",
                    "Caught",
                    "Rules",
                    "Conditions",
                    "Time over careful LightGBM's",
                ],
                two_classes,
            ),
            table(["Learner", "Tables and measure", "Mean", "Conditions"], others),
        ]
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("learner", type=json.loads)
    parser.add_argument("--task", default="binary")
    parser.add_argument("--seed", type=int, default=1)
    given = parser.parse_args()
    threadpool_limits(1)
    by_table = measure(given.folder, given.learner, given.task, given.seed)
    print(pd.concat([by_table, by_table.mean().to_frame("mean").T]).round(3).to_string())
