"""Parses the body of a rule, as rulewright prints it or as a WHERE clause of SQL has it.

The grammar is below. Keywords may be in any case, and `sum` is the start of the grammar in `arithmetic`::

    disjunction = conjunction {OR conjunction}
    conjunction = term {AND term}
    term        = NOT term | "(" disjunction ")" | term OR MISSING | test
    test        = comparison
                | sum order sum order sum                      2 < age <= 5
                | sum [NOT] BETWEEN sum AND sum
                | sum [NOT] IN "(" sum {"," sum} ")"
                | column                                       a flag, if the data has that column
                | whatever the `parse` of a condition takes    region in {east, north}, income is missing
    comparison  = column relation value
                | column relation COLUMN column                country = column home_country
                | column order (DATE | TIMESTAMP) value
                | sum relation sum
    order       = "<" | "<=" | ">" | ">="
    relation    = order | "=" | "==" | "!=" | "<>"

The parser works from the top down, but does not consume tokens one by one. It splits them at the operators that
bind least tightly, and parses each part. That is because each class of condition, a plugin's too, reads its own
text and must be given all tokens of one test.

Names and values need no quotes, which makes the language ambiguous in two ways. A keyword beside a relation is a
name or a value, as in `state = OR`. And in `now != before`, the second word is a column only if the data has one
of that name.

Where a printed rule and SQL differ, the caller says which is meant. In a printed rule `a - b > 1` is the learners'
condition, which forgives binary rounding; dates are seconds; and any bare word may be a value.
"""

from collections.abc import Iterator, Mapping
from typing import Any

import attrs

from rulewright.conditions import (
    BUILT_IN,
    OPERATORS,
    AnyOf,
    Comparison,
    Condition,
    Equals,
    InSet,
    Missing,
    SameAs,
    Threshold,
)
from rulewright.conditions.categories import category_of
from rulewright.conditions.compound import opposite_of
from rulewright.conditions.expressions import Cell, Constant, OneOf, Quantity, cells_in
from rulewright.data import Attribute, Value
from rulewright.literals import Token
from rulewright.models.fields import condition_types
from rulewright.models.rules import Body
from rulewright_engine.parsing.arithmetic import MAX_DEPTH, ArithmeticParser, NotArithmeticError
from rulewright_engine.parsing.tokens import (
    Tokens,
    is_bracketed,
    is_constant,
    is_literal,
    join_punctuation,
    split_at,
    split_at_commas,
    split_at_word,
    split_punctuation,
    top_level,
)
from rulewright_engine.parsing.unsupported import UnsupportedError, refuse_functions, refuse_other_sql

_SYNONYMS = {"==": "=", "<>": "!="}
RELATIONS = (*OPERATORS, "=", "!=", *_SYNONYMS)
#: Turns a relation into the one that holds when its two sides are swapped.
_MIRROR = str.maketrans("<>", "><")
#: The kinds that are tried after those of plugins. A plugin may have printed `x in {...}` before they existed.
_TRIED_LAST = BUILT_IN[BUILT_IN.index(InSet) :]


