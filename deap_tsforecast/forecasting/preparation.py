"""Making a series fit to search on, and undoing it.

Both directions are formulas, so the code that prepares a series also exports a model whole.
"""

import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from .._core import checks
from .._core.arrays import Floats
from ..formula.expression import CALLS, Tokens, evaluate
from ..formula.model import FormulaModel
from ..models.model import Model
from ..series.features import DriverLag, Feature, Fourier, Lag
from ..series.rows import History, Rows
from ..series.summaries import SeasonalIndex, TimeStep
from .recursion import reach_of

POWERS = ("none", "sqrt", "log")
TRENDS = ("none", "linear", "difference")
_ADD, _SUB, _MUL, _MAX, _MIN = (CALLS[name] for name in ("add", "sub", "mul", "max", "min"))


def _affine(tokens: Tokens, factor: float, shift: float = 0.0) -> Tokens:
    scaled = tokens if factor == 1 else (_MUL, float(factor), *tokens)
    return (_ADD, *scaled, float(shift)) if shift else scaled


@dataclass(frozen=True)
class Preparation:
    """z = (power(y / unit) - season - trend - centre) / scale. The trend may be the last value.

    "log" is log(1 + y / unit), which zeros survive. Each driver has its own (centre, scale).
    """

    power: str = "none"
    trend: str = "none"
    unit: float = 1.0
    season: tuple[float, ...] = ()
    slope: float = 0.0
    centre: float = 0.0
    scale: float = 1.0
    drivers: Mapping[str, tuple[float, float]] | None = None

    def __post_init__(self) -> None:
        checks.one_of("power", self.power, POWERS)
        checks.one_of("trend", self.trend, TRENDS)
        object.__setattr__(self, "season", tuple(self.season))

    @classmethod
    def learn(cls, history: History, power: str, trend: str, period: int) -> "Preparation":
        """Estimate the rest from one series. `period` 1 leaves the season in."""
        unit = float(np.nanmean(history.values)) / 10 if power != "none" else 1.0
        learned = cls(power, unit=unit or 1.0)
        values = learned.apply(history).values
        times = history.clocks[0] + np.arange(len(values))
        if period > 1:
            # From the changes, so that neither trend nor wandering level leaks into the pattern.
            seasons = times[1:] % period
            changes = np.bincount(seasons, np.diff(values), period) / np.bincount(
                seasons, None, period
            )
            pattern = (changes - changes.mean()).cumsum()
            learned = replace(learned, season=tuple((pattern - pattern.mean()).tolist()))
            values = learned.apply(history).values
        slope = np.cov(times, values)[0, 1] / times.var(ddof=1) if trend == "linear" else 0.0
        learned = replace(learned, trend=trend, slope=float(slope))
        centre, scale = _location(learned.apply(history).values)
        drivers = {name: _location(column) for name, column in history.drivers.items()}
        return replace(learned, centre=centre, scale=scale, drivers=drivers)

    def again(self, history: History) -> "Preparation":
        """The same steps, estimated from another history."""
        return self.learn(history, self.power, self.trend, len(self.season) or 1)

    def _baseline(self, lag: int) -> list[Tokens]:
        tag = POWERS.index(self.power)
        season: list[Tokens] = [(SeasonalIndex(self.season, lag, tag),)] if self.season else []
        return [*season, _affine((TimeStep(lag),), self.slope)] if self.slope else season

    def _adjusted(self, lag: int) -> Tokens:
        tokens = _affine((Lag(lag),), 1 / self.unit)
        if self.power != "none":
            tokens = (CALLS[self.power], _MAX, *tokens, 0.0)
        for part in self._baseline(lag):
            tokens = (_SUB, *tokens, *part)
        return tokens

    def forward(self, lag: int) -> Tokens:
        """The formula for z[t-lag]."""
        tokens = self._adjusted(lag)
        if self.trend == "difference":
            tokens = (_SUB, *tokens, *self._adjusted(lag + 1))
        return _affine(tokens, 1 / self.scale, -self.centre / self.scale)

    def backward(self, z: Tokens) -> Tokens:
        """The formula for y[t], given the one for z[t]."""
        tokens = _affine(z, self.scale, self.centre)
        previous = [self._adjusted(1)] if self.trend == "difference" else []
        for part in self._baseline(0) + previous:
            tokens = (_ADD, *tokens, *part)
        if self.power == "sqrt":
            tokens = (_MUL, _MAX, *tokens, 0.0, _MAX, *tokens, 0.0)
        elif self.power == "log":
            tokens = (_SUB, CALLS["exp"], *tokens, 1.0)
        return _affine(tokens, self.unit)

    @cached_property
    def _latest(self) -> Tokens:
        return self.forward(1)

    def apply(self, history: History) -> History:
        """The history in prepared units."""
        values = evaluate(self._latest, Rows(history, np.arange(len(history.values))))
        drivers = {
            name: (history.driver(name) - centre) / scale
            for name, (centre, scale) in (self.drivers or {}).items()
        }
        return replace(history, values=values, drivers=drivers)

    def in_raw_units(self, token: Any) -> Tokens:
        """What a token of a formula on z stands for."""
        if isinstance(token, Lag):
            return self.forward(token.lag)
        if type(token) is DriverLag:
            centre, scale = (self.drivers or {})[token.driver]
            return _affine((token,), 1 / scale, -centre / scale)
        if isinstance(token, Feature) and not isinstance(token, Fourier | TimeStep):
            raise ValueError(f"a formula that reads {token} cannot be written in the series' units")
        return (token,)


