"""Stage 5: measure intervals and skill on the last part, which chose nothing."""

from dataclasses import replace

import numpy as np

from ..._core.arrays import Floats, Ints
from ...formula.model import FormulaModel
from ...models.average import ModelAverage
from ...models.baselines import smoothing
from ...models.effects.intervals import measured_intervals
from ...models.effects.model import EffectsModel
from ...models.intervals import Intervals
from ...models.model import Model
from ...models.recipe import Recipe
from ...models.skill import Skill
from ...models.widths import Widths, width_features
from ...series.observed import Observed
from ..horizon import MOST_MEASURED, combined_paths, recalls, spread
from ..settings import Settings
from .choose import Choice
from .prepare import Problem

_LONGEST_RUN, _GROWING_STEPS = 250, 500
_SKILL_CELLS = 50_000


def _measured_steps(observed: Observed, held: int, settings: Settings) -> int:
    """How many steps ahead errors are measured. The intervals of later ones are extrapolated."""
    if settings.horizon is None:
        return min(48, max(8, 2 * observed.period))
    usual = max(48, 2 * observed.period, min(held // 2, _LONGEST_RUN))
    return max(2, min(settings.horizon, usual, MOST_MEASURED))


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


def calibrate_alone(
    observed: Observed, model: ModelAverage, held: int, settings: Settings
) -> tuple[Intervals, Widths, Skill]:
    """Smoothing's intervals, scaled for a model that has not seen the last `held` values."""
    steps, recipe = _measured_steps(observed, held, settings), settings.recipe
    origins = observed.latest_origins(max(2 * held, 100))
    baseline, intervals = smoothing_intervals(observed, origins, steps, recipe)
    if not held:
        return intervals, Widths(), Skill.of(observed, origins, baseline)
    affordable = max(recipe.fewest_to_shape, recipe.analogue_steps // steps)
    kept = spread(-held, -1, affordable if recalls(model) else held)
    origins, baseline, history = origins[kept], baseline[kept], observed.history()
    forecasts = combined_paths(model, observed, history, origins, steps)
    actual = observed.actual(origins, steps)
    intervals = intervals.rescaled(
        *(intervals.misses(own, actual) for own in (forecasts, baseline))
    )
    # A season must come round again, or one rough stretch would pass for it.
    seasons = [own for own in (observed.period, observed.long_period) if 3 * own <= held]
    features = width_features(seasons, (), observed.known_ahead)
    misses = intervals.misses(forecasts, actual)
    widths, misses = Widths.fit(features, history, origins, misses, recipe)
    return intervals.reshaped(misses, recipe), widths, Skill.of(observed, origins, forecasts)


def calibrate(
    problem: Problem, choice: Choice, shares: Floats, settings: Settings
) -> tuple[Intervals, Widths, Skill]:
    """The intervals and skill of the members, as they were before their refit."""
    kept = np.flatnonzero(shares) if settings.horizon else np.arange(len(shares))
    average = ModelAverage([choice.candidates[at].members for at in kept.tolist()], shares[kept])
    intervals, widths, skill = calibrate_alone(problem.observed, average, problem.held, settings)
    steady = problem.run_steps and (
        problem.observed.drivers or problem.designs[0].transform.trend == "none"
    )
    return _levelled(intervals, problem.observed.filled) if steady else intervals, widths, skill


def calibrate_effects(
    problem: Problem, trial: Model, model: EffectsModel, settings: Settings
) -> tuple[Intervals, Widths, Skill]:
    """A model's intervals, from its errors all through the seasons; and its `trial`'s skill."""
    observed, horizon = problem.observed, model.baseline.horizon
    steps = min(_measured_steps(observed, problem.held, settings), horizon)
    count = min(problem.held, _SKILL_CELLS // steps)
    origins = spread(observed.length - 1 - problem.held, observed.length - 2, count)
    forecasts = trial.paths(observed.history(), origins, steps, observed.known_ahead)
    intervals, widths = measured_intervals(model, observed, horizon, settings.recipe)
    return intervals, widths, Skill.of(observed, origins, forecasts)


def _levelled(intervals: Intervals, values: Floats) -> Intervals:
    """Intervals that stop growing once they span the series, as a steady system's errors do."""
    scales, bent = intervals.scales, np.sign(values) * np.abs(values) ** intervals.power
    rate = np.log2(max(scales[-1], 1e-300) / max(scales[len(scales) // 2 - 1], 1e-300))
    steps = np.arange(len(scales), _GROWING_STEPS) + 1
    most = max(float(np.ptp(bent)) / max(intervals.shape[-1], 1), scales[-1])
    later = np.minimum(scales[-1] * (steps / len(scales)) ** np.clip(rate, 0, 1.5), most)
    scales = np.append(scales, later)
    return replace(intervals, scales=np.append(scales, np.full(len(scales) + 1, scales[-1])))