class ConditionParser:
    """Parses the bodies of rules. Its methods raise a `ValueError` that says what could not be read.

    Parameters
    ----------
    columns : mapping of str to Attribute
        The columns of the data by name, or none if no data is at hand.
    orders : mapping of str to tuple
        The categories of each ordered column, from the lowest up. The caller may add to it between rules.
    is_print : bool
        Whether the text is a printed model, in which a date in double quotes is a category.

    Attributes
    ----------
    ambiguous_identifiers : set of str
        The words so far whose meaning depends on whether the data has a column of that name.
    """

    def __init__(
        self, columns: Mapping[str, Attribute], orders: Mapping[str, tuple[Value, ...]], is_print: bool
    ) -> None:
        self._is_print = is_print
        self._columns = columns
        self._orders = orders
        self._is_sql = False
        self.ambiguous_identifiers: set[str] = set()
        self._arithmetic = ArithmeticParser(columns, self.ambiguous_identifiers)
        self._types = sorted(condition_types().values(), key=lambda kind: kind in _TRIED_LAST)

    def parse(self, tokens: Tokens, is_sql: bool) -> Body:
        """Give the conditions, all of which must hold, that the tokens between IF or WHERE and THEN state."""
        self._is_sql = is_sql
        try:
            return self._parse_disjunction(split_punctuation(tokens), 0, is_negated=False)
        except UnsupportedError:
            raise
        except ValueError:
            # A bracket without its partner may be part of a value. So try again, with no brackets that group.
            conditions: list[Any] = list(map(self._parse_by_class, split_at_word(tokens, "and")))
            if None in conditions or any(token.text.startswith("(") for token in tokens):
                raise
            return tuple(conditions)

    def _parse_disjunction(self, tokens: Tokens, depth: int, is_negated: bool) -> Body:
        if depth > MAX_DEPTH:
            raise ValueError(f"brackets and NOT are nested more than {MAX_DEPTH} deep")
        alternatives = []
        for conjunction in split_at(tokens, _joining_ors(tokens)):
            body: Body = ()
            for term in split_at(conjunction, _joining_ands(conjunction)):
                body += self._parse_term(term, depth + 1, is_negated)
            alternatives.append(body)
        return AnyOf.of(alternatives)

    def _parse_term(self, tokens: Tokens, depth: int, is_negated: bool) -> Body:
        """Parse a term. `is_negated` says whether it stands within a NOT."""
        if len(tokens) > 1 and tokens[0].is_symbol("not") and not tokens[1].is_symbol(*RELATIONS):
            return opposite_of(self._parse_disjunction(tokens[1:], depth, is_negated=True))
        if len(tokens) > 2 and is_bracketed(tokens):
            return self._parse_disjunction(tokens[1:-1], depth, is_negated)
        if len(tokens) > 3 and tokens[-2].is_symbol("or") and tokens[-1].is_symbol("missing"):
            # The opposite of the single condition does not mention gaps, so a second NOT would lose them.
            if not is_negated and (condition := self._parse_by_class(tokens)):
                return (condition,)
            body = self._parse_term(tokens[:-2], depth + 1, is_negated)
            return AnyOf.of([body, (Missing(body[0].attributes()[0].name),)])
        return self._parse_test(tokens)

    def _parse_test(self, tokens: Tokens) -> Body:
        """Parse one test. A range gives two conditions."""
        condition = None
        match [index for index, token in enumerate(tokens) if token.is_symbol(*RELATIONS)]:
            case []:
                if body := self._parse_keyword_test(tokens):
                    return body
            case [index]:
                condition = self._parse_relation(tokens, index)
            case [first, second] if tokens[first].text in OPERATORS and tokens[second].text in OPERATORS:
                mirrored = Token(tokens[first].text.translate(_MIRROR))
                first_half = [*tokens[first + 1 : second], mirrored, *tokens[:first]]
                return self._parse_test(first_half) + self._parse_test(tokens[first + 1 :])
        condition = condition or self._parse_by_class(tokens)
        if condition:
            return self._on_dates(condition, tokens) or (condition,)
        refuse_other_sql(tokens, self._columns)
        written = " ".join(token.text for token in join_punctuation(tokens))
        raise ValueError(
            f"cannot read the condition {written[:80]!r}. Write it like `age <= 30`, `2 < age <= 5`, "
            '`colour = "dark red"`, `region in {north, east}`, `income is missing` or `debt / income > 0.4`, and '
            "join conditions by AND, OR and NOT"
        )

    def _on_dates(self, condition: Condition, tokens: Tokens) -> Body:
        """Give the ranges that `=`, `!=` or a set stands for if its values are dates, or else no conditions."""
        test = condition.expression()
        if not isinstance(condition, Equals | InSet) or not isinstance(test, OneOf):
            return ()
        dates = [_unquoted(Token(str(value))).date() for value in test.values]
        if None in dates or (self._is_print and any(token.quoted and not token.role for token in tokens[1:])):
            return ()
        self.ambiguous_identifiers.add(test.name)
        if test.name in self._columns and self._columns[test.name].is_nominal:
            return ()
        ranges = [
            (Threshold(test.name, ">=", date, is_date=True), Threshold(test.name, "<=", date, is_date=True))
            for date in dates
            if date is not None
        ]
        body = AnyOf.of(ranges)
        return opposite_of(body) if test.negated else body

    def _parse_relation(self, tokens: Tokens, index: int) -> Condition | None:
        """Parse a test whose one relation has this index, as a plugin's condition or as a comparison."""
        left, right = split_at(tokens, [index])
        relation = tokens[index].text
        if by_plugin := self._parse_by_class(tokens, skipped=BUILT_IN):
            # A plugin may have taken `a/b` for a name, and its arithmetic need not be exactly that of SQL.
            if len(left) > 1 and (self._is_sql or any(map(self._arithmetic.holds_arithmetic, left))):
                return self._compare_quantities(left, relation, right) or by_plugin
            return by_plugin
        if self._is_sql:
            refuse_other_sql(tokens, self._columns)
        else:  # without data, `weight(kg)` on the left may well be a name
            refuse_functions(tokens if self._columns else right, self._columns)
        return self._parse_comparison(left, relation, right)

    def _parse_keyword_test(self, tokens: Tokens) -> Body:
        """Parse a flag that stands alone, or SQL's BETWEEN or IN. Give no conditions for anything else."""
        if len(tokens) == 1 and not is_constant(tokens[0]) and (flag := self._columns.get(tokens[0].text)):
            return (Equals(flag.name, True) if flag.is_nominal else Equals(flag.name, 0, negated=True),)
        for index, keyword in enumerate(tokens[1:], start=1):
            if keyword.is_symbol("between", "in"):
                parse = self._parse_between if keyword.is_symbol("between") else self._parse_in
                subject, rest = split_at(tokens, [index])
                if index > 1 and subject[-1].is_symbol("not"):
                    body = parse(subject[:-1], rest)
                    return body and opposite_of(body)
                return parse(subject, rest)
        return ()

    def _parse_between(self, subject: Tokens, ends: Tokens) -> Body:
        match split_at_word(ends, "and"):
            case [low, high]:
                lower_bound = self._parse_test([*subject, Token(">="), *low])
                return lower_bound + self._parse_test([*subject, Token("<="), *high])
        return ()

    def _parse_in(self, subject: Tokens, listed: Tokens) -> Body:
        """Parse what stands before and after SQL's IN, or give no conditions if the latter is no list."""
        if len(listed) < 3 or not is_bracketed(listed):
            return ()
        refuse_other_sql(listed, self._columns)
        tests = [self._parse_test([*subject, Token("="), *item]) for item in split_at_commas(listed[1:-1])]
        values = [test[0].value for test in tests if isinstance(test[0], Equals) and len(test) == 1]
        if len(values) == len(tests) and not is_constant(subject[0]):
            return (InSet.simplest(subject[0].text, values),)
        return AnyOf.of(tests)

    def _parse_comparison(self, left: Tokens, relation: str, right: Tokens) -> Condition | None:
        relation = _SYNONYMS.get(relation, relation)
        match right:
            case [keyword, word] if keyword.is_symbol("column"):
                right = [attrs.evolve(word, role="column")]
            case [keyword, word] if keyword.is_symbol("date", "timestamp"):
                right = [_unquoted(word)]
        condition = None
        if len(left) == len(right) == 1:
            if is_constant(left[0]) and is_constant(right[0]):
                raise UnsupportedError(
                    f"{left[0].text[:40]!r} and {right[0].text[:40]!r} are both values, but a test needs a column. "
                    "If one is the name of a column, put it in double quotes"
                )
            if is_constant(left[0]):
                left, right = right, left
                relation = relation.translate(_MIRROR)
            condition = self._compare_words(left[0], relation, right[0])
        return condition or self._compare_quantities(left, relation, right)

    def _compare_words(self, column: Token, relation: str, word: Token) -> Condition | None:
        """Parse a column against one word, or give None if that is a matter of arithmetic."""
        if self._arithmetic.holds_arithmetic(column):
            return None
        if relation not in OPERATORS:
            if self._names_other_column(column.text, word):
                return SameAs(column.text, word.text, negated=relation == "!=")
            if self._is_computed(column.text, word):
                return None
        elif word.role == "column":
            return None
        elif word.role == "value" and column.text not in self._orders and is_literal(_unquoted(word)):
            word = _unquoted(word)  # SQL has its dates in quotes
        return self._parse_by_class([column, Token(relation), word])

    def _is_computed(self, name: str, word: Token) -> bool:
        """Tell whether the word in `name = word` is arithmetic, as `-b` and `1e3` are for a column of numbers."""
        is_number = word.number() is not None and not word.text.isdigit()  # 01 is a code
        if self._arithmetic.holds_arithmetic(word) or (is_number and isinstance(category_of(word), str)):
            self.ambiguous_identifiers.add(name)
            return name in self._columns and not self._columns[name].is_nominal
        return False

    def _names_other_column(self, name: str, word: Token) -> bool:
        """Tell whether the word in `name = word` is a column, and not a value of the column `name`."""
        if word.role or is_literal(word):
            return word.role == "column"
        self.ambiguous_identifiers.add(word.text)
        column = self._columns.get(name)
        other = self._columns.get(word.text)
        if column is None or other is None or (column is other and not self._is_sql):
            return False
        if not column.is_nominal:
            return True
        is_category = column.matcher.find(word.text) is not None
        if not (self._is_sql and other.is_nominal):
            return not is_category and any(column.matcher.find(value) is not None for value in other.codes)
        if is_category:
            raise UnsupportedError(
                f"{word.text!r} is both a column and a category of {name!r}. "
                "Put single quotes around a category, or `column` before a column"
            )
        return True

    def _compare_quantities(
        self, left_tokens: Tokens, relation: Any, right_tokens: Tokens
    ) -> Condition | None:
        """Parse arithmetic on both sides, or give None if it is none or names no column."""
        try:
            left = self._arithmetic.parse(left_tokens)
            right = self._arithmetic.parse(right_tokens)
        except NotArithmeticError:
            return None
        if self._is_sql:
            _refuse_dates_as_numbers(left, right)
        if not any(cells_in(left)):
            left, right = right, left
            relation = relation.translate(_MIRROR)
        match left, right:
            case Cell(name, is_date=False), Constant(value) if relation in OPERATORS:
                return Threshold(name, relation, value)
        return Comparison(left, relation, right) if any(cells_in(left)) else None

    def _parse_by_class(self, tokens: Tokens, skipped: tuple[type, ...] = ()) -> Condition | None:
        """Give the result of the first class of condition whose `parse` takes the tokens, if any does."""
        if not tokens:
            return None
        # Brackets and commas may be part of a value, so they count as punctuation only if nothing else fits.
        for words in (join_punctuation(tokens), split_punctuation(tokens)):
            words = [attrs.evolve(word, order=self._orders.get(word.text, ())) for word in words]
            for kind in self._types:
                if kind in BUILT_IN and is_constant(words[0]):  # each of them begins with a column
                    continue
                if kind not in skipped and (condition := kind.parse(words)):
                    return condition
        return None


