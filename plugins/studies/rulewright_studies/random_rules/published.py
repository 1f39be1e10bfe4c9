"""The figures of "Evaluation of novel RandomRules methodology on synthetic data" (Piškorec and Gamberger).

Their times are from other programs on another machine. Their forest is PARF.
"""

from math import inf
from typing import Any

import pandas as pd

EXAMPLES = (350, 1000, 3500, 10000)
ATTRIBUTES = (35, 100, 350, 1000)

#: The report's X: a run that was stopped for taking too long.
X = inf

#: Tables 1 to 6, by measure and function. Each learner has a row for each number of examples, by attributes.
TABLES: dict[tuple[str, str], Any] = {
    ("accuracy", "f1"): {
        "default": [[92.48, 89.03, 91.97, 81.66], [94.80, 94.81, 95.19, 95.58],
                    [97.82, 97.85, 97.42, 97.73], [98.85, 98.58, 98.62, 98.64]],
        "fixed": [[90.20, 81.83, 66.08, 54.00], [94.36, 91.58, 78.92, 72.17],
                  [97.22, 95.63, 83.53, 75.20], [98.30, 97.43, 88.59, 79.63]],
        "forest": [[68.80, 62.32, 56.94, 51.66], [74.04, 65.90, 62.49, 58.55],
                   [79.86, 69.27, 63.74, 60.28], [87.46, 72.84, 66.02, X]],
    },
    ("accuracy", "f2"): {
        "default": [[80.11, 77.80, 78.49, 74.2], [80.07, 77.59, 76.52, 78.29],
                    [83.61, 79.67, 77.80, 77.15], [86.57, 82.49, 77.99, 77.58]],
        "fixed": [[80.86, 78.03, 77.54, 73.17], [81.18, 81.42, 77.20, 78.25],
                  [85.31, 86.35, 84.62, 80.8], [86.92, 89.42, 88.67, 88.05]],
        "forest": [[78.83, 76.51, 77.06, 72.46], [78.24, 77.15, 76.23, 78.01],
                   [79.87, 77.86, 77.73, 77.19], [81.8, 79.45, 77.81, X]],
    },
    ("accuracy", "r1"): {
        "default": [[70.00, 70.00, X, X], [70.00, 70.00, X, X],
                    [70.00, 70.00, X, X], [70.00, 70.00, X, X]],
        "fixed": [[69.29, 67.20, 61.63, 69.43], [69.86, 69.06, 69.24, 69.79],
                  [69.99, 69.92, 69.76, 69.86], [69.69, 69.83, 69.64, 69.50]],
        "forest": [[70.00, 70.00, 70.00, 70.00], [70.00, 70.00, 70.00, 70.00],
                   [69.99, 70.00, 70.00, X], [70.00, 70.00, 70.00, X]],
    },
    ("fit_seconds", "f1"): {
        "default": [[4, 4, 5, 36], [7, 8, 13, 15], [63, 71, 176, 200], [436, 436, 1211, 2585]],
        "fixed": [[4, 8, 25, 96], [13, 24, 63, 193], [48, 87, 209, 561], [147, 257, 597, 1490]],
        "forest": [[2, 5, 15, 59], [7, 18, 58, 249], [36, 96, 339, 1470], [138, 382, 1551, X]],
    },
    ("fit_seconds", "f2"): {
        "default": [[3, 3, 4, 7], [7, 6, 8, 13], [86, 90, 109, 163], [872, 761, 1022, 1430]],
        "fixed": [[4, 9, 29, 102], [12, 24, 71, 216], [46, 84, 227, 589], [141, 256, 625, 1525]],
        "forest": [[2, 4, 15, 59], [7, 17, 58, 250], [32, 90, 337, 1495], [123, 356, 1568, X]],
    },
    ("fit_seconds", "r1"): {
        "default": [[4, 178, X, X], [13, 476, X, X], [53, 1846, X, X], [164, 5076, X, X]],
        "fixed": [[4, 8, 22, 86], [12, 21, 58, 175], [45, 74, 183, 481], [139, 219, 516, 1276]],
        "forest": [[2, 6, 18, 77], [9, 23, 80, 375], [49, 128, 528, X], [184, 511, 2500, X]],
    },
}  # fmt: skip


def table(key: tuple[str, str]) -> pd.DataFrame:
    """Give one of the `TABLES`, with learners and examples down, and attributes across."""
    return pd.concat(
        {learner: pd.DataFrame(rows, EXAMPLES, ATTRIBUTES) for learner, rows in TABLES[key].items()}
    )
