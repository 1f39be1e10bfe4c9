"""The uplift list on experiments with planted effects, beside EconML's causal forest.

Alone, without the forest: python benchmarks/uplift.py EXPERIMENTS_DIR --seeds 2 3 4
"""

import argparse
import runpy
import subprocess
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from rulewright import UpliftRuleList
from timing import Setup, seconds, table

SEEDS = (0, 1)
#: Without an effect, one seed's six fits would say little about a rate.
SEEDS_WITHOUT_EFFECT = range(10)
TRAINING_SHARE = 0.7
TOP_SHARE = 0.3

# EconML pins its dependencies, so it runs in an interpreter of its own. Only the forest's fit is timed.
FOREST = """
import sys, time
import numpy as np
from econml.grf import CausalForest
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.model_selection import cross_val_predict
from threadpoolctl import threadpool_limits

data = dict(np.load(sys.argv[1]))
with threadpool_limits(1):
    outcome_model = HistGradientBoostingRegressor(max_leaf_nodes=8, random_state=0)
    residuals = data["y"] - cross_val_predict(outcome_model, data["X"], data["y"], cv=3)
    start = time.process_time()
    forest = CausalForest(200, n_jobs=1, random_state=0).fit(data["X"], data["treated"], residuals)
    np.savez(sys.argv[1], seconds=time.process_time() - start, effects=forest.predict(data["test_X"]).ravel())
"""


def gain(estimates: np.ndarray, effects: np.ndarray) -> float:
    """The mean true effect in the top rows less that in all, in points. Of a tie, each row counts by its chance."""
    room = TOP_SHARE * len(effects)
    _, tie_of_row, sizes = np.unique(-estimates, return_inverse=True, return_counts=True)
    chances = np.clip(room - (sizes.cumsum() - sizes), 0, sizes) / sizes
    return 100 * (chances[tie_of_row] @ effects / room - effects.mean())


def measure_list(
    X: pd.DataFrame, treated: np.ndarray, y: np.ndarray, effects: np.ndarray, repeats: int
) -> dict:
    n = int(TRAINING_SHARE * len(X))
    model = UpliftRuleList()
    taken = seconds(partial(model.fit, X[:n], y[:n], treatment=treated[:n]), repeats)
    segments = [*model.rules_, model.default_rule_]
    truths = pd.Series(effects[n:]).groupby(model.apply(X[n:])).mean()
    return {
        "gain": gain(model.predict(X[n:]), effects[n:]),
        "rules": model.size()[0],
        "conditions": model.size()[1],
        "seconds": taken,
        "segments": len(truths),
        "held": sum(
            segments[i].interval[0] <= truth <= segments[i].interval[1] for i, truth in truths.items()
        ),
    }


def measure_forest(
    python: Path, X: pd.DataFrame, treated: np.ndarray, y: np.ndarray, effects: np.ndarray
) -> dict:
    n = int(TRAINING_SHARE * len(X))
    numbers = pd.get_dummies(X).astype(float)
    numbers = numbers.fillna(numbers.median()).to_numpy()
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "experiment.npz")
        np.savez(file, X=numbers[:n], treated=treated[:n], y=y[:n], test_X=numbers[n:])
        subprocess.run([python, "-c", FOREST, file], check=True)
        answer = dict(np.load(file))
    return {"forest_gain": gain(answer["effects"], effects[n:]), "forest_seconds": float(answer["seconds"])}


def measure(folder: Path, seeds, seeds_without_effect, econml_python: Path | None) -> pd.DataFrame:
    planted = runpy.run_path(str(folder / "planted.py"))
    rows = []
    for shape in ("segments", "smooth", "none"):
        for name in planted["TABLES"]:
            for seed in seeds_without_effect if shape == "none" else seeds:
                experiment = planted["experiment"](name, shape, seed)
                row = {"shape": shape} | measure_list(*experiment, repeats=1 if shape == "none" else 2)
                if econml_python and shape != "none":
                    row |= measure_forest(econml_python, *experiment)
                rows.append(row)
    return pd.DataFrame(rows)


def list_table(fits: pd.DataFrame) -> str:
    groups = {
        "Segments": fits[fits["shape"] == "segments"],
        "Smooth": fits[fits["shape"] == "smooth"],
        "Both": fits[fits["shape"] != "none"],
        "None": fits[fits["shape"] == "none"],
    }
    rows = [
        [
            name,
            len(group),
            "" if name == "None" else f"**{group.gain.mean():.2f}**",
            "" if name == "None" or "forest_gain" not in group else f"{group.forest_gain.mean():.2f}",
            (group.rules > 0).sum(),
            f"{group.rules.mean():.1f} (at most {group.rules.max()})",
            f"{group.conditions.mean():.1f}",
            f"{group.held.sum() / group.segments.sum():.1%} of {group.segments.sum()}",
        ]
        for name, group in groups.items()
    ]
    header = ["Planted effect", "Fits", "Gain", "The forest's", "Fits with a rule", "Rules", "Conditions"]
    return table([*header, "Intervals that hold"], rows)


def beside_forest(setup: Setup) -> str:
    if setup.econml_python is None:
        raise SystemExit("The section uplift needs --econml-python: a Python that has econml.")
    fits = measure(setup.data_dir.parent / "experiments", SEEDS, SEEDS_WITHOUT_EFFECT, setup.econml_python)
    timed = fits.dropna(subset="forest_seconds")
    ours = timed.seconds.mean()
    theirs = timed.forest_seconds.mean()
    return (
        "`UpliftRuleList` has its default settings. A treatment is drawn at random for the rows of six real tables, "
        "and changes their outcomes by known effects: in two segments, smoothly along three columns, or not at "
        "all. The first 70% of the rows are fitted. The gain is the mean true effect in the 30% of the others "
        "that rank highest, less that in all, in percentage points. An interval holds if it has the mean true "
        "effect of its segment's other rows. "
        "The settings were chosen on the same tables, with other seeds for the effects.\n\n"
        f"{list_table(fits)}\n\n"
        "The forest is EconML's `CausalForest` of 200 trees, on one-hot columns and on outcomes less a cross-fitted "
        f"model's. Without that model it takes {theirs:.1f} s a fit. The list takes {ours:.2f} s with its own, "
        f"so it is **{theirs / ours:.0f} times** as fast, and at least "
        f"{(timed.forest_seconds / timed.seconds).min():.0f} times in every fit."
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, nargs="+", default=[2, 3])
    options = parser.parse_args()
    print(list_table(measure(options.folder, options.seeds, options.seeds, None)))
