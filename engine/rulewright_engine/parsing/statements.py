"""Reads the text of printed rules into statements, of which each kind of model makes its own sense."""

import re
from collections.abc import Iterator, Mapping, Sequence

from rulewright.conditions import OPERATORS, Condition
from rulewright.conditions.base import tested_names
from rulewright.conditions.expressions import named_values
from rulewright.data import Attribute
from rulewright.literals import Token
from rulewright.models.kinds import predictor_types
from rulewright.models.statements import RULE_SHAPE, Printed, Statement
from rulewright_engine.parsing.conditions import (
    ConditionReader,
    split_plainly,
    tokens_of,
    with_marks,
)
from rulewright_engine.parsing.values import items_of

#: Lines of `name = value` pairs on how cells are read.
SCHEMA_KEYWORDS = ("fill", "known", "read")
_JOINING = ("and", "or", "then")


class StatementReader:
    """Reads a text into `printed`. `known` are the columns of the data, if there is any at hand."""

    def __init__(self, text: str, source: object, known: Mapping[str, Attribute] | None = None) -> None:
        self.printed = Printed(source)
        self.pairs: dict[str, list[tuple[int, str, Token]]] = {keyword: [] for keyword in SCHEMA_KEYWORDS}
        self._known = known or {}
        self._orders = {name: own.values for name, own in self._known.items() if own.ordered and own.values}
        self.conditions = ConditionReader(self._known, self._orders)
        self._keywords = [keyword for kind in predictor_types().values() for keyword in kind.keywords]
        self._tests: dict[str, dict[Condition, int]] = {}
        for number, tokens in self._joined_lines(text):
            self.printed.last_line = number
            with self.printed.at(number):
                self._read(tokens)

    def attributes(self) -> tuple[Attribute, ...]:
        """What the conditions tell of the columns that they test."""
        found = {name: self._attribute(name) for name in self._tests}
        for name, tests in self._tests.items():
            if not all(condition.fits(found) for condition in tests):
                with self.printed.at(max(tests.values())):
                    raise ValueError(
                        f"{name!r} is tested as two of: category, number, date. "
                        "`=` and `!=` test a category; for a number, write a range"
                    )
        return tuple(found.values())

    def _attribute(self, name: str) -> Attribute:
        tests = self._tests[name]
        for own in (own for condition in tests for own in condition.attributes() if own.name == name):
            if not own.is_nominal:
                return own
        named = (pair for condition in tests for pair in named_values(condition.expression()))
        listed = ((column, token.value()) for _, column, token in (*self.pairs["known"], *self.pairs["fill"]))
        values = [
            *self._orders.get(name, ()),
            *(value for column, value in (*named, *listed) if column == name),
        ]
        if not values and name in self._known and not self._known[name].is_nominal:
            return self._known[name]
        return Attribute(name, tuple(dict.fromkeys(values)), ordered=name in self._orders)

    def _joined_lines(self, text: str) -> Iterator[tuple[int, list[Token]]]:
        """A rule goes on in the next line after a joining word, a name or an open bracket, or if that begins so."""
        first, whole, is_open = 0, list[Token](), False
        for number, line in enumerate(re.split(r"\r\n|\r|\n", text.rstrip()), start=1):
            with self.printed.at(number):
                if not (tokens := list(tokens_of(line))):
                    continue
            if ends := not tokens[-1].quoted and tokens[-1].text.endswith(";"):
                tokens[-1:] = [Token(word) for word in [tokens[-1].text[:-1]] if word]
            if whole and tokens and (is_open or tokens[0].is_symbol(*_JOINING)):
                whole.extend(tokens)
            elif tokens:
                yield from [(first, whole)] * bool(whole)
                first, whole = number, tokens
            unfinished = bool(whole) and not any(
                token.is_symbol("then", "else", "otherwise") for token in whole[:-1]
            )
            is_open = unfinished and not ends and _goes_on(whole, self._keywords)
        yield from [(first, whole)] * bool(whole)

    def _read(self, tokens: list[Token]) -> None:
        name, tokens = _named(tokens, self._keywords)
        keyword, rest = "" if not tokens or tokens[0].quoted else tokens[0].text.lower(), tokens[1:]
        if rest and rest[0].is_symbol("=", "!=", "<>", *OPERATORS):
            keyword = ""  # a column of that name
        if keyword == "order":
            if len(rest) < 3 or len(rest) % 2 == 0 or not all(t.is_symbol("<") for t in rest[3::2]):
                raise ValueError("an order is written like `ORDER size AS small < medium < large`")
            self._orders[rest[0].text] = tuple(dict.fromkeys(token.value() for token in rest[2::2]))
        elif keyword in SCHEMA_KEYWORDS:
            shape = f"`{keyword.upper()} name = value, name = value`"
            self.pairs[keyword] += [
                (self.printed.last_line, key.text, value) for key, value in items_of(rest, "=", shape)
            ]
        elif keyword in self._keywords and name is None:
            self.printed.statements.append(Statement(self.printed.last_line, keyword, rest))
        else:
            self._read_rule(name, keyword, rest if keyword in ("if", "where") else tokens)

    def _read_rule(self, name: str | None, keyword: str, tokens: list[Token]) -> None:
        test, *outcomes = split_plainly(tokens, "then")
        if len(outcomes) > 1 or outcomes == [[]] or (outcomes and keyword not in ("if", "where")):
            raise ValueError(RULE_SHAPE)
        try:
            body = self.conditions.body(test)
        except ValueError:
            if name is None and keyword not in ("if", "where") and len(test) < 3:
                raise ValueError(RULE_SHAPE) from None
            raise
        if name is not None and any(own.name == name for own in self.printed.statements):
            raise ValueError(f"an earlier rule has the name {name!r} too")
        for condition in body:
            for column in tested_names(condition):
                self._tests.setdefault(column, {}).setdefault(condition, self.printed.last_line)
        self.printed.statements.append(
            Statement(self.printed.last_line, "if", outcomes[0] if outcomes else (), body, name)
        )


def _goes_on(tokens: Sequence[Token], keywords: list[str]) -> bool:
    marked = with_marks(tokens)
    depth = sum(token.is_symbol("(") - token.is_symbol(")") for token in marked)
    dangling = marked[-1].is_symbol(*_JOINING, "if", "where") and not any(
        t.is_symbol("=") for t in marked[-2:-1]
    )
    return depth > 0 or dangling or not _named(list(tokens), keywords)[1]


def _named(tokens: list[Token], keywords: list[str]) -> tuple[str | None, list[Token]]:
    """The name before a colon, and the rest."""
    for place, token in enumerate(tokens):
        if token.is_symbol("if", "where", "=", "!=", *OPERATORS, *keywords) and (
            place or token.text.isupper()
        ):
            break
        if not token.quoted and token.text.endswith(":"):
            words = [*(own.text for own in tokens[:place]), token.text[:-1]]
            return " ".join(filter(None, words)), tokens[place + 1 :]
    return None, tokens
