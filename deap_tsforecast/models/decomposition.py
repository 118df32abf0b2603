"""Splitting any model's forecast into named parts, by asking what it would be without each."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from .._core import checks
from .._core.arrays import Floats
from ..series.categories import flags_of, is_flag
from ..series.rows import History
from .effects.terms import driver_part

Forecast = Callable[[History, int], Floats]  # so many steps after a history's last known value


def _held(history: History, values: Mapping[str, float]) -> History:
    still = {name: np.full(len(history.values), value) for name, value in values.items()}
    return replace(history, drivers={**history.drivers, **still})


def _usual_values(
    history: History, drivers: Sequence[str], known: int
) -> dict[str, dict[str, float]]:
    """For each part, its drivers with the values at which they have no effect by definition."""
    parts: dict[str, dict[str, float]] = {}
    for name in drivers:
        flag = is_flag(past := history.drivers[name][:known])
        # The flags of a text column are never all off.
        usual = 0.0 if flag and "=" not in name else float(np.nanmean(past))
        parts.setdefault(driver_part(name, flag), {})[name] = usual
    return parts


def _season(past: Floats, path: Floats, period: int) -> Floats:
    """A path less its centred moving mean over a cycle. Its last half cycle is only read."""
    half = period // 2
    weights = np.convolve(np.ones(period), np.ones(2 - period % 2))
    joined = np.append(np.pad(past, (half, 0), "edge")[-half:], path)
    return path[:-half] - np.convolve(joined, weights / weights.sum(), "valid")


def decomposed(
    forecast: Forecast,
    history: History,
    known: int,
    drivers: Sequence[str],
    season: tuple[str, int],
) -> dict[str, Floats]:
    """Parts that add up to a forecast: "level", the season, and each driver.

    A driver's part is what the forecast loses when that driver stays at its mean, or a flag off.
    It is averaged over two opposite orders of taking the drivers away. The season is what is left,
    less its moving mean.

    :param forecast: Gives the forecast under any drivers.
    :param history: The series, with room for the forecast after its `known` values.
    :param known: How many values there are before the forecast.
    :param drivers: The drivers that the model reads.
    :param season: Its name and its steps; 1 for none.
    """
    steps, (name, period) = len(history.values) - known, season
    usual = _usual_values(history, drivers, known)
    whole, parts = forecast(history, steps), {part: np.zeros(steps) for part in usual}
    for order in ([*usual], [*usual][::-1]):
        held, before = history, whole
        for part in order:
            after = forecast(held := _held(held, usual[part]), steps)
            parts[part] += (before - after) / 2
            before = after
    if period > 1:
        half = period // 2
        longer = {own: np.pad(column, (0, half), "edge") for own, column in held.drivers.items()}
        held = replace(held, values=np.append(held.values, np.full(half, np.nan)), drivers=longer)
        parts = {name: _season(held.values[:known], forecast(held, steps + half), period)} | parts
    return {"level": whole - sum(parts.values())} | parts


def response_curve(
    mean_under: Callable[[History], float], history: History, driver: str, points: int
) -> pd.Series:
    """How a series' mean changes as one driver is held at each value, instead of at its median.

    A text column is held at each category, instead of at its commonest.
    """
    if driver in history.drivers:
        low, middle, high = np.nanquantile(column := history.drivers[driver], (0, 0.5, 1))
        count = 2 if is_flag(column) else checks.whole("points", points, 2, 1000)
        grid = pd.Index(np.linspace(low, high, count), name=driver)
        settings = [{driver: own} for own in (*grid, middle)]
    else:
        flags = flags_of(driver, history.drivers)
        grid = pd.Index([own.removeprefix(f"{driver}=") for own in flags], name=driver)
        commonest = max(flags, key=lambda own: np.nansum(history.drivers[own]))
        settings = [{own: float(own == on) for own in flags} for on in (*flags, commonest)]
    *means, usual = (mean_under(_held(history, own)) for own in settings)
    return pd.Series(means, grid, name="effect") - usual
