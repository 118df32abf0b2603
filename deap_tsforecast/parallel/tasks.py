"""How a task is run, and how its result or exception travels back."""

import contextlib
import os
import pickle
import sys
import traceback
from collections.abc import Callable, Iterable
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from deap import creator

from .._core.dynamic_classes import creator_classes
from .._core.pickling import dumps
from .processes import import_path

inside_task = ContextVar("inside_task", default=False)


@dataclass
class _Function:
    """A function, and what it needs of the caller's process. It stays pickled until it loads."""

    path: list[str]
    directory: str
    pickled: bytes
    pickled_classes: list[bytes]

    @cached_property
    def _loaded(self) -> tuple[Callable[[Any], Any], dict[str, type]]:
        # The function goes first, as the modules that it imports may make these classes too.
        function = pickle.loads(self.pickled)
        classes = _successes(pickle.loads, self.pickled_classes)
        self.pickled = b""
        return function, {kind.__name__: kind for kind in classes}

    def __call__(self, item: bytes) -> bytes:
        # Another host has paths of its own, and may lack the directory.
        sys.path[:] = dict.fromkeys(self.path + sys.path)
        with contextlib.suppress(OSError):
            os.chdir(self.directory)
        function, classes = self._loaded
        argument = pickle.loads(item)
        vars(creator).update(classes)
        return dumps(function(argument))


_functions: dict[bytes, _Function] = {}  # A worker's, by digest.


@dataclass(frozen=True)
class Failure:
    """What `Pool.completed` yields for a task that raised.

    :param error: The exception.
    :param traceback: Its traceback, as text.
    """

    error: BaseException
    traceback: str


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
        return Failure(error, "".join(traceback.format_exception(error)))
    finally:
        inside_task.reset(token)


def _successes(function: Callable[[Any], Any], items: Iterable[Any]) -> list[Any]:
    outcomes = (call(function, item) for item in items)
    return [outcome for outcome in outcomes if not isinstance(outcome, Failure)]


def pack_function(function: Callable[[Any], Any]) -> bytes:
    """Pickle a function with the caller's import path, directory and `creator` classes."""
    # Any code may look a class up in `creator`. One that cannot travel must not stop other work.
    classes = _successes(dumps, creator_classes().values())
    return pickle.dumps(_Function(import_path(), str(Path.cwd()), dumps(function), classes))


def serve(digest: bytes, packed: bytes | None, forget: bytes | None, item: bytes) -> bytes:
    """Run one task in a worker. `packed` is None if the function was sent before."""
    if forget:
        del _functions[forget]
    if packed:
        _functions[digest] = pickle.loads(packed)
    outcome = call(_functions[digest], item)
    if not isinstance(outcome, Failure):
        return pickle.dumps((outcome, None))
    error = call(dumps, outcome.error)
    return pickle.dumps((b"" if isinstance(error, Failure) else error, outcome.traceback))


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
