"""Stage 6, for networks: evolve the mixture that intervals and sample paths are drawn from.

The members were chosen for their point errors, which say nothing of how the noise varies.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..._core.arrays import Floats
from ...models.average import ModelAverage
from ...models.intervals import Intervals
from ...models.model import Model
from ...models.sampling import drawn_paths
from ...models.transform import Transformed
from ...series.features import Feature, Rolling
from ...series.metrics import crps
from ...series.terminals import waves
from ..design import Design
from ..drawn import centred, has_trend
from ..horizon import combined_paths, spread
from ..searcher import Run, Searcher, Start
from .choose import Choice
from .prepare import Problem


def _design(designs: Sequence[Design], intervals: Intervals) -> Design:
    """A steady series as it is, since networks can skew by themselves; else the likeliest."""
    steady = designs[0].steady
    chosen = designs[0] if steady else min(designs, key=Design.linear_score)
    transform = chosen.transform
    if not steady and transform.power == "none" and intervals.power < 1:
        # Errors grow with the level, which may yet leave the range that the networks have seen.
        transform = replace(transform, power="sqrt")
    # On a longer series, the autoregression must still read only what the search's table holds.
    return replace(chosen, transform=transform, inputs=chosen.searched, screened=chosen)


def _spread_inputs(design: Design) -> list[Feature]:
    """What the size of the noise may follow, besides the inputs that move the mean."""
    recipe = design.recipe
    windows = [
        own for own in recipe.deviation_windows if own * recipe.rows_per_window <= len(design.table)
    ]
    return [*(Rolling(own, "std") for own in windows), *waves(design.observed.period, 1)]


def _start(design: Design, extra: Sequence[Feature], survivors: Sequence[Any] = ()) -> Start:
    """States are coarse, so a network may leave what is linear to the autoregression."""
    recipe = design.recipe
    options = {
        "metric": recipe.mixture_metric,
        "relative_penalty": recipe.mixture_penalty,
        "variables": "levels",
        "baseline": design.linear_formula if design.linear_member() else None,
    }
    return Start(design.table.with_features(extra), survivors, options=options)


def _pooled(design: Design, runs: Sequence[Run]) -> Model:
    networks = ModelAverage(model for run in runs for model in run.models)
    return Transformed(networks, design.transform)


def _loses(problem: Problem, mixture: Model, point: ModelAverage, intervals: Intervals) -> bool:
    """Whether its CRPS on the last part is too high beside that of intervals around `point`."""
    recipe = problem.designs[0].recipe
    observed, count = problem.observed, recipe.mixture_draws
    steps = min(recipe.mixture_steps, len(intervals.scales), problem.held)
    origins = spread(-problem.held, -1, recipe.mixture_origins) + observed.length - 1
    future = observed.history(steps), origins, steps
    forecasts = combined_paths(point, observed, *future)[:, None]
    plain = intervals.bound(forecasts, (2 * np.arange(count)[:, None] + 1) / count - 1)
    drawn = drawn_paths(mixture, *future, observed.known_ahead, count, seed=0)
    drawn = centred(drawn, forecasts, intervals) if has_trend(mixture) else drawn
    # In units of each step's usual error, or the furthest steps would decide.
    units, actual = np.maximum(intervals.scales[:steps], 1e-300), observed.actual(origins, steps)
    units = units / units[0]
    losses = np.array(
        [
            [crps((own / units)[seen], (draws[at] / units).T[seen]) for draws in (drawn, plain)]
            for at, own in enumerate(actual)
            if (seen := np.isfinite(own)).any()
        ]
    ).reshape(-1, 2)
    if not np.isfinite(losses[:, 0]).all():
        return True
    gaps = losses[:, 0] - losses[:, 1]
    independent = min(len(gaps), problem.held / math.sqrt(steps))
    first = problem.designs[0]
    trusted = first.steady or len(first.table) >= recipe.mixture_trusted_rows
    proof = recipe.mixture_proof if trusted else -recipe.mixture_short_proof
    return len(gaps) > 1 and gaps.mean() * math.sqrt(independent) > proof * gaps.std()


def distribute(
    problem: Problem, choice: Choice, shares: Floats, intervals: Intervals, searcher: Searcher
) -> Model | None:
    """The mixture for the whole series. It is None, with a note, if plain intervals must serve."""
    settings, recipe, notes = searcher.settings, searcher.settings.recipe, problem.notes
    if not problem.designs or not searcher.gives_distributions(problem.designs[0].table):
        return None
    design = _design(problem.designs, intervals).on(problem.weighing)
    if len(design.table) < recipe.fewest_for_mixture:
        needed = recipe.fewest_for_mixture
        notes.append(f"Intervals come from past errors: networks need {needed} rows.")
        return None
    searcher, extra = replace(searcher, logbooks=[]), _spread_inputs(design)
    generations = design.generations(settings.generations, recipe.mixture_share)
    runs = searcher.evolve([_start(design, extra)] * settings.runs, generations, 0.6)

    kept = np.flatnonzero(shares).tolist()
    point = ModelAverage([choice.candidates[at].members for at in kept], shares[kept])
    if settings.simple_members and _loses(problem, _pooled(design, runs), point, intervals):
        notes.append("Intervals come from past errors: networks did no better on held-out data.")
        return None

    design = design.on(problem.observed)
    generations = design.generations(settings.generations, recipe.mixture_refit_share)
    runs = searcher.evolve([_start(design, extra, own.survivors) for own in runs], generations, 0.9)
    count = sum(len(own.models) for own in runs)
    notes.append(f"Intervals and sample paths are drawn from a mixture of {count} networks.")
    return _pooled(design, runs)
