"""One series with its chosen members: everything that forecasting it needs."""

import math
import warnings
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from .._core import checks
from .._core.arrays import Floats
from ..evolution.averaging import ModelAverage
from ..series.coercion import as_series, is_indexed, time_index
from ..series.features import DriverLag
from ..series.observed import Observed
from ..series.rows import History, Rows
from ..series.timeline import MAX_HORIZON
from .candidates import smoothing_model
from .intervals import Spread
from .recursion import rollout
from .skill import Skill

MAX_PATH_CELLS = 50_000_000
_USUAL_GAPS = 0.25
Levels = float | Iterable[float] | None


class FallbackWarning(UserWarning):
    """A forecast or a fit was not made in the usual way."""


def warn_of_gaps(series: Mapping[Hashable, Observed]) -> None:
    """Say when much of a series is missing, which may mean that its step was misread."""
    sparse = [key for key, own in series.items() if np.isnan(own.values).mean() > _USUAL_GAPS]
    if sparse:
        own = series[sparse[0]]
        which = "y" if sparse[0] is None else f"series {sparse[0]!r}"
        others = f" (and {len(sparse) - 1:,} more)" if len(sparse) > 1 else ""
        warnings.warn(
            f"{which}{others} has no value at {np.isnan(own.values).mean():.0%} of the times "
            f"{', '.join(own.times(0, 3).astype(str))}, ...; they are filled from earlier values",
            FallbackWarning,
            3,
        )


def checked_levels(level: Levels) -> list[float]:
    """Interval levels in percent."""
    several = isinstance(level, Iterable) and not isinstance(level, str)
    given: Any = level
    levels = given if several else [] if level is None else [level]
    return list(
        dict.fromkeys(checks.number("level (in percent)", own, 1, 99.9999) for own in levels)
    )


