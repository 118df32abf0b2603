"""A fitted formula."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from .._core import checks
from .._core.arrays import Floats
from ..models import symbolic
from ..series.features import Feature
from ..series.rows import Rows
from . import printing
from .expression import CALLS, Call, Tokens, evaluate, fold
from .simplify import simplify
from .variation import MAX_SIZE

Primitives = Mapping[str, Callable[..., Any]]


@dataclass(frozen=True)
class FormulaModel:
    """A formula with any fitted weights written in. It needs no primitive set."""

    tokens: Tokens

    @cached_property
    def inputs(self) -> frozenset[Feature]:
        """The features it reads."""
        return frozenset(token for token in self.tokens if isinstance(token, Feature))

    @property
    def size(self) -> int:
        """Its number of nodes."""
        return len(self.tokens)

    @property
    def parameters(self) -> int:
        """Its number of constants."""
        return sum(isinstance(token, float) for token in self.tokens)

    def predict(self, rows: Rows) -> Floats:
        """One forecast a row."""
        return evaluate(self.tokens, rows)

    def simplified(self) -> "FormulaModel":
        """The same formula with constants folded and like terms collected."""
        return FormulaModel(simplify(self.tokens))

    def to_text(self, digits: int | None = None) -> str:
        """Infix text, exact unless `digits` rounds the constants. `%` is protected division."""
        return printing.to_text(self.tokens, digits)

    def to_sympy(self) -> Any:
        """A SymPy expression whose symbols have the features' names."""
        return printing.to_sympy(self.tokens)

    def to_latex(self, digits: int = 4) -> str:
        """LaTeX, with constants to `digits` significant figures."""
        return symbolic.to_latex(self.to_sympy(), self.inputs, digits)

    def __str__(self) -> str:
        return self.to_text(6)

    def to_dict(self) -> dict[str, Any]:
        """Plain data. A user's primitive is stored by name only."""
        return {"kind": "formula", "tokens": [_plain(token) for token in self.tokens]}

    @classmethod
    def from_dict(
        cls, data: dict[str, Any], primitives: Primitives | None = None
    ) -> "FormulaModel":
        """Rebuild from `to_dict`; `primitives` gives the functions of any user's primitives."""
        checks.whole("a formula's size", len(data["tokens"]), 1, 4 * MAX_SIZE)
        tokens = tuple(_token(item, primitives or {}) for item in data["tokens"])
        try:
            fold(tokens, id, lambda *_: 0)
        except (IndexError, ValueError):
            raise ValueError("a formula is incomplete") from None
        return cls(tokens)


def _plain(token: Any) -> Any:
    if isinstance(token, Call):
        return token.built_in or {"primitive": token.name, "arity": token.arity}
    if isinstance(token, Feature):
        return token.to_dict()
    token = token.item() if isinstance(token, np.generic) else token
    if not isinstance(token, int | float):
        raise ValueError(f"the constant {token!r} is not a number, so it has no plain-data form")
    return token


def _token(item: Any, primitives: Primitives) -> Any:
    if isinstance(item, str):
        checks.one_of("a primitive's name", item, CALLS)
        return CALLS[item]
    if isinstance(item, int | float):
        return item
    if "primitive" not in item:
        return Feature.from_dict(item)
    name = item["primitive"]
    if name not in primitives:
        raise ValueError(f"the formula uses a custom primitive: pass primitives={{{name!r}: ...}}")
    return Call(name, checks.whole("arity", item["arity"], 0, 100), primitives[name])
