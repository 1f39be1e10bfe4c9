"""From a path to the parts of its table: unpacking, telling the format, and calling it."""

import bz2
import gzip
import lzma
import re
import tempfile
import zipfile
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path, PurePath
from typing import IO, Any

import numpy as np
import pyarrow as pa

from rulewright import registry
from rulewright.errors import RulewrightError, suggest
from rulewright_formats.options import Reading, listed, option, quoted
from rulewright_formats.parts import Part, joined

#: A pipe has no size to go by, and may never end.
PIPED_BYTES = 2**30
_MOST_LAYERS = 3
_PACKED_SUFFIXES = (".gz", ".bz2", ".xz", ".zst", ".zip")
_UNPACKERS: dict[bytes, Callable[[Path], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh\d1AY": bz2.open,
    rb"\xfd7zXZ": lzma.open,
    rb"\x28\xb5\x2f\xfd": lambda path: pa.input_stream(str(path), compression="zstd"),
}
_EXPORT, _UNPACK = "Export the table as CSV or Parquet", "Unpack it first"
_FOREIGN = {
    rb"%PDF-": ("a PDF", _EXPORT),
    rb"(?i)(\xef\xbb\xbf)?\s*<(!doctype|html|table)": ("a web page", "Save the table itself, as CSV"),
    rb"(\xef\xbb\xbf)?<\?xml": ("XML", _EXPORT),
    rb"RD[ABX]\d\n|[AX]\n\0\0\0": ("an R data file", _EXPORT),
    rb"\x80[\x02-\x05]": ("a Python pickle", _EXPORT),
    rb"SQLite format 3": ("a SQLite database", _EXPORT),
    rb"\x89HDF": ("an HDF5 file", _EXPORT),
    rb"MATLAB \d\.\d MAT": ("a MATLAB file", _EXPORT),
    rb"\x93NUMPY": ("a NumPy array", _EXPORT),
    rb"ARROW1\0|FEA1": ("a Feather file", _EXPORT),
    rb"Obj\x01": ("an Avro file", _EXPORT),
    rb"ORC[\0-\x08\n\x11]": ("an ORC file", _EXPORT),
    rb"7z\xbc\xaf": ("a 7z archive", _UNPACK),
    rb"Rar!\x1a": ("a RAR archive", _UNPACK),
    rb"(?s).{257}ustar[\0 ]": ("a tar archive", _UNPACK),
}
_ARFF_START = re.compile(
    rb"[\xef\xbb\xbf\xfe\xff]*+(?:\s++|%[^\r\n]*+)*+@(?:relation|attribute)", re.IGNORECASE
)


def stem_and_suffix(path: str) -> tuple[str, str]:
    """Of the name without .gz and the like; the suffix is in lower case."""
    name = PurePath(path)
    name = PurePath(name.stem) if name.suffix.lower() in _PACKED_SUFFIXES else name
    return name.stem, name.suffix.lower()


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


def parts(reading: Reading) -> Iterator[Part]:
    """At least one part, each with rows, and all with the same names."""
    names, rows, what = None, 0, "the file is damaged or cut short"
    try:
        with ExitStack() as stack:
            path, suffix = _plain_file(reading, stack)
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


def _start(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(2**16)


def _plain_file(reading: Reading, stack: ExitStack) -> tuple[Path, str]:
    """The file itself or an unpacked copy, which `stack` removes, and the suffix that tells its format."""
    path, suffix = Path(reading.path).absolute(), stem_and_suffix(reading.path)[1]
    if "\0" in reading.path or path.is_char_device() or path.is_block_device():
        raise reading.error("cannot read: this is not a file")
    if path.is_dir():
        return path, ".parquet"
    if not path.is_file():
        path = _copy(path.open("rb"), PIPED_BYTES, reading, stack)
    reading.size = path.stat().st_size
    for _ in range(_MOST_LAYERS):
        start = _start(path)
        source = next((unpack(path) for mark, unpack in _UNPACKERS.items() if re.match(mark, start)), None)
        if start.startswith((b"PK\3\4", b"PK\5\6")):
            archive = stack.enter_context(zipfile.ZipFile(path))
            name = _member(archive, reading)
            if name in (".xlsx", ".ods"):
                return path, name
            source, suffix = archive.open(name), stem_and_suffix(name)[1]
        if source is None:
            return path, suffix
        path = _copy(source, reading.unpacked_limit, reading, stack)
    raise reading.error(f"the file is packed {_MOST_LAYERS} times or more. {_UNPACK}.")


def _copy(source: IO[bytes], limit: int, reading: Reading, stack: ExitStack) -> Path:
    path = Path(stack.enter_context(tempfile.TemporaryDirectory()), "content")
    with source, path.open("wb") as file:
        while block := source.read(2**20):
            if file.tell() + len(block) > limit:
                raise _too_large(limit, reading)
            file.write(block)
    return path


def _too_large(limit: int, reading: Reading) -> RulewrightError:
    return reading.error(
        f"the content grows past the limit of {limit // 2**20} MiB for a packed or piped file. "
        "If that size is right, save it as a plain file, such as CSV."
    )


def _member(archive: zipfile.ZipFile, reading: Reading) -> str:
    """The name of the one data file in a zip archive, or the suffix of the workbook that the archive is."""
    members = [member for member in archive.infolist() if not member.is_dir()]
    if sum(member.file_size for member in members) > reading.unpacked_limit:
        raise _too_large(reading.unpacked_limit, reading)
    # Python unpacks the other methods without a bound.
    if any(
        m.flag_bits & 1 or m.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for m in members
    ):
        raise reading.error(f"this zip archive has a password, or a rare way of packing. {_UNPACK}.")
    names = [m.filename for m in members if not re.search(r"(^|/)(\.[^./]|__MACOSX/)", m.filename)]
    if "xl/workbook.bin" in names or "word/document.xml" in names:
        raise reading.error(f"this is an xlsb or a Word file, which is not read. {_EXPORT}.")
    if "[Content_Types].xml" in names or {"mimetype", "content.xml"} <= set(names):
        return ".ods" if "mimetype" in names else ".xlsx"
    data = [name for name in names if not re.search(r"(?i)(^|/)(readme|licen[cs]e)|\.(names|md|pdf)$", name)]
    if len(data) != 1:
        found = f"{len(names)} files: {listed(names)}" if names else "no file"
        raise reading.error(f"this zip archive holds {found}. Unpack it, and name the one to read.")
    return data[0]


def _choose(path: Path, suffix: str, reading: Reading) -> tuple[str, Any]:
    """The format and its name: as given, else by content, else by suffix, else CSV."""
    start = b"PAR1\x15" if path.is_dir() else _start(path)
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
