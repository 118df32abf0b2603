"""Stage 5: measure intervals and skill on the last part, which chose nothing."""

import numpy as np

from ..._core.arrays import Floats, Ints
from ...formula.model import FormulaModel
from ...models.average import ModelAverage
from ...models.baselines import smoothing
from ...models.intervals import Intervals
from ...models.model import Model
from ...models.recipe import Recipe
from ...models.skill import Skill
from ...series.observed import Observed
from ..settings import Settings
from .choose import Choice, measured_steps
from .prepare import Problem


def smoothing_intervals(
    observed: Observed, origins: Ints, steps: int, recipe: Recipe
) -> tuple[Floats, Intervals]:
    """Smoothing's forecasts and intervals. It is not fitted, so every origin is a fair test."""
    model = FormulaModel.linear(smoothing(observed.period, recipe))
    forecasts, actual = (
        model.paths(observed.history(), origins, steps),
        observed.actual(origins, steps),
    )
    return forecasts, Intervals.from_errors(forecasts, actual, observed.values, recipe)


def _calibrated(
    observed: Observed, forecasts: Floats, settings: Settings
) -> tuple[Intervals, Skill]:
    """Smoothing's intervals, scaled by how `forecasts` from the latest origins compare with it."""
    (held, steps), recipe = forecasts.shape, settings.recipe
    origins = observed.latest_origins(max(2 * held, 100))
    baseline, intervals = smoothing_intervals(observed, origins, steps, recipe)
    if not held:
        return intervals, Skill.of(observed, origins, baseline)
    actual = observed.actual(origins[-held:], steps)
    misses = intervals.misses(forecasts, actual), intervals.misses(baseline[-held:], actual)
    intervals = intervals.rescaled(*misses)
    intervals = intervals.reshaped(intervals.misses(forecasts, actual), recipe)
    return intervals, Skill.of(observed, origins[-held:], forecasts)


def calibrate(
    problem: Problem, choice: Choice, shares: Floats, settings: Settings
) -> tuple[Intervals, Skill]:
    """The intervals and skill of the members, as they were before their refit."""
    forecasts = np.empty((problem.held, measured_steps(problem.observed, settings)))
    if problem.held:
        average = ModelAverage([own.members for own in choice.candidates], shares)
        paths = np.reshape(choice.paths, (len(shares), -1))
        forecasts = average.combine(paths).reshape(forecasts.shape)
    return _calibrated(problem.observed, forecasts, settings)


def calibrate_alone(
    observed: Observed, model: Model, held: int, settings: Settings
) -> tuple[Intervals, Skill]:
    """The intervals and skill of one model that has not seen the last `held` values."""
    forecasts = np.empty((held, steps := measured_steps(observed, settings)))
    if held:
        future = observed.history(), observed.latest_origins(held), steps, observed.known_ahead
        forecasts = model.paths(*future)
    return _calibrated(observed, forecasts, settings)
