"""Time and memory of `read_dataset` beside `pandas.read_csv`, and of predicting a file or a row.

Each reading runs in a fresh process. Time is CPU time, without imports; memory is the growth of the peak.
Beside pandas, each side has the better of two readings. Growth compares first readings.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

ROWS, COLUMNS = 10_000, 1_000
_DISTINCT_ROWS = 1_000
_BLOCK_ROWS = 100_000
_COLOURS = ("red", "dark green", "blue, pale")


def _write(path: Path, rows: int, digits: int | None, mixed: bool) -> Path:
    """Normal numbers and a class. If `mixed`, 2% of the cells are missing and five columns are nominal."""
    generator = np.random.default_rng(0)
    is_arff = path.suffix == ".arff"
    numbers = generator.normal(size=(_DISTINCT_ROWS, COLUMNS))
    numbers = numbers if digits is None else numbers.round(digits)
    cells = np.array([list(map(repr, row)) for row in numbers.tolist()], dtype=object)
    kinds = ["numeric"] * COLUMNS
    if mixed:
        colours = [f"'{colour}'" if is_arff else f'"{colour}"' for colour in _COLOURS]
        for column in range(0, COLUMNS, COLUMNS // 5):
            cells[:, column] = generator.choice(colours, _DISTINCT_ROWS)
            kinds[column] = "{" + ",".join(colours) + "}"
        cells[generator.random(cells.shape) < 0.02] = "?" if is_arff else ""
    labels = generator.choice(["yes", "no"], _DISTINCT_ROWS)
    block = "".join(",".join([*row, label]) + "\n" for row, label in zip(cells, labels, strict=True))
    with path.open("w", encoding="utf-8") as stream:
        if is_arff:
            declarations = "".join(f"@attribute a{column} {kind}\n" for column, kind in enumerate(kinds))
            stream.write(f"@relation numbers\n{declarations}@attribute class {{yes,no}}\n@data\n")
        else:
            stream.write("".join(f"a{column}," for column in range(COLUMNS)) + "class\n")
        stream.writelines([block] * (rows // _DISTINCT_ROWS))
    return path


def _peak_megabytes() -> float:
    status = Path("/proc/self/status")
    # On Linux, ru_maxrss starts at the parent's peak.
    for line in status.read_text().splitlines() if status.exists() else ():
        if line.startswith("VmHWM:"):
            return int(line.split()[1]) * 1024 / 1e6
    import resource

    return (
        resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
    )


def _read_here(reader: str, path: str, repeats: int) -> dict[str, float]:
    import pandas as pd

    from rulewright import read_dataset

    read = read_dataset if reader == "ours" else pd.read_csv
    before, times, peaks = _peak_megabytes(), [], []
    for _ in range(repeats):
        start = time.process_time()
        read(path)
        times.append(time.process_time() - start)
        peaks.append(_peak_megabytes() - before)
    return {"best": min(times), "s": times[0], "MB": peaks[0]}


def _read(reader: str, path: Path, repeats: int = 2) -> dict[str, float]:
    command = [sys.executable, __file__, reader, str(path), str(repeats)]
    return dict(json.loads(subprocess.run(command, check=True, capture_output=True).stdout))


def _row(what: str, ours: float, peer: str, theirs: float, unit: str) -> dict[str, Any]:
    return {"what": what, "ours": ours, "peer": peer, "theirs": theirs, "unit": unit}


def _run(*arguments: object) -> tuple[float, float]:
    """The CPU seconds of a Python process, and the peak megabytes that it prints last, if any."""
    before = sum(os.times()[2:4])
    printed = subprocess.run([sys.executable, *map(str, arguments)], check=True, capture_output=True).stdout
    return sum(os.times()[2:4]) - before, float(printed or 0)


def _customers(rows: int) -> Any:
    import pandas as pd

    generator = np.random.default_rng(0)
    frame = pd.DataFrame(generator.normal(size=(rows, 8)).round(4)).add_prefix("a")
    frame["colour"] = generator.choice(_COLOURS, rows)
    frame["y"] = np.where((frame["a0"] > frame["a1"]) & (frame["colour"] != "red"), "yes", "no")
    return frame


def predicting() -> list[dict[str, Any]]:
    import pandas as pd
    import pyarrow as pa
    import pyarrow.parquet as pq

    from rulewright import CoveringClassifier
    from timing import seconds

    rows, small = [], _customers(500)
    with tempfile.TemporaryDirectory() as folder:
        model, out = Path(folder, "model.json"), Path(folder, "out.csv")
        CoveringClassifier().fit(small.drop(columns="y"), small["y"]).save(model)
        small.to_csv(path := Path(folder, "small.csv"), index=False)
        commands = ["-m", "rulewright", "predict", model, path, "--out", out], ["-c", "import pandas"]
        ours, theirs = np.min([[_run(*command)[0] for command in commands] for _ in range(5)], axis=0)
        rows.append(_row("`rulewright predict`, 500 rows", ours, "`import pandas`", theirs, "s"))
        block = _customers(_BLOCK_ROWS)
        header, _, lines = block.to_csv(index=False).partition("\n")
        for format in ("CSV", "Parquet"):
            peaks = []
            for blocks in (3, 30):
                if format == "CSV":
                    with path.open("w") as file:
                        file.writelines([header + "\n", *[lines] * blocks])
                else:
                    pq.write_table(pa.concat_tables([pa.table(block)] * blocks), path, _BLOCK_ROWS)
                peaks.append(_run(__file__, "predict", model, path, "--out", out)[1])
            what = f"`rulewright predict`, {format}, {30 * _BLOCK_ROWS:,} x 10"
            rows.append(_row(what, peaks[1], "a tenth of the rows", peaks[0], "MB"))
    times = []
    for values in (50_000, 5):
        codes = np.arange(100_000) % values
        X = pd.DataFrame({"code": pd.Categorical(codes).rename_categories("c{}".format)})
        fitted, row = CoveringClassifier().fit(X, codes == 1), pd.DataFrame({"code": ["c1"]})
        times.append(1e3 * seconds(partial(fitted.predict, row), repeats=20))
    return [
        *rows,
        _row("One row, a column of 50,000 values", times[0], "5 values", times[1], "ms"),
    ]


def reading() -> list[dict[str, Any]]:
    rows, small = [], {}
    cases = [("4 decimals", 4, False), ("17 digits", None, False), ("with gaps and categories", 4, True)]
    with tempfile.TemporaryDirectory() as folder:
        files = {"CSV": Path(folder, "data.csv"), "ARFF": Path(folder, "data.arff")}
        for case, digits, mixed in cases:
            for path in files.values():
                _write(path, ROWS, digits, mixed)
            theirs = _read("pandas", files["CSV"])["best"]
            for format, path in files.items():
                small[format] = _read("ours", path)
                what = f"Read {format}, {ROWS:,} x {COLUMNS:,}, {case}"
                rows.append(_row(what, small[format]["best"], "pandas.read_csv", theirs, "s"))
        case, digits, mixed = cases[-1]
        for format, path in files.items():
            large = _read("ours", _write(path, 10 * ROWS, digits, mixed), repeats=1)
            path.unlink()
            what, peer = (
                f"Read {format}, {10 * ROWS:,} x {COLUMNS:,}, {case}",
                "ten times a tenth of the rows",
            )
            rows += [_row(what, large[unit], peer, 10 * small[format][unit], unit) for unit in ("s", "MB")]
    return rows


def measure() -> list[dict[str, Any]]:
    return reading() + predicting()


if __name__ == "__main__":
    if sys.argv[1:2] == ["predict"]:
        from rulewright_app.cli import invoke

        status = invoke(sys.argv[1:])
        print(_peak_megabytes())
        sys.exit(status)
    elif len(sys.argv) > 1:
        print(json.dumps(_read_here(sys.argv[1], sys.argv[2], int(sys.argv[3]))))
    else:
        for row in measure():
            ratio = row["ours"] / row["theirs"]
            print(f"{row['what']}: {row['ours']:.2f} {row['unit']}, {ratio:.2f}x {row['peer']}")
