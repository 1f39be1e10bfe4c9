"""The pipeline that the list, the set and the scorecards share. A learner only selects rules."""

from rulewright_engine.selection.problem import Problem
from rulewright_engine.selection.selector import Selector
from rulewright_engine.selection.training_set import TrainingSet

__all__ = ["Problem", "Selector", "TrainingSet"]
