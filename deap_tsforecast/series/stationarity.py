"""Tests for a unit root and for a season, which decide what to take out of a series."""

import math
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from .._core.arrays import Floats
from .regression import least_squares

# The 1% critical value as a polynomial in 1 / cases, without and with a trend: MacKinnon (2010),
# "Critical Values for Cointegration Tests".
_ONE_PERCENT = {
    False: (-3.43035, -6.5393, -16.786, -79.433),
    True: (-3.95877, -9.0531, -28.428, -134.155),
}
_FEWEST_FOR_LAGS = 16
_CLEAR_SLOPE = 3.5  # the t statistic of a trend that is worth removing


class UnitRootTest(NamedTuple):
    """The Dickey-Fuller statistic, its 1% critical value, and the t statistic of the trend."""

    statistic: float
    critical: float
    slope: float

    def rejects(self) -> bool:
        """Whether the series returns to its level or line."""
        return self.statistic < self.critical


def dickey_fuller(values: Floats, trend: bool = False) -> UnitRootTest:
    """The augmented Dickey-Fuller test of whether a series wanders like a random walk.

    Each change is regressed on the level and on up to 8 changes before it.

    :param values: The series. Cases that touch a NaN are left out.
    :param trend: Whether the alternative is a return to a straight line, rather than to a level.
    :returns: The test, with the critical value for this number of cases.
    """
    count = int(np.isfinite(values).sum())
    # The critical values allow for no lags, which on fewer than 16 values would show.
    most = min(int(count ** (1 / 3)), 8) if count >= _FEWEST_FOR_LAGS else 0
    for order in range(most, -1, -1):
        windows = sliding_window_view(np.append(values, [np.nan, np.nan]), order + 2)
        times = np.flatnonzero(np.isfinite(windows).all(axis=1))
        if 2 * len(times) >= count:  # or else gaps leave too few cases for so many lags
            break
    if len(times) <= order + 2 + trend:
        return UnitRootTest(0.0, -math.inf, 0.0)
    level, changes = windows[times, -2], np.diff(windows[times])
    steady = [np.ones(len(times)), times - times.mean()][: 1 + trend]
    design = np.column_stack([level - level.mean(), changes[:, :-1], *steady])
    statistics = least_squares(design, changes[:, -1]).t_statistics.tolist()
    critical = sum(own / len(times) ** power for power, own in enumerate(_ONE_PERCENT[trend]))
    return UnitRootTest(statistics[0], critical, statistics[-1] if trend else 0.0)


def trend_of(values: Floats) -> str:
    """The trend to remove from a series.

    :param values: The series.
    :returns: "difference" unless a unit root is rejected at 1%, or the series zigzags; then
        "linear" or "none".
    """
    around_a_line = dickey_fuller(values, trend=True)
    if around_a_line.rejects() and abs(around_a_line.slope) > _CLEAR_SLOPE:
        return "linear"
    # The test has little power against a zigzag, which is no walk: its neighbours differ most.
    changes = np.diff(values)[np.isfinite(np.diff(values))]
    zigzags = len(changes) > _FEWEST_FOR_LAGS and changes.var() > 2 * np.nanvar(values)
    return "none" if zigzags or dickey_fuller(values).rejects() else "difference"


def has_season(values: Floats, period: int) -> bool:
    """Whether a series' changes differ by season far more than chance allows.

    :param values: The series, with nothing missing.
    :param period: The number of steps in a cycle.
    :returns: The verdict of an F test; False for three cycles or fewer.
    """
    if period < 2 or len(values) <= 3 * period:
        return False
    changes = np.diff(values) - np.diff(values).mean()
    seasons = np.arange(len(changes)) % period
    between = (np.bincount(seasons, changes) ** 2 / np.bincount(seasons)).sum()
    within = max((changes**2).sum() - between, 0) / (len(changes) - period)
    return bool(between / (period - 1) > within * (1 + 5 * math.sqrt(2 / (period - 1))))
