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
from ..series.remainder import Remainder, known_medians, median, remainders
from .recipe import RECIPE, Recipe

_FEWEST_VALUES = 8
_WIDEST_SPAN = 128
_MOST_ROUNDS = 30
_NEARBY = 24  # the steps around an anomaly that it must stand out from


class Break(NamedTuple):
    """From position `start`, over `steps` steps, values moved to `factor * value + shift`."""

    start: int
    steps: int
    factor: float
    shift: float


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
            ahead = 1 - np.clip((places + 1 - own.start) / own.steps, 0, 1)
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
    """The noise of rounding. It keeps rare sales of one item from being outliers."""
    changes = np.abs(np.diff(values))
    changes = changes[changes > 0]
    smallest = np.partition(changes, 2)[2] if len(changes) > 2 else 0.0  # a lone spike makes two
    return max(smallest / 2, 1e-9 * median(np.abs(values)), 1e-300)


def _running_medians(values: Floats, width: int) -> Floats:
    return np.sort(sliding_window_view(values, width))[:, width // 2]


def _outliers(rest: Floats, resolution: Floats, recipe: Recipe) -> tuple[Ints, float]:
    """The values furthest from their neighbours on both sides, and how many deviations that is."""
    changes = np.abs(np.diff(rest))
    distances = np.abs(rest - np.pad(_running_medians(rest, 3), 1, "edge"))
    sizes = distances / np.maximum(_deviation(changes, 1, recipe), resolution)
    # In a noisy series, the medians of several values on each side give a sharper test.
    width = min(_NEARBY // 2, len(rest) // 4) | 1
    medians, unknown = _running_medians(rest, width), np.full(width, np.inf)
    before, after = np.abs(rest[width:] - medians[:-1]), np.abs(rest[:-width] - medians[1:])
    wider = np.minimum(np.append(unknown, before), np.append(after, unknown)).clip(0, 2 * distances)
    sizes = np.maximum(sizes, wider / np.maximum(_deviation(before, 1, recipe), resolution))
    # A far larger one may have distorted the remainder, so the lesser wait for the next round.
    found = np.flatnonzero(sizes > max(recipe.anomaly_deviations, sizes.max() / 4))
    # In a burst or a transient, the changes beside a value's own two are large as well.
    beside = np.pad(changes, 4, constant_values=np.nan)[
        np.add.outer(found, [0, 1, 2, 5, 6, 7]).astype(np.int64)
    ]
    found = found[distances[found] > recipe.anomaly_deviations * known_medians(beside)]
    return found, sizes[found].max(initial=recipe.anomaly_deviations)


def _largest_shift(
    rest: Floats, resolution: Floats, largest: float, recipe: Recipe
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
        shapes = np.clip((np.arange(count) + 1 - starts[:, None]) / steps, 0, 1)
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
        odd, size = _outliers(best.values[places], resolution, recipe)
        if shift := _largest_shift(best.values[places], resolution, size, recipe):
            at, span = shift
            breaks = _likely_breaks(state, places[max(0, at - 3 * span) : at + 3 * span], start)
            options = [examine(replace(found, breaks=(*found.breaks, own))) for own in breaks]
            # The first suits the series, so another must leave clearly less.
            state = min(options, key=lambda own: own.roughness - 2 * (own is options[0]))
        elif odd.size:
            outliers = sorted({*found.outliers, *(start + places[odd]).tolist()})
            state = examine(replace(found, outliers=tuple(outliers)))
        else:
            break
    return state.anomalies
