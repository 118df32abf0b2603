"""A digest of what a configuration computes, the same in every process.

Pickles will not do: they name importable functions without their code, and vary with the order
of sets and with what objects have cached. When in doubt, two values get different digests.
"""

import contextlib
import copyreg
import hashlib
import importlib.metadata
import random
import sys
import sysconfig
from collections.abc import Iterable, Mapping
from functools import cache, cached_property, partial
from pathlib import Path
from types import CodeType, FunctionType, MappingProxyType, MethodType, ModuleType
from typing import Any

import numpy as np
import pandas as pd
from deap import gp

from .._core.bytecode import code_parts, globals_read, names_used
from .._core.pickling import Shipped

_PACKAGE = __name__.partition(".")[0]
_GLOBAL_GENERATORS = (random.random.__self__, np.random.rand.__self__)  # type: ignore[attr-defined]
_CLASS_BOOKKEEPING = {
    "__dict__", "__weakref__", "__module__", "__slotnames__", "__firstlineno__", "__annotations__",
    "__orig_bases__", "__parameters__", "__dataclass_fields__", "__dataclass_params__", "__doc__",
    "_abc_impl",
}  # fmt: skip


def fingerprint(value: Any) -> str:
    """A digest of `value`, with the code, closures and globals of every user's function in it."""
    try:
        return _Digester().digest(value).hex()
    except RecursionError:
        raise ValueError("the configuration is nested too deeply to compare") from None


@cache
def software() -> tuple[str, ...]:
    """The versions that every result depends on."""
    return (
        f"{sys.version_info.major}.{sys.version_info.minor}",
        *map(_version, (_PACKAGE, "deap", "numba", "numpy", "scipy")),
    )


@cache
def _version(package: str) -> str:
    if package in sys.stdlib_module_names:
        return ""
    installed = list(importlib.metadata.distributions(name=package))[:1] or [
        importlib.metadata.distribution(name)
        for name in sorted(importlib.metadata.packages_distributions().get(package, ()))
    ]
    # A checkout, or a package that is reinstalled, changes while its version number does not.
    if package == _PACKAGE:
        files = sorted(Path(__file__).parents[1].rglob("*.py"))
        source = b"".join(map(Path.read_bytes, files))
    elif installed:
        lines = [line for own in installed for line in (own.read_text("RECORD") or "").split()]
        source = "".join(sorted(s for s in lines if ".py,sha" in s and s[0] != ".")).encode()
    else:
        file = Path(getattr(sys.modules.get(package), "__file__", None) or "")
        source = file.read_bytes() if file.is_file() else b""
    return " ".join([*(own.version for own in installed), hashlib.sha256(source).hexdigest()])


def _is_library(name: Any) -> bool:
    """Whether a module is installed, so that its version stands for its code."""
    if not isinstance(name, str) or name in ("__main__", "deap.creator"):
        return False
    package = name.partition(".")[0]
    if package == _PACKAGE:
        return True
    file = getattr(sys.modules.get(name), "__file__", None)
    if file is None:
        return package in sys.stdlib_module_names or (package != name and _is_library(package))
    path = Path(file)
    installed = not {"site-packages", "dist-packages"}.isdisjoint(path.parts)
    return installed or path.is_relative_to(sysconfig.get_path("stdlib"))


def _library_name(value: Any) -> tuple[str, ...] | None:
    """The name under which a library offers `value`, if one does."""
    module, name = getattr(value, "__module__", ""), getattr(value, "__qualname__", None)
    if not (isinstance(name, str) and _is_library(module)):
        return None
    found: Any = sys.modules.get(module)
    for part in name.split("."):
        found = getattr(found, part, None)
    return (module, name, _version(module.partition(".")[0])) if found is value else None


def own_state(value: Any, state: Mapping[str, Any]) -> dict[str, Any]:
    """An object's attributes, less those that it has only cached."""
    return {
        name: item
        for name, item in state.items()
        if not isinstance(getattr(type(value), str(name), None), cached_property)
    }


def _module_parts(module: ModuleType, names: Iterable[str], within: tuple[Any, ...] = ()) -> Any:
    """A library's version, or the source of a user's module and its attributes of these `names`."""
    if _is_library(module.__name__):
        return module.__name__, _version(module.__name__.partition(".")[0])
    source = b""
    if module.__name__ != "__main__" and Path(getattr(module, "__file__", None) or "").is_file():
        source = Path(str(module.__file__)).read_bytes()
    found = {name: vars(module)[name] for name in sorted(names) if name in vars(module)}
    within += (module,)
    return source, {
        name: _module_parts(item, names, within) if isinstance(item, ModuleType) else item
        for name, item in found.items()
        if not any(item is outer for outer in within)
    }


