"""The data that the benchmarks and the fitting of precision models use."""

from pathlib import Path

import numpy as np
from sklearn.datasets import make_blobs, make_classification

from rulewright.components import build
from rulewright.data import Attribute, Dataset, Table
from rulewright.data.frames import infer_table


def uci(group: str, data_dir: Path) -> list[Dataset]:
    sources = build("dataset", {"use": "uci", "group": group, "data_dir": data_dir}).members()
    return [source.load(0) for source in sources]


def generated(name: str, examples: int, attributes: int, seed: int = 0, **settings: object) -> Dataset:
    spec = {"use": name, "examples": examples, "attributes": attributes, **settings}
    return build("dataset", spec).load(seed)


def clusters(examples: int, attributes: int, classes: int, seed: int) -> Dataset:
    """Noisy Gaussian clusters, with redundant and useless attributes."""
    informative = min(8, attributes // 2)
    X, y = make_classification(
        examples,
        attributes,
        n_informative=informative,
        n_redundant=informative // 2,
        n_classes=classes,
        flip_y=0.08,
        random_state=seed,
    )
    return Dataset(
        f"clusters {attributes}x{classes}", infer_table(np.round(X, 2)), "class", tuple(range(classes)), y
    )


def risks(examples: int, attributes: int, share: float, seed: int) -> Dataset:
    """A smooth risk from four of the attributes, which is about `share` on average. Every other one is nominal."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(examples, attributes)).round(2)
    odds = X[:, :4] @ [0.8, 0.6, 0.4, 0.3] + np.log(share / (1 - share)) - 0.4
    y = rng.random(examples) < 1 / (1 + np.exp(-odds))
    columns = {
        f"x{i}": np.digitize(x, [-1, -0.3, 0.3, 1]).astype(str) if i % 2 else x for i, x in enumerate(X.T)
    }
    return Dataset(f"risks {attributes}x{share}", infer_table(columns), "class", (0, 1), y.astype(np.int64))


def numbers(examples: int, attributes: int) -> Dataset:
    X = np.random.default_rng(0).normal(size=(examples, attributes))
    return Dataset("numbers", infer_table(X), "class", (0, 1), (X[:, 0] + X[:, 1] > 0).astype(np.int64))


def categories(examples: int, attributes: int) -> Dataset:
    codes = np.random.default_rng(0).integers(20, size=(examples, attributes))
    columns = tuple(Attribute(f"x{i}", tuple(f"v{code}" for code in range(20))) for i in range(attributes))
    codes[:, :2] %= 3  # or a hundred rows could not tell these two from chance
    y = (codes[:, 0] == 0) | (codes[:, 1] == 0)
    return Dataset(
        "categories", Table(columns, codes.astype(np.float64)), "class", (0, 1), y.astype(np.int64)
    )


def blobs(examples: int, classes: int) -> Dataset:
    X, y = make_blobs(examples, 10, centers=classes, cluster_std=2, random_state=0)
    return Dataset("blobs", infer_table(X), "class", tuple(range(classes)), y)


def mixed(rows: int, columns: int, categories: int, task: str = "classes") -> Dataset:
    """A noisy outcome of four numbers and a column of so many categories. The other numbers are noise.

    For the `task` "number" it is the outcome itself, and for "time" the time to an event, of which some are not seen.
    """
    rng = np.random.default_rng(0)
    values = rng.normal(size=(rows, columns)).round(3)
    values[:, 0] = rng.integers(categories, size=rows)
    kind, a, b, c, d = values[:, :5].T
    outcome = a + 2 * ((b > 0) & (c > 0.5)) - np.abs(d) + (kind % 4 == 0) + rng.logistic(size=rows) / 2
    attributes = [Attribute("kind", tuple(f"k{n}" for n in range(categories)))]
    table = Table((*attributes, *(Attribute(f"x{n}") for n in range(1, columns))), values)
    if task == "classes":
        return Dataset("mixed", table, "y", ("no", "yes"), (outcome > 0.7).astype(np.int64))
    if task == "number":
        return Dataset("mixed", table, "y", (), outcome)
    return Dataset("mixed", table, "y", (), np.exp(-outcome), inputs={"events": rng.random(rows) < 0.7})
