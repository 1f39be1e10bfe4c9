"""Reads a printed rule list back."""

import json
import re
from collections.abc import Iterator, Sequence

import attrs

from rulewright.conditions import OPERATORS, Condition, Equals
from rulewright.data import Attribute, Value
from rulewright.errors import ModelFileError
from rulewright.files import PathLike
from rulewright.literals import Token
from rulewright.models.storage import condition_types
from rulewright.rules import Rule, RuleList

_TOKEN = re.compile(
    r"""\s*(?: (?P<comment>\#.*) | (?P<double>"(?:[^"\\]|\\.)*+") | '(?P<single>[^']*)'
    | [\u201c\u2018](?P<curly>[^\u201d\u2019]*)[\u201d\u2019]
    | (?P<bare><=|>=|!=|<>|==|[<>=]|[^\s<>=!"'\u201c\u2018]+) )""",
    re.VERBOSE,
)
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}
_SHAPE = "a line is `IF condition AND ... THEN target = label`, or last of all `ELSE target = label`"


@attrs.frozen
class ParsedList:
    rule_list: RuleList
    attributes: tuple[Attribute, ...]
    target: str


def parse_rule_list(text: str, source: PathLike) -> ParsedList:
    parser = _Parser(list(condition_types().values()))
    number = 1
    for number, line in enumerate(re.split(r"\r\n|\r|\n", text.rstrip()), start=1):
        try:
            parser.read(list(_tokens(line)))
        except (ValueError, OverflowError) as error:
            raise ModelFileError(f"{source}, line {number}: {error}") from error
    if not parser.finished:
        raise ModelFileError(f"{source}, line {number}: the list must end with a line `ELSE target = label`")
    return parser.result()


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


@attrs.define
class _Parser:
    types: list[type[Condition]]
    rules: list[Rule] = attrs.field(factory=list)
    attributes: dict[str, Attribute] = attrs.field(factory=dict)
    categories: dict[str, dict[Value, None]] = attrs.field(factory=dict)
    target: str | None = None
    finished: bool = False

    def read(self, tokens: list[Token]) -> None:
        if not tokens:
            return
        if self.finished:
            raise ValueError("this follows the ELSE line, which must be the last")
        if tokens[0].is_symbol("else"):
            self.rules.append(Rule((), self._label(tokens[1:])))
            self.finished = True
            return
        halves = _split(tokens[1:], "then")
        if not tokens[0].is_symbol("if") or len(halves) != 2:
            raise ValueError(_SHAPE)
        conditions = [self._condition(side) for part in _split(halves[0], "and") for side in _sides(part)]
        self.rules.append(Rule(tuple(conditions), self._label(halves[1])))

    def result(self) -> ParsedList:
        rules = self.rules
        if len({type(rule.label) for rule in rules}) > 1:
            rules = [attrs.evolve(rule, label=str(rule.label)) for rule in rules]
        classes = tuple(sorted({rule.label for rule in rules}))
        attributes = tuple(
            Attribute(name, tuple(self.categories.get(name, ()))) if attribute.is_nominal else attribute
            for name, attribute in self.attributes.items()
        )
        return ParsedList(
            RuleList(tuple(rules[:-1]), rules[-1], classes),
            attributes,
            "class" if self.target is None else self.target,
        )

    def _label(self, tokens: Sequence[Token]) -> Value:
        if len(tokens) == 3 and tokens[1].is_symbol("="):
            if self.target not in (None, tokens[0].text):
                raise ValueError(f"this rule predicts {tokens[0].text!r}, and earlier ones {self.target!r}")
            self.target = tokens[0].text
        elif len(tokens) != 1 or tokens[0].is_symbol("=", *OPERATORS):
            raise ValueError(f"{_SHAPE}; put a label with spaces in quotes")
        return tokens[-1].value()

    def _condition(self, tokens: Sequence[Token]) -> Condition:
        condition = next(filter(None, (condition_type.parse(tokens) for condition_type in self.types)), None)
        if condition is None:
            written = " ".join(token.text for token in tokens)[:80]
            raise ValueError(
                f"cannot read the condition {written!r}. Write it like `age <= 30`, `2 < age <= 5` or "
                '`colour = "dark red"`, and join conditions by AND'
            )
        for attribute in condition.attributes():
            if self.attributes.setdefault(attribute.name, attribute) != attribute:
                raise ValueError(
                    f"{attribute.name!r} is tested as two of: category, number, date. "
                    "`=` and `!=` test a category; for a number, write a range"
                )
        if isinstance(condition, Equals):
            self.categories.setdefault(condition.attribute, {})[condition.value] = None
        return condition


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
