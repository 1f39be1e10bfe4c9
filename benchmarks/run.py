"""Regenerates docs/benchmarks.md, or some of its sections. Run it alone on the machine."""

import argparse
import os
import platform
import re
import warnings
from importlib import metadata
from pathlib import Path

from threadpoolctl import threadpool_limits

import checking
import command
import ensemble
import exported
import flags
import intervals
import kernel
import large
import peers
import quality
import ratios
import reading
import scaling
import shapes
import tables
import tenfold
import uplift
import waiting
import wide
from rulewright.runtime.files import write_text
from timing import Setup, table

INTRODUCTION = """# Benchmarks

One command regenerates this page, in under an hour:

```text
python benchmarks/run.py DATA_DIR --seco-python PYTHON --econml-python PYTHON
```

`DATA_DIR` holds the [UCI sets](data-sets.md) and `large/letter.arff`. Beside it lie the peers' stored results in
`peers.csv`, the real tables with theirs in `tables/` and `wide-tables/`, and the planted experiments in `experiments/`;
none is part of this repository. The interpreters have `mlrl-seco==0.12.3` and `econml`, JRip needs a JDK and
Debian's `weka`, and the exported SQL needs PostgreSQL's programs. `--only NAME` redoes one section;
`checking`, `tenfold`, `million`, `forest`, `big`, `shapes`, `kernel` and `reading` need none of all that.

Times are CPU seconds on one core, the least of a few runs, unless a section says otherwise. Compare them only within
a section. F2 and R1 are [generated data](random-rules.md#the-generators).
"""


def reading_files(_: Setup) -> str:
    rows = []
    for row in reading.measure():
        ours, theirs = (
            f"{row[side]:,.{0 if row['unit'] == 'MB' else 2}f} {row['unit']}" for side in ("ours", "theirs")
        )
        ratio = f"**{row['ours'] / row['theirs']:.2f}**"
        rows.append([row["what"], ours, row["peer"], theirs, ratio])
    return table(["What", "Ours", "Compared with", "It takes", "Ratio"], rows)


SECTIONS = {
    "wide": ("Wide tables", wide.on_wide_tables),
    "tables": ("Real tables", tables.on_tables),
    "flags": ("Flag rules", flags.on_tables),
    "uplift": ("Treatment effects", uplift.beside_forest),
    "quality": ("Accuracy and size", quality.on_ten_sets),
    "intervals": ("Intervals", intervals.on_samples),
    "ratios": ("Intervals of rates and hazard ratios", ratios.on_samples),
    "checking": ("Checking new rows", checking.alarms_and_finds),
    "waiting": ("Waiting", waiting.waits),
    "command": ("The command line, on one core and on two", command.on_two_cores),
    "tenfold": ("Ten times the size", tenfold.growth),
    "million": ("A million rows", scaling.million_rows),
    "large": ("Thirty million rows", large.thirty_million),
    "sql": ("Exported SQL", exported.beside_plain),
    "jrip": ("Beside JRip", peers.beside_jrip),
    "seco": ("Beside mlrl-seco", peers.beside_seco),
    "forest": ("Random rules beside a forest", ensemble.beside_forest),
    "big": ("Big fits", scaling.big_fits),
    "shapes": ("Awkward shapes and time limits", shapes.awkward_shapes),
    "kernel": ("The counting kernel", kernel.counting),
    "plugin": ("A plugin's heuristic", kernel.plugin_cost),
    "reading": ("Reading files", reading_files),
}


def machine() -> str:
    processor = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    libraries = ", ".join(
        f"{name} {metadata.version(name)}" for name in ("numba", "numpy", "pandas", "scikit-learn")
    )
    name = processor[1] if processor else platform.machine()
    return (
        f"Measured on {os.cpu_count()} cores of {name}, with Python {platform.python_version()}, {libraries}."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_dir", type=Path)
    parser.add_argument("--weka", type=Path, default=Path("/usr/share/java/weka.jar"))
    parser.add_argument("--seco-python", type=Path)
    parser.add_argument("--econml-python", type=Path)
    parser.add_argument("--only", action="append", choices=SECTIONS)
    options = parser.parse_args()
    setup = Setup(
        options.data_dir.resolve(),
        options.weka,
        options.seco_python,
        Path(__file__).parent.parent / "docs",
        options.econml_python,
    )
    warnings.simplefilter("ignore")
    threadpool_limits(1)
    page = setup.docs / "benchmarks.md"
    for name in options.only or SECTIONS:
        title, measure = SECTIONS[name]
        text = measure(setup)
        print(f"## {title}\n\n{text}\n", flush=True)
        old = page.read_text().split("\n## ")[1:] if page.exists() else []
        texts = dict(section.strip().split("\n\n", 1) for section in old) | {title: text}
        body = "".join(
            f"\n## {title}\n\n{texts[title]}\n" for title, _ in SECTIONS.values() if title in texts
        )
        write_text(page, f"{INTRODUCTION}\n{machine()}\n{body}")


if __name__ == "__main__":
    main()
