"""SymPy and LaTeX spellings that models share. SymPy is slow to import, so it loads on use."""

import re
from collections.abc import Iterable
from typing import Any

from .features import DriverLag, Feature, Lag

_LATEX_ESCAPES = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}


def symbol(feature: Feature) -> Any:
    """The SymPy symbol of a feature, named by its identifier."""
    import sympy

    return sympy.Symbol(feature.name)


def exact(value: float) -> Any:
    """A SymPy number that prints with every digit of `value`."""
    import sympy

    return sympy.Float(repr(float(value)), 17)


def _latex_text(text: str) -> str:
    escaped = re.sub(r"[\\~^&%$#_{}]", lambda m: _LATEX_ESCAPES.get(m[0], "\\" + m[0]), text)
    return rf"\text{{{' '.join(escaped.split())}}}"


def to_latex(expression: Any, features: Iterable[Feature], digits: int = 4) -> str:
    """LaTeX for an expression in `features`, with numbers to `digits` significant figures."""
    import sympy

    names = {}
    for feature in features:
        if isinstance(feature, Lag | DriverLag):
            base = "y" if isinstance(feature, Lag) else _latex_text(feature.driver)
            names[symbol(feature)] = f"{base}_{{t{-feature.lag or ''}}}"
        else:
            names[symbol(feature)] = _latex_text(feature.label)
    with sympy.evaluate(False):
        rounded = expression.xreplace(
            {number: sympy.Float(number, digits) for number in expression.atoms(sympy.Float)}
        )
    return sympy.latex(rounded, symbol_names=names)
