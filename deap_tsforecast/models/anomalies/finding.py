"""The search for a series' anomalies: take out the largest, and look again."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..._core.arrays import Floats, Ints
from ...series.remainder import Remainder, remainders
from ..recipe import RECIPE, Recipe
from .breaks import fitted_break, largest_shift
from .deviations import least_noise
from .events import Anomalies, Break, progress
from .outliers import furthest_outliers

_FEWEST_VALUES = 5
_MOST_ROUNDS = 30


class _Examined(NamedTuple):
    """Anomalies, the series without them, and its remainders."""

    anomalies: Anomalies
    values: Floats
    remainders: list[Remainder]
    roughness: float


def _likely_breaks(state: _Examined, places: Ints, offset: int) -> list[Break]:
    """The move at `places` as an amount, and if the series has no negative value as a factor."""
    breaks = [fitted_break(remainder, places, offset) for remainder in state.remainders]
    step = breaks[0]
    level = float(state.values[places[places < step.start - offset]].mean())
    if len(breaks) == 1 and np.nanmin(state.values) >= 0 and min(level, level + step.shift) > 0:
        breaks.append(step._replace(factor=1 + step.shift / level, shift=0.0))
    return breaks


def _resized(state: _Examined, places: Ints, offset: int) -> Break:
    """The latest break, measured again now that it no longer distorts the trend and season."""
    latest = state.anomalies.breaks[-1]
    shape = progress(places + offset, latest.start, latest.steps)
    shape -= shape.mean()
    for remainder in state.remainders:
        size = float(shape @ remainder.values[places] / (shape @ shape))
        if remainder.in_logs and latest.factor != 1:
            return latest._replace(factor=latest.factor * math.exp(size))
        if not remainder.in_logs and latest.factor == 1:
            return latest._replace(shift=latest.shift + size)
    return latest


def find_anomalies(
    values: Floats,
    drivers: Sequence[Floats] = (),
    periods: Sequence[int] = (1,),
    known: Anomalies | None = None,
    start: int = 0,
    recipe: Recipe = RECIPE,
) -> Anomalies:
    """Find a series' outliers and breaks, the largest first.

    :param values: The series, with NaN for what is missing.
    :param drivers: Columns at least as long as the series. What they explain is no anomaly.
    :param periods: The steps in the main cycle, and in any longer ones that are multiples of it.
    :param known: Anomalies to keep, with their reference position.
    :param start: The first position to examine.
    :param recipe: Its `anomaly_` fields say how far out an anomaly stands.
    """
    columns = [own[start : len(values)] for own in drivers]

    def examine(anomalies: Anomalies) -> _Examined:
        latest = replace(anomalies, reference=len(values))
        adjusted = latest.adjusted(values)[start:]
        each = remainders(adjusted, columns, periods)
        factors = latest.levels(start + np.flatnonzero(np.isfinite(adjusted)))[0]
        return _Examined(anomalies, adjusted, each, each[0].roughness + np.log(factors).sum())

    if np.isfinite(values[start:]).sum() < _FEWEST_VALUES:
        return known or Anomalies()
    state = examine(known or Anomalies())
    for _ in range(_MOST_ROUNDS):
        found, places = state.anomalies, np.flatnonzero(np.isfinite(state.values))
        best, seen = state.remainders[0], state.values[places]
        resolution = least_noise(seen) / (seen if best.in_logs else np.ones(len(seen)))
        odd, size = furthest_outliers(best.values, places, resolution, recipe)
        if shift := largest_shift(best.values[places], resolution, size, periods[0], recipe):
            at, span = shift
            near = places[max(0, at - 3 * span) : at + 3 * span]
            breaks = _likely_breaks(state, near, start)
            options = [examine(replace(found, breaks=(*found.breaks, own))) for own in breaks]
            # The first suits the series, so another must leave clearly less.
            state = min(options, key=lambda own: own.roughness - 2 * (own is options[0]))
            state = examine(replace(found, breaks=(*found.breaks, _resized(state, near, start))))
        elif odd.size:
            outliers = sorted({*found.outliers, *(start + odd).tolist()})
            state = examine(replace(found, outliers=tuple(outliers)))
        else:
            break
    return state.anomalies
