"""A disk cache of compiled code that follows everything a kernel was built from.

numba's own cache watches only the file that defines a kernel, though the machine code also holds
the constants and functions that the kernel reads from other modules.
"""

import contextlib
import hashlib
import sys
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numba
import numpy as np
from numba.core.caching import FunctionCache, NullCache

from .bytecode import code_parts, globals_read, names_used

_PACKAGE = __name__.partition(".")[0]


class KernelCache(NullCache):
    """numba's cache files, named by a digest of the kernel's sources and one of its signature.

    A file's name so fixes its code, and processes that write at once cannot mix up their entries.
    A cache that cannot be read or written costs a compilation, and is never an error.
    """

    def __init__(self, kernel: Any) -> None:
        self._kernel = kernel

    def load_overload(self, signature: Any, context: Any) -> Any:
        context.refresh()  # Compiling relies on it, even where there is no folder to look in.
        # numba raises RuntimeError if no folder is writable, and damage can raise anything.
        with contextlib.suppress(Exception):
            return self._entry(self._sources(), signature).load_overload(signature, context)
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        function, sources = self._kernel.py_func, self._sources()
        name = f"{Path(function.__code__.co_filename).stem}.{function.__name__}"
        python = f"py{sys.version_info.major}{sys.version_info.minor}"
        with contextlib.suppress(RuntimeError, OSError):
            entry = self._entry(sources, signature)
            for file in Path(entry.cache_path).glob(f"{name}-*.{python}*"):
                if not file.name.startswith(f"{name}-{sources}"):
                    file.unlink(missing_ok=True)
            entry.flush()  # Its index may be damaged.
            entry.save_overload(signature, result)

    def _sources(self) -> str:
        packages = {_PACKAGE, _package_of(self._kernel.py_func)}
        return _digest((np.__version__, self._kernel), packages)

    def _entry(self, sources: str, signature: Any) -> FunctionCache:
        # numba names the files after a function's name and first line.
        function = self._kernel.py_func
        code = function.__code__.replace(co_firstlineno=1)
        label = FunctionType(code, {}, closure=function.__closure__)
        label.__qualname__ = f"{function.__name__}-{sources}-{_digest(signature, set())}"
        return FunctionCache(label)


def _package_of(value: Any) -> str:
    module = value.__name__ if isinstance(value, ModuleType) else value.__module__
    return str(module).partition(".")[0]


def _digest(root: Any, packages: set[str]) -> str:
    """A digest of the values that compiling `root` would freeze, as they are in this process.

    Functions, classes and modules of `packages` are followed. Those of libraries are only named.
    """
    seen: set[FunctionType] = set()

    def parts(value: Any, names: tuple[str, ...] = ()) -> Any:
        match value:
            case tuple() | list():
                return parts(type(value)), [parts(item, names) for item in value]
            case set() | frozenset():
                return sorted(map(repr, value))
            case dict():
                return [(key, parts(item, names)) for key, item in value.items()]
            case np.ndarray():
                return value.dtype, value.shape, value.strides, value.tobytes()
            case CodeType():
                return parts(code_parts(value))
            case numba.types.BaseTuple():
                return parts((getattr(value, "instance_class", None), value.types))
            case type() if hasattr(value, "_fields"):
                return value, value._fields, parts(getattr(value, "_field_defaults", None))
            case type() | ModuleType() if _package_of(value) in packages:
                used = {name: item for name, item in vars(value).items() if name in names}
                return parts(used, tuple(name for name in names if name not in used))
            case ModuleType():
                return value.__name__
        # Kernels and intrinsics wrap a function.
        function = getattr(value, "__wrapped__", value)
        if not isinstance(function, FunctionType):
            return value
        if function in seen or _package_of(function) not in packages:
            return function.__module__, function.__qualname__
        seen.add(function)
        closure = [cell.cell_contents for cell in function.__closure__ or ()]
        read = function.__defaults__, closure, dict(globals_read(function))
        options = getattr(value, "targetoptions", None)
        return parts((function.__code__, options, read), names_used(function.__code__))

    return hashlib.sha256(repr(parts(root)).encode()).hexdigest()[:16]
