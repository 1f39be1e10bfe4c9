"""Cleans a column of text to the spellings that the rules use, so that their tests can be plain comparisons.

Trimming and folding a text take several times as long as all the rules. A cell that is spelt as in training needs
neither, so only the others are cleaned.
"""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache, cached_property, partial
from typing import Any

import attrs

from rulewright.data import Table, Value
from rulewright.data.values import folded
from rulewright.models import Model
from rulewright.models.cells import RawCells
from rulewright.models.formulas import Call, Formula, Text, call, parts_of
from rulewright.models.schema import ColumnProfile, named_categories

_MAX_FURTHER_TEXTS = 1000


@attrs.frozen(eq=False)
class Category:
    """A cell as the category that it stands for. A gap is `fill`, or else NULL.

    Attributes
    ----------
    name : str
        The name of the column.
    known : list of str
        The texts that stand for themselves, the commonest first.
    is_complete : bool
        Whether those are all that training had.
    spellings : dict
        For any other cell: each way of cleaning it, with the category of each result. None is a gap.
    other : str
        What a cell becomes if it is none of the categories that the rules name.
    fill : str or None
        The category that stands in for a gap.
    """

    name: str
    known: list[str]
    is_complete: bool
    spellings: dict[Text, dict[str, str | None]]
    other: str
    fill: str | None

    @cached_property
    def needs_collation(self) -> bool:
        """Whether a collation that ignores case or accents might take one of the categories for another."""
        return not all(map(str.isascii, self.known)) or len(set(map(folded, self.known))) < len(self.known)


def category_tests(model: Model, cells: Table | None = None) -> list[Formula]:
    """Give a test for each of the model's rules, in which a column of text is a `Category`.

    Some `cells`, as the model reads them, may show further texts that need no cleaning, since it does not know them.
    """
    tests = model.tests_of(model.predictor.bodies, partial(_CategoryCells, model, cells))
    return [Call("and", (test,)) for test in tests]  # so that no two rules have the same node


class _CategoryCells(RawCells):
    """Tests a `Category` where `RawCells` would list the spellings of each value again."""

    def __init__(self, model: Model, cells: Table | None, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._profiles = model.schema
        self._cells = cells
        self._named = named_categories(model.predictor.bodies.conditions)
        self._category: Any = cache(self._make_category)

    def _gap_test(self, name: str, negated: bool) -> Formula:
        # A category no longer shows whether it was filled in.
        if self._fills.get(name) is not None or self._has_nul(name):
            return super()._gap_test(name, negated)
        return call("present" if negated else "missing", self._category(name))

    def _category_test(self, name: str, values: Sequence[Value], negated: bool) -> Formula:
        if self._has_nul(name):
            return super()._category_test(name, values, negated)
        return call("not in" if negated else "in", self._category(name), *map(_text, values))

    def _has_nul(self, name: str) -> bool:
        """Tell whether a category has the character NUL, which no label of an enumeration can hold."""
        return "\0" in "".join(map(str, self._attributes[name].codes))

    def _make_category(self, name: str) -> Category:
        spellings: dict[Any, dict[Any, str | None]] = defaultdict(dict)
        for value in self._named.get(name, ()):
            for test in parts_of(super()._category_test(name, [value], False)):
                if isinstance(test, Call) and test.operator == "in":
                    cell, *texts = test.arguments
                    spellings[cell] |= dict.fromkeys(texts, _text(value))
        fill = self._fills.get(name)
        fill = None if fill is None else _text(fill)
        spellings[self._key(name)] |= dict.fromkeys(self._gap_keys(name), fill)
        values = list(self._attributes[name].codes)
        if self._cells:
            values += (self._cells.attribute(name).values or ())[len(values) :][:_MAX_FURTHER_TEXTS]
        profile = self._profiles.get(name, ColumnProfile())
        shares = dict(zip(values, profile.shares, strict=False))
        values.sort(key=lambda value: -shares.get(value, 0))
        known = [text for text in dict.fromkeys(map(_text, values)) if "\0" not in text]
        other = "(other)"
        while other in known:
            other += "*"
        return Category(name, known, bool(shares) and not profile.sketch, spellings, other, fill)


def _text(value: Value) -> str:
    """Write a number or a boolean as most databases cast it."""
    return value if isinstance(value, str) else folded(value)
