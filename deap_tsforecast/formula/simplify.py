"""Algebraic simplification: constants are folded and like terms collected."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from .expression import CALLS, Call, Tokens, fold

# A sum of terms with their coefficients. The empty term is the number 1.
_Sum = dict[Tokens, float]


def _leaf(token: Any) -> _Sum:
    return {(): token} if isinstance(token, float) else {(token,): 1.0}


def _number(total: _Sum) -> float | None:
    return None if any(total) else total.get((), 0.0)


def _scaled(total: _Sum, factor: float) -> _Sum:
    return {term: weight * factor for term, weight in total.items() if weight * factor}


def _factored(total: _Sum) -> tuple[float, Tokens]:
    if len(total) == 1:
        ((term, weight),) = total.items()
        return weight, term
    return 1.0, _tokens(total)


def _tokens(total: _Sum) -> Tokens:
    tokens: Tokens = ()
    for term, weight in sorted(total.items(), key=lambda item: (not item[0], len(item[0]))):
        size = abs(weight) if tokens else weight
        part = (size,) if not term else term if size == 1 else (CALLS["mul"], size, *term)
        if term[:2] == (CALLS["aq"], 1.0):
            part = (CALLS["aq"], size, *term[2:])
        tokens = (CALLS["sub" if weight < 0 else "add"], *tokens, *part) if tokens else part
    return tokens or (0.0,)


def _combine(call: Call, *operands: _Sum) -> _Sum:
    name, numbers = call.built_in, [_number(operand) for operand in operands]
    if name and None not in numbers:
        with np.errstate(all="ignore"):
            value = float(call(*numbers))
        if math.isfinite(value):
            return {(): value}
    elif name in ("add", "sub"):
        total = dict(operands[0])
        for term, weight in operands[1].items():
            total[term] = total.get(term, 0.0) + (weight if name == "add" else -weight)
        return _scaled(total, 1.0)
    elif name == "mul" and numbers[0] is not None:
        return _scaled(operands[1], numbers[0])
    elif name in ("mul", "aq", "div") and numbers[1] is not None:
        if name == "div" and numbers[1] == 0:
            return {(): 1.0}
        return _scaled(operands[0], float(call(1.0, numbers[1])))
    elif name == "mul":
        (left, a), (right, b) = _factored(operands[0]), _factored(operands[1])
        first, second = sorted((a, b), key=lambda term: (len(term), str(term)))
        return {(call, *first, *second): left * right}
    elif name == "aq":
        weight, term = _factored(operands[0])
        return {(call, *(term or (1.0,)), *_tokens(operands[1])): weight}
    elif name in ("min", "max", "div") and operands[0] == operands[1]:
        return {(): 1.0} if name == "div" else operands[0]
    elif name == "threshold" and numbers[0] is not None and numbers[1] is not None:
        return operands[2 if numbers[0] > numbers[1] else 3]
    elif name == "threshold" and (operands[0] == operands[1] or operands[2] == operands[3]):
        return operands[3]
    return {(call, *(token for operand in operands for token in _tokens(operand))): 1.0}


def simplify(tokens: Tokens) -> Tokens:
    """A formula with the same value, to rounding, wherever every part of it is finite."""
    return _tokens(fold(tokens, _leaf, _combine))


def terms_of(tokens: Tokens) -> list[Tokens]:
    """The terms of a formula's simplified sum, without their weights or its constant."""
    return [term for term in fold(tokens, _leaf, _combine) if term]


def weighted_sum(terms: Iterable[Tokens], weights: Iterable[float]) -> Tokens:
    """The sum of distinct terms times their weights. The empty term is the number 1."""
    return _tokens(_scaled(dict(zip(terms, map(float, weights), strict=True)), 1.0))
