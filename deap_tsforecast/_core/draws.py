"""Random numbers for arrays and compiled code, all fixed by `random.seed`."""

import random
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from .arrays import Bits, Floats
from .compiling import inner


def seeds(count: int) -> Bits:
    """`count` 64-bit seeds; drawing them together or one at a time gives the same ones."""
    return np.frombuffer(bytearray(random.randbytes(8 * count)), np.uint64)


def uniforms(count: int) -> Floats:
    """`count` numbers in [0, 1)."""
    return (seeds(count) >> np.uint64(11)) * 2.0**-53


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed `random` for a block, and give the caller's stream back afterwards."""
    state = random.getstate()
    random.seed(seed)
    try:
        yield
    finally:
        random.setstate(state)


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
