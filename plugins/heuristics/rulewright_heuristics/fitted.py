"""Heuristics that were fitted to data, and their JSON files."""

from collections.abc import Callable
from functools import partial
from importlib import resources
from pathlib import Path
from typing import Annotated, Any, Literal

import attrs
import numpy as np
import pydantic
from numpy.typing import NDArray

from rulewright.data import Floats
from rulewright.errors import ModelFileError
from rulewright.hooks.parameters import NonNegative, Share
from rulewright.runtime.files import read_stored
from rulewright.runtime.stored import Stored, damaged
from rulewright_heuristics.formulas import generalized_m, m_estimate, precision

FORMAT = "rulewright-heuristic"
VERSION = 1

# Among this many candidates, most share their counts with another.
_WORTH_MERGING = 500

Feature = Literal["prior", "length", "examples"]


class _MEstimate(Stored):
    kind: Literal["m_estimate"]
    m: NonNegative

    def formula(self) -> Callable[..., Any]:
        return partial(m_estimate, m=self.m)


class _GeneralizedM(Stored):
    kind: Literal["generalized_m"]
    m: NonNegative
    c: Share

    def formula(self) -> Callable[..., Any]:
        return partial(generalized_m, m=self.m, c=self.c)


class _Table(Stored):
    """`values[p][n]`, and plain precision beyond the table."""

    kind: Literal["table"]
    values: Annotated[list[list[float]], pydantic.Field(min_length=2)]

    @pydantic.model_validator(mode="after")
    def _is_square(self) -> "_Table":
        if any(len(row) != len(self.values) for row in self.values):
            raise ValueError("the table must be square")
        return self

    def formula(self) -> Callable[..., Any]:
        return partial(_look_up, table=np.array(self.values))


class _Network(Stored):
    """One hidden layer of tanh nodes on log(1 + p), log(1 + n), precision and the features; a linear output."""

    kind: Literal["network"]
    features: list[Feature]
    hidden_weights: list[list[float]]
    hidden_biases: list[float]
    output_weights: list[float]
    output_bias: float

    @pydantic.model_validator(mode="after")
    def _shapes_agree(self) -> "_Network":
        widths = {len(self.hidden_biases), len(self.output_weights), *map(len, self.hidden_weights)}
        if len(widths) > 1 or len(self.hidden_weights) != 3 + len(self.features):
            raise ValueError("the shapes of the weights do not agree")
        return self

    def formula(self) -> Callable[..., Any]:
        weights = self.hidden_weights, self.hidden_biases, self.output_weights
        # Single precision makes tanh several times faster, and is ample for a fitted estimate.
        hidden, biases, output = (np.array(values, dtype=np.float32) for values in weights)
        return _NetworkFormula(tuple(self.features), hidden, biases, output, self.output_bias)


class _File(Stored):
    format: str
    version: int
    heuristic: Annotated[_MEstimate | _GeneralizedM | _Table | _Network, pydantic.Field(discriminator="kind")]
    fit: dict[str, Any] = pydantic.Field(default_factory=dict)


@attrs.frozen(eq=False)
class _NetworkFormula:
    features: tuple[Feature, ...]
    hidden: NDArray[np.float32]
    biases: NDArray[np.float32]
    output: NDArray[np.float32]
    output_bias: float

    def __call__(
        self, p: Floats, n: Floats, P: float, N: float, length: int = 1, examples: float | None = None
    ) -> Floats:
        places: Any = ...
        if np.ndim(P) == 0 and np.ndim(p) == 1 and len(p) > _WORTH_MERGING:
            import pandas as pd

            places, pairs = pd.factorize(p + 1j * n)
            p, n = pairs.real, pairs.imag
        known = {
            "prior": P / (P + N),
            "length": np.log1p(length),
            "examples": np.log1p(P + N if examples is None else examples),
        }
        inputs = np.broadcast_arrays(
            np.log1p(p), np.log1p(n), precision(p, n, P, N), *(known[f] for f in self.features)
        )
        nodes = np.stack(inputs, axis=-1, dtype=np.float32) @ self.hidden
        nodes += self.biases
        scores = np.einsum("...k,k", np.tanh(nodes, out=nodes), self.output)
        return np.asarray(scores[places], dtype=np.float64) + self.output_bias


def fitted(path: Path | None = None, heuristic: dict[str, Any] | None = None) -> Callable[..., Any]:
    """A heuristic from a file that the study rule_precision wrote, or from that file's key "heuristic"."""
    if (path is None) == (heuristic is None):
        raise ModelFileError("a fitted heuristic needs either `path` or `heuristic`")
    inline = {"format": FORMAT, "version": VERSION, "heuristic": heuristic}
    try:
        return _File.model_validate(
            read_stored(path, FORMAT, VERSION) if path else inline
        ).heuristic.formula()
    except pydantic.ValidationError as error:
        raise damaged(path or "the fitted heuristic", error) from error


vars(fitted)["file_suffix"] = ".json"  # so that a file's name alone names a heuristic


def neural_net() -> Callable[..., Any]:
    """The network of "Modeling Rule Precision", as we fitted it on the paper's 27 data sets."""
    with resources.as_file(resources.files("rulewright_heuristics") / "neural_net.json") as path:
        return fitted(path)


def _look_up(p: Floats, n: Floats, P: float, N: float, table: Floats) -> Floats:
    """Counts that weights made fractional are interpolated."""
    p, n = np.broadcast_arrays(np.asarray(p, dtype=np.float64), np.asarray(n, dtype=np.float64))
    scores, last = np.array(precision(p, n, P, N)), len(table) - 1
    inside = (p <= last) & (n <= last)
    row, column = np.minimum(p[inside], last - 1).astype(int), np.minimum(n[inside], last - 1).astype(int)
    down, right = p[inside] - row, n[inside] - column
    upper = table[row, column] * (1 - right) + table[row, column + 1] * right
    lower = table[row + 1, column] * (1 - right) + table[row + 1, column + 1] * right
    scores[inside] = upper * (1 - down) + lower * down
    return scores
