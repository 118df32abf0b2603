"""Making a series steady and of unit size, and undoing that."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from itertools import count
from typing import Any

import numpy as np
import pandas as pd

from .._core import checks
from .._core.arrays import Floats, Ints
from ..series.features import DriverLag, Feature, Lag
from ..series.memory import PastError
from ..series.observed import Observed
from ..series.rows import History, Rows
from ..series.stationarity import has_season, trend_of
from ..series.summaries import SeasonalIndex, TimeStep
from .bounded import Bounded
from .mixture import Mixture, mixture_of
from .model import Member, Model, Primitives, Reader, listed, read_model
from .simulation import drivers_read

POWERS = ("none", "sqrt", "log")
TRENDS = ("none", "linear", "difference")
_TESTED_VALUES = 20_000


@dataclass(frozen=True)
class Transform:
    """The steps from a series y to a steady series z, which is easier to search on.

    z = (power(y / unit) - season - trend - centre) / scale. `Transform.fit` estimates them all.

    :param power: "none", "sqrt", or "log" for log(1 + y / unit), which zeros survive.
    :param trend: "none"; "linear" for `slope` a step; or "difference" for the previous value.
    :param unit: What y is divided by before the power.
    :param season: An amount for each step of a cycle, or none.
    :param slope: The linear trend's rise in a step.
    :param centre: What is then subtracted.
    :param scale: What is then divided by.
    :param drivers: The centre and scale of each driver that is rescaled.
    :param origin: The calendar step from which the season and the slope are counted.

    >>> import deap_tsforecast as tsf
    >>> transform = tsf.Transform.fit(tsf.datasets.airline(), power="log")
    >>> transform.trend, len(transform.season)
    ('difference', 12)
    """

    power: str = "none"
    trend: str = "none"
    unit: float = 1.0
    season: tuple[float, ...] = ()
    slope: float = 0.0
    centre: float = 0.0
    scale: float = 1.0
    drivers: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    origin: int | None = None

    def __post_init__(self) -> None:
        checks.one_of("power", self.power, POWERS)
        checks.one_of("trend", self.trend, TRENDS)
        object.__setattr__(self, "season", tuple(self.season))
        centres, scales = zip((self.centre, self.scale), *self.drivers.values(), strict=True)
        for number in (self.slope, *self.season, *centres):
            checks.number("a transform's shift", number, -1e300, 1e300)
        for number in (self.unit, *scales):
            checks.number("a transform's scale", number, 1e-300, 1e300)
        TimeStep(0, self.origin)  # checks the origin

    @classmethod
    def fit(
        cls, y: Any, power: str = "none", trend: str = "auto", season_length: int | None = None
    ) -> "Transform":
        """Estimate a transform. Give it the training period only.

        :param y: An array, a list or a Series.
        :param power: "none", "sqrt" or "log". The last two steady swings that grow with the level.
        :param trend: "none", "linear" or "difference"; "auto" chooses by a Dickey-Fuller test.
        :param season_length: The steps in a cycle; by default it comes from the index. A season
            is removed only if a test finds one.
        """
        observed = Observed.of(y, season_length=season_length)
        checks.one_of("trend", trend, ("auto", *TRENDS))
        if power != "none" and np.nanmin(observed.values) < 0:
            raise ValueError(f"power={power!r} needs a series with no negative value")
        return cls.tested(observed.history(), power, observed.period, trend)

    @classmethod
    def tested(cls, history: History, power: str, period: int, trend: str = "auto") -> "Transform":
        """`fit` on one series' history."""

        def adjusted(cycle: int) -> Floats:
            learned = cls.learn(history, power, "none", cycle)
            return learned.apply_to(history).values[-_TESTED_VALUES:]

        period = period if has_season(adjusted(1), period) else 1
        trend = trend_of(adjusted(period)) if trend == "auto" else trend
        return cls.learn(history, power, trend, period)

    @classmethod
    def learn(cls, history: History, power: str, trend: str, period: int) -> "Transform":
        """Estimate the numbers of given steps. `period` 1 leaves the season in."""
        unit = float(np.nanmean(history.values)) / 10 if power != "none" else 1.0
        learned = cls(power, unit=unit or 1.0, origin=history.origin)
        values = learned.apply_to(history).values
        times = history.clocks[0] + np.arange(len(values))
        if period > 1:
            # From the changes, so that neither trend nor wandering level leaks into the pattern.
            seasons = times[1:] % period
            sums = np.bincount(seasons, np.diff(values), period)
            changes = sums / np.bincount(seasons, None, period)
            pattern = (changes - changes.mean()).cumsum()
            learned = replace(learned, season=tuple((pattern - pattern.mean()).tolist()))
            values = learned.apply_to(history).values
        slope = np.cov(times, values)[0, 1] / times.var(ddof=1) if trend == "linear" else 0.0
        learned = replace(learned, trend=trend, slope=float(slope))
        centre, scale = _location(learned.apply_to(history).values)
        drivers = {name: _location(column) for name, column in history.drivers.items()}
        return replace(learned, centre=centre, scale=scale, drivers=drivers)

    @property
    def period(self) -> int:
        """The steps in the cycle that it removes; 1 for none."""
        return len(self.season) or 1

    @property
    def parameters(self) -> int:
        """How many numbers were fitted for the season and the trend."""
        return self.period - 1 + bool(self.slope)

    def apply(self, y: Any) -> pd.Series:
        """Transform a series.

        :param y: The series that it was fitted to, or any other stretch of it.
        :returns: z by time, with NaN where y is missing.
        """
        observed = Observed.of(y)
        history = replace(observed.history(), values=observed.values)
        return pd.Series(self.apply_to(history).values, observed.series().index, name="z")

    def apply_to(self, history: History) -> History:
        """`apply` for a history, whose drivers are rescaled too."""
        rows = Rows(history, np.arange(len(history.values)))
        drivers = {name: self._driver(name, own) for name, own in history.drivers.items()}
        with np.errstate(all="ignore"):
            return replace(history, values=self._z(rows.column, 1), drivers=drivers)

    def log_stretch(self, values: Floats) -> float:
        """The mean logarithm of dz/dy at `values`, which makes likelihoods comparable."""
        sizes = np.abs(values) / self.unit
        slopes = {"none": np.ones(1), "sqrt": 0.5 / np.sqrt(sizes + 0.5), "log": 1 / (1 + sizes)}
        return float(np.log(slopes[self.power]).mean() - math.log(self.unit * self.scale))

    # `read` gives a feature's column or its symbol, so these both compute and write formulas.

    def _baseline(self, read: Reader, lag: int) -> Any:
        pattern = SeasonalIndex(self.season, lag, origin=self.origin) if self.season else None
        trend = self.slope * read(TimeStep(lag, self.origin)) if self.slope else 0.0
        return trend if pattern is None else read(pattern) + trend

    def _adjusted(self, read: Reader, lag: int) -> Any:
        value = read(Lag(lag)) * (1 / self.unit)
        if self.power != "none":
            value = (np.sqrt if self.power == "sqrt" else np.log1p)(np.maximum(value, 0.0))
        return value - self._baseline(read, lag)

    def _z(self, read: Reader, lag: int) -> Any:
        previous = self._adjusted(read, lag + 1) if self.trend == "difference" else 0.0
        return (self._adjusted(read, lag) - previous - self.centre) * (1 / self.scale)

    def _driver(self, name: str, value: Any) -> Any:
        centre, scale = self.drivers.get(name, (0.0, 1.0))
        return (value - centre) * (1 / scale)

    def forward(self, read: Reader, feature: Feature) -> Any:
        """A feature of z, in terms of the features of y."""
        if isinstance(feature, Lag):
            return self._z(read, feature.lag)
        if isinstance(feature, PastError) and self.power == "none":
            return read(feature) * (1 / (self.unit * self.scale))
        if type(feature) is DriverLag:
            return self._driver(feature.driver, read(feature))
        if isinstance(feature, DriverLag) or not feature.exogenous:
            raise ValueError(
                f"a formula that reads {feature} cannot be written in the series' units"
            )
        return read(feature)

    def backward(self, read: Reader, z: Any) -> Any:
        """The forecast of y, given that of z and the features of y."""
        previous = self._adjusted(read, 1) if self.trend == "difference" else 0.0
        value = z * self.scale + self.centre + self._baseline(read, 0) + previous
        if self.power == "sqrt":
            value = np.maximum(value, 0.0) * np.maximum(value, 0.0)
        elif self.power == "log":
            value = np.exp(value) - 1.0
        return value * self.unit

    def definition(self, symbol: str = "z") -> str:
        """The transformed series, called `symbol`, as text for people."""
        bent = {"none": "{}", "sqrt": "sqrt({})", "log": "log(1 + {})"}[self.power]
        text = bent.format("y[t]" if self.unit == 1 else f"y[t]/{self.unit:.6g}")
        text += " - pattern[t]" * bool(self.season) + _less(self.slope, "*t")
        if self.trend == "difference":
            text = f"the one-step change of ({text})"
        return f"{symbol}[t] = ({text}{_less(self.centre)})/{self.scale:.6g}"


