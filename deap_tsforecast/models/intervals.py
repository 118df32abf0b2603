"""Prediction intervals from rolling-origin errors."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from .._core import checks
from .._core.arrays import Floats
from ..series.observed import Observed
from ..series.timeline import MAX_HORIZON
from .model import Model
from .recipe import RECIPE, Recipe

# Quantiles are kept at even steps of -log(1 - coverage), on which a Laplace's are a straight line.
_TAILS = np.linspace(0, 6, 31)
_COVERAGES = -np.expm1(-_TAILS)
MAX_PATH_CELLS = 50_000_000
POWERS = (1.0, 0.5, 0.25)
Levels = float | Iterable[float] | None


def _bent(values: Floats, power: float) -> Floats:
    return values if power == 1 else np.maximum(values, 0) ** power


def _mean_by_step(misses: Floats) -> tuple[Floats, Floats]:
    counts = np.isfinite(misses).sum(axis=0)
    return np.nansum(misses, axis=0) / np.maximum(counts, 1), counts


def checked_levels(level: Levels) -> list[float]:
    """Interval levels in percent."""
    several = isinstance(level, Iterable) and not isinstance(level, str)
    given: Any = level
    levels = given if several else [] if level is None else [level]
    return list(
        dict.fromkeys(checks.number("level (in percent)", own, 1, 99.9999) for own in levels)
    )


def _likeliest_power(forecasts: Floats, actual: Floats) -> float:
    """The power under which a positive series' errors are most alike. A tie favours the root."""

    def unlikeliness(power: float) -> float:
        size = np.abs(_bent(actual, power) - _bent(forecasts, power)).mean() + 1e-300
        each = np.log(size / power) + (1 - power) * np.log(actual).mean()
        return len(actual) * each + 2 * abs(power - 0.5)

    return min(POWERS, key=unlikeliness)


def _growth(misses: Floats, recipe: Recipe) -> Floats:
    """Each step's scale over the first's. With few errors it grows as a random walk's does."""
    steps = np.arange(1, misses.shape[1] + 1)
    # Growth from one step to the next is measured on the origins that have both.
    both = np.isfinite(misses[:, 1:] + misses[:, :-1])
    later, earlier = (np.where(both, own, 0).sum(axis=0) for own in (misses[:, 1:], misses[:, :-1]))
    independent = both.sum(axis=0) / steps[1:]
    trust = independent / (independent + recipe.trust_origins) * (np.minimum(later, earlier) > 0)
    assumed = (1 - trust) * 0.5 * np.log(steps[1:] / steps[:-1])
    measured = trust * np.log((later + 1e-300) / (earlier + 1e-300))
    # A large last error is new to every step, so measured growth would compound it.
    means = np.maximum.accumulate(_mean_by_step(misses)[0]) + 1e-300
    seen = np.log(recipe.growth_limit * means[1:] / means[0])
    return np.exp(np.append(0, assumed.cumsum() + np.minimum(measured.cumsum(), seen)))


