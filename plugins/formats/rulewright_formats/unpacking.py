"""From a packed or piped file to a plain one, within the limit on its size."""

import bz2
import gzip
import lzma
import re
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Any
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile

import pyarrow as pa

from rulewright_formats.messages import listed
from rulewright_formats.reading import Reading

#: A pipe has no size to go by, and may never end.
PIPED_BYTES = 2**30
EXPORT_IT = "Export the table as CSV or Parquet"
UNPACK_IT = "Unpack it first"
_MAX_LAYERS = 3
_CHUNK_BYTES = 2**16
_COMPRESSION_SUFFIXES = (".gz", ".bz2", ".xz", ".zst", ".zip")
#: How each kind of compressed file starts, and the function that opens it.
_OPENERS: dict[bytes, Any] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh\d1AY": bz2.open,
    rb"\xfd7zXZ": lzma.open,
    rb"\x28\xb5\x2f\xfd": partial(pa.input_stream, compression="zstd"),
}
_ZIP_PASSWORD_FLAG = 1
_HIDDEN_MEMBER = re.compile(r"(^|/)(\.[^./]|__MACOSX/)")
_DOCUMENT_MEMBER = re.compile(r"(?i)(^|/)(readme|licen[cs]e)|\.(names|md|pdf)$")


def without_compression(name: str) -> Path:
    """Give a file's name without an extension such as .gz."""
    path = Path(name)
    return Path(path.stem) if path.suffix.lower() in _COMPRESSION_SUFFIXES else path


def first_bytes(path: Path) -> bytes:
    """Read enough of a file to tell what it is."""
    with path.open("rb") as file:
        return file.read(_CHUNK_BYTES)


def unpack(reading: Reading, stack: ExitStack) -> tuple[Path, str]:
    """Give the file itself or an unpacked copy, which `stack` removes, and the suffix that hints at its format."""
    name = reading.path
    path = Path(name).absolute()
    if "\0" in name or path.is_char_device() or path.is_block_device():
        raise reading.error("cannot read: this is not a file")
    if path.is_dir():
        return path, ".parquet"
    if not path.is_file():
        path = _copy(path.open("rb"), PIPED_BYTES, reading, stack)
    reading.size = path.stat().st_size
    for _ in range(_MAX_LAYERS):
        start = first_bytes(path)
        if start.startswith((b"PK\3\4", b"PK\5\6")):
            archive = stack.enter_context(ZipFile(path))
            name = _find_member(archive, reading)
            if name in (".xlsx", ".ods"):
                return path, name
            source = archive.open(name)
        elif openers := [opener for signature, opener in _OPENERS.items() if re.match(signature, start)]:
            source = openers[0](path)
        else:
            return path, without_compression(name).suffix.lower()
        path = _copy(source, reading.unpacked_limit, reading, stack)
    raise reading.error(f"the file is packed {_MAX_LAYERS} times or more. {UNPACK_IT}.")


def _copy(source: IO[bytes], limit: int, reading: Reading, stack: ExitStack) -> Path:
    """Copy a stream of at most `limit` bytes to a temporary file."""
    path = Path(stack.enter_context(TemporaryDirectory()), "content")
    with source, path.open("wb") as file:
        while chunk := source.read(_CHUNK_BYTES):
            _check_size(file.tell() + len(chunk), limit, reading)
            file.write(chunk)
    return path


def _check_size(size: int, limit: int, reading: Reading) -> None:
    if size > limit:
        raise reading.error(
            f"the content grows past the limit of {limit // 2**20} MiB for a packed or piped file. "
            "If that size is right, save it as a plain file, such as CSV."
        )


def _find_member(archive: ZipFile, reading: Reading) -> str:
    """Give the name of the one data file in a zip archive, or the suffix of the workbook that the archive is."""
    members = [member for member in archive.infolist() if not member.is_dir()]
    _check_size(sum(member.file_size for member in members), reading.unpacked_limit, reading)
    for member in members:
        # Python unpacks the other methods without a bound.
        if member.flag_bits & _ZIP_PASSWORD_FLAG or member.compress_type not in (ZIP_STORED, ZIP_DEFLATED):
            raise reading.error(f"this zip archive has a password, or a rare way of packing. {UNPACK_IT}.")
    names = [member.filename for member in members if not _HIDDEN_MEMBER.search(member.filename)]
    if "xl/workbook.bin" in names or "word/document.xml" in names:
        raise reading.error(f"this is an xlsb or a Word file, which is not read. {EXPORT_IT}.")
    if "mimetype" in names and "content.xml" in names:
        return ".ods"
    if "[Content_Types].xml" in names:
        return ".xlsx"
    data_names = [name for name in names if not _DOCUMENT_MEMBER.search(name)]
    if len(data_names) != 1:
        content = f"{len(names)} files: {listed(names)}" if names else "no file"
        raise reading.error(f"this zip archive holds {content}. Unpack it, and name the one to read.")
    return data_names[0]
