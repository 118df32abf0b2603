"""Pickling for workers: lambdas, DEAP's classes, and large objects that are sent many times."""

import io
import random
from functools import cached_property, lru_cache
from typing import Any

import cloudpickle
from deap import base, creator, gp

from .dynamic_classes import reduce_class

_GLOBAL_RANDOM = random.random.__self__  # type: ignore[attr-defined]


def _global_random() -> random.Random:
    return _GLOBAL_RANDOM


class _Pickler(cloudpickle.Pickler):
    in_toolbox = False

    def reducer_override(self, value: Any) -> Any:
        self.in_toolbox = self.in_toolbox or isinstance(value, base.Toolbox)
        # A scorer pickled apart would get a primitive set of its own, and a toolbox whose
        # operators share none loses the packed population.
        if self.in_toolbox and isinstance(value, Shipped):
            return type(value), value.arguments
        if value is _GLOBAL_RANDOM:
            return _global_random, ()
        if isinstance(value, (gp.MetaEphemeral, creator.MetaCreator)):
            return reduce_class(value)
        return super().reducer_override(value)


def dumps(value: Any) -> bytes:
    """Pickle for a worker, lambdas included.

    `partial(random.uniform, 0, 1)` keeps drawing from the receiver's own `random`. Plain pickling
    would give it a private copy of the generator, which `random.seed` no longer reaches.
    """
    buffer = io.BytesIO()
    _Pickler(buffer).dump(value)
    return buffer.getvalue()


@lru_cache(maxsize=4)
def _revive(payload: bytes) -> Any:
    kind, arguments = cloudpickle.loads(payload)
    return kind(*arguments)


class Shipped:
    """Pickles as its constructor's `arguments`, and is rebuilt once in each process.

    A parallel `map` pickles `toolbox.evaluate` with every task. This keeps a worker from
    rebuilding columns and recompiling primitives each time, and lets lambdas travel.
    """

    arguments: tuple[Any, ...]

    @cached_property
    def _payload(self) -> bytes:
        return dumps((type(self), self.arguments))

    def __reduce__(self) -> tuple[Any, ...]:
        return _revive, (self._payload,)
