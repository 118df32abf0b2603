"""Stage 5: measure intervals and skill on the last part, which chose nothing."""

import numpy as np

from ..._core.arrays import Floats, Ints
from ...formula.model import FormulaModel
from ...models.average import ModelAverage
from ...models.baselines import smoothing
from ...models.intervals import Intervals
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


def calibrate(
    problem: Problem, choice: Choice, shares: Floats, settings: Settings
) -> tuple[Intervals, Skill]:
    """Smoothing's intervals, scaled by how the members compared with it before their refit."""
    observed, held, recipe = problem.observed, problem.held, settings.recipe
    origins, steps = observed.latest_origins(max(2 * held, 100)), measured_steps(observed, settings)
    baseline, intervals = smoothing_intervals(observed, origins, steps, recipe)
    if not held:
        return intervals, Skill.of(observed, origins, baseline)
    average = ModelAverage([own.members for own in choice.candidates], shares)
    forecasts = average.combine(np.reshape(choice.paths, (len(shares), -1))).reshape(held, steps)
    actual = observed.actual(origins[-held:], steps)
    misses = intervals.misses(forecasts, actual), intervals.misses(baseline[-held:], actual)
    intervals = intervals.rescaled(*misses)
    intervals = intervals.reshaped(intervals.misses(forecasts, actual), recipe)
    return intervals, Skill.of(observed, origins[-held:], forecasts)
