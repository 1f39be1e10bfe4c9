"""`rulewright fit` on thirty million rows of Parquet, beside one pass of DuckDB and a fit in memory."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split

from rulewright import connect, load_model
from rulewright.components import build
from timing import Setup, seconds, table

N_FILES = 30
ROWS_A_FILE = 1_000_000
N_SEEDS = 3
TARGET = "income"
#: Gives so many rows from a seed.
Maker = Callable[[int, int], pd.DataFrame]


def generated(n_rows: int, seed: int) -> pd.DataFrame:
    """Five numbers and seven categories. The risk has steps, slopes and an interaction."""
    rng = np.random.default_rng(seed)
    numbers = {f"number{index}": rng.normal(50, 15, n_rows).round(1) for index in range(5)}
    sizes = (2, 3, 5, 8, 12, 20, 40)
    codes = [np.minimum(rng.geometric(3 / (size + 2), n_rows), size) for size in sizes]
    a, b, c, *_ = numbers.values()
    log_odds = (
        (a - 60) / 15 + 1.2 * (b > 65) * (codes[1] == 1) - np.abs(c - 50) / 20 + 0.8 * (codes[3] % 3 == 0)
    )
    log_odds += 0.5 * (codes[0] == 2) - 0.6 * (codes[5] > 8)
    numbers["number1"][rng.random(n_rows) < 0.05] = np.nan
    texts = {
        f"text{index}": np.array([f"Kind {code}" for code in range(size + 1)])[column]
        for index, (size, column) in enumerate(zip(sizes, codes, strict=True))
    }
    return pd.DataFrame(
        numbers | texts | {TARGET: np.where(rng.logistic(size=n_rows) < log_odds, "high", "low")}
    )


def makers(setup: Setup) -> Iterator[tuple[str, Maker, pd.DataFrame]]:
    """Each table's name, what makes its rows, and new rows."""
    adult = pd.read_csv(setup.data_dir.parent / "tables/adult.csv.gz", keep_default_na=False, na_values=[""])
    training, test = train_test_split(adult, test_size=0.3, random_state=0, stratify=adult[TARGET])
    yield "adult", lambda n_rows, seed: training.sample(n_rows, replace=True, random_state=seed), test
    yield "generated", generated, generated(500_000, N_FILES)


def write_files(make: Maker, folder: Path, n_files: int) -> None:
    folder.mkdir()
    for seed in range(n_files):
        make(ROWS_A_FILE, seed).to_parquet(folder / f"{seed:02}.parquet", index=False, row_group_size=125_000)


def _fit(*arguments: object) -> tuple[float, float]:
    """The seconds on the clock, and the peak in megabytes."""
    # A child starts with the peak of its parent, so a small process stands between.
    measure = (
        "import os, subprocess, sys; process = subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL); "
        "_, status, usage = os.wait4(process.pid, 0); print(usage.ru_maxrss); sys.exit(bool(status))"
    )
    command = [sys.executable, "-c", measure, sys.executable, "-m", "rulewright", "fit", *map(str, arguments)]
    start = time.perf_counter()
    kilobytes = int(subprocess.check_output(command))
    return time.perf_counter() - start, kilobytes * 1024 / 1e6


def _auc(model, rows: pd.DataFrame) -> float:
    return roc_auc_score(rows[TARGET] == model.classes_[1], model.predict_proba(rows)[:, 1])


def _counts_agree(model, folder: Path) -> bool:
    """Whether each rule's support is what `predict`'s own matching finds, file by file."""
    predictor = model.model_.predictor
    counts = 0
    for file in sorted(folder.iterdir()):
        rows = model.model_.table(pd.read_parquet(file))
        counts += predictor.coverage.sums(rows, np.ones(len(rows)))[0]
    return model.to_frame()["support"].tolist() == counts.tolist()


def thirty_million(setup: Setup) -> str:
    rows = []
    for name, make, new_rows in makers(setup):
        with tempfile.TemporaryDirectory() as temporary:
            folder, tenth, saved = (Path(temporary, each) for each in ("all", "tenth", "model.json"))
            write_files(make, folder, N_FILES)
            tenth.mkdir()
            for file in sorted(folder.iterdir())[: N_FILES // 10]:
                os.link(file, tenth / file.name)
            query = f"SELECT SUM(HASH(COLUMNS(*))) FROM '{folder}/*.parquet'"
            one_pass = seconds(
                lambda query=query: duckdb.connect().sql(query).fetchall(), 3, time.perf_counter
            )
            million = make(ROWS_A_FILE, 0)
            for learner in ("rule_list", "scorecard"):
                _, peak_of_tenth = _fit(tenth, "--learner", learner)
                taken, peak = min(_fit(folder, "--learner", learner, "--out", saved) for _ in range(2))
                model = load_model(saved)
                in_engine = []
                in_memory = []
                for seed in range(N_SEEDS):
                    estimator = build("learner", {"use": learner, "random_state": seed})
                    in_engine.append(_auc(estimator.fit(connect(folder), TARGET), new_rows))
                    in_memory.append(
                        _auc(estimator.fit(million.drop(columns=TARGET), million[TARGET]), new_rows)
                    )
                rows.append(
                    [
                        name,
                        f"`{learner}`",
                        f"{taken:.1f}",
                        f"{one_pass:.2f}",
                        f"**{taken / one_pass:.1f}**",
                        f"**{peak:,.0f}**",
                        f"**{peak / peak_of_tenth:.2f}**",
                        *(
                            f"**{np.mean(aucs):.4f}** ({min(aucs):.4f} to {max(aucs):.4f})"
                            for aucs in (in_engine, in_memory)
                        ),
                        "yes" if _counts_agree(model, folder) else "no",
                    ]
                )
    header = [
        "Table",
        "Learner",
        "Seconds",
        "One pass",
        "Ratio",
        "Peak MB",
        "Against a tenth of the rows",
        "AUC",
    ]
    return (
        f"`rulewright fit` on {N_FILES} Parquet files of {ROWS_A_FILE:,} rows and 13 columns, in seconds on the clock "
        "and on all cores. One pass is DuckDB hashing every cell. The rows of adult are drawn with replacement from "
        "70% of that table, and its AUC is on the other 30%. The generated rows hardly repeat, and their AUC is on "
        "500,000 new ones. The fit in memory has the first million rows. Each AUC is the mean and the range "
        f"over {N_SEEDS} seeds of the learner.\n\n"
        + table([*header, "AUC in memory", "Counts equal `predict`'s"], rows)
    )
