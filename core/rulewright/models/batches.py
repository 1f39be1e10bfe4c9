"""Tells a batch that is plainly not what a model learnt from one that has only drifted."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence

import attrs
import numpy as np

from rulewright.data import Attribute, Table, Value
from rulewright.errors import DataError, warn
from rulewright.models.schema import ColumnProfile, typical_sizes

#: Fewer rows than this are never refused.
MIN_REFUSED_ROWS = 30
# The smallest change of unit, 60 minutes or 100 per cent, is twice this factor, and no drift comes near it.
_UNIT_CHANGE = 30
_SAMPLE_ROWS = 2000
_VALUES_SHOWN = 5


@attrs.define
class BatchCheck:
    """Looks at the cells of a batch, in one part or in several. Any part that suits a column clears it.

    Parameters
    ----------
    tested : sequence of Attribute
        The columns that the rules test.
    profiles : mapping of str to ColumnProfile
        What training saw in them.
    knows_categories : bool
        False for printed rules, which list only the categories that they name.
    """

    tested: Sequence[Attribute]
    profiles: Mapping[str, ColumnProfile]
    knows_categories: bool
    #: By column: what is wrong with it, or None once it is cleared.
    _complaints: dict[str, str | None] = attrs.field(factory=dict, init=False)
    _unseen_rows: Counter[str] = attrs.field(factory=Counter, init=False)
    _unseen_values: dict[str, list[Value]] = attrs.field(factory=dict, init=False)

    def add(self, cells: Table) -> None:
        """Look at one more part of the batch."""
        for attribute in self.tested:
            profile = self.profiles.get(attribute.name, ColumnProfile())
            n_unseen = self._count_unseen(attribute, profile, cells)
            is_cleared = self._complaints.get(attribute.name, "") is None
            if len(cells) >= MIN_REFUSED_ROWS and not is_cleared:
                self._complaints[attribute.name] = self._complaint(attribute, profile, cells, n_unseen)

    @property
    def would_refuse(self) -> bool:
        """Whether the parts so far would be refused."""
        return any(self._complaints.values())

    def finish(self, force: bool) -> None:
        """Refuse the batch unless it is forced, and warn of its unseen categories."""
        for name, complaint in self._complaints.items():
            if complaint and not force:
                raise DataError(
                    f"Column {name!r} {complaint}, so the predictions would be wrong. Mend the column; if it is "
                    "right as it is, overrule this with force=True or --force."
                )
        for name, values in self._unseen_values.items():
            count = self._unseen_rows[name]
            warn(f"Column {name!r}: {count} row(s) have a category unseen in training: {_listed(values)}")

    def _count_unseen(self, attribute: Attribute, profile: ColumnProfile, cells: Table) -> int:
        name = attribute.name
        values = cells.attribute(name).values or ()
        if not self.knows_categories or values == (attribute.values or ()):
            return 0
        codes = cells.column(name)[profile.unseen(attribute, cells)]
        if len(codes):
            examples = [values[int(code)] for code in np.unique(codes)[: _VALUES_SHOWN + 1]]
            examples = [*dict.fromkeys(self._unseen_values.get(name, []) + examples)]
            self._unseen_values[name] = examples[: _VALUES_SHOWN + 1]
            self._unseen_rows[name] += len(codes)
        return len(codes)

    def _complaint(
        self, attribute: Attribute, profile: ColumnProfile, cells: Table, n_unseen: int
    ) -> str | None:
        values = cells.column(attribute.name)
        sample = values[:: len(values) // _SAMPLE_ROWS + 1]
        if np.isnan(sample).all() and np.isnan(values).all():
            gaps = 0.0 if profile.gaps is None and profile.fill is not None else profile.gaps
            if gaps is not None and gaps < 0.5:
                return f"is empty in every row, against {gaps:.0%} in training"
        elif n_unseen >= MIN_REFUSED_ROWS and (profile.novelty or 0) < 0.5:
            least_share = 0.75 if profile.sketch else 1  # a sketch takes some new values for old ones
            if n_unseen >= least_share * np.sum(~np.isnan(values)):
                return f"has no category that training had: {_listed(self._unseen_values[attribute.name])}"
        elif (
            len(profile.sizes) == 3
            and not attribute.is_date
            and np.sum(np.abs(sample) > 0) >= MIN_REFUSED_ROWS
        ):
            return _unit_complaint(profile.sizes, typical_sizes(sample))
        return None


def _unit_complaint(before: list[float], now: list[float]) -> str | None:
    """Another unit moves all numbers alike, whereas a selection of large or small cases is also much narrower."""
    if not now:
        return None
    low, middle, high = np.log(before)
    new_low, new_middle, new_high = np.log(now)
    has_moved = abs(new_middle - middle) >= np.log(_UNIT_CHANGE) and (new_low > high or new_high < low)
    is_as_wide = new_high - new_low >= (high - low) / 2
    if not (has_moved and is_as_wide):
        return None
    cause = (
        "0.12 for 12%, or 1.250 for 1250" if now[1] < before[1] else "12 for 0.12, or cents for whole units"
    )
    return f"is on another scale: its usual size is {now[1]:g}, against {before[1]:g} in training (such as {cause})"


def _listed(values: list[Value]) -> str:
    more = ", ..." if len(values) > _VALUES_SHOWN else ""
    return ", ".join(map(repr, values[:_VALUES_SHOWN])) + more
