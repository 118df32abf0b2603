"""Finding lone values that stand far from the rest."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..._core.arrays import Floats, Ints
from ...series.regression import least_squares
from ...series.remainder import known_medians
from ..recipe import Recipe
from .deviations import Ceiling, usual_deviation

_ORDER, _MOST_CASES = 5, 5000  # of the autoregression that forecasts each value


def _from_neighbours(
    rest: Floats, gaps: Ints, resolution: Floats, recipe: Recipe
) -> tuple[Floats, Floats]:
    """How far each value lies from its neighbours on both sides, and how far is usual."""
    changes, middles = np.abs(np.diff(rest)), known_medians(sliding_window_view(rest, 3))
    distances = np.abs(rest - np.pad(middles, 1, "edge"))
    deviations = np.maximum(usual_deviation(changes, 1, recipe), resolution) * np.sqrt(gaps)
    deviations[-1] *= recipe.anomaly_doubt  # if the series wanders, its last jump may well be real
    # In a burst or a transient, the changes beside a value's own two are large as well.
    found = np.flatnonzero(distances > recipe.anomaly_deviations * deviations)
    beside = sliding_window_view(np.pad(changes, 4, constant_values=np.nan), 8)[found]
    usual = known_medians(np.delete(beside, [3, 4], axis=1))
    distances[found] *= distances[found] > recipe.anomaly_deviations * usual
    return distances, deviations


def _from_forecast(
    rest: Floats, gaps: Ints, resolution: Floats, recipe: Recipe
) -> tuple[Floats, Floats]:
    """The same from a linear forecast, which is the sharper test unless the series wanders.

    A value counts only if, with its forecast in its place, the next ones are no surprise.
    """
    distances = np.zeros(len(rest))
    if len(rest) < 6 * _ORDER:
        return distances, resolution
    windows = sliding_window_view(rest - rest.mean(), _ORDER + 1)
    learned = windows[-_MOST_CASES:-1]
    weights = np.append(-least_squares(learned[:, :-1], learned[:, -1]).weights, 1)[::-1]
    whole = sliding_window_view(gaps[1:], _ORDER).max(axis=1) == 1
    misses = np.convolve(rest - rest.mean(), weights, "valid") * whole
    deviation = usual_deviation(misses, 1, recipe)
    returns = weights.sum() > 0.1 + 5 / len(rest)  # a short walk seems to return by chance
    if not returns and 1.25 * deviation > usual_deviation(np.diff(rest), 1, recipe):
        return distances, resolution
    deviations = np.maximum(deviation, resolution)
    for at in np.flatnonzero(np.abs(misses) > recipe.anomaly_deviations * deviations[_ORDER:]):
        before, after = misses[max(0, at - _ORDER) : at], misses[at : at + _ORDER + 1]
        nearby = np.append(before, after - after[0] * weights[: len(after)])
        distances[at + _ORDER] = abs(after[0]) * (np.abs(nearby).max() < abs(after[0]) / 2.5)
    return distances, deviations


def furthest_outliers(
    rest: Floats, places: Ints, resolution: Floats, ceiling: Ceiling, recipe: Recipe
) -> tuple[Ints, float]:
    """The positions of the furthest outliers, and how many deviations out the furthest is."""
    arguments = rest[places], np.diff(places, prepend=places[0] - 1), resolution, recipe
    for test in (_from_neighbours, _from_forecast):
        distances, deviations = test(*arguments)
        sizes = distances / deviations
        found = np.flatnonzero(sizes > recipe.anomaly_deviations)
        sizes[found] *= distances[found] <= ceiling(found, 0)
        if sizes.max() > recipe.anomaly_deviations:
            break
    # A far larger one may have distorted the remainder, so the lesser wait for the next round.
    furthest = max(recipe.anomaly_deviations, sizes.max())
    return places[sizes > max(recipe.anomaly_deviations, furthest / 4)], furthest
