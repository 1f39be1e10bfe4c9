"""The interface for searching rules: what the author of a refiner, a searcher or a learner needs.

A `Refiner` offers conditions. A `SearchSpace` counts the `Examples` that each of them covers, and a
`Searcher` chooses among these `Candidates` until its rule, a `Cover`, is complete.
"""

from rulewright.search.examples import Cover, Examples
from rulewright.search.objective import Objective
from rulewright.search.refiners import Candidates, Column, ColumnRefiner, Refiner
from rulewright.search.searchers import Searcher, best_index
from rulewright.search.space import DEFAULT_REFINERS, SearchSpace

__all__ = [
    "DEFAULT_REFINERS",
    "Candidates",
    "Column",
    "ColumnRefiner",
    "Cover",
    "Examples",
    "Objective",
    "Refiner",
    "SearchSpace",
    "Searcher",
    "best_index",
]
