"""Turns conditions on values into formulas on raw cells, so that every export reads a cell as `predict` does."""

from __future__ import annotations

import unicodedata
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

from rulewright.conditions import Condition
from rulewright.conditions import expressions as tree
from rulewright.conditions.base import tested_names
from rulewright.data import Attribute, Value
from rulewright.data.columns import codes_for_missing, numbers_among
from rulewright.data.values import GAP_WORDS, MISSING_WORDS, tidy
from rulewright.models.formulas import Foreign, Formula, Number, Text, call
from rulewright.models.matching import Bodies
from rulewright.models.schema import ColumnProfile, Snaps


class RawCells:
    def __init__(
        self,
        tested: Sequence[Attribute],
        profiles: Mapping[str, ColumnProfile],
        reading: Mapping[str, Any],
        snaps: Mapping[str, Snaps],
        percent_divisor: int,
    ) -> None:
        self._attributes = {attribute.name: attribute for attribute in tested}
        self._profiles = profiles
        self._reading = reading
        self._snaps = snaps
        self._percent_divisor = percent_divisor
        self.number = cache(self._number)

    def rules(self, bodies: Bodies) -> list[Formula]:
        """A test for each rule."""
        tests = [self.test(condition.expression(), condition) for condition in bodies.conditions]
        return [
            call("and", *(tests[index] for index in body if index >= 0)) for body in bodies.members.tolist()
        ]

    def test(self, test: tree.Expression, condition: Condition) -> Formula:
        match test:
            case tree.Compare(quantity, operator, value):
                return call(operator, self._quantity(quantity), float(value))
            case tree.Versus(left, relation, right):
                return call(relation, self._quantity(left), self._quantity(right))
            case tree.OneOf(name, values, negated) if self._is_text(name):
                return self._among(name, values, negated)
            case tree.OneOf(name, values, negated):
                return call("not in" if negated else "in", self.number(name), *map(float, values))
            case tree.IsMissing(name, negated) if self._is_text(name):
                return call("not in" if negated else "in", self._text(name), *self._gaps(name))
            case tree.IsMissing(name, negated):
                return call("present" if negated else "missing", self.number(name))
            case tree.SameValue(first, second, negated):
                return self._same(first, second, "!=" if negated else "=")
            case tree.Either(first_test, second_test) | tree.Both(first_test, second_test):
                joining = "or" if isinstance(test, tree.Either) else "and"
                return call(joining, self.test(first_test, condition), self.test(second_test, condition))
            case tree.Opaque(own):
                names = tested_names(condition)
                cells = (Text(name, False) if self._is_text(name) else self.number(name) for name in names)
                return Foreign(own.to_sql(), tuple(cells))

    def _is_text(self, name: str) -> bool:
        """Categories that are fractions are compared as numbers, since each database spells them in its own way."""
        values = self._attributes[name].values
        return values is not None and not (values and all(type(value) is float for value in values))

    def _number(self, name: str) -> Number:
        attribute, reading, fill = self._attributes[name], self._reading, self._fill(name)
        return Number(
            name,
            "date" if attribute.is_date else "duration" if attribute.is_duration else "number",
            self._percent_divisor if name in reading.get("percent_columns", ()) else None,
            () if attribute.is_date else numbers_among(codes_for_missing(reading.get("missing", ()), name)),
            self._snaps.get(name, ()),
            None if fill is None else float(fill),
        )

    def _quantity(self, quantity: tree.Quantity) -> Formula:
        match quantity:
            case tree.Cell(name):
                return self.number(name)
            case tree.Constant(value):
                return float(value)
            case tree.Magnitude(of):
                return call("abs", self._quantity(of))
            case tree.Arithmetic(left, operator, right):
                return call(operator, self._quantity(left), self._quantity(right))

    def _fill(self, name: str) -> Value | None:
        return self._profiles[name].fill if name in self._profiles else None

    def _text(self, name: str) -> Text:
        return Text(name, True, self._attributes[name].matcher.has_codes, self._gaps(name)[0])

    def _gaps(self, name: str) -> list[str]:
        attribute = self._attributes[name]
        words = (
            GAP_WORDS
            if any(isinstance(own, str) for own in (attribute.values or ())[:1])
            else sorted(MISSING_WORDS)
        )
        codes = codes_for_missing(self._reading.get("missing", ()), name)
        found = (key for word in (*words, *codes) for key in attribute.matcher.spellings(word))
        return [key for key in dict.fromkeys(found) if key not in attribute.matcher.claims] or ["(gap)"]

    def _among(self, name: str, values: Sequence[Value], negated: bool) -> Formula:
        attribute, fill = self._attributes[name], self._fill(name)
        matcher, places = attribute.matcher, {attribute.codes[value] for value in values}
        spelt = dict.fromkeys(key for value in values for key in matcher.spellings(value))
        keys = [key for key in spelt if len(claims := matcher.claims[key]) == 1 and claims[0] in places]
        # Values such as AA and aa, which only their exact spelling tells apart.
        trimmed = len({tidy(str(own)) for own in attribute.codes}) == len(attribute.codes)
        twins = (
            tidy(str(own)) if trimmed else str(own)
            for own in values
            if len(matcher.claims[matcher.key(own)]) > 1
        )
        # Some databases know the lower case of ASCII letters only.
        foreign = (tidy(own) for own in values if isinstance(own, str) and not own.isascii())
        cased = (form for own in foreign for form in (own, own.upper(), own.title()) if form != form.lower())
        found = (*twins, *(own for own in cased if matcher.find(own) in places))
        exact = list(
            dict.fromkeys(form for own in found for form in (own, unicodedata.normalize("NFD", own)))
        )
        if (fill in values) if fill is not None else negated:
            keys += self._gaps(name)
        parts = [(self._text(name), keys), (Text(name, False, False, self._gaps(name)[0], trimmed), exact)]
        tests = (call("not in" if negated else "in", cell, *listed) for cell, listed in parts if listed)
        return call("and" if negated else "or", *tests)

    def _same(self, first: str, second: str, relation: str) -> Formula:
        if not (self._is_text(first) and self._is_text(second)):
            return call(relation, self.number(first), self.number(second))
        sides: list[Formula] = []
        present = []
        for name in (first, second):
            is_given = call("not in", self._text(name), *self._gaps(name))
            text, fill = Text(name, True, True), self._fill(name)
            sides.append(
                text
                if fill is None
                else call("cases", is_given, text, self._attributes[name].matcher.key(fill))
            )
            present += [is_given] * (fill is None)
        return call("and", *present, call(relation, *sides))
