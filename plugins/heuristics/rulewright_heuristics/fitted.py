"""Heuristics that were fitted to data, and their JSON files.

Each kind of fitted heuristic has a schema here, whose method `formula` builds the function `h(p, n, P, N)`.
"""

from collections.abc import Callable
from functools import partial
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

# Among more candidates than this, most share their counts with another, so the network scores each pair once.
_MANY_CANDIDATES = 500

Feature = Literal["prior", "length", "examples"]


class _MEstimate(Stored):
    """The m-estimate with a fitted m."""

    kind: Literal["m_estimate"]
    m: NonNegative

    def formula(self) -> Callable[..., Any]:
        """Build the heuristic's function."""
        return partial(m_estimate, m=self.m)


class _GeneralizedM(Stored):
    """The generalized m-estimate with a fitted m and c."""

    kind: Literal["generalized_m"]
    m: NonNegative
    c: Share

    def formula(self) -> Callable[..., Any]:
        """Build the heuristic's function."""
        return partial(generalized_m, m=self.m, c=self.c)


class _Table(Stored):
    """A table of scores, `values[p][n]`. Beyond the table, the score is plain precision."""

    kind: Literal["table"]
    values: Annotated[list[list[float]], pydantic.Field(min_length=2)]

    @pydantic.model_validator(mode="after")
    def _is_square(self) -> "_Table":
        if any(len(row) != len(self.values) for row in self.values):
            raise ValueError("the table must be square")
        return self

    def formula(self) -> Callable[..., Any]:
        """Build the heuristic's function."""
        return partial(_look_up, table=np.array(self.values))


class _Network(Stored):
    """A network with one hidden layer of tanh nodes and a linear output.

    Its inputs are log(1 + p), log(1 + n), the precision, and the `features`.
    """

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
        """Build the heuristic's function."""
        weights = self.hidden_weights, self.hidden_biases, self.output_weights
        # Single precision makes tanh several times faster, and is ample for a fitted estimate.
        hidden, biases, output = (np.array(values, dtype=np.float32) for values in weights)
        return _NetworkFormula(tuple(self.features), hidden, biases, output, self.output_bias)


class _File(Stored):
    """A whole file. `fit` records how the heuristic was fitted, and is not used."""

    format: str
    version: int
    heuristic: Annotated[_MEstimate | _GeneralizedM | _Table | _Network, pydantic.Field(discriminator="kind")]
    fit: dict[str, Any] = pydantic.Field(default_factory=dict)


@attrs.frozen(eq=False)
class _NetworkFormula:
    """Scores rules by the network that `_Network` stores."""

    features: tuple[Feature, ...]
    hidden: NDArray[np.float32]
    biases: NDArray[np.float32]
    output: NDArray[np.float32]
    output_bias: float

    def __call__(
        self, p: Floats, n: Floats, P: float, N: float, length: int = 1, examples: float | None = None
    ) -> Floats:
        pair_of_rule: Any = ...
        if np.ndim(P) == 0 and np.ndim(p) == 1 and len(p) > _MANY_CANDIDATES:
            import pandas as pd

            pair_of_rule, pairs = pd.factorize(p + 1j * n)
            p, n = pairs.real, pairs.imag
        features = {
            "prior": P / (P + N),
            "length": np.log1p(length),
            "examples": np.log1p(P + N if examples is None else examples),
        }
        inputs = np.broadcast_arrays(
            np.log1p(p), np.log1p(n), precision(p, n, P, N), *(features[name] for name in self.features)
        )
        nodes = np.stack(inputs, axis=-1, dtype=np.float32) @ self.hidden
        nodes += self.biases
        scores = np.einsum("...k,k", np.tanh(nodes, out=nodes), self.output)
        return np.asarray(scores[pair_of_rule], dtype=np.float64) + self.output_bias


def fitted(path: Path | None = None, heuristic: dict[str, Any] | None = None) -> Callable[..., Any]:
    """Load a heuristic that the study rule_precision fitted.

    Parameters
    ----------
    path : Path, optional
        The JSON file that the study wrote.
    heuristic : dict, optional
        The value of that file's key "heuristic", in place of `path`.

    Returns
    -------
    callable
        The function `h(p, n, P, N)`.

    Raises
    ------
    ModelFileError
        If the content is damaged, or if not exactly one of the two parameters is given.
    """
    if (path is None) == (heuristic is None):
        raise ModelFileError("a fitted heuristic needs either `path` or `heuristic`")
    if path is None:
        content = {"format": FORMAT, "version": VERSION, "heuristic": heuristic}
    else:
        content = read_stored(path, FORMAT, VERSION)
    try:
        return _File.model_validate(content).heuristic.formula()
    except pydantic.ValidationError as error:
        raise damaged(path or "the fitted heuristic", error) from error


vars(fitted)["file_suffix"] = ".json"  # so that a file's name alone names a heuristic


def neural_net() -> Callable[..., Any]:
    """The network of "Modeling Rule Precision", as we fitted it on the paper's 27 data sets."""
    return fitted(Path(__file__).with_name("neural_net.json"))


def _look_up(p: Floats, n: Floats, P: float, N: float, table: Floats) -> Floats:
    """Score rules by `table[p, n]`, or by precision beyond it. Fractional counts are interpolated."""
    from scipy.ndimage import map_coordinates  # no other heuristic needs SciPy

    counts = np.array(np.broadcast_arrays(p, n), np.float64)
    scores = map_coordinates(table, counts.reshape(2, -1), order=1).reshape(counts.shape[1:])
    return np.where(counts.max(axis=0) <= len(table) - 1, scores, precision(p, n, P, N))
