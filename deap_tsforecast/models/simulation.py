"""Multi-step forecasts from any model, for many origins at once."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from .._core import checks
from .._core.arrays import Floats, Ints
from ..series.features import DriverLag, Feature
from ..series.observed import Observed
from ..series.rows import History, Rows
from ..series.timeline import MAX_HORIZON

if TYPE_CHECKING:
    from .model import Model

# Each takes the arguments of `free_runs`, and gives its result sooner or else None. A family of
# models adds its own when it is imported, as it adds its kind to the registry.
SIMULATORS: list[Callable[..., Floats | None]] = []


def drivers_read(inputs: Iterable[Feature]) -> set[str]:
    """The names of the drivers among some inputs."""
    return {own.driver for own in inputs if isinstance(own, DriverLag)}


def free_runs(
    model: "Model",
    history: History,
    origins: Ints,
    steps: int,
    known_ahead: Collection[str] = (),
    shocks: Floats | None = None,
) -> Floats:
    """`Model.paths` by recursion: each forecast, plus its element of `shocks`, is fed back.

    A driver that is not `known_ahead` stays at its latest value.
    """
    for simulator in SIMULATORS:
        if (paths := simulator(model, history, origins, steps, known_ahead, shocks)) is not None:
            return paths
    return interpreted_runs(model, history, origins, steps, known_ahead, shocks)


def interpreted_runs(
    model: "Model",
    history: History,
    origins: Ints,
    steps: int,
    known_ahead: Collection[str] = (),
    shocks: Floats | None = None,
) -> Floats:
    """`free_runs` of any model, with one call of its `predict` for each step."""
    start, horizon = Rows(history, origins), model.horizon
    reach = min(model.reach, start.longest_past + steps) + horizon - 1
    whole = start.windows(reach, steps, known_ahead)
    paths = whole.values.reshape(len(origins), -1)
    drivers = {name: column.reshape(paths.shape) for name, column in whole.drivers.items()}
    starts, clocks, epochs = np.arange(len(origins)) * (reach + 1), whole.clocks, whole.epochs
    for step in range(steps):
        span = slice(step, step + reach + 1)
        recent = {name: column[:, span].ravel() for name, column in drivers.items()}
        window = History(paths[:, span].ravel(), recent, starts, clocks + step, epochs)
        paths[:, reach + step] = model.predict(Rows(window, starts + reach - horizon, horizon))
        if shocks is not None:
            paths[:, reach + step] += shocks[:, step]
    return paths[:, reach:]


def linear_runs(
    model: "Model",
    history: History,
    origins: Ints,
    steps: int,
    known_ahead: Collection[str],
    shocks: Floats,
) -> Floats:
    """`free_runs` of a direct model from one origin: a shock lasts as a latest surprise would."""
    from scipy.signal import fftconvolve  # slow to import

    values, origin = history.values.copy(), origins[:1]
    values[origin] += (nudge := 1e-4 * (np.nanmax(np.abs(values)) or 1))
    usual, nudged = (
        model.paths(own, origin, steps, known_ahead)
        for own in (history, replace(history, values=values))
    )
    response = np.append(1, (nudged - usual)[0, :-1] / nudge)
    return usual + fftconvolve(shocks, response[None], axes=1)[:, :steps]


def observed_for(model: "Model", y: Any, h: int, exog: Any) -> Observed:
    """A user's data, checked to hold the drivers that `model` reads at each of `h` targets."""
    checks.whole("h", h, 1, MAX_HORIZON)
    observed = Observed.with_future(y, exog)
    end = len(observed.values)
    at_target = [own for own in model.inputs if isinstance(own, DriverLag) and not own.lag]
    observed.require(drivers_read(at_target), end, end + h)
    return observed


def simulate(model: "Model", y: Any, h: int, exog: Any) -> Floats:
    """See `Model.simulate`."""
    observed = observed_for(model, y, h, exog)
    end, last = len(observed.values), observed.length - 1
    history, skipped = observed.history(h), end - observed.length
    path = model.paths(history, np.array([last]), skipped + h, observed.drivers)[0]
    if np.isnan(path[0]) and observed.length < model.reach + model.horizon - 1:
        raise ValueError(f"the model reads {model.reach} values, but y has {observed.length}")
    return path[skipped:]


def runaways(paths: Floats, values: Floats) -> Any:
    """Which of several members' paths after `values` are not finite, or far from the others."""
    sound = np.isfinite(paths).all(axis=1)
    if len(paths) > 1 and sound.any() and np.ptp(values):
        # Members may disagree by many times the series' range, growing with the step.
        middle = np.sort(paths[sound], axis=0)[np.newaxis, (sound.sum() - 1) // 2]
        room = (np.ptp(values) + np.abs(middle - values[-1])) * 10
        close = (np.abs(paths - middle) <= room).all(axis=1)
        sound = close if close.any() else sound
    return ~sound
