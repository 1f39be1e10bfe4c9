"""From a path to the parts of its table: telling the format, calling it, and reporting its failures."""

import re
from collections.abc import Generator, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from statistics import mode
from typing import Any

import pyarrow as pa

from rulewright.errors import RulewrightError, suggest, warn
from rulewright.hooks import registry
from rulewright_formats.messages import option, quoted
from rulewright_formats.parts import Fetched, Part, frame_to_part, join_parts
from rulewright_formats.reading import Reading
from rulewright_formats.unpacking import EXPORT_IT, UNPACK_IT, first_bytes, unpack

#: How the files start that users may take for data files, and what they are.
_UNREAD_FORMATS = {
    rb"%PDF-": "a PDF",
    rb"(?i)(\xef\xbb\xbf)?\s*<(!doctype|html|table)": "a web page",
    rb"(\xef\xbb\xbf)?<\?xml": "XML",
    rb"RD[ABX]\d\n|[AX]\n\0\0\0": "an R data file",
    rb"\x80[\x02-\x05]": "a Python pickle",
    rb"SQLite format 3": "a SQLite database",
    rb"(?s).{8}DUCK": "a DuckDB database",
    rb"\x89HDF": "an HDF5 file",
    rb"MATLAB \d\.\d MAT": "a MATLAB file",
    rb"\x93NUMPY": "a NumPy array",
    rb"ARROW1\0|FEA1": "a Feather file",
    rb"Obj\x01": "an Avro file",
    rb"ORC[\0-\x08\n\x11]": "an ORC file",
    rb"7z\xbc\xaf": "a 7z archive",
    rb"Rar!\x1a": "a RAR archive",
    rb"(?s).{257}ustar[\0 ]": "a tar archive",
}
_ARFF_START = re.compile(rb"(?i)[\xef\xbb\xbf\xfe\xff]*+(?:\s++|%[^\r\n]*+)*+@(?:relation|attribute)")


@contextmanager
def reporting(reading: Reading, emit_warnings: bool = True) -> Iterator[None]:
    """Name the file in the errors that converting its cells may raise, and emit its warnings at the end."""
    try:
        yield
    except MemoryError as error:
        raise reading.error("the table does not fit in memory") from error
    except (pa.ArrowException, OverflowError) as error:
        raise reading.error(f"its cells cannot be used: {error!s:.200}") from error
    if emit_warnings:
        for message in dict.fromkeys(reading.warnings):
            warn(message)


def read_whole(reading: Reading) -> Part:
    """Read all rows of the file as one part."""
    return join_parts(list(read_parts(reading)))


def read_parts(reading: Reading) -> Generator[Part, None, None]:
    """Yield at least one part. Each has rows, and all have the same names."""
    names = None
    n_rows = 0
    damage = "the file is damaged or cut short"
    try:
        with ExitStack() as stack:
            if isinstance(reading.format, Fetched):
                reading.line_word = "row"
                damage = "its cells cannot be used"
                result: Any = reading.format.parts(reading)
            else:
                path, suffix = unpack(reading, stack)
                format_name, format = _choose_format(path, suffix, reading)
                damage = f"the file is damaged, or not {format_name} at all"
                result = format.read(path, reading)
            if not isinstance(result, Iterator):
                result = [result]
            for part in result:
                if not isinstance(part, Part):
                    reading.line_word = "row"
                    part = frame_to_part(part, n_rows + 1)
                if len(part.positions) < len(part.names):
                    raise reading.error(f"two columns are named {quoted(mode(part.names))}")
                if names not in (None, part.names):
                    raise reading.error("its parts differ in their columns")
                names = part.names
                if names and len(part.lines):
                    n_rows += len(part.lines)
                    yield part
    except (RulewrightError, MemoryError):
        raise
    except Exception as error:  # each library has errors of its own, and lets others through
        if isinstance(error, OSError) and error.errno and error.filename:
            raise reading.error(f"cannot read: {error.strerror}") from error
        raise reading.error(f"{damage}: {str(error) or type(error).__name__:.200}") from error
    if not n_rows:
        raise reading.error("the file has no rows")


def _choose_format(path: Path, suffix: str, reading: Reading) -> tuple[str, Any]:
    """Give the name of the format, and the format: as it was set, or else by content, by suffix, or CSV."""
    start = b"PAR1\x15" if path.is_dir() else first_bytes(path)  # a folder is read as Parquet
    if not start:
        raise reading.error("the file is empty")
    chosen = reading.format
    if hasattr(chosen, "read"):
        return type(chosen).__name__, chosen
    formats = registry.installed().factories("format")
    if chosen is None:
        by_suffix = [name for name in formats if suffix in getattr(formats[name], "suffixes", ())]
        by_content = [name for name in formats if start.startswith(getattr(formats[name], "signatures", ()))]
        if _ARFF_START.match(start.replace(b"\0", b"")):  # without the zeros of UTF-16
            by_content = ["arff"]
        plugin_has_suffix = any(not formats[name].__module__.startswith(__package__) for name in by_suffix)
        for signature, what in _UNREAD_FORMATS.items():
            if not (by_content or plugin_has_suffix) and re.match(signature, start):
                advice = UNPACK_IT if "archive" in what else EXPORT_IT
                if what == "a web page":
                    advice = "Save the table itself, as CSV"
                if "database" in what:
                    advice = "The commands and connect() open the file itself, unpacked"
                raise reading.error(f"this is {what}, which is not read. {advice}.")
        by_both = [name for name in by_suffix if name in by_content]
        by_hint = [name for name in formats if name == reading.hints.format]
        chosen = reading.guesses["format"] = (by_both or by_content or by_suffix or by_hint or ["csv"])[0]
    elif chosen not in list(formats):
        raise reading.error(f"{option('format')} is {chosen!r}. {suggest(chosen, formats)}")
    return chosen, formats[chosen]()
