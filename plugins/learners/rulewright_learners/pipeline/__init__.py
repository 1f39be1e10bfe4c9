"""The pipeline that the list, the set and the scorecards share. A learner only selects rules."""

from rulewright_learners.pipeline.estimator import Selector
from rulewright_learners.pipeline.lesson import Lesson
from rulewright_learners.pipeline.problem import Problem

__all__ = ["Lesson", "Problem", "Selector"]
