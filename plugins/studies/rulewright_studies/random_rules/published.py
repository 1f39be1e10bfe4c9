"""The figures of "Evaluation of novel RandomRules methodology on synthetic data" (Piškorec and Gamberger).

Their times are from other programs on another machine. Their forest is PARF.
"""

from pathlib import Path

import pandas as pd

_FIGURES = pd.read_csv(Path(__file__).with_suffix(".csv"), dtype=str).astype({"examples": int})

#: Tables 1 to 6, by measure and function, with learners and examples down, and attributes across. The cells are
#: text, and X is a run that was stopped for taking too long.
TABLES = {
    key: rows.set_index(["learner", "examples"]).drop(columns=["measure", "function"]).rename(columns=int)
    for key, rows in _FIGURES.groupby(["measure", "function"], sort=False)
}
