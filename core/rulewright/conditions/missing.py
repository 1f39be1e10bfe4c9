"""Tests for a gap."""

from collections.abc import Mapping, Sequence
from typing import ClassVar, Self

import attrs

from rulewright.conditions.base import Condition
from rulewright.conditions.expressions import Compare, Expression, IsMissing, OneOf
from rulewright.data import Attribute
from rulewright.literals import Token, value_text


@attrs.frozen(cache_hash=True)
class Missing(Condition):
    """`income is missing`, or `income is not missing` if negated, for a column of any type."""

    kind: ClassVar[str] = "rulewright.missing"

    attribute: str
    negated: bool = False

    def attributes(self) -> tuple[Attribute, ...]:
        return (Attribute(self.attribute, ()),)

    def expression(self) -> Expression:
        return IsMissing(self.attribute, self.negated)

    def __str__(self) -> str:
        return f"{value_text(self.attribute)} is {'not ' * self.negated}missing"

    @classmethod
    def parse(cls, tokens: Sequence[Token]) -> Self | None:
        words = [token.text.lower() for token in tokens[1:]]
        if words[:-1] in (["is"], ["is", "not"]) and words[-1] in ("missing", "null"):
            return cls(tokens[0].text, negated=len(words) == 3)
        return None

    def intersect(self, other: Condition) -> Condition | None:
        if self.negated and isinstance(other.expression(), Compare | OneOf):
            return other
        return super().intersect(other)

    def opposite(self) -> tuple[Condition, ...]:
        return (Missing(self.attribute, not self.negated),)

    def fits(self, attributes: Mapping[str, Attribute]) -> bool:
        return self.attribute in attributes

    def trend(self, name: str) -> int | None:
        return 0
