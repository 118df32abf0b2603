"""Stage 6, for networks: evolve the mixture that intervals and sample paths are drawn from.

The members were chosen for their point errors, which say nothing of how the noise varies.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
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
from ..horizon import paths_of, spread
from ..searcher import Run, Searcher, Start
from .choose import Choice
from .prepare import Problem


@dataclass(frozen=True)
class MixtureRecipe:
    """The tuned numbers of this stage."""

    metric: str = "log_score"  # it notices a change of spread on fewer rows than CRPS does
    relative_penalty: float = 0.01  # in nats a node; with less, networks read lags by luck
    search_share: float = 0.25  # of the generations; a longer search only fits the scored rows
    refit_share: float = 0.15  # for carrying the runs on over the whole series
    fewest_rows: int = 60  # on fewer, the outer states know too little of the tails
    windows: tuple[int, ...] = (5, 20)  # of rolling deviations, which show calm and wild spells
    rows_per_window: int = 15  # a window is offered if the series holds so many of it
    judged_origins: int = 60  # held-out origins at which the mixture meets the plain intervals
    judged_steps: int = 12
    judged_draws: int = 100
    proof: float = 2.0  # the standard errors by which it may lose there
    trusted_rows: int = 500  # on fewer, taking a trend or a season as known makes paths too narrow
    short_proof: float = 1.0  # so it must then win, by these standard errors


_RECIPE = MixtureRecipe()


def _is_steady(design: Design) -> bool:
    """Whether it has no season and no trend. One that zigzags has none, whatever a test found."""
    values, transform = design.observed.filled, design.transform
    zigzags = np.diff(values).var() > 2 * values.var()  # its first autocorrelation is negative
    return not transform.season and (transform.trend == "none" or bool(zigzags))


def _design(designs: Sequence[Design], intervals: Intervals) -> Design:
    """A steady series as it is, since networks can skew by themselves; else the likeliest."""
    steady = _is_steady(designs[0])
    chosen = designs[0] if steady else min(designs, key=Design.linear_score)
    transform = replace(chosen.transform, trend="none") if steady else chosen.transform
    if not steady and transform.power == "none" and intervals.power < 1:
        # Errors grow with the level, which may yet leave the range that the networks have seen.
        transform = replace(transform, power="sqrt")
    # On a longer series, the autoregression must still read only what the search's table holds.
    return replace(chosen, transform=transform, inputs=chosen.searched, screened=chosen)


def _spread_inputs(design: Design) -> list[Feature]:
    """What the size of the noise may follow, besides the inputs that move the mean."""
    windows = [own for own in _RECIPE.windows if own * _RECIPE.rows_per_window <= len(design.table)]
    return [*(Rolling(own, "std") for own in windows), *waves(design.observed.period, 1)]


def _start(design: Design, extra: Sequence[Feature], survivors: Sequence[Any] = ()) -> Start:
    """States are coarse, so a network may leave what is linear to the autoregression."""
    options = {
        "metric": _RECIPE.metric,
        "relative_penalty": _RECIPE.relative_penalty,
        "variables": "levels",
        "baseline": design.linear_formula if design.linear_member() else None,
    }
    return Start(design.table.with_features(extra), survivors, options=options)


def _pooled(design: Design, runs: Sequence[Run]) -> Model:
    networks = ModelAverage(model for run in runs for model in run.models)
    return Transformed(networks, design.transform)


def _loses(problem: Problem, mixture: Model, point: ModelAverage, intervals: Intervals) -> bool:
    """Whether its CRPS on the last part is too high beside that of intervals around `point`."""
    observed, count = problem.observed, _RECIPE.judged_draws
    steps = min(_RECIPE.judged_steps, len(intervals.scales), problem.held)
    origins = spread(-problem.held, -1, _RECIPE.judged_origins) + observed.length - 1
    future = observed.history(steps), origins, steps
    each = [paths_of(own, observed, *future).ravel() for own in point.models]
    forecasts = point.combine(np.array(each)).reshape(len(origins), 1, steps)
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
    trusted = _is_steady(first) or len(first.table) >= _RECIPE.trusted_rows
    proof = _RECIPE.proof if trusted else -_RECIPE.short_proof
    return len(gaps) > 1 and gaps.mean() * math.sqrt(independent) > proof * gaps.std()


def distribute(
    problem: Problem, choice: Choice, shares: Floats, intervals: Intervals, searcher: Searcher
) -> Model | None:
    """The mixture for the whole series. It is None, with a note, if plain intervals must serve."""
    settings, notes = searcher.settings, problem.notes
    if not problem.designs or not searcher.gives_distributions(problem.designs[0].table):
        return None
    design = _design(problem.designs, intervals).on(problem.weighing)
    if len(design.table) < _RECIPE.fewest_rows:
        notes.append(f"Intervals come from past errors: networks need {_RECIPE.fewest_rows} rows.")
        return None
    searcher, extra = replace(searcher, logbooks=[]), _spread_inputs(design)
    generations = design.generations(settings.generations, _RECIPE.search_share)
    runs = searcher.evolve([_start(design, extra)] * settings.runs, generations, 0.6)

    kept = np.flatnonzero(shares).tolist()
    point = ModelAverage([choice.candidates[at].members for at in kept], shares[kept])
    if settings.simple_members and _loses(problem, _pooled(design, runs), point, intervals):
        notes.append("Intervals come from past errors: networks did no better on held-out data.")
        return None

    design = design.on(problem.observed)
    generations = design.generations(settings.generations, _RECIPE.refit_share)
    runs = searcher.evolve([_start(design, extra, own.survivors) for own in runs], generations, 0.9)
    count = sum(len(own.models) for own in runs)
    notes.append(f"Intervals and sample paths are drawn from a mixture of {count} networks.")
    return _pooled(design, runs)
