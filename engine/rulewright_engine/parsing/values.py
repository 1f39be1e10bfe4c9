"""Reads the numbers and labels of a printed line. Each reader raises a `ValueError` that says what it expected."""

from collections.abc import Sequence

from rulewright.data import Value
from rulewright.literals import Token
from rulewright_engine.parsing.conditions import split_at, with_marks


def items_of(tokens: Sequence[Token], word: str, shape: str) -> list[tuple[Token, Token]]:
    """Of `a word b, c word d`."""
    items = split_at(with_marks(tokens), ",")
    if not all(len(item) == 3 and item[1].is_symbol(word) for item in items):
        raise ValueError(f"this line should be like {shape}")
    return [(item[0], item[2]) for item in items]


def factor_of(tokens: Sequence[Token]) -> float:
    """Of `x 1.4`."""
    text = "".join(token.text for token in tokens).lower()
    factor = Token(text[1:]).number() if text[:1] in ("x", "*", "\u00d7") else None
    if factor is None or not 1e-100 < factor < 1e100:
        raise ValueError("expected a factor above zero, such as `x 1.4`")
    return factor


def whole_points(tokens: Sequence[Token]) -> int:
    """Of `+3`, or `+3 points`."""
    if not tokens or not all(token.is_symbol("point", "points") for token in tokens[1:]):
        raise ValueError("expected whole points, such as +3")
    if (points := number_of(tokens[0], "whole points")) % 1 or abs(points) > 10**12:
        raise ValueError(f"expected whole points, not {tokens[0].text[:40]}")
    return int(points)


def points_by_class(tokens: Sequence[Token], classes: tuple[Value, ...]) -> tuple[int, ...]:
    marked, points = with_marks(tokens), dict.fromkeys(map(str, classes), 0)
    commas, fors = marked[3::4], marked[1::4]
    if len(marked) % 4 != 3 or not all(
        [*(t.is_symbol(",") for t in commas), *(t.is_symbol("for") for t in fors)]
    ):
        raise ValueError("write points and their classes like `+5 for setosa, -3 for virginica`")
    for amount, label in zip(marked[::4], marked[2::4], strict=True):
        if label.text not in points:
            raise ValueError(f"the line START does not name the class {label.text!r}")
        points[label.text] += whole_points([amount])
    return tuple(points.values())


def number_of(token: Token, what: str = "a number") -> float:
    if (number := token.number()) is None:
        raise ValueError(f"expected {what}, not {token.text[:40]!r}")
    return number


def share_of(token: Token) -> float:
    """Of `12.5%`."""
    number = Token(token.text.removesuffix("%")).number() if token.text.endswith("%") else None
    if number is None or not 0 <= number <= 100:
        raise ValueError(f"expected a share from 0% to 100%, not {token.text[:40]!r}")
    return round(number / 100, 15)


def of_one_type(labels: Sequence[Value]) -> list[Value]:
    return [str(label) for label in labels] if len(set(map(type, labels))) > 1 else list(labels)
