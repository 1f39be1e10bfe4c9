"""Tells a batch that is plainly not what a model learnt from one that has only drifted."""

from __future__ import annotations

from collections import Counter
from typing import TYPE_CHECKING

import attrs
import numpy as np

from rulewright.data import Attribute, Table, Value
from rulewright.errors import DataError, warn
from rulewright.models.schema import Column, sizes_of

if TYPE_CHECKING:
    from rulewright.models.model import Model

#: Fewer rows than this are never refused.
LEAST_BATCH = 30
# The smallest change of unit, 60 minutes or 100 per cent, is twice this, and no drift comes near it.
_ANOTHER_SCALE = 30
_SAMPLE = 2000
_SHOWN = 5


@attrs.define
class Batch:
    """Looks at the cells of a batch, in one part or in several. A column is cleared by any part that suits it."""

    model: Model
    _doubts: dict[str, str | None] = attrs.field(factory=dict, init=False)
    _unseen_rows: Counter[str] = attrs.field(factory=Counter, init=False)
    _unseen: dict[str, list[Value]] = attrs.field(factory=dict, init=False)

    def add(self, cells: Table) -> None:
        for attribute in self.model.tested:
            name, column = attribute.name, self.model.schema.get(attribute.name, Column())
            is_longer = cells.attribute(name).values != attribute.values
            unseen = self._count_unseen(attribute, column, cells) if is_longer else 0
            if len(cells) >= LEAST_BATCH and self._doubts.get(name, "") is not None:
                self._doubts[name] = self._doubt(attribute, column, cells, unseen)

    @property
    def in_doubt(self) -> bool:
        return any(self._doubts.values())

    def finish(self, force: bool) -> None:
        """Refuses the batch, or warns of what is odd in it."""
        for name, doubt in self._doubts.items():
            if doubt and not force:
                raise DataError(
                    f"Column {name!r} {doubt}, so the predictions would be wrong. Mend the column; if it is right as "
                    "it is, overrule this with force=True or --force."
                )
        for name, values in self._unseen.items():
            warn(
                f"Column {name!r}: {self._unseen_rows[name]} row(s) have a category unseen in training: "
                + _listed(values)
            )

    def _count_unseen(self, attribute: Attribute, column: Column, cells: Table) -> int:
        if self.model.columns == "partial":
            return 0
        name, rows = attribute.name, column.unseen(attribute, cells)
        if count := int(rows.sum()):
            values = cells.attribute(name).values or ()
            found = [values[int(code)] for code in np.unique(cells.column(name)[rows])[: _SHOWN + 1]]
            self._unseen_rows[name] += count
            self._unseen[name] = [*dict.fromkeys([*self._unseen.get(name, ()), *found])][: _SHOWN + 1]
        return count

    def _doubt(self, attribute: Attribute, column: Column, cells: Table, unseen: int) -> str | None:
        values = cells.column(attribute.name)
        sample = values[:: len(values) // _SAMPLE + 1]
        if np.isnan(sample).all() and np.isnan(values).all():
            gaps = 0.0 if column.gaps is None and column.fill is not None else column.gaps
            return (
                f"is empty in every row, against {gaps:.0%} in training"
                if gaps is not None and gaps < 0.5
                else None
            )
        if unseen >= LEAST_BATCH and (column.novelty or 0) < 0.5:
            # A sketch takes some new values for old ones.
            if unseen >= np.sum(~np.isnan(values)) * (0.75 if column.sketch else 1):
                return f"has no category that training had: {_listed(self._unseen[attribute.name])}"
        elif len(column.sizes) == 3 and not attribute.is_date and np.sum(np.abs(sample) > 0) >= LEAST_BATCH:
            return _scale_doubt(column.sizes, sizes_of(sample))
        return None


def _scale_doubt(before: list[float], now: list[float]) -> str | None:
    """Another unit moves all numbers alike. A selection of large or small cases is also much narrower."""
    if not now:
        return None
    (low, middle, high), (new_low, new_middle, new_high) = np.log([before, now])
    moved = abs(new_middle - middle) >= np.log(_ANOTHER_SCALE) and (new_low > high or new_high < low)
    if moved and new_high - new_low >= (high - low) / 2:
        cause = (
            "0.12 for 12%, or 1.250 for 1250"
            if now[1] < before[1]
            else "12 for 0.12, or cents for whole units"
        )
        return f"is on another scale: its usual size is {now[1]:g}, against {before[1]:g} in training (such as {cause})"
    return None


def _listed(values: list[Value]) -> str:
    return ", ".join(map(repr, values[:_SHOWN])) + ", ..." * (len(values) > _SHOWN)
