"""From a packed or piped file to a plain one, within the limit on its size."""

import bz2
import gzip
import lzma
import re
import tempfile
import zipfile
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path, PurePath
from typing import IO, Any

import pyarrow as pa

from rulewright.errors import RulewrightError
from rulewright_formats.messages import listed
from rulewright_formats.reading import Reading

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
EXPORT_IT, UNPACK_IT = "Export the table as CSV or Parquet", "Unpack it first"


def stem_and_suffix(path: str) -> tuple[str, str]:
    """Of the name without .gz and the like; the suffix is in lower case."""
    name = PurePath(path)
    name = PurePath(name.stem) if name.suffix.lower() in _PACKED_SUFFIXES else name
    return name.stem, name.suffix.lower()


def first_bytes(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(2**16)


def plain_file(reading: Reading, stack: ExitStack) -> tuple[Path, str]:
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
        start = first_bytes(path)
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
    raise reading.error(f"the file is packed {_MOST_LAYERS} times or more. {UNPACK_IT}.")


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
        raise reading.error(f"this zip archive has a password, or a rare way of packing. {UNPACK_IT}.")
    names = [m.filename for m in members if not re.search(r"(^|/)(\.[^./]|__MACOSX/)", m.filename)]
    if "xl/workbook.bin" in names or "word/document.xml" in names:
        raise reading.error(f"this is an xlsb or a Word file, which is not read. {EXPORT_IT}.")
    if "[Content_Types].xml" in names or {"mimetype", "content.xml"} <= set(names):
        return ".ods" if "mimetype" in names else ".xlsx"
    data = [name for name in names if not re.search(r"(?i)(^|/)(readme|licen[cs]e)|\.(names|md|pdf)$", name)]
    if len(data) != 1:
        found = f"{len(names)} files: {listed(names)}" if names else "no file"
        raise reading.error(f"this zip archive holds {found}. Unpack it, and name the one to read.")
    return data[0]
