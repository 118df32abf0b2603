"""Each opcode on a block of rows: its value, and its derivative by each operand."""

import math

import numpy as np

from ..._core.arrays import Floats, Ints
from ..._core.compiling import inner, inner_sum
from ..primitives import (
    ABS,
    ADD,
    AQ,
    COS,
    CUBE,
    DIV,
    DIVIDE,
    EXP,
    EXP_CAP,
    EXPONENTIAL,
    LN,
    LOG,
    MAX,
    MIN,
    MUL,
    POWER,
    SIN,
    SQRT,
    SQUARE,
    SUB,
    TANH,
    THRESHOLD,
)
from .pointers import call_kernel, view

_INVERSE_FACTORIALS = tuple(1 / math.factorial(order) for order in range(13, 0, -1))
_LN2_HIGH, _LN2_LOW = 6.93147180369123816490e-01, 1.90821492927058770002e-10
_ROUNDER = 1.5 * 2.0**52


@inner
def _exp_parts(x: float) -> tuple[float, float]:
    """`s` and `f` with exp(x) = s (1 + f), for |x| < 708. Unlike libm's exp, this vectorises."""
    shifted = x * (1 / math.log(2)) + _ROUNDER
    exponent = shifted - _ROUNDER
    scale = np.int64((np.float64(shifted).view(np.int64) + 1023) << 52).view(np.float64)
    return scale, _expm1_near_zero(x - exponent * _LN2_HIGH - exponent * _LN2_LOW)


@inner_sum
def _expm1_near_zero(x: float) -> float:
    total = 0.0
    for coefficient in _INVERSE_FACTORIALS:
        total = total * x + coefficient
    return total * x


@inner
def _by_libm(opcode: int, a: float, b: float) -> float:
    """The operations that do not vectorise. They share one loop, which compiles sooner."""
    if opcode == SIN:
        return math.sin(a)
    if opcode == COS:
        return math.cos(a)
    if opcode == POWER:
        return math.pow(a, b)
    return math.log(a) if opcode == LN else math.log1p(abs(a))


@inner
def apply(opcode: int, kernel: int, result: int, operands: Ints, count: int) -> None:
    """Write an operation's value at `result`, which must not be one of its `operands`."""
    out, a, b = view(result, count), view(operands[0], count), view(operands[1], count)
    if opcode == ADD:
        for i in range(count):
            out[i] = a[i] + b[i]
    elif opcode == SUB:
        for i in range(count):
            out[i] = a[i] - b[i]
    elif (opcode == MUL) | (opcode == SQUARE):
        other = b if opcode == MUL else a
        for i in range(count):
            out[i] = a[i] * other[i]
    elif (opcode == DIV) | (opcode == DIVIDE):
        pole = 0.0 if opcode == DIV else np.nan
        for i in range(count):
            quotient = a[i] / b[i]
            out[i] = 1.0 if b[i] == pole else quotient
    elif opcode == AQ:
        for i in range(count):
            out[i] = a[i] / math.sqrt(1.0 + b[i] * b[i])
    elif opcode == TANH:
        for i in range(count):
            size = abs(a[i])
            scale, rest = _exp_parts(2 * (20.0 if size > 20.0 else size))
            grown = scale * rest + (scale - 1)
            out[i] = math.copysign(grown / (grown + 2), a[i])
    elif (opcode == EXP) | (opcode == EXPONENTIAL):
        cap = EXP_CAP if opcode == EXP else np.inf
        for i in range(count):
            x = cap if a[i] > cap else a[i]
            scale, rest = _exp_parts(x)
            out[i] = 0.0 if x < -708 else np.inf if x > 709 else scale * rest + scale
    elif opcode == SQRT:
        for i in range(count):
            out[i] = math.sqrt(abs(a[i]))
    elif (opcode == CUBE) | (opcode == ABS):
        for i in range(count):
            out[i] = a[i] * a[i] * a[i] if opcode == CUBE else abs(a[i])
    elif opcode == MIN:
        for i in range(count):
            x, y = a[i], b[i]
            out[i] = x if (x < y) | (x != x) else y
    elif opcode == MAX:
        for i in range(count):
            x, y = a[i], b[i]
            out[i] = x if (x > y) | (x != x) else y
    elif opcode == THRESHOLD:
        above, otherwise = view(operands[2], count), view(operands[3], count)
        for i in range(count):
            x, y = above[i], otherwise[i]
            out[i] = x if a[i] > b[i] else y
    elif opcode <= LN:
        for i in range(count):
            out[i] = _by_libm(opcode, a[i], b[i] if opcode == POWER else 0.0)
    else:
        call_kernel(kernel, result, np.int64(operands.ctypes.data), count)


