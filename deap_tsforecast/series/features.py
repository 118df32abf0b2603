"""The inputs of a model. `t` is the first step not yet observed: `y[t-1]` is the latest."""

import math
import re
from abc import ABC, abstractmethod
from dataclasses import asdict, dataclass
from typing import Any, ClassVar

import numpy as np

from .._core import checks
from .._core.arrays import Floats, Ints
from .._core.compiling import compiled
from .rows import Rows

MAX_LAG = 100_000


class Feature(ABC):
    """An input of a model: a quantity that is known when the forecast is made.

    To add your own, write a frozen dataclass that derives from this one, with `name`, `compute`
    and, if it reads more than the latest value, `reach`. Set `exogenous = True` in one that never
    reads the series itself, and a free run will compute it for all its steps at once.
    """

    exogenous: ClassVar[bool] = False
    kinds: ClassVar[dict[str, type["Feature"]]] = {}

    def __init_subclass__(cls) -> None:
        Feature.kinds[cls.__name__] = cls

    @property
    @abstractmethod
    def name(self) -> str:
        """A Python identifier, as DEAP needs for an argument."""

    @property
    def label(self) -> str:
        """The spelling in printed formulas."""
        return self.name

    @property
    def reach(self) -> int:
        """How many of the latest observations decide the value."""
        return 1

    @abstractmethod
    def compute(self, rows: Rows) -> Floats:
        """Work out the feature for some cases.

        :param rows: The cases, with the series that they stand in.
        :returns: The value in each row: NaN if it needs a value that is missing.
        """

    def __str__(self) -> str:
        return self.label

    def to_dict(self) -> dict[str, Any]:
        """The plain-data form."""
        return {"kind": type(self).__name__, **asdict(self)}  # type: ignore[call-overload]

    @staticmethod
    def from_dict(data: dict[str, Any]) -> "Feature":
        """Rebuild a feature from `to_dict`.

        :param data: The feature's kind and fields.
        :returns: The feature.
        """
        from . import cycles, dates, drivers  # noqa: F401 (they add their kinds)

        fields = dict(data)
        kind = fields.pop("kind")
        checks.one_of("a feature's kind", kind, Feature.kinds)
        if hasattr(Feature.kinds[kind], "origin"):
            fields.setdefault("origin", None)  # saved when time counted from the series' start
        return Feature.kinds[kind](**fields)

    def _check_whole(self, field: str, least: int = 1) -> None:
        value = checks.whole(field, getattr(self, field), least, MAX_LAG)
        object.__setattr__(self, field, value)

    def _check_origin(self) -> None:
        if (origin := vars(self)["origin"]) is not None:
            object.__setattr__(self, "origin", checks.whole("origin", origin, -(2**62), 2**62))


def _identifier(text: object) -> str:
    # gp.compile evaluates names, so anything else is escaped, and distinct texts stay distinct.
    return re.sub(r"[^A-Za-z0-9]", lambda match: f"_{ord(match[0]):x}_", str(text))


@dataclass(frozen=True)
class Lag(Feature):
    """A past value, `y[t-lag]`.

    :param lag: How many steps back; 1 is the latest value.

    >>> import deap_tsforecast as tsf
    >>> tsf.LagTable([1, 2, 4, 8, 16], 1, features=[tsf.Lag(2)]).X[:, 1]
    array([1., 2., 4.])
    """

    lag: int

    def __post_init__(self) -> None:
        self._check_whole("lag")

    @property
    def name(self) -> str:
        return f"y{self.lag}"

    @property
    def label(self) -> str:
        return f"y[t-{self.lag}]"

    @property
    def reach(self) -> int:
        return self.lag

    def compute(self, rows: Rows) -> Floats:
        return rows.read(rows.history.values, 1 - self.lag)


@dataclass(frozen=True)
class Difference(Feature):
    """A past change, `y[t-lag] - y[t-lag-span]`.

    :param lag: How many steps back the change ends; 1 is the latest value.
    :param span: How many steps it covers.

    >>> import deap_tsforecast as tsf
    >>> tsf.LagTable([1, 2, 4, 8, 16], 1, features=[tsf.Difference()]).X[:, 1]
    array([1., 2., 4.])
    """

    lag: int = 1
    span: int = 1

    def __post_init__(self) -> None:
        self._check_whole("lag")
        self._check_whole("span")

    @property
    def name(self) -> str:
        return f"diff{self.lag}_{self.span}"

    @property
    def label(self) -> str:
        return f"diff{self.span if self.span > 1 else ''}[t-{self.lag}]"

    @property
    def reach(self) -> int:
        return self.lag + self.span

    def compute(self, rows: Rows) -> Floats:
        values = rows.history.values
        return rows.read(values, 1 - self.lag) - rows.read(values, 1 - self.reach)


_STATISTICS = ("mean", "min", "max", "std")


@compiled
def _roll(values: Floats, origins: Ints, firsts: Ints, window: int, statistic: int) -> Floats:
    result = np.full(len(origins), np.nan)
    for row in range(len(origins)):
        origin = origins[row]
        if origin + 1 - window >= firsts[row]:
            total, low, high = 0.0, np.inf, -np.inf
            for value in values[origin + 1 - window : origin + 1]:
                total, low, high = total + value, min(low, value), max(high, value)
            mean, squares = total / window, 0.0
            if statistic == 3:
                for value in values[origin + 1 - window : origin + 1]:
                    squares += (value - mean) ** 2
            if not np.isnan(total):
                result[row] = (mean, low, high, math.sqrt(squares / window))[statistic]
    return result


