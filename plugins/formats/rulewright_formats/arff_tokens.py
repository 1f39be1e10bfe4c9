"""The words of an ARFF file, as Weka splits them: by commas and white space alike."""

import re

_QUOTED = {quote: rb"%b(?:[^%b\\]++|\\.)*+%b?" % ((quote,) * 3) for quote in (b"'", b'"')}
_ONLY = {quote: re.compile(b"(" + pattern + b")") for quote, pattern in _QUOTED.items()}
_QUOTED_OR_COMMENT = re.compile(b"(" + b"|".join([*_QUOTED.values(), b"%.*"]) + b")")
_CLOSED = re.compile(r"""'((?:[^'\\]++|\\.)*+)'|"((?:[^"\\]++|\\.)*+)\"""")
_ESCAPE = re.compile(r"\\(u001E|[0-3][0-7]{0,2}|[4-7][0-7]?|.)")
_ESCAPES = dict(zip("abfnrtv", "\a\b\f\n\r\t\v", strict=True)) | {"u001E": "\x1e"}
_SINGLE, _DOUBLE, _PERCENT = b"'\"%"


class ArffSyntaxError(Exception):
    """The cause alone; the caller knows the line."""


class Masks(dict[bytes, bytes]):
    """Swaps each quoted text for a short word, `'7`, so that what is left splits without regard to quotes."""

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
        word = f"'{len(self._texts)}"
        self._texts[word] = text
        return f" {word} ".encode()

    def apply(self, line: bytes) -> bytes:
        """The line with its quoted texts masked, and without its comment."""
        single, double = _SINGLE in line, _DOUBLE in line
        if not single and not double:
            return line.partition(b"%")[0] if _PERCENT in line else line
        # A pattern that starts with one fixed character is searched for several times as fast.
        mixed = (single and double) or _PERCENT in line
        pieces = (_QUOTED_OR_COMMENT if mixed else _ONLY[b"'" if single else b'"']).split(line)
        pieces[1::2] = map(self.__getitem__, pieces[1::2])
        return b"".join(pieces)

    def text(self, word: str) -> str:
        if word in self._texts or "'" not in word:
            return self._texts.get(word, word)
        return " ".join(self._texts.get(part, part) for part in word.split())

    def cell(self, raw: str) -> str | None:
        """A cell's text, or None for a question mark or KEEL's <null>, without quotes."""
        word = raw.strip(" \t\v\f")
        return None if word in ("?", "<null>") else self.text(word)


def words(masked: bytes) -> list[bytes]:
    return masked.replace(b",", b" ").replace(b"{", b" { ").replace(b"}", b" } ").split()


def _unescape(match: re.Match[str]) -> str:
    code = match[1]
    return chr(int(code, 8)) if code[0] in "01234567" else _ESCAPES.get(code, code)
