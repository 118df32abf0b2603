"""A series' outliers and breaks, and the series without them."""

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ..._core import checks
from ..._core.arrays import Floats, Ints


class Break(NamedTuple):
    """From position `start`, over `steps` steps, values moved to `factor * value + shift`."""

    start: int
    steps: int
    factor: float
    shift: float


def progress(positions: Ints, start: Ints | int, steps: int) -> Floats:
    """How far a break has gone at each position, from 0 to 1."""
    return np.clip((positions + 1 - start) / steps, 0, 1)


@dataclass(frozen=True)
class Anomalies:
    """The positions of a series' outliers, and its breaks in the order they were found.

    `reference` is a position at the level that the series is adjusted to.
    """

    outliers: tuple[int, ...] = ()
    breaks: tuple[Break, ...] = ()
    reference: int = 0

    def levels(self, positions: Ints) -> tuple[Floats, Floats]:
        """The factor and shift that take an adjusted value to the level of each position."""
        places = np.append(positions, self.reference)
        factors, shifts = np.ones(len(places)), np.zeros(len(places))
        for own in self.breaks:  # these take each place to the latest level
            ahead = 1 - progress(places, own.start, own.steps)
            factors, shifts = (
                factors * own.factor**ahead,
                shifts * own.factor**ahead + own.shift * ahead,
            )
        return factors[-1] / factors[:-1], (shifts[-1] - shifts[:-1]) / factors[:-1]

    def adjusted(self, values: Floats) -> Floats:
        """The values at the reference level, with NaN for each outlier."""
        factors, shifts = self.levels(np.arange(len(values)))
        adjusted = (values - shifts) / factors
        adjusted[[at for at in self.outliers if 0 <= at < len(values)]] = np.nan
        return adjusted

    def moved(self, steps: int) -> "Anomalies":
        """The same anomalies, with `steps` added to every position."""
        breaks = tuple(own._replace(start=own.start + steps) for own in self.breaks)
        return Anomalies(tuple(at + steps for at in self.outliers), breaks, self.reference + steps)

    def before(self, stop: int) -> "Anomalies":
        """Those at positions before `stop`."""
        outliers = tuple(at for at in self.outliers if at < stop)
        breaks = tuple(own for own in self.breaks if own.start < stop)
        return replace(self, outliers=outliers, breaks=breaks)


def anomalies_from(data: dict[str, Any], count: int) -> Anomalies:
    """Rebuild the anomalies of a series of `count` values from `dataclasses.asdict`."""
    breaks = tuple(
        Break(
            checks.whole("a break's start", start, 0, count),
            checks.whole("a break's steps", steps, 1, count),
            checks.number("a break's factor", factor, 1e-200, 1e200),
            checks.number("a break's shift", shift, -1e200, 1e200),
        )
        for start, steps, factor, shift in data["breaks"]
    )
    outliers = tuple(
        checks.whole("an outlier's position", at, 0, count - 1) for at in data["outliers"]
    )
    return Anomalies(
        outliers, breaks, checks.whole("the reference", data["reference"], 0, math.inf)
    )
