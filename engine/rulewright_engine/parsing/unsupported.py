"""Refuses the parts of SQL that rules lack, with the cause.

Names and values need no quotes, so without these checks `kind != LOWER(other)` would be read as a test for the
category "LOWER(other)".
"""

import re
from collections.abc import Mapping
from itertools import pairwise

from rulewright.data import Attribute
from rulewright.literals import Token
from rulewright_engine.parsing.tokens import Tokens, is_literal, join_punctuation

#: The words that may stand before an opening bracket.
_BEFORE_BRACKET = ("abs", "nullif", "in", "between", "not", "and", "or")
_OTHER_OPERATOR = re.compile(r"[%|&^~]|::|--")


class UnsupportedError(ValueError):
    """The text is SQL that rules cannot state. No other reading of it is tried."""


def refuse_functions(tokens: Tokens, columns: Mapping[str, Attribute]) -> None:
    """Refuse a call of a function, unless it is the name or a category of a column, such as `weight(kg)`."""
    words = [token for token in join_punctuation(tokens) if not _is_in_data(token.text, columns)]
    for word in words:
        for name in re.findall(r"([^\W\d]\w*)\(", "" if word.quoted else word.text):
            if name.lower() not in _BEFORE_BRACKET:
                raise UnsupportedError(
                    f"rules have no function {name}, only ABS, and NULLIF(x, 0) as a divisor. "
                    "Test for a gap with IS NULL, and quote a name or a value that has brackets"
                )


def refuse_other_sql(tokens: Tokens, columns: Mapping[str, Attribute]) -> None:
    """Refuse the bare words that would be a name or a value in a printed rule, but are neither in SQL."""
    refuse_functions(tokens, columns)
    for before, token in pairwise([Token(""), *tokens]):
        if token.quoted or is_literal(token) or _is_in_data(token.text, columns):
            continue
        if token.is_symbol("null") and not before.is_symbol("is", "not"):
            raise UnsupportedError("nothing equals NULL; write `IS NULL` or `is missing`")
        if operator := _OTHER_OPERATOR.search(token.text):
            raise UnsupportedError(
                f"cannot read the {operator[0]} in {token.text[:40]!r}. Put a space before a comment, and quotes "
                "around a name or a value. The operators of rules are + - * /"
            )


def _is_in_data(word: str, columns: Mapping[str, Attribute]) -> bool:
    return word in columns or any(word in column.codes for column in columns.values())
