"""A fitted formula."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import chain
from typing import Any

import numpy as np

from .._core import checks
from .._core.arrays import Floats
from ..models import simulation, symbolic
from ..models.model import Model, Primitives, Reader
from ..models.transform import Transform, Transformed
from ..series.features import MAX_LAG, Feature
from ..series.memory import warm_up, with_errors
from ..series.rows import Rows
from . import printing
from .expression import CALLS, Call, Term, Tokens, evaluate, fold
from .recursion import Series, compiled_runs
from .simplify import simplify, weighted_sum
from .variation import MAX_SIZE


@dataclass(frozen=True)
class FormulaModel(Model):
    """A formula with any fitted weights written in. It needs no primitive set.

    `toolbox.model(individual)` makes one.

    :param tokens: Its primitives, features and constants, in prefix order.
    :param horizon: How many steps after the latest value its forecast is for.

    >>> import deap_tsforecast as tsf
    >>> print(tsf.FormulaModel.linear({tsf.Lag(1): 0.5, tsf.Lag(12): -0.25, None: 3}))
    0.5*y[t-1] - 0.25*y[t-12] + 3
    """

    tokens: Tokens
    horizon: int = 1

    kind = "formula"

    @classmethod
    def linear(cls, weights: Mapping[Feature | None, float]) -> "FormulaModel":
        """A weighted sum.

        :param weights: The weight of each feature; that of None is the intercept.
        """
        return cls(weighted_sum([(own,) if own else () for own in weights], weights.values()))

    @classmethod
    def of(cls, model: Model) -> "FormulaModel":
        """One formula that does everything a model does: its transforms, bounds and weights.

        :param model: Any model that holds no network.
        """
        if warm_up(model.inputs) and not isinstance(model, FormulaModel):
            raise ValueError("past errors are a formula's own, so it cannot be merged into another")
        return cls(model.expression(lambda feature: Term((feature,))).tokens, model.horizon)

    @cached_property
    def inputs(self) -> frozenset[Feature]:
        """The features it reads."""
        return frozenset(token for token in self.tokens if isinstance(token, Feature))

    @property
    def reach(self) -> int:
        """How many of the latest values decide a forecast, through its past errors too."""
        return super().reach + warm_up(self.inputs)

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
        forecast = partial(evaluate, self.tokens)
        return forecast(with_errors(rows, self.inputs, forecast))

    def simplified(self) -> "FormulaModel":
        """The same formula with constants folded and like terms collected."""
        return replace(self, tokens=simplify(self.tokens))

    def expression(self, read: Reader) -> Term:
        parts = (read(own).tokens if isinstance(own, Feature) else (own,) for own in self.tokens)
        return Term(tuple(chain.from_iterable(parts)))

    def recur(self, series: Series) -> Term:
        """Its forecast of a simulated series, for the compiled simulator."""
        return series.formula(self.tokens)

    def untransformed(self, transform: Transform) -> "FormulaModel | None":
        try:
            whole = Transformed(self, transform).expression(lambda feature: Term((feature,)))
            return replace(self, tokens=whole.tokens).simplified()
        except ValueError:  # it reads a feature that has no spelling in the series' units
            return None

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
        tokens = [_plain(token) for token in self.tokens]
        return {"kind": self.kind, "tokens": tokens, "horizon": self.horizon}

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
        return cls(tokens, checks.whole("horizon", data.get("horizon", 1), 1, MAX_LAG))


simulation.SIMULATORS.append(compiled_runs)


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
        float(item)  # JSON integers have no size limit
        return item
    if "primitive" not in item:
        return Feature.from_dict(item)
    name = item["primitive"]
    if name not in primitives:
        raise ValueError(f"the formula uses a custom primitive: pass primitives={{{name!r}: ...}}")
    return Call(name, checks.whole("arity", item["arity"], 0, 100), primitives[name])
