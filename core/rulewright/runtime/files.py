"""Writing files atomically, and reading the versioned JSON files that we store."""

import json
import os
import secrets
import shutil
import stat
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from rulewright.errors import ModelFileError, RulewrightError

PathLike = str | os.PathLike[str]

MAX_STORED_BYTES = 256 * 2**20


def check_writable(path: PathLike) -> None:
    """Refuses a read-only file, and a folder that takes no new file."""
    try:
        if Path(path).exists() and not Path(path).is_file():
            return
        target = Path(path).resolve()
        nearest = next(own for own in (target, *target.parents) if own.exists())
        if nearest is not target and not nearest.is_dir():
            raise NotADirectoryError(f"{nearest} is a file, and no folder")
        for own in (nearest, nearest.parent) if nearest.is_file() else (nearest,):
            if not (
                os.access(own, os.W_OK) and own.stat().st_mode & (stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH)
            ):
                raise PermissionError(f"{'it' if own is target else own} is read-only")
        tempfile.TemporaryFile(dir=nearest.parent if nearest.is_file() else nearest).close()
    except OSError as error:
        raise RulewrightError(f"{path}: cannot write: {error.strerror or error}") from error


@contextmanager
def atomic_path(path: PathLike) -> Iterator[Path]:
    """The name for a new file, which replaces `path` only if the block ends well. It keeps the old one's mode."""
    target = Path(path)
    check_writable(path)
    try:
        if target.exists() and not target.is_file():
            yield target  # a device or a pipe must not be replaced by a file
            return
        target = target.resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        partial = target.with_name(f".{secrets.token_hex(6)}.partial")
        try:
            if target.exists():
                partial.touch(0o600)
                with suppress(OSError):  # only an owner may give a file to a group, and only root to a user
                    shutil.chown(partial, group=target.stat().st_gid)
                    shutil.chown(partial, user=target.stat().st_uid)
                shutil.copymode(target, partial)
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
