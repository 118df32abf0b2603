"""Forecasts from held-out origins, and their error over a whole horizon."""

import math
from dataclasses import replace

import numpy as np

from .._core.arrays import Floats, Ints
from ..models.average import ModelAverage
from ..models.bounded import Bounded
from ..models.model import Model
from ..models.recipe import Recipe
from ..series.memory import Analogue
from ..series.observed import Observed
from ..series.rows import History

MOST_MEASURED = 1000  # steps ahead, from every held-out origin
_STRAY_SPANS = 10  # how many times the series' length an exact rule is run for
_STEADY = 0.9  # of the series' range: what its first half spans, if it is not growing
_LOST = 1e-4  # of the series' range: a miss that is no longer rounding


def recalls(model: Model) -> bool:
    """Whether a model looks for analogues, which costs a search of the series at every step."""
    return any(isinstance(own, Analogue) for own in model.inputs)


def within_range(model: Model, observed: Observed, margin: float) -> Bounded:
    """A model that keeps to its recordings' range, widened by a share of it on each side."""
    values = observed.pooled().values
    room = margin * float(np.ptp(values))
    return Bounded(model, float(values.min()) - room, float(values.max()) + room)


def strays(model: Model, observed: Observed, recipe: Recipe) -> bool:
    """Whether an exact rule's rounding errors grow, and take it far outside a steady series' range.

    Its run starts early in the series. One that keeps to the known values may rightly go anywhere.
    """
    values, origins = observed.filled, observed.latest_origins(recipe.most_rows)
    origins = origins[origins >= model.reach - 1]
    low, high = np.nanmin(values), np.nanmax(values)
    if not len(origins) or np.ptp(values[: len(values) // 2]) < _STEADY * (high - low):
        return False
    steps = _STRAY_SPANS * len(origins)
    run = model.paths(observed.history(), origins[:1], steps, observed.known_ahead)[0]
    lost = np.abs(run - observed.actual(origins[:1], steps)[0]) > _LOST * (high - low)
    return bool(lost.any() and ((run < 2 * low - high) | (run > 2 * high - low)).any())


def paths_of(
    model: Model, observed: Observed, history: History, origins: Ints, steps: int
) -> Floats:
    """A member's paths in a series' `history`. An analogue may lie in an earlier recording."""
    if recalls(model) and observed.earlier:
        # No stretch that holds a missing value is an analogue, so none spans two recordings.
        before = np.concatenate([np.append(own.filled, np.nan) for own in observed.earlier])
        history = replace(history, values=np.append(before, history.values), drivers={})
        origins = origins + len(before)
    return model.paths(history, origins, steps, observed.known_ahead)


def combined_paths(
    average: ModelAverage, observed: Observed, history: History, origins: Ints, steps: int
) -> Floats:
    """The `paths_of` an average's members, combined by its weights."""
    each = [paths_of(own, observed, history, origins, steps).ravel() for own in average.models]
    return average.combine(np.array(each)).reshape(len(origins), steps)


def spread(first: int, last: int, count: int) -> Ints:
    """Up to so many positions, evenly spaced from the first to the last."""
    return np.unique(np.linspace(first, last, count).round().astype(np.int64))


def spaced(items: Ints, most: int) -> Ints:
    """Up to `most` of the `items`, evenly spread."""
    return items[spread(0, len(items) - 1, min(most, len(items)))]


def run_loss(model: Model, observed: Observed, held: int, steps: int, recipe: Recipe) -> float:
    """The mean logarithm of the error so far, along runs within a series' last `held` values.

    Logarithms keep the runs that get lost from deciding. Short runs are pooled in blocks first.
    """
    count = max(recipe.judged_runs, recipe.judged_runs * recipe.judged_steps // steps)
    origins = spread(observed.length - held - 1, observed.length - steps - 1, count)
    actual = observed.actual(origins, steps)
    paths, seen = paths_of(model, observed, observed.history(), origins, steps), ~np.isnan(actual)
    variance = float(np.nanvar(observed.values))
    with np.errstate(all="ignore"):
        squares = np.fmin(np.square(paths - actual) / variance, 1e6)
    blocks = spread(0, len(origins), recipe.judged_runs + 1)[:-1]
    sums, counts = (
        np.add.reduceat(own, blocks).cumsum(axis=1) for own in (squares * seen, 1 * seen)
    )
    means = sums[counts > 0] / counts[counts > 0]
    return float(np.log(means + 1e-22).mean()) + math.log(variance) if means.size else 0.0
