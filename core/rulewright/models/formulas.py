"""One output of a model as a tree over raw cells. It is what an export translates.

`Model.expression(output)` gives such a formula, and `Model.tests` gives one for the body of each rule. A formula
already holds what `predict` does to a cell, such as filling a gap or folding the case of a category, and how the
rules combine. An export that translates it therefore agrees with `predict`, for every kind of model.

A node is one of these:

`Call`
    An `operator` applied to `arguments`, which are formulas. The operators are listed below.
`Named`
    A formula that is used more than once, such as a total. An export may compute it once, or ignore the name.
`Number`, `Text`
    A cell of the row, with the steps by which it is read.
`Foreign`
    A plugin's test that is known only as SQL. An export that cannot run it raises a `RulewrightError`.
str, bool, int, float
    A constant.

================  ====================================================================================
Operator          Arguments and result
================  ====================================================================================
< <= > >= = !=    Two numbers. `=` and `!=` also compare two texts, letter by letter.
in, not in        A `Number` or a `Text`, and then constants.
missing, present  A `Number`. The result is whether it is missing, or is not.
and, or           Two or more tests.
``+ *``           Two or more numbers, which are combined from left to right.
``- /``           Two numbers. A division by zero gives a missing number.
abs, exp          One number.
floor             A number that is neither missing nor negative. The result is its whole part.
greatest, least   Two or more numbers.
double            A whole number. The result is the same number as a double.
cases             A test, a value, a test, a value and so on, and last a default. The result is the value
                  after the first test that holds, or else the default.
steps             A number, n rising limits, and n + 1 constants. The result is the constant of the first
                  limit that the number does not exceed, or else the last constant. It is never missing.
matching          Tests. The result is a text of the indices of those that hold, such as "0,3,4". It occurs
                  only in the output "rule" of a model whose rules add up.
================  ====================================================================================

A missing number makes arithmetic missing, and fails every comparison, also `!=`, `in` and `not in`. A text is never
missing. Whole numbers need 64 bits, and all others are doubles. The trees of conditions, in
`rulewright.conditions.expressions`, have the same operators; `rulewright.models.cells` makes formulas of them.

Examples
--------
An export is a function of a `Model` and of its own settings, which the hook `rulewright_exports` registers. This
one writes the prediction in prefix notation. A real one must also apply the fields of `Number` and `Text`::

    def prefix(model):
        return write(model.expression("prediction"))

    def write(node):
        match node:
            case Call(operator, arguments):
                return f"({operator} {' '.join(map(write, arguments))})"
            case Named(_, formula):
                return write(formula)
            case Number(name) | Text(name):
                return name
            case Foreign():
                raise RulewrightError("This export cannot state a condition that has no expression().")
        return repr(node)

To learn which further outputs a model offers, ask `model.predictor.has_probabilities` and
`model.predictor.details`.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, Literal, TypeAlias

import attrs

from rulewright.conditions.expressions import Call as Call
from rulewright.data import Value

#: What a formula computes. `Model.expression` explains each.
Output = Literal["prediction", "rule", "score", "probability", "points"]


@attrs.frozen(cache_hash=True)
class Number:
    """A cell that is read as a double. The steps below apply in their order.

    Parameters
    ----------
    name : str
        The name of the column.
    form : {"number", "date", "duration"}, default="number"
        What the column holds. A date is read as seconds since 1970 in UTC, and a duration as seconds.
    per_cent : {1, 100} or None, default=None
        What a number with a per cent sign is divided by. None means that the column has no such signs.
    codes : tuple of float, default=()
        Numbers that stand for a missing value, such as -999.
    snaps : tuple of (float, float), default=()
        The first number of each pair is replaced by the second. It is how a float32 column holds that threshold.
    fill : float or None, default=None
        What a missing value is replaced by. With None it stays missing.
    """

    name: str
    form: Literal["number", "date", "duration"] = "number"
    per_cent: int | None = None
    codes: tuple[float, ...] = ()
    snaps: tuple[tuple[float, float], ...] = ()
    fill: float | None = None


@attrs.frozen(cache_hash=True)
class Text:
    """A cell that is read as text. The steps apply in the order `gap`, `trimmed`, `folded`, `without_zeros`.

    A cell that holds a number or a Boolean is first written as text. The constants that it is compared with list
    the usual spellings, such as "1", "1.0" and "true".

    Parameters
    ----------
    name : str
        The name of the column.
    folded : bool, default=True
        Whether the text is put in lower case, and each pair of spaces replaced by one, in a single pass.
    without_zeros : bool, default=False
        Whether zeros in front are dropped. A text of nothing but zeros keeps one.
    gap : str, default=""
        The text for a missing cell. It is empty, unless empty text is a category of this column.
    trimmed : bool, default=True
        Whether spaces, tabs, line ends and no-break spaces around the text are dropped. This is false only for a
        stored model that knows categories which differ in nothing else.
    """

    name: str
    folded: bool = True
    without_zeros: bool = False
    gap: str = ""
    trimmed: bool = True


@attrs.frozen(eq=False)
class Foreign:
    """The test of a plugin's condition that has no `expression`.

    Parameters
    ----------
    sql : str
        What its `to_sql` gave: a test for SQLite.
    cells : tuple of Number or Text
        The columns that the SQL names.
    """

    sql: str
    cells: tuple[Number | Text, ...]


@attrs.frozen(eq=False)
class Named:
    """A formula that is used more than once, and that an export may keep in a variable.

    Parameters
    ----------
    name : str
        A plain identifier. Within one model, the same name always stands for the same value.
    formula : Formula
        The value.
    """

    name: str
    formula: Formula


Formula: TypeAlias = Call | Named | Number | Text | Foreign | Value


def call(operator: str, *arguments: Formula) -> Formula:
    """Apply an operator.

    Parameters
    ----------
    operator : str
        One of those that this module's docstring lists.
    *arguments : Formula
        Its arguments.

    Returns
    -------
    Formula
        A `Call`. If the operator takes any number of arguments and gets only one, it is that argument itself.
    """
    if len(arguments) == 1 and operator in ("and", "or", "+", "*", "greatest", "least", "cases"):
        return arguments[0]
    return Call(operator, arguments)


def parts_of(*formulas: Formula) -> Iterator[Formula]:
    """Walk through formulas, for example to find the cells that they read.

    Parameters
    ----------
    *formulas : Formula
        The roots.

    Yields
    ------
    Formula
        Each node once, after the nodes that it uses.
    """
    visited: set[int] = set()

    def walk(*nodes: Formula) -> Iterator[Formula]:
        for node in nodes:
            if id(node) in visited:
                continue
            visited.add(id(node))
            match node:
                case Call(_, children) | Foreign(_, children):
                    yield from walk(*children)
                case Named(_, formula):
                    yield from walk(formula)
            yield node

    return walk(*formulas)


def is_text(formula: Formula) -> bool:
    """Tell whether the first argument of a comparison, of `in` or of `not in` is a text.

    Parameters
    ----------
    formula : Formula
        That argument.

    Returns
    -------
    bool
        Whether it is a `Text`, or `cases` that give one.
    """
    if isinstance(formula, Call) and formula.operator == "cases":
        return is_text(formula.arguments[1])
    return isinstance(formula, Text)


def split_steps(arguments: Sequence[Any]) -> tuple[Formula, Sequence[int], Sequence[Value]]:
    """Take apart the arguments of the operator `steps`.

    Parameters
    ----------
    arguments : sequence of Formula
        The arguments of the call.

    Returns
    -------
    number : Formula
        What is looked up.
    limits : sequence of int
        The highest number of each step but the last.
    values : sequence
        The result for each step.
    """
    middle = len(arguments) // 2
    return arguments[0], arguments[1:middle], arguments[middle:]


def combines_rules(node: Call) -> bool:
    """Tell whether a call is the sum or the product of rules, which an export may write a rule a line.

    Parameters
    ----------
    node : Call
        Any call.

    Returns
    -------
    bool
        Whether it is `+` or `*` of a start and then only `cases`. Each of those has a rule's test, its points or
        factor, and 0 or 1. Those of a slope are a formula, and all others are constants.
    """
    return node.operator in ("+", "*") and all(
        isinstance(term, Call) and term.operator == "cases" for term in node.arguments[1:]
    )