def _function_parts(function: FunctionType) -> Any:
    code, module = function.__code__, function.__globals__.get("__name__")
    reached: dict[str, Any] = {}
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        with contextlib.suppress(ValueError):  # not yet assigned
            reached[f"closure {name}"] = cell.cell_contents
    defaults = function.__defaults__, function.__kwdefaults__
    if _is_library(module):
        return code.co_qualname, _version(str(module).partition(".")[0]), defaults, reached
    reached.update(globals_read(function))
    for name, item in reached.items():
        if isinstance(item, ModuleType):
            reached[name] = _module_parts(item, names_used(code))
    return code, defaults, reached, vars(function)


def _class_parts(kind: type) -> Any:
    if isinstance(kind, gp.MetaEphemeral):
        return kind.name, kind.func, kind.ret
    members = {name: item for name, item in vars(kind).items() if name not in _CLASS_BOOKKEEPING}
    return kind.__name__, kind.__bases__, members


def _reduced(value: Any) -> Any:
    """An object's parts, as pickle would take it apart."""
    try:
        reducer = copyreg.dispatch_table.get(type(value))
        reduced = reducer(value) if reducer else value.__reduce_ex__(4)
    except Exception as error:
        raise ValueError(
            f"cannot tell whether a {type(value).__name__} in the configuration has changed "
            f"({error}); make it inside the function that uses it"
        ) from None
    if isinstance(reduced, str):
        return reduced
    make, arguments, state, items, pairs = (*reduced, None, None, None)[:5]
    if isinstance(state, dict):
        state = sorted(own_state(value, state).items(), key=lambda pair: str(pair[0]))
    return make, arguments, state or None, list(items or ()), list(pairs or ())


def _parts(value: Any) -> Any:
    """Simpler values that determine this one."""
    if any(value is generator for generator in _GLOBAL_GENERATORS):
        return "the global generator"
    if name := _library_name(value):
        return name
    match value:
        case dict() | MappingProxyType() if type(value) in (dict, MappingProxyType):
            return list(value.items())
        case np.ndarray() if type(value) is np.ndarray:
            items = value.tolist() if value.dtype.hasobject else value.tobytes()
            return str(value.dtype), value.shape, items
        case pd.Index():
            return str(value.dtype), list(value.names), value.to_numpy()
        case pd.Series():
            return str(value.dtype), value.name, value.index, value.to_numpy()
        case pd.DataFrame():
            return value.columns, value.index, [column for _, column in value.items()]
        case FunctionType():
            return _function_parts(value)
        case CodeType():
            return code_parts(value)
        case partial():
            return value.func, value.args, value.keywords
        case MethodType():
            return value.__func__, value.__self__
        case ModuleType():
            return _module_parts(value, [name for name in vars(value) if name[:2] != "__"])
        case type():
            return _class_parts(value)
        case property():
            return value.fget, value.fset
        case cached_property():
            return value.func
        case Shipped():
            return type(value), value.arguments
    if hasattr(value, "py_func"):  # compiled by numba
        return value.py_func, getattr(value, "targetoptions", None)
    if isinstance(value, classmethod | staticmethod) or hasattr(value, "cache_info"):
        return value.__wrapped__
    if type(value).__name__ in ("member_descriptor", "getset_descriptor"):
        return value.__name__
    return _reduced(value)


class _Digester:
    def __init__(self) -> None:
        # Each value is held beside its digest, or a temporary's id would be used again.
        self._seen: dict[int, tuple[bytes, Any]] = {}
        self._depth = 0

    def digest(self, value: Any) -> bytes:
        kind = type(value)
        if value is None or kind in (bool, int, float, complex, str):
            return hashlib.sha256(ascii(value).encode()).digest()
        if kind is bytes:
            return hashlib.sha256(b"bytes" + value).digest()
        if id(value) not in self._seen:
            self._seen[id(value)] = b"cycle %d" % self._depth, value
            self._depth += 1
            if kind in (list, tuple):
                digests = [*map(self.digest, value)]
            elif kind in (set, frozenset):
                digests = sorted(map(self.digest, value))
            else:
                digests = [self.digest(_parts(value))]
            self._depth -= 1
            whole = hashlib.sha256(kind.__name__.encode() + b"".join(digests))
            self._seen[id(value)] = whole.digest(), value
        return self._seen[id(value)][0]
