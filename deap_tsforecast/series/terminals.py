"""The calendar and driver features that suit a table."""

from collections.abc import Mapping

import numpy as np

from .dates import DayOfMonth, DayOfYear, Holiday, TimeOfDay, Weekday, holiday_dates, years_of
from .drivers import Hinge, SmoothedDriver
from .features import DriverLag, Feature, Fourier
from .rows import Rows

_KNOTS = (0.1, 0.25, 0.4, 0.55, 0.7, 0.85, 0.95)  # quantiles of a driver
_MOST_TIMES = 24  # ranges of the day


def rounded(value: float, spread: float) -> float:
    """A knot with no more digits than a driver of this spread needs."""
    return float(round(value, 1 - int(np.floor(np.log10(spread)))))


def calendar_terminals(table: Rows, holidays: str | None = None) -> list[Feature]:
    """List the calendar flags that a table holds enough cycles to learn from.

    :param table: A `LagTable` or a `CaseTable`. If its series have no dates, the list is empty.
    :param holidays: A region, as for `Holiday`. Its holidays are listed, together and by name,
        with the day before and the day after.
    :returns: Features for `add_terminals` or `effects_toolbox`.
    """
    dated = all(own and own.has_dates for own in table.history.epochs.timelines)
    if not dated and holidays is None:
        return []
    dates = np.unique(table.dates)
    days = np.unique(dates.astype("M8[D]"))
    span, daily = (days[-1] - days[0]).astype(int), len(days) > 1 and np.diff(days).min() == 1
    found: list[Feature] = []
    if len(dates) > len(days) > 2:
        minutes = np.unique((dates - dates.astype("M8[D]")).astype("m8[m]").astype(int))
        for count in (4, _MOST_TIMES):
            ranges = np.array_split(minutes, min(count, len(minutes)))
            found += [TimeOfDay(own[0], own[-1]) for own in ranges]
    if daily and span >= 14:
        found += [Weekday(0, 4), Weekday(5, 6), *map(Weekday, range(7))]
    if daily and span >= 85:
        found += map(DayOfMonth, [*range(1, 29), -3, -2, -1])
    if daily and span >= 700:
        found += [DayOfYear(first, min(first + 6, 366)) for first in range(3, 367, 7)]
    if holidays is not None:
        Holiday(holidays)
        for name, own in holiday_dates(holidays, *years_of(days)).items():
            if ((days[0] <= own) & (own <= days[-1])).any():
                around = [(0, 0), (-1, -1), (1, 1)] if daily else [(-6, 0), (0, 6)]
                found += [Holiday(holidays, name, *ends) for ends in around]
    return list(dict.fromkeys(found))


def driver_terminals(table: Rows, lags: Mapping[str, int], period: int = 1) -> list[Feature]:
    """List each driver with its moving means, and hinges of them at its quantiles.

    :param table: A `LagTable` or a `CaseTable` with drivers.
    :param lags: The lag to read each driver at, by name: 0 for one that is known ahead.
    :param period: The steps in the shortest season, which sets the lengths of the means.
    :returns: Features for `add_terminals` or `effects_toolbox`.
    """
    found: list[Feature] = []
    for name, lag in lags.items():
        values = table.read(table.history.driver(name), table.steps)
        distinct = np.unique(values := values[np.isfinite(values)])
        if len(distinct) < 2:
            continue
        found += [DriverLag(name, lag), DriverLag(name, lag + 1)]
        windows = sorted({1, max(2, period // 8), max(3, period // 2), max(4, 2 * period)})
        found += [SmoothedDriver(name, lag, window) for window in windows[1:]]
        if len(distinct) > 2:
            knots = {rounded(own, values.std()) for own in np.quantile(values, _KNOTS)}
            found += [
                Hinge(name, lag, window, knot, side)
                for window in windows
                for knot in sorted(knots)
                for side in ("above", "below")
            ]
    return found


def waves(period: float, count: int) -> list[Feature]:
    """The sines and cosines of a season's first harmonics."""
    harmonics = range(1, min(count, int((period - 1) // 2)) + 1)
    return [Fourier(period, own, wave) for own in harmonics for wave in ("sin", "cos")]