def _less(amount: float, of: str = "") -> str:
    return f" {'-' if amount > 0 else '+'} {abs(amount):.6g}{of}" if amount else ""


def _location(values: Floats) -> tuple[float, float]:
    """A centre and a scale. Values near zero are left there, which keeps products short."""
    mean, deviation = float(np.nanmean(values)), float(np.nanstd(values))
    if deviation <= 1e-12 * abs(mean):
        return 0.0, abs(mean) or 1.0
    return (mean if abs(mean) > 3 * deviation else 0.0), deviation


@dataclass(frozen=True)
class Transformed(Model):
    """A model of a transformed series, as a model of the raw one.

    :param model: A model that was fitted to `transform.apply(y)`.
    :param transform: The transform, which is applied to its inputs and undone on its forecasts.
    """

    model: Model
    transform: Transform

    kind = "prepared"

    def __post_init__(self) -> None:
        if self._differenced and self.model.horizon > 1:
            raise ValueError("differences can be undone only for a model of one step ahead")

    @property
    def _differenced(self) -> bool:
        return self.transform.trend == "difference"

    @property
    def inputs(self) -> frozenset[Feature]:
        inputs = self.model.inputs
        earlier = {Lag(1), *(Lag(own.lag + 1) for own in inputs if isinstance(own, Lag))}
        return inputs | earlier if self._differenced else inputs

    @property
    def reach(self) -> int:
        return self.model.reach + (self._differenced and bool(self.model.inputs))

    @property
    def parameters(self) -> int:
        return self.model.parameters + self.transform.parameters

    @property
    def horizon(self) -> int:
        return self.model.horizon

    @property
    def direct(self) -> bool:
        return self.model.direct and not self._differenced

    def _inner(self, rows: Rows) -> Rows:
        return Rows(self.transform.apply_to(rows.history), rows.origins, rows.steps)

    def predict(self, rows: Rows) -> Floats:
        with np.errstate(all="ignore"):
            return self.transform.backward(rows.column, self.model.predict(self._inner(rows)))

    def mixture(self, rows: Rows) -> Mixture:
        """The predictive distribution of a model of networks. Through a power it is approximate."""
        with np.errstate(all="ignore"):
            undo = partial(self.transform.backward, rows.column)
            inner = mixture_of(self.model, self._inner(rows))
            return inner.mapped(undo, linear=self.transform.power == "none")

    def expression(self, read: Reader) -> Any:
        z = self.model.expression(lambda feature: self.transform.forward(read, feature))
        return self.transform.backward(read, z)

    def sensitivities(self, rows: Rows, order: Ints) -> dict[Feature, float]:
        return self.model.sensitivities(self._inner(rows), order)

    def members(self) -> Iterator[Member]:
        transform = self.transform
        # With a power or a season, a formula is far shorter in z than in the series' units.
        plain = transform.power == "none" and not transform.season
        for member in self.model.members():
            if plain and not member.where and (raw := member.model.untransformed(transform)):
                yield member._replace(model=raw)
                continue
            drivers = drivers_read(member.model.inputs)
            taken = {member.symbol, *drivers}
            symbol = next(own for own in ("z" + "_" * n for n in count()) if own not in taken)
            outer = member._replace(symbol=symbol)
            where = [outer.spelled(member.where), transform.definition(symbol)]
            where += [
                f"{DriverLag(name, 0).label[:-3]} is in units of {scale:.6g} from {centre:.6g}"
                for name, (centre, scale) in transform.drivers.items()
                if name in drivers
            ]
            yield (member if member.where else outer)._replace(where="; ".join(filter(None, where)))

    def __str__(self) -> str:
        first, *others = self.members()
        return listed([first, *others]) if others else str(first)

    def to_dict(self) -> dict[str, Any]:
        transform = asdict(self.transform)
        return {"kind": self.kind, "model": self.model.to_dict(), "preparation": transform}

    @classmethod
    def from_dict(cls, data: dict[str, Any], primitives: Primitives | None = None) -> "Transformed":
        model = read_model(data["model"], primitives)
        if data.get("bounds") is not None:  # format version 1 kept them here
            model = Bounded(model, *data["bounds"])
        return cls(model, Transform(**data["preparation"]))
