"""A series less its trend, season and drivers' effects, by estimates that outliers do not move."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._core.arrays import Floats
from .regression import least_absolute

_MOST_CASES = 5000
_LONGEST_DELAY = 48
_WIDE_SWING = 0.25  # a usual change of logarithm


class Remainder(NamedTuple):
    """What is left of a series, or of its logarithm.

    `roughness` is minus the log-likelihood of its changes, in the series' own units, with a
    charge for a season and for logarithms.
    """

    values: Floats
    in_logs: bool
    roughness: float


def median(values: Floats) -> float:
    """The middle of the known values. On short series it is many times faster than NumPy's."""
    known = values[np.isfinite(values)]
    return float(np.partition(known, len(known) // 2)[len(known) // 2]) if known.size else 0.0


def known_medians(table: Floats) -> Floats:
    """The median of each line's known values. Of two middle ones it takes the nearer to zero."""
    ranked, counts = np.sort(table), np.isfinite(table).sum(axis=1)
    lines = np.arange(len(table))
    return np.clip(0, ranked[lines, (counts - 1) // 2], ranked[lines, counts // 2])


def _trend(values: Floats, period: int) -> Floats:
    """A line whose slope is the mean change over whole cycles, less the changes far from usual."""
    span = period * max(1, min(32, len(values) // 6) // period)
    changes = values[span:] - values[:-span]
    distances = np.abs(changes - median(changes))
    usual = changes[distances <= 6 * median(distances)]
    return usual.sum() / max(1, len(usual)) / span * np.arange(len(values), dtype=np.float64)


def _season(values: Floats, period: int) -> Floats:
    """Each value's seasonal effect, by one sweep of Tukey's median polish."""
    padding = -len(values) % period
    cycles = np.append(np.full(padding, np.nan), values).reshape(-1, period)
    seasons = (cycles - known_medians(cycles)[:, None]).T
    pattern = np.where(np.isfinite(seasons).sum(axis=1) > 1, known_medians(seasons), 0)
    return np.tile(pattern, len(cycles))[padding:]


def _driver_effects(values: Floats, drivers: Sequence[Floats]) -> Floats:
    """A curve in each driver, at once and at its likeliest delay.

    It is fitted to changes, which a wandering or shifted level does not disturb.
    """
    changes, columns = np.diff(values), []
    cases = np.flatnonzero(np.isfinite(changes))[-_MOST_CASES:]
    for driver in drivers:
        driver = np.nan_to_num(driver - median(driver))
        two_valued = ((driver == driver.min()) | (driver == driver.max())).all()
        moves, delays = np.diff(driver), range(min(_LONGEST_DELAY, len(values) // 4) + 1)
        links = [abs(changes[cases] @ moves.take(cases - own, mode="clip")) for own in delays]
        for delay in sorted({0, int(np.argmax(links))}):
            late = driver.take(np.arange(len(driver)) - delay, mode="clip")
            knots = np.quantile(late, np.linspace(0, 1, 2 + min(7, len(values) // 60))[1:-1])
            bends = [late**2, *(np.maximum(late, knot) for knot in knots)]
            columns += [late, *([] if two_valued else bends)]
    if not 0 < 3 * len(columns) <= len(cases):
        return np.zeros(len(values))
    design = np.column_stack([*(own[cases + 1] - own[cases] for own in columns), cases >= 0])
    weights = least_absolute(design, changes[cases])
    return sum(map(np.multiply, weights, columns), np.zeros(len(values)))


def _remainder(
    bent: Floats, undriven: Floats, drivers: Sequence[Floats], period: int, in_logs: bool
) -> Remainder:
    rest, season = undriven, np.zeros(len(bent))
    for sweep in range(2 if drivers and period > 1 else 1):  # each is estimated without the other
        rest = bent - _driver_effects(bent - season, drivers) if sweep else rest
        rest = rest - _trend(rest, period)
        season = _season(rest, period) if period > 1 else season
    rest -= season
    known = np.isfinite(rest)
    size = math.log(np.abs(np.diff(rest[known])).mean() + 1e-300)
    size += bent[known].mean() if in_logs else 0
    return Remainder(rest, in_logs, known.sum() * size + (period - 1) / 2 + 2 * in_logs)


def remainders(
    values: Floats, drivers: Sequence[Floats], periods: Sequence[int]
) -> list[Remainder]:
    """The remainder of a series and, where that suits it, of its logarithm; the smoother first.

    :param values: The series, with NaN for what is missing.
    :param drivers: Columns as long as the series.
    :param periods: The lengths of cycles. The season that leaves least, if any, is removed.
    """
    periods = sorted({1, *(own for own in periods if 1 < own <= len(values) / 2)})

    def smoothest(in_logs: bool) -> Remainder:
        bent = np.log(values) if in_logs else values
        undriven = bent - _driver_effects(bent, drivers)
        each = (_remainder(bent, undriven, drivers, own, in_logs) for own in periods)
        return min(each, key=_roughness)

    plain = smoothest(False)
    logged = smoothest(True) if np.nanmin(values) > 0 else None
    # The logarithm of a series that swings widely makes each trough look like an event.
    if logged is None or median(np.abs(np.diff(logged.values))) > _WIDE_SWING:
        return [plain]
    return sorted((plain, logged), key=_roughness)


def _roughness(remainder: Remainder) -> float:
    return remainder.roughness
