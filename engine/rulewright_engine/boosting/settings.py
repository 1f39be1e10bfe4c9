"""The ensemble's tuned constants. docs/random-rules.md tells the algorithm that they belong to."""

import math
from typing import Any, NamedTuple

from rulewright_engine.boosting.kernels import Tuning

#: Beyond this, a pass over all classes for each rule would be most of a fit's time.
MANY_CLASSES = 32
#: A member keeps a number for each output and row. These bound its training and its held-out rows.
MAX_CELLS = 16_000_000
MAX_HELD_OUT_CELLS = 1_000_000
MAX_HELD_OUT_ROWS = 10_000


class Settings(NamedTuple):
    """Chosen on generated data and on the 27 sets of "Modeling Rule Precision".

    An attempt is one try at a rule by each member.
    """

    # The committee
    members: int = 6
    #: Fewer will do, down to `min_members`, if together they hold out so many rows for each class.
    held_out_a_class: int = 1500
    min_members: int = 2
    #: With fewer rows, none can be spared: the members judge themselves on their training rows.
    min_rows_to_hold_out: int = 20
    #: A member takes no further fold once it has this many training rows.
    ample_rows: int = 30_000

    # A rule
    #: The share of rules whose first test is drawn blindly, which finds attributes that act only together.
    blind: float = 0.7
    #: The share of rules whose tests may be ranges.
    two_sided: float = 0.25
    #: The share of rules whose bounds move from the coarse grid to the best bin.
    polished: float = 0.25
    #: A bound is loosened at random, by up to this many times the spread of its column within a class.
    margin: float = 0.0

    # Its vote: a bounded Newton step, times a rate that rises, so that noisy data get only small steps
    ridge: float = 0.2
    max_step: float = 3.0
    first_rate: float = 0.04
    last_rate: float = 0.3
    attempts_to_last_rate: int = 1500

    # FeatureRelevance in columns
    #: Columns are screened in the first rounds, while the residuals are large, and then now and again.
    screened_rounds: int = 6
    screening_period: int = 3
    #: A squared z-score that noise does not reach in the millions of tests of a fit.
    proof: float = 30.0

    # Rounds, and the stop
    #: The attempts between two renewals of the derivatives: at least so many, and so many for each output.
    batch: int = 32
    batch_an_output: float = 4.0
    patience: float = 2.0
    round_growth: float = 0.25
    #: For each two classes.
    min_attempts: int = 300
    #: Among many attributes, the weaker ones show only once the strongest is fitted.
    min_attempts_with_signal: int = 1000
    #: Times the root of half the classes, but never above the ceiling.
    max_attempts: int = 5000
    ceiling_of_attempts: int = 50_000
    #: With a fixed number of rules, growth gives up after this many attempts without one.
    max_barren_attempts: int = 2000
    #: Progress is a fall of the loss by this share, with the share `floor` of the first loss added to it.
    progress: float = 0.005
    floor: float = 0.1
    #: The held-out log-likelihood that rules must gain over the prior. Folds share their training rows, and
    #: many rounds are looked at, so coin flips often gain 2, and now and then 6.
    significant: float = 8.0
    #: The members' average bears more fitting than each one, whose loss the curve shows.
    rounds_past_lowest: int = 2

    def tuning(self, rate: float) -> Tuning:
        return Tuning(self.blind, self.two_sided, self.polished, self.proof, self.ridge, self.max_step, rate)

    def for_classes(self, n_classes: int, n_rows: int) -> "Settings":
        """Moves the constants towards `_FOR_SCARCE_CLASSES`, as each class gets fewer rows or fewer rules."""
        if n_classes <= MANY_CLASSES:
            return self
        few_rows = _part_of_the_way(min(n_rows, MAX_CELLS / n_classes) / n_classes, 80, 10)
        scarcity = max(few_rows, _part_of_the_way(n_classes, 100, 500))
        moved: dict[str, Any] = {}
        for name, goal in _FOR_SCARCE_CLASSES.items():
            moved[name] = type(goal)(getattr(self, name) ** (1 - scarcity) * goal**scarcity)
        # Bounds drawn tightly around a few rows would miss the class's next row.
        return self._replace(**moved, margin=1.5 * few_rows)


#: A student of a dozen rules does not need the ensemble's last refinements, so its teacher takes larger steps.
TEACHER = Settings(
    max_attempts=1500, first_rate=0.08, attempts_to_last_rate=700, min_attempts_with_signal=400
)

#: Bolder votes and exact bounds, so that fewer rules will do.
_FOR_SCARCE_CLASSES = {
    "two_sided": 0.1,
    "polished": 1.0,
    "batch_an_output": 1.0,
    "ridge": 0.05,
    "first_rate": 0.5,
    "last_rate": 1.0,
    "min_attempts": 20,
    "progress": 0.03,
}


def _part_of_the_way(value: float, start: float, end: float) -> float:
    """From 0 to 1, on a logarithmic scale."""
    return min(max(math.log(value / start) / math.log(end / start), 0.0), 1.0)
