"""What a study plugin is made of."""

from rulewright.experiment.entries import Datasets, Entry, Heuristics, Learners
from rulewright.experiment.study import Run, Study
from rulewright.experiment.tasks import Outcome, Task, derive_seed, timed

__all__ = [
    "Datasets",
    "Entry",
    "Heuristics",
    "Learners",
    "Outcome",
    "Run",
    "Study",
    "Task",
    "derive_seed",
    "timed",
]