def _refuse_dates_as_numbers(*sides: Quantity) -> None:
    """Refuse arithmetic on dates, which are seconds here, but days, text or an error in databases."""
    dates = [cell for side in sides for cell in cells_in(side) if cell.is_date]
    if dates and list(sides) != dates:
        raise UnsupportedError(
            f"the date {dates[0].name!r} can be compared only with a date, with no arithmetic"
        )


def _joining_ors(tokens: Tokens) -> Iterator[int]:
    """Yield the index of each OR between alternatives. One that is a value, or begins `or missing`, is none."""
    for index in top_level(tokens):
        if tokens[index].is_symbol("or") and not _is_beside_relation(tokens, index):
            match tokens[index + 1 : index + 3]:
                case [word, *after] if word.is_symbol("missing") and (
                    not after or after[0].is_symbol("and", "or")
                ):
                    continue
            yield index


def _joining_ands(tokens: Tokens) -> Iterator[int]:
    """Yield the index of each AND between terms. The first after a BETWEEN is none."""
    in_between = False
    for index in top_level(tokens):
        if tokens[index].is_symbol("and"):
            if not in_between:
                yield index
            in_between = False
        elif tokens[index].is_symbol("between") and not _is_beside_relation(tokens, index):
            in_between = True


def _is_beside_relation(tokens: Tokens, index: int) -> bool:
    return any(token.is_symbol(*RELATIONS) for token in tokens[max(index - 1, 0) : index + 2])


def _unquoted(token: Token) -> Token:
    """Give SQL's quoted date or number as a bare one. A bare date has a T before its time."""
    return Token(token.text.replace(" ", "T"))
