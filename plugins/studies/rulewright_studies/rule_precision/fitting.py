"""Section 5.2: heuristics fitted to the test precision of rules, by least squares."""

import json
import warnings
from collections.abc import Callable
from typing import Any, Literal

import attrs
import numpy as np
import pandas as pd
from scipy.optimize import least_squares
from sklearn.neural_network import MLPRegressor

from rulewright.components import build
from rulewright.data import Floats
from rulewright.heuristics import Heuristic
from rulewright_engine.seeds import derive_seed

FitName = Literal[
    "m_estimate", "generalized_m", "neural_net", "counts_net", "prior_net", "context_net", "lookahead_net"
]

TABLE_LIMIT = 50
_HIDDEN_NODES = 5
_NETWORKS = 10
_ITERATIONS = 200

# The networks beyond the paper's: their inputs besides the counts, and what they predict.
_EXTENDED = {
    "counts_net": ([], "test_precision"),
    "prior_net": (["prior"], "test_precision"),
    "context_net": (["prior", "length", "examples"], "test_precision"),
    "lookahead_net": (["prior"], "final_precision"),
}
COLUMNS = ["p", "n", "P", "N", "length", "examples", "test_precision", "final_precision"]


@attrs.frozen
class Fitted:
    """`stored` is the key "heuristic" of its file; `rss` is the residual sum of squares on `records` records."""

    name: str
    stored: dict[str, Any]
    rss: float
    records: int

    @property
    def spec(self) -> dict[str, Any]:
        return {"use": "fitted", "heuristic": self.stored}

    def heuristic(self) -> Heuristic:
        return attrs.evolve(build("heuristic", self.spec), name=self.name)  # type: ignore[no-any-return]

    def file_text(self) -> str:
        fit = {"records": self.records, "rss": round(self.rss, 4)}
        document = {"format": "rulewright-heuristic", "version": 1, "fit": fit, "heuristic": self.stored}
        return json.dumps(document, separators=(",", ":")).replace("],[", "],\n[") + "\n"


def fit(name: FitName, kept: pd.DataFrame, seed: int) -> dict[str, Any]:
    """The fields of a `Fitted`."""
    features, target = _EXTENDED.get(name, ([], "test_precision"))
    kept = kept.dropna(subset=target)
    p, n, prior = (
        kept["p"].to_numpy(float),
        kept["n"].to_numpy(float),
        (kept["P"] / (kept["P"] + kept["N"])).to_numpy(),
    )
    observed = kept[target].to_numpy()
    stored: dict[str, Any]
    if name == "m_estimate":
        (m,) = _least_squares(lambda m: (p + m * prior) / (p + n + m) - observed, [2], [np.inf])
        stored = {"kind": name, "m": m}
    elif name == "generalized_m":
        m, c = _least_squares(lambda m, c: (p + m * c) / (p + n + m) - observed, [2, 0.5], [np.inf, 1])
        stored = {"kind": name, "m": m, "c": c}
    else:
        # A coarse prior lets many records share a row of the fit.
        extra = {
            "prior": prior.round(2),
            "length": np.log1p(kept["length"]),
            "examples": np.log1p(kept["examples"]),
        }
        inputs = np.column_stack([_count_inputs(p, n), *(extra[feature] for feature in features)])
        stored = {"kind": "network", "features": features, **_mean_network(inputs, observed, seed)}
        if name == "neural_net":
            grid = np.mgrid[: TABLE_LIMIT + 1, : TABLE_LIMIT + 1].astype(float)
            table = Fitted(name, stored, 0, 0).heuristic()(grid[0], grid[1], 1, 1)
            stored = {"kind": "table", "values": table.round(5).tolist()}
    residuals = predictions(Fitted(name, stored, 0, 0).heuristic(), kept) - observed
    return {"name": name, "stored": stored, "rss": float(residuals @ residuals), "records": len(kept)}


def predictions(heuristic: Heuristic, records: pd.DataFrame) -> Floats:
    """A fitted heuristic's score for each record. These formulas take arrays for all their arguments."""
    columns: list[Any] = [
        records[name].to_numpy(float) for name in ("p", "n", "P", "N", "length", "examples")
    ]
    return heuristic(*columns)


def _least_squares(residuals: Callable[..., Floats], start: list[float], upper: list[float]) -> list[float]:
    solution = least_squares(lambda values: residuals(*values), start, bounds=(0, upper))
    return [round(float(value), 6) for value in solution.x]


def _count_inputs(p: Floats, n: Floats) -> Floats:
    return np.column_stack([np.log1p(p), np.log1p(n), p / (p + n)])


def _mean_network(inputs: Floats, observed: Floats, seed: int) -> dict[str, Any]:
    """The mean of ten small networks, as one wide network."""
    # Equal inputs become one row with their mean and their number: the same least squares, on far fewer rows.
    distinct, group, sizes = np.unique(inputs, axis=0, return_inverse=True, return_counts=True)
    means = np.bincount(group, observed) / sizes
    centre, scale = inputs.mean(axis=0), inputs.std(axis=0) + 1e-3
    networks = []
    for index in range(_NETWORKS):
        network = MLPRegressor(
            hidden_layer_sizes=(_HIDDEN_NODES,),
            activation="tanh",
            solver="lbfgs",
            alpha=1.0,
            max_iter=_ITERATIONS,
            tol=1e-6,
            random_state=derive_seed(seed, index),
        )
        with warnings.catch_warnings(action="ignore"):  # that the iterations ran out
            networks.append(network.fit((distinct - centre) / scale, means, sample_weight=sizes))
    hidden = np.hstack([network.coefs_[0] for network in networks]) / scale[:, None]
    biases = np.concatenate([network.intercepts_[0] for network in networks]) - centre @ hidden
    return {
        "hidden_weights": hidden.round(6).tolist(),
        "hidden_biases": biases.round(6).tolist(),
        "output_weights": (np.vstack([network.coefs_[1] for network in networks])[:, 0] / _NETWORKS)
        .round(6)
        .tolist(),
        "output_bias": round(float(np.mean([network.intercepts_[1] for network in networks])), 6),
    }
