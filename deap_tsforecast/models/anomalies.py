"""Outliers and breaks: finding them, and taking them out of a series.

One idea finds both. Take the season and the drivers' effects out of the series, and compare what
follows each time with what came before it, over spans of 1, 2, 4, ... steps. A time is anomalous if
its change stands far above all but a few of the series' own. Spikes that recur therefore never do.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from .._core.arrays import Floats, Ints
from ..series.regression import least_squares
from ..series.remainder import Remainder, known_medians, median, remainders
from .recipe import RECIPE, Recipe

_FEWEST_VALUES = 8
_WIDEST_SPAN = 128
_MOST_ROUNDS = 30
_ORDER, _MOST_CASES = 5, 5000  # of the autoregression that forecasts each value
_NEARBY = 24  # the steps around an anomaly that it must stand out from


class Break(NamedTuple):
    """From position `start`, over `steps` steps, values moved to `factor * value + shift`."""

    start: int
    steps: int
    factor: float
    shift: float


def _progress(positions: Ints, start: Ints | int, steps: int) -> Floats:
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
            ahead = 1 - _progress(places, own.start, own.steps)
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


def _deviation(changes: Floats, span: int, recipe: Recipe) -> float:
    """The deviation of changes over `span` steps, less those that a few anomalies would cause.

    It is read from a high quantile, so that heavy tails count in full.
    """
    share = max(0.7, 1 - (2 / len(changes) + recipe.anomaly_share) * 2 * span)
    place = round(share * (len(changes) - 1))
    deviation = np.partition(np.abs(changes), place)[place] / NormalDist().inv_cdf((1 + share) / 2)
    return float(deviation) * (1 + recipe.anomaly_caution * span / len(changes))


def _resolution(values: Floats) -> float:
    """The least noise to allow for: rounding or, if the series mostly stands still, its usual move.

    It keeps the rare sales of an item from being outliers.
    """
    changes = np.abs(np.diff(values))
    moves = np.sort(changes[changes > 0])[:-2]  # a lone spike makes the last two
    usual = moves[int(len(moves) * np.mean(changes == 0))] if moves.size else 0.0
    return max(usual / 2, 1e-9 * median(np.abs(values)), 1e-300)


def _from_neighbours(rest: Floats, gaps: Ints, resolution: Floats, recipe: Recipe) -> Floats:
    """How many deviations each value lies from its neighbours on both sides."""
    changes = np.abs(np.diff(rest))
    distances = np.abs(rest - np.pad(known_medians(sliding_window_view(rest, 3)), 1, "edge"))
    sizes = distances / np.maximum(_deviation(changes, 1, recipe), resolution)
    sizes[-1] /= recipe.anomaly_doubt  # if the series wanders, its last jump may well be real
    sizes /= np.sqrt(gaps)
    # In a burst or a transient, the changes beside a value's own two are large as well.
    found = np.flatnonzero(sizes > recipe.anomaly_deviations)
    beside = sliding_window_view(np.pad(changes, 4, constant_values=np.nan), 8)[found]
    usual = known_medians(np.delete(beside, [3, 4], axis=1))
    sizes[found] *= distances[found] > recipe.anomaly_deviations * usual
    return sizes


def _from_forecast(rest: Floats, gaps: Ints, resolution: Floats, recipe: Recipe) -> Floats:
    """The same from a linear forecast, which is the sharper test unless the series wanders.

    A value counts only if, with its forecast in its place, the next ones are no surprise.
    """
    sizes = np.zeros(len(rest))
    if len(rest) < 6 * _ORDER:
        return sizes
    windows = sliding_window_view(rest - rest.mean(), _ORDER + 1)
    learned = windows[-_MOST_CASES:-1]
    weights = np.append(-least_squares(learned[:, :-1], learned[:, -1]).weights, 1)
    whole = sliding_window_view(np.append(gaps[1:], 1), _ORDER)[: len(windows)].max(axis=1) == 1
    misses = np.convolve(rest - rest.mean(), weights[::-1], "valid") * whole
    deviation = _deviation(misses, 1, recipe)
    returns = weights.sum() > 0.1 + 5 / len(rest)  # a short walk seems to return by chance
    if not returns and 1.25 * deviation > _deviation(np.diff(rest), 1, recipe):
        return sizes
    scaled = misses / np.maximum(deviation, resolution[_ORDER:])
    for at in np.flatnonzero(np.abs(scaled) > recipe.anomaly_deviations).tolist():
        after = scaled[at : at + _ORDER + 1]
        nearby = np.append(
            scaled[max(0, at - _ORDER) : at], after - after[0] * weights[::-1][: len(after)]
        )
        sizes[at + _ORDER] = abs(after[0]) * (np.abs(nearby).max() < abs(after[0]) / 2.5)
    return sizes


def _outliers(rest: Floats, places: Ints, resolution: Floats, recipe: Recipe) -> tuple[Ints, float]:
    """The positions of the furthest outliers, and how many deviations out the furthest is."""
    arguments = rest[places], np.diff(places, prepend=places[0] - 1), resolution, recipe
    sizes = _from_neighbours(*arguments)
    if sizes.max() <= recipe.anomaly_deviations:
        sizes = _from_forecast(*arguments)
    # A far larger one may have distorted the remainder, so the lesser wait for the next round.
    furthest = max(recipe.anomaly_deviations, sizes.max())
    return places[sizes > max(recipe.anomaly_deviations, furthest / 4)], furthest


def _largest_shift(
    rest: Floats, resolution: Floats, largest: float, period: int, recipe: Recipe
) -> tuple[int, int] | None:
    """The position and span of the greatest change of level, if it is over `largest` deviations."""
    rest, count = rest - median(rest), len(rest)
    sums, best = np.append(0, rest.cumsum()), None
    for span in (2**power for power in range(max(1, min(_WIDEST_SPAN, count // 12)).bit_length())):
        at = np.arange(2 * span, count - span + 1)
        before = (sums[at] - sums[at - 2 * span]) / (2 * span)
        changes = (sums[at + span] - sums[at]) / span - before
        changes -= median(changes)
        deviation = _deviation(changes, span, recipe)
        if span == 1:
            noise = np.maximum(deviation, resolution)
        # An oscillation cancels over its own period, but is not held to less than noise would be.
        sizes = np.abs(changes) / np.maximum(deviation, noise[at] / math.sqrt(span))
        sizes[at > count - period] /= recipe.anomaly_doubt  # so young, it may be seasonal
        for place in np.flatnonzero(sizes > largest).tolist():
            later = (rest[at[place] : at[place] + max(2, span)] - before[place]) / changes[place]
            lasting = (later > 0.5).sum() > max(1, span / 2)
            earlier = sizes[max(0, place - 3 * span - _NEARBY) : max(0, place - 3 * span + 1)]
            sudden = earlier.size and sizes[place] > 1.5 * earlier.max()
            if lasting and sudden and sizes[place] > largest:
                best, largest = (int(at[place]), span), sizes[place]
    return best


def _break(remainder: Remainder, places: Ints, offset: int) -> Break:
    """The step, or else the ramp, between two levels that best fits the remainder at `places`."""
    centred, count = remainder.values[places] - remainder.values[places].mean(), len(places)
    fits = []
    for steps in (2**power for power in range((count - 2).bit_length())):
        starts = np.arange(1, count - steps)
        shapes = _progress(np.arange(count), starts[:, None], steps)
        shapes -= shapes.mean(axis=1, keepdims=True)
        products, squares = np.einsum("ij,j->i", shapes, centred), np.square(shapes).sum(axis=1)
        best = int((products**2 / squares).argmax())
        size = products[best] / squares[best]
        # A ramp has more freedom than a step, so it must fit clearly better.
        left = np.square(centred - size * shapes[best]).sum() * (
            1 + (steps > 1) * (0.25 + 8 / count)
        )
        first, last = int(places[starts[best]]), int(places[starts[best] + steps - 1])
        fits.append((left, first, last, float(size)))
    _, first, last, size = min(fits)
    level = (math.exp(size), 0.0) if remainder.in_logs else (1.0, size)
    return Break(offset + first, last - first + 1, *level)


class _Examined(NamedTuple):
    """Anomalies, the series without them, and its remainders."""

    anomalies: Anomalies
    values: Floats
    remainders: list[Remainder]
    roughness: float


def _likely_breaks(state: _Examined, places: Ints, offset: int) -> list[Break]:
    """The move at `places` as an amount, and if the series has no negative value as a factor."""
    breaks = [_break(remainder, places, offset) for remainder in state.remainders]
    step = breaks[0]
    level = float(state.values[places[places < step.start - offset]].mean())
    if len(breaks) == 1 and np.nanmin(state.values) >= 0 and min(level, level + step.shift) > 0:
        breaks.append(step._replace(factor=1 + step.shift / level, shift=0.0))
    return breaks


def _resized(state: _Examined, places: Ints, offset: int) -> Break:
    """The latest break, measured again now that it no longer distorts the trend and season."""
    latest = state.anomalies.breaks[-1]
    shape = _progress(places + offset, latest.start, latest.steps)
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
    period: int = 1,
    known: Anomalies | None = None,
    start: int = 0,
    recipe: Recipe = RECIPE,
) -> Anomalies:
    """Find a series' outliers and breaks, the largest first.

    :param values: The series, with NaN for what is missing.
    :param drivers: Columns at least as long as the series. What they explain is no anomaly.
    :param period: The steps in a cycle.
    :param known: Anomalies to keep, with their reference position.
    :param start: The first position to examine.
    :param recipe: Its `anomaly_` fields say how far out an anomaly stands.
    """
    columns = [own[start : len(values)] for own in drivers]

    def examine(anomalies: Anomalies) -> _Examined:
        latest = replace(anomalies, reference=len(values))
        adjusted = latest.adjusted(values)[start:]
        each = remainders(adjusted, columns, period)
        factors = latest.levels(start + np.flatnonzero(np.isfinite(adjusted)))[0]
        return _Examined(anomalies, adjusted, each, each[0].roughness + np.log(factors).sum())

    if np.isfinite(values[start:]).sum() < _FEWEST_VALUES:
        return known or Anomalies()
    state = examine(known or Anomalies())
    for _ in range(_MOST_ROUNDS):
        found, places = state.anomalies, np.flatnonzero(np.isfinite(state.values))
        best, seen = state.remainders[0], state.values[places]
        resolution = _resolution(seen) / (seen if best.in_logs else np.ones(len(seen)))
        odd, size = _outliers(best.values, places, resolution, recipe)
        if shift := _largest_shift(best.values[places], resolution, size, period, recipe):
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
