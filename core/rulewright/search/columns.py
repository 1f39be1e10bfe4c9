"""What a refiner hands to the compiled search: values, and the tests to make on them."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, Literal

import attrs

from rulewright.conditions import Condition
from rulewright.data import Floats
from rulewright.search import forms

_FORMS_OF_TEST = {
    "threshold": forms.BOUNDS,
    "threshold_or_missing": forms.BOUNDS_OR_MISSING,
    "equal": forms.mask_of(forms.EQUAL),
    "unequal": forms.mask_of(forms.UNEQUAL),
    "subset": forms.SETS,
    "missing": forms.GAPS,
}


@attrs.frozen(eq=False)
class Column:
    """A value for each training row, and the kind of test to make on it.

    `values()` gives numbers or category codes; NaN is missing. `condition(operator, value)` builds a test:

        threshold             "<=" or ">", and a number
        threshold_or_missing  "<= or missing" or "> or missing", and a number
        equal, unequal        "=" or "!=", and a code
        subset                "in" or "not in", and a tuple of codes
        missing               "missing" or "present", and None

    Columns that name the same `attribute` must have the same values, and are encoded once. Where two of them
    offer the same test, the one that `rewords` it builds the condition.
    """

    test: Literal["threshold", "threshold_or_missing", "equal", "unequal", "subset", "missing"]
    values: Callable[[], Floats]
    condition: Callable[[Any, Any], Condition]
    is_date: bool = False
    attribute: str | None = attrs.field(default=None, kw_only=True)
    rewords: bool = attrs.field(default=False, kw_only=True)
    #: The forms of test on offer, as a mask.
    forms: int = attrs.field(
        default=attrs.Factory(lambda column: _FORMS_OF_TEST[column.test], takes_self=True), kw_only=True
    )

    @property
    def has_categories(self) -> bool:
        """Whether tests name single values, so that none may share a bin."""
        return bool(self.forms & (forms.EQUALITIES | forms.SETS))


def merged(columns: Iterable[Column]) -> list[Column]:
    """One column for all those that name the same attribute."""
    alike: dict[object, list[Column]] = {}
    for column in columns:
        alike.setdefault(column if column.attribute is None else column.attribute, []).append(column)
    return [group[0] if len(group) == 1 else _merge(group) for group in alike.values()]


def _merge(columns: list[Column]) -> Column:
    by_precedence = sorted(columns, key=lambda column: column.rewords)
    owners = {form: column for column in by_precedence for form in forms.forms_in(column.forms)}
    offered = forms.mask_of(*owners)
    if offered & forms.BOUNDS:  # categories that have an order are grouped by it
        offered &= ~forms.SETS
    return attrs.evolve(
        columns[0],
        condition=partial(_by_owner, owners),
        is_date=any(column.is_date for column in columns),
        forms=offered,
    )


def _by_owner(owners: dict[int, Column], operator: str, value: Any) -> Condition:
    return owners[forms.OPERATORS.index(operator)].condition(operator, value)