@dataclass(frozen=True)
class Intervals:
    """Prediction intervals, from the errors that a model made on values it was not fitted to.

    An error at step h is `scales[h - 1]` times a draw from `shape`, on y to the `power`.

    :param power: 1, or 0.5 or 0.25 for a series whose errors grow with its level.
    :param scales: The usual size of an error at each step ahead.
    :param shape: The quantiles of an absolute error over its scale.

    >>> import numpy as np
    >>> import deap_tsforecast as tsf
    >>> walk = np.random.default_rng(0).normal(size=1000).cumsum()
    >>> naive = tsf.FormulaModel.linear({tsf.Lag(1): 1})
    >>> intervals = tsf.Intervals.fit(naive, walk, h=4, held_out=500)
    >>> intervals.around([0, 0, 0, 0], level=95)["hi-95"].round().tolist()
    [2.0, 3.0, 3.0, 4.0]
    """

    power: float
    scales: Floats
    shape: Floats

    @classmethod
    def fit(cls, model: Model, y: Any, h: int, held_out: int, exog: Any = None) -> "Intervals":
        """Measure a model's errors on the end of a series, from each origin in turn.

        :param model: The model. Its errors are honest only if it was fitted before these values.
        :param y: The whole series.
        :param h: How many steps ahead to measure. Further steps are extrapolated.
        :param held_out: How many of the last values to forecast.
        :param exog: Any drivers that the model reads. They are taken as known ahead.
        """
        observed = Observed.with_future(y, exog)
        steps = max(2, checks.whole("h", h, 1, MAX_HORIZON))
        checks.whole("held_out", held_out, 1, max(1, observed.length - model.reach))
        checks.whole("h times held_out", h * held_out, 1, MAX_PATH_CELLS)
        origins = np.arange(observed.length - held_out - 1, observed.length - 1)
        forecasts = model.paths(observed.history(), origins, steps, observed.drivers)
        actual = observed.actual(origins, steps)
        if not np.isfinite(forecasts[np.isfinite(actual)]).all():
            raise ValueError("some of the model's forecasts are not finite")
        intervals = cls.from_errors(forecasts, actual, observed.values)
        return intervals.reshaped(intervals.misses(forecasts, actual))

    @classmethod
    def from_errors(
        cls, forecasts: Floats, actual: Floats, values: Floats, recipe: Recipe = RECIPE
    ) -> "Intervals":
        """With a Laplace's tails, from forecasts of `values`: a row an origin, a column a step."""
        seen, power = np.isfinite(forecasts[:, 0] + actual[:, 0]), 1.0
        if np.nanmin(values) > 0 and seen.sum() > 2:
            power = _likeliest_power(forecasts[seen, 0], actual[seen, 0])
        misses = np.abs(_bent(actual, power) - _bent(forecasts, power))
        first = abs(values[0]) / 2  # all there is to go by, if there is no error at all
        if seen.any():  # a mean of few errors is itself uncertain
            first = misses[seen, 0].mean() * (0.9 + 0.3 / seen.sum() ** 0.5)
        return cls(power, first * _growth(misses, recipe), _TAILS)

    @classmethod
    def unit(cls, steps: int) -> "Intervals":
        """A Laplace of scale 1 at every step."""
        return cls(1.0, np.ones(steps), _TAILS)

    def misses(self, forecasts: Floats, actual: Floats) -> Floats:
        """Absolute errors in units of each step's scale."""
        misses = np.abs(_bent(actual, self.power) - _bent(forecasts, self.power))
        return misses / np.maximum(self.scales[: misses.shape[1]], 1e-300)

    def rescaled(self, misses: Floats, baseline_misses: Floats) -> "Intervals":
        """For a model with these `misses`, where their own model had `baseline_misses`."""
        both = np.isfinite(misses + baseline_misses)
        own, counts = _mean_by_step(np.where(both, misses, np.nan))
        baseline, _ = _mean_by_step(np.where(both, baseline_misses, np.nan))
        usable = np.flatnonzero(baseline > 0)
        if not usable.size:
            return self
        independent = counts[usable] / np.sqrt(usable + 1)
        ratios = np.log(np.maximum(own[usable] / baseline[usable], 1e-15))
        ratios *= independent / (independent + 1)
        return replace(
            self, scales=self.scales * np.exp(np.interp(range(len(self.scales)), usable, ratios))
        )

    def reshaped(self, misses: Floats, recipe: Recipe = RECIPE) -> "Intervals":
        """With the quantiles of held-out `misses`, as far as there are enough of them."""
        known = misses[np.isfinite(misses)]
        if not known.size or len(misses) < recipe.fewest_to_shape:
            return self
        # A quantile is trusted by the number of origins expected beyond it.
        beyond = np.isfinite(misses).any(axis=1).sum() * (1 - _COVERAGES[1:])
        ratios = np.quantile(known, _COVERAGES[1:]) / self.shape[1:]
        trust = beyond / (beyond + recipe.trust_origins)
        blended = self.shape[1:] * (trust * ratios + 1 - trust)
        return replace(self, shape=np.maximum.accumulate(np.append(0, blended)))

    def bound(self, forecasts: Floats, signed_coverage: Any, widths: Any = 1.0) -> Floats:
        """The upper end of a central interval, or for a negative coverage its lower end.

        `widths` multiplies the distance from each forecast.
        """
        known, steps = len(self.scales), np.arange(1, forecasts.shape[-1] + 1)
        # Past the measured steps, the scale keeps its late rate of growth.
        late = max(self.scales[-1], 1e-300) / max(self.scales[known // 2 - 1], 1e-300)
        rate = np.clip(np.log(late) / np.log(known / (known // 2)), 0, 1.5)
        scales = self.scales[np.minimum(steps, known) - 1] * np.maximum(steps / known, 1) ** rate
        tails = -np.log1p(-np.abs(signed_coverage))
        widths = widths * np.interp(tails, _TAILS, self.shape) * np.maximum(tails / _TAILS[-1], 1)
        moved = _bent(forecasts, self.power) + np.sign(signed_coverage) * widths * scales
        return _bent(moved, 1 / self.power)

    def columns(self, forecast: Floats, level: Levels, widths: Any = 1.0) -> dict[str, Floats]:
        """`around`, as arrays by name."""
        columns = {"forecast": forecast}
        for own in checked_levels(level):
            columns[f"lo-{own:g}"] = np.minimum(self.bound(forecast, -own / 100, widths), forecast)
            columns[f"hi-{own:g}"] = np.maximum(self.bound(forecast, own / 100, widths), forecast)
        return columns

    def around(self, forecast: ArrayLike, level: Levels = (80, 95)) -> pd.DataFrame:
        """Put intervals around a forecast.

        :param forecast: The next values, from one step ahead on, as `Model.simulate` gives them.
        :param level: The share of values that an interval should hold, in percent; or several.
        :returns: `forecast`, then `lo-L` and `hi-L` for each level L, by step ahead.
        """
        values = checks.numeric_series("forecast", forecast)
        steps = pd.RangeIndex(1, len(values) + 1, name="step")
        return pd.DataFrame(self.columns(values, level), steps)

    def sample(
        self, forecast: Floats, simulate: Any, count: int, seed: int, widths: Any = 1.0
    ) -> Floats:
        """Futures around a forecast, one a row, whose quantiles are these intervals'.

        `simulate(shocks)` runs the model with one-step errors added. Its paths give the order of
        the futures at each step.
        """
        generator = np.random.default_rng(seed)
        draws = generator.uniform(-1, 1, (count * len(forecast), 1))
        shocks = self.bound(np.full(draws.shape, forecast[0]), draws) - forecast[0]
        ranks = simulate(shocks.reshape(count, -1)).argsort(axis=0).argsort(axis=0)
        return self.bound(forecast, 2 * (ranks + generator.random((count, 1))) / count - 1, widths)

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> "Intervals":
        """Rebuild from `dataclasses.asdict`."""
        checks.one_of("power", data["power"], POWERS)
        scales, shape = (checks.numeric_series(name, data[name]) for name in ("scales", "shape"))
        checks.whole("the number of scales", len(scales), 2)
        checks.whole("the number of quantiles", len(shape), len(_TAILS), len(_TAILS))
        if not ((scales >= 0).all() and (shape >= 0).all()):
            raise ValueError("an interval's width is negative or missing")
        checks.number("an interval's scale", scales.max(), 0, 1e200 ** data["power"])
        return cls(data["power"], scales, shape)
