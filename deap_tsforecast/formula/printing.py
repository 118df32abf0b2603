"""Formulas as infix text and as SymPy. Both say exactly what each protected primitive does."""

from typing import Any

import numpy as np

from ..models.symbolic import exact, symbol
from ..series.features import Feature
from .expression import Call, Tokens, fold

_SUM, _PRODUCT, _POWER, _ATOM = range(4)

# Template, its precedence, and the least precedence that each operand may have unbracketed.
_TEMPLATES = {
    "add": ("{} + {}", _SUM, (_SUM, _SUM)),
    "sub": ("{} - {}", _SUM, (_SUM, _PRODUCT)),
    "mul": ("{}*{}", _PRODUCT, (_PRODUCT, _PRODUCT)),
    "div": ("{} % {}", _SUM, (_ATOM, _ATOM)),
    "aq": ("{}/sqrt(1 + {}^2)", _PRODUCT, (_PRODUCT, _ATOM)),
    "exp": ("exp(min({}, 50))", _ATOM, (_SUM,)),
    "log": ("log(1 + abs({}))", _ATOM, (_SUM,)),
    "sqrt": ("sqrt(abs({}))", _ATOM, (_SUM,)),
    "threshold": ("({2} if {0} > {1} else {3})", _ATOM, (_SUM,) * 4),
    "square": ("{}^2", _POWER, (_ATOM,)),
    "cube": ("{}^3", _POWER, (_ATOM,)),
    "power": ("{}^{}", _POWER, (_ATOM, _ATOM)),
    "divide": ("{}/{}", _PRODUCT, (_PRODUCT, _POWER)),
    "exponential": ("exp({})", _ATOM, (_SUM,)),
    "ln": ("log({})", _ATOM, (_SUM,)),
}


def to_text(tokens: Tokens, digits: int | None = None) -> str:
    """Infix text, with constants to `digits` significant figures or in full."""

    def leaf(token: Any) -> tuple[str, int]:
        if isinstance(token, Feature):
            return token.label, _ATOM
        token = token.item() if isinstance(token, np.generic) else token
        text = f"{token:.{digits}g}" if digits and isinstance(token, float) else repr(token)
        return text, _PRODUCT if text.startswith("-") else _ATOM

    def combine(call: Call, *operands: tuple[str, int]) -> tuple[str, int]:
        if call.built_in not in _TEMPLATES:
            return f"{call.name}({', '.join(text for text, _ in operands)})", _ATOM
        template, precedence, least = _TEMPLATES[call.built_in]
        texts = [
            text if own >= needed else f"({text})"
            for (text, own), needed in zip(operands, least, strict=True)
        ]
        if call.built_in == "power" and texts[1] == "0.5":
            return f"sqrt({operands[0][0]})", _ATOM
        if call.built_in == "mul" and texts[0] == "-1" and not texts[1].startswith("-"):
            return f"-{texts[1]}", _PRODUCT
        return template.format(*texts), precedence

    return fold(tokens, leaf, combine)[0]


def to_sympy(tokens: Tokens) -> Any:
    """A SymPy expression. A user's primitive becomes an undefined function of its name."""
    import sympy

    from .sympy_forms import FORMS

    def leaf(token: Any) -> Any:
        return symbol(token) if isinstance(token, Feature) else exact(token)

    def combine(call: Call, *operands: Any) -> Any:
        if call.function is not None:
            return sympy.Function(call.name)(*operands)
        if all(operand.is_Number for operand in operands):
            with np.errstate(all="ignore"):
                return exact(call(*map(float, operands)))
        return FORMS[call.name](*operands)

    return fold(tokens, leaf, combine)
