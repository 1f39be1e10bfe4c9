"""A printed model as statements, from which each kind of model reads itself back."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

import attrs

from rulewright.conditions import OPERATORS
from rulewright.data import Value
from rulewright.errors import ModelFileError
from rulewright.literals import Token
from rulewright.models.rules import Body, Rule

Result = TypeVar("Result")
RULE_SHAPE = "a line is `IF condition AND ... THEN target = label`, or last of all `ELSE target = label`"


@attrs.frozen
class Statement:
    """One line of a printed model.

    Attributes
    ----------
    line : int
        Its number in the text.
    keyword : str
        Its first word in lower case. For a rule this is "if".
    rest : sequence of Token
        What follows the keyword, or in a rule what follows THEN.
    conditions : tuple of Condition
        A rule's body.
    name : str or None
        A rule's name.
    """

    line: int
    keyword: str
    rest: Sequence[Token]
    conditions: Body = ()
    name: str | None = None

    def rule(self, label: Value | None, *points: float) -> Rule:
        """Make the rule of this line, with this label and these points."""
        return Rule(self.conditions, label, points=points, name=self.name)


@attrs.define
class Printed:
    """The statements of a text. A `ValueError` within `at` or `read` is reported with the source and the line.

    Attributes
    ----------
    source : object
        What errors call the text, such as its path.
    statements : list of Statement
        The lines in order, without comments and those on how cells are read.
    target : str or None
        The name of the target, once `label` or `name_target` has met it.
    last_line : int
        The number of the last line that holds anything.
    """

    source: object
    statements: list[Statement] = attrs.field(factory=list)
    target: str | None = None
    last_line: int = 1

    @contextmanager
    def at(self, line: int) -> Iterator[None]:
        """Report the errors of a block at this line."""
        try:
            yield
        except (ValueError, OverflowError) as error:
            raise ModelFileError(f"{self.source}, line {line}: {error}") from error

    def has(self, keyword: str) -> bool:
        """Tell whether any line begins with this keyword."""
        return any(statement.keyword == keyword for statement in self.statements)

    def read(self, statement: Statement, reader: Callable[[Sequence[Token]], Result]) -> Result:
        """Give what `reader` makes of the rest of a statement."""
        with self.at(statement.line):
            return reader(statement.rest)

    def by_keyword(
        self, required: Sequence[str], allowed: Sequence[str], repeatable: Sequence[str] = ()
    ) -> dict[str, Statement]:
        """Give the first line of each keyword, other than the rules.

        Parameters
        ----------
        required, allowed, repeatable : sequence of str
            The keywords that must occur, that may occur, and that may occur more than once.
        """
        first: dict[str, Statement] = {}
        for statement in self.statements:
            if statement.conditions:
                continue
            with self.at(statement.line):
                if statement.keyword not in allowed:
                    raise ValueError(f"a line here begins with IF, {', '.join(allowed).upper()} or #")
                if statement.keyword in first and statement.keyword not in repeatable:
                    raise ValueError(f"this is a second line {statement.keyword.upper()}")
            first.setdefault(statement.keyword, statement)
        with self.at(self.last_line):
            for keyword in required:
                if keyword not in first:
                    raise ValueError(f"a line {keyword.upper()} is lacking")
        return first

    def as_list(self, n_closing: int = 0) -> list[Statement]:
        """Give the rules of a list and then its ELSE line, which so many closing lines may follow."""
        statements = self.statements[: len(self.statements) - n_closing]
        for index, statement in enumerate(statements):
            with self.at(statement.line):
                if index and statements[index - 1].keyword == "else":
                    raise ValueError("this follows the ELSE line, which must be the last")
                if statement.keyword not in ("if", "else"):
                    raise ValueError(RULE_SHAPE)
        if not self.has("else"):
            with self.at(self.last_line):
                raise ValueError("the list must end with a line `ELSE target = label`")
        return statements

    def label(self, tokens: Sequence[Token]) -> Value:
        """Read `target = label`, or a label alone, and give the label."""
        if len(tokens) == 3 and tokens[1].is_symbol("="):
            self.name_target(tokens[:1])
        elif len(tokens) != 1 or tokens[0].is_symbol("=", *OPERATORS):
            raise ValueError(f"{RULE_SHAPE}; put a label with spaces in quotes")
        return tokens[-1].value()

    def name_target(self, tokens: Sequence[Token]) -> None:
        """Take the one token as the target's name, which must be the same in every line."""
        if len(tokens) != 1:
            raise ValueError("the target follows the first word alone, in quotes if its name has spaces")
        if self.target not in (None, tokens[0].text):
            raise ValueError(f"this rule predicts {tokens[0].text!r}, and earlier ones {self.target!r}")
        self.target = tokens[0].text
