"""Sines and logarithms that vectorise, which libm's do not. They are good to a few last bits.

Free runs share no subtrees, so these two would otherwise take most of their time.
"""

import math

import numpy as np

from ..._core.arrays import Floats
from ..._core.compiling import inner

# Three floats that add up to pi. The first two are short, so their small multiples are exact.
_PI = (3.1415926534682512, 1.2154201012607932e-10, 4.044532497591901e-21)
_LARGEST_ANGLE = 1e5
_ROUNDER = 1.5 * 2.0**52
_SINE = tuple((-1) ** order / math.factorial(2 * order + 1) for order in range(10, 0, -1))
_ARTANH = tuple(2 / (2 * order + 1) for order in range(10, 0, -1))
_ROOT_OF_HALF = int(np.float64(math.sqrt(0.5)).view(np.int64))


@inner
def _polynomial(coefficients: tuple[float, ...], x: float) -> float:
    total = 0.0
    for coefficient in coefficients:
        total = total * x + coefficient
    return total


@inner
def sines(angles: Floats, out: Floats) -> None:
    """Write `sin(x)` for each x."""
    large = False
    for i in range(len(out)):
        turns = angles[i] * (1 / math.pi) + _ROUNDER
        odd, turns = np.float64(turns).view(np.int64) & 1, turns - _ROUNDER
        rest = angles[i] - turns * _PI[0] - turns * _PI[1] - turns * _PI[2]
        sine = rest + rest * rest * rest * _polynomial(_SINE, rest * rest)
        out[i] = -sine if odd else sine
        large |= abs(angles[i]) > _LARGEST_ANGLE
    for i in range(len(out) if large else 0):
        if abs(angles[i]) > _LARGEST_ANGLE:
            out[i] = math.sin(angles[i])


@inner
def logarithms(values: Floats, out: Floats) -> None:
    """Write `log(1 + |x|)` for each x."""
    for i in range(len(out)):
        size = abs(values[i])
        # 1 + size is 2^exponent times a number near 1, and `lost` is what the sum rounded away.
        bits = np.float64(1 + size).view(np.int64)
        exponent = (bits - _ROOT_OF_HALF) >> 52
        near = np.int64(bits - (exponent << 52)).view(np.float64)
        ratio, lost = (near - 1) / (near + 1), (size - (1 + size - 1)) / (1 + size)
        series = ratio * (2 + ratio * ratio * _polynomial(_ARTANH, ratio * ratio))
        out[i] = exponent * math.log(2) + series + lost if size < np.inf else size
