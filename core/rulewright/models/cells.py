"""Turns the trees of conditions into formulas over raw cells, so that every export reads a cell as `predict` does.

A condition is about the values of a clean table, whereas an export gets cells as a database or a sheet holds
them. The operations of a tree carry over unchanged. Its leaves are replaced by formulas that also fill gaps, know
the codes for a missing value, and accept each spelling of a category.
"""

from __future__ import annotations

import unicodedata
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

from rulewright.conditions import expressions as tree
from rulewright.conditions.base import tested_names
from rulewright.data import Attribute, Value
from rulewright.data.columns import codes_for_missing, numbers_among
from rulewright.data.values import tidy
from rulewright.models.formulas import Foreign, Formula, Number, Text, call
from rulewright.models.matching import Bodies
from rulewright.models.schema import ColumnProfile, Snaps


class RawCells:
    """Writes the conditions of one model as formulas.

    Parameters
    ----------
    tested : sequence of Attribute
        The columns that the rules test.
    profiles : mapping of str to ColumnProfile
        What they held in training, which includes the values that fill gaps.
    reading : mapping
        The options with which the training file was read.
    snaps : mapping of str to Snaps
        For each column, the float32 values that stand for its thresholds.
    percent_divisor : {1, 100}
        What a number with a per cent sign is divided by.
    """

    def __init__(
        self,
        tested: Sequence[Attribute],
        profiles: Mapping[str, ColumnProfile],
        reading: Mapping[str, Any],
        snaps: Mapping[str, Snaps],
        percent_divisor: int,
    ) -> None:
        self._attributes = {attribute.name: attribute for attribute in tested}
        self._fills = {name: profile.fill for name, profile in profiles.items()}
        self._reading = reading
        self._snaps = snaps
        self._percent_divisor = percent_divisor
        self._number = cache(self._make_number)

    def rules(self, bodies: Bodies) -> list[Formula]:
        """Give a test for each rule. Rules with a condition in common share its node."""
        tests = [self._translate(condition.expression()) for condition in bodies.conditions]
        return [
            call("and", *(tests[index] for index in body if index >= 0)) for body in bodies.members.tolist()
        ]

    def _translate(self, node: tree.Expression | tree.Quantity) -> Formula:
        match node:
            case tree.Operation():
                return call(node.operator, *map(self._translate, node.arguments))
            case tree.Cell(name):
                return self._number(name)
            case tree.Constant(value):
                return float(value)
            case tree.OneOf(name, values, negated) if self._is_text(name):
                return self._category_test(name, values, negated)
            case tree.OneOf(name, values, negated):
                return _membership(self._number(name), list(map(float, values)), negated)
            case tree.IsMissing(name, negated) if self._is_text(name):
                return self._gap_test(name, negated)
            case tree.IsMissing(name, negated):
                return call("present" if negated else "missing", self._number(name))
            case tree.SameValue(first, second, negated):
                return self._compare_columns("!=" if negated else "=", first, second)
            case tree.Opaque(condition):
                cells = [
                    Text(name, folded=False) if self._is_text(name) else self._number(name)
                    for name in tested_names(condition)
                ]
                return Foreign(condition.to_sql(), tuple(cells))

    def _is_text(self, name: str) -> bool:
        """Tell whether a column is compared as text. Fractions are not, since each database spells them its way."""
        values = self._attributes[name].values
        return values is not None and set(map(type, values)) != {float}

    def _missing_codes(self, name: str) -> list[str]:
        """Give what the training file had in this column for a missing value, such as -999."""
        return codes_for_missing(self._reading.get("missing", ()), name)

    def _make_number(self, name: str) -> Number:
        attribute = self._attributes[name]
        fill = self._fills.get(name)
        form: Any = "duration" if attribute.is_duration else "number"
        return Number(
            name,
            "date" if attribute.is_date else form,
            self._percent_divisor if name in self._reading.get("percent_columns", ()) else None,
            () if attribute.is_date else numbers_among(self._missing_codes(name)),
            self._snaps.get(name, ()),
            None if fill is None else float(fill),
        )

    def _key(self, name: str) -> Text:
        """Give the cell as `Matcher.key` would: the text by which its category is looked up."""
        return Text(name, without_zeros=self._attributes[name].matcher.has_codes, gap=self._gap_keys(name)[0])

    def _gap_keys(self, name: str) -> list[str]:
        """List the keys that mean a missing value, and are not those of a category. There is at least one."""
        attribute = self._attributes[name]
        words = [*attribute.matcher.gap_words, *self._missing_codes(name)]
        keys = self._keys_of(name, words)
        return [key for key in keys if key not in attribute.matcher.claims] or ["(gap)"]

    def _keys_of(self, name: str, values: Sequence[Value]) -> list[str]:
        """List the keys of all spellings of these values, each once."""
        matcher = self._attributes[name].matcher
        return list(dict.fromkeys(key for value in values for key in matcher.spellings(value)))

    def _gap_test(self, name: str, negated: bool) -> Formula:
        return _membership(self._key(name), self._gap_keys(name), negated)

    def _category_test(self, name: str, values: Sequence[Value], negated: bool) -> Formula:
        """Test a cell by its key, and by its exact text for the values that no key finds."""
        attribute = self._attributes[name]
        fill = self._fills.get(name)
        gap_keys = self._gap_keys(name)
        # A key counts only if it stands for one of these values, and for nothing else.
        sole_claims = [
            [attribute.codes[value]] for value in values if not attribute.matcher.has_one_spelling(value)
        ]
        keys = [key for key in self._keys_of(name, values) if attribute.matcher.claims[key] in sole_claims]
        # A gap must fare as its fill does. Without a fill it must fail, and so a negated test lists it.
        if fill in values or (fill is None and negated):
            keys += gap_keys
        tests = []
        if keys:
            tests.append(_membership(self._key(name), keys, negated))
        can_trim = len({tidy(str(value)) for value in attribute.codes}) == len(attribute.codes)
        exact_texts = _exact_texts(attribute, values, can_trim)
        if exact_texts:
            cell = Text(name, folded=False, gap=gap_keys[0], trimmed=can_trim)
            tests.append(_membership(cell, exact_texts, negated))
        return call("and" if negated else "or", *tests)

    def _compare_columns(self, operator: str, *names: str) -> Formula:
        """Test two columns by = or !=."""
        if not all(map(self._is_text, names)):
            return call(operator, *map(self._number, names))
        # Numbers and booleans have no spelling, so only they are compared by their keys.
        by_key = not all(isinstance(value, str) for name in names for value in self._attributes[name].codes)
        guards = []
        sides = []
        for name in names:
            side: Formula = Text(name, folded=by_key, without_zeros=by_key)
            is_present = self._gap_test(name, negated=True)
            fill = self._fills.get(name)
            if fill is None:
                guards.append(is_present)
            else:
                fill_text = self._attributes[name].matcher.key(fill) if by_key else fill
                side = call("cases", is_present, side, fill_text)
            sides.append(side)
        return call("and", *guards, call(operator, *sides))


def _membership(cell: Formula, values: Sequence[Value], negated: bool) -> Formula:
    return call("not in" if negated else "in", cell, *values)


def _exact_texts(attribute: Attribute, values: Sequence[Value], trimmed: bool) -> list[str]:
    """List the texts that must be compared letter by letter for a cell to be found among these values."""
    matcher = attribute.matcher
    # Values such as AA and aa share a key.
    twins = [
        str(value)
        for value in values
        if matcher.has_one_spelling(value) or len(matcher.claims[matcher.key(value)]) > 1
    ]
    texts = list(map(tidy, twins)) if trimmed else twins
    # Some databases know the lower case of ASCII letters only, so other capitals are spelt out.
    codes = {attribute.codes[value] for value in values}
    for value in values:
        if isinstance(value, str) and not value.isascii():
            text = tidy(value)
            forms = text, text.upper(), text.title()
            texts += [form for form in forms if form != form.lower() and matcher.find(form) in codes]
    return list(dict.fromkeys(form for text in texts for form in (text, unicodedata.normalize("NFD", text))))
