"""What a condition means, as a small tree. Matching evaluates the tree, and exports translate it.

`Condition.expression` returns such a tree. Its nodes are of two sorts:

- A quantity gives a number for each row: `Cell`, `Constant`, `Arithmetic` and `Magnitude`.
- A test gives true or false for each row: `Compare`, `OneOf`, `IsMissing`, `SameValue`, `Either` and `Opaque`.

Every inner node is an `Operation`, that is an `operator` applied to `arguments`. The operators are those of
`rulewright.models.formulas`, so a tree becomes a formula when its leaves are replaced by ones that read raw cells.
`Call` is the operation for any operator that has no class of its own, such as AND.

A missing value makes a quantity missing, and passes no test but `IsMissing`. No node stands for NOT:
`Condition.opposite` moves it down to the tests, where a missing value fails as before. SQL's NOT does the same.

Examples
--------
The condition `abs(income - debt) > 100` is::

    Compare(Magnitude(Arithmetic(Cell("income"), "-", Cell("debt"))), ">", 100)
"""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Literal

import attrs
import numpy as np
from numpy.typing import NDArray

from rulewright.data import Floats, Mask, Table, Value
from rulewright.data.values import Matcher

#: An operator that compares by order.
Operator = Literal["<=", ">", "<", ">="]
COMPARISONS = {"<=": np.less_equal, ">": np.greater, "<": np.less, ">=": np.greater_equal}
OPERATORS = tuple(COMPARISONS)
#: For each of those operators, and for = and !=, the one that holds of two numbers just where it does not.
OPPOSITE: dict[str, Any] = {"<=": ">", ">": "<=", "<": ">=", ">=": "<", "=": "!=", "!=": "="}

_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **COMPARISONS,
    "=": np.equal,
    "!=": lambda left, right: (left < right) | (left > right),  # np.not_equal would pass NaN
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": lambda left, right: left / np.where(right == 0, np.nan, right),
    "abs": np.abs,
    "and": np.logical_and,
    "or": np.logical_or,
}


class Operation:
    """The base of all inner nodes. A subclass must provide `operator` and `arguments`.

    Attributes
    ----------
    operator : str
        One of the operators that `rulewright.models.formulas` lists.
    """

    __slots__ = ()

    operator: str

    @property
    @abstractmethod
    def arguments(self) -> tuple[Any, ...]:
        """The nodes to which the operator is applied."""

    def evaluate(self, table: Table) -> NDArray[Any]:
        """Compute this node of a condition's tree for all rows. Every other node has this method too.

        Parameters
        ----------
        table : Table
            The rows, with the columns that the tree names.

        Returns
        -------
        ndarray of shape (n_rows,)
            Booleans for a test. Floats for a quantity, with NaN where it is missing.
        """
        values = [argument.evaluate(table) for argument in self.arguments]
        with np.errstate(over="ignore", invalid="ignore"):
            return np.asarray(_FUNCTIONS[self.operator](*values))


@attrs.frozen(eq=False)
class Call(Operation):
    """Any operator, applied to arguments. It is the only operation that a formula holds.

    A condition's tree has it for "and" of two tests, and for a comparison of two quantities.
    Calls are equal only if they are the same object, which makes them cheap keys of a cache.

    Parameters
    ----------
    operator : str
        One of the operators that `rulewright.models.formulas` lists.
    arguments : tuple
        Nodes of the same tree.
    """

    operator: str
    arguments: tuple[Any, ...]


@attrs.frozen
class Cell:
    """The row's value in a column of numbers or dates.

    Parameters
    ----------
    name : str
        The name of the column.
    is_date : bool, default=False
        Whether it holds dates. These count as seconds since 1970.
    """

    name: str
    is_date: bool = False

    def evaluate(self, table: Table) -> Floats:
        """Give the column."""
        return table.column(self.name)


@attrs.frozen
class Constant:
    """A number that is the same in every row.

    Parameters
    ----------
    value : float
        The number.
    """

    value: float

    def evaluate(self, table: Table) -> Floats:
        """Give the number as an array without dimensions, which NumPy spreads over the rows."""
        return np.asarray(self.value)


@attrs.frozen
class Arithmetic(Operation):
    """The sum, difference, product or ratio of two quantities, in double precision.

    Parameters
    ----------
    left : Quantity
        The first operand.
    operator : {"+", "-", "*", "/"}
        The operation. Division by zero gives a missing value.
    right : Quantity
        The second operand.
    """

    left: Quantity
    operator: str
    right: Quantity

    @property
    def arguments(self) -> tuple[Any, ...]:
        """The two operands."""
        return self.left, self.right


@attrs.frozen
class Magnitude(Operation):
    """The absolute value of a quantity.

    Parameters
    ----------
    of : Quantity
        The quantity.
    """

    of: Quantity
    operator = "abs"

    @property
    def arguments(self) -> tuple[Any, ...]:
        """The quantity alone."""
        return (self.of,)


Quantity = Cell | Constant | Arithmetic | Magnitude


