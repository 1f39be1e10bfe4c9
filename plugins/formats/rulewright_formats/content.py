"""From the bytes of a file, packed or not and in any encoding, to lines of UTF-8."""

import codecs
import gzip
import io
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from rulewright_formats.options import Reading, option

#: A packed file may unpack to this many bytes, or to this multiple of its size, whichever is more.
UNPACKED_BYTES = 32 * 2**20
UNPACKED_RATIO = 250
#: A pipe has no size to go by, and may never end.
PIPED_BYTES = 2**30

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_CONTROL = re.compile(rb"[\x01-\x08\x0e-\x19]")
_FOREIGN_WORD = re.compile(rb"[\x80-\xff]{4}")


def unpacked_limit(size: int) -> int:
    return max(UNPACKED_BYTES, UNPACKED_RATIO * size)


@contextmanager
def open_content(reading: Reading) -> Iterator[IO[bytes]]:
    """The unpacked bytes of the file, as a stream that can seek."""
    try:
        if "\0" in reading.path:
            raise reading.error("cannot read: this is not a file name")
        path = Path(reading.path)
        if path.is_char_device():
            raise reading.error("cannot read: this is a device, not a file")
        with path.open("rb", buffering=2**20) as file:
            stream = file if file.seekable() else _drain(file, PIPED_BYTES, reading)
            size = stream.seek(0, io.SEEK_END)
            stream.seek(0)
            if peek(stream, 2) == b"\x1f\x8b":
                stream = _drain(gzip.GzipFile(fileobj=stream), unpacked_limit(size), reading)
            yield stream
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise reading.error(f"the gzip file is damaged or cut short: {error}") from error
    except OSError as error:
        raise reading.error(f"cannot read: {error.strerror or error}") from error


def peek(stream: IO[bytes], count: int) -> bytes:
    start = stream.read(count)
    stream.seek(0)
    return start


def _drain(source: IO[bytes] | gzip.GzipFile, limit: int, reading: Reading) -> IO[bytes]:
    content = io.BytesIO()
    while block := source.read(2**22):
        if content.tell() + len(block) > limit:
            raise reading.error(
                f"the content grows past the limit of {limit // 2**20} MiB for a packed or piped file. "
                "If that size is right, unpack it into a plain file first."
            )
        content.write(block)
    content.seek(0)
    return content


def read_lines(stream: IO[bytes], reading: Reading) -> list[bytes]:
    """The lines in UTF-8, without their ends."""
    encoding = reading.encoding or _wide_encoding(peek(stream, 4096))
    if encoding is not None:
        stream = io.BytesIO(_recode(stream.read(), encoding, reading))
    start = peek(stream, 4096)
    if len(_CONTROL.findall(start)) > 2 + len(start) // 25 and reading.separator is None:
        raise reading.error("this is not a text file. The formats are ARFF, CSV, TSV, xlsx and Parquet.")
    if start.startswith(codecs.BOM_UTF8):
        stream.seek(len(codecs.BOM_UTF8))
    lines: list[bytes] = []
    for line in stream:
        line = line.rstrip(b"\r\n")
        if 0 in line:  # the padding of fixed-width exports
            line = line.replace(b"\0", b"")
        if 13 in line:
            lines += line.split(b"\r")
        else:
            lines.append(line)
    if lines:
        lines[-1] = lines[-1].removesuffix(b"\x1a")  # DOS marks the end of a file
    if reading.encoding is None:
        reading.guesses["encoding"] = encoding or _mend_legacy_lines(lines, reading)
    return lines


def _wide_encoding(start: bytes) -> str | None:
    for mark, encoding in _MARKS:
        if start.startswith(mark):
            return encoding
    even, odd = start[0::2].count(0), start[1::2].count(0)
    if max(even, odd) > len(start) / 4 and min(even, odd) < len(start) / 40:
        return "utf-16-le" if odd > even else "utf-16-be"
    return None


def _recode(content: bytes, encoding: str, reading: Reading) -> bytes:
    try:
        return content.decode(encoding).encode()
    except UnicodeDecodeError as error:
        line = content[: error.start].count(b"\n") + 1
        raise reading.error(f"this is not {encoding} text. Set {option('encoding')}.", line) from error
    except (LookupError, ValueError, TypeError) as error:
        raise reading.error(f"{option('encoding')} is {encoding!r}, which is no text encoding") from error


def _mend_legacy_lines(lines: list[bytes], reading: Reading) -> str:
    """Recode the lines that are not UTF-8 from cp1252, and name the file's encoding."""
    legacy: list[int] = []
    modern = foreign = False
    for index in [index for index, line in enumerate(lines) if not line.isascii()]:
        line = lines[index]
        try:
            line.decode()
            modern = True
        except UnicodeDecodeError:
            legacy.append(index + 1)
            foreign = foreign or _FOREIGN_WORD.search(line) is not None
            try:
                lines[index] = line.decode("cp1252").encode()
            except UnicodeDecodeError as error:
                cause = f"the text is neither UTF-8 nor cp1252. Set {option('encoding')}."
                raise reading.error(cause, index + 1) from error
    if legacy and (modern or foreign):
        doubt = "other lines are UTF-8" if modern else "it does not look like Western text"
        reading.warn(f"read as cp1252, but {doubt}. If that is wrong, set {option('encoding')}.", legacy[0])
    return "cp1252" if legacy and not modern else "utf-8"
