"""A seasonal baseline plus the effects of calendars and drivers."""

import math
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ..._core import checks
from ..._core.arrays import Floats, Ints
from ...series.epochs import groups
from ...series.features import DriverLag, Feature, Lag
from ...series.observed import Observed
from ...series.rows import History, Rows, every_time
from ..bounded import clipped
from ..decomposition import response_curve
from ..model import Model, Primitives, Reader
from ..simulation import drivers_read, observed_for
from ..symbolic import symbol, to_latex
from .baseline import SeasonalBaseline
from .smoothed import SmoothedBaseline
from .terms import Effect, part_of, product, spelled, term_from_data, term_to_data

_WINDOW_CELLS = 2_000_000


def logarithm(values: Floats) -> Floats:
    """The logarithm, with values that have none taken as missing."""
    return np.log(np.where(values > 0, values, np.nan))


def observed_ahead(model: Model, y: Any, h: int, exog: Any) -> tuple[Observed, Rows]:
    """A user's data, checked as `simulate` does, and a row for each of the `h` steps after it."""
    observed = observed_for(model, y, h, exog)
    end, last = len(observed.values), observed.length - 1
    return observed, Rows(unfilled(observed, h), np.full(h, last), np.arange(end, end + h) - last)


def unfilled(observed: Observed, ahead: int = 0) -> History:
    """A series' history with its gaps left open, since the baseline reads around them."""
    values = np.append(observed.values, np.full(ahead, np.nan))
    return replace(observed.history(ahead), values=values)


