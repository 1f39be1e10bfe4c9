"""Reading a text file as blocks of whole lines in UTF-8, whatever its encoding and line ends."""

import re
import sys
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np

from rulewright_formats.messages import option
from rulewright_formats.reading import Reading

BLOCK_BYTES = 4 * 2**20
#: However long its lines are, a block has this many, which is enough to show where the table starts.
_MIN_LINES = 50
_ENCODING_SAMPLE_BYTES = 2**20
#: A file is binary if its start has more control characters than `_STRAY_CONTROLS` plus one in 25 letters.
_START_LETTERS = 4096
_STRAY_CONTROLS = 2
_LETTERS_PER_CONTROL = 25
_CONTROL = re.compile(r"[\x01-\x08\x0e-\x19]")
#: From this length on, NumPy counts a byte faster than `bytes.count`.
_NUMPY_COUNT_BYTES = 1500

#: The number of a line, and the content from there on.
Block = tuple[int, bytes]


def read_blocks(path: Path, reading: Reading) -> Iterator[Block]:
    """Yield the blocks that follow the rows to skip. Every line in them ends in a line feed."""
    encoding = reading.encoding or reading.guesses.setdefault("encoding", _detect_encoding(path, reading))
    advice = f"Set {option('encoding')}, or save the whole file in one encoding."
    # A byte that cannot be decoded is let through, and fails to encode below, where its line is known.
    with path.open(encoding=encoding, errors="surrogateescape") as file:
        line = 1 + sum(1 for _ in islice(file, min(reading.skip_rows or 0, sys.maxsize)))
        try:
            while text := "".join([file.read(BLOCK_BYTES), *islice(file, _MIN_LINES)]):
                if line == 1 and reading.separator is None and _is_binary(text[:_START_LETTERS]):
                    raise reading.error(
                        "this is not a text file, nor in a format that is read. `rulewright plugins` lists the "
                        f"formats. If it is text, set {option('encoding')}."
                    )
                # NUL pads fixed-width exports, and DOS marks the end of a file.
                block = text.removeprefix("\ufeff").encode().replace(b"\0", b"").removesuffix(b"\x1a")
                if reading.guesses.get("encoding") == "cp1252":  # any line in UTF-8 would be garbled silently
                    as_utf_8 = text.encode("cp1252").decode(errors="replace")
                    for number, row in enumerate(as_utf_8.split("\n"), line):
                        if not row.isascii() and "\ufffd" not in row:
                            raise reading.error(f"this line is UTF-8, but others are not. {advice}", number)
                yield line, block if block.endswith(b"\n") else block + b"\n"
                line += count_byte(block, b"\n")
        except UnicodeEncodeError as error:
            line += text.count("\n", 0, error.start)
            raise reading.error(f"this is not {encoding} text. {advice}", line) from error
        except UnicodeError as error:
            raise reading.error(f"this is not {encoding} text. {advice}") from error


def count_byte(content: bytes, byte: bytes) -> int:
    """Count as `content.count(byte)` does, but several times as fast in a long text."""
    if len(content) < _NUMPY_COUNT_BYTES:
        return content.count(byte)
    return int(np.count_nonzero(np.frombuffer(content, np.uint8) == ord(byte)))


def _is_binary(start: str) -> bool:
    return len(_CONTROL.findall(start)) > _STRAY_CONTROLS + len(start) // _LETTERS_PER_CONTROL


def _detect_encoding(path: Path, reading: Reading) -> str:
    """Ask charset-normalizer about the first piece of the file that is not plain ASCII."""
    with path.open("rb") as file:
        while sample := file.read(_ENCODING_SAMPLE_BYTES) + file.readline():
            if b"\0" in sample:
                sample += file.read(-len(sample) % 4)  # the rest of a line feed in UTF-16 or UTF-32
                break
            if not sample.isascii():
                break
    if not sample:
        return "utf_8"
    from charset_normalizer import from_bytes  # slow to load

    # Almost any bytes decode as UTF-16, so without a byte order mark they must have zeros and look like text.
    if b"\0" in sample and (wide := from_bytes(sample, cp_isolation=["utf_16_le", "utf_16_be"]).best()):
        return wide.encoding
    # Tables are no prose, so how natural a text looks must not count. Unicode wins wherever it fits.
    encodings = ["utf_8", "utf_16", "utf_32", reading.hints.encoding or "cp1252"]
    fitting = [match.encoding for match in from_bytes(sample, cp_isolation=encodings, threshold=100)]
    return min(fitting, key=lambda name: "utf" not in name, default="utf_8")
