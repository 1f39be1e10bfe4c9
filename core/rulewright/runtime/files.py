"""Writes files atomically, and reads the versioned JSON files that rulewright stores."""

import json
import os
import secrets
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TextIO

from rulewright.errors import ModelFileError, RulewrightError

PathLike = str | os.PathLike[str]

MAX_STORED_BYTES = 256 * 2**20

_WRITE_PERMISSIONS = 0o222
_UTF_16_MARKS = (b"\xff\xfe", b"\xfe\xff")


def check_writable(path: PathLike) -> None:
    """Raise a `RulewrightError` if `path` is a read-only file, or if its folder takes no new file."""
    with _explaining_write_errors(path):
        if _is_special(Path(path)):
            return
        target = Path(path).resolve()
        folder = next(filter(Path.exists, target.parents))
        if not folder.is_dir():
            raise NotADirectoryError(f"{folder} is a file, and no folder")
        if target.exists() and not _is_writable(target):
            raise PermissionError("it is read-only")
        if not _is_writable(folder):
            raise PermissionError(f"{folder} is read-only")
        tempfile.TemporaryFile(dir=folder).close()


@contextmanager
def atomic_path(path: PathLike) -> Iterator[Path]:
    """Give the name of a temporary file, which replaces `path` only if the block ends without an error.

    Missing folders are made, and the new file gets the permissions of the old one.
    """
    check_writable(path)
    target = Path(path)
    with _explaining_write_errors(path):
        if _is_special(target):
            yield target  # a device or a pipe must not be replaced by a file
            return
        target = target.resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        temporary = target.with_name(f".{secrets.token_hex(6)}.partial")
        try:
            if target.exists():
                temporary.touch(0o600)
                with suppress(OSError):  # only an owner may give a file to a group, and only root to a user
                    shutil.chown(temporary, group=target.stat().st_gid)
                    shutil.chown(temporary, user=target.stat().st_uid)
                shutil.copymode(target, temporary)
            yield temporary
            with temporary.open("ab") as stream:
                os.fsync(stream.fileno())
            temporary.replace(target)
        finally:
            temporary.unlink(missing_ok=True)


@contextmanager
def atomic_writer(path: PathLike) -> Iterator[TextIO]:
    """Give a UTF-8 text stream whose content replaces `path` only if the block ends without an error."""
    with (
        atomic_path(path) as temporary,
        temporary.open("w", encoding="utf-8", errors="backslashreplace", newline="") as stream,
    ):
        yield stream


def write_text(path: PathLike, text: str) -> None:
    """Write a UTF-8 text file atomically."""
    with atomic_writer(path) as stream:
        stream.write(text)


def _is_special(path: Path) -> bool:
    """Tell whether this is a device, a pipe or a folder."""
    return path.exists() and not path.is_file()


def _is_writable(path: Path) -> bool:
    # Root has access to everything, but should respect a file that is marked as read-only.
    return os.access(path, os.W_OK) and path.stat().st_mode & _WRITE_PERMISSIONS != 0


@contextmanager
def _explaining_write_errors(path: PathLike) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise RulewrightError(f"{path}: cannot write: {error.strerror or error}") from error


def read_stored_text(path: PathLike, limit: int = MAX_STORED_BYTES) -> str:
    """Read a text file of at most `limit` bytes, which a user may have saved again from any editor."""
    try:
        with Path(path).open("rb") as stream:
            # A pipe states no size, so the bytes that were read are counted too.
            if os.fstat(stream.fileno()).st_size > limit or len(content := stream.read(limit + 1)) > limit:
                raise ModelFileError(f"{path}: the file is larger than the limit of {limit // 2**20} MiB")
    except OSError as error:
        raise ModelFileError(f"{path}: cannot read: {error.strerror or error}") from error
    encodings = ["utf-16"] if content.startswith(_UTF_16_MARKS) else ["utf-8-sig", "cp1252"]
    for encoding in encodings:
        with suppress(UnicodeDecodeError):
            return content.decode(encoding)
    raise ModelFileError(f"{path}: this is not a text file")


def parse_stored(text: str, source: PathLike, kind: str, newest: int) -> dict[str, Any]:
    """Parse a stored JSON document, and check its format and version.

    Parameters
    ----------
    text : str
        The document.
    source : str or path-like
        Where it came from, for messages.
    kind : str
        What it must have under "format".
    newest : int
        The highest "version" that this release reads.

    Returns
    -------
    dict
        The document, whose other keys are not yet checked.

    Raises
    ------
    ModelFileError
        If it is damaged, of another format, or of a newer version.
    """
    try:
        document = json.loads(text)
    except json.JSONDecodeError as error:
        raise ModelFileError(
            f"{source}, line {error.lineno}, column {error.colno}: the file is damaged or not JSON: {error.msg}"
        ) from error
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
    """Read a stored JSON file, and check it as `parse_stored` does."""
    return parse_stored(read_stored_text(path), path, kind, newest)