@dataclass(frozen=True, eq=False)
class EffectsModel(Model):
    """`baseline + effects`, for y or its logarithm. `fit_effects` makes one.

    The effects are a weighted sum of terms, each a product of calendar and driver features. The
    baseline forecasts what they leave, directly for each step ahead.

    :param baseline: The forecaster of the series less its effects.
    :param effects: The terms with their weights.
    :param seasons: The steps in each season, by name.
    :param log: Whether the sum is the logarithm of y, so that effects multiply.
    :param ranges: The least, median and greatest value of each driver in training.
    """

    baseline: SeasonalBaseline | SmoothedBaseline
    effects: tuple[Effect, ...]
    seasons: Mapping[str, float]
    log: bool
    ranges: Mapping[str, tuple[float, float, float]]

    kind = "effects"

    @cached_property
    def inputs(self) -> frozenset[Feature]:
        return frozenset({Lag(1), *(factor for own in self.effects for factor in own.term)})

    @property
    def reach(self) -> int:
        return self.baseline.reach + max(own.reach for own in self.inputs)

    @property
    def parameters(self) -> int:
        return self.baseline.parameters + len(self.effects)

    @property
    def direct(self) -> bool:
        return True

    @cached_property
    def _names(self) -> list[str]:
        """The part that each effect counts in."""
        flags = [name for name, own in self.ranges.items() if {*own} <= {0, 1}]
        return [part_of(own.term, self.seasons, flags) for own in self.effects]

    @cached_property
    def _shown(self) -> list[Effect]:
        """The effects that are printed. The others count as part of the baseline."""
        return [own for own in self.effects if not own.is_wave]

    @cached_property
    def _limits(self) -> dict[Feature, tuple[float, float]]:
        """The range of each factor of a driver. Effects that multiply would explode far outside."""
        limits: dict[Feature, tuple[float, float]] = {}
        for own in self.inputs:
            if self.log and isinstance(own, DriverLag):
                low, _, high = self.ranges[own.driver]
                ends = own.of_values(np.array([1.5 * low - high / 2, 1.5 * high - low / 2]))
                limits[own] = float(ends.min()), float(ends.max())
        return {own: ends for own, ends in limits.items() if ends[0] < ends[1]}

    def _limited(self, rows: Rows) -> Rows:
        limits = self._limits
        return rows.with_columns({own: rows.column(own).clip(*limits[own]) for own in limits})

    def _effects(self, history: History) -> dict[str, Floats]:
        """Each part's effect at every time of one series."""
        rows, parts = self._limited(every_time(history)), dict[str, Any]()
        for name, (term, weight, centre, _) in zip(self._names, self.effects, strict=True):
            parts[name] = parts.get(name, 0) + weight * (product(term, rows) - centre)
        return parts

    def _parts(self, rows: Rows, seasons: bool) -> dict[str, Floats]:
        """Parts that add up to the forecast of y or its logarithm."""
        periods = self.baseline.periods
        names = [name for name, own in self.seasons.items() if seasons and own in periods]
        every = ["level", *names, *self._names]
        parts = {name: np.zeros(len(rows)) for name in every}
        for series, at in groups(np.broadcast_to(rows.series, len(rows))):
            origins, steps = rows.origins[at] - rows.history.starts[series], rows.steps[at]
            start, stop = max(0, origins.min() + 1 - self.reach), (origins + steps).max() + 1
            history = _padded(rows.history.alone(series, start, stop), stop - start)
            origins = origins - start
            effects = self._effects(history)
            rest = (logarithm(history.values) if self.log else history.values) - sum(
                effects.values()
            )
            parts["level"][at] = self.baseline.forecast(rest, origins, steps)
            shapes = self.baseline.seasons(rest, origins, steps) if seasons else []
            for name, own in zip(names, shapes, strict=True):
                parts[name][at] += own
                parts["level"][at] -= own
            for name, own in effects.items():
                parts[name][at] += own[origins + steps]
        return parts

    def predict(self, rows: Rows) -> Floats:
        total = np.sum(list(self._parts(rows, False).values()), axis=0)
        return np.exp(total) if self.log else total

    def _printed(self, read: Reader) -> Any:
        """The sum of the printed effects, as numbers or as symbols."""

        def factor(own: Feature) -> Any:
            return clipped(read(own), *self._limits.get(own, (-math.inf, math.inf)))

        return sum(math.prod(map(factor, own.term), start=own.weight) for own in self._shown)

    def expression(self, read: Reader) -> Any:
        total = read(BaselineOf(self)) + self._printed(read)
        return np.exp(total) if self.log else total

    def to_latex(self, digits: int = 4) -> str:
        """Its printed effects as LaTeX, without the limits on its drivers.

        :param digits: The significant figures of each number.
        """
        import sympy

        baseline = BaselineOf(self)
        terms = (math.prod(map(symbol, own.term), start=own.weight) for own in self._shown)
        total = to_latex(sympy.Add(symbol(baseline), *terms), [baseline, *self.inputs], digits)
        return rf"\exp({total})" if self.log else total  # a line can break inside plain brackets

    def paths(
        self, history: History, origins: Ints, steps: int, known_ahead: Collection[str] = ()
    ) -> Floats:
        drivers = [own for own in self.inputs if isinstance(own, DriverLag)]
        if all(own.driver in known_ahead or own.lag >= steps for own in drivers):
            return super().paths(history, origins, steps)
        # Each path gets its own copy of the drivers, which stand still after its origin.
        reach, paths = min(self.reach, Rows(history, origins).longest_past), []
        for some in np.array_split(origins, 1 + len(origins) * (reach + steps) // _WINDOW_CELLS):
            windows = Rows(history, some).windows(reach, steps, known_ahead)
            paths.append(super().paths(windows, windows.starts + reach - 1, steps))
        return np.concatenate(paths)

    def simulate(self, y: Any, h: int, exog: Any = None) -> Floats:
        return self.predict(observed_ahead(self, y, h, exog)[1])

    def parts(self, rows: Rows) -> dict[str, Floats]:
        """Split each row's forecast into named parts, in the series' units.

        Effects that multiply share the distance from the level in proportion to their logarithms
        (the logarithmic mean Divisia index).

        :param rows: The cases.
        :returns: "level", then each season, driver and "holidays". They add up to `predict`.
        """
        from scipy.special import exprel  # slow to import

        parts = self._parts(rows, True)
        if not self.log:
            return parts
        level = np.exp(parts.pop("level"))
        unit = level * exprel(sum(parts.values(), np.zeros(len(rows))))
        return {"level": level} | {name: unit * own for name, own in parts.items()}

    def explain(self, y: Any, h: int, exog: Any = None) -> pd.DataFrame:
        """Split the forecast that `simulate` gives into named `parts`.

        :param y: The series so far.
        :param h: The number of steps.
        :param exog: Drivers, as for `simulate`.
        :returns: A column for each part, by time. Each row adds up to the forecast.
        """
        observed, rows = observed_ahead(self, y, h, exog)
        end = len(observed.values)
        return pd.DataFrame(self.parts(rows), observed.times(end, end + h))

    def response(self, driver: str, y: Any, exog: Any, points: int = 50) -> pd.Series:
        """Trace a driver's response curve: its mean effect when it is held at each value.

        :param driver: The driver's name.
        :param y: A series. The effect is averaged over its times (a partial dependence).
        :param exog: Its drivers.
        :param points: How many values, evenly spread over the driver's range in the series.
        :returns: The change in y from that at the driver's median, by the driver's value.
        """
        observed = Observed.with_future(y, exog)
        checks.one_of("driver", driver, observed.columns)
        history = observed.history()
        return response_curve(self.mean_under(history), history, driver, points)

    def mean_under(self, history: History) -> Callable[[History], float]:
        """A function that gives the mean that a series would have had under other drivers."""
        actual, values = sum(self._effects(history).values()), history.values

        def mean(other: History) -> float:
            change = sum(self._effects(other).values(), 0 * values) - actual
            return float(np.nanmean(values * np.exp(change) if self.log else values + change))

        return mean

    def to_frame(self) -> pd.DataFrame:
        """Every term, with its part, weight and centre, and whether it was evolved."""
        pairs = zip(self._names, self.effects, strict=True)
        rows = [(name, spelled(term), *rest) for name, (term, *rest) in pairs]
        return pd.DataFrame(rows, columns=["part", *Effect._fields])

    def __str__(self) -> str:
        seasons = ", ".join(self.seasons)
        lines = [f"{'log y' if self.log else 'y'}[t] = baseline(level{seasons and ', '}{seasons})"]
        for _, own in sorted(zip(self._names, self.effects, strict=True), key=lambda own: own[0]):
            if not own.is_wave:
                sign = "-" if own.weight < 0 else "+"
                lines.append(f"  {sign} {abs(own.weight):.4g}*{spelled(own.term)}")
        return "\n".join(lines)

    def to_dict(self) -> dict[str, Any]:
        return {
            "kind": self.kind,
            "baseline": self.baseline.to_dict(),
            "effects": [[term_to_data(term), *rest] for term, *rest in self.effects],
            "seasons": [list(own) for own in self.seasons.items()],
            "log": self.log,
            "ranges": {name: list(own) for name, own in self.ranges.items()},
        }

    @classmethod
    def from_dict(
        cls, data: dict[str, Any], primitives: Primitives | None = None
    ) -> "EffectsModel":
        effects = tuple(effect_from_data(*own) for own in data["effects"])
        ranges = {name: numbers_from(own) for name, own in data["ranges"].items()}
        seasons = seasons_from(data["seasons"])
        kind = SeasonalBaseline if "weights" in data["baseline"] else SmoothedBaseline
        baseline = kind.from_dict(data["baseline"])
        model = cls(baseline, effects, seasons, bool(data["log"]), ranges)
        if drivers_read(model.inputs) - {name for name, own in ranges.items() if len(own) == 3}:
            raise ValueError("an effects model lacks the range of a driver")
        if set(baseline.periods) - set(seasons.values()):
            raise ValueError("an effects model lacks the name of a season")
        return model


@dataclass(frozen=True)
class BaselineOf(Feature):
    """The baseline's forecast: all of an `EffectsModel` that its printed effects leave out."""

    model: EffectsModel

    def __post_init__(self) -> None:
        if isinstance(self.model, dict):
            object.__setattr__(self, "model", EffectsModel.from_dict(self.model))

    @property
    def name(self) -> str:
        return "baseline"

    @property
    def reach(self) -> int:
        return self.model.reach

    def compute(self, rows: Rows) -> Floats:
        model = self.model
        return sum(model._parts(rows, False).values()) - model._printed(rows.column)

    def to_dict(self) -> dict[str, Any]:
        return {"kind": type(self).__name__, "model": self.model.to_dict()}


def numbers_from(values: Iterable[Any]) -> Any:
    """Saved numbers, checked to be finite."""
    return tuple(checks.number("an effect's number", own, -math.inf) for own in values)


def seasons_from(pairs: Iterable[Any]) -> dict[str, float]:
    """Saved seasons, by name."""
    return {str(name): checks.number("a season", own, 1) for name, own in pairs}


def effect_from_data(term: Iterable[Any], weight: Any, centre: Any, evolved: Any) -> Effect:
    """A saved effect."""
    weight, centre = numbers_from([weight, centre])
    return Effect(term_from_data(term), weight, centre, bool(evolved))


def _padded(history: History, length: int) -> History:
    """One series, with unknown values up to `length`."""
    blank = np.full(length - len(history.values), np.nan)
    drivers = {name: np.append(own, blank) for name, own in history.drivers.items()}
    return replace(history, values=np.append(history.values, blank), drivers=drivers)
