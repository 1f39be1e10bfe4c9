"""Our learners on tables like those that analysts bring, beside the peers' results and LightGBM's time.

Alone: python benchmarks/tables.py TABLES_DIR '{"use": "scorecard"}' --seed 1
"""

import argparse
import json
import warnings
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import pandas as pd
from sklearn.metrics import average_precision_score, r2_score, roc_auc_score
from sklearn.model_selection import train_test_split

from rulewright.components import build
from timing import Setup, seconds, table

OURS = {
    "rule list": "rule_list",
    "scorecard": "scorecard",
    "random rules": "random_rules",
    "scorecard regressor": "scorecard_regressor",
    "list of means": "rule_list_regressor",
}
PEERS = ["tree", "FIGS", "LightGBM"]
#: The columns of the summary: their titles and formats.
MEANS = {
    "auc": ("AUC", ".3f"),
    "average_precision": ("Average precision", ".3f"),
    "accuracy": ("Accuracy", ".1%"),
    "r2": ("R²", ".3f"),
    "calibration_error": ("Calibration error", ".1%"),
    "rules": ("Rules", ",.1f"),
    "conditions": ("Conditions", ",.1f"),
    "over_lightgbm": ("Time over LightGBM's", ".1f"),
}


class Split(NamedTuple):
    """With two classes, the positive one is coded 1."""

    name: str
    task: str
    X: pd.DataFrame
    X_test: pd.DataFrame
    y: pd.Series
    y_test: pd.Series


@cache
def _read(folder: Path, name: str) -> tuple[str, pd.DataFrame, pd.Series]:
    entry = pd.read_csv(folder / "MANIFEST.csv", dtype=str, index_col="name").loc[name]
    X = pd.read_csv(folder / f"{name}.csv.gz", keep_default_na=False, na_values=[""], low_memory=False)
    y = X.pop(entry["target"])
    if entry["task"] == "binary":
        y = (y.astype(str) == entry["positive_class"]).astype(int)
    texts = [column for column in X if not pd.api.types.is_numeric_dtype(X[column])]
    return entry["task"], X.astype(dict.fromkeys(texts, "category")), y


def names(folder: Path, task: str = "binary") -> list[str]:
    manifest = pd.read_csv(folder / "MANIFEST.csv")
    return list(manifest["name"][manifest["task"] == task])


def load(folder: Path, name: str, seed: int = 0) -> Split:
    """The peers were measured with seed 0. Tune with others."""
    task, X, y = _read(folder, name)
    strata = None if task == "regression" else y
    return Split(name, task, *train_test_split(X, y, test_size=0.3, random_state=seed, stratify=strata))


def calibration_error(risk, outcome) -> float:
    """Between stated risk and the true rate, in each tenth of the rows by risk. Equal risks stay together."""
    tenths = (pd.Series(risk).rank(pct=True).to_numpy() * 10 - 1e-9) // 1
    return float(pd.Series(risk - outcome.to_numpy()).groupby(tenths).sum().abs().sum() / len(risk))


def figures(model, split: Split) -> dict[str, float]:
    """Of a fitted model, on the test rows."""
    found = dict(zip(("rules", "conditions"), model.size(), strict=True))
    if split.task == "regression":
        return {"r2": r2_score(split.y_test, model.predict(split.X_test)), **found}
    found = {"accuracy": model.score(split.X_test, split.y_test), **found}
    if split.task != "binary":
        return found
    risk = model.predict_proba(split.X_test)[:, 1]
    return {
        "auc": roc_auc_score(split.y_test, risk),
        "average_precision": average_precision_score(split.y_test, risk),
        "calibration_error": calibration_error(risk, split.y_test),
        **found,
    }


def lightgbm_seconds(X, y, task: str = "binary", repeats: int = 1) -> float:
    import lightgbm

    peer = (lightgbm.LGBMRegressor if task == "regression" else lightgbm.LGBMClassifier)(n_jobs=1, verbose=-1)
    return seconds(partial(peer.fit, X, y), repeats)


def measure(spec, splits: list[Split], timed: bool = False, repeats: int = 1) -> pd.DataFrame:
    """A row for each table. `spec` names a learner as in an experiment, or makes one from a `Split`."""
    make = spec if callable(spec) else lambda _: build("learner", spec)
    make(splits[0]).fit(splits[0].X[:2000], splits[0].y[:2000])  # loads the kernels
    rows = {}
    for split in splits:
        model = make(split)
        taken = seconds(partial(model.fit, split.X, split.y), repeats)
        rows[split.name] = {**figures(model, split), "seconds": taken}
        if timed:
            rows[split.name]["lightgbm_seconds"] = lightgbm_seconds(split.X, split.y, split.task)
    return pd.DataFrame(rows).T


def beside_peers(folder: Path, learners: list[str], task: str) -> tuple[str, str]:
    """A table of means by learner, and one of the main figure by table."""
    splits = [load(folder, name) for name in names(folder, task)]
    found = {f"**{name}**": measure(OURS[name], splits, repeats=3) for name in learners}
    theirs = sum(lightgbm_seconds(split.X, split.y, task, repeats=3) for split in splits)
    peers = pd.read_csv(folder / "peers.csv", index_col=["learner", "table"])
    found |= {name: peers.loc[name].loc[names(folder, task)] for name in PEERS}
    means = pd.DataFrame({name: own.mean() for name, own in found.items()}).T
    means["over_lightgbm"] = means["seconds"] * len(splits) / theirs
    shown = [key for key in MEANS if key in means and means[key].notna().any()]
    summary = [
        [name, *("" if pd.isna(row[key]) else format(row[key], MEANS[key][1]) for key in shown)]
        for name, row in means.iterrows()
    ]
    main = "r2" if task == "regression" else "auc"
    by_table = [[split.name, *(f"{own[main][split.name]:.3f}" for own in found.values())] for split in splits]
    return table(["Learner", *(MEANS[key][0] for key in shown)], summary), table(
        [MEANS[main][0], *found], by_table
    )


def on_tables(setup: Setup) -> str:
    folder = setup.data_dir.parent / "tables"
    return "\n\n".join(
        [
            "Means over nine public two-class tables of 6,000 to 70,000 rows, with rare classes, gaps and many "
            "categories: 70% of each to fit, and 30% to test, with default settings. Ours are in bold. **Other splits "
            "of these same tables guided our constants.** The peers ran earlier on the same split: scikit-learn's tree "
            "with 11 leaves, imodels' FIGS with 12 splits, and LightGBM. The calibration error is the gap between "
            "stated risk and the held-out rate, averaged over the tenths of the rows by risk.",
            *beside_peers(folder, ["rule list", "scorecard", "random rules"], "binary"),
            "Four tables with a numeric target, measured and used in the same way:",
            *beside_peers(folder, ["scorecard regressor", "list of means"], "regression"),
        ]
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("learner", help="a name, or JSON with `use` and settings")
    parser.add_argument("--seed", type=int, default=1, help="of the split; 0 is for reporting")
    parser.add_argument("--task", default="binary", choices=["binary", "multiclass", "regression"])
    parser.add_argument("--only", action="append", help="a table's name")
    parser.add_argument("--timed", action="store_true", help="time LightGBM too")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    chosen = [
        load(options.folder, name, options.seed)
        for name in options.only or names(options.folder, options.task)
    ]
    learner = json.loads(options.learner) if options.learner.startswith("{") else options.learner
    results = measure(learner, chosen, options.timed)
    results.loc["mean"] = results.mean()
    print(results.round(4).to_string())
