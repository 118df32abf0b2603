"""The primitives in SymPy. Importing SymPy is slow, so this module is imported on use.

The two that branch are functions of their own. As `Piecewise` they would repeat their operands,
and nested ones would grow exponentially; `.rewrite(sympy.Piecewise)` gives that form.
"""

from collections.abc import Callable
from typing import Any

import sympy as sp

from . import primitives


class _Branching(sp.Function):
    """`_imp_` is where `lambdify` documents that it looks for a function's implementation."""

    @classmethod
    def eval(cls, *operands: Any) -> Any:
        if all(operand.is_Number for operand in operands):
            return sp.Float(float(cls._imp_(*map(float, operands))), 17)
        return None

    def _eval_derivative(self, symbol: Any) -> Any:
        return self._eval_rewrite_as_Piecewise(*self.args).diff(symbol)


class protected_div(_Branching):
    """`a / b`, or 1 where `b` is zero."""

    _imp_ = staticmethod(primitives.div)

    def _eval_rewrite_as_Piecewise(self, a: Any, b: Any, **hints: Any) -> Any:
        return sp.Piecewise((1, sp.Eq(b, 0)), (a / b, True))

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        fraction = r"\frac{{{}}}{{{}}}".format(*map(printer._print, self.args))
        return rf"\left({fraction}\right)^{{{exp}}}" if exp else fraction


class threshold(_Branching):
    """`above` where `a > b`, else `otherwise`."""

    _imp_ = staticmethod(primitives.threshold)

    def _eval_rewrite_as_Piecewise(self, a: Any, b: Any, *branches: Any, **hints: Any) -> Any:
        return sp.Piecewise((branches[0], a > b), (branches[1], True))

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        a, b, above, otherwise = map(printer._print, self.args)
        cases = rf"{above} & \text{{if }} {a} > {b} \\ {otherwise} & \text{{otherwise}}"
        text = rf"\left(\begin{{cases}} {cases} \end{{cases}}\right)"
        return f"{text}^{{{exp}}}" if exp else text


def _power(base: Any, exponent: Any) -> Any:
    return sp.Pow(base, exponent, evaluate=False)


FORMS: dict[str, Callable[..., Any]] = {
    "add": lambda a, b: a + b,
    "sub": lambda a, b: a - b,
    "mul": lambda a, b: a * b,
    "div": protected_div,
    "aq": lambda a, b: a * _power(1 + _power(b, 2), -sp.S.Half),
    "tanh": lambda a: sp.tanh(a, evaluate=False),
    "exp": lambda a: sp.exp(sp.Min(int(primitives.EXP_CAP), a, evaluate=False), evaluate=False),
    "log": lambda a: sp.log(1 + sp.Abs(a, evaluate=False), evaluate=False),
    "sqrt": lambda a: _power(sp.Abs(a, evaluate=False), sp.S.Half),
    "sin": lambda a: sp.sin(a, evaluate=False),
    "min": lambda a, b: sp.Min(a, b, evaluate=False),
    "max": lambda a, b: sp.Max(a, b, evaluate=False),
    "threshold": threshold,
    "square": lambda a: _power(a, 2),
    "cube": lambda a: _power(a, 3),
    "power": _power,
    "abs": lambda a: sp.Abs(a, evaluate=False),
    "cos": lambda a: sp.cos(a, evaluate=False),
    "divide": lambda a, b: a * _power(b, -1),
    "exponential": lambda a: sp.exp(a, evaluate=False),
    "ln": lambda a: sp.log(a, evaluate=False),
}
