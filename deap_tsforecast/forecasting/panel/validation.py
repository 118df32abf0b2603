"""The last window of each series of a panel, on which shared models are weighed and calibrated."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from ..._core.arrays import Bools, Floats, Ints
from ...models.intervals import Intervals
from ...models.model import Model
from ...models.recipe import Recipe
from ...models.weightings import proven_share
from ...series.metrics import naive_error
from ...series.observed import Observed
from ...series.rows import History, steps_ahead
from ..horizon import spaced
from ..stages.calibrate import smoothing_intervals

_INTERVAL_ORIGINS = 60
_WILDEST = 6  # misses are capped, or one series with a break would set every series' width


def own_intervals(observed: Observed, steps: int, recipe: Recipe) -> Intervals:
    """The intervals of smoothing's errors on one series."""
    origins = observed.latest_origins(_INTERVAL_ORIGINS)
    return smoothing_intervals(observed, origins, steps, recipe)[1]


def error_unit(observed: Observed) -> float:
    """The scale of a series' errors, as in MASE; 0 if it has none."""
    return float(np.nan_to_num(naive_error(observed.values, observed.period)))


class Validation:
    """Origins in each series' last window. Half of them weigh models; the others calibrate.

    `earlier` holds each series up to its window, and `owners` the series of each origin. Forecasts
    have one row an origin and one column a step. Errors are raised to the `power`.
    """

    def __init__(self, series: Sequence[Observed], steps: int, power: int, recipe: Recipe) -> None:
        self.series, self.steps, self.power, self.recipe = series, steps, power, recipe
        self.history = History.join([own.history() for own in series])
        each = math.ceil(recipe.pooled_checks / len(series))
        self.earlier, self.origins, actual, weighing = [], [], [], list[Bools]()
        for own in series:
            cut = own.length - min(each + steps - 1, own.length // 4)
            self.earlier.append(own.until(cut))
            origins = np.arange(cut - 1, own.length - 1)[
                : each * (error_unit(self.earlier[-1]) > 0)
            ]
            origins = origins[np.isfinite(own.actual(origins, steps)).any(axis=1)]
            self.origins.append(origins)
            actual.append(own.actual(origins, steps))
            # Series take turns at the odd origin.
            weighing.append(np.arange(len(origins)) < (len(origins) + len(weighing) % 2) // 2)
        self.actual, self.weighing = np.vstack(actual), np.concatenate(weighing)
        self.owners = np.repeat(range(len(series)), [*map(len, self.origins)])
        self.checked = np.unique(self.owners)
        self._units = np.array([*map(error_unit, self.earlier)])[self.owners]
        positions = self.history.starts[self.owners] + np.concatenate(self.origins)
        self._rows = steps_ahead(self.history, positions, steps)

    def forecasts(self, model: Model) -> Floats:
        """The forecasts of a model that needs no recursion."""
        return model.predict(self._rows).reshape(self.actual.shape)

    def errors(self, forecasts: Floats, power: int = 1) -> Floats:
        """The mean scaled error from each origin."""
        seen, misses = np.isfinite(self.actual), np.abs(forecasts - self.actual)
        scaled = np.minimum(np.nan_to_num(misses / self._units[:, None], nan=np.inf), 1e6) ** power
        return np.where(seen, scaled, 0).sum(axis=1) / seen.sum(axis=1)

    def share(self, usual: Floats, other: Floats, proof: float) -> float:
        """The share that `other` earns in a blend, on the weighing origins that it forecasts."""
        judged = self.weighing & np.isfinite(other - usual).all(axis=1)
        return proven_share(
            lambda own: self.errors(usual + own * (other - usual), self.power)[judged], proof
        )

    def held_out_errors(self, forecasts: Mapping[str, Floats]) -> dict[str, float]:
        """Each method's mean scaled error, on the origins that all have and none weighed on."""
        judged = ~self.weighing & ~np.isnan(sum(forecasts.values())).all(axis=1)
        if not judged.any():
            return {}
        return {name: float(self.errors(own)[judged].mean()) for name, own in forecasts.items()}

    def gathered(self, sample: Ints, paths: Sequence[Floats]) -> Floats:
        """The forecasts of a `sample` of the series, from their origins; NaN for the others."""
        forecasts = np.full(self.actual.shape, np.nan)
        if len(sample):
            forecasts[np.isin(self.owners, sample)] = np.vstack(paths)
        return forecasts

    def sample(self, count: int) -> Ints:
        """Enough of the series for so many to weigh. With one origin each, every other one does."""
        count *= 1 + (len(self.owners) == len(self.checked))
        return spaced(self.checked, count)

    def calibration(self, forecasts: Floats, smoothing: Floats) -> Intervals:
        """How a model's errors compare with smoothing's, as factors on each series' intervals."""
        own, usual = np.empty((2, *self.actual.shape))
        for at in self.checked:
            intervals, rows = (
                own_intervals(self.earlier[at], self.steps, self.recipe),
                self.owners == at,
            )
            own[rows] = intervals.misses(forecasts[rows], self.actual[rows])
            usual[rows] = intervals.misses(smoothing[rows], self.actual[rows])
        own, usual = own[~self.weighing], usual[~self.weighing]
        factors = Intervals.unit(self.steps).rescaled(*np.minimum([own, usual], _WILDEST))
        if max(map(len, self.origins)) < self.recipe.fewest_to_shape:
            return factors
        return factors.reshaped(np.minimum(own / factors.scales, 100), self.recipe)
