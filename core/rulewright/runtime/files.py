"""Writing files atomically, and reading the versioned JSON files that we store."""

import json
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from rulewright.errors import ModelFileError, RulewrightError

PathLike = str | os.PathLike[str]

MAX_STORED_BYTES = 256 * 2**20


@contextmanager
def atomic_path(path: PathLike) -> Iterator[Path]:
    """The name for a new file, which replaces `path` only if the block ends well."""
    target = Path(path)
    try:
        if target.exists() and not target.is_file():
            yield target  # a device or a pipe must not be replaced by a file
            return
        target = target.resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        partial = target.with_name(f".{secrets.token_hex(6)}.partial")
        try:
            yield partial
            with partial.open("ab") as written:
                os.fsync(written.fileno())
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise RulewrightError(f"{path}: cannot write: {error.strerror or error}") from error


@contextmanager
def atomic_writer(path: PathLike) -> Iterator[IO[str]]:
    """A UTF-8 text stream whose content replaces `path` only if the block ends well."""
    with (
        atomic_path(path) as partial,
        partial.open("w", encoding="utf-8", errors="backslashreplace", newline="") as stream,
    ):
        yield stream


def write_text(path: PathLike, text: str) -> None:
    with atomic_writer(path) as stream:
        stream.write(text)


def read_stored_text(path: PathLike, limit: int = MAX_STORED_BYTES) -> str:
    """The text of a file that a user may have saved again from any editor."""
    try:
        with Path(path).open("rb") as stream:
            too_large = os.fstat(stream.fileno()).st_size > limit
            content = b"" if too_large else stream.read(limit + 1)
    except OSError as error:
        raise ModelFileError(f"{path}: cannot read: {error.strerror or error}") from error
    if too_large or len(content) > limit:
        raise ModelFileError(f"{path}: the file is larger than the limit of {limit // 2**20} MiB")
    wide = content[:2] in (b"\xff\xfe", b"\xfe\xff")
    for encoding in ["utf-16"] if wide else ["utf-8-sig", "cp1252"]:
        try:
            return content.decode(encoding)
        except UnicodeDecodeError:
            continue
    raise ModelFileError(f"{path}: this is not a text file")


def parse_stored(text: str, source: PathLike, kind: str, newest: int) -> dict[str, Any]:
    """A JSON document that says `"format": kind`, with a `"version"` that this release knows."""
    try:
        document = json.loads(text)
    except json.JSONDecodeError as error:
        place = f"{source}, line {error.lineno}, column {error.colno}"
        raise ModelFileError(f"{place}: the file is damaged or not JSON: {error.msg}") from error
    except (RecursionError, ValueError) as error:
        raise ModelFileError(f"{source}: the file is damaged: nested too deeply, or a huge number") from error
    if not isinstance(document, dict) or document.get("format") != kind:
        raise ModelFileError(f'{source}: this is not a {kind} file (it lacks "format": "{kind}")')
    version = document.get("version")
    if type(version) is not int or version < 1:
        raise ModelFileError(f'{source}: the file is damaged: "version" must be a whole number from 1 up')
    if version > newest:
        raise ModelFileError(
            f"{source}: format version {version} is newer than this rulewright reads (up to {newest}). "
            "Upgrade rulewright."
        )
    return document


def read_stored(path: PathLike, kind: str, newest: int) -> dict[str, Any]:
    return parse_stored(read_stored_text(path), path, kind, newest)