@dataclass(frozen=True)
class Rolling(Feature):
    """A statistic of the latest values.

    :param window: How many values.
    :param statistic: "mean", "min", "max" or "std" (the population deviation).

    >>> import deap_tsforecast as tsf
    >>> tsf.LagTable([1, 2, 4, 8, 16], 1, features=[tsf.Rolling(2)]).X[:, 1]
    array([1.5, 3. , 6. ])
    """

    window: int
    statistic: str = "mean"

    def __post_init__(self) -> None:
        self._check_whole("window")
        checks.one_of("statistic", self.statistic, _STATISTICS)

    @property
    def name(self) -> str:
        return f"{self.statistic}{self.window}"

    @property
    def reach(self) -> int:
        return self.window

    def compute(self, rows: Rows) -> Floats:
        statistic = _STATISTICS.index(self.statistic)
        return _roll(rows.history.values, rows.origins, rows.firsts, self.window, statistic)


@compiled
def _smooth(values: Floats, starts: Ints, stops: Ints, alpha: float) -> Floats:
    levels = np.empty(len(values))
    for series in range(len(starts)):
        level = np.nan
        for at in range(starts[series], stops[series]):
            level = values[at] if np.isnan(level) else level + alpha * (values[at] - level)
            levels[at] = level
    return levels


@dataclass(frozen=True)
class Smoothed(Feature):
    """Simple exponential smoothing, started afresh after a missing value.

    :param alpha: The weight of the latest value, from 0.001 to 1.

    >>> import deap_tsforecast as tsf
    >>> tsf.LagTable([1, 2, 4, 8, 16], 1, features=[tsf.Smoothed(0.5)]).X[:, 1]
    array([1.   , 1.5  , 2.75 , 5.375])
    """

    alpha: float

    def __post_init__(self) -> None:
        object.__setattr__(self, "alpha", checks.number("alpha", self.alpha, 0.001, 1))

    @property
    def name(self) -> str:
        return f"smooth{self.alpha}".replace(".", "_")

    @property
    def reach(self) -> int:
        # Older values weigh less than rounding error.
        return math.ceil(37 / self.alpha)

    def compute(self, rows: Rows) -> Floats:
        history = rows.history
        return _smooth(history.values, history.starts, history.stops, self.alpha)[rows.origins]


@dataclass(frozen=True)
class SeasonalLag(Feature):
    """A known value in the target's season, such as the same month of last year.

    :param period: The number of steps in a cycle.
    :param cycles: Which such value: 1 is the latest, 2 the one a cycle before it.

    >>> import deap_tsforecast as tsf
    >>> tsf.LagTable([1, 2, 4, 8, 16], 1, features=[tsf.SeasonalLag(3)]).X[:, 1]
    array([1., 2.])
    """

    period: int
    cycles: int = 1

    def __post_init__(self) -> None:
        self._check_whole("period")
        self._check_whole("cycles")

    @property
    def name(self) -> str:
        return f"season{self.period}_{self.cycles}"

    @property
    def reach(self) -> int:
        return self.period * self.cycles

    def compute(self, rows: Rows) -> Floats:
        return rows.read(rows.history.values, (rows.steps - 1) % self.period + 1 - self.reach)


@dataclass(frozen=True)
class Fourier(Feature):
    """A wave in time: the sine or cosine of `2 pi harmonic time / period`.

    `time` is the target's calendar step, so a date has the same value in any table. Dates count
    from Monday 1 January 2001, an integer index from 0, and an array from its first element.

    :param period: The number of steps in a cycle, at least 2. It need not be whole.
    :param harmonic: The number of waves in a cycle.
    :param wave: "sin" or "cos".
    :param origin: The calendar step at which `time` is 0, or None for the series' first time.

    >>> import deap_tsforecast as tsf
    >>> table = tsf.LagTable(tsf.datasets.airline(), 1, features=[tsf.Fourier(12)])
    >>> float(table.to_frame().loc["1955-04-01", "sin12_1"])
    1.0
    """

    period: float
    harmonic: int = 1
    wave: str = "sin"
    origin: int | None = 0

    exogenous = True

    def __post_init__(self) -> None:
        object.__setattr__(self, "period", checks.number("period", self.period, 2))
        self._check_whole("harmonic")
        checks.one_of("wave", self.wave, ("sin", "cos"))
        self._check_origin()

    @property
    def name(self) -> str:
        shift = f"_from{self.origin}".replace("-", "m") if self.origin else ""
        return f"{self.wave}{self.period:.12g}_{self.harmonic}{shift}".replace(".", "p")

    def compute(self, rows: Rows) -> Floats:
        angle = 2 * np.pi * (self.harmonic * rows.time(self.origin) % self.period) / self.period
        return np.sin(angle) if self.wave == "sin" else np.cos(angle)


@dataclass(frozen=True)
class DriverLag(Feature):
    """A driver (an exogenous column) at `t-lag`.

    :param driver: The column's name.
    :param lag: How many steps back. 0 is its value at the target's time, which must be known ahead.
    """

    driver: str
    lag: int = 1

    exogenous = True

    def __post_init__(self) -> None:
        object.__setattr__(self, "driver", str(self.driver))
        self._check_whole("lag", 0)

    @property
    def name(self) -> str:
        return f"x_{_identifier(self.driver)}_{self.lag}"

    @property
    def label(self) -> str:
        plain = self.driver.isidentifier() and not re.fullmatch(
            r"y|error|(diff|pattern)\d*", self.driver
        )
        return f"{self.driver if plain else repr(self.driver)}[t{-self.lag or ''}]"

    @property
    def reach(self) -> int:
        return max(1, self.lag)

    def of_values(self, values: Floats) -> Floats:
        """The feature where its driver has stood at each of some values."""
        return values

    def compute(self, rows: Rows) -> Floats:
        return rows.read(rows.history.driver(self.driver), 1 - self.lag if self.lag else rows.steps)
