"""The places where a formula is undefined: denominators, logarithms and roots."""

from typing import Any

from ..series.rows import Rows
from .expression import CALLS, Call, Tokens, evaluate, fold


def _delicate(call: Call, operands: tuple[Tokens, ...]) -> int | None:
    """Which operand must stay away from zero, if any."""
    if call.built_in == "power":
        exponent = operands[1][0]
        return None if isinstance(exponent, float) and exponent > 0 and exponent % 1 == 0 else 0
    return {"divide": 1, "ln": 0}.get(call.built_in)


def _leaf(token: Any) -> Tokens:
    return (token,)


def has_pole(tokens: Tokens, rows: Rows) -> bool:
    """Whether a denominator changes sign among the rows, so that a pole lies between them."""
    found = []

    def call(own: Call, *operands: Tokens) -> Tokens:
        if (at := _delicate(own, operands)) is not None:
            values = evaluate(operands[at], rows)
            found.append(values.min() < 0 < values.max())
        return sum(operands, (own,))

    fold(tokens, _leaf, call)
    return any(found)


def fenced(tokens: Tokens, rows: Rows, stressed: Rows, digits: int = 17) -> Tokens:
    """A formula that keeps each such operand about as far from zero as it is in `rows`.

    Only an operand that comes much nearer in the `stressed` rows gets its `max` or `min`.
    """

    def call(own: Call, *operands: Tokens) -> Tokens:
        parts = list(operands)
        if (at := _delicate(own, operands)) is not None:
            values = evaluate(parts[at], rows)
            sign = 1 if values.max() > 0 else -1
            least = float((sign * values).min())
            if least >= 0 and (sign * evaluate(parts[at], stressed) < least / 2).any():
                fence = float(f"{0.9 * sign * least:.{digits}g}")
                parts[at] = (CALLS["max" if sign > 0 else "min"], *parts[at], fence)
        return sum(parts, (own,))

    return fold(tokens, _leaf, call)
