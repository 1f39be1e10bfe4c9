"""The words of an ARFF file, as Weka splits them: by commas and white space alike."""

import re

# A closing quote is optional here, so that its absence can be reported.
_IN_SINGLE_QUOTES = re.compile(rb"('(?:[^'\\]++|\\.)*+'?)")
_IN_DOUBLE_QUOTES = re.compile(rb'("(?:[^"\\]++|\\.)*+"?)')
_QUOTED_OR_COMMENT = re.compile(rb"""('(?:[^'\\]++|\\.)*+'?|"(?:[^"\\]++|\\.)*+"?|%.*)""")
_CLOSED = re.compile(r"""'((?:[^'\\]++|\\.)*+)'|"((?:[^"\\]++|\\.)*+)\"""")
_ESCAPE = re.compile(r"\\(u001E|[0-3][0-7]{0,2}|[4-7][0-7]?|.)")
_ESCAPED_LETTERS = {
    "a": "\a",
    "b": "\b",
    "f": "\f",
    "n": "\n",
    "r": "\r",
    "t": "\t",
    "v": "\v",
    "u001E": "\x1e",
}
# A byte is found faster as an integer.
_SINGLE_QUOTE, _DOUBLE_QUOTE, _PERCENT = b"'\"%"

#: A missing value, as Weka and KEEL write it.
MISSING = ("?", "<null>")


class ArffSyntaxError(Exception):
    """A fault in an ARFF file. It has the cause alone, since the caller knows the line."""


class QuoteMasker(dict[bytes, bytes]):
    """Swaps each quoted text for a short word such as `'7`, so that a line can be split without regard to quotes.

    It is a dict from quoted texts to their words, so that a text that was seen before costs one look-up.
    """

    def __init__(self) -> None:
        self._texts: dict[str, str] = {}

    def __missing__(self, piece: bytes) -> bytes:
        if piece.startswith(b"%"):
            return b""
        match = _CLOSED.fullmatch(piece.decode())
        if match is None:
            raise ArffSyntaxError("a quote is not closed. Write a text with a quote in it as 'it\\'s'.")
        self[piece] = self.word_for(_ESCAPE.sub(_unescape, match[1] or match[2] or ""))
        return self[piece]

    def word_for(self, text: str) -> bytes:
        """Make a new word that stands for a text."""
        word = f"'{len(self._texts)}"
        self._texts[word] = text
        return f" {word} ".encode()

    def mask(self, line: bytes) -> bytes:
        """Swap the quoted texts of a line for words, and drop its comment."""
        has_single = _SINGLE_QUOTE in line
        has_double = _DOUBLE_QUOTE in line
        if _PERCENT in line or (has_single and has_double):
            pattern = _QUOTED_OR_COMMENT
        elif has_single or has_double:  # a pattern with a fixed first character is several times as fast
            pattern = _IN_SINGLE_QUOTES if has_single else _IN_DOUBLE_QUOTES
        else:
            return line
        pieces = pattern.split(line)
        pieces[1::2] = map(self.__getitem__, pieces[1::2])
        return b"".join(pieces)

    def unmask(self, masked: str) -> str:
        """Put the texts back in place of their words."""
        if "'" not in masked:
            return masked
        return " ".join([self._texts.get(word, word) for word in masked.split()])

    def clean(self, raw: str) -> str | None:
        """Give the text of a masked cell, or None if it is missing."""
        word = raw.strip(" \t\v\f")
        return None if word in MISSING else self.unmask(word)


def split_words(masked: bytes) -> list[bytes]:
    """Split a masked line. Each brace is a word by itself."""
    return masked.replace(b",", b" ").replace(b"{", b" { ").replace(b"}", b" } ").split()


def _unescape(match: re.Match[str]) -> str:
    code = match[1]
    return chr(int(code, 8)) if code[0] in "01234567" else _ESCAPED_LETTERS.get(code, code)
