"""The base class of conditions, and how the conditions of a rule are merged and printed."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any, ClassVar, Self

import attrs

from rulewright.conditions.expressions import OPPOSITE, Compare, Expression, Opaque, named_values
from rulewright.data import Attribute, Mask, Table, Value
from rulewright.errors import RulewrightError
from rulewright.hooks.parameters import check_settings, parameters_of
from rulewright.literals import Token


class Condition(ABC):
    """A test on a row, such as `age <= 30`. A rule covers the rows that pass all of its conditions.

    A subclass is a frozen attrs class whose fields JSON can hold. It must provide:

    - `kind`, its name in model files;
    - `attributes`, the columns that it tests;
    - `__str__`, its text in a printed rule;
    - `expression`, its meaning. If no tree can state that, it provides `covers` and `to_sql` instead.

    A missing value must pass no condition that does not say so. The other methods are optional: `parse` lets a
    printed model be read back, `intersect` lets two conditions merge, `opposite` allows NOT and a scorecard's
    reasons, and `trend` allows `monotonic_cst`.

    A refiner lists the subclasses that it makes in its `condition_types`, which lets models that use them load.

    Attributes
    ----------
    kind : str
        The name of the subclass in model files. Names that begin with "rulewright." are reserved.
    """

    __slots__ = ()

    kind: ClassVar[str]

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        # A subclass that redefines only `covers` no longer means what an inherited tree says.
        if "covers" in vars(cls) and "expression" not in vars(cls):
            cls.expression = Condition.expression  # type: ignore[method-assign]

    @abstractmethod
    def attributes(self) -> tuple[Attribute, ...]:
        """Give the columns that the condition tests.

        Returns
        -------
        tuple of Attribute
            Only their names and types count. For a column of unordered categories, give `values=()`.
        """

    @abstractmethod
    def __str__(self) -> str:
        """Give the text of the condition in a printed rule. `rulewright.literals.value_text` quotes names."""

    @classmethod
    def parse(cls, tokens: Sequence[Token]) -> Self | None:
        """Read the condition back from its printed text.

        Parameters
        ----------
        tokens : sequence of Token
            The words and operators of one condition.

        Returns
        -------
        Condition or None
            The condition that prints as these tokens, or None if it is not of this class.
        """
        return None

    def expression(self) -> Expression:
        """State what the condition means. Matching evaluates the result, and every export translates it.

        Returns
        -------
        Expression
            A test made of the nodes in `rulewright.conditions.expressions`.

        Raises
        ------
        TypeError
            If the subclass defines neither this method nor `covers`.
        """
        if type(self).covers is Condition.covers:
            raise TypeError(f"the condition {type(self).__name__} defines neither expression() nor covers()")
        return Opaque(self)

    def covers(self, table: Table) -> Mask:
        """Tell which rows pass. By default this evaluates the `expression`.

        Parameters
        ----------
        table : Table
            The rows, with at least the columns of `attributes`.

        Returns
        -------
        ndarray of bool of shape (n_rows,)
            Whether each row passes.
        """
        return self.expression().evaluate(table)

    def to_sql(self) -> str:
        """State the condition in SQL. Exports call this only if the subclass defines no `expression`.

        Returns
        -------
        str
            A test as SQLite takes it. `rulewright.literals.sql_name` quotes the name of a column.

        Raises
        ------
        RulewrightError
            Unless a subclass defines it. For the SQL of rules, export their model.
        """
        raise RulewrightError(f"To be exported, the condition `{self}` must define expression() or to_sql().")

    def intersect(self, other: Condition) -> Condition | None:
        """Merge two conditions into one. It is enough that either of the two knows how.

        Parameters
        ----------
        other : Condition
            A condition that tests the same columns.

        Returns
        -------
        Condition or None
            One condition that holds just where both do, or None if there is none.
        """
        return self if self == other else None

    def opposite(self) -> tuple[Condition, ...]:
        """Apply NOT to the condition.

        Returns
        -------
        tuple of Condition
            Conditions that together hold where this one is false. As in SQL, a row that fails this one only
            because a value is missing fails them too.

        Raises
        ------
        ValueError
            If the condition has no opposite, which is the default.
        """
        raise ValueError(f"NOT cannot be applied to `{self}`")

    def dump(self) -> dict[str, Any]:
        """Give the condition's entry in a model file, without its `kind`.

        Returns
        -------
        dict
            JSON data that `restore` takes. By default these are the attrs fields.
        """
        return attrs.asdict(self)  # type: ignore[arg-type]

    @classmethod
    def restore(cls, fields: dict[str, Any], read: Callable[[Any], Condition]) -> Self:
        """Make the condition from its entry in a model file.

        Parameters
        ----------
        fields : dict
            What `dump` gave. By default it is checked against the annotations of the attrs fields.
        read : callable
            Restores a condition within this one from its entry, which includes its `kind`.

        Returns
        -------
        Condition
            The condition.
        """
        return cls(**check_settings(f"a {cls.kind} condition", parameters_of(cls), fields))

    def range_text(self, upper: Condition) -> str | None:
        """Print this condition and another as one range, such as `2 < x <= 5`.

        Parameters
        ----------
        upper : Condition
            Any other condition of the same rule.

        Returns
        -------
        str or None
            The range, or None unless this is its lower end and `upper` its upper end.
        """
        return None

    def fits(self, attributes: Mapping[str, Attribute]) -> bool:
        """Tell whether the condition can be tested on a table.

        Parameters
        ----------
        attributes : mapping of str to Attribute
            The table's columns by name.

        Returns
        -------
        bool
            Whether each tested column is there, has the right type, and has the categories that are named.
        """
        for tested in self.attributes():
            column = attributes.get(tested.name)
            if column is None or (column.is_nominal, column.is_date) != (tested.is_nominal, tested.is_date):
                return False
        return all(value in attributes[name].codes for name, value in named_values(self.expression()))

    def trend(self, name: str) -> int | None:
        """Tell how the condition can change as the value in one column rises.

        Parameters
        ----------
        name : str
            The name of the column.

        Returns
        -------
        {1, -1, 0, None}
            1 if it can only turn true, -1 if it can only turn false, 0 if it cannot change, and None if it can
            turn either way.
        """
        return None if name in tested_names(self) else 0

    def respelt(self, spelling: Mapping[Value, Value]) -> Self:
        """Spell the categories that the condition names as the data does.

        Parameters
        ----------
        spelling : mapping
            From a category as a user wrote it to the same category in the data.

        Returns
        -------
        Condition
            A copy, or the condition itself if it names no categories.
        """
        return self

    def cut(self) -> Compare | None:
        """Give the threshold that a learner may tune through `moved_to`.

        Returns
        -------
        Compare or None
            The comparison of a quantity with that threshold, or None if there is nothing to tune.
        """
        return None

    def moved_to(self, value: float) -> Self:
        """Move the threshold of `cut`.

        Parameters
        ----------
        value : float
            The new threshold.

        Returns
        -------
        Condition
            A copy, or the condition itself if it has no such threshold.
        """
        return self


class Negatable(Condition):
    """The base of conditions whose attrs field `negated` turns them into their opposite."""

    __slots__ = ()

    negated: bool

    def opposite(self) -> tuple[Condition, ...]:
        """Give a copy that is negated, or is no longer so."""
        return (attrs.evolve(self, negated=not self.negated),)  # type: ignore[misc]


class Comparing(Condition):
    """The base of conditions that compare two sides by their attrs field `operator`."""

    __slots__ = ()

    operator: str

    @property
    def is_lower(self) -> bool:
        """Whether the right side is the lower end of the values that pass."""
        return ">" in self.operator

    def opposite(self) -> tuple[Condition, ...]:
        """Give a copy with the opposite operator."""
        return (attrs.evolve(self, operator=OPPOSITE[self.operator]),)  # type: ignore[misc]


@lru_cache(maxsize=2**14)
def tested_names(condition: Condition) -> tuple[str, ...]:
    """Give the names of the columns that a condition tests."""
    return tuple(attribute.name for attribute in condition.attributes())


def without_redundant(conditions: Iterable[Condition]) -> tuple[Condition, ...]:
    """Merge those conditions of a rule that can be merged, as `x > 1 AND x > 2` can.

    Parameters
    ----------
    conditions : iterable of Condition
        Conditions that must all hold.

    Returns
    -------
    tuple of Condition
        Conditions that cover the same rows. A merged one stands where the earlier of its two stood.
    """
    kept: list[Condition] = []
    indices_by_columns: dict[tuple[str, ...], list[int]] = {}
    may_merge_more = False
    for condition in conditions:
        indices = indices_by_columns.setdefault(tested_names(condition), [])
        for index in indices:
            merged = kept[index].intersect(condition) or condition.intersect(kept[index])
            if merged:
                kept[index] = merged
                may_merge_more |= len(indices) > 1  # the result may absorb a third condition
                break
        else:
            indices.append(len(kept))
            kept.append(condition)
    return without_redundant(kept) if may_merge_more else tuple(kept)


def conjunction_text(conditions: Sequence[Condition]) -> str:
    """Print the conditions of a rule.

    Parameters
    ----------
    conditions : sequence of Condition
        Conditions that must all hold.

    Returns
    -------
    str
        The conditions, merged and joined by AND. Two bounds on one quantity are written as a range.
    """
    texts: dict[Condition, str] = {}
    for condition in without_redundant(conditions):
        for earlier in texts:
            as_range = earlier.range_text(condition) or condition.range_text(earlier)
            if as_range:
                texts[earlier] = as_range
                break
        else:
            texts[condition] = str(condition)
    return " AND ".join(texts.values())
