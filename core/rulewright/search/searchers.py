"""What a searcher must provide, and how it picks the best of its candidates."""

from typing import Any, Protocol

import numpy as np

from rulewright.data import Floats
from rulewright.heuristics import Heuristic
from rulewright.runtime.jit import kernel
from rulewright.search.examples import Cover
from rulewright.search.space import SearchSpace


class Searcher(Protocol):
    """A strategy that finds one rule. Any callable with this signature will do.

    A searcher that cannot use some heuristics may also have a method `check_heuristic(heuristic)`, which
    raises a `ConfigError` for those before a fit begins.
    """

    def __call__(
        self, start: Cover, space: SearchSpace, heuristic: Heuristic, rng: np.random.Generator
    ) -> Cover:
        """Find a good refinement of `start`.

        Parameters
        ----------
        start : Cover
            The rule to begin with, usually the empty rule on the rows that are still to be covered.
        space : SearchSpace
            Counts the refinements of a rule, and applies them.
        heuristic : Heuristic
            `heuristic(p, n, P, N)` scores arrays of counts. Higher is better.
        rng : numpy.random.Generator
            The only source of randomness to use, so that a seed repeats the result.

        Returns
        -------
        Cover
            What `space.refine` made of `start`, or `start` itself if no refinement is better.
        """


def best_index(scores: Floats, rng: np.random.Generator) -> int:
    """Find the highest score, and break ties at random.

    Parameters
    ----------
    scores : ndarray of shape (n_candidates,)
        At least one score, and no NaN.
    rng : numpy.random.Generator
        One number is drawn from it, whether there is a tie or not.

    Returns
    -------
    int
        The index of the winner.
    """
    return int(_pick_best(np.ascontiguousarray(scores), rng.random()))


@kernel
def _pick_best(scores: Any, draw: float) -> int:
    """Return the index of the highest score. `draw`, from [0, 1), chooses among ties."""
    best_score = scores[0]
    winner = n_ties = 0
    for index in range(len(scores)):
        if scores[index] >= best_score:
            if scores[index] > best_score:
                best_score = scores[index]
                winner = index
                n_ties = 0
            n_ties += 1
    ties_to_skip = int(draw * n_ties)
    while ties_to_skip:
        winner += 1
        ties_to_skip -= scores[winner] == best_score
    return winner
