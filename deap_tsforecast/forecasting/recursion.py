"""Multi-step forecasts from any model, for many origins or simulated paths at once."""

from collections.abc import Collection
from typing import Any

import numpy as np

from .._core.arrays import Floats, Ints
from ..models.model import Model
from ..series.rows import History, Rows
from ..series.summaries import DriverSurprise, Summary


def reach_of(model: Any) -> int:
    """How many of the latest observations decide a model's forecast."""
    if hasattr(model, "reach"):
        return model.reach
    return max(map(reach_of, getattr(model, "models", model.inputs)), default=1)


def is_direct(model: Any) -> bool:
    """Whether a model's inputs are projected to any step ahead, so that it needs no recursion."""
    if hasattr(model, "models"):
        return all(map(is_direct, model.models))
    if hasattr(model, "preparation"):  # it is undone one step at a time
        return False
    inputs = model.inputs
    return bool(inputs) and all(isinstance(own, Summary | DriverSurprise) for own in inputs)


def steps_ahead(history: History, origins: Ints, horizon: int) -> Rows:
    """A row for each step up to `horizon` from each origin."""
    return Rows(history, origins.repeat(horizon), np.tile(np.arange(1, horizon + 1), len(origins)))


def rollout(
    model: Model,
    history: History,
    origins: Ints,
    horizon: int,
    known_ahead: Collection[str] = (),
    shocks: Floats | None = None,
) -> Floats:
    """Forecasts for steps 1 to `horizon`, one row an origin, from what was known at that origin.

    Each forecast, plus its element of `shocks`, becomes the next step's latest value. A driver
    that is not `known_ahead` stays at its latest value.
    """
    if shocks is None and is_direct(model):
        return model.predict(steps_ahead(history, origins, horizon)).reshape(len(origins), horizon)
    start = Rows(history, origins)
    reach = min(reach_of(model), int((origins - start.firsts).max()) + 1 + horizon)
    offsets = np.arange(1 - reach, horizon + 1)[:, None]
    paths = start.read(history.values, offsets).T.copy()
    paths[:, reach:] = np.nan
    drivers = {
        name: start.read(column, offsets if name in known_ahead else np.minimum(offsets, 0)).T
        for name, column in history.drivers.items()
    }
    starts, clocks = np.arange(len(origins)) * (reach + 1), start.times - reach
    epochs = start.time(0) - start.times
    for step in range(horizon):
        span = slice(step, step + reach + 1)
        recent = {name: column[:, span].ravel() for name, column in drivers.items()}
        window = History(paths[:, span].ravel(), recent, starts, clocks + step, epochs)
        paths[:, reach + step] = model.predict(Rows(window, starts + reach - 1))
        if shocks is not None:
            paths[:, reach + step] += shocks[:, step]
    return paths[:, reach:]
