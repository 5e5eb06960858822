"""Numba decorators, cached on disk, that say so when they have to compile.

The cache only saves time. Where it cannot be read or written, a kernel is compiled without it.
"""

import logging
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, cast

import numba
from numba.core import cgutils, event
from numba.core.caching import FunctionCache
from numba.extending import intrinsic

# Numba checks only a kernel's own file, and pip leaves the cache behind. So after an upgrade, a
# kernel in an unchanged file would go on calling the old build of a kernel in a changed one.
_INSTALLED = Path(__file__).stat().st_mtime_ns


def exact_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile with IEEE arithmetic in the order written, so that two hosts agree on every bit."""
    # Left unsaid, `fastmath` is taken from whichever kernel calls this one first, and cached.
    return _kernel(function, fastmath=False, forceinline=True)


def fast_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile with reordering and fused multiplies allowed. NaN and infinity keep their meaning."""
    # Unless it is inlined, which build of a callee runs depends on what was in the cache.
    return _kernel(function, fastmath={"reassoc", "contract", "nsz", "arcp"}, forceinline=True)


@intrinsic  # type: ignore[untyped-decorator]
def borrowed(_: Any, array: Any) -> Any:
    """`borrowed(array)`, in a kernel: a view whose own views are not counted.

    Counting is atomic, and can take a tenth of a loop over short rows. Borrow only an argument,
    which outlives the call, and never return the view.
    """

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        view = context.make_array(array)(context, builder, arguments[0])
        view.meminfo = cgutils.get_null_value(view.meminfo.type)
        return view._getvalue()

    return array(array), build


def _kernel[Function: Callable[..., Any]](function: Function, **options: Any) -> Function:
    # No kernel is passed as a value, so none needs the wrapper that Numba would build for that.
    dispatcher = numba.njit(error_model="numpy", no_cfunc_wrapper=True, **options)(function)
    with suppress(RuntimeError):  # no folder is writable
        dispatcher._cache = _OptionalCache(function)  # as `cache=True` does with Numba's own
    return cast(Function, dispatcher)


class _OptionalCache(FunctionCache):  # type: ignore[misc]
    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            return super().load_overload(sig, target_context)
        except Exception:  # unpickling a damaged file can raise anything
            try:
                self.flush()  # so that the new build takes its place
            except OSError:
                self.disable()
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError):
            super().save_overload(sig, data)

    def _index_key(self, sig: Any, codegen: Any) -> Any:
        return super()._index_key(sig, codegen), _INSTALLED


class _CompileNotice(event.Listener):  # type: ignore[misc]
    def on_start(self, started: Any) -> None:
        from signloop.base.processes import claim_notice

        dispatcher = started.data["dispatcher"]
        if dispatcher.py_func.__module__.startswith("signloop") and claim_notice():
            logging.getLogger("signloop").warning(
                "Compiling kernels; later runs will reuse them."
                if isinstance(dispatcher._cache, _OptionalCache)
                else "Compiling kernels; to keep them, set NUMBA_CACHE_DIR to a writable folder."
            )

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _CompileNotice())
