"""Sample paths of a model that gives distributions: each draw is fed back as the next value."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._core import checks
from .._core.arrays import Floats, Ints
from ..series.features import Feature
from ..series.rows import History, Rows
from .mixture import MAX_DRAWS, mixture_of
from .model import Model
from .simulation import drivers_read, interpreted_runs, observed_for
from .transform import Transformed


@dataclass(frozen=True)
class _StandIn(Model):
    """Takes a model's place in a run, with forecasts from elsewhere."""

    forecasts: Callable[[Rows], Floats]
    values_read: int = 1
    steps_ahead: int = 1

    @property
    def inputs(self) -> frozenset[Feature]:
        return frozenset()

    @property
    def reach(self) -> int:
        return self.values_read

    @property
    def horizon(self) -> int:
        return self.steps_ahead

    def predict(self, rows: Rows) -> Floats:
        return self.forecasts(rows)

    def to_dict(self) -> dict[str, Any]:
        raise ValueError("a stand-in cannot be saved")


def _runs(
    model: Model, history: History, origins: Ints, steps: int, uniforms: Callable[[], Floats]
) -> Floats:
    if isinstance(model, Transformed):
        # Draws are made of the transformed series, so that undoing a power is exact.
        inner = _runs(model.model, model.transform.apply_to(history), origins, steps, uniforms)
        columns = iter(inner.T)
        undoing = replace(model, model=_StandIn(lambda _: next(columns)))
        return interpreted_runs(undoing, history, origins, steps, history.drivers)

    def drawn(rows: Rows) -> Floats:
        return mixture_of(model, rows).draw(uniforms())

    drawing = _StandIn(drawn, model.reach, model.horizon)
    return interpreted_runs(drawing, history, origins, steps, history.drivers)


def _replayed_changes(
    column: Floats, rows: Rows, steps: int, generator: np.random.Generator
) -> Floats:
    """How a driver moved over `steps` from a random time before each row's origin."""
    firsts = np.maximum(rows.firsts, np.isnan(column).argmin())[:, None]
    spans = np.maximum(rows.origins[:, None] - firsts, 1)
    offsets = (2 * spans * generator.random((len(rows), 1))).astype(np.int64) + np.arange(steps + 1)
    # At either end of what is known, the stretch turns back.
    values = column[np.minimum(firsts + np.abs(offsets % (2 * spans) - spans), len(column) - 1)]
    return np.nan_to_num(values[:, 1:] - values[:, :1])


def drawn_paths(
    model: Model,
    history: History,
    origins: Ints,
    steps: int,
    known_ahead: Collection[str],
    count: int,
    seed: int,
) -> Floats:
    """`count` futures from each origin, with an axis each for origins, futures and steps.

    At each step an origin's futures share the distribution evenly, which steadies their quantiles.
    A driver that is not `known_ahead` moves as it did from a random earlier time.
    """
    read = {name: history.driver(name) for name in sorted(drivers_read(model.inputs))}
    rows = Rows(replace(history, drivers=read), origins.repeat(count))
    reach = min(model.reach, rows.longest_past + steps) + model.horizon
    windows = rows.windows(reach, steps, known_ahead)
    for_values, for_drivers = np.random.default_rng(seed).spawn(2)
    for name in (own for own in read if own not in known_ahead):
        future = windows.drivers[name].reshape(len(rows), -1)[:, reach:]
        future += _replayed_changes(read[name], rows, steps, for_drivers)
    strata = np.tile(np.arange(count), (len(origins), 1))

    def uniforms() -> Floats:
        return (for_values.permuted(strata, axis=1).ravel() + for_values.random(len(rows))) / count

    with np.errstate(all="ignore"):
        paths = _runs(model, windows, windows.starts + reach - 1, steps, uniforms)
    return paths.reshape(len(origins), count, steps)


def sample_paths(model: Model, y: Any, h: int, n: int, exog: Any, seed: int) -> Floats:
    """See `ModelAverage.sample_paths`."""
    observed = observed_for(model, y, h, exog)
    steps = len(observed.values) - observed.length + h
    checks.whole("n", n, 1, MAX_DRAWS // (steps + min(model.reach, observed.length)))
    future = observed.history(h), np.array([observed.length - 1]), steps, observed.drivers
    (paths,) = drawn_paths(model, *future, n, checks.whole("seed", seed, 0))
    if np.isnan(paths[:, 0]).all() and observed.length < model.reach + model.horizon - 1:
        raise ValueError(f"the model reads {model.reach} values, but y has {observed.length}")
    return paths[:, -h:].T
