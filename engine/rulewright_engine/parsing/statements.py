"""Parses a text of printed rules into statements, from which each kind of model then reads itself.

The grammar is below. Keywords may be in any case, and `disjunction` is the start of the grammar in `conditions`::

    text      = {statement [";"]}
    statement = rule
              | ORDER column AS value "<" value {"<" value}
              | (FILL | KNOWN | READ) name "=" value {"," name "=" value}
              | keyword {token}                        one of a `Predictor`'s `keywords`, such as ELSE or START
    rule      = [name ":"] (IF | WHERE) disjunction [THEN token {token}]
              | [name ":"] disjunction

A rule that does not begin with IF is never printed, so where SQL and the print differ, it is read as SQL.
A statement ends with its line, unless the next line begins with AND, OR or THEN, or it is plainly unfinished.
What follows THEN or a model's keyword is left as tokens.
"""

import re
from collections.abc import Iterator, Mapping

from rulewright.conditions import OPERATORS, AnyOf, Comparison, Condition
from rulewright.conditions.base import tested_names
from rulewright.conditions.expressions import Cell
from rulewright.data import Attribute
from rulewright.literals import Token
from rulewright.models.kinds import predictor_types
from rulewright.models.schema import named_categories
from rulewright.models.statements import RULE_SHAPE, Printed, Statement
from rulewright_engine.parsing.conditions import RELATIONS, ConditionParser
from rulewright_engine.parsing.tokens import Tokens, split_at_word, split_punctuation, tokenize
from rulewright_engine.parsing.values import items_of

_RULE_KEYWORDS = ("if", "where")
#: The legend of a printed model, or a line that only a model with training rows has.
_SIGN_OF_PRINT = re.compile(
    r"unseen[\s#]+category[\s#]+satisfies|^(FILL|KNOWN|READ na_is_missing) ", re.MULTILINE
)
_JOINING_KEYWORDS = ("and", "or", "then")
_AFTER_COLUMN = ("between", "in", "is", "not", "like", "and", "or", "+", "-", "*", "/")


