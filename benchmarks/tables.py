"""Our learners on tables like those that analysts bring, beside the peers' results and LightGBM's time.

Alone: python benchmarks/tables.py TABLES_DIR '{"use": "scorecard"}' --seed 1
"""

import argparse
import json
import subprocess
import sys
import warnings
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import pandas as pd
from sklearn.metrics import average_precision_score, r2_score, roc_auc_score
from sklearn.model_selection import train_test_split

import sets
from rulewright.components import build
from timing import Setup, seconds, table

_ALONE = (
    "import sys, tables, threadpoolctl; threadpoolctl.threadpool_limits(1); tables.fit_alone(sys.argv[1])"
)
_FORMATS = {"auc": ".4f", "rules": ".1f", "conditions": ".1f", "seconds": ".2f", "lightgbm_seconds": ".2f"}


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


def lightgbm_seconds(X, y, task: str = "binary") -> float:
    import lightgbm

    peer = (lightgbm.LGBMRegressor if task == "regression" else lightgbm.LGBMClassifier)(n_jobs=1, verbose=-1)
    return seconds(partial(peer.fit, X, y), 1)


def measure(spec, splits: list[Split], timed: bool = False) -> pd.DataFrame:
    """A row for each table. `spec` names a learner as in an experiment, or makes one from a `Split`."""
    make = spec if callable(spec) else lambda _: build("learner", spec)
    make(splits[0]).fit(splits[0].X[:2000], splits[0].y[:2000])  # loads the kernels
    rows = {}
    for split in splits:
        model = make(split)
        taken = seconds(partial(model.fit, split.X, split.y), 1)
        rows[split.name] = {**figures(model, split), "seconds": taken}
        if timed:
            rows[split.name]["lightgbm_seconds"] = lightgbm_seconds(split.X, split.y, split.task)
    return pd.DataFrame(rows).T


def beside_peers(folder: Path, learner: str, task: str = "binary") -> str:
    found = measure(learner, [load(folder, name) for name in names(folder, task)], timed=True)
    main = "r2" if task == "regression" else "auc"
    peers = pd.read_csv(folder / "peers.csv").pivot(index="table", columns="learner", values=main)
    found = found.join(peers.add_suffix(f" {main}"))
    found.loc["mean"] = found.mean()
    rows = [
        [name, *(format(value, _FORMATS.get(key, ".3f")) for key, value in row.items())]
        for name, row in found.iterrows()
    ]
    ratio = found.loc["mean", "seconds"] / found.loc["mean", "lightgbm_seconds"]
    header = ["Table", *(key.replace("_", " ") for key in found)]
    return f"`{learner}` takes **{ratio:.1f}** times as long as LightGBM.\n\n{table(header, rows)}"


def on_tables(setup: Setup) -> str:
    folder = setup.data_dir.parent / "tables"
    return "\n\n".join(
        [
            "Default settings; 70% of each table to fit, and 30% to test. The calibration error is the gap between "
            "stated risk and the held-out rate, averaged over the tenths of the rows by risk. The "
            "learners' constants were chosen on other splits of these tables.",
            beside_peers(folder, "rule_list"),
            beside_peers(folder, "scorecard"),
            beside_peers(folder, "scorecard_regressor", "regression"),
        ]
    )


def million_rows(_: Setup) -> str:
    data = sets.generated("f2", 1_000_000, 35)
    X, y = data.table.values, data.labels
    theirs, rows = lightgbm_seconds(X, y), []
    for learner in ("scorecard", "scorecard_regressor", "rule_set"):
        taken, megabytes = map(
            float,
            subprocess.check_output(
                [sys.executable, "-c", _ALONE, learner], cwd=Path(__file__).parent
            ).split(),
        )
        rows.append(
            [learner, f"{taken:.1f}", f"**{taken / theirs:.2f}**", f"{megabytes * 1e6 / X.nbytes:.1f}"]
        )
    return (
        f"F2 at 1,000,000 x 35, which takes LightGBM {theirs:.1f} s. Memory is the peak of a fresh process that "
        "makes the data and fits it. The rule set has a floor of 85%.\n\n"
        + table(["Learner", "Seconds", "Over LightGBM", "Memory over the data"], rows)
    )


def fit_alone(learner: str) -> None:
    """Prints the seconds and the peak megabytes."""
    settings = {"min_precision": 0.85} if learner == "rule_set" else {}  # half of all rows are positive
    data, model = sets.generated("f2", 1_000_000, 35), build("learner", {"use": learner, **settings})
    model.fit(data.table.values[:500], data.labels[:500])  # loads the kernels
    taken = seconds(partial(model.fit, data.table.values, data.labels), 1)
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    print(taken, int(status["VmHWM"].split()[0]) * 1024 / 1e6)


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
