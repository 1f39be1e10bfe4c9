"""Refuses a batch that the training rows show to be misread. No part of those rows is ever refused."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Mapping, Sequence

import attrs
import numpy as np

from rulewright.data import Attribute, Floats, Table, Value
from rulewright.data.values import PANDAS_GAPS, Matcher
from rulewright.errors import MAX_VALUES_SHOWN, DataError, first_few, warn
from rulewright.models.schema import ColumnProfile, sizes_of, typical_sizes

#: Fewer rows than this show neither an empty column nor another unit.
MIN_REFUSED_ROWS = 30
# The smallest change of unit, 60 minutes or 100 per cent, is twice this factor, and no drift comes near it.
_UNIT_CHANGE = 30
_SAMPLE_ROWS = 2000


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
    percent_columns : collection of str
        The columns that had per cent signs in training.
    """

    tested: Sequence[Attribute]
    profiles: Mapping[str, ColumnProfile]
    knows_categories: bool
    percent_columns: Collection[str] = ()
    #: By column and kind of fault: what is wrong, or None once it is cleared.
    _complaints: dict[tuple[str, str], str | None] = attrs.field(factory=dict, init=False)
    _warnings: dict[str, str] = attrs.field(factory=dict, init=False)
    _unseen_rows: Counter[str] = attrs.field(factory=Counter, init=False)
    _unseen_values: dict[str, list[Value]] = attrs.field(factory=dict, init=False)

    def add(self, cells: Table) -> None:
        """Look at one more part of the batch."""
        for attribute in self.tested:
            profile = self.profiles.get(attribute.name, ColumnProfile())
            values = cells.column(attribute.name)
            self._count_unseen(attribute, profile, cells)
            if attribute.exact:
                self._check_spellings(attribute, cells.attribute(attribute.name))
            if profile.had_no_gaps:
                self._check_gaps(attribute, profile, values)
            if len(cells) >= MIN_REFUSED_ROWS and len(profile.sizes) == 3 and not attribute.is_date:
                self._check_unit(attribute.name, profile, values)

    @property
    def would_refuse(self) -> bool:
        """Whether the parts so far would be refused."""
        return any(self._complaints.values())

    def finish(self, force: bool) -> None:
        """Refuse the batch unless it is forced, and warn of its unseen categories."""
        for (name, _), complaint in self._complaints.items():
            if complaint and not force:
                raise DataError(
                    f"Column {name!r} {complaint}. If it is right as it is, overrule this with force=True or --force."
                )
        for name, warning in self._warnings.items():
            warn(f"Column {name!r} {warning}")
        for name, values in self._unseen_values.items():
            count = self._unseen_rows[name]
            warn(f"Column {name!r}: {count} row(s) have a category unseen in training: {first_few(values)}")

    def _count_unseen(self, attribute: Attribute, profile: ColumnProfile, cells: Table) -> None:
        name = attribute.name
        values = cells.attribute(name).values or ()
        if not self.knows_categories or values == (attribute.values or ()):
            return
        codes = cells.column(name)[profile.unseen(attribute, cells)]
        if len(codes):
            examples = [values[int(code)] for code in np.unique(codes)[: MAX_VALUES_SHOWN + 1]]
            examples = [*dict.fromkeys(self._unseen_values.get(name, []) + examples)]
            self._unseen_values[name] = examples[: MAX_VALUES_SHOWN + 1]
            self._unseen_rows[name] += len(codes)

    def _record(self, name: str, fault: str, complaint: str | None) -> None:
        is_cleared = self._complaints.get((name, fault), "") is None
        if not is_cleared:
            self._complaints[name, fault] = complaint

    def _check_spellings(self, attribute: Attribute, found: Attribute) -> None:
        """Name a text that a person's rules take as it stands, though its writer may not expect that."""
        known = attribute.values or ()
        lenient = Matcher(known)
        for value in (found.values or ())[len(known) :][:_SAMPLE_ROWS]:
            index = lenient.find(value)
            if index is not None or value in PANDAS_GAPS:
                other = "a missing value" if index is None else repr(known[index])
                self._warnings[attribute.name] = f"holds {value!r}, which these rules do not take for {other}"
                return

    def _check_gaps(self, attribute: Attribute, profile: ColumnProfile, values: Floats) -> None:
        """Look at the gaps in a column that had none in training."""
        name = attribute.name
        is_gap = np.isnan(values)
        if len(values) >= MIN_REFUSED_ROWS:
            complaint = "is empty in every row, though it had no gaps in training"
            self._record(name, "empty", complaint if is_gap.all() else None)
        words = sorted(word for word in PANDAS_GAPS if word in attribute.codes)
        if profile.shares:  # a category may be listed and yet have had no rows
            words = [word for word in words if profile.shares[attribute.codes[word]]]
        if not words:
            return
        if np.isin(values, [attribute.codes[word] for word in words]).any():
            self._record(name, "word", None)  # the word has come through, so the gaps are real
        elif is_gap.any():
            self._record(
                name,
                "word",
                f"has gaps. In training it had none, but it had the category {words[0]!r}, which pandas reads as a "
                f"gap. If that is meant, fill the gaps with {words[0]!r}, or read the file with keep_default_na=False",
            )

    def _check_unit(self, name: str, profile: ColumnProfile, values: Floats) -> None:
        """Complain of numbers that have all moved alike, mostly to sizes that no training row had."""
        sizes = sizes_of(values[:: len(values) // _SAMPLE_ROWS + 1])
        if len(sizes) < MIN_REFUSED_ROWS:
            return
        outside = 1.0  # for a model of release 3, which has no range
        if profile.size_range:
            is_outside = (sizes < min(profile.size_range)) | (sizes > max(profile.size_range))
            outside = float(is_outside.mean())
        complaint = _unit_complaint(profile.sizes, typical_sizes(sizes)) if outside else None
        if complaint and outside <= 0.5 and name not in self.percent_columns:
            self._warnings[name] = f"may be {complaint}"
            complaint = None
        self._record(name, "unit", complaint and f"is {complaint}")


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
    return (
        f"on another scale: its usual size is {now[1]:g}, against {before[1]:g} in training (such as {cause})"
    )
