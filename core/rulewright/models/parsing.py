"""Reads printed rules into statements. Each kind of model makes its own sense of them."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

import attrs

from rulewright.conditions import OPERATORS, Condition, InSet, Missing, ThresholdOrMissing
from rulewright.conditions.base import tested_names
from rulewright.conditions.expressions import named_values
from rulewright.data import Attribute, Value
from rulewright.errors import ModelFileError
from rulewright.literals import Token
from rulewright.models.fields import condition_types
from rulewright.models.rules import Body

_TOKEN = re.compile(
    r"""\s*(?: (?P<comment>\#.*) | (?P<double>"(?:[^"\\]|\\.)*+") | '(?P<single>[^']*)'
    | [\u201c\u2018](?P<curly>[^\u201d\u2019]*)[\u201d\u2019]
    | (?P<bare><=|>=|!=|<>|==|[<>=]|[^\s<>=!"'\u201c\u2018]+) )""",
    re.VERBOSE,
)
_KEYWORDS = ("else", "predict", "otherwise", "score", "estimate", "start", "odds")
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}
SHAPE = "a line is `IF condition AND ... THEN target = label`, or last of all `ELSE target = label`"


@attrs.frozen
class Statement:
    """One line. `keyword` is its first word in lower case; `rest` follows that, or follows THEN."""

    number: int
    keyword: str
    rest: Sequence[Token]
    conditions: Body = ()


class Printed:
    """The statements of a text, and the target that they name. `orders` are known orders of categories."""

    def __init__(
        self, text: str, source: object, orders: Mapping[str, tuple[Value, ...]] | None = None
    ) -> None:
        self.statements: list[Statement] = []
        self.target: str | None = None
        self._source, self._orders = source, dict(orders or {})
        # A plugin that has long printed `x in {...}` goes on reading it.
        self._types = sorted(
            condition_types().values(), key=lambda own: own in (InSet, Missing, ThresholdOrMissing)
        )
        self._tests: dict[str, dict[Condition, int]] = {}
        self.last_line = 1
        for self.last_line, line in enumerate(re.split(r"\r\n|\r|\n", text.rstrip()), start=1):
            with self.at(self.last_line):
                self._read(list(_tokens(line)))

    @contextmanager
    def at(self, number: int) -> Iterator[None]:
        """Places the errors of a block at this line."""
        try:
            yield
        except (ValueError, OverflowError) as error:
            raise ModelFileError(f"{self._source}, line {number}: {error}") from error

    def has(self, keyword: str) -> bool:
        return any(statement.keyword == keyword for statement in self.statements)

    def once(self, required: Sequence[str], optional: Sequence[str] = ()) -> dict[str, Statement]:
        """The lines other than rules, by their keyword."""
        found: dict[str, Statement] = {}
        for statement in (own for own in self.statements if not own.conditions):
            with self.at(statement.number):
                if statement.keyword not in (known := [*required, *optional]):
                    raise ValueError(f"a line here begins with IF, {', '.join(known).upper()} or #")
                if found.setdefault(statement.keyword, statement) is not statement:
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
        values = [*self._orders.get(name, ()), *(value for column, value in named if column == name)]
        return Attribute(name, tuple(dict.fromkeys(values)), ordered=name in self._orders)

    def _read(self, tokens: list[Token]) -> None:
        if not tokens:
            return
        keyword, rest = "" if tokens[0].quoted else tokens[0].text.lower(), tokens[1:]
        if keyword == "order":
            if len(rest) < 3 or len(rest) % 2 == 0 or not all(t.is_symbol("<") for t in rest[3::2]):
                raise ValueError("an order is written like `ORDER size AS small < medium < large`")
            self._orders[rest[0].text] = tuple(dict.fromkeys(token.value() for token in rest[2::2]))
        elif keyword == "if":
            if len(halves := _split(rest, "then")) != 2:
                raise ValueError(SHAPE)
            body = tuple(self._condition(side) for part in _split(halves[0], "and") for side in _sides(part))
            self.statements.append(Statement(self.last_line, keyword, halves[1], body))
        elif keyword in _KEYWORDS:
            self.statements.append(Statement(self.last_line, keyword, rest))
        else:
            raise ValueError(SHAPE)

    def _condition(self, tokens: Sequence[Token]) -> Condition:
        # Brackets and commas may be part of a value, so they count as marks only if nothing else fits.
        for spelling in (tokens, with_marks(tokens)):
            words = [attrs.evolve(token, order=self._orders.get(token.text, ())) for token in spelling]
            if (
                condition := next(filter(None, (own.parse(words) for own in self._types)), None)
                if words
                else None
            ):
                for name in tested_names(condition):
                    self._tests.setdefault(name, {}).setdefault(condition, self.last_line)
                return condition
        written = " ".join(token.text for token in tokens)[:80]
        raise ValueError(
            f"cannot read the condition {written!r}. Write it like `age <= 30`, `2 < age <= 5`, "
            '`colour = "dark red"`, `region in {north, east}` or `income is missing`, and join conditions by AND'
        )


def with_marks(tokens: Sequence[Token]) -> list[Token]:
    """Brackets and commas as tokens of their own."""
    return [
        part
        for token in tokens
        for part in ([token] if token.quoted else map(Token, re.findall(r"[{}(),]|[^{}(),]+", token.text)))
    ]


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


def _tokens(line: str) -> Iterator[Token]:
    position, end = 0, len(line.rstrip())
    while position < end:
        match = _TOKEN.match(line, position)
        if match is None:
            raise ValueError(f"cannot read {line[position:].strip()[:40]!r}; is a quote left open?")
        position = match.end()
        if match["double"] is not None:
            try:
                yield Token(json.loads(match["double"], strict=False), quoted=True)
            except json.JSONDecodeError:
                raise ValueError(f"a backslash in {match['double'][:40]} must be written twice") from None
        elif match["comment"] is None:
            yield Token(match[match.lastgroup or 0], quoted=match["bare"] is None)


def _split(tokens: Sequence[Token], keyword: str) -> list[list[Token]]:
    parts: list[list[Token]] = [[]]
    for token in tokens:
        if token.is_symbol(keyword):
            parts.append([])
        else:
            parts[-1].append(token)
    return parts


def _sides(tokens: list[Token]) -> list[list[Token]]:
    """`2 < x <= 5` as `x > 2` and `x <= 5`."""
    if len(tokens) >= 5 and tokens[1].is_symbol(*OPERATORS) and tokens[-2].is_symbol(*OPERATORS):
        return [[*tokens[2:-2], Token(_MIRRORED[tokens[1].text]), tokens[0]], tokens[2:]]
    return [tokens]