@dataclass(frozen=True, eq=False)
class Fitted:
    """`names` gives the kind of each member of `model`; `notes`, what fitting fell back on."""

    observed: Observed
    model: ModelAverage
    names: Sequence[str]
    spread: Spread
    skill: Skill | None
    notes: Sequence[str]
    floor: float = math.nan

    def __post_init__(self) -> None:
        if math.isnan(self.floor):  # a series that has never been negative is not forecast to be
            object.__setattr__(
                self, "floor", 0.0 if np.nanmin(self.observed.values) >= 0 else -np.inf
            )

    def following(self, observed: Observed) -> "Fitted":
        """The same members, at the end of other data."""
        return replace(
            self,
            observed=observed,
            floor=self.floor if np.nanmin(observed.values) >= 0 else -np.inf,
        )

    def updated(self, y: Any, exog: Any) -> "Fitted":
        """With new observations. Bare values follow the last one; a Series goes by its index."""
        observed, end = self.observed, len(self.observed.values)
        series = as_series([y] if np.isscalar(y) else y)
        if not is_indexed(y):
            series = series.set_axis(observed.times(end, end + len(series)))
        index = y.index if is_indexed(y) else series.index
        if exog is not None and not observed.drivers:
            raise ValueError("drivers were given, but the model was fitted with none")
        merged = observed.merged(series, exog, index)
        unnumbered = isinstance(index, pd.RangeIndex) and index[0] == 0 and len(index) < end
        if unnumbered and not np.array_equal(merged.values, observed.values, equal_nan=True):
            raise ValueError(
                "y is indexed from 0, so it would overwrite the start of the series; "
                "give it its times, or pass y.to_numpy() to append it"
            )
        absent = [name for name, own in merged.drivers.items() if own is observed.drivers[name]]
        self._require_drivers(merged, absent, end, len(merged.values))
        return self.following(merged)

    def _require_drivers(
        self, observed: Observed, names: Iterable[str], start: int, stop: int
    ) -> None:
        read = {own.driver for own in self.model.inputs if isinstance(own, DriverLag)}
        for name in sorted(read.intersection(names)):
            known = np.isfinite(np.append(observed.drivers[name][start:stop], np.nan))
            if known.argmin() < stop - start:
                at = start + int(known.argmin())
                raise ValueError(
                    f"driver {name!r} is needed at {observed.times(at, at + 1)[0]}; give it in exog"
                )

    def _ahead(self, h: int, exog: Any, strict: bool = True) -> tuple[History, int]:
        """The history with room for `h` steps, and how many missing values come before them."""
        observed, end = self.observed, len(self.observed.values)
        checks.whole("h", h, 1, MAX_HORIZON)
        if exog is not None:
            if not observed.known_ahead:
                raise ValueError("future drivers were given, but none was declared known_ahead")
            observed = observed.merged(
                None, exog, observed.times(end, end + h), observed.known_ahead
            )
        self._require_drivers(observed, observed.known_ahead if strict else (), end, end + h)
        return observed.history(h), end - observed.length

    def _point(self, history: History, steps: int) -> Floats:
        """The weighted mean of the members' own rollouts, less any that has run away."""
        observed, model = self.observed, self.model
        origin = np.array([observed.length - 1])
        paths = np.vstack(
            [rollout(m, history, origin, steps, observed.known_ahead) for m in model.models]
        )
        sound = np.isfinite(paths).all(axis=1)
        if len(paths) > 1 and sound.any() and np.ptp(observed.filled):
            # Members may disagree by many times the series' range, growing with the step.
            middle = np.sort(paths[sound], axis=0)[np.newaxis, (sound.sum() - 1) // 2]
            room = (np.ptp(observed.filled) + np.abs(middle - observed.filled[origin])) * 10
            close = (np.abs(paths - middle) <= room).all(axis=1)
            sound = close if close.any() else sound
        if not sound.all():
            lost = ", ".join(sorted(set(compress(self.names, np.logical_not(sound).tolist()))))
            instead = "it was left out" if sound.any() else "smoothing was used instead"
            warnings.warn(
                f"a member ({lost}) ran away or lacked history; {instead}", FallbackWarning, 4
            )
        if not sound.any():
            return rollout(smoothing_model(observed.period), history, origin, steps)[0]
        return np.average(paths[sound], axis=0, weights=model.weights[sound])

    def forecast(
        self, h: int, level: Levels = None, exog: Any = None, strict: bool = True
    ) -> dict[str, Floats]:
        """The columns of a forecast: the point, then each level's two ends.

        Unless `strict`, a missing future value of a driver is carried forward like a past one.
        """
        levels, (history, skipped) = checked_levels(level), self._ahead(h, exog, strict)
        point = np.maximum(self._point(history, skipped + h), self.floor)
        columns = {"forecast": point}
        for own in levels:
            columns[f"lo-{own:g}"] = np.clip(
                self.spread.bound(point, -own / 100), self.floor, point
            )
            columns[f"hi-{own:g}"] = np.maximum(self.spread.bound(point, own / 100), point)
        return {name: column[skipped:] for name, column in columns.items()}

    def future_times(self, h: int) -> pd.Index:
        """The times of the next `h` steps."""
        return self.observed.times(len(self.observed.values), len(self.observed.values) + h)

    def paths(self, h: int, count: int, exog: Any, seed: int) -> Floats:
        """Simulated futures, one a row. The recursion orders them; the intervals space them."""
        (history, skipped), observed = self._ahead(h, exog), self.observed
        checks.whole("the number of paths", count, 1, MAX_PATH_CELLS // (skipped + h + 1000))
        generator = np.random.default_rng(seed)
        point = np.maximum(self._point(history, skipped + h), self.floor)
        draws = generator.uniform(-1, 1, (count, len(point)))
        shocks = (
            self.spread.bound(np.full((draws.size, 1), point[0]), draws.reshape(-1, 1)) - point[0]
        )
        origins = np.full(count, observed.length - 1)
        simulated = rollout(
            self.model,
            history,
            origins,
            len(point),
            observed.known_ahead,
            shocks.reshape(draws.shape),
        )
        ranks = simulated.argsort(axis=0).argsort(axis=0)
        coverages = 2 * (ranks + generator.random((count, 1))) / count - 1
        return np.maximum(self.spread.bound(point, coverages), self.floor)[:, skipped:]

    def rows(self, y: Any, exog: Any) -> tuple[Rows, pd.Index]:
        """A one-step row for each value of `y`, in its own order, and its index."""
        series = as_series(y)
        if not is_indexed(y):
            y = series = series.set_axis(self.observed.timeline.times(0, len(series)))
        observed = self.observed.reading(series, exog if self.observed.drivers else None, y)
        for name, column in observed.drivers.items():
            if not column.size:
                raise ValueError(f"the model was fitted with the driver {name!r}; give it in exog")
        positions = observed.timeline.steps(series.index) - observed.first
        positions = positions[series.index.get_indexer(time_index(y.index))]
        # One blank step in front is the origin of the times that have no history at all.
        history = observed.history()
        drivers = {name: np.append(np.nan, column) for name, column in history.drivers.items()}
        values = np.append(np.nan, history.values)
        padded = replace(history, values=values, drivers=drivers, clocks=history.clocks - 1)
        return Rows(padded, np.maximum(positions, 0)), y.index

    def one_step(self, rows: Rows) -> Floats:
        """One-step forecasts; NaN until every member has the history that it needs."""
        forecasts = np.zeros(len(rows))
        for model, weight in zip(self.model.models, self.model.weights, strict=True):
            forecasts += weight * model.predict(rows)
        never_negative = np.fmin.accumulate(rows.history.values)[rows.origins] >= 0
        forecasts = np.where(never_negative, np.maximum(forecasts, self.floor), forecasts)
        return np.where(np.isnan(rows.last), np.nan, forecasts)
