"""The one way this package compiles a function."""

import gc
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core.registry import CPUDispatcher

_Function = TypeVar("_Function", bound=Callable[..., Any])

_OPTIONS = {"nopython": True, "error_model": "numpy", "no_cfunc_wrapper": True}
_REORDER = {"reassoc", "contract"}


class _Kernel(CPUDispatcher):
    def compile(self, signature: Any) -> Any:
        # Collecting the compiler's garbage as it goes adds a tenth to its time.
        collecting = gc.isenabled()
        gc.disable()
        try:
            return super().compile(signature)
        finally:
            if collecting:
                gc.enable()

    def get_call_template(self, args: Any, kws: Any) -> Any:
        # numba would otherwise compile the function again for each literal argument.
        return super().get_call_template(tuple(map(numba.types.unliteral, args)), kws)


class _Inner(_Kernel):
    def __call__(self, *arguments: Any) -> Any:
        # There is no compiled entry point for Python to jump to.
        return self.py_func(*arguments)


def _compile(kind: type[_Kernel], function: _Function, **options: Any) -> _Function:
    if numba.config.DISABLE_JIT:
        return function
    dispatcher = kind(function, targetoptions=_OPTIONS | options)
    if kind is _Kernel:
        dispatcher.enable_caching()
    return cast(_Function, dispatcher)


def compiled(function: _Function) -> _Function:
    """Compile with IEEE semantics: division by zero and overflow give inf or NaN."""
    return _compile(_Kernel, function)


def inner(function: _Function) -> _Function:
    """`compiled`, for compiled callers only. It compiles sooner, and Python interprets it."""
    return _compile(_Inner, function, no_cpython_wrapper=True)


def inner_sum(function: _Function) -> _Function:
    """`inner`, for a reduction, which vectorises only if it may reorder its additions."""
    return _compile(_Inner, function, no_cpython_wrapper=True, fastmath=_REORDER)
