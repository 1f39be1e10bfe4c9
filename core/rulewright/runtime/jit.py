"""Compiles kernels with numba, which is imported only when the first kernel runs."""

import functools
import logging
from collections.abc import Callable
from typing import Any

from rulewright.errors import warn

Function = Callable[..., Any]


def kernel(function: Function) -> Function:
    """Compile a function on its first call, release the GIL while it runs, and cache it on disk if possible.

    Parameters
    ----------
    function : callable
        A function that numba can compile. It takes positional arguments only.

    Returns
    -------
    callable
        The kernel, which Python and other kernels can call.

    Notes
    -----
    Kernels that call each other must share a file, because the cache misses changes in other files.

    numba takes ten times as long to accept a named tuple as a plain one, so pass `tuple(named)` to a kernel that is
    called often. Each kind of array that a kernel allocates takes a tenth of a second to compile, so let callers
    bring the memory.
    """
    return _Kernel(function)


def trailing_zeros(word: Any) -> Any:
    """Give the position of the lowest set bit. In a kernel this is one instruction."""
    return (int(word) & -int(word)).bit_length() - 1


def count_ones(word: Any) -> Any:
    """Count the set bits. In a kernel this is one instruction."""
    return int(word).bit_count()


def add_fields(total: Any, part: Any) -> None:
    """Add a record of doubles to another of the same type. In a kernel this is one instruction."""
    for name in total.dtype.names:
        total[name] += part[name]


class _Kernel:
    """A function that is compiled on its first call."""

    #: Switched off for all kernels once the cache has failed.
    use_cache = True

    def __init__(self, function: Function) -> None:
        functools.update_wrapper(self, function)
        self.function = function

    def __call__(self, *arguments: Any) -> Any:
        used_cache = _Kernel.use_cache
        try:
            return _compiled(self.function, used_cache)(*arguments)
        except Exception as error:
            if interrupt := _interrupt_behind(error):
                raise interrupt from None
            if not used_cache or isinstance(error, MemoryError):
                raise
            # A damaged cache can raise any error. If the fault is the kernel's, it is raised again without the cache.
            _Kernel.use_cache = False
            result = self(*arguments)
            warn(
                f"The cache of compiled code is damaged or cannot be written ({type(error).__name__}), so "
                "each run compiles anew. Set NUMBA_CACHE_DIR to an empty folder that can be written."
            )
            return result


def _interrupt_behind(error: BaseException | None) -> BaseException | None:
    """Find the Ctrl-C that numba wrapped in a SystemError, which callers such as GridSearchCV would swallow."""
    while isinstance(error, Exception):
        error = error.__cause__ or error.__context__
    return error


@functools.cache
def _compiled(function: Function, cache: bool, inner: bool = False) -> Any:
    """Make numba's dispatcher. An `inner` kernel is called only by kernels, so it needs no wrapper for Python."""
    return _numba().njit(
        function,
        cache=cache,
        nogil=True,
        error_model="numpy",
        no_cfunc_wrapper=True,
        no_cpython_wrapper=inner,
    )


@functools.cache
def _numba() -> Any:
    """Import numba, and teach it the three instructions above and calls from one kernel to another."""
    import numba
    from numba import extending, types
    from numba.core import cgutils, event

    class CompileNotice(event.Listener):  # type: ignore[misc]
        def on_start(self, _: Any) -> None:
            _say_compiling()

        def on_end(self, _: Any) -> None:
            pass

    event.register("numba:compile", CompileNotice())

    # Each instruction needs the type of its result, and the LLVM code for it.
    extending.type_callable(trailing_zeros)(lambda context: lambda word: word)
    extending.lower_builtin(trailing_zeros, types.Integer)(
        lambda context, builder, signature, words: builder.cttz(*words, cgutils.false_bit)
    )
    extending.type_callable(count_ones)(lambda context: lambda word: word)
    extending.lower_builtin(count_ones, types.Integer)(
        lambda context, builder, signature, words: builder.ctpop(*words)
    )

    def add_as_vectors(context: Any, builder: Any, signature: Any, records: Any) -> Any:
        vector = cgutils.ir.VectorType(cgutils.ir.DoubleType(), len(signature.args[0].fields))
        total, part = (builder.bitcast(record, vector.as_pointer()) for record in records)
        sums = builder.fadd(builder.load(total, align=8), builder.load(part, align=8))
        builder.store(sums, total, align=8)
        return context.get_dummy_value()

    extending.type_callable(add_fields)(lambda context: lambda total, part: types.none)
    extending.lower_builtin(add_fields, types.Record, types.Record)(add_as_vectors)

    extending.typeof_impl.register(
        _Kernel, lambda callee, context: numba.typeof(_compiled(callee.function, False, inner=True))
    )
    return numba


@functools.cache
def _say_compiling() -> None:
    """Explain the wait, once in a process."""
    logging.getLogger("rulewright").warning(
        "Compiling the kernels that this job needs. Each is compiled only once."
    )
