"""Even samples of rows that keep step with no season."""

import math

import numpy as np

from .arrays import Floats, Ints

_GOLDEN = (math.sqrt(5) - 1) / 2


def scattered(count: int) -> Floats:
    """Numbers in [0, 1), of which every stretch is evenly spread: multiples of the golden ratio."""
    return np.arange(count, dtype=np.float64) * _GOLDEN % 1


def thinned(rows: Ints, share: float) -> Ints:
    """About that share of some rows, in their order."""
    return rows[scattered(len(rows)) < share]
