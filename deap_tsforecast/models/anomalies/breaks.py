"""Finding and measuring a lasting move to another level."""

import math

import numpy as np

from ..._core.arrays import Floats, Ints
from ...series.remainder import Remainder, median
from ..recipe import Recipe
from .deviations import Ceiling, usual_deviation
from .events import Break, progress

_WIDEST_SPAN = 128
_NEARBY = 24  # the steps before a break that it must stand out from
_MOST_ALIKE = 3  # more breaks of one size are the series' own, as weekends are


def _is_break(sizes: Floats, place: int, span: int, later: Floats) -> bool:
    """Whether a large change lasts, comes out of quiet, and is not one of many like it.

    `later` holds the following values, as shares of the change.
    """
    earlier = sizes[max(0, place - 3 * span - _NEARBY) : max(0, place - 3 * span + 1)]
    if (later > 0.5).sum() <= max(1, span / 2) or not 1.5 * earlier.max(initial=0) < sizes[place]:
        return False
    others = np.diff(np.flatnonzero(sizes > sizes[place] / 1.5)) > 3 * span
    return bool(earlier.size and others.sum() < _MOST_ALIKE)


def largest_shift(
    rest: Floats, resolution: Floats, ceiling: Ceiling, largest: float, period: int, recipe: Recipe
) -> tuple[int, int] | None:
    """The position and span of the greatest change of level, if it is over `largest` deviations."""
    rest, count = rest - median(rest), len(rest)
    sums, best = np.append(0, rest.cumsum()), None
    for span in (2**power for power in range(max(1, min(_WIDEST_SPAN, count // 12)).bit_length())):
        at = np.arange(2 * span, count - span + 1)
        before = (sums[at] - sums[at - 2 * span]) / (2 * span)
        changes = (sums[at + span] - sums[at]) / span - before
        changes -= median(changes)
        elsewhere = np.abs(at - at[np.abs(changes).argmax()]) >= 1.5 * (span - 1)
        deviation = usual_deviation(changes[elsewhere], span, recipe)
        if span == 1:
            noise = np.maximum(deviation, resolution)
        # An oscillation cancels over its own period, but is not held to less than noise would be.
        sizes = np.abs(changes) / np.maximum(deviation, noise[at] / math.sqrt(span))
        doubted = sizes / np.where(at > count - period, recipe.anomaly_doubt, 1)  # maybe seasonal
        found = np.flatnonzero(doubted > largest)
        found = found[np.abs(changes[found]) <= ceiling(at[found], span + 1)]
        for place in found[np.argsort(-doubted[found])][: 8 * span + 100].tolist():
            later = (rest[at[place] : at[place] + max(2, span)] - before[place]) / changes[place]
            if _is_break(sizes, place, span, later):
                best, largest = (int(at[place]), span), doubted[place]
                break
    return best


def fitted_break(remainder: Remainder, places: Ints, offset: int) -> Break:
    """The step, or else the ramp, between two levels that best fits the remainder at `places`."""
    centred, count = remainder.values[places] - remainder.values[places].mean(), len(places)
    fits = []
    for steps in (2**power for power in range((count - 2).bit_length())):
        starts = np.arange(1, count - steps)
        shapes = progress(np.arange(count), starts[:, None], steps)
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