@inner
def _custom_slope(kernel: int, operands: Ints, operand: int, slope: Floats) -> None:
    """A user's primitive has no known derivative, so it gets a central difference."""
    count, original = len(slope), operands[operand]
    x, moved, lower = view(original, count), np.empty(count), np.empty(count)
    operands[operand] = moved.ctypes.data
    for side in range(2):
        sign, out = 1.0 - 2 * side, lower if side else slope
        for i in range(count):
            moved[i] = x[i] + sign * 1e-6 * (1 + abs(x[i]))
        call_kernel(kernel, np.int64(out.ctypes.data), np.int64(operands.ctypes.data), count)
    operands[operand] = original
    for i in range(count):
        slope[i] = (slope[i] - lower[i]) / (2 * (x[i] - moved[i]))


@inner
def _slope(opcode: int, operand: int, a: float, b: float, value: float) -> float:
    """The derivatives that share one loop, which compiles sooner."""
    if opcode == SQUARE:
        return 2 * a
    if opcode == CUBE:
        return 3 * a * a
    if opcode == ABS:
        return math.copysign(1.0, a)
    if opcode == SIN:
        return math.cos(a)
    if opcode == COS:
        return -math.sin(a)
    if opcode == LN:
        return 1 / a
    if opcode == LOG:
        return math.copysign(1 / (1 + abs(a)), a)
    if a == 0:
        return 0.0
    if opcode == SQRT:
        return math.copysign(0.5 / value, a)
    return value * math.log(abs(a)) if operand else b * value / a


@inner
def derive(
    opcode: int, kernel: int, result: int, operands: Ints, operand: int, out: Floats
) -> None:
    """Write the derivative of an operation's `result` by one `operand` to `out`."""
    count = len(out)
    value, a, b = view(result, count), view(operands[0], count), view(operands[1], count)
    if opcode <= SUB:
        slope = -1.0 if opcode == SUB and operand else 1.0
        for i in range(count):
            out[i] = slope
    elif opcode == MUL:
        other = a if operand else b
        for i in range(count):
            out[i] = other[i]
    elif (opcode == DIV) | (opcode == DIVIDE):
        for i in range(count):
            out[i] = 0.0 if b[i] == 0 else (-value[i] if operand else 1.0) / b[i]
    elif opcode == AQ and operand:
        for i in range(count):
            out[i] = -value[i] * b[i] / (1.0 + b[i] * b[i])
    elif opcode == AQ:
        for i in range(count):
            out[i] = 1 / math.sqrt(1.0 + b[i] * b[i])
    elif opcode == TANH:
        for i in range(count):
            out[i] = 1 - value[i] * value[i]
    elif (opcode == EXP) | (opcode == EXPONENTIAL):
        cap = EXP_CAP if opcode == EXP else np.inf
        for i in range(count):
            out[i] = 0.0 if a[i] > cap else value[i]
    elif MIN <= opcode <= MAX:
        for i in range(count):
            out[i] = (value[i] == b[i]) == (operand == 1)
    elif opcode == THRESHOLD:
        for i in range(count):
            out[i] = operand == (2 if a[i] > b[i] else 3)
    elif opcode <= LN:
        for i in range(count):
            out[i] = _slope(opcode, operand, a[i], b[i] if opcode == POWER else 0.0, value[i])
    else:
        _custom_slope(kernel, operands, operand, out)


@inner_sum
def total_loss(predicted: Floats, target: Floats, power: int) -> float:
    """The sum of absolute (`power` 1) or squared (2) differences."""
    total = 0.0
    if power == 2:
        for i in range(len(predicted)):
            total += (predicted[i] - target[i]) * (predicted[i] - target[i])
    else:
        for i in range(len(predicted)):
            total += abs(predicted[i] - target[i])
    return total
