"""What a seasonal baseline reads of a series."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..._core.arrays import Floats, Ints
from ...series.cycles import PastCycles, known_statistic

LONG_MEAN = 14  # cycles; twice as many of the longest season


class Departure(NamedTuple):
    """How far the series has been from a profile.

    It is the mean over the latest `window` steps or, with `period`, over the target's time in the
    latest `window` cycles of that length.
    """

    profile: PastCycles
    window: int = 1
    period: int = 0


def _shifted(values: Floats, steps: int) -> Floats:
    return np.append(
        np.full(min(steps, len(values)), np.nan), values[: max(0, len(values) - steps)]
    )


def _means(values: Floats, origins: Ints, window: int) -> Floats:
    """The mean of what is known among the `window` values up to each origin."""
    known = np.isfinite(values)
    sums, counts = (np.append(0, own.cumsum()) for own in (np.where(known, values, 0), known))
    starts = np.maximum(origins + 1 - window, 0)
    count = counts[origins + 1] - counts[starts]
    return (sums[origins + 1] - sums[starts]) / np.where(count, count, np.nan)


def _in_last_cycle(values: Floats, origins: Ints, steps: Ints, period: int) -> Floats:
    at = origins + (steps - 1) % period + 1 - period
    return np.where(at >= 0, values[np.maximum(at, 0)], np.nan)


def _profile(values: Floats, of: PastCycles) -> Floats:
    """At each time, the statistic of its value and those of whole cycles before."""
    cycles = min(of.cycles, 1 + len(values) // of.period)
    lines = np.array([_shifted(values, back * of.period) for back in range(cycles)])
    return known_statistic(lines, of.statistic)


@dataclass(frozen=True)
class Summaries:
    """What a baseline reads of a series: its level, profiles, and departures from the profiles.

    A profile is the same time in past cycles.

    :param periods: The steps in each season, from the shortest.
    :param horizon: The furthest step ahead that has weights of its own.
    """

    periods: tuple[int, ...]
    horizon: int

    @cached_property
    def _periods(self) -> tuple[int, ...]:
        return self.periods or (1,)

    @cached_property
    def profiles(self) -> list[PastCycles]:
        """For each season: the last cycle, a short mean, a median and a long mean."""
        return [
            PastCycles(period, cycles, "median" if cycles == 7 else "mean")
            for period in self._periods
            for cycles in (1, 3, 7, LONG_MEAN * (1 + (period == self._periods[-1])))
        ]

    @cached_property
    def departures(self) -> list[Departure]:
        """The latest departures, over several spans, from each season's profiles."""
        short, long = self._periods[0], self._periods[-1]
        found = []
        for last, median in zip(self.profiles[::4], self.profiles[2::4], strict=True):
            found += [Departure(last), Departure(last, short), Departure(last, 1, last.period)]
            found += [
                Departure(last, 1, short),
                Departure(last, max(2, short // 8)),
                Departure(last, last.period),
            ]
            found += [Departure(median), Departure(median, short)]
        found += [Departure(own, short) for own in self.profiles]
        found += [Departure(self.profiles[0], cycles * short) for cycles in (2, 7, 21)]
        found += [Departure(own, 1, short) for own in self.profiles[1:3]]
        found += [Departure(median, own) for own in (max(2, short // 6), max(long, 3 * short))]
        # The shortest season may change faster than the longest.
        mean = self.profiles[-1]
        found += [Departure(mean, own) for own in (1, 2, max(3, short // 6), 3 * short, 7 * short)]
        found += [Departure(mean, cycles, short) for cycles in (1, 3, 7)]
        return list(dict.fromkeys([*found, Departure(median, 1, short)]))

    @cached_property
    def knots(self) -> Floats:
        """The steps ahead that have weights. Those of the steps between are interpolated."""
        return np.unique(np.geomspace(1, self.horizon, 4).round())

    @property
    def reach(self) -> int:
        """How many of the latest values they read."""
        return max(own.profile.reach + own.window * (1 + own.period) for own in self.departures) + 1

    def __len__(self) -> int:
        return len(self.profiles) + len(self.departures)

    def shares(self, steps: Ints) -> Floats:
        """Each knot's share in the weights of each step."""
        at, knots = np.log(steps), np.log(self.knots)
        return np.array([np.interp(at, knots, line) for line in np.eye(len(knots))])

    def read(self, values: Floats, origins: Ints, steps: Ints) -> tuple[Floats, Floats]:
        """The level in each case, and a line for each summary, as a distance from the level."""
        latest = np.maximum.accumulate(np.where(np.isfinite(values), np.arange(len(values)), 0))
        level = _means(values, latest[origins], self._periods[0])
        profiles = {own: _profile(values, own) for own in self.profiles}
        lines = [
            _in_last_cycle(profiles[own], origins, steps, own.period) - level for own in profiles
        ]
        # What a gap or the series' start hides is taken from a longer memory or a shorter season.
        for at in range(len(lines)):
            for other in (at // 4 * 4 + 3, at - 4):
                if other >= 0:
                    lines[at] = np.where(np.isnan(lines[at]), lines[other], lines[at])
        for profile, window, period in self.departures:
            away = values - _shifted(profiles[profile], profile.period)
            if period:
                line = _in_last_cycle(
                    _profile(away, PastCycles(period, window)), origins, steps, period
                )
            else:
                line = _means(away, origins, window)
            # A change since the last cycle is a drift, which builds up with each cycle ahead.
            ahead = (np.minimum(steps, self.horizon) - 1) // profile.period + 1
            lines.append(line * ahead if profile.cycles == 1 else line)
        return level, np.nan_to_num(np.array(lines))

    def shapes(self, values: Floats, origins: Ints, period: int) -> Floats:
        """Each of a season's profiles over the cycle after each origin, less its mean."""
        at = origins[:, None] + np.arange(1 - period, 1)
        profiles = [_profile(values, own) for own in self.profiles if own.period == period]
        shapes = np.where(at >= 0, np.array(profiles)[:, np.maximum(at, 0)], np.nan)
        shapes = np.where(np.isnan(shapes), shapes[-1], shapes)
        counts = np.maximum(np.isfinite(shapes).sum(axis=2, keepdims=True), 1)
        return np.nan_to_num(shapes - np.nansum(shapes, axis=2, keepdims=True) / counts)

    def prior(self) -> Floats:
        """The weights with no data: the longest season's profiles, near the latest level."""
        short, median = self._periods[0], self.profiles[-2]
        weights = np.zeros((len(self), len(self.knots)))
        departures = dict(zip(self.departures, weights[len(self.profiles) :], strict=True))
        for at, profile in list(enumerate(self.profiles))[-4:]:
            weights[at] = 1 / 4
            departures[Departure(profile, short)] += 0.7 / 4
        fading = 0.4 * np.exp(-self.knots / max(2, short / 3))
        departures[Departure(median)] += fading
        departures[Departure(median, short)] -= fading / 2
        return weights

    def labels(self) -> Iterator[str]:
        """A name for each summary."""
        yield from (own.label for own in self.profiles)
        for profile, window, period in self.departures:
            span = f"last {window}" + f" times {period} steps apart" * bool(period)
            yield f"departure from {profile}, {span}"
