"""The lexer of printed rules, and the ways in which the parsers split a list of tokens.

A token is a comparison operator, a quoted text, or a bare word that runs to the next space, quote or operator.
Quotes say what a text is::

    "dark red"      a name or a value, with JSON's escapes; curly quotes do too, without escapes
    'dark red'      a value, as in SQL
    `net income`    a column, as is [net income]

A comment runs from # or -- to the end of the line, or from /* to */. A # within a word is part of it, and so is a --
within a word that begins with a letter, since `grade = A--` is printed so.

Brackets and commas may be part of a bare value, as in `bin = (0,5]`. So `tokenize` leaves them inside words,
`split_punctuation` makes tokens of them, and `join_punctuation` undoes that.
"""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, pairwise

from rulewright.literals import Token

Tokens = Sequence[Token]

_TOKEN = re.compile(
    r"""\s*(?:
      (?P<comment> \#.* | --.* )
    | (?P<block> /\* )
    | (?P<double> "(?:[^"\\]|\\.)*+" )
    | '(?P<single> (?:[^']|'')*+ )'
    | [\u201c\u2018] (?P<curly> [^\u201d\u2019]* ) [\u201d\u2019]
    | `(?P<ticks> [^`]* )`
    | \[ (?P<square> [^\]<>=]* ) \]
    | (?P<bare> <= | >= | != | <> | == | [<>=]
        | (?: (?<![\w.]) [^\W\d] (?: [\w.\-] | /(?!\*) )*+    # a name, which may hold --
            | (?! -- | /\* | (?<=[-+*/(]) \[ [^\]<>=]* \] ) [^\s<>=!"'`\u201c\u2018]
          )++ )
    )""",
    re.VERBOSE,
)


def tokenize(line: str, later_lines: Iterator[str]) -> Iterator[Token]:
    """Yield the tokens of one line, or raise a `ValueError`. A comment may use up some of the later lines."""
    line = line.rstrip()
    position = 0
    while position < len(line):
        lexeme = _TOKEN.match(line, position)
        if lexeme is None:
            raise ValueError(f"cannot read {line[position:].strip()[:40]!r}; is a quote left open?")
        position = lexeme.end()
        text = lexeme[lexeme.lastgroup or 0]
        match lexeme.lastgroup:
            case "block":
                line = _after_block_comment(chain([line[position:]], later_lines))
                position = 0
            case "bare":
                yield Token(text)
            case "curly":
                yield Token(text, quoted=True)
            case "single":
                yield Token(text.replace("''", "'"), quoted=True, role="value")
            case "ticks" | "square":
                yield Token(text, quoted=True, role="column")
            case "double":
                try:
                    yield Token(json.loads(text, strict=False), quoted=True)
                except json.JSONDecodeError:
                    raise ValueError(f"a backslash in {text[:40]} must be written twice") from None


def _after_block_comment(lines: Iterable[str]) -> str:
    """Pass over the lines up to the first */, and give the rest of that line."""
    for line in lines:
        comment, end, rest = line.partition("*/")
        if "/*" in comment:
            raise ValueError("a comment holds another /*, which databases read in different ways")
        if end:
            return rest.rstrip()
    raise ValueError("a comment begins with /*, but no */ ends it")


def split_punctuation(tokens: Tokens) -> list[Token]:
    """Make a token of each round bracket, brace and comma that is outside quotes."""
    pieces = []
    for token in tokens:
        if token.quoted:
            pieces.append(token)
            continue
        for index, text in enumerate(re.findall(r"[{}(),]|[^{}(),]+", token.text)):
            pieces.append(Token(text, glued=token.glued or index > 0))
    return pieces


def join_punctuation(tokens: Tokens) -> list[Token]:
    """Put together again the words that `split_punctuation` took apart."""
    words: list[Token] = []
    for token in tokens:
        if token.glued and words:
            token = Token(words.pop().text + token.text)
        words.append(token)
    return words


def is_literal(token: Token) -> bool:
    """Tell whether a token is a number, a date, true or false."""
    return token.number() is not None or token.date() is not None or token.is_symbol("true", "false")


def is_constant(token: Token) -> bool:
    """Tell whether a token cannot name a column, being a literal or in single quotes."""
    return token.role == "value" or is_literal(token)


def top_level(tokens: Tokens, opening: str = "({", closing: str = ")}") -> Iterator[int]:
    """Yield the index of each token after which no bracket is open. Those of these two texts count as brackets."""
    depth = 0
    for index, token in enumerate(tokens):
        depth += token.is_symbol(*opening) - token.is_symbol(*closing)
        if depth == 0:
            yield index


def is_bracketed(tokens: Tokens) -> bool:
    """Tell whether the first token is a round bracket that the last one closes."""
    return tokens[0].is_symbol("(") and next(top_level(tokens, "(", ")"), None) == len(tokens) - 1


def split_at(tokens: Tokens, separators: Iterable[int]) -> list[Tokens]:
    """Give the runs of tokens between the separators of these indices. A run may be empty."""
    return [tokens[start + 1 : end] for start, end in pairwise([-1, *separators, len(tokens)])]


def split_at_word(tokens: Tokens, word: str) -> list[Tokens]:
    """Split at every use of a keyword, also within brackets."""
    return split_at(tokens, (index for index, token in enumerate(tokens) if token.is_symbol(word)))


def split_at_commas(tokens: Tokens) -> list[Tokens]:
    """Split at the commas that are outside brackets."""
    return split_at(tokens, (index for index in top_level(tokens) if tokens[index].is_symbol(",")))
