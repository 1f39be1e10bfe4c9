"""Fit times beside Weka's JRip and mlrl-seco."""

import subprocess
import tempfile
from pathlib import Path

import numpy as np

import sets
from rulewright import CoveringClassifier, RipperClassifier, RuleListClassifier, read_dataset
from rulewright.data import Dataset
from rulewright.writing import write_dataset
from rulewright_engine.rows.splits import stratified_folds
from timing import Fit, Setup, fit, table

HEADER = [
    "Data",
    "Ours",
    "s",
    "Accuracy",
    "Rules",
    "Peer",
    "s",
    "Accuracy",
    "Rules",
    "Times faster",
]
COVERING = {
    "covering, correlation": CoveringClassifier("correlation", estimate_precision=False),
    "covering, m = 22.466": CoveringClassifier({"use": "m_estimate", "m": 22.466}, estimate_precision=False),
}
SECO = """
import sys, time, numpy as np
from mlrl.seco import SeCoClassifier
data = np.load(sys.argv[1])
start = time.process_time()
model = SeCoClassifier().fit(data["X"], np.eye(2, dtype=np.uint8)[data["y"]])
taken = time.process_time() - start
predicted = np.asarray(model.predict(data["test_X"])).argmax(axis=1)
print(taken, np.mean(predicted == data["test_y"]), sum(1 for _ in model.model_) - 1)
"""


def jrip(
    java: subprocess.Popen, folder: Path, train: Dataset, test: Dataset, prune: bool, repeats: int
) -> Fit:
    write_dataset(train, folder / "train.arff")
    write_dataset(test, folder / "test.arff")
    fits = []
    for _ in range(repeats):
        print(folder / "train.arff", folder / "test.arff", prune, sep="\t", file=java.stdin, flush=True)
        fits.append(Fit(*map(float, java.stdout.readline().split())))
    return min(fits)


def row(data: str, name: str, ours: Fit, peer: str, theirs: Fit) -> list[str]:
    def cells(result: Fit) -> list[str]:
        return [f"{result.seconds:.3g}", f"{100 * result.accuracy:.1f}", f"{result.rules:.0f}"]

    return [
        data,
        name,
        *cells(ours),
        peer,
        *cells(theirs),
        f"**{theirs.seconds / ours.seconds:.1f}**",
    ]


def beside_jrip(setup: Setup) -> str:
    command = ["java", "-cp", setup.weka, Path(__file__).with_name("JRipTimer.java")]
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as java,
    ):
        small = {name: [] for name in ["JRip -P", *COVERING]}
        for data in sets.uci("test10", setup.data_dir):
            for rows in stratified_folds(data.labels, 10, seed=0):
                split = [data.take(part) for part in rows]
                small["JRip -P"].append(jrip(java, Path(folder), *split, prune=False, repeats=2))
                for name, model in COVERING.items():
                    small[name].append(fit(model, *split))
        totals = {name: Fit(*np.mean(fits, axis=0) * [10, 1, 1]) for name, fits in small.items()}
        rows = [row("ten small sets", name, totals[name], "JRip -P", totals["JRip -P"]) for name in COVERING]

        letter = read_dataset(setup.data_dir / "large/letter.arff")
        split = [letter.take(part) for part in stratified_folds(letter.labels, 5, seed=0)[0]]
        unpruned, pruned = (jrip(java, Path(folder), *split, prune, repeats=1) for prune in (False, True))
    rows += [row("letter", name, fit(model, *split), "JRip -P", unpruned) for name, model in COVERING.items()]
    rows.append(
        row("letter", "RIPPER", fit(RipperClassifier(estimate_precision=False), *split), "JRip", pruned)
    )
    rows.append(row("letter", "rule list", fit(RuleListClassifier(), *split), "JRip", pruned))
    return (
        "JRip runs in a warm JVM; its start-up, its garbage collector's threads, file reading and our first "
        "compilation are left out. As it estimates no precision, covering and RIPPER do not either. "
        "The ten small sets: the sum of their mean fit times over 10 folds. "
        "letter: 16,000 rows to fit and 4,000 to test. "
        "The ratios can differ by half from one machine to another.\n\n" + table(HEADER, rows)
    )


def beside_seco(setup: Setup) -> str:
    if setup.seco_python is None:
        raise SystemExit("The section seco needs --seco-python: a Python that has mlrl-seco 0.12.3.")
    train, test = (
        sets.generated("f2", rows, 35, seed, shares=[0.7, 0.3]) for seed, rows in enumerate([100_000, 20_000])
    )
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "f2.npz")
        np.savez(file, X=train.table.values, y=train.labels, test_X=test.table.values, test_y=test.labels)
        answers = [
            subprocess.check_output([setup.seco_python, "-c", SECO, file], text=True) for _ in range(2)
        ]
    theirs = min(Fit(*map(float, answer.split())) for answer in answers)
    ours = fit(RuleListClassifier(), train, test, repeats=2)
    rows = [row("F2 at 70/30, 100,000 x 35", "rule list", ours, "mlrl-seco 0.12.3", theirs)]
    return "mlrl-seco has its default settings and one-hot targets.\n\n" + table(HEADER, rows)
