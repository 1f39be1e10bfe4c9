"""Fits heuristics to the test precision of recorded rules by least squares, as Section 5.2 of the paper does."""

import json
import warnings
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

#: The columns of the records that a heuristic takes, in the order of its arguments.
ARGUMENTS = ["p", "n", "P", "N", "length", "examples"]
#: The paper's network is stored as a table of its outputs, for p and n up to this.
TABLE_LIMIT = 50
#: A network is the mean of this many, each with so many hidden nodes, and trained for so many iterations.
_N_NETWORKS = 10
_HIDDEN_NODES = 5
_ITERATIONS = 200
#: This is added to the spread of each input, so that a constant one can be scaled too.
_MIN_SCALE = 1e-3
#: The decimals of a stored parameter.
_DECIMALS = 6
#: What the networks beyond the paper's get besides the counts.
_FURTHER_INPUTS = {
    "prior_net": ["prior"],
    "context_net": ["prior", "length", "examples"],
    "lookahead_net": ["prior"],
}


@attrs.frozen
class FittedHeuristic:
    """A heuristic that was fitted to records.

    Attributes
    ----------
    name : str
        The kind of fit.
    stored : dict
        Its parameters, as its file has them under "heuristic".
    rss : float
        The residual sum of squares.
    records : int
        The number of records that it was fitted to.
    """

    name: str
    stored: dict[str, Any]
    rss: float
    records: int

    def heuristic(self) -> Heuristic:
        """Build the heuristic."""
        return attrs.evolve(_build(self.stored), name=self.name)  # type: ignore[no-any-return]

    def file_text(self) -> str:
        """Write the JSON file that a learner takes as its heuristic."""
        fit = {"records": self.records, "rss": round(self.rss, 4)}
        document = {"format": "rulewright-heuristic", "version": 1, "fit": fit, "heuristic": self.stored}
        return json.dumps(document, separators=(",", ":")).replace("],[", "],\n[") + "\n"


def fit_heuristic(name: FitName, records: pd.DataFrame, seed: int) -> dict[str, Any]:
    """Fit one kind of heuristic to the kept records, in a worker. Gives the attributes of a `FittedHeuristic`."""
    target = "final_precision" if name == "lookahead_net" else "test_precision"
    records = records.dropna(subset=target)
    observed = records[target].to_numpy()
    p, n, P, N, length, examples = records[ARGUMENTS].to_numpy(float).T
    prior = P / (P + N)
    stored: dict[str, Any]
    if name == "m_estimate":
        (m,) = _least_squares(lambda m: (p + m * prior) / (p + n + m) - observed, [2], [np.inf])
        stored = {"kind": name, "m": m}
    elif name == "generalized_m":
        m, c = _least_squares(lambda m, c: (p + m * c) / (p + n + m) - observed, [2, 0.5], [np.inf, 1])
        stored = {"kind": name, "m": m, "c": c}
    else:
        # A coarse prior lets many records share a row of the fit.
        further = {"prior": prior.round(2), "length": np.log1p(length), "examples": np.log1p(examples)}
        features = _FURTHER_INPUTS.get(name, [])
        inputs = np.column_stack([np.log1p(p), np.log1p(n), p / (p + n), *(further[key] for key in features)])
        stored = {"kind": "network", "features": features, **_fit_network(inputs, observed, seed)}
    if name == "neural_net":
        grid = np.indices((TABLE_LIMIT + 1, TABLE_LIMIT + 1), float)
        stored = {"kind": "table", "values": _build(stored)(*grid, 1, 1).round(5).tolist()}
    residuals = predict_precision(_build(stored), records) - observed
    return {"name": name, "stored": stored, "rss": float(residuals @ residuals), "records": len(records)}


def predict_precision(heuristic: Heuristic, records: pd.DataFrame) -> Floats:
    """Give a fitted heuristic's score for each record. Unlike others, it takes arrays for all its arguments."""
    return heuristic(*records[ARGUMENTS].to_numpy(float).T)


def _build(stored: dict[str, Any]) -> Any:
    return build("heuristic", {"use": "fitted", "heuristic": stored})


def _least_squares(residuals: Any, start: list[float], upper: list[float]) -> list[float]:
    """Find the arguments of `residuals`, each between 0 and its `upper` bound, that give the least squares."""
    solution = least_squares(lambda values: residuals(*values), start, bounds=(0, upper))
    return [round(value, _DECIMALS) for value in solution.x.tolist()]


def _fit_network(inputs: Floats, observed: Floats, seed: int) -> dict[str, Any]:
    """Fit several small networks, and give their mean as the weights of one wide network on unscaled inputs."""
    # Equal inputs become one row with their mean and their number: the same least squares, on far fewer rows.
    distinct, groups, sizes = np.unique(inputs, axis=0, return_inverse=True, return_counts=True)
    means = np.bincount(groups, observed) / sizes
    centre = inputs.mean(axis=0)
    scale = inputs.std(axis=0) + _MIN_SCALE
    networks = []
    for index in range(_N_NETWORKS):
        network = MLPRegressor(
            hidden_layer_sizes=_HIDDEN_NODES,
            activation="tanh",
            solver="lbfgs",
            alpha=1.0,
            max_iter=_ITERATIONS,
            tol=1e-6,
            random_state=derive_seed(seed, index),
        )
        with warnings.catch_warnings(action="ignore"):  # that the iterations ran out
            network.fit((distinct - centre) / scale, means, sample_weight=sizes)
        networks.append(network.coefs_ + network.intercepts_)
    hidden_weights, output_weights, hidden_biases, output_biases = zip(*networks, strict=True)
    unscaled_weights = np.hstack(hidden_weights) / scale[:, None]
    parameters = {
        "hidden_weights": unscaled_weights,
        "hidden_biases": np.ravel(hidden_biases) - centre @ unscaled_weights,
        "output_weights": np.ravel(output_weights) / _N_NETWORKS,
        "output_bias": np.mean(output_biases),
    }
    return {name: values.round(_DECIMALS).tolist() for name, values in parameters.items()}
