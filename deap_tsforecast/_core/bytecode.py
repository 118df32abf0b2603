"""What a function computes and what it reads, found from its bytecode."""

import contextlib
import dis
from collections.abc import Iterator
from functools import lru_cache
from types import CodeType, FunctionType
from typing import Any


def code_parts(code: CodeType) -> tuple[Any, ...]:
    """What determines the behaviour of `code`, leaving out its file and line numbers."""
    names = code.co_names, code.co_varnames, code.co_freevars
    counts = code.co_argcount, code.co_kwonlyargcount, code.co_flags
    return code.co_code, code.co_exceptiontable, code.co_consts, names, counts


def names_used(code: CodeType) -> tuple[str, ...]:
    """The names of the globals and attributes in `code` and in the code nested in it."""
    return tuple(name for own in _nested(code) for name in own.co_names)


def globals_read(function: FunctionType) -> Iterator[tuple[str, Any]]:
    """The globals that a function reads and the modules that it imports, each with its name."""
    namespace = function.__globals__
    for code in _nested(function.__code__):
        for name, how_imported in _loads(code):
            if how_imported:
                with contextlib.suppress(ImportError):
                    yield name, __import__(name, namespace, None, *how_imported)
            elif name in namespace:
                yield name, namespace[name]


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


@lru_cache(maxsize=1024)
def _loads(code: CodeType) -> list[tuple[str, tuple[Any, ...]]]:
    """Each name that `code` loads and, for an import, the names wanted and the level."""
    steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
    loads: list[tuple[str, tuple[Any, ...]]] = []
    for at, step in enumerate(steps):
        if step.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
            loads.append((step.argval, ()))
        elif step.opname == "IMPORT_NAME":
            loads.append((step.argval, (steps[at - 1].argval, steps[at - 2].argval)))
    return loads
