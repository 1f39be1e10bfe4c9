"""Merges the columns that refiners offer, so that each attribute is encoded once."""

from collections.abc import Callable, Iterable
from typing import Any

import attrs

from rulewright.conditions import Condition
from rulewright.data import Floats
from rulewright.search import Column
from rulewright_engine.counting import forms

#: Takes a column's sorted values (NaNs last) and `is_date`. Returns its levels and successors, as in `Encoding`.
Binning = Callable[[Floats, bool], tuple[Floats, Floats]]

_FORMS_OF_TEST = {
    "threshold": (forms.AT_MOST, forms.ABOVE),
    "threshold_or_missing": (forms.AT_MOST_OR_MISSING, forms.ABOVE_OR_MISSING),
    "equal": (forms.EQUAL,),
    "unequal": (forms.UNEQUAL,),
    "subset": (forms.IN, forms.NOT_IN),
    "missing": (forms.MISSING, forms.PRESENT),
}


@attrs.frozen(eq=False)
class MergedColumn:
    """A value for each training row, with all the tests that any refiner makes on it.

    Attributes
    ----------
    values : callable
        Returns the values, as `Column.values` does.
    builders : dict of int to callable
        For each form of test, the `Column.condition` that builds its conditions.
    is_date : bool
        Whether the values are times in seconds.
    forms : int
        The mask of the forms of test on offer.
    attribute : str or None
        The name of the table's column, if the values are just its own.
    binning : Binning or None
        How its numbers are binned, if not by quantiles.
    """

    values: Callable[[], Floats]
    builders: dict[int, Callable[[Any, Any], Condition]]
    is_date: bool
    forms: int
    attribute: str | None = None
    binning: Binning | None = None

    @property
    def has_categories(self) -> bool:
        """Whether tests name single values, so that no two values may share a bin."""
        return bool(self.forms & (forms.EQUALITIES | forms.SETS))


def merge_columns(columns: Iterable[Column]) -> list[MergedColumn]:
    """Return one column for all those that name the same attribute, and one for each that names none."""
    by_attribute: dict[object, list[Column]] = {}
    for column in columns:
        by_attribute.setdefault(column if column.attribute is None else column.attribute, []).append(column)
    return [_merge(group) for group in by_attribute.values()]


def _merge(columns: list[Column]) -> MergedColumn:
    rewording_last = sorted(columns, key=lambda column: column.rewords)
    builders = {form: column.condition for column in rewording_last for form in _FORMS_OF_TEST[column.test]}
    offered = forms.mask_of(*builders)
    if offered & forms.BOUNDS:  # categories that have an order are grouped by it, not in free sets
        offered &= ~forms.SETS
    is_date = any(column.is_date for column in columns)
    return MergedColumn(columns[0].values, builders, is_date, offered, columns[0].attribute)
