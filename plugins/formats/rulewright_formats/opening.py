"""From a path to the parts of its table: telling the format, and calling it."""

import re
from collections import Counter
from collections.abc import Generator, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from rulewright.errors import RulewrightError, suggest
from rulewright.hooks import registry
from rulewright_formats.messages import option, quoted
from rulewright_formats.parts import Part, joined
from rulewright_formats.reading import Reading
from rulewright_formats.unpacking import EXPORT_IT, UNPACK_IT, first_bytes, plain_file

_FOREIGN = {
    rb"%PDF-": ("a PDF", EXPORT_IT),
    rb"(?i)(\xef\xbb\xbf)?\s*<(!doctype|html|table)": ("a web page", "Save the table itself, as CSV"),
    rb"(\xef\xbb\xbf)?<\?xml": ("XML", EXPORT_IT),
    rb"RD[ABX]\d\n|[AX]\n\0\0\0": ("an R data file", EXPORT_IT),
    rb"\x80[\x02-\x05]": ("a Python pickle", EXPORT_IT),
    rb"SQLite format 3": ("a SQLite database", EXPORT_IT),
    rb"\x89HDF": ("an HDF5 file", EXPORT_IT),
    rb"MATLAB \d\.\d MAT": ("a MATLAB file", EXPORT_IT),
    rb"\x93NUMPY": ("a NumPy array", EXPORT_IT),
    rb"ARROW1\0|FEA1": ("a Feather file", EXPORT_IT),
    rb"Obj\x01": ("an Avro file", EXPORT_IT),
    rb"ORC[\0-\x08\n\x11]": ("an ORC file", EXPORT_IT),
    rb"7z\xbc\xaf": ("a 7z archive", UNPACK_IT),
    rb"Rar!\x1a": ("a RAR archive", UNPACK_IT),
    rb"(?s).{257}ustar[\0 ]": ("a tar archive", UNPACK_IT),
}
_ARFF_START = re.compile(
    rb"[\xef\xbb\xbf\xfe\xff]*+(?:\s++|%[^\r\n]*+)*+@(?:relation|attribute)", re.IGNORECASE
)


@contextmanager
def naming_the_file(reading: Reading) -> Iterator[None]:
    try:
        yield
    except MemoryError as error:
        raise reading.error("the table does not fit in memory") from error
    except (pa.ArrowException, OverflowError) as error:
        raise reading.error(f"its cells cannot be used: {error!s:.200}") from error


def whole(reading: Reading) -> Part:
    return joined(list(parts(reading)))


def parts(reading: Reading) -> Generator[Part, None, None]:
    """At least one part, each with rows, and all with the same names."""
    names, rows, what = None, 0, "the file is damaged or cut short"
    try:
        with ExitStack() as stack:
            path, suffix = plain_file(reading, stack)
            name, chosen = _choose(path, suffix, reading)
            what = f"the file is damaged, or not {name} at all"
            found = chosen.read(path, reading)
            for part in found if isinstance(found, Iterator) else [found]:
                if not isinstance(part, Part):
                    reading.line_word, part = "row", Part.of(part, rows + 1)
                if names is None:
                    names = [column.name for column in part.columns]
                    if len(part.positions) < len(names):
                        raise reading.error(
                            f"two columns are named {quoted(Counter(names).most_common()[0][0])}"
                        )
                if names != [column.name for column in part.columns]:
                    raise reading.error("its parts differ in their columns")
                rows += np.size(part.lines)
                if names and np.size(part.lines):
                    yield part
    except (RulewrightError, MemoryError):
        raise
    except Exception as error:  # each library has errors of its own, and lets others through
        if isinstance(error, OSError) and error.errno and error.filename:
            raise reading.error(f"cannot read: {error.strerror}") from error
        raise reading.error(f"{what}: {str(error) or type(error).__name__:.200}") from error
    if not (rows and names):
        raise reading.error("the file has no rows")


def _choose(path: Path, suffix: str, reading: Reading) -> tuple[str, Any]:
    """The format and its name: as given, else by content, else by suffix, else CSV."""
    start = b"PAR1\x15" if path.is_dir() else first_bytes(path)
    if not start:
        raise reading.error("the file is empty")
    if hasattr(reading.format, "read"):
        return type(reading.format).__name__, reading.format
    entries = registry.installed().components("format")
    if reading.format is not None:
        if not isinstance(reading.format, str) or reading.format not in entries:
            raise reading.error(
                f"{option('format')} is {reading.format!r}. {suggest(reading.format, entries)}"
            )
        return reading.format, entries[reading.format].factory()
    kinds = {name: entry.factory for name, entry in entries.items()}
    by_suffix = [name for name, kind in kinds.items() if suffix in getattr(kind, "suffixes", ())]
    by_content = [name for name, kind in kinds.items() if start.startswith(getattr(kind, "signatures", ()))]
    if _ARFF_START.match(start.replace(b"\0", b"")):
        by_content = ["arff"]
    if not by_content and all(kinds[name].__module__.startswith(__package__) for name in by_suffix):
        for mark, (what, cure) in _FOREIGN.items():
            if re.match(mark, start):
                raise reading.error(f"this is {what}, which is not read. {cure}.")
    both = [name for name in by_suffix if name in by_content]
    hinted = [name for name in kinds if name == reading.hints.format]
    name = (both or by_content or by_suffix or hinted or ["csv"])[0]
    reading.guesses["format"] = name
    return name, kinds[name]()
