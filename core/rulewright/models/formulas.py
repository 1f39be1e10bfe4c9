"""One output of a model as a tree over raw cells. It is all that an export reads.

A leaf is a `Number`, a `Text`, a `Foreign` test, or a plain value. A missing number makes arithmetic missing, and
fails every comparison. The operators of a `Call` are:

    < <= > >= = !=          two numbers; `=` and `!=` also two texts
    in, not in              a cell, then values; a missing number is neither
    missing, present        a number
    and, or                 tests
    + *                     any count of numbers, from left to right
    - / abs exp             in double precision; division by zero gives a missing number
    greatest, least         numbers
    double                  a whole number as a double
    cases                   test, value, test, value, and so on, and last the value if no test holds
    steps                   a number, n rising tops, n + 1 values: the value at the first top that it does not pass
    matching                tests: the places of those that hold, as text like '0,3,4'
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Literal, TypeAlias

import attrs

from rulewright.data import Value

Output = Literal["prediction", "rule", "score", "probability", "points"]


@attrs.frozen(cache_hash=True)
class Number:
    """A cell as a double. A date is seconds since 1970, and a duration is seconds.

    A number with a per cent sign is divided by `per_cent`, if that is given. Then `codes` become missing, the
    first of each pair in `snaps` becomes the second, and a missing number becomes `fill`, if that is given.
    """

    name: str
    form: Literal["number", "date", "duration"] = "number"
    per_cent: int | None = None
    codes: tuple[float, ...] = ()
    snaps: tuple[tuple[float, float], ...] = ()
    fill: float | None = None


@attrs.frozen(cache_hash=True)
class Text:
    """A cell as trimmed text. Where it is missing it is `gap`, which is empty unless that is a category.

    If `folded`, it is in lower case, with one space for two. `without_zeros` drops leading zeros, but not a lone one.
    """

    name: str
    folded: bool = True
    without_zeros: bool = False
    gap: str = ""
    #: False only for an old model that knows values which differ in nothing but the spaces around them.
    trimmed: bool = True


@attrs.frozen(eq=False)
class Foreign:
    """A plugin's test that is known only as SQL for SQLite, on these `cells`."""

    sql: str
    cells: tuple[Number | Text, ...]


@attrs.frozen(eq=False)
class Call:
    operator: str
    arguments: tuple[Formula, ...]


@attrs.frozen(eq=False)
class Named:
    """A value that is used more than once. `name` is a plain word that no other value of the model has."""

    name: str
    formula: Formula


Formula: TypeAlias = Call | Named | Number | Text | Foreign | Value


def call(operator: str, *arguments: Formula) -> Formula:
    """Of one argument, an operator that joins any count gives just that."""
    joins = operator in ("and", "or", "+", "*", "greatest", "least", "cases")
    return arguments[0] if joins and len(arguments) == 1 else Call(operator, arguments)


def parts_of(*formulas: Formula) -> Iterator[Formula]:
    """Each node once, after the nodes that it uses."""
    seen: set[int] = set()

    def walk(node: Formula) -> Iterator[Formula]:
        if id(node) not in seen:
            seen.add(id(node))
            match node:
                case Call(_, below) | Foreign(_, below):
                    for own in below:
                        yield from walk(own)
                case Named(_, formula):
                    yield from walk(formula)
            yield node

    for formula in formulas:
        yield from walk(formula)
