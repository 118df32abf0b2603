"""A seasonal baseline plus the effects of calendars and drivers."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import exprel

from .._core import checks
from .._core.arrays import Floats, Ints
from ..series.dates import DayOfMonth, DayOfYear, Holiday, TimeOfDay, Weekday
from ..series.epochs import groups
from ..series.features import DriverLag, Feature, Fourier, Lag
from ..series.observed import Observed
from ..series.rows import History, Rows, every_time
from .model import Model, Primitives
from .seasonal import SeasonalBaseline
from .simulation import drivers_read, observed_for

Term = tuple[Feature, ...]
_DATE_PARTS: dict[type, str] = {
    DayOfYear: "year",
    DayOfMonth: "month",
    Weekday: "week",
    TimeOfDay: "day",
}
_WINDOW_CELLS = 2_000_000


class Effect(NamedTuple):
    """`weight * (the product of the term's factors - centre)`."""

    term: Term
    weight: float
    centre: float = 0.0
    evolved: bool = True


def product(term: Term, rows: Rows) -> Floats:
    """The value of a term in each row."""
    return math.prod((rows.column(factor) for factor in term), start=np.ones(len(rows)))


def spelled(term: Term) -> str:
    """A term as it is printed."""
    return "*".join(map(str, term))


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

    baseline: SeasonalBaseline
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
        return self.baseline.summaries.reach + max(own.reach for own in self.inputs)

    @property
    def parameters(self) -> int:
        return self.baseline.weights.size + len(self.effects)

    @property
    def direct(self) -> bool:
        return True

    def _part(self, term: Term) -> str:
        """The name of the part that a term counts in: that of its most telling factor."""
        names = {length: name for name, length in self.seasons.items()}

        def ranked(factor: Feature) -> tuple[float, str]:
            if isinstance(factor, DriverLag):
                flag = self.ranges[factor.driver][::2] == (0, 1)
                name = factor.driver.partition("=")[0] if flag else factor.driver
                taken = {"level", "holidays", *self.seasons, *_DATE_PARTS.values()}
                return 2 * flag, f"{name} (driver)" if name in taken else name
            if isinstance(factor, Holiday):
                return 1, "holidays"
            if isinstance(factor, Fourier):
                return 4 + 1 / factor.period, names.get(factor.period, f"season {factor.period:g}")
            if type(factor) in _DATE_PARTS:
                return 3 + list(_DATE_PARTS).index(type(factor)) / 4, _DATE_PARTS[type(factor)]
            return 0, factor.label

        return min(map(ranked, term))[1]

    def _effects(self, history: History) -> dict[str, Floats]:
        """Each part's effect at every time of one series."""
        drivers = {name: history.driver(name) for name in self.ranges}
        if self.log:  # an effect that multiplies would explode far outside what was seen
            for name, (low, _, high) in self.ranges.items():
                drivers[name] = np.clip(drivers[name], 1.5 * low - high / 2, 1.5 * high - low / 2)
        rows, parts = every_time(replace(history, drivers=drivers)), {}  # type: ignore[var-annotated]
        for term, weight, centre, _ in self.effects:
            name = self._part(term)
            parts[name] = parts.get(name, 0) + weight * (product(term, rows) - centre)
        return parts

    def _parts(self, rows: Rows, seasons: bool) -> dict[str, Floats]:
        """Parts that add up to the forecast of y or its logarithm."""
        periods = self.baseline.summaries.periods
        names = [name for name, own in self.seasons.items() if seasons and own in periods]
        every = ["level", *names, *(self._part(own.term) for own in self.effects)]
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
        :param points: How many values, evenly spread over the driver's range in training.
        :returns: The change in y from that at the driver's median, by the driver's value.
        """
        checks.one_of("driver", driver, self.ranges)
        history, (low, middle, high) = unfilled(Observed.with_future(y, exog)), self.ranges[driver]
        values = history.values

        def held_at(value: float) -> Any:
            drivers = {**history.drivers, driver: np.full(len(values), value)}
            return sum(self._effects(replace(history, drivers=drivers)).values(), 0 * values)

        def mean_at(value: float) -> float:
            change = held_at(value) - actual
            return float(np.nanmean(values * np.exp(change) if self.log else change))

        actual = sum(self._effects(history).values())
        grid = pd.Index(
            np.linspace(low, high, checks.whole("points", points, 2, 1000)), name=driver
        )
        return pd.Series([mean_at(own) for own in grid], grid, name="effect") - mean_at(middle)

    def to_frame(self) -> pd.DataFrame:
        """Every term, with its part, weight and centre, and whether it was evolved."""
        rows = [(self._part(term), spelled(term), *rest) for term, *rest in self.effects]
        return pd.DataFrame(rows, columns=["part", *Effect._fields])

    def __str__(self) -> str:
        seasons = ", ".join(self.seasons)
        lines = [f"{'log y' if self.log else 'y'}[t] = baseline(level{seasons and ', '}{seasons})"]
        for term, weight, _, evolved in sorted(self.effects, key=lambda own: self._part(own.term)):
            if evolved or not isinstance(term[0], Fourier):
                lines.append(f"  {'-' if weight < 0 else '+'} {abs(weight):.4g}*{spelled(term)}")
        return "\n".join(lines)

    def to_dict(self) -> dict[str, Any]:
        return {
            "kind": self.kind,
            "baseline": self.baseline.to_dict(),
            "effects": [[[own.to_dict() for own in term], *rest] for term, *rest in self.effects],
            "seasons": [list(own) for own in self.seasons.items()],
            "log": self.log,
            "ranges": {name: list(own) for name, own in self.ranges.items()},
        }

    @classmethod
    def from_dict(
        cls, data: dict[str, Any], primitives: Primitives | None = None
    ) -> "EffectsModel":
        effects = tuple(_effect(*own) for own in data["effects"])
        ranges = {name: _numbers(own) for name, own in data["ranges"].items()}
        seasons = {str(name): checks.number("a season", own, 1) for name, own in data["seasons"]}
        baseline = SeasonalBaseline.from_dict(data["baseline"])
        model = cls(baseline, effects, seasons, bool(data["log"]), ranges)
        if drivers_read(model.inputs) - {name for name, own in ranges.items() if len(own) == 3}:
            raise ValueError("an effects model lacks the range of a driver")
        if set(baseline.summaries.periods) - set(seasons.values()):
            raise ValueError("an effects model lacks the name of a season")
        return model


def checked_term(factors: Iterable[Feature]) -> Term:
    """Factors in their usual order, if all are known without reading the series."""
    term = tuple(factors)
    if not term or not all(isinstance(own, Feature) and own.exogenous for own in term):
        raise ValueError(f"an effect needs features of the calendar or of drivers, not {term}")
    return tuple(sorted(set(term), key=lambda own: own.name))


def _numbers(values: Sequence[Any]) -> Any:
    return tuple(checks.number("an effect's number", own, -math.inf) for own in values)


def _effect(term: Iterable[Any], weight: Any, centre: Any, evolved: Any) -> Effect:
    weight, centre = _numbers([weight, centre])
    return Effect(checked_term(map(Feature.from_dict, term)), weight, centre, bool(evolved))


def _padded(history: History, length: int) -> History:
    """One series, with unknown values up to `length`."""
    blank = np.full(length - len(history.values), np.nan)
    drivers = {name: np.append(own, blank) for name, own in history.drivers.items()}
    return replace(history, values=np.append(history.values, blank), drivers=drivers)
