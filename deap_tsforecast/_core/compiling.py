"""The one way this package compiles a function."""

import gc
from collections.abc import Callable
from typing import Any, TypeVar

import numba
from numba.core import event
from numba.extending import register_jitable

from .kernel_cache import KernelCache

_Function = TypeVar("_Function", bound=Callable[..., Any])

_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True}


def compiled(function: _Function) -> _Function:
    """Compile with IEEE semantics: division by zero and overflow give inf or NaN."""
    kernel = numba.njit(**_OPTIONS)(function)
    kernel._cache = KernelCache(kernel)  # numba has no public way to choose a function's cache.
    return kernel


def inner(function: _Function) -> _Function:
    """`compiled`, for compiled callers only. It compiles sooner, and Python interprets it."""
    return _register(function, _OPTIONS)


def inner_sum(function: _Function) -> _Function:
    """`inner`, for a reduction, which vectorises only if it may reorder its additions."""
    return _register(function, _OPTIONS | {"fastmath": {"reassoc", "contract"}})


def _register(function: _Function, options: dict[str, Any]) -> _Function:
    vars(function)["targetoptions"] = options  # The cache looks for them where a kernel has them.
    return register_jitable(**options)(function)


class _PauseCollection(event.Listener):
    """Collecting the compiler's garbage as it goes adds a tenth to a kernel's compile time."""

    paused_for: Any = None

    def on_start(self, compiling: Any) -> None:
        kernel = compiling.data["dispatcher"]
        if gc.isenabled() and isinstance(getattr(kernel, "_cache", None), KernelCache):
            self.paused_for = compiling.data
            gc.disable()

    def on_end(self, compiling: Any) -> None:
        if self.paused_for is compiling.data:
            self.paused_for = None
            gc.enable()


event.register("numba:compile", _PauseCollection())