class StatementReader:
    """Parses a whole text when it is made. An error is a `ModelFileError` with the source and the line.

    Parameters
    ----------
    text : str
        The printed rules.
    source : object
        What errors call the text, such as its path.
    columns : mapping of str to Attribute, optional
        The columns of the data by name, if any is at hand. They settle whether a word is a column or a value.

    Attributes
    ----------
    printed : Printed
        The rules, and the statements that begin with a model's keyword.
    pairs : dict of str to list of (int, str, Token)
        Under "fill", "known" and "read", the line, the name and the value of each pair in those statements.
    conditions : ConditionParser
        The parser of the rules' bodies, which knows their `ambiguous_identifiers`.
    """

    def __init__(self, text: str, source: object, columns: Mapping[str, Attribute] | None = None) -> None:
        self.printed = Printed(source)
        self.pairs: dict[str, list[tuple[int, str, Token]]] = {"fill": [], "known": [], "read": []}
        self._columns = columns or {}
        self._orders = {
            name: column.values for name, column in self._columns.items() if column.ordered and column.values
        }
        self._is_print = _SIGN_OF_PRINT.search(text) is not None
        self.conditions = ConditionParser(self._columns, self._orders, self._is_print)
        # The columns that a person's rules test, in which text is compared letter by letter.
        self._exact: set[str] = set()
        self._model_keywords = [keyword for kind in predictor_types().values() for keyword in kind.keywords]
        # For each column, the conditions that test it, and the line on which each first stands.
        self._tests: dict[str, dict[Condition, int]] = {}
        for line, tokens in self._split_statements(text):
            self.printed.last_line = line
            with self.printed.at(line):
                self._parse_statement(line, tokens)

    def attributes(self) -> tuple[Attribute, ...]:
        """Infer the type and the categories of each tested column from the conditions on it."""
        attributes = {name: self._infer_attribute(name) for name in self._tests}
        for name, lines in self._tests.items():
            # Whether `day < due` compares dates is known only once the data is at hand.
            typed = [condition for condition in lines if self._columns or not _compares_columns(condition)]
            if not all(condition.fits(attributes) for condition in typed):
                with self.printed.at(max(lines.values())):
                    raise ValueError(
                        f"{name!r} is tested as two of: category, number, date. "
                        "`=` and `!=` test a category; for a number, write a range"
                    )
        return tuple(attributes.values())

    def columns_read_as(self, option: str) -> list[str]:
        """Name the columns that the lines READ list for an option, as in `READ duration = wait`."""
        return [token.text for _, key, token in self.pairs["read"] if key == option]

    def _infer_attribute(self, name: str) -> Attribute:
        for condition in sorted(self._tests[name], key=_compares_columns):
            for attribute in condition.attributes():
                if attribute.name == name and not attribute.is_nominal:
                    return attribute
        values = [*self._orders.get(name, ()), *named_categories(self._tests[name]).get(name, ())]
        values += [token.value() for _, key, token in self.pairs["known"] + self.pairs["fill"] if key == name]
        column = self._columns.get(name)
        if not values and column and not column.is_nominal:
            return column
        is_ordered = name in self._orders
        if not is_ordered and set(map(type, values)) in ({float}, {int, float}):
            return Attribute(name)  # 0.5 is a number, however a cell writes it
        is_exact = name in self._exact or name in self.columns_read_as("exact")
        return Attribute(name, tuple(dict.fromkeys(values)), ordered=is_ordered, exact=is_exact)

    def _split_statements(self, text: str) -> Iterator[tuple[int, Tokens]]:
        """Yield the number of the first line of each statement, and its tokens."""
        statement: list[Token] = []
        first_line = 0
        is_unfinished = False
        lines = enumerate(re.split(r"\r\n|\r|\n", text), start=1)
        later_lines = (line for _, line in lines)
        for number, line in lines:
            with self.printed.at(number):
                tokens = list(tokenize(line, later_lines))
            if not tokens:
                continue
            has_semicolon = not tokens[-1].quoted and tokens[-1].text.endswith(";")
            if has_semicolon and (last_word := tokens.pop().text[:-1]):
                tokens.append(Token(last_word))
            if statement and tokens and not (is_unfinished or tokens[0].is_symbol(*_JOINING_KEYWORDS)):
                yield first_line, statement
                statement = []
            if not statement:
                first_line = number
            statement += tokens
            is_unfinished = not has_semicolon and self._is_unfinished(statement)
        if statement:
            yield first_line, statement

    def _is_unfinished(self, tokens: Tokens) -> bool:
        """Tell whether a statement has an open bracket, ends with a keyword that needs more, or is only a name."""
        if any(token.is_symbol("then", "else", "otherwise") for token in tokens[:-1]):
            return False
        pieces = split_punctuation(tokens)
        open_brackets = sum(token.is_symbol("(") - token.is_symbol(")") for token in pieces)
        ends_with_value = len(pieces) > 1 and pieces[-2].is_symbol("=")  # as in `state = OR`
        ends_with_keyword = pieces[-1].is_symbol(*_JOINING_KEYWORDS, *_RULE_KEYWORDS) and not ends_with_value
        _, after_name = self._split_name(tokens)
        return open_brackets > 0 or ends_with_keyword or not after_name

    def _split_name(self, tokens: Tokens) -> tuple[str | None, Tokens]:
        """Give the rule's name, which is the words before a colon, or None. Also give the tokens after it."""
        for index, token in enumerate(tokens):
            is_reserved = token.is_symbol(*_RULE_KEYWORDS, "=", "!=", *OPERATORS, *self._model_keywords)
            # A name may begin with a keyword that is not in capitals, as "Start of month" does.
            if is_reserved and (index > 0 or token.text.isupper()):
                break
            if not token.quoted and token.text.endswith(":"):
                words = [word.text for word in tokens[:index]] + [token.text[:-1]]
                return " ".join(filter(None, words)), tokens[index + 1 :]
        return None, tokens

    def _parse_statement(self, line: int, tokens: Tokens) -> None:
        name, tokens = self._split_name(tokens)
        rest = tokens[1:]
        keyword = "" if not tokens or self._begins_with_column(tokens) else tokens[0].text.lower()
        if keyword == "order":
            if len(rest) < 3 or len(rest) % 2 == 0 or not all(sign.is_symbol("<") for sign in rest[3::2]):
                raise ValueError("an order is written like `ORDER size AS small < medium < large`")
            self._orders[rest[0].text] = tuple(dict.fromkeys(token.value() for token in rest[2::2]))
        elif keyword in self.pairs:
            pairs = items_of(rest, "=", f"`{keyword.upper()} name = value, name = value`")
            self.pairs[keyword] += [(line, key.text, value) for key, value in pairs]
        elif keyword in self._model_keywords and name is None:
            self.printed.statements.append(Statement(line, keyword, rest))
        else:
            has_if = keyword in _RULE_KEYWORDS
            self._parse_rule(line, name, rest if has_if else tokens, keyword if has_if else None)

    def _begins_with_column(self, tokens: Tokens) -> bool:
        """Tell whether the first word is a column though it may spell a keyword, as in `score BETWEEN 1 AND 5`."""
        first, *rest = split_punctuation(tokens)
        if first.quoted or (rest and rest[0].is_symbol(*RELATIONS)):
            return True
        if first.is_symbol(*_RULE_KEYWORDS):
            return False
        if first.text in self._columns and not first.text.isupper():
            return True
        # In `ELSE in = yes` and `ORDER is AS a < b`, the second word is a name.
        return len(rest) > 1 and rest[0].is_symbol(*_AFTER_COLUMN) and not rest[1].is_symbol("=", "as")

    def _parse_rule(self, line: int, name: str | None, tokens: Tokens, keyword: str | None) -> None:
        """Parse the tokens that follow a rule's name and its IF or WHERE, either of which it may lack."""
        antecedent, *consequents = split_at_word(tokens, "then")
        consequent = consequents[0] if consequents else ()
        if consequents and not (len(consequents) == 1 and consequent and keyword):
            raise ValueError(RULE_SHAPE)
        try:
            body = self.conditions.parse(antecedent, is_sql=keyword != "if")
        except ValueError:
            if name is None and not keyword and len(antecedent) < 3:  # this was hardly meant as a condition
                raise ValueError(RULE_SHAPE) from None
            raise
        if name is not None and any(earlier.name == name for earlier in self.printed.statements):
            raise ValueError(f"an earlier rule has the name {name!r} too")
        is_learnt = self._is_print and keyword == "if" and not _has_words_of_sql(antecedent)
        for condition in body:
            for column in tested_names(condition):
                self._tests.setdefault(column, {}).setdefault(condition, line)
                if not is_learnt:
                    self._exact.add(column)
        self.printed.statements.append(Statement(line, "if", consequent, body, name))


def _has_words_of_sql(tokens: Tokens) -> bool:
    """Tell whether a rule has single quotes or NULL, neither of which is ever printed."""
    return any(token.role == "value" or token == Token("NULL") for token in split_punctuation(tokens))


def _compares_columns(condition: Condition) -> bool:
    """Tell whether a condition, or a part of it, compares one column with another by order."""
    if isinstance(condition, AnyOf):
        return any(map(_compares_columns, condition.parts))
    return isinstance(condition, Comparison) and type(condition.left) is type(condition.right) is Cell
