"""The one way in which kernels are compiled."""

from collections.abc import Callable
from typing import Any, cast

import numba


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile `function` on first use, release the GIL while it runs, and cache it on disk if possible.

    Kernels that call each other must share a file: the cache misses changes in other files.
    """
    try:
        compiled = numba.njit(cache=True, nogil=True, error_model="numpy")(function)
    except RuntimeError:  # no folder is writable
        compiled = numba.njit(nogil=True, error_model="numpy")(function)
    return cast(Callable[..., Any], compiled)
