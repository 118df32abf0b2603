"""Random numbers for arrays and compiled code, all fixed by `random.seed`."""

import random
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np

from .arrays import Bits, Floats, Ints
from .compiling import inner

_GENERATOR: ContextVar[Any] = ContextVar("generator", default=random)
_GLOBAL_IN_USE = threading.RLock()

# What this package's operators draw from: the `random` module, except in a private `seeded` block.
generator = _GENERATOR.get


def seeds(count: int) -> Bits:
    """`count` 64-bit seeds; drawing them together or one at a time gives the same ones."""
    return np.frombuffer(bytearray(generator().randbytes(8 * count)), np.uint64)


def uniforms(count: int) -> Floats:
    """`count` numbers in [0, 1)."""
    return (seeds(count) >> np.uint64(11)) * 2.0**-53


def choices(limit: int, count: int) -> Ints:
    """What so many calls of `random.choice(range(limit))` give, leaving `random` as they would."""
    parts = [np.empty(0, np.int64)]
    while count:
        # Each call takes the top bits of one 32-bit word after another, until they are in range.
        words = np.frombuffer(random.randbytes(4 * count), "<u4") >> (32 - limit.bit_length())
        parts.append(words[words < limit])
        count -= len(parts[-1])
    return np.concatenate(parts)


@contextmanager
def _drawing_from(source: Any) -> Iterator[None]:
    token = _GENERATOR.set(source)
    try:
        yield
    finally:
        _GENERATOR.reset(token)


@contextmanager
def restoring() -> Iterator[None]:
    """Give the caller's `random` stream back after a block."""
    state = random.getstate()
    try:
        yield
    finally:
        random.setstate(state)


@contextmanager
def seeded(seed: int, private: bool = False) -> Iterator[None]:
    """Fix the draws of a block, and leave the caller's `random` stream as it was.

    Users' code draws from `random`, so that is what is seeded, and threads take turns. A block
    that runs none may be `private`: it draws the same numbers from a generator of its own, and
    neither disturbs another thread nor is disturbed by one.
    """
    if private:
        with _drawing_from(random.Random(seed)):
            yield
    else:
        with _GLOBAL_IN_USE, restoring(), _drawing_from(random):
            random.seed(seed)
            yield


@inner
def uniform(state: Bits) -> float:
    """The next number in [0, 1) of the SplitMix64 stream whose state is `state[0]`."""
    state[0] += np.uint64(0x9E3779B97F4A7C15)
    bits = state[0]
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return ((bits ^ (bits >> np.uint64(31))) >> np.uint64(11)) * 2.0**-53


@inner
def below(state: Bits, limit: int) -> int:
    """The next integer in [0, limit)."""
    return int(uniform(state) * limit)