def _location(values: Floats) -> tuple[float, float]:
    """A centre and a scale. Values near zero are left there, which keeps products short."""
    mean, deviation = float(np.nanmean(values)), float(np.nanstd(values))
    if deviation <= 1e-12 * abs(mean):
        return 0.0, abs(mean) or 1.0
    return (mean if abs(mean) > 3 * deviation else 0.0), deviation


@dataclass(frozen=True)
class Prepared:
    """A model of a prepared series, as a `Model` of the raw one. Its z is kept within `bounds`."""

    model: Model
    preparation: Preparation
    bounds: tuple[float, float] | None = None

    @property
    def inputs(self) -> frozenset[Feature]:
        """The features it reads."""
        inputs = self.model.inputs
        if self.preparation.trend != "difference":
            return inputs
        return inputs | {Lag(1), *(Lag(own.lag + 1) for own in inputs if isinstance(own, Lag))}

    @property
    def reach(self) -> int:
        """How many of the latest observations decide the forecast."""
        differenced = self.preparation.trend == "difference" and bool(self.model.inputs)
        return reach_of(self.model) + differenced

    def _raw(self, z: Tokens) -> Tokens:
        bounded = z if self.bounds is None else (_MAX, _MIN, *z, self.bounds[1], self.bounds[0])
        return self.preparation.backward(bounded)

    def predict(self, rows: Rows) -> Floats:
        """One forecast a row, one step ahead."""
        z = self.model.predict(Rows(self.preparation.apply(rows.history), rows.origins))
        return evaluate(self._raw((z,)), rows)

    def _substituted(self) -> Tokens:
        if not isinstance(self.model, FormulaModel):
            raise ValueError("a network has no formula; see its to_pgmpy()")
        return tuple(t for token in self.model.tokens for t in self.preparation.in_raw_units(token))

    def flattened(self) -> FormulaModel:
        """One formula that does everything this model does."""
        return FormulaModel(self._raw(self._substituted()))

    def __str__(self) -> str:
        preparation = self.preparation
        plain = preparation.power == "none" and not preparation.season
        readable = all(type(own) in (Lag, DriverLag, Fourier) for own in self.model.inputs)
        if plain and readable and isinstance(self.model, FormulaModel):
            return str(FormulaModel(preparation.backward(self._substituted())).simplified())
        scaled = [
            f"{DriverLag(name, 0).label.removesuffix('[t]')} "
            f"in units of {scale:.6g} from {centre:.6g}"
            for name, (centre, scale) in (preparation.drivers or {}).items()
            if any(getattr(own, "driver", None) == name for own in self.model.inputs)
        ]
        inner = re.sub(r"(?<![\w'\"])y\[t", "z[t", str(self.model))
        where = [f"z[t-1] = {FormulaModel(preparation.forward(1)).simplified()}", *scaled]
        return f"z[t] = {inner}\nwhere {'; '.join(where)}"

    def to_dict(self) -> dict[str, Any]:
        """Plain data."""
        parts = {"preparation": asdict(self.preparation), "bounds": self.bounds}
        return {"kind": "prepared", "model": self.model.to_dict(), **parts}
