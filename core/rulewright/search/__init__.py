"""What refiners and searchers are made of."""

from rulewright.search.columns import Column
from rulewright.search.counter import Candidates
from rulewright.search.examples import Cover, Examples
from rulewright.search.objective import Objective
from rulewright.search.refiners import ColumnRefiner, Refiner
from rulewright.search.space import DEFAULT_REFINERS, Searcher, SearchSpace, best_index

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
