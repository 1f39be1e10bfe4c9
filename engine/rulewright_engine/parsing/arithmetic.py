"""Parses one side of a comparison, such as `abs(debt - 2 * income)`, into a quantity.

The grammar is::

    sum      = [sum ("+" | "-")] product
    product  = [product ("*" | "/")] factor | product "/" NULLIF "(" sum "," "0" ")"
    factor   = ("+" | "-" | ABS) factor | "(" sum ")" | number | column

The parser works from the top down. It splits the tokens at the last operator outside brackets that binds least
tightly, and parses the two sides.
"""

import re
from collections.abc import Mapping
from itertools import pairwise

from rulewright.conditions.expressions import Arithmetic, Cell, Constant, Magnitude, Quantity
from rulewright.data import Attribute
from rulewright.literals import Token
from rulewright_engine.parsing.tokens import Tokens, is_bracketed, is_literal, split_at, top_level
from rulewright_engine.parsing.unsupported import UnsupportedError

#: Deeper nesting is refused, which keeps the parsers and the exports within Python's limit on recursion.
MAX_DEPTH = 50
_SIGNS = "+-*/"
#: The operands and operators within a bare word. The sign in 1e-5 is no operator.
_PIECES = re.compile(r"\d[\d.]*[eE][+-]?\d+|[-+*/]|[^-+*/]+")


class NotArithmeticError(ValueError):
    """The tokens do not follow the grammar of arithmetic. They may yet be part of another kind of condition."""


class ArithmeticParser:
    """Parses arithmetic on columns and numbers.

    Parameters
    ----------
    columns : mapping of str to Attribute
        The columns of the data by name, or none if no data is at hand.
    ambiguous_identifiers : set of str
        The parser adds to it each word whose meaning depends on whether the data has such a column.
    """

    def __init__(self, columns: Mapping[str, Attribute], ambiguous_identifiers: set[str]) -> None:
        self._columns = columns
        self._ambiguous_identifiers = ambiguous_identifiers

    def parse(self, tokens: Tokens) -> Quantity:
        """Give the quantity that the tokens state, or raise a `NotArithmeticError`."""
        pieces: list[Token] = []
        for token, following in pairwise([*tokens, Token("")]):
            # In `a -b` or `a* b`, the sign at the end of a word stands between two operands.
            has_outer_sign = len(tokens) > 1 and not token.quoted and token.text != token.text.strip(_SIGNS)
            ends_with_function = following.is_symbol("(") and not token.quoted  # as in `a+abs(b)`
            if has_outer_sign or ends_with_function or self.holds_arithmetic(token):
                if "--" in token.text:
                    raise UnsupportedError(f"put a space before the comment in {token.text[:40]!r}")
                pieces += map(Token, _PIECES.findall(token.text))
            else:
                pieces.append(token)
        return self._parse_sum(pieces, 0)

    def holds_arithmetic(self, token: Token) -> bool:
        """Tell whether one word, such as `a/b` or `a-b`, is arithmetic and not a name.

        It is if the data lacks a column of that name, and either has all its parts or the word has a `*`.
        """
        pieces = _PIECES.findall(token.text)
        if token.quoted or len(pieces) < 2 or is_literal(token) or token.text in self._columns:
            return False
        names = {piece for piece in pieces if piece not in _SIGNS and Token(piece).number() is None}
        self._ambiguous_identifiers |= names
        return names.issubset(self._columns) or "*" in pieces

    def _parse_sum(self, tokens: Tokens, depth: int) -> Quantity:
        """Parse a sum or a product."""
        if not tokens or depth > MAX_DEPTH:
            raise NotArithmeticError
        depth += 1
        for operators in ("+-", "*/"):
            for index in reversed(list(top_level(tokens))):
                # A sign that comes first, or after another sign, belongs to a factor.
                if index and tokens[index].is_symbol(*operators) and not tokens[index - 1].is_symbol(*_SIGNS):
                    left, right = split_at(tokens, [index])
                    operator = tokens[index].text
                    if operator == "/":
                        right = _unguarded(right)
                    return Arithmetic(self._parse_sum(left, depth), operator, self._parse_sum(right, depth))
        return self._parse_factor(tokens, depth)

    def _parse_factor(self, tokens: Tokens, depth: int) -> Quantity:
        first, *rest = tokens
        if not rest:
            return self._parse_operand(first)
        if first.is_symbol("-", "+"):
            sign = float(f"{first.text}1")
            factor = self._parse_sum(rest, depth)
            if isinstance(factor, Constant):
                return Constant(sign * factor.value)
            return Arithmetic(Constant(sign), "*", factor)
        if is_bracketed(tokens):
            return self._parse_sum(rest[:-1], depth)
        if first.is_symbol("abs"):
            return Magnitude(self._parse_sum(rest, depth))
        if first.is_symbol("nullif"):
            raise UnsupportedError(
                "NULLIF is read only as a divisor, as in `a / NULLIF(b, 0)`. Elsewhere, add `AND b != 0`"
            )
        raise NotArithmeticError

    def _parse_operand(self, token: Token) -> Quantity:
        """Parse a number or the name of a column."""
        number = token.number()
        if number is not None:
            return Constant(number)
        name = token.text
        if token.role == "value" or not (token.quoted or name[0].isalpha() or name[0] == "_"):
            raise NotArithmeticError
        self._ambiguous_identifiers.add(name)
        return Cell(name, name in self._columns and self._columns[name].is_date)


def _unguarded(divisor: Tokens) -> Tokens:
    """Take SQL's usual `NULLIF(..., 0)` off a divisor, since every division here has that guard already."""
    match divisor:
        case [name, _, *inner, comma, zero, _] if name.is_symbol("nullif") and is_bracketed(divisor[1:]):
            if comma.is_symbol(",") and zero.number() == 0:
                return inner
    return divisor
