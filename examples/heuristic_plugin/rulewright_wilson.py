"""A heuristic plugin: one formula and one hook."""

from collections.abc import Callable

import numpy as np

from rulewright import heuristic, hookimpl


@heuristic(monotone=True)
def wilson(p: np.ndarray, n: np.ndarray, P: float, N: float, z: float = 1.96) -> np.ndarray:
    """The lower end of Wilson's confidence interval for the precision."""
    covered = p + n
    return (p + z**2 / 2 - z * np.sqrt(p * n / covered + z**2 / 4)) / (covered + z**2)


@hookimpl
def rulewright_heuristics() -> dict[str, Callable[..., np.ndarray]]:
    return {"wilson": wilson}
