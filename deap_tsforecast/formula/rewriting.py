"""Rewriting a formula as a person would write it, with the same values on a table.

Like terms are collected, products become powers, and scales move out into coefficients. A guard,
or an `abs`, that never acts on the table is left out.
"""

import math
from collections.abc import Iterable
from functools import reduce

import numpy as np

from ..series.features import Feature
from ..series.rows import Rows
from .expression import CALLS, Call, Tokens, evaluate, fold
from .primitives import EXP_CAP

# Factors with their exponents, and a sum of such products with their coefficients.
_Product = tuple[tuple[Tokens, float], ...]
_Sum = dict[_Product, float]

_MOST_EXPANDED = 16


def _place(tokens: Tokens) -> tuple[object, ...]:
    """Where a part goes among others: the latest lags first, and then the shortest."""
    inputs = [(own.label[0] != "y", own.reach) for own in tokens if isinstance(own, Feature)]
    return min(inputs, default=(True, math.inf)), len(tokens), str(tokens)


def _atom(tokens: Tokens) -> _Sum:
    return {((tokens, 1.0),): 1.0}


def _number(total: _Sum) -> float | None:
    return None if any(total) else total.get((), 0.0)


def _added(*parts: tuple[float, _Sum]) -> _Sum:
    total: _Sum = {}
    for factor, part in parts:
        for product, weight in part.items():
            total[product] = total.get(product, 0.0) + factor * weight
    return {product: weight for product, weight in total.items() if weight}


def _multiplied(factors: Iterable[Tokens]) -> Tokens:
    return reduce(lambda left, right: (CALLS["mul"], *left, *right), factors)


def _raised(base: Tokens, exponent: float) -> Tokens:
    if exponent in (2, 3):
        return (CALLS["square" if exponent == 2 else "cube"], *base)
    return base if exponent == 1 else (CALLS["power"], *base, exponent)


def _term(product: _Product, weight: float) -> Tokens:
    above = [_raised(base, exponent) for base, exponent in product if exponent > 0]
    below = [_raised(base, -exponent) for base, exponent in product if exponent < 0]
    for at, (base, exponent) in reversed([*enumerate(product)]):
        if base[:2] == (CALLS["aq"], 1.0) and exponent == 1:
            return (CALLS["aq"], *_term(product[:at] + product[at + 1 :], weight), *base[2:])
    tokens = _multiplied(above if above and weight == 1 else [(weight,), *above])
    return (CALLS["divide"], *tokens, *_multiplied(below)) if below else tokens


def _ordered(total: _Sum) -> list[tuple[_Product, float]]:
    return sorted(total.items(), key=lambda item: _place(_term(item[0], 1.0)))


def _tokens(total: _Sum, constant_first: bool = False) -> Tokens:
    terms = _ordered(total)
    if terms and (constant_first or terms[0][1] < 0):
        # A sum reads best from a positive term.
        positive = (at for at, (_, weight) in enumerate(terms) if weight > 0)
        terms.insert(0, terms.pop(-1 if total.get((), 0) > 0 else next(positive, 0)))
    tokens: Tokens = ()
    for product, weight in terms:
        sign = CALLS["sub" if weight < 0 else "add"]
        tokens = (sign, *tokens, *_term(product, abs(weight))) if tokens else _term(product, weight)
    return tokens or (0.0,)


def _sign(total: _Sum) -> float:
    return math.copysign(1, _ordered(total)[0][1])


def _divided(total: _Sum, scale: float) -> _Sum:
    return {product: weight / scale for product, weight in total.items()}


