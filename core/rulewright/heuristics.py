"""What a heuristic declares about itself, and the checks on what it returns."""

from __future__ import annotations

import inspect
import math
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

import attrs
import numpy as np

from rulewright.data import Floats
from rulewright.errors import RulewrightError

Formula = TypeVar("Formula", bound=Callable[..., Any])


def heuristic(*, monotone: bool = False, relative: bool = False) -> Callable[[Formula], Formula]:
    """Declares properties of a function `h(p, n, P, N)`.

    monotone: the score falls as n grows, and rises with p (where n = 0 it may stay level). The search then
        prunes by the bound h(p, 0), and skips thresholds that a neighbour beats.
    relative: it scores a rule against its parent, whose counts it gets as P and N.
    """

    def declare(function: Formula) -> Formula:
        vars(function).update(monotone=monotone, relative=relative)
        return function

    return declare


@attrs.frozen
class Heuristic:
    """A formula with its name and properties. Calling it checks the result."""

    name: str
    formula: Callable[..., Any]
    monotone: bool = False
    relative: bool = False
    #: Which of `length` (of the scored rules) and `examples` (in the training set) the formula takes.
    context: tuple[str, ...] = ()

    @classmethod
    def of(cls, formula: Callable[..., Any], name: str) -> Heuristic:
        if isinstance(formula, Heuristic):
            return formula
        declared = formula.func if isinstance(formula, partial) else formula
        takes = inspect.signature(formula).parameters
        return cls(
            name,
            formula,
            monotone=bool(getattr(declared, "monotone", False)),
            relative=bool(getattr(declared, "relative", False)),
            context=tuple(key for key in ("length", "examples") if key in takes),
        )

    def __call__(
        self, p: Floats, n: Floats, P: float, N: float, length: int = 1, examples: float | None = None
    ) -> Floats:
        try:
            if self.context:
                known = {"length": length, "examples": P + N if examples is None else examples}
                result = self.formula(p, n, P, N, **{key: known[key] for key in self.context})
            else:
                result = self.formula(p, n, P, N)
            scores = np.asarray(result, dtype=np.float64)
        except Exception as error:
            raise RulewrightError(
                f"The heuristic {self.name!r} failed on arrays of counts: {type(error).__name__}: {error}"
            ) from error
        if scores.shape != p.shape:
            raise RulewrightError(
                f"The heuristic {self.name!r} returned the shape {scores.shape} for counts of the shape "
                f"{p.shape}. It must work elementwise."
            )
        # argmax finds a NaN if there is one, at a fraction of the cost of isnan().any().
        if scores.size and math.isnan(scores.item(worst := int(scores.argmax()))):
            raise RulewrightError(
                f"The heuristic {self.name!r} returned NaN for p={p.flat[worst]:g}, n={n.flat[worst]:g}, "
                f"P={P:g}, N={N:g}."
            )
        return scores
