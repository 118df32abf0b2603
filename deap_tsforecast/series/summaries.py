"""Features that summarise a whole series, and features of time itself."""

from dataclasses import dataclass

import numpy as np

from .._core import checks
from .._core.arrays import Floats
from .features import DriverLag, Feature
from .rows import Rows
from .smoothing import AMOUNTS, PARTS, summarise


@dataclass(frozen=True)
class Summary(Feature):
    """One of `smoothing.PARTS`, projected to the row's own step ahead.

    With `relative`, an amount is divided by the series' "scale", so that series can be pooled.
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
    """A driver's distance from the mean of its latest `window` values, in their deviations."""

    window: int = 24

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_whole("window")

    @property
    def name(self) -> str:
        return f"surprise{self.window}_{super().name}"

    @property
    def label(self) -> str:
        return f"surprise({super().label})"

    @property
    def reach(self) -> int:
        return max(self.lag, self.window)

    def compute(self, rows: Rows) -> Floats:
        driver, firsts = rows.history.driver(self.driver), rows.firsts
        past = driver[np.maximum(rows.origins - np.arange(self.window)[:, None], firsts)]
        distance = super().compute(rows) - past.mean(axis=0)
        # A driver that has stood still has no deviation, so its first move counts as three.
        deviation = np.maximum(past.std(axis=0), np.abs(distance) / 3)
        still = deviation <= 1e-12 * np.abs(past[0])
        return np.where(still, 0.0, distance / np.where(still, 1, deviation))


@dataclass(frozen=True)
class TimeStep(Feature):
    """The number of steps from the start of the training series to `lag` before the target."""

    lag: int = 0

    def __post_init__(self) -> None:
        self._check_whole("lag", 0)

    @property
    def name(self) -> str:
        return f"time{self.lag}"

    @property
    def label(self) -> str:
        return f"(t-{self.lag})" if self.lag else "t"

    def compute(self, rows: Rows) -> Floats:
        return (rows.times - self.lag).astype(float)


@dataclass(frozen=True)
class SeasonalIndex(Feature):
    """A fixed seasonal pattern, read `lag` steps before the target. `tag` tells patterns apart."""

    pattern: tuple[float, ...]
    lag: int = 0
    tag: int = 0

    def __post_init__(self) -> None:
        checks.whole("the length of pattern", len(self.pattern))
        object.__setattr__(self, "pattern", tuple(map(float, self.pattern)))
        self._check_whole("lag", 0)
        self._check_whole("tag", 0)

    @property
    def name(self) -> str:
        return f"pattern{self.tag}_{self.lag}"

    @property
    def label(self) -> str:
        return f"pattern{self.tag}[t{-self.lag or ''}]"

    def compute(self, rows: Rows) -> Floats:
        return np.array(self.pattern)[(rows.times - self.lag) % len(self.pattern)]
