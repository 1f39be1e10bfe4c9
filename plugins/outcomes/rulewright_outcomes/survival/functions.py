"""A row's survival or cumulative hazard as a function of time, with the interface of scikit-survival's."""

from typing import Any

import attrs
import numpy as np

from rulewright.data import Floats
from rulewright_outcomes.survival.scorecard import SurvivalScorecard


@attrs.frozen(eq=False)
class CumulativeHazardFunction:
    """A row's cumulative hazard. Call it with a time or an array of times, as scikit-survival's `StepFunction`.

    Attributes
    ----------
    x, y : ndarray of shape (n_times,)
        The estimator's `unique_times_`, and the function's values there.
    a, b : float
        A factor and an offset of `y`, which are always 1 and 0.
    domain : tuple of float
        The first and the last time that it takes.
    """

    _card: SurvivalScorecard = attrs.field(repr=False)
    _hazard: float
    a = 1.0
    b = 0.0

    @property
    def x(self) -> Floats:
        """The times at which the function changes."""
        return self._card.unique_times

    @property
    def y(self) -> Floats:
        """The values at `x`."""
        return self._values(self.x)

    @property
    def domain(self) -> tuple[float, float]:
        """From 0 to the end of the training rows."""
        return 0.0, self._card.times[-1]

    def __call__(self, x: Any) -> Any:
        """Give the value at each of some times, or a number for one time."""
        values = self._values(self._card.read_times(x))
        return values[0] if len(values) == 1 else values

    def _values(self, times: Floats) -> Floats:
        return self._hazard * self._card.cumulative_hazard(times)


class SurvivalFunction(CumulativeHazardFunction):
    """A row's chance of lasting past a time. Its attributes are those of `CumulativeHazardFunction`."""

    def _values(self, times: Floats) -> Floats:
        return np.exp(-super()._values(times))
