"""The condition that a value is missing."""

from collections.abc import Mapping, Sequence
from typing import ClassVar, Self

import attrs

from rulewright.conditions.base import Condition, Negatable
from rulewright.conditions.expressions import Compare, IsMissing, OneOf
from rulewright.data import Attribute
from rulewright.literals import Token, value_text


@attrs.frozen(cache_hash=True)
class Missing(Negatable):
    """The condition `income is missing`.

    Parameters
    ----------
    attribute : str
        The name of a column of any type.
    negated : bool, default=False
        If true, the condition is `income is not missing`.
    """

    kind: ClassVar[str] = "rulewright.missing"

    attribute: str
    negated: bool = False

    def attributes(self) -> tuple[Attribute, ...]:
        """Give the one column. It counts as nominal unless another condition tells its type."""
        return (Attribute(self.attribute, ()),)

    def expression(self) -> IsMissing:
        """Give the test for a missing value."""
        return IsMissing(self.attribute, self.negated)

    def __str__(self) -> str:
        return f"{value_text(self.attribute)} {'is not' if self.negated else 'is'} missing"

    @classmethod
    def parse(cls, tokens: Sequence[Token]) -> Self | None:
        """Read a name, `is` or `is not`, and `missing` or SQL's `null`."""
        match [token.text.lower() for token in tokens[1:]]:
            case ["is", "missing" | "null"]:
                return cls(tokens[0].text)
            case ["is", "not", "missing" | "null"]:
                return cls(tokens[0].text, negated=True)
        return None

    def intersect(self, other: Condition) -> Condition | None:
        """Drop `is not missing` beside a test that no missing value passes."""
        if self.negated and isinstance(other.expression(), Compare | OneOf):
            return other
        return super().intersect(other)

    def fits(self, attributes: Mapping[str, Attribute]) -> bool:
        """Accept a column of any type."""
        return self.attribute in attributes

    def trend(self, name: str) -> int | None:
        """Give 0, since a value that rises stays present."""
        return 0
