"""Features that summarise a whole series, and features of time itself."""

import math
from dataclasses import dataclass

import numpy as np

from .._core import checks
from .._core.arrays import Floats
from .features import DriverLag, Feature
from .rows import Rows
from .smoothing import AMOUNTS, PARTS, summarise
from .timeline import MAX_SEASON


@dataclass(frozen=True)
class Summary(Feature):
    """What a series' recent values say about its level, trend or season at the target's step.

    :param part: Such as "level", "season", "damped" or "scale"; see `smoothing.PARTS`.
    :param period: The steps in a cycle, or 1 for none.
    :param relative: Whether to divide an amount by the series' "scale", so that series can be
        pooled.
    """

    part: str
    period: int = 1
    relative: bool = False

    def __post_init__(self) -> None:
        checks.one_of("part", self.part, PARTS)
        self._check_whole("period")
        object.__setattr__(self, "relative", bool(self.relative) and self.part in AMOUNTS)

    @property
    def name(self) -> str:
        return f"{self.label}_p{self.period}"

    @property
    def label(self) -> str:
        return f"rel_{self.part}" if self.relative else self.part

    @property
    def reach(self) -> int:
        return max(200, min(20 * self.period, 1000), 4 * self.period)

    def compute(self, rows: Rows) -> Floats:
        key = (Summary, self.period)
        if key not in rows.cache:
            firsts = np.maximum(rows.firsts, rows.origins + 1 - self.reach)
            values = rows.history.values
            rows.cache[key] = summarise(values, rows.origins, firsts, rows.steps, self.period)
        parts = rows.cache[key]
        return parts[:, PARTS.index(self.part)] / (parts[:, 0] if self.relative else 1)


@dataclass(frozen=True)
class DriverSurprise(DriverLag):
    """A driver's distance from the mean of its latest `window` values, in their deviations.

    It is read `delay` steps before the target, or with a `lag` no later than `t-lag`.
    """

    window: int = 24
    delay: int = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_whole("window")
        self._check_whole("delay", 0)
        checks.whole("a driver's window", self.window, 1, 2 * MAX_SEASON)

    @property
    def name(self) -> str:
        return f"surprise{self.window}_{super().name}_{self.delay}"

    @property
    def label(self) -> str:
        return f"surprise({DriverLag(self.driver, max(self.lag, self.delay)).label})"

    @property
    def reach(self) -> int:
        return max(self.lag, self.window, self.delay)

    def compute(self, rows: Rows) -> Floats:
        driver, key = rows.history.driver(self.driver), (DriverSurprise, self.driver, self.window)
        if key not in rows.cache:
            past = driver[np.maximum(rows.origins - np.arange(self.window)[:, None], rows.firsts)]
            rows.cache[key] = np.column_stack([past.mean(axis=0), past.std(axis=0)])
        mean, deviation = rows.cache[key].T
        offsets = np.minimum(rows.steps - self.delay, 1 - self.lag if self.lag else rows.steps)
        distance, rounding = rows.read(driver, offsets) - mean, 1e-12 * np.abs(mean)
        # A driver that has stood still has no deviation, so its first move counts as three.
        deviation = np.where(deviation > rounding, deviation, np.abs(distance) / 3)
        still = deviation <= rounding
        return np.where(still, 0.0, distance / np.where(still, 1, deviation))


@dataclass(frozen=True)
class Static(DriverLag):
    """A column that never changes within a series, in `deviation`s from the panel's `centre`."""

    centre: float = 0.0
    deviation: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.number("a static column's centre", self.centre, -math.inf)
        checks.number("a static column's deviation", self.deviation, 1e-300)

    @property
    def name(self) -> str:
        return f"static_{super().name}"

    @property
    def label(self) -> str:
        return f"static({super().label.rpartition('[')[0]})"

    def of_values(self, values: Floats) -> Floats:
        return (values - self.centre) / self.deviation

    def compute(self, rows: Rows) -> Floats:
        return self.of_values(super().compute(rows))


PROJECTED = (Summary, DriverSurprise, Static)  # these have a value for every step ahead


@dataclass(frozen=True)
class TimeStep(Feature):
    """The number of steps from the start of the training series to `lag` before the target.

    `origin` is that start's calendar step. Bare values are taken to begin there.
    """

    lag: int = 0
    origin: int | None = None

    exogenous = True

    def __post_init__(self) -> None:
        self._check_whole("lag", 0)
        self._check_origin()

    @property
    def name(self) -> str:
        return f"time{self.lag}"

    @property
    def label(self) -> str:
        return f"(t-{self.lag})" if self.lag else "t"

    def compute(self, rows: Rows) -> Floats:
        return (rows.time(self.origin, self.origin or 0) - self.lag).astype(float)


@dataclass(frozen=True)
class SeasonalIndex(Feature):
    """A fixed seasonal pattern, read `lag` steps before the target. `tag` tells patterns apart."""

    pattern: tuple[float, ...]
    lag: int = 0
    tag: int = 0
    origin: int | None = None

    exogenous = True

    def __post_init__(self) -> None:
        checks.whole("the length of pattern", len(self.pattern))
        object.__setattr__(self, "pattern", tuple(map(float, self.pattern)))
        self._check_whole("lag", 0)
        self._check_whole("tag", 0)
        self._check_origin()

    @property
    def name(self) -> str:
        return f"pattern{self.tag}_{self.lag}"

    @property
    def label(self) -> str:
        return f"pattern{self.tag}[t{-self.lag or ''}]"

    def compute(self, rows: Rows) -> Floats:
        times = rows.time(self.origin, self.origin or 0)
        return np.array(self.pattern)[(times - self.lag) % len(self.pattern)]
