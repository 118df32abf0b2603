"""A formula apart from any primitive set: calls, features and constants, in prefix order."""

from collections.abc import Callable, Sequence
from itertools import chain
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from .._core.arrays import Floats
from ..series.features import Feature
from ..series.rows import Rows
from .engine import custom
from .primitives import BUILT_IN

_Value = TypeVar("_Value")


class Call(NamedTuple):
    """A primitive. `function` is None for a built-in one."""

    name: str
    arity: int
    function: Callable[..., Any] | None = None

    @property
    def built_in(self) -> str:
        """The name of the built-in primitive that this is, or ""."""
        return "" if self.function else self.name

    def __call__(self, *operands: Any) -> Any:
        if self.function is None:
            # A comparison counts as 0 or 1, whereas NumPy would add booleans by "or".
            numbers = (x * 1 if getattr(x, "dtype", float) == np.bool_ else x for x in operands)
            return BUILT_IN[self.name][0](*numbers)
        return custom.call(self.function, *operands)


CALLS = {name: Call(name, arity) for name, (_, arity) in BUILT_IN.items()}

# The built-in log and sqrt agree with NumPy's where the operand is not negative.
_UFUNCS: dict[np.ufunc, str] = {
    np.add: "add", np.subtract: "sub", np.multiply: "mul", np.minimum: "min", np.maximum: "max",
    np.exp: "exp", np.log1p: "log", np.sqrt: "sqrt",
}  # fmt: skip

Tokens = tuple[Any, ...]


def fold(
    tokens: Sequence[Any], leaf: Callable[[Any], _Value], call: Callable[..., _Value]
) -> _Value:
    """Combine a formula from its leaves up, without recursion: `call(primitive, *operands)`."""
    stack: list[_Value] = []
    for token in reversed(tokens):
        if isinstance(token, Call):
            stack.append(call(token, *[stack.pop() for _ in range(token.arity)]))
        else:
            stack.append(leaf(token))
    (result,) = stack
    return result


def evaluate(tokens: Sequence[Any], rows: Rows) -> Floats:
    """A formula's value in each row, through NumPy."""

    def leaf(token: Any) -> Any:
        return rows.column(token) if isinstance(token, Feature) else token

    with np.errstate(all="ignore"):
        return np.full(len(rows), fold(tokens, leaf, Call.__call__), float)


class Term(NDArrayOperatorsMixin):
    """A formula under construction: NumPy arithmetic on it writes tokens instead of numbers."""

    def __init__(self, tokens: Tokens) -> None:
        self.tokens = tokens

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any) -> "Term":
        name = _UFUNCS[ufunc]
        parts = [own.tokens if isinstance(own, Term) else (float(own),) for own in operands]
        neutral = {"add": (0.0,), "sub": (0.0,), "mul": (1.0,)}.get(name)
        if parts[-1] == neutral or (parts[0] == neutral and name != "sub"):
            return Term(parts[0] if parts[-1] == neutral else parts[1])
        return Term((CALLS[name], *chain.from_iterable(parts)))
