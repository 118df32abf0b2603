"""Keeping a model's feedback from running away."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._core import checks
from .._core.arrays import Floats, Ints
from ..series.features import Feature, Lag
from ..series.rows import Rows
from .mixture import Mixture, mixture_of
from .model import Member, Model, Primitives, Reader, read_model


def clipped(value: Any, low: float, high: float) -> Any:
    """A column or a symbol, kept within bounds. An infinite bound is left out of formulas."""
    value = value if high == np.inf else np.minimum(value, high)
    return value if low == -np.inf else np.maximum(value, low)


def checked_bounds(low: Any, high: Any) -> tuple[float, float]:
    """Two numbers in order, either of which may be infinite."""
    if not float(low) <= float(high):
        raise ValueError(f"bounds must be two numbers in order, not {low!r} and {high!r}")
    return float(low), float(high)


@dataclass(frozen=True)
class Bounded(Model):
    """A model that is trusted only within the range of values that it was fitted on.

    :param model: The model.
    :param low: The least value.
    :param high: The greatest value.
    :param slopes: None keeps the forecasts within the range. That would cap a driver's effect, so
        a model with drivers gives the weights of a stable autoregression instead, by lag. Its
        forecasts are then free, but it reads past values only within the range, and whatever lies
        beyond acts through these weights.

    >>> import deap_tsforecast as tsf
    >>> doubling = tsf.FormulaModel.linear({tsf.Lag(1): 2})
    >>> tsf.Bounded(doubling, 0, 5).simulate([1, 1], 4).tolist()
    [2.0, 4.0, 5.0, 5.0]
    """

    model: Model
    low: float
    high: float
    slopes: Mapping[int, float] | None = None

    kind = "bounded"

    def __post_init__(self) -> None:
        checked_bounds(self.low, self.high)
        for slope in (self.slopes or {}).values():
            checks.number("a slope", slope, -1e300)

    @property
    def inputs(self) -> frozenset[Feature]:
        return self.model.inputs.union(map(Lag, self.slopes or ()))

    @property
    def reach(self) -> int:
        return max([self.model.reach, *(self.slopes or ())])

    @property
    def parameters(self) -> int:
        return self.model.parameters

    @property
    def horizon(self) -> int:
        return self.model.horizon

    @property
    def direct(self) -> bool:
        return False

    def within(self, value: Any) -> Any:
        """A column or a symbol, kept within the range."""
        return clipped(value, self.low, self.high)

    def beyond(self, read: Reader) -> Any:
        """What the past values add to a forecast by lying outside the range."""
        past = [(slope, read(Lag(lag))) for lag, slope in (self.slopes or {}).items()]
        return sum(slope * (value - self.within(value)) for slope, value in past)

    def predict(self, rows: Rows) -> Floats:
        if self.slopes is None:
            return self.within(self.model.predict(rows))
        return self.model.predict(self._inner(rows)) + self.beyond(rows.column)

    def _inner(self, rows: Rows) -> Rows:
        history = replace(rows.history, values=self.within(rows.history.values))
        return Rows(history, rows.origins, rows.steps)

    def mixture(self, rows: Rows) -> Mixture:
        """The predictive distribution of a model of networks, moved as its mean is."""
        free = mixture_of(self.model, rows if self.slopes is None else self._inner(rows))
        return free.moved(self.predict(rows) - free.mean())

    def expression(self, read: Reader) -> Any:
        if self.slopes is None:
            return self.within(self.model.expression(read))
        inside = self.model.expression(
            lambda own: self.within(read(own)) if isinstance(own, Lag) else read(own)
        )
        return inside + self.beyond(read)

    def sensitivities(self, rows: Rows, order: Ints) -> dict[Feature, float]:
        return self.model.sensitivities(rows, order)

    def members(self) -> Iterator[Member]:
        return self.model.members()

    def __str__(self) -> str:
        return str(self.model)

    def to_dict(self) -> dict[str, Any]:
        slopes = None if self.slopes is None else [*map(list, self.slopes.items())]
        bounds = {"low": self.low, "high": self.high, "slopes": slopes}
        return {"kind": self.kind, "model": self.model.to_dict(), **bounds}

    @classmethod
    def from_dict(cls, data: dict[str, Any], primitives: Primitives | None = None) -> "Bounded":
        slopes = None if data["slopes"] is None else dict(data["slopes"])
        return cls(read_model(data["model"], primitives), data["low"], data["high"], slopes)
