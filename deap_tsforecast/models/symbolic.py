"""SymPy and LaTeX spellings that models share. SymPy is slow to import, so it loads on use."""

import math
import re
from collections.abc import Iterable
from typing import Any

from ..series.features import DriverLag, Feature, Lag

_LATEX_ESCAPES = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}


def symbol(feature: Feature) -> Any:
    """The SymPy symbol of a feature, named by its identifier."""
    import sympy

    return sympy.Symbol(feature.name)


def exact(value: float) -> Any:
    """A SymPy number that prints with every digit of `value`."""
    import sympy

    return sympy.Float(repr(float(value)), 17) if math.isfinite(value) else sympy.sympify(value)


def latex_text(text: str) -> str:
    """Text that LaTeX shows as it is."""
    escaped = re.sub(r"[\\~^&%$#_{}]", lambda m: _LATEX_ESCAPES.get(m[0], "\\" + m[0]), text)
    return rf"\text{{{' '.join(escaped.split())}}}"


def to_latex(expression: Any, features: Iterable[Feature], digits: int = 4) -> str:
    """LaTeX for an expression in `features`, with numbers to `digits` significant figures."""
    import sympy
    from sympy.printing.latex import LatexPrinter

    names = {}
    for feature in features:
        if isinstance(feature, Lag | DriverLag) and type(feature) in (Lag, DriverLag):
            base = "y" if isinstance(feature, Lag) else latex_text(feature.driver)
            names[symbol(feature)] = f"{base}_{{t{-feature.lag or ''}}}"
        else:
            names[symbol(feature)] = latex_text(feature.label)

    class Printer(LatexPrinter):
        def _print_Float(self, number: Any) -> str:
            return super()._print_Float(sympy.Float(number, digits))

    return Printer({"symbol_names": names}).doprint(expression)
