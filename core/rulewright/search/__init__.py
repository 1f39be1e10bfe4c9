"""What refiners and searchers are made of."""

from rulewright.search.examples import Cover, Examples
from rulewright.search.refiners import Candidates, Column, ColumnRefiner, Refiner
from rulewright.search.space import DEFAULT_REFINERS, Searcher, SearchSpace, best_index

__all__ = [
    "DEFAULT_REFINERS",
    "Candidates",
    "Column",
    "ColumnRefiner",
    "Cover",
    "Examples",
    "Refiner",
    "SearchSpace",
    "Searcher",
    "best_index",
]
