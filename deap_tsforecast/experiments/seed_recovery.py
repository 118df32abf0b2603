"""Finding the argument of `random.seed` from a later state of the generator.

A checkpoint must tell a run with another seed, which it refuses, from an unseeded script that is
run again, which it resumes. Both begin in a new state. But the Mersenne Twister (Matsumoto &
Nishimura 1998) can be run backwards, and its seeding leaves the seed's words repeated through the
state, where the operating system's entropy leaves no pattern.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

_Words = NDArray[np.uint32]

_MOST_TWISTS = 10_000  # Each gives 624 words of 32 bits.
_TOP, _REST = np.uint32(0x80000000), np.uint32(0x7FFFFFFF)
_POSITIONS = np.arange(624, dtype=np.uint32)
_BEFORE_SEEDING = np.random.RandomState(19650218).get_state(legacy=False)["state"]["key"]


def seed_behind(words: Sequence[int]) -> int | None:
    """The seed that led to `random.getstate()[1]`; None if there was none, or too long ago."""
    state = np.array(words[:624], np.uint32)
    for _ in range(_MOST_TWISTS):
        if (seed := _seed_of(state)) is not None:
            return seed
        state = _untwist(state)
    return None


def _seed_of(state: _Words) -> int | None:
    """Undo the two passes of `init_by_array`, but for the first words, which they visit twice."""
    first_pass = (state + _POSITIONS) ^ _carried(state, 1566083941)
    added = (first_pass - (_BEFORE_SEEDING ^ _carried(first_pass, 1664525)))[4:]
    for length in (np.flatnonzero(added[1:310] == added[0]) + 1).tolist():
        if np.array_equal(added[length:], added[:-length]):
            key = np.roll(added[:length], 3) - _POSITIONS[:length]
            return int.from_bytes(key.astype("<u4").tobytes(), "little")
    return None


def _carried(state: _Words, factor: int) -> _Words:
    previous = np.append(state[-1:], state[:-1])
    return (previous ^ (previous >> 30)) * np.uint32(factor)


def _untwist(new: _Words) -> _Words:
    """The state that the generator had 624 words earlier."""

    def unmix(mixed: _Words) -> _Words:
        # The top bit of one old word, and the rest of the next.
        odd = mixed >> 31
        return np.bitwise_or((mixed ^ (odd * np.uint32(0x9908B0DF))) << 1, odd)

    late = unmix(new[227:] ^ new[:397])
    old_end = late[170:] & _TOP | late[169:-1] & _REST
    pairs = np.append(unmix(new[:227] ^ old_end), late)
    old = pairs & _TOP
    old[1:] |= pairs[:-1] & _REST
    old[:1] |= unmix(old[623:] ^ old[396:397]) & _REST
    return old
