"""What a user waits for: a fit, the first compilation, and one row."""

import os
import resource
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

import sets
import tables
from rulewright import RandomRulesClassifier, RipperClassifier, RuleListClassifier
from timing import Setup, seconds, table


def _process_seconds(*arguments: object, repeats: int = 5, **variables: str) -> float:
    def spent() -> float:
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    environment = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"} | variables
    command = [sys.executable, *map(str, arguments)]
    return seconds(
        partial(subprocess.run, command, env=environment, capture_output=True, check=True), repeats, spent
    )


def _ratio(what: str, ours: float, beside: str, theirs: float) -> list[str]:
    return [what, f"{ours:.3g}", beside, f"{theirs:.3g}", f"**{ours / theirs:.2f}**"]


def waits(setup: Setup) -> str:
    large = sets.generated("f2", 100_000, 35)
    X, y = large.table.values, large.labels
    fit = seconds(partial(RuleListClassifier().fit, X, y), 2)
    rows = [_ratio("Rule list, F2 at 100,000 x 35", fit, "LightGBM", tables.lightgbm_seconds(X, y))]

    learners = RuleListClassifier(), RipperClassifier()
    for group, name in (("test10", "the ten test sets"), ("meta27", "the 27 meta sets")):
        small = [(data.X, data.y) for data in sets.uci(group, setup.data_dir)]
        # In turns, so that a busy moment slows both.
        times = [
            [[seconds(partial(own.fit, *data), 1) for own in learners] for data in small] for _ in range(4)
        ]
        ours, ripper = np.min(times, axis=0).sum(axis=0)
        rows.append(_ratio(f"Rule list, {name} in total", ours, "our RIPPER", ripper))

    with tempfile.TemporaryDirectory() as folder:
        model = Path(folder, "model.json")
        command = "-m", "rulewright", "fit", "breast_cancer"
        cold, warm = (
            _process_seconds(*command, "--out", model, repeats=1, NUMBA_CACHE_DIR=folder) for _ in "ab"
        )
        rows.append(
            _ratio(
                "The first `rulewright fit breast_cancer`, compiling on each core", cold, "the second", warm
            )
        )
    return f"{table(['What', 's', 'Compared with', 's', 'Ratio'], rows)}\n\n{_one_row()}"


def _one_row() -> str:
    data = sets.generated("f2", 10_000, 35)
    ensemble = RandomRulesClassifier().fit(data.X, data.y)
    taken = 1000 * seconds(partial(ensemble.predict, data.X[:1]), 30)
    return f"An ensemble of {ensemble.size()[0]:,} rules predicts one row of a DataFrame in {taken:.2g} ms."
