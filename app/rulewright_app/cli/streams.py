"""Standard output and error, made so that a failed write is noted and does not end the command.

So the command still saves its files, and its exit status is chosen in one place. Left to themselves, typer and rich
end with status 1 on a closed pipe, which for `check` means that rules have decayed.
"""

import io
import os
import sys
from typing import Any

#: For each stream that has failed, its first error.
write_errors: dict[str, OSError] = {}

STDOUT = "standard output"
STDERR = "standard error"


class _GuardedFile(io.RawIOBase):
    """Passes bytes on to a file until that fails, and drops them from then on."""

    def __init__(self, file: Any, label: str) -> None:
        self._file = file
        self._label = label
        self.fileno = file.fileno  # type: ignore[method-assign]
        self.isatty = file.isatty  # type: ignore[method-assign]

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int | None:
        if self._label not in write_errors:
            try:
                n_written: int | None = self._file.write(data)
                return n_written
            except OSError as error:
                write_errors[self._label] = error
        return len(data)


def guard_streams() -> None:
    """Replace both streams by ones that write UTF-8, and that put their errors in `write_errors`."""
    sys.stdout = _guarded(sys.stdout, 1, STDOUT)
    sys.stderr = _guarded(sys.stderr, 2, STDERR)


def _guarded(stream: Any, descriptor: int, label: str) -> io.TextIOWrapper:
    if stream is None:
        # The descriptor is closed. This takes its place, so that writes fail and no later file gets them.
        os.dup2(os.open(os.devnull, os.O_RDONLY), descriptor)
        os.set_inheritable(descriptor, True)
    file = _GuardedFile(open(descriptor, "wb", buffering=0, closefd=False), label)  # noqa: SIM115
    by_line = stream is not None and (stream.line_buffering or stream.write_through)
    return io.TextIOWrapper(io.BufferedWriter(file), "utf-8", "backslashreplace", line_buffering=by_line)
