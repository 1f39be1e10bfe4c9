"""Parses the numbers and labels of a printed line. Each function raises a `ValueError` that says what it expected."""

from collections.abc import Sequence
from itertools import pairwise

from rulewright.conditions import Threshold
from rulewright.data import Value
from rulewright.literals import Token
from rulewright.models.rules import Body, Slope
from rulewright_engine.parsing.tokens import Tokens, split_at_commas, split_at_word, split_punctuation

# These limits are far beyond any real model, and keep its sums and products from overflowing.
_MAX_POINTS = 10**12
_MAX_FACTOR = 1e100


def items_of(tokens: Tokens, word: str, shape: str) -> list[tuple[Token, Token]]:
    """Parse pairs that `word` joins, as in `a = 1, b = 2`. An error shows `shape` as an example of the line."""
    return [(first, second) for first, _, second in split_items(tokens, [word], shape)]


def split_items(tokens: Tokens, words: Sequence[str], shape: str) -> Sequence[Tokens]:
    """Split at commas into items of three tokens, the second of which is one of these `words`."""
    items = split_at_commas(split_punctuation(tokens))
    if not all(len(item) == 3 and any(map(item[1].is_symbol, words)) for item in items):
        raise ValueError(f"this line should be like {shape}")
    return items


def split_slope(tokens: Tokens, body: Body) -> tuple[Tokens, Tokens, Slope | None]:
    """Parse what follows THEN, as in `+8 AND -1 FOR EACH 5 OF age FROM 50 TO 70`.

    The result is the tokens of the rule's own points, those of one step's points, and the slope without any points.
    The rule's `body` must keep gaps out of a slope.
    """
    if not any(
        first.is_symbol("for") and second.is_symbol("each") for first, second in pairwise(tokens[:-2])
    ):
        return tokens, (), None
    keywords = [token.text.lower() for token in (*tokens[-9:-7], *tokens[-6::2])]
    *fixed_points, per_step = split_at_word(tokens[:-9], "and")
    if keywords != ["for", "each", "of", "from", "to"] or not per_step or fixed_points[1:]:
        raise ValueError("write a slope like `+2 FOR EACH 5 OF age FROM 30 TO 70`")
    step, name, low, high = tokens[-7::2]
    slope = Slope(name.text, number_of(low), number_of(high), number_of(step))
    check_slope(slope, body)
    return fixed_points[0] if fixed_points else (), per_step, slope


def check_slope(slope: Slope, body: Body) -> None:
    """Refuse a slope unless its rule has a plain threshold on its column, which is then a number and no gap."""
    compared = [test.attribute for test in body if isinstance(test, Threshold) and not test.is_date]
    if slope.attribute not in compared:
        example = Threshold(slope.attribute, ">", slope.low)
        raise ValueError(f"a rule with a slope must compare its column with a number, as in `{example}`")


def factor_of(tokens: Tokens) -> float:
    """Parse a factor, such as `x 1.4`."""
    text = "".join(token.text for token in tokens).lower()
    factor = Token(text[1:]).number()
    if text[:1] not in ("x", "*", "\u00d7") or factor is None or not 1 / _MAX_FACTOR < factor < _MAX_FACTOR:
        raise ValueError("expected a factor above zero, such as `x 1.4`")
    return factor


def whole_points(tokens: Tokens) -> int:
    """Parse points, such as `+3` or `+3 points`."""
    if not tokens or not all(token.is_symbol("point", "points") for token in tokens[1:]):
        raise ValueError("expected whole points, such as +3")
    points = number_of(tokens[0], "whole points")
    if points % 1 or abs(points) > _MAX_POINTS:
        raise ValueError(f"expected whole points, not {tokens[0].text[:40]}")
    return int(points)


def points_by_class(tokens: Tokens, classes: tuple[Value, ...]) -> tuple[int, ...]:
    """Parse `+5 for setosa, -3 for virginica` into points for each of the classes, in their order."""
    points = dict.fromkeys(map(str, classes), 0)
    for amount, label in items_of(tokens, "for", "`+5 for setosa, -3 for virginica`"):
        if label.text not in points:
            raise ValueError(f"the line START does not name the class {label.text!r}")
        points[label.text] += whole_points([amount])
    return tuple(points.values())


def number_of(token: Token, what: str = "a number") -> float:
    """Parse a finite number. An error says that `what` was expected."""
    number = token.number()
    if number is None:
        raise ValueError(f"expected {what}, not {token.text[:40]!r}")
    return number


def split_figure(tokens: Tokens, name: str | None = None) -> list[Token]:
    """Give the target, the number and any unit of `NAME(target) = 2.5`, or nothing for any other text or `name`."""
    pieces = split_punctuation(tokens)
    if len(pieces) not in (6, 7) or (name and not pieces[0].is_symbol(name)):
        return []
    is_figure = all(map(Token.is_symbol, (pieces[1], *pieces[3:5]), "()="))
    return [pieces[2], *pieces[5:]] if is_figure else []


def share_of(token: Token) -> float:
    """Parse a percentage, such as `12.5%`, into a share from 0 to 1."""
    percent = Token(token.text[:-1]).number()
    if not token.text.endswith("%") or percent is None or not 0 <= percent <= 100:
        raise ValueError(f"expected a share from 0% to 100%, not {token.text[:40]!r}")
    return round(percent / 100, 15)


def of_one_type(labels: Sequence[Value]) -> list[Value]:
    """Give the labels as they are if all have the same type, and else all as text."""
    is_mixed = len(set(map(type, labels))) > 1
    return list(map(str, labels) if is_mixed else labels)
