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
    """Declare the properties of a heuristic, as in `@heuristic(monotone=True)`.

    A heuristic is a function `h(p, n, P, N)` that scores a rule which covers p of P positive and n of N negative
    examples. It gets p and n as arrays and must work elementwise. Higher is better. If it has a parameter named
    `length` or `examples`, it also gets the number of the rule's conditions, or the size of the training set.
    It works without this decorator too, with neither property.

    Parameters
    ----------
    monotone : bool, default=False
        Promises that the score falls as n grows, and rises with p (where n = 0 it may stay level). The search
        is then faster: it prunes by the bound h(p, 0), and skips the thresholds that a neighbour beats.
    relative : bool, default=False
        Says that it scores a rule against its parent, as Foil's gain does. It then gets the parent's counts
        as P and N.

    Returns
    -------
    callable
        A decorator that marks the function and returns it.
    """

    def declare(function: Formula) -> Formula:
        vars(function).update(monotone=monotone, relative=relative)
        return function

    return declare


@attrs.frozen
class Heuristic:
    """A heuristic's formula with its name and its properties, as a searcher gets it.

    Attributes
    ----------
    name : str
        The name by which error messages call it.
    formula : callable
        The function `h(p, n, P, N)`.
    monotone, relative : bool
        What the decorator `heuristic` declared.
    context : tuple of str
        Which of the parameters "length" and "examples" the formula takes.
    """

    name: str
    formula: Callable[..., Any]
    monotone: bool = False
    relative: bool = False
    context: tuple[str, ...] = ()

    @classmethod
    def of(cls, formula: Callable[..., Any], name: str) -> Heuristic:
        """Wrap a formula under this name, with the properties that it declares. A `Heuristic` stays as it is."""
        if isinstance(formula, Heuristic):
            return formula
        declared = formula.func if isinstance(formula, partial) else formula
        parameters = inspect.signature(formula).parameters
        return cls(
            name,
            formula,
            monotone=bool(getattr(declared, "monotone", False)),
            relative=bool(getattr(declared, "relative", False)),
            context=tuple(key for key in ("length", "examples") if key in parameters),
        )

    def __call__(
        self, p: Floats, n: Floats, P: float, N: float, length: int = 1, examples: float | None = None
    ) -> Floats:
        """Score some rules, and check the result.

        Parameters
        ----------
        p, n : ndarray
            The weights of the positive and of the negative examples that each rule covers.
        P, N : float
            The weights of all positive and all negative examples, or the parent's for a relative heuristic.
        length : int, default=1
            The number of conditions of these rules.
        examples : float, optional
            The weight of the whole training set. By default it is P + N.

        Returns
        -------
        ndarray
            A score for each rule. Higher is better.

        Raises
        ------
        RulewrightError
            If the formula fails, returns another shape than that of `p`, or returns NaN.
        """
        try:
            if self.context:
                values = {"length": length, "examples": P + N if examples is None else examples}
                result = self.formula(p, n, P, N, **{key: values[key] for key in self.context})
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
        if scores.size and math.isnan(scores.item(index := int(scores.argmax()))):
            raise RulewrightError(
                f"The heuristic {self.name!r} returned NaN for p={p.flat[index]:g}, n={n.flat[index]:g}, "
                f"P={P:g}, N={N:g}."
            )
        return scores
