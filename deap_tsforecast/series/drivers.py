"""Smoothed and bent forms of a driver."""

import math
from dataclasses import dataclass

import numpy as np

from .._core import checks
from .._core.arrays import Floats
from .features import DriverLag
from .rows import Rows


@dataclass(frozen=True)
class SmoothedDriver(DriverLag):
    """The mean of a driver's values up to `t-lag`, for effects that build up.

    :param driver: The column's name.
    :param lag: As for `DriverLag`: 0 is the target's time, which must be known ahead.
    :param window: How many values. Those that are missing, or before the series, are left out.
    """

    lag: int = 0
    window: int = 1

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_whole("window")

    @property
    def name(self) -> str:
        return f"mean{self.window}_{super().name}"

    @property
    def label(self) -> str:
        return f"mean{self.window}({super().label})" if self.window > 1 else super().label

    @property
    def reach(self) -> int:
        return max(1, self.lag + self.window - 1)

    def compute(self, rows: Rows) -> Floats:
        latest = super().compute(rows)
        if self.window == 1:
            return latest
        values = rows.history.driver(self.driver)
        known = np.isfinite(values)
        sums, counts = (np.append(0, own.cumsum()) for own in (np.where(known, values, 0), known))
        stops = rows.origins + (2 - self.lag if self.lag else rows.steps + 1)
        stops = np.clip(stops, 0, len(values))
        starts = np.maximum(stops - self.window, rows.firsts)
        means = (sums[stops] - sums[starts]) / np.maximum(counts[stops] - counts[starts], 1)
        return np.where(np.isnan(latest), np.nan, means)


@dataclass(frozen=True)
class Hinge(SmoothedDriver):
    """How far a driver is above a knot, or below it, and 0 on the other side (Friedman 1991).

    :param driver: The column's name.
    :param lag: As for `DriverLag`: 0 is the target's time, which must be known ahead.
    :param window: How many values of the driver are averaged first.
    :param knot: The value at which the hinge bends.
    :param side: "above" or "below".

    >>> import deap_tsforecast as tsf
    >>> print(tsf.Hinge("heat", knot=18, side="below"))
    max(0, 18 - heat[t])
    """

    knot: float = 0.0
    side: str = "above"

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "knot", checks.number("knot", self.knot, -math.inf))
        checks.one_of("side", self.side, ("above", "below"))

    @property
    def name(self) -> str:
        knot = str(self.knot).translate(str.maketrans(".-+", "pm_"))
        return f"{self.side}{knot}_{super().name}"

    @property
    def label(self) -> str:
        if self.side == "below":
            return f"max(0, {self.knot:.12g} - {super().label})"
        return f"max(0, {super().label} {'+' if self.knot < 0 else '-'} {abs(self.knot):.12g})"

    def of_values(self, values: Floats) -> Floats:
        return np.maximum(values - self.knot if self.side == "above" else self.knot - values, 0)

    def compute(self, rows: Rows) -> Floats:
        return self.of_values(super().compute(rows))
