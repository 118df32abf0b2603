"""A baseline that follows the level and the seasons, and forecasts each step ahead directly."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..._core import checks
from ..._core.arrays import Floats, Ints
from ..._core.thinning import scattered
from ...series.features import MAX_LAG
from ...series.timeline import MAX_HORIZON
from ..recipe import Recipe
from .summaries import LONG_MEAN, Summaries


@dataclass(frozen=True, eq=False)
class SeasonalBaseline:
    """The level plus a weighted sum of `Summaries`, whose weights change with the step ahead.

    :param summaries: What it reads.
    :param weights: A row for each summary, and a column for each knot.
    """

    summaries: Summaries
    weights: Floats

    @property
    def periods(self) -> tuple[int, ...]:
        """The steps in each season."""
        return self.summaries.periods

    @property
    def horizon(self) -> int:
        """The furthest step ahead that it was fitted for."""
        return self.summaries.horizon

    @property
    def reach(self) -> int:
        """How many of the latest values it reads."""
        return self.summaries.reach

    @property
    def parameters(self) -> int:
        """How many of its weights are free: those of neighbouring steps are nearly the same."""
        return len(self.weights)

    def forecast(self, values: Floats, origins: Ints, steps: Ints) -> Floats:
        """The forecast of each case of a series, from its values up to the case's origin."""
        level, lines = self.summaries.read(values, origins, steps)
        return level + (lines * (self.weights @ self.summaries.shares(steps))).sum(axis=0)

    def seasons(self, values: Floats, origins: Ints, steps: Ints) -> list[Floats]:
        """Each season's part in `forecast`. It averages zero over its cycle."""
        summaries = self.summaries
        weights, parts = self.weights @ summaries.shares(steps), []
        where, which = np.unique(origins, return_inverse=True)
        for period in summaries.periods:
            own = [at for at, one in enumerate(summaries.profiles) if one.period == period]
            shapes = summaries.shapes(values, where, period)
            parts.append(np.zeros(len(origins)))
            # A weekly profile holds the daily one, which is its mean over the days.
            for part, shorter in zip(parts, summaries.periods, strict=False):
                if period % shorter == 0:
                    mean = shapes.reshape(len(own), len(where), -1, shorter).mean(axis=2)
                    part += (mean[:, which, (steps - 1) % shorter] * weights[own]).sum(axis=0)
                    shapes = shapes - np.tile(mean, period // shorter)
        return parts

    def to_frame(self) -> pd.DataFrame:
        """The weights, by summary and step ahead."""
        steps = pd.Index(self.summaries.knots.astype(int), name="step")
        return pd.DataFrame(self.weights, list(self.summaries.labels()), steps)

    def to_dict(self) -> dict[str, Any]:
        """Plain data."""
        return asdict(self.summaries) | {"weights": self.weights.ravel().tolist()}

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> "SeasonalBaseline":
        """Rebuild from `to_dict`."""
        periods = tuple(checks.whole("a period", own, 2, MAX_LAG) for own in data["periods"])
        horizon = checks.whole("horizon", data["horizon"], 1, MAX_HORIZON)
        summaries = Summaries(periods, horizon)
        weights = [checks.number("a weight", own, -math.inf) for own in data["weights"]]
        return cls(summaries, np.reshape(weights, (len(summaries), len(summaries.knots))))


class _Cases(NamedTuple):
    """A sample of a series' cases in time order, each worth `share` of an independent one."""

    design: Floats
    target: Floats
    share: float

    def weighted(self, weights: Floats, recipe: Recipe) -> Floats:
        """The design, reweighted so that least squares moves toward Huber's regression."""
        misses = np.abs(self.target - self.design @ weights)
        usual = misses.mean() + 1e-9 * np.abs(self.target).mean() + 1e-100
        return self.design.T * (
            self.share / usual / np.maximum(misses / recipe.outlying_miss, usual)
        )


def _sample(values: Floats, summaries: Summaries, most: int) -> _Cases | None:
    if not (known := np.flatnonzero(np.isfinite(values))).size:
        return None
    first = known[0] + min(
        LONG_MEAN * min(summaries.periods, default=1), (known[-1] - known[0]) // 3
    )
    span = known[-1] - first
    count = np.arange(min(most, span * summaries.horizon))
    origins = first + count * span // max(1, len(count))
    # Early steps have more knots to fit, so they are drawn more often.
    steps = (summaries.horizon * scattered(len(count)) ** 1.5).astype(int) + 1
    usable = np.isfinite(values.take(origins + steps, mode="clip")) & (origins + steps <= known[-1])
    if not usable.any():
        return None
    origins, steps = origins[usable], steps[usable]
    level, lines = summaries.read(values, origins, steps)
    design = (lines[:, None] * summaries.shares(steps)).reshape(-1, len(steps)).T
    return _Cases(design, values[origins + steps] - level, min(1, span / len(steps)))


def _solved(gram: Floats, sums: Floats, prior: Floats, penalty: Floats) -> Floats:
    damped = gram + penalty + 1e-12 * np.diag(np.diag(gram))
    return prior + np.linalg.solve(damped, sums - gram @ prior)


def _fitted(cases: Sequence[_Cases], prior: Floats, penalty: Floats, recipe: Recipe) -> Floats:
    weights = prior
    for _ in range(recipe.reweightings if cases else 0):
        gram, sums = np.zeros(penalty.shape), np.zeros(len(prior))
        for own in cases:
            weighted = own.weighted(weights, recipe)
            gram, sums = gram + weighted @ own.design, sums + weighted @ own.target
        weights = _solved(gram, sums, prior, penalty)
    return weights


def _validated(cases: _Cases, prior: Floats, penalty: Floats, recipe: Recipe) -> Floats:
    """A mean of the fits under several ridges, by how well each forecasts held-out stretches."""
    start = _fitted([cases], prior, min(recipe.ridges) * penalty, recipe)
    weighted = cases.weighted(start, recipe)
    cuts = np.linspace(0, len(cases.target), recipe.folds + 1).astype(int)
    folds = [slice(*ends) for ends in pairwise(cuts)]
    grams = np.array([weighted[:, own] @ cases.design[own] for own in folds])
    sums = np.array([weighted[:, own] @ cases.target[own] for own in folds])
    gram, total, errors, fits = grams.sum(axis=0), sums.sum(axis=0), [], []
    for ridge in recipe.ridges:
        error = 1e-300
        for at, own in enumerate(folds):
            weights = _solved(gram - grams[at], total - sums[at], prior, ridge * penalty)
            error += np.abs(cases.target[own] - cases.design[own] @ weights).sum()
        errors.append(error / ridge**recipe.caution)
        fits.append(_solved(gram, total, prior, ridge * penalty))
    return np.average(fits, axis=0, weights=(min(errors) / np.array(errors)) ** recipe.sharpness)


def _penalty(summaries: Summaries, recipe: Recipe) -> Any:
    """Weights are kept near their prior, and near those of neighbouring steps ahead."""
    knots = np.eye(len(summaries.knots))
    bends = np.diff(knots, axis=0)
    return np.kron(np.eye(len(summaries)), knots + recipe.smoothness * bends.T @ bends)


def pooled_baseline(
    series: Sequence[Floats], summaries: Summaries, recipe: Recipe
) -> SeasonalBaseline:
    """One baseline for several series, by a robust regression over all steps ahead."""
    samples = (_sample(own, summaries, 5 * recipe.baseline_cases // len(series)) for own in series)
    penalty = recipe.pool_ridge * _penalty(summaries, recipe)
    weights = _fitted([*filter(None, samples)], summaries.prior().ravel(), penalty, recipe)
    return SeasonalBaseline(summaries, weights.reshape(len(summaries), -1))


def fit_baseline(values: Floats, usual: SeasonalBaseline, recipe: Recipe) -> SeasonalBaseline:
    """The baseline of one series, shrunk toward the `usual` one as far as held-out errors ask."""
    summaries = usual.summaries
    if (cases := _sample(values, summaries, recipe.baseline_cases)) is None:
        return usual
    weights = _validated(cases, usual.weights.ravel(), _penalty(summaries, recipe), recipe)
    return SeasonalBaseline(summaries, weights.reshape(len(summaries), -1))
