"""Reads the conditions of a rule, as we print them or as a SQL WHERE clause has them."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, cast

import attrs

from rulewright.conditions import (
    BUILT_IN,
    AnyOf,
    Comparison,
    Condition,
    Equals,
    InSet,
    Missing,
    SameAs,
    Threshold,
)
from rulewright.conditions import expressions as tree
from rulewright.conditions.categories import category_of
from rulewright.conditions.compound import opposite_of
from rulewright.data import Attribute, Value
from rulewright.literals import Token
from rulewright.models.fields import condition_types
from rulewright.models.rules import Body

_TOKEN = re.compile(
    r"""\s*(?: (?P<comment>\#.*|--(?:\s.*|$)) | (?P<double>"(?:[^"\\]|\\.)*+") | '(?P<single>(?:[^']|'')*+)'
    | [\u201c\u2018](?P<curly>[^\u201d\u2019]*)[\u201d\u2019] | `(?P<ticks>[^`]*)` | \[(?P<square>[^\]<>=]*)\]
    | (?P<bare><=|>=|!=|<>|==|[<>=]|[^\s<>=!"'`\u201c\u2018]+) )""",
    re.VERBOSE,
)
_RELATIONS = {"==": "=", "<>": "!="} | {own: own for own in tree.OPPOSITE}
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "=": "=", "!=": "!="}
_IN_ARITHMETIC = re.compile(r"\d[\d.]*[eE][+-]?\d+|[-+*/]|[^-+*/]+")
_MAX_DEPTH = 50

Tokens = Sequence[Token]


def tokens_of(line: str) -> Iterator[Token]:
    position, end = 0, len(line.rstrip())
    while position < end:
        match = _TOKEN.match(line, position)
        if match is None:
            raise ValueError(f"cannot read {line[position:].strip()[:40]!r}; is a quote left open?")
        position, group = match.end(), match.lastgroup or ""
        if group == "double":
            try:
                yield Token(json.loads(match[group], strict=False), quoted=True)
            except json.JSONDecodeError:
                raise ValueError(f"a backslash in {match[group][:40]} must be written twice") from None
        elif group == "single":
            yield Token(match[group].replace("''", "'"), quoted=True, role="value")
        elif group != "comment":
            yield Token(
                match[group], group != "bare", role="column" if group in ("ticks", "square") else None
            )


def with_marks(tokens: Tokens) -> list[Token]:
    """Brackets and commas as tokens of their own."""
    return [
        part
        for token in tokens
        for place, part in enumerate(
            [token] if token.quoted else map(Token, re.findall(r"[{}(),]|[^{}(),]+", token.text))
        )
        for part in [attrs.evolve(part, glued=True) if place or token.glued else part]
    ]


def split_at(tokens: Tokens, word: str) -> list[list[Token]]:
    """At a joining word or mark outside brackets. Beside a comparison, the word is a name or a value."""
    parts: list[list[Token]] = [[]]
    depth, in_between = 0, False
    for place, token in enumerate(tokens):
        before, after = tokens[place - 1 : place], tokens[place + 1 : place + 3]
        depth += token.is_symbol("(", "{") - token.is_symbol(")", "}")
        splits = not depth and token.is_symbol(word)
        if word == "or" and splits:
            gap = (
                after[:1]
                and after[0].is_symbol("missing")
                and all(t.is_symbol("and", "or") for t in after[1:])
            )
            splits = not gap and not any(own.is_symbol(*_RELATIONS) for own in (*before, *after[:1]))
        if splits and not in_between:
            parts.append([])
        else:
            parts[-1].append(token)
        opens = word == "and" and not depth and token.is_symbol("between") and not _is_operand(before, after)
        in_between = opens or (in_between and not splits)
    return parts


def _is_operand(before: Tokens, after: Tokens) -> bool:
    return any(own.is_symbol(*_RELATIONS) for own in (*before, *after[:1]))


class ConditionReader:
    """`known` are the columns of the data, if there is any; they settle whether a word is a column or a value.

    `ambiguous_identifiers` collects the words that would be read otherwise if they were columns, or if they were not.
    """

    def __init__(self, known: Mapping[str, Attribute], orders: Mapping[str, tuple[Value, ...]]) -> None:
        self._known, self._orders = known, orders
        self.ambiguous_identifiers: set[str] = set()
        # A plugin that has long printed `x in {...}` goes on reading it.
        self._types = sorted(condition_types().values(), key=lambda own: own in BUILT_IN[3:])

    def body(self, tokens: Tokens) -> Body:
        try:
            return self._any(with_marks(tokens), 0)
        except ValueError:
            # A bracket without its partner may be part of a value.
            found = [self._registered(part) for part in split_plainly(tokens)]
            if None in found or any(own[0] == "(" for own in (token.text for token in tokens) if own):
                raise
            return cast(Body, tuple(found))

    def _any(self, tokens: Tokens, depth: int) -> Body:
        if depth > _MAX_DEPTH:
            raise ValueError(f"brackets and NOT are nested more than {_MAX_DEPTH} deep")
        alternatives = [
            tuple(own for part in split_at(alternative, "and") for own in self._one(part, depth))
            for alternative in split_at(tokens, "or")
        ]
        return AnyOf.of(alternatives)

    def _one(self, tokens: Tokens, depth: int) -> Body:
        if len(tokens) > 1 and tokens[0].is_symbol("not") and not tokens[1].is_symbol(*_RELATIONS):
            return opposite_of(self._any(tokens[1:], depth + 1))
        if len(tokens) > 2 and tokens[0].is_symbol("(") and _closing(tokens) == len(tokens) - 1:
            return self._any(tokens[1:-1], depth + 1)
        if len(tokens) > 3 and tokens[-2].is_symbol("or") and tokens[-1].is_symbol("missing"):
            if condition := self._registered(tokens):
                return (condition,)
            first = self._one(tokens[:-2], depth + 1)
            return AnyOf.of([first, (Missing(first[0].attributes()[0].name),)])
        return self._test(tokens)

    def _test(self, tokens: Tokens) -> Body:
        words = ["" if token.quoted else token.text.lower() for token in tokens]
        relations = [place for place, word in enumerate(words) if word in _RELATIONS]
        if len(relations) == 2 and all(words[place] in tree.OPERATORS for place in relations):
            first, second = relations
            lower = [*tokens[first + 1 : second], Token(_MIRRORED[words[first]]), *tokens[:first]]
            return (*self._test(lower), *self._test(tokens[first + 1 :]))
        if not relations and (found := self._by_keyword(tokens, words)):
            return found
        if len(relations) == 1:
            place = relations[0]
            with suppress(_Unreadable):
                return (
                    self._comparison(tokens[:place], _RELATIONS[words[place]], tokens[place + 1 :], tokens),
                )
        elif condition := self._registered(tokens):
            return (condition,)
        written = " ".join(token.text for token in _glued(tokens))[:80]
        raise ValueError(
            f"cannot read the condition {written!r}. Write it like `age <= 30`, `2 < age <= 5`, "
            '`colour = "dark red"`, `region in {north, east}`, `income is missing` or `debt / income > 0.4`, and '
            "join conditions by AND, OR and NOT"
        )

    def _by_keyword(self, tokens: Tokens, words: list[str]) -> Body:
        """SQL's BETWEEN and IN, and a flag that stands alone."""
        if len(tokens) == 1 and tokens[0].text in self._known:
            return (Equals(tokens[0].text, True if self._known[tokens[0].text].is_nominal else 1),)
        place = next((own for own, word in enumerate(words) if own and word in ("between", "in")), 0)
        negated = place > 1 and words[place - 1] == "not"
        subject, rest, found = tokens[: place - negated], tokens[place + 1 :], cast(Body, ())
        if place and words[place] == "between" and len(ends := split_plainly(rest)) == 2:
            found = (
                *self._test([*subject, Token(">="), *ends[0]]),
                *self._test([*subject, Token("<="), *ends[1]]),
            )
        elif (
            place
            and len(subject) == 1
            and len(rest) > 2
            and rest[0].is_symbol("(")
            and rest[-1].is_symbol(")")
        ):
            items = split_at(rest[1:-1], ",")
            if all(len(item) == 1 for item in items):
                found = (InSet.simplest(subject[0].text, [category_of(own) for (own,) in items]),)
        return opposite_of(found) if negated and found else found

    def _comparison(self, left: Tokens, relation: Any, right: Tokens, whole: Tokens) -> Condition:
        if own := self._registered(whole, only_plugins=True):
            return own
        if len(right) == 2 and right[0].is_symbol("date", "timestamp", "column"):
            is_column = right[0].is_symbol("column")
            right = [
                attrs.evolve(right[1], role="column") if is_column else Token(right[1].text.replace(" ", "T"))
            ]
        if len(left) == len(right) == 1:
            first, second = left[0], right[0]
            if _is_literal(first) and first.text not in self._known and not _is_literal(second):
                first, relation, second = second, _MIRRORED[relation], first
            if not self._is_arithmetic(first) and (found := self._of_two(first, relation, second)):
                return found
        with suppress(_Unreadable):
            quantities = self._quantity(left), self._quantity(right)
            if isinstance(quantities[0], tree.Constant):
                quantities, relation = quantities[::-1], _MIRRORED[relation]
            match quantities:
                case tree.Cell(name, False), tree.Constant(value) if relation in tree.OPERATORS:
                    return Threshold(name, relation, value)
                case first_quantity, second_quantity if any(tree.cells_in(first_quantity)):
                    return Comparison(first_quantity, relation, second_quantity)
        if own := self._registered(whole):
            return own
        raise _Unreadable

    def _of_two(self, first: Token, relation: str, second: Token) -> Condition | None:
        """A column against one word. None if both are numbers or dates."""
        if relation in ("=", "!=") and self._is_other_column(first.text, second):
            return SameAs(first.text, second.text, relation == "!=")
        as_bare = Token(second.text.replace(" ", "T"))
        if relation in tree.OPERATORS and first.text not in self._orders and second.role == "value":
            second = as_bare if _is_literal(as_bare) else second
        if second.role == "column" or (
            relation in ("=", "!=") and self._is_arithmetic(second) and self._known
        ):
            return None
        return self._registered([first, Token(relation), second])

    def _is_other_column(self, name: str, word: Token) -> bool:
        if word.role or _is_literal(word):
            return word.role == "column"
        self.ambiguous_identifiers.add(word.text)
        own, other = self._known.get(name), self._known.get(word.text)
        if own is None or other is None or own is other:
            return False
        if own.values is None:
            return True
        shared = any(own.matcher.find(value) is not None for value in other.values or ())
        return shared and own.matcher.find(word.text) is None

    def _is_arithmetic(self, token: Token) -> bool:
        """`a/b` and `a-b` may be names. They are not where the data has the parts and lacks the whole."""
        parts = _IN_ARITHMETIC.findall(token.text)
        if token.quoted or len(parts) < 2 or _is_literal(token) or token.text in self._known:
            return False
        names = [part for part in parts if part not in "+-*/" and Token(part).number() is None]
        self.ambiguous_identifiers.update(names)
        return bool(names) and (all(name in self._known for name in names) or "*" in parts)

    def _quantity(self, tokens: Tokens) -> tree.Quantity:
        parts = [
            part
            for token in tokens
            for part in (
                map(Token, _IN_ARITHMETIC.findall(token.text))
                if self._splits(token, len(tokens))
                else [token]
            )
        ]
        return self._sum(parts, 0)

    def _splits(self, token: Token, count: int) -> bool:
        at_an_end = not token.quoted and count > 1 and (token.text[0] in "+-*/" or token.text[-1] in "+-*/")
        return at_an_end or self._is_arithmetic(token)

    def _sum(self, tokens: Tokens, level: int) -> tree.Quantity:
        if not tokens or level > _MAX_DEPTH:
            raise _Unreadable
        for operators in ("+-", "*/"):
            depth = 0
            for place in range(len(tokens) - 1, 0, -1):
                depth += tokens[place].is_symbol(")") - tokens[place].is_symbol("(")
                if (
                    not depth
                    and tokens[place].is_symbol(*operators)
                    and not tokens[place - 1].is_symbol(*"+-*/")
                ):
                    left, right = (
                        self._sum(tokens[:place], level + 1),
                        self._sum(tokens[place + 1 :], level + 1),
                    )
                    return tree.Arithmetic(left, cast(Any, tokens[place].text), right)
        return self._factor(tokens, level)

    def _factor(self, tokens: Tokens, level: int) -> tree.Quantity:
        first, rest = tokens[0], tokens[1:]
        if first.is_symbol("-", "+") and rest:
            inner, sign = self._sum(rest, level + 1), float(f"{first.text}1")
            if isinstance(inner, tree.Constant):
                return tree.Constant(sign * inner.value)
            return tree.Arithmetic(tree.Constant(sign), "*", inner)
        if first.is_symbol("(") and _closing(tokens) == len(rest):
            return self._sum(rest[:-1], level + 1)
        if first.is_symbol("abs") and rest:
            return tree.Magnitude(self._sum(rest, level + 1))
        if first.is_symbol("nullif") and [own.text for own in rest[-3:]] == [",", "0", ")"]:
            return self._sum(
                rest[1:-3], level + 1
            )  # the usual guard of a divisor, which every division here has
        if rest or first.role == "value" or first.date() is not None or first.is_symbol(*"(){},+-*/"):
            raise _Unreadable
        if (number := first.number()) is not None:
            return tree.Constant(number)
        if not first.quoted and not first.text[0].isalpha() and first.text[0] != "_":
            raise _Unreadable
        self.ambiguous_identifiers.add(first.text)
        return tree.Cell(first.text, first.text in self._known and self._known[first.text].is_date)

    def _registered(self, tokens: Tokens, only_plugins: bool = False) -> Condition | None:
        # Brackets and commas may be part of a value, so they count as marks only if nothing else fits.
        for spelling in (_glued(tokens), with_marks(tokens)) if tokens else ():
            words = [attrs.evolve(token, order=self._orders.get(token.text, ())) for token in spelling]
            for own in self._types:
                if not (only_plugins and own in BUILT_IN) and (condition := own.parse(words)):
                    return condition
        return None


class _Unreadable(ValueError):
    pass


def _is_literal(token: Token) -> bool:
    return token.number() is not None or token.date() is not None or token.is_symbol("true", "false")


def _closing(tokens: Tokens) -> int:
    """The place of the bracket that closes the first."""
    depth = 0
    for place, token in enumerate(tokens):
        if not (depth := depth + token.is_symbol("(") - token.is_symbol(")")):
            return place
    return -1


def _glued(tokens: Tokens) -> list[Token]:
    """The reverse of `with_marks`."""
    words: list[Token] = []
    for token in tokens:
        if token.glued and words and not token.quoted and not words[-1].quoted:
            token = Token(words.pop().text + token.text)
        words.append(token)
    return words


def split_plainly(tokens: Tokens, word: str = "and") -> list[list[Token]]:
    parts: list[list[Token]] = [[]]
    for token in tokens:
        if token.is_symbol(word):
            parts.append([])
        else:
            parts[-1].append(token)
    return parts