@attrs.frozen
class Compare(Operation):
    """The test of a quantity against a threshold. A missing quantity fails it.

    Parameters
    ----------
    quantity : Quantity
        What stands on the left.
    operator : {"<=", ">", "<", ">="}
        The comparison.
    value : float
        The threshold.
    """

    quantity: Quantity
    operator: Operator
    value: float

    @property
    def arguments(self) -> tuple[Any, ...]:
        """The quantity and the threshold."""
        return self.quantity, Constant(self.value)

    def evaluate(self, table: Table) -> Mask:
        """Tell which rows pass. Searches spend their time on this node, so it takes the shortest way."""
        return np.asarray(COMPARISONS[self.operator](self.quantity.evaluate(table), self.value))


@attrs.frozen
class Either(Operation):
    """The test that at least one of two tests holds.

    Parameters
    ----------
    first, second : Expression
        The two tests.
    """

    first: Expression
    second: Expression
    operator = "or"

    @property
    def arguments(self) -> tuple[Any, ...]:
        """The two tests."""
        return self.first, self.second


@attrs.frozen
class OneOf:
    """The test that a cell is one of some values.

    Parameters
    ----------
    name : str
        The name of a column of categories or of numbers.
    values : tuple
        The categories or numbers.
    negated : bool, default=False
        If true, the test is that the cell is present and is none of them.
    """

    name: str
    values: tuple[Value, ...]
    negated: bool = False

    def evaluate(self, table: Table) -> Mask:
        """Tell which rows pass."""
        cells = table.column(self.name)
        wanted = self.as_cells(table)
        is_listed: Mask = cells == wanted[0] if len(wanted) == 1 else np.isin(cells, wanted)
        return ~is_listed & ~np.isnan(cells) if self.negated else is_listed

    def as_cells(self, table: Table) -> Floats:
        """Give the values as this table holds them. NaN stands for one that it does not know."""
        attribute = table.attribute(self.name)
        if attribute.is_nominal:
            return _as_numbers(map(attribute.codes.get, self.values))
        return _as_numbers(self.values)


@attrs.frozen
class IsMissing:
    """The test that a cell is missing.

    Parameters
    ----------
    name : str
        The name of a column of any type.
    negated : bool, default=False
        If true, the test is that the cell is present.
    """

    name: str
    negated: bool = False

    def evaluate(self, table: Table) -> Mask:
        """Tell which rows pass."""
        return np.asarray(np.isnan(table.column(self.name)) != self.negated)


@attrs.frozen
class SameValue:
    """The test that two columns of any one type hold the same value. Texts are compared letter by letter.

    Parameters
    ----------
    first, second : str
        The names of the columns.
    negated : bool, default=False
        If true, the test is that both cells are present and differ.
    """

    first: str
    second: str
    negated: bool = False

    def evaluate(self, table: Table) -> Mask:
        """Tell which rows pass."""
        # If only one of the columns is nominal, it comes second.
        first, second = sorted(map(table.attribute, (self.first, self.second)), key=lambda a: a.is_nominal)
        cells = table.column(first.name)
        others = table.column(second.name)
        present = ~np.isnan(cells) & ~np.isnan(others)
        if second.values is not None:
            # Each column has codes of its own, so the second's are translated into what the first holds.
            matcher = Matcher(first.values or (), exact=True)
            translated = map(matcher.find, second.values) if first.is_nominal else second.values
            others = _as_numbers([*translated, None])[np.nan_to_num(others, nan=-1).astype(int)]
        return np.asarray(present & ((cells == others) != self.negated))


@attrs.frozen
class Opaque:
    """The test of a plugin's condition that defines no tree.

    Parameters
    ----------
    condition : Condition
        Its `covers` evaluates the test, and its `to_sql` states it for exports.
    """

    condition: Any

    def evaluate(self, table: Table) -> Mask:
        """Tell which rows pass."""
        return np.asarray(self.condition.covers(table), dtype=bool)


#: A test. The operations among them are `Compare`, `Either` and `Call`.
Expression = Operation | OneOf | IsMissing | SameValue | Opaque


def cells_in(quantity: Quantity) -> Iterator[Cell]:
    """Yield the cells of which a quantity is computed, from left to right."""
    if isinstance(quantity, Cell):
        yield quantity
    elif isinstance(quantity, Operation):
        for argument in quantity.arguments:
            yield from cells_in(argument)


def tests_in(expression: Expression) -> Iterator[Expression]:
    """Yield the single tests that AND and OR join in an expression."""
    if isinstance(expression, Operation) and expression.operator in ("and", "or"):
        for argument in expression.arguments:
            yield from tests_in(argument)
    else:
        yield expression


def named_values(expression: Expression) -> Iterator[tuple[str, Value]]:
    """Yield each value that a `OneOf` in the expression lists, as the pair of its column's name and the value."""
    for test in tests_in(expression):
        if isinstance(test, OneOf):
            for value in test.values:
                yield test.name, value


def _as_numbers(values: Iterable[Value | None]) -> Floats:
    """Give an array in which None and text are NaN, and so equal no cell."""
    return np.array([None if isinstance(value, str) else value for value in values], dtype=np.float64)
