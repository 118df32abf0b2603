"""One series with its chosen members: everything that forecasting it needs."""

import warnings
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from .._core import checks
from .._core.arrays import Floats, Ints
from ..formula.model import FormulaModel
from ..models.average import ModelAverage
from ..models.baselines import smoothing
from ..models.cleaning import Cleaned
from ..models.decomposition import decomposed
from ..models.effects.model import EffectsModel
from ..models.intervals import MAX_PATH_CELLS, Intervals, Levels, checked_levels
from ..models.model import Model
from ..models.sampling import drawn_paths
from ..models.simulation import drivers_read, free_runs, linear_runs, runaways
from ..models.skill import Skill
from ..models.transform import Transform, Transformed
from ..models.widths import Widths
from ..series.coercion import as_series, is_indexed, time_index
from ..series.interchange import pandas_y
from ..series.observed import Observed
from ..series.rows import History, Rows, steps_ahead
from ..series.timeline import MAX_HORIZON
from .alternatives import EFFECTS, Alternative
from .drawn import DRAWN_STEPS, FEWEST_PATHS, INTERVAL_PATHS, centred, drawn_columns, has_trend
from .horizon import paths_of

_USUAL_GAPS = 0.25
_EXACT = 1e-5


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


@dataclass(frozen=True, eq=False)
class Fitted:
    """A series, and a `model` and `intervals` for it at its reference level.

    `names` gives the kind of each of the model's members; `notes`, what fitting fell back on; and
    `alternatives`, the single models that could take its place. If there is a `mixture` of
    networks, intervals and paths are drawn from it. Otherwise `widths` vary the intervals.
    """

    series: Cleaned
    model: ModelAverage
    names: Sequence[str]
    intervals: Intervals
    skill: Skill | None
    notes: Sequence[str]
    alternatives: Sequence[Alternative] = ()
    mixture: Model | None = None
    widths: Widths = field(default_factory=Widths)

    @property
    def observed(self) -> Observed:
        """The series as the user gave it."""
        return self.series.observed

    @property
    def effects(self) -> EffectsModel | None:
        """The model of effects, if it alone forecasts. A panel may blend it with other members."""
        first, *others = self.model.models
        return first if isinstance(first, EffectsModel) and not others else None

    @property
    def floor(self) -> float:
        """A series that has never been negative is not forecast to be."""
        negative = any((own.values < 0).any() for own in self.observed.earlier)
        return 0.0 if self.series.never_negative and not negative else -np.inf

    @property
    def exact(self) -> bool:
        """Whether its held-out errors were only rounding."""
        return self.skill is not None and self.skill.one_step < _EXACT

    @property
    def _rounding(self) -> float:
        return _EXACT * float(np.nanstd(self.series.adjusted.values))

    @property
    def current_model(self) -> ModelAverage:
        """`model`, moved to the series' latest level if a break has come since the fit."""
        factor, shift = self.series.level
        if (factor, shift) == (1, 0):
            return self.model
        moved = [
            Transformed(own, Transform(centre=shift, scale=factor)) for own in self.model.models
        ]
        return ModelAverage(moved, self.model.weights, feedback="own")

    @property
    def current_mixture(self) -> Model | None:
        """`mixture`, moved likewise."""
        factor, shift = self.series.level
        if self.mixture is None or (factor, shift) == (1, 0):
            return self.mixture
        return Transformed(self.mixture, Transform(centre=shift, scale=factor))

    def completed(self) -> "Fitted":
        """With the breaks found that were left until the members could rule some out."""
        return replace(self, series=self.series.completed(self._unanimous))

    def following(self, observed: Observed) -> "Fitted":
        """The same members, at the end of more data."""
        unexamined = replace(self.series, observed=observed)
        if self.exact:  # then what the model foresaw is no anomaly, however sudden
            adjusted = unexamined.adjusted
            rows = Rows(adjusted.history(), adjusted.origins(self.model.reach))
            if np.allclose(self.model.predict(rows), rows.target, 0, self._rounding):
                return replace(self, series=unexamined)
        return replace(self, series=self.series.following(observed, self._unanimous))

    def _ahead(self, h: int, exog: Any, strict: bool = True) -> tuple[History, Ints, int]:
        """The history with room for `h` more steps, its last known position, and the steps on."""
        observed, end = self.series.adjusted, len(self.observed.values)
        checks.whole("h", h, 1, MAX_HORIZON)
        if exog is not None:
            if not observed.known_ahead:
                raise ValueError("future drivers were given, but none was declared known_ahead")
            future = observed.times(end, end + h)
            observed = observed.merged(None, exog, future, observed.known_ahead)
        inputs = self.model.inputs.union(
            self.widths.inputs, self.mixture.inputs if self.mixture else ()
        )
        needed = drivers_read(inputs).intersection(observed.known_ahead)
        observed.require(needed if strict else (), end, end + h)
        return observed.history(h), np.array([observed.length - 1]), end - observed.length + h

    def _point(self, history: History, origin: Ints, steps: int) -> Floats:
        """The average of the members' own paths, less any that has run away."""
        future = history, origin, steps, self.observed.known_ahead
        observed = self.observed
        paths = np.vstack([paths_of(own, observed, *future[:3]) for own in self.model.models])
        seen = [*(own.filled for own in observed.earlier), history.values[: origin[0] + 1]]
        lost = runaways(paths, np.concatenate(seen))
        if lost.any():
            names = ", ".join(sorted(set(compress(self.names, lost))))
            instead = "smoothing was used instead" if lost.all() else "it was left out"
            message = f"a member ({names}) ran away or lacked history; {instead}"
            warnings.warn(message, FallbackWarning, 4)
        if lost.all():
            weights = smoothing(self.observed.period, self.series.recipe)
            return FormulaModel.linear(weights).paths(*future)[0]
        return self.model.combine(np.where(lost[:, None], np.nan, paths))

    def _restored(self, values: Floats, h: int) -> Floats:
        """The last `h` steps of forecasts, at the series' latest level."""
        factor, shift = self.series.level
        return np.maximum(factor * values[..., -h:] + shift, self.floor)

    def _floored(self, point: Floats) -> Floats:
        factor, shift = self.series.level
        return np.maximum(point, (self.floor - shift) / factor)

    def forecast(
        self, h: int, level: Levels = None, exog: Any = None, strict: bool = True
    ) -> dict[str, Floats]:
        """The columns of a forecast: the point, then each level's two ends.

        Unless `strict`, a missing future value of a driver is carried forward like a past one.
        """
        levels = checked_levels(level)
        history, origin, steps = self._ahead(h, exog, strict)
        point = self._floored(self._point(history, origin, steps))
        drawn = self._drawn(history, origin, min(steps, DRAWN_STEPS)) if levels else None
        if drawn is None:
            widths = self.widths.of(steps_ahead(history, origin, steps))
            columns = self.intervals.columns(point, levels, widths)
        else:
            columns = drawn_columns(point, drawn, levels, self.intervals)
        return {name: self._restored(column, h) for name, column in columns.items()}

    def _drawn(
        self, history: History, origin: Ints, steps: int, count: int = INTERVAL_PATHS, seed: int = 0
    ) -> Floats | None:
        """Futures from the mixture, one a row, if there is one and it can forecast them."""
        if self.mixture is None:
            return None
        future = history, origin, steps, self.observed.known_ahead
        (paths,) = drawn_paths(self.mixture, *future, max(count, FEWEST_PATHS), seed)
        if has_trend(self.mixture):
            paths = centred(paths, self._floored(self._point(*future[:3])), self.intervals)
        if np.isfinite(paths).all():
            return paths[:count]
        message = "the networks ran away or lacked history; intervals come from past errors instead"
        warnings.warn(message, FallbackWarning, 4)
        return None

    def parts(self, h: int, exog: Any) -> dict[str, Floats]:
        """Named parts that add up to the forecast. The level takes any break and the floor."""
        history, origin, steps = self._ahead(h, exog)
        observed, factor = self.observed, self.series.level[0]
        if self.effects:
            parts = self.effects.parts(steps_ahead(history, origin, steps))
        else:
            names = {length: name for name, length in observed.timeline.cycles().items()}
            season = names.get(observed.period, "season"), observed.period
            drivers = [own for own in observed.drivers if own in drivers_read(self.model.inputs)]
            parts = decomposed(
                lambda other, count: self._point(other, origin, count),
                history, int(origin[0]) + 1, drivers, season,
            )  # fmt: skip
        total = self._restored(sum(parts.values(), np.zeros(steps)), h)
        parts = {name: factor * own[-h:] for name, own in parts.items() if name != "level"}
        return {"level": total - sum(parts.values())} | parts

    def future_times(self, h: int) -> pd.Index:
        """The times of the next `h` steps."""
        return self.observed.times(len(self.observed.values), len(self.observed.values) + h)

    def paths(self, h: int, count: int, exog: Any, seed: int) -> Floats:
        """Simulated futures, one a row. The recursion orders them; the intervals space them."""
        history, origin, steps = self._ahead(h, exog)
        checks.whole("the number of paths", count, 1, MAX_PATH_CELLS // (steps + 1000))
        if (drawn := self._drawn(history, origin, steps, count, seed)) is not None:
            return self._restored(drawn, h)
        future = history, origin.repeat(count), steps, self.observed.known_ahead
        point = self._floored(self._point(history, origin, steps))
        simulate = partial(linear_runs if EFFECTS in self.names else free_runs, self.model, *future)
        widths = self.widths.of(steps_ahead(history, origin, steps))
        paths = self.intervals.sample(point, simulate, count, seed, widths)
        return self._restored(paths, h)

    def placed(self, y: Any) -> tuple[Any, pd.Series]:
        """A user's `y` with its times, and as a series. Bare values start where this one did."""
        series = as_series(y := pandas_y(y))
        if not is_indexed(y):
            y = series = series.set_axis(self.observed.timeline.times(0, len(series)))
        return y, series

    def one_step(self, y: Any, exog: Any) -> tuple[pd.Series, Rows]:
        """The forecast of each value of `y`, in its own order, and the rows that were read."""
        (y, series), known = self.placed(y), self.observed
        observed = known.reading(series, exog if known.drivers else None, y)
        for name, column in observed.drivers.items():
            if not column.size:
                raise ValueError(f"the model was fitted with the driver {name!r}; give it in exog")
        positions = observed.timeline.steps(series.index) - observed.first
        positions = np.maximum(positions[series.index.get_indexer(time_index(y.index))], 0)
        last = self.series.adjusted.filled[-1:]
        usual = max(float((self.intervals.bound(last, 0.68) - last)[0]), self._rounding)
        forecasts, cleaned = self.series.one_step(self._unanimous, observed, usual)
        never_negative = np.fmin.accumulate(np.append(0, observed.values[:-1])) >= 0
        forecasts = np.where(never_negative, np.maximum(forecasts, self.floor), forecasts)
        rows = cleaned.one_step_rows(positions)
        return pd.Series(forecasts[positions], y.index, name="forecast"), rows

    def _unanimous(self, rows: Rows) -> Floats:
        """One-step forecasts; NaN until every member has the history that it needs."""
        each = np.array([member.predict(rows) for member in self.model.models])
        # A formula that has its inputs and is still undefined is only left out.
        lacking = np.isnan(each).any(axis=0)
        if lacking.any() and self.model.inputs:
            lacking &= np.isnan(rows.matrix([*self.model.inputs])).any(axis=0)
        return np.where(lacking, np.nan, self.model.combine(each))
