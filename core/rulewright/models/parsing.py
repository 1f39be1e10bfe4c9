"""Reads printed rules into statements. Each link makes its own sense of them."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TypeVar

import attrs

from rulewright.conditions import OPERATORS, Condition
from rulewright.conditions.base import tested_names
from rulewright.conditions.expressions import named_values
from rulewright.data import Attribute, Value
from rulewright.errors import ModelFileError
from rulewright.literals import Token
from rulewright.models.rules import Body, Rule
from rulewright.models.syntax import ConditionReader, split_at, split_plainly, tokens_of, with_marks

_T = TypeVar("_T")

#: Lines of `name = value` pairs on how cells are read.
SCHEMA_KEYWORDS = ("fill", "known", "read")
_KEYWORDS: tuple[str, ...] = ("else", "predict", "otherwise", "score", "estimate", "start", "odds")
_KEYWORDS += ("scale", "limit", "tariff", "survival", "hazard", "baseline")
_JOINING = ("and", "or", "then")
SHAPE = "a line is `IF condition AND ... THEN target = label`, or last of all `ELSE target = label`"


@attrs.frozen
class Statement:
    """One line. `keyword` is its first word in lower case; `rest` follows that, or follows THEN."""

    number: int
    keyword: str
    rest: Sequence[Token]
    conditions: Body = ()
    name: str | None = None

    def rule(self, label: Value | None, *points: float) -> Rule:
        return Rule(self.conditions, label, points=points, name=self.name)


class Printed:
    """The statements of a text, and the target that they name. `known` are the columns of the data, if any."""

    def __init__(self, text: str, source: object, known: Mapping[str, Attribute] | None = None) -> None:
        self.statements: list[Statement] = []
        self.target: str | None = None
        self.pairs: dict[str, list[tuple[int, str, Token]]] = {keyword: [] for keyword in SCHEMA_KEYWORDS}
        self._source, self._known = source, known or {}
        self._orders = {name: own.values for name, own in self._known.items() if own.ordered and own.values}
        self.reader = ConditionReader(self._known, self._orders)
        self._tests: dict[str, dict[Condition, int]] = {}
        self.last_line = 1
        for number, tokens in self._joined_lines(text):
            self.last_line = number
            with self.at(number):
                self._read(tokens)

    @contextmanager
    def at(self, number: int) -> Iterator[None]:
        """Places the errors of a block at this line."""
        try:
            yield
        except (ValueError, OverflowError) as error:
            raise ModelFileError(f"{self._source}, line {number}: {error}") from error

    def has(self, keyword: str) -> bool:
        return any(statement.keyword == keyword for statement in self.statements)

    def of(self, statement: Statement, read: Callable[[Sequence[Token]], _T]) -> _T:
        with self.at(statement.number):
            return read(statement.rest)

    def outcomes(self, read: Callable[[Sequence[Token]], _T]) -> list[tuple[Statement, _T]]:
        """Each rule, with what follows its THEN."""
        return [(own, self.of(own, read)) for own in self.statements if own.conditions]

    def once(
        self, required: Sequence[str], optional: Sequence[str] = (), repeated: Sequence[str] = ()
    ) -> dict[str, Statement]:
        """The lines other than rules, by their keyword."""
        found: dict[str, Statement] = {}
        for statement in (own for own in self.statements if not own.conditions):
            with self.at(statement.number):
                if statement.keyword not in (known := [*required, *optional]):
                    raise ValueError(f"a line here begins with IF, {', '.join(known).upper()} or #")
                if (
                    found.setdefault(statement.keyword, statement) is not statement
                    and statement.keyword not in repeated
                ):
                    raise ValueError(f"this is a second line {statement.keyword.upper()}")
        with self.at(self.last_line):
            if absent := [keyword for keyword in required if keyword not in found]:
                raise ValueError(f"a line {absent[0].upper()} is lacking")
        return found

    def label(self, tokens: Sequence[Token]) -> Value:
        """Of `target = label`, or a label alone."""
        if len(tokens) == 3 and tokens[1].is_symbol("="):
            self.name_target(tokens[0].text)
        elif len(tokens) != 1 or tokens[0].is_symbol("=", *OPERATORS):
            raise ValueError(f"{SHAPE}; put a label with spaces in quotes")
        return tokens[-1].value()

    def read_target(self, tokens: Sequence[Token]) -> None:
        if len(tokens) != 1:
            raise ValueError("the target follows the first word alone, in quotes if its name has spaces")
        self.name_target(tokens[0].text)

    def name_target(self, name: str) -> None:
        if self.target not in (None, name):
            raise ValueError(f"this rule predicts {name!r}, and earlier ones {self.target!r}")
        self.target = name

    def attributes(self) -> tuple[Attribute, ...]:
        """What the conditions tell of the columns that they test."""
        found = {name: self._attribute(name) for name in self._tests}
        for name, tests in self._tests.items():
            if not all(condition.fits(found) for condition in tests):
                with self.at(max(tests.values())):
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
            with self.at(number):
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
            is_open = unfinished and not ends and _goes_on(whole)
        yield from [(first, whole)] * bool(whole)

    def _read(self, tokens: list[Token]) -> None:
        name, tokens = _named(tokens)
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
                (self.last_line, key.text, value) for key, value in items_of(rest, "=", shape)
            ]
        elif keyword in _KEYWORDS and name is None:
            self.statements.append(Statement(self.last_line, keyword, rest))
        else:
            self._read_rule(name, keyword, rest if keyword in ("if", "where") else tokens)

    def _read_rule(self, name: str | None, keyword: str, tokens: list[Token]) -> None:
        test, *outcomes = split_plainly(tokens, "then")
        if len(outcomes) > 1 or outcomes == [[]] or (outcomes and keyword not in ("if", "where")):
            raise ValueError(SHAPE)
        try:
            body = self.reader.body(test)
        except ValueError:
            if name is None and keyword not in ("if", "where") and len(test) < 3:
                raise ValueError(SHAPE) from None
            raise
        if name is not None and any(own.name == name for own in self.statements):
            raise ValueError(f"an earlier rule has the name {name!r} too")
        for condition in body:
            for column in tested_names(condition):
                self._tests.setdefault(column, {}).setdefault(condition, self.last_line)
        self.statements.append(Statement(self.last_line, "if", outcomes[0] if outcomes else (), body, name))


def _goes_on(tokens: Sequence[Token]) -> bool:
    marked = with_marks(tokens)
    depth = sum(token.is_symbol("(") - token.is_symbol(")") for token in marked)
    dangling = marked[-1].is_symbol(*_JOINING, "if", "where") and not any(
        t.is_symbol("=") for t in marked[-2:-1]
    )
    return depth > 0 or dangling or not _named(list(tokens))[1]


def _named(tokens: list[Token]) -> tuple[str | None, list[Token]]:
    """The name before a colon, and the rest."""
    for place, token in enumerate(tokens):
        if token.is_symbol("if", "where", "=", "!=", *OPERATORS, *_KEYWORDS) and (
            place or token.text.isupper()
        ):
            break
        if not token.quoted and token.text.endswith(":"):
            words = [*(own.text for own in tokens[:place]), token.text[:-1]]
            return " ".join(filter(None, words)), tokens[place + 1 :]
    return None, tokens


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
