"""The pipeline that the list, the set and the scorecards share, so that a learner only selects rules.

- `selector` holds `Selector`, the base of such a learner, which runs the steps below.
- `problem` holds `Problem`: the rows, the loss and the limits of one fit.
- `training_set` holds `TrainingSet`: the rows and targets that one search reads, and its source of candidates.
- `distillation` searches on the labels, and then again on a teacher's estimates. `teachers` asks a user's teacher.
- `thresholds` moves the chosen rules' thresholds to short decimals.
- `settings` holds the tuned constants that these learners share.
"""

from rulewright_engine.selection.distillation import Selection
from rulewright_engine.selection.problem import Problem
from rulewright_engine.selection.selector import CutPoints, Selector, Teacher
from rulewright_engine.selection.training_set import TrainingSet

__all__ = ["CutPoints", "Problem", "Selection", "Selector", "Teacher", "TrainingSet"]
