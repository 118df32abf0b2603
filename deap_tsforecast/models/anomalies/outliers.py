"""Finding lone values that stand far from the rest."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..._core.arrays import Floats, Ints
from ...series.regression import least_squares
from ...series.remainder import known_medians
from ..recipe import Recipe
from .deviations import usual_deviation

_ORDER, _MOST_CASES = 5, 5000  # of the autoregression that forecasts each value


def _from_neighbours(rest: Floats, gaps: Ints, resolution: Floats, recipe: Recipe) -> Floats:
    """How many deviations each value lies from its neighbours on both sides."""
    changes = np.abs(np.diff(rest))
    distances = np.abs(rest - np.pad(known_medians(sliding_window_view(rest, 3)), 1, "edge"))
    sizes = distances / np.maximum(usual_deviation(changes, 1, recipe), resolution)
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
    deviation = usual_deviation(misses, 1, recipe)
    returns = weights.sum() > 0.1 + 5 / len(rest)  # a short walk seems to return by chance
    if not returns and 1.25 * deviation > usual_deviation(np.diff(rest), 1, recipe):
        return sizes
    scaled = misses / np.maximum(deviation, resolution[_ORDER:])
    for at in np.flatnonzero(np.abs(scaled) > recipe.anomaly_deviations).tolist():
        after = scaled[at : at + _ORDER + 1]
        nearby = np.append(
            scaled[max(0, at - _ORDER) : at], after - after[0] * weights[::-1][: len(after)]
        )
        sizes[at + _ORDER] = abs(after[0]) * (np.abs(nearby).max() < abs(after[0]) / 2.5)
    return sizes


def furthest_outliers(
    rest: Floats, places: Ints, resolution: Floats, recipe: Recipe
) -> tuple[Ints, float]:
    """The positions of the furthest outliers, and how many deviations out the furthest is."""
    arguments = rest[places], np.diff(places, prepend=places[0] - 1), resolution, recipe
    sizes = _from_neighbours(*arguments)
    if sizes.max() <= recipe.anomaly_deviations:
        sizes = _from_forecast(*arguments)
    # A far larger one may have distorted the remainder, so the lesser wait for the next round.
    furthest = max(recipe.anomaly_deviations, sizes.max())
    return places[sizes > max(recipe.anomaly_deviations, furthest / 4)], furthest
