"""The built-in primitives. These NumPy forms define them; the machine runs the same by opcode."""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

ADD, SUB, MUL, DIV, AQ, TANH, EXP, LOG, SQRT, SIN, MIN, MAX, THRESHOLD = range(13)
SQUARE, CUBE, POWER, ABS, COS, DIVIDE, EXPONENTIAL, LN = range(13, 21)
INPUT, CONSTANT, CUSTOM = range(21, 24)

EXP_CAP = 50.0


def div(a: Any, b: Any) -> Any:
    """Koza's protected division: 1 where `b` is zero."""
    with np.errstate(all="ignore"):
        return np.where(np.equal(b, 0), 1.0, np.divide(a, b))[()]


def aq(a: Any, b: Any) -> Any:
    """The analytic quotient `a / sqrt(1 + b^2)` (Ni, Drieberg & Rockett 2013): it has no pole."""
    return a / np.sqrt(1.0 + b * b)


def exp(a: Any) -> Any:
    """`exp(min(a, 50))`."""
    return np.exp(np.minimum(a, EXP_CAP))


def log(a: Any) -> Any:
    """`log(1 + |a|)`."""
    return np.log1p(np.abs(a))


def sqrt(a: Any) -> Any:
    """`sqrt(|a|)`."""
    return np.sqrt(np.abs(a))


def threshold(a: Any, b: Any, above: Any, otherwise: Any) -> Any:
    """`above` where `a > b`, else `otherwise`."""
    return np.where(np.greater(a, b), above, otherwise)[()]


# The plain primitives have no guard: a formula that is not finite on the data scores worst. They
# are functions of our own, so that a user's `np.exp` stays a primitive of the user's.


def square(a: Any) -> Any:
    """`a^2`."""
    return a * a


def cube(a: Any) -> Any:
    """`a^3`."""
    return a * a * a


def power(a: Any, b: Any) -> Any:
    """`a^b`, which is NaN for a negative `a` unless `b` is whole."""
    return np.float_power(a, b)


def absolute(a: Any) -> Any:
    """`|a|`."""
    return np.abs(a)


def cos(a: Any) -> Any:
    """The cosine."""
    return np.cos(a)


def divide(a: Any, b: Any) -> Any:
    """`a / b`."""
    return np.divide(a, b)


def exponential(a: Any) -> Any:
    """`exp(a)`."""
    return np.exp(a)


def ln(a: Any) -> Any:
    """The natural logarithm."""
    return np.log(a)


# In opcode order: name -> (function, arity).
BUILT_IN: dict[str, tuple[Callable[..., Any], int]] = {
    "add": (operator.add, 2),
    "sub": (operator.sub, 2),
    "mul": (operator.mul, 2),
    "div": (div, 2),
    "aq": (aq, 2),
    "tanh": (np.tanh, 1),
    "exp": (exp, 1),
    "log": (log, 1),
    "sqrt": (sqrt, 1),
    "sin": (np.sin, 1),
    "min": (np.minimum, 2),
    "max": (np.maximum, 2),
    "threshold": (threshold, 4),
    "square": (square, 1),
    "cube": (cube, 1),
    "power": (power, 2),
    "abs": (absolute, 1),
    "cos": (cos, 1),
    "divide": (divide, 2),
    "exponential": (exponential, 1),
    "ln": (ln, 1),
}
NAMES = tuple(BUILT_IN)

_SPELLINGS = [
    *((function, opcode) for opcode, (function, _) in enumerate(BUILT_IN.values())),
    (np.add, ADD),
    (np.subtract, SUB),
    (np.multiply, MUL),
    (math.tanh, TANH),
    (math.sin, SIN),
]


def _deap_division(left: float, right: float) -> float:
    try:
        return left / right
    except ZeroDivisionError:
        return 1


def _body(function: Callable[..., Any]) -> tuple[Any, ...]:
    code = getattr(function, "__code__", None)
    return (code.co_code, code.co_consts, code.co_names) if code else ()


def opcode_of(function: Callable[..., Any], arity: int) -> int:
    """The built-in opcode that computes `function`, or CUSTOM."""
    for known, opcode in _SPELLINGS:
        if known is function and BUILT_IN[NAMES[opcode]][1] == arity:
            return opcode
    # DEAP's tutorial has everyone write this function, which numba cannot compile.
    return DIV if arity == 2 and _body(function) == _body(_deap_division) else CUSTOM