class _Rewriter:
    def __init__(self, rows: Rows, expand: bool) -> None:
        self.rows, self.expand = rows, expand

    def total(self, tokens: Tokens) -> _Sum:
        return fold(tokens, self._leaf, self._call)

    def _leaf(self, token: object) -> _Sum:
        return _atom((token,)) if isinstance(token, Feature) else _added((token, {(): 1.0}))  # type: ignore[arg-type]

    def _product(self, factors: Iterable[tuple[Tokens, float]]) -> _Product:
        exponents: dict[Tokens, float] = {}
        growth: _Sum = {}
        for base, exponent in factors:
            if base[0] == CALLS["exponential"]:
                growth = _added((1, growth), (exponent, self.total(base[1:])))
            else:
                base = base[1:] if base[0] == CALLS["abs"] and exponent % 2 == 0 else base
                exponents[base] = exponents.get(base, 0.0) + exponent
        if growth:
            exponents[(CALLS["exponential"], *_tokens(growth))] = 1.0
        kept = [(base, exponent) for base, exponent in exponents.items() if exponent]
        return tuple(sorted(kept, key=lambda own: (len(own[0]) > 1, _place(own[0]))))

    def _times(self, left: _Sum, right: _Sum) -> _Sum:
        spread = self.expand and len(left) * len(right) <= _MOST_EXPANDED
        if not spread and _number(left) is None and _number(right) is None:
            left, right = self._bracketed(left, True), self._bracketed(right, True)
        return _added(
            *(
                (u * v, {self._product(a + b): 1.0})
                for a, u in left.items()
                for b, v in right.items()
            )
        )

    def _bracketed(self, total: _Sum, from_one: bool = False, signed: bool = True) -> _Sum:
        """A sum as a coefficient times `(x + d)`, or times `(1 + c*x)`."""
        if len(total) < 2:
            return total
        from_one = from_one and () in total
        scale = total[()] if from_one else _ordered(total)[0][1]
        scale = scale if signed else abs(scale)
        return _added((scale, _atom(_tokens(_divided(total, scale), from_one))))

    def _size(self, total: _Sum) -> _Sum:
        values = evaluate(_tokens(total), self.rows)
        if values.min() >= 0 or values.max() <= 0:
            return _added((1 if values.min() >= 0 else -1, total))
        ((product, weight),) = self._bracketed(total).items()
        return _added((abs(weight), _atom((CALLS["abs"], *_term(product, 1.0)))))

    def _power(self, total: _Sum, exponent: float) -> _Sum:
        whole = exponent % 1 == 0
        if exponent == 1:
            return total
        if self.expand and exponent in (2, 3):
            return reduce(self._times, [total] * int(exponent))
        from_one = exponent not in (2, 3)
        ((product, weight),) = self._bracketed(total or {(): 0.0}, from_one, whole).items()
        if not whole:
            # A root of a product is the product of the roots of its factors' sizes.
            negative = {base for base, _ in product if evaluate(base, self.rows).min() < 0}
            product = tuple(((CALLS["abs"], *b) if b in negative else b, e) for b, e in product)
        scale = float(np.float_power(weight if whole else abs(weight), exponent))
        return {self._product((base, own * exponent) for base, own in product): scale}

    def _wave(self, name: str, angle: _Sum) -> _Sum:
        """A sine or cosine with a positive rate and the least phase."""
        flip = _sign(angle)
        angle = _added((flip, angle))
        turns = round(angle.get((), 0.0) / (math.pi / 2))
        angle = _added((1, angle), (-turns * math.pi / 2, {(): 1.0}))
        turns += name == "cos"
        sign = (flip if name == "sin" else 1) * (-1 if turns % 4 > 1 else 1)
        return _added((sign, _atom((CALLS["cos" if turns % 2 else "sin"], *_tokens(angle)))))

    def _logarithm(self, total: _Sum) -> _Sum:
        ((product, weight),) = self._bracketed(total, True, False).items()
        inside = _term(product, math.copysign(1, weight))
        exponent = 1.0
        if len(product) == 1 and product[0][1] != 1:
            ((base, exponent),) = product
            inside = _tokens(self._size(_atom(base)))
        return _added((exponent, _atom((CALLS["ln"], *inside))), (math.log(abs(weight)), {(): 1.0}))

    def _call(self, call: Call, *operands: _Sum) -> _Sum:
        name, numbers = call.built_in, [*map(_number, operands)]
        if name and None not in numbers:
            return self._leaf(float(call(*numbers)))
        a, b = (*operands, {}, {})[:2]
        match name:
            case "add" | "sub":
                return _added((1, a), (1 if name == "add" else -1, b))
            case "mul":
                return self._times(a, b)
            case "divide" | "div" if evaluate(_tokens(b), self.rows).all():
                return self._times(a, self._power(b, -1.0))
            case "square" | "cube":
                return self._power(a, 2.0 if name == "square" else 3.0)
            case "power" if numbers[1] is not None:
                return self._power(a, numbers[1])
            case "abs":
                return self._size(a)
            case "sqrt":
                return self._power(self._size(a), 0.5)
            case "exponential" | "exp" if name != "exp" or self._most(a) <= EXP_CAP:
                rest = {product: weight for product, weight in a.items() if product}
                if abs(shift := a.get((), 0.0)) > 20:  # it would make an unreadable coefficient
                    rest, shift = a, 0.0
                return _added((math.exp(shift), _atom((CALLS["exponential"], *_tokens(rest)))))
            case "ln":
                return self._logarithm(a)
            case "log":
                return self._logarithm(_added((1, self._size(a)), (1, {(): 1.0})))
            case "sin" | "cos":
                return self._wave(name, a)
            case "tanh":
                flip = _sign(a)
                return _added((flip, _atom((call, *_tokens(_added((flip, a)))))))
            case "aq" if numbers[1] is None:
                return self._times(a, _atom((call, 1.0, *_tokens(_added((_sign(b), b))))))
            case "aq":
                return _added((float(call(1.0, numbers[1])), a))
            case "min" | "max":
                return self._extreme(call, a, b)
        return _atom((call, *(token for operand in operands for token in _tokens(operand))))

    def _most(self, total: _Sum) -> float:
        return float(evaluate(_tokens(total), self.rows).max())

    def _extreme(self, call: Call, a: _Sum, b: _Sum) -> _Sum:
        sign = 1 if call.name == "max" else -1
        lead = _added((sign, a), (-sign, b))
        if self._most(lead) <= 0 or self._most(_added((-1, lead))) <= 0:
            return b if self._most(lead) <= 0 else a
        if self.expand:
            return _added((0.5, a), (0.5, b), (sign / 2, self._size(lead)))
        a, b = (b, a) if _number(a) is not None else (a, b)
        scale = abs(_ordered(a)[0][1])
        inside = (*_tokens(_divided(a, scale)), *_tokens(_divided(b, scale)))
        return _added((scale, _atom((call, *inside))))


def rewritten(tokens: Tokens, rows: Rows, expand: bool = False) -> Tokens:
    """A formula in its usual form, with brackets multiplied out if `expand`.

    One whose values the algebra would change, as by overflow or cancellation, is left as it is.
    """
    with np.errstate(all="ignore"):
        try:
            new = _tokens(_Rewriter(rows, expand).total(tokens))
        except (ArithmeticError, ValueError):
            return tokens
        before, after = evaluate(tokens, rows), evaluate(new, rows)
        return new if np.allclose(after, before, 1e-12, 1e-9 * np.ptp(before)) else tokens
