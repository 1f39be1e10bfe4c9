"""The one way in which kernels are compiled. numba is imported when the first one runs."""

import functools
import logging
from collections.abc import Callable
from typing import Any

from rulewright.errors import warn


class _Kernel:
    use_cache = True

    def __init__(self, function: Callable[..., Any]) -> None:
        functools.update_wrapper(self, function)
        self.function = function

    def __call__(self, *arguments: Any) -> Any:
        cached = _Kernel.use_cache
        try:
            return _compiled(self.function, cached)(*arguments)
        except Exception as error:
            if interrupt := _interrupt_behind(error):
                raise interrupt from None
            if not cached or isinstance(error, MemoryError):
                raise
            _Kernel.use_cache = False  # a fault of the kernel itself is raised again below
            result = self(*arguments)
            warn(
                f"The cache of compiled code is damaged or cannot be written ({type(error).__name__}), so "
                "each run compiles anew. Set NUMBA_CACHE_DIR to an empty folder that can be written."
            )
            return result


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile `function` on first use, release the GIL while it runs, and cache it on disk if possible.

    Kernels that call each other must share a file: the cache misses changes in other files. numba takes ten
    times as long to accept a named tuple as a plain one, so a kernel that is called often gets `tuple(named)`.
    Each kind of array that a kernel allocates takes a tenth of a second to compile, so callers bring the memory.
    """
    return _Kernel(function)


def trailing_zeros(word: Any) -> Any:
    """The place of the lowest set bit. In a kernel this is one instruction."""
    return (int(word) & -int(word)).bit_length() - 1


def count_ones(word: Any) -> Any:
    """The number of set bits. In a kernel this is one instruction."""
    return int(word).bit_count()


def add_fields(total: Any, part: Any) -> None:
    """Adds a record of doubles to another of its kind. In a kernel this is one instruction."""
    for name in total.dtype.names:
        total[name] += part[name]


def _interrupt_behind(error: BaseException | None) -> BaseException | None:
    """Ctrl-C in a kernel can surface as a SystemError, which callers such as GridSearchCV would swallow."""
    while isinstance(error, Exception):
        error = error.__cause__ or error.__context__
    return error


@functools.cache
def _compiled(function: Callable[..., Any], cache: bool, inner: bool = False) -> Any:
    """An `inner` kernel is called only by others, so compiling its way in from Python would be time lost."""
    options = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, "no_cpython_wrapper": inner}
    return _numba().njit(cache=cache, **options)(function)


@functools.cache
def _numba() -> Any:
    import numba
    from numba import extending
    from numba.core import cgutils, event

    class Notice(event.Listener):  # type: ignore[misc]
        def on_start(self, _: Any) -> None:
            _say_compiling()

        def on_end(self, _: Any) -> None:
            pass

    def as_instruction(function: Callable[..., Any], emit: Callable[[Any, Any], Any]) -> None:
        extending.type_callable(function)(lambda context: lambda word: word)
        extending.lower_builtin(function, numba.types.Integer)(
            lambda context, builder, signature, arguments: emit(builder, arguments[0])
        )

    def add_as_vectors(context: Any, builder: Any, signature: Any, records: Any) -> Any:
        vector = cgutils.ir.VectorType(cgutils.ir.DoubleType(), len(signature.args[0].fields))
        total, part = (builder.bitcast(own, vector.as_pointer()) for own in records)
        builder.store(builder.fadd(builder.load(total, align=8), builder.load(part, align=8)), total, align=8)
        return context.get_dummy_value()

    extending.type_callable(add_fields)(lambda context: lambda total, part: numba.types.none)
    extending.lower_builtin(add_fields, numba.types.Record, numba.types.Record)(add_as_vectors)
    as_instruction(trailing_zeros, lambda ir, word: ir.cttz(word, cgutils.false_bit))
    as_instruction(count_ones, lambda ir, word: ir.ctpop(word))
    extending.typeof_impl.register(
        _Kernel, lambda called, _: numba.typeof(_compiled(called.function, False, inner=True))
    )
    event.register("numba:compile", Notice())
    return numba


@functools.cache
def _say_compiling() -> None:
    logging.getLogger("rulewright").warning(
        "Compiling the kernels that this job needs. Each is compiled only once."
    )
