"""The search for a series' anomalies: take out the largest, and look again."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..._core.arrays import Floats, Ints
from ...series.remainder import Remainder, remainders
from ..recipe import RECIPE, Recipe
from .breaks import fitted_break, largest_shift
from .deviations import least_noise
from .events import Anomalies, Break, progress
from .outliers import furthest_outliers

Errors = Callable[[Anomalies], Floats]

_FEWEST_VALUES = 5
_MOST_ROUNDS = 30
_FORESEEN = 1.5  # a model foresaw a change that is more than this times its errors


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


def _unforeseen(errors: Errors | None, state: _Examined, at: Ints, span: int) -> Floats:
    """The most that a change at each of `at` can count for: about a model's largest error there."""
    if errors is None or not at.size:
        return np.full(len(at), np.inf)
    known = np.isfinite(state.values)
    misses, seen = errors(state.anomalies)[known], state.values[known]
    if state.remainders[0].in_logs:
        misses = misses / np.clip(seen - misses, 1e-300, seen)
    sizes = np.pad(np.nan_to_num(np.abs(misses), nan=np.inf, posinf=np.inf), span)
    return _FORESEEN * sliding_window_view(sizes, 2 * span + 1)[at].max(axis=1)


def _by_first_error(found: Anomalies, values: Floats, start: int, errors: Errors) -> Anomalies:
    """With the latest break sized so that a model forecasts its first value, if that is better.

    A precise model measures a step far more closely than the means on its two sides do.
    """
    *earlier, latest = found.breaks
    value, miss = values[latest.start], errors(found)[latest.start - start]
    if latest.factor == 1:
        exact = latest._replace(shift=float(latest.shift + miss))
    else:
        exact = latest._replace(factor=float(latest.factor * value / (value - miss)))
    if not (exact.factor > 0 and math.isfinite(exact.factor + exact.shift)):
        return found
    other = replace(found, breaks=(*earlier, exact))
    return min(found, other, key=lambda own: np.nansum(np.abs(errors(own))))


def find_anomalies(
    values: Floats,
    drivers: Sequence[Floats] = (),
    periods: Sequence[int] = (1,),
    known: Anomalies | None = None,
    start: int = 0,
    recipe: Recipe = RECIPE,
    errors: Errors | None = None,
    breaks: bool = True,
) -> Anomalies:
    """Find a series' outliers and breaks, the largest first.

    :param values: The series, with NaN for what is missing.
    :param drivers: Columns at least as long as the series. What they explain is no anomaly.
    :param periods: The steps in the main cycle, and in any longer ones that are multiples of it.
    :param known: Anomalies to keep, with their reference position.
    :param start: The first position to examine.
    :param recipe: Its `anomaly_` fields say how far out an anomaly stands.
    :param errors: Gives a fitted model's one-step errors from `start` on, under some anomalies.
        What that model foresaw is no anomaly. It is called only if there is something to ask about.
    :param breaks: Whether to look for breaks too.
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
        unforeseen = partial(_unforeseen, errors, state)
        odd, size = furthest_outliers(best.values, places, resolution, unforeseen, recipe)
        rest = best.values[places]
        shift = breaks and largest_shift(rest, resolution, unforeseen, size, periods[0], recipe)
        if shift:
            at, span = shift
            near = places[max(0, at - 3 * span) : at + 3 * span]
            likely = _likely_breaks(state, near, start)
            options = [examine(replace(found, breaks=(*found.breaks, own))) for own in likely]
            # The first suits the series, so another must leave clearly less.
            moved = min(options, key=lambda own: own.roughness - 2 * (own is options[0]))
            found = replace(found, breaks=(*found.breaks, _resized(moved, near, start)))
            moved = examine(_by_first_error(found, values, start, errors) if errors else found)
            # A break that measures nothing would be found again in every round.
            breaks = np.nanmax(np.abs(moved.values - state.values)) > least_noise(seen)
            state = moved if breaks else state
        elif odd.size:
            outliers = sorted({*found.outliers, *(start + odd).tolist()})
            state = examine(replace(found, outliers=tuple(outliers)))
        else:
            break
    return state.anomalies
