"""How a task is run, and how its result or exception travels back."""

import contextlib
import os
import pickle
import sys
import traceback
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from .processes import import_path

inside_task = ContextVar("inside_task", default=False)

# Import path, directory and function by digest. A function stays pickled until it has loaded.
_functions: dict[bytes, tuple[list[str], str, Any]] = {}


@dataclass(frozen=True)
class Failure:
    """The exception that a task raised, and its traceback as text."""

    error: BaseException
    traceback: str

    @classmethod
    def of(cls, error: BaseException) -> Self:
        return cls(error, "".join(traceback.format_exception(error)))


class RemoteTraceback(Exception):
    """Shows a worker's traceback as the cause of the exception raised again in the caller."""


def call(function: Callable[[Any], Any], item: Any) -> Any:
    """Return `function(item)`, or a `Failure` if it raises."""
    token = inside_task.set(True)
    try:
        return function(item)
    except KeyboardInterrupt:
        raise
    except BaseException as error:
        return Failure.of(error)
    finally:
        inside_task.reset(token)


def dumps(value: Any) -> bytes:
    """Pickle for another process."""
    # Imported late, so that the launcher and starting workers need not wait for DEAP.
    from .._core import pickling as shipping

    return shipping.dumps(value)


def pack_function(function: Callable[[Any], Any]) -> bytes:
    """Serialise a function with the import path and directory that it needs."""
    return pickle.dumps((import_path(), str(Path.cwd()), dumps(function)))


def serve(digest: bytes, packed: bytes | None, forget: bytes | None, item: bytes) -> bytes:
    """Run one task in a worker. `packed` is None if the function was sent before."""
    if forget:
        del _functions[forget]
    if packed:
        _functions[digest] = pickle.loads(packed)
    outcome = call(lambda item: dumps(_load(digest)(pickle.loads(item))), item)
    if not isinstance(outcome, Failure):
        return pickle.dumps((outcome, None))
    try:
        error = dumps(outcome.error)
    except Exception:
        error = b""
    return pickle.dumps((error, outcome.traceback))


def unpack_outcome(message: bytes) -> Any:
    """The result or `Failure` in a message from `serve`."""
    packed, remote_traceback = pickle.loads(message)
    if remote_traceback is None:
        return call(pickle.loads, packed)
    error = call(pickle.loads, packed)
    if not isinstance(error, BaseException):
        last_line = remote_traceback.strip().splitlines()[-1]
        error = RuntimeError(f"a task raised an exception that can't be pickled: {last_line}")
    error.__cause__ = RemoteTraceback(f"in a worker\n{remote_traceback}")
    return Failure(error, remote_traceback)


def _load(digest: bytes) -> Callable[[Any], Any]:
    path, directory, function = _functions[digest]
    # Another host has paths of its own, and may lack the directory.
    sys.path[:] = dict.fromkeys(path + sys.path)
    with contextlib.suppress(OSError):
        os.chdir(directory)
    if isinstance(function, bytes):
        function = pickle.loads(function)
        _functions[digest] = path, directory, function
    return function
