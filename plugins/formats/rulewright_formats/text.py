"""A text file as blocks of whole lines in UTF-8."""

import re
from collections.abc import Iterator
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np

from rulewright_formats.messages import option
from rulewright_formats.reading import Reading

BLOCK_BYTES = 4 * 2**20
#: However long its lines are, a block has enough of them to show where the table starts.
_LEAST_LINES = 50
_UNMARKED = ["utf_16_le", "utf_16_be"]
_CONTROL = re.compile(r"[\x01-\x08\x0e-\x19]")


def blocks(path: Path, reading: Reading) -> Iterator[tuple[int, bytes]]:
    """Each block after the rows to skip, with the number of its first line. Every line ends in a line feed."""
    encoding = reading.encoding or reading.guesses.setdefault("encoding", _encoding(path, reading))
    cure = f"Set {option('encoding')}, or save the whole file in one encoding."
    with path.open(encoding=encoding, errors="surrogateescape") as file:
        line = 1 + sum(1 for _ in islice(file, min(reading.skip_rows or 0, 2**62)))
        try:
            while text := "".join([file.read(BLOCK_BYTES), *islice(file, _LEAST_LINES)]):
                if line == 1 and reading.separator is None and _is_binary(text[:4096]):
                    raise reading.error(
                        "this is not a text file, nor in a format that is read. `rulewright plugins` lists the "
                        f"formats. If it is text, set {option('encoding')}."
                    )
                # NUL pads fixed-width exports, and DOS marks the end of a file.
                block = text.removeprefix("\ufeff").encode().replace(b"\0", b"").removesuffix(b"\x1a")
                if reading.guesses.get("encoding") == "cp1252" and (at := _first_line_in_utf_8(text)) >= 0:
                    raise reading.error(f"this line is UTF-8, but others are not. {cure}", line + at)
                yield line, block if block.endswith(b"\n") else block + b"\n"
                line += count_byte(block, b"\n")
        except UnicodeEncodeError as error:
            line += text.count("\n", 0, error.start)
            raise reading.error(f"this is not {encoding} text. {cure}", line) from error
        except UnicodeError as error:
            raise reading.error(f"this is not {encoding} text. {cure}") from error


def count_byte(content: bytes, byte: bytes) -> int:
    """`content.count(byte)`, which NumPy does several times as fast on a long text."""
    if len(content) < 1500:
        return content.count(byte)
    cells = np.frombuffer(content, np.uint8)
    return sum(int(np.count_nonzero(cells[at : at + 2**18] == byte[0])) for at in range(0, len(cells), 2**18))


def _is_binary(start: str) -> bool:
    return len(_CONTROL.findall(start)) > 2 + len(start) // 25


def _first_line_in_utf_8(text: str) -> int:
    """Of a text that was read as cp1252, and would be garbled there; -1 if it has none."""
    lines = text.encode("cp1252").decode(errors="replace").split("\n")
    return next((at for at, line in enumerate(lines) if not line.isascii() and "\ufffd" not in line), -1)


def _encoding(path: Path, reading: Reading) -> str:
    with path.open("rb") as file:
        pieces = iter(partial(file.read, 2**20), b"")
        sample = next((piece for piece in pieces if not piece.isascii() or b"\0" in piece), b"")
        if not sample:
            return "utf_8"
        if rest := file.read(2**20):  # up to the end of a line, and of a character in UTF-16
            sample += rest[: (rest.find(b"\n") + 1) // 2 * 2] if b"\n" in rest else rest
    import charset_normalizer

    # Almost any bytes decode as UTF-16, so without a mark they must have its zeros, and look like text.
    if b"\0" in sample and (wide := charset_normalizer.from_bytes(sample, cp_isolation=_UNMARKED).best()):
        return wide.encoding
    encodings = ["utf_8", "utf_16", "utf_32", reading.hints.encoding or "cp1252"]
    # Tables are no prose, so how natural a text looks must not count.
    fitting = charset_normalizer.from_bytes(sample, cp_isolation=encodings, threshold=100)
    return min((match.encoding for match in fitting), key=lambda name: "utf" not in name, default="utf_8")
