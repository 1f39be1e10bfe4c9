"""The ensemble's tuned constants: those of boosting, and those that the short learners' teacher does not need."""

import math
from typing import Any, Self

import attrs

from rulewright_engine.boosting.settings import MANY_CLASSES, BoostingSettings


@attrs.frozen(kw_only=True)
class EnsembleSettings(BoostingSettings):
    """The tuned constants of `RandomRulesClassifier`. docs/random-rules.md tells how they were chosen."""

    # --- The committee
    #: The number of folds, and of members unless the data is large.
    n_members: int = 6
    #: Fewer members will do if together they hold out so many rows for each class.
    held_out_per_class: int = 1500
    #: There are never fewer members than this.
    min_members: int = 2
    #: With fewer rows than this, none can be spared: the members are measured on their training rows.
    min_rows_to_hold_out: int = 20
    #: A member takes no further fold once it has so many training rows.
    ample_rows: int = 30_000

    # --- The columns
    #: A refiner whose conditions must be listed gets so few bins, or its best would all be neighbours.
    listed_bins: int = 16
    #: A bound is loosened at random, by up to this many times the spread of its column within a class.
    margin: float = 0.0

    # --- The searcher `seeded_rule`, in other learners
    #: It returns the best of so many rules.
    seeded_rule_tries: int = 100

    # --- Many classes
    #: Classes are not scarce with the first of these numbers of rows each, and are wholly so with the second.
    scarce_rows_per_class: tuple[int, int] = 80, 10
    #: They are also scarce if they are so many that each gets few rules: not at the first, wholly at the second.
    scarce_classes: tuple[int, int] = 100, 500
    #: The `margin` for the fewest rows. Bounds drawn tightly around a few rows would miss the class's next row.
    scarce_margin: float = 1.5
    #: A column may need so many bins or categories for each class, which can be more than one byte names.
    bins_per_class: int = 2
    #: At most so many numeric columns are given finer cuts.
    max_recut_columns: int = 4
    #: A column is given finer cuts only if a class spreads over fewer bins than this.
    crowded_spread: float = 2.0
    #: The spread is measured on at most so many pairs of rows.
    max_spread_pairs: int = 2000
    #: A fit warns if it ends at its limit of rules, and their second half gained this much accuracy.
    unfinished_gain: float = 0.05

    def for_classes(self, n_classes: int, n_rows: int) -> Self:
        """Move the constants towards `_FOR_SCARCE_CLASSES`, as each class gets fewer rows or fewer rules."""
        if n_classes <= MANY_CLASSES:
            return self
        rows_per_class = min(n_rows, self.max_cells / n_classes) / n_classes
        row_scarcity = _position_between(rows_per_class, *self.scarce_rows_per_class)
        scarcity = max(row_scarcity, _position_between(n_classes, *self.scarce_classes))
        moved: Any = {
            name: type(goal)(getattr(self, name) ** (1 - scarcity) * goal**scarcity)
            for name, goal in _FOR_SCARCE_CLASSES.items()
        }
        return attrs.evolve(self, margin=self.scarce_margin * row_scarcity, **moved)


SETTINGS = EnsembleSettings()

# Bolder votes and exact bounds, so that fewer rules will do.
_FOR_SCARCE_CLASSES = {
    "range_share": 0.1,
    "polished_share": 1.0,
    "batch_size_per_output": 1.0,
    "ridge": 0.05,
    "first_rate": 0.5,
    "last_rate": 1.0,
    "min_attempts": 20,
    "min_progress": 0.03,
}


def _position_between(value: float, start: float, end: float) -> float:
    """Give 0 up to `start` and 1 from `end` on, and interpolate on a logarithmic scale."""
    return min(max(math.log(value / start) / math.log(end / start), 0.0), 1.0)
