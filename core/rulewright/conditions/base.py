"""What every condition offers, and conjunctions of conditions."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any, ClassVar, Self

import attrs

from rulewright.conditions.expressions import Compare, Expression, Opaque, named_values
from rulewright.data import Attribute, Mask, Table, Value
from rulewright.hooks.parameters import check_settings, parameters_of
from rulewright.hooks.registry import installed
from rulewright.literals import Token


class Condition(ABC):
    """A test on a row. A subclass is a frozen attrs class whose fields JSON can hold.

    It defines `expression`, or else both `covers` and `to_sql`. A refiner lists its own subclasses in
    `condition_types`, which lets models that use them load.
    """

    __slots__ = ()

    #: The name of the subclass in model files. Those that begin with `rulewright.` are ours.
    kind: ClassVar[str]

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if "covers" in vars(cls) and "expression" not in vars(cls):
            cls.expression = Condition.expression  # type: ignore[method-assign]  # an inherited tree would lie

    @abstractmethod
    def attributes(self) -> tuple[Attribute, ...]:
        """The attributes tested. Only their names and types count: an unordered nominal one has `values=()`."""

    @abstractmethod
    def __str__(self) -> str: ...

    @classmethod
    def parse(cls, tokens: Sequence[Token]) -> Self | None:
        """The condition that prints as these tokens, or None if it is not of this type."""
        return None

    def expression(self) -> Expression:
        if type(self).covers is Condition.covers:
            raise TypeError(f"the condition {type(self).__name__} defines neither expression() nor covers()")
        return Opaque(self)

    def covers(self, table: Table) -> Mask:
        return self.expression().evaluate(table)

    def to_sql(self) -> str:
        """As SQLite takes it."""
        export: Any = installed().find("export", "sql").factory
        return str(export.of_condition(self))

    def intersect(self, other: Condition) -> Condition | None:
        """One condition that holds just where both do, or None. `other` tests the same attributes."""
        return self if self == other else None

    def opposite(self) -> tuple[Condition, ...]:
        """Conditions that together hold where this one is false, and not where it is unknown for a gap."""
        raise ValueError(f"NOT cannot be applied to `{self}`")

    def dump(self) -> dict[str, Any]:
        """Its fields, which `restore` takes."""
        return attrs.asdict(self)  # type: ignore[arg-type]

    @classmethod
    def restore(cls, fields: dict[str, Any], read: Callable[[Any], Condition]) -> Self:
        """`read` restores any conditions within this one."""
        return cls(**check_settings(f"a {cls.kind} condition", parameters_of(cls), fields))

    def range_text(self, upper: Condition) -> str | None:
        """Both as one range, such as `2 < x <= 5`, if this is its lower end and `upper` the other."""
        return None

    def fits(self, attributes: Mapping[str, Attribute]) -> bool:
        """Whether it can be tested on columns like these."""
        return all(
            (known := attributes.get(own.name))
            and (known.is_nominal, known.is_date) == (own.is_nominal, own.is_date)
            for own in self.attributes()
        ) and all(value in attributes[name].codes for name, value in named_values(self.expression()))

    def trend(self, name: str) -> int | None:
        """As that attribute rises: 1 if this can only turn true, -1 only false, 0 neither, None both."""
        return None if name in tested_names(self) else 0

    def respelt(self, spelling: Mapping[Value, Value]) -> Self:
        """With the categories that it names spelt as the data has them."""
        return self

    def cut(self) -> Compare | None:
        """The comparison of one column with a number that `moved_to` moves, if there is one."""
        return None

    def moved_to(self, value: float) -> Self:
        return self


@lru_cache(maxsize=2**14)
def tested_names(condition: Condition) -> tuple[str, ...]:
    return tuple(attribute.name for attribute in condition.attributes())


def without_redundant(conditions: Iterable[Condition]) -> tuple[Condition, ...]:
    """The conditions, with those merged that can be. They cover the same rows."""
    kept: list[Condition] = []
    places: dict[tuple[str, ...], list[int]] = {}
    merged_any = False
    for condition in conditions:
        rivals = places.setdefault(tested_names(condition), [])
        for place in rivals:
            if merged := kept[place].intersect(condition) or condition.intersect(kept[place]):
                kept[place] = merged
                merged_any |= len(rivals) > 1
                break
        else:
            rivals.append(len(kept))
            kept.append(condition)
    # What was merged may now absorb a third.
    return without_redundant(kept) if merged_any else tuple(kept)


def conjunction_text(conditions: Sequence[Condition]) -> str:
    """The conditions joined by AND, with the two bounds of a quantity written as one range."""
    parts: dict[Condition, str] = {}
    for condition in without_redundant(conditions):
        for earlier in parts:
            if both := earlier.range_text(condition) or condition.range_text(earlier):
                parts[earlier] = both
                break
        else:
            parts[condition] = str(condition)
    return " AND ".join(parts.values())
