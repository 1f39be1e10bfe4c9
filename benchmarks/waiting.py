"""What a user waits for: a fit, the first compilation, a command, and one row."""

import os
import resource
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import sets
import tables
from rulewright import CoveringClassifier, RandomRulesClassifier, RipperClassifier, RuleListClassifier
from timing import Setup, seconds, table

_LOANS = Path(__file__).parent.parent / "examples/loans.csv"


def _process_seconds(*arguments: object, repeats: int = 5, **variables: str) -> float:
    def spent() -> float:
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    environment = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"} | variables
    command = [sys.executable, *map(str, arguments)]
    return seconds(
        partial(subprocess.run, command, env=environment, capture_output=True, check=True), repeats, spent
    )


def _ratio(what: str, ours: float, beside: str, theirs: float) -> list[str]:
    return [what, f"{ours:.3g}", beside, f"{theirs:.3g}", f"**{ours / theirs:.2g}**"]


def waits(setup: Setup) -> str:
    large = sets.generated("f2", 100_000, 35)
    X, y = large.table.values, large.labels
    fit = seconds(partial(RuleListClassifier().fit, X, y), 2)
    rows = [_ratio("Rule list, F2 at 100,000 x 35", fit, "LightGBM", tables.lightgbm_seconds(X, y))]

    small = [(data.X, data.y) for data in sets.uci("test10", setup.data_dir)]
    ours, ripper = (
        sum(seconds(partial(learner().fit, *data), 2) for data in small)
        for learner in (RuleListClassifier, RipperClassifier)
    )
    rows.append(_ratio("Rule list, the ten UCI sets in total", ours, "our RIPPER", ripper))

    with tempfile.TemporaryDirectory() as folder:
        model = Path(folder, "model.json")
        command = "-m", "rulewright", "fit", _LOANS, "--target", "repaid", "--ignore", "id", "--folds", 0
        cold, warm = (
            _process_seconds(*command, "--out", model, repeats=1, NUMBA_CACHE_DIR=folder) for _ in "ab"
        )
        rows.append(_ratio("The first `fit`, which compiles", cold, "the second", warm))
        predict = _process_seconds("-m", "rulewright", "predict", model, _LOANS)
        rows.append(
            _ratio(
                "`predict` on 600 rows", predict, "importing pandas", _process_seconds("-c", "import pandas")
            )
        )
    return f"{table(['What', 's', 'Beside', 's', 'Ratio'], rows)}\n\n{_one_row()}"


def _one_row() -> str:
    data = sets.generated("f2", 10_000, 35)
    ensemble = RandomRulesClassifier().fit(data.X, data.y)
    shops = pd.DataFrame({"shop": [f"shop {number}" for number in np.r_[:50_000, np.zeros(5000, int)]]})
    wide = CoveringClassifier().fit(shops, shops["shop"] == "shop 0")
    first, second = (
        1000 * seconds(partial(m.predict, X[:1]), 30) for m, X in ((ensemble, data.X), (wide, shops))
    )
    return (
        f"One row, as a DataFrame, takes {first:.1f} ms with an ensemble of {ensemble.size()[0]:,} rules, and "
        f"{second:.1f} ms with a list that tests a column of 50,000 values."
    )
