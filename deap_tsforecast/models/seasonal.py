"""A baseline that follows the level and the seasons, and forecasts each step ahead directly."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._core import checks
from .._core.arrays import Floats, Ints
from ..series.cycles import PastCycles, known_statistic
from ..series.features import MAX_LAG
from ..series.seasons import periods_shown
from ..series.timeline import MAX_HORIZON
from .effects_recipe import EffectsRecipe

_LONG_MEAN = 14  # cycles; twice as many of the longest season
_MOST_POOLED = 100  # series


class Departure(NamedTuple):
    """How far the series has been from a profile.

    It is the mean over the latest `window` steps or, with `period`, the value at the target's
    time in the latest cycle of that length.
    """

    profile: PastCycles
    window: int = 1
    period: int = 0


def _shifted(values: Floats, steps: int) -> Floats:
    return np.append(
        np.full(min(steps, len(values)), np.nan), values[: max(0, len(values) - steps)]
    )


def _means(values: Floats, origins: Ints, window: int) -> Floats:
    """The mean of what is known among the `window` values up to each origin."""
    known = np.isfinite(values)
    sums, counts = (np.append(0, own.cumsum()) for own in (np.where(known, values, 0), known))
    starts = np.maximum(origins + 1 - window, 0)
    count = counts[origins + 1] - counts[starts]
    return (sums[origins + 1] - sums[starts]) / np.where(count, count, np.nan)


def _in_last_cycle(values: Floats, origins: Ints, steps: Ints, period: int) -> Floats:
    at = origins + (steps - 1) % period + 1 - period
    return np.where(at >= 0, values[np.maximum(at, 0)], np.nan)


def _profile(values: Floats, of: PastCycles) -> Floats:
    """At each time, the statistic of its value and those of whole cycles before."""
    cycles = min(of.cycles, 1 + len(values) // of.period)
    lines = np.array([_shifted(values, back * of.period) for back in range(cycles)])
    return known_statistic(lines, of.statistic)


@dataclass(frozen=True)
class Summaries:
    """What a baseline reads of a series: its level, profiles, and departures from the profiles.

    A profile is the same time in past cycles.

    :param periods: The steps in each season, from the shortest.
    :param horizon: The furthest step ahead that has weights of its own.
    """

    periods: tuple[int, ...]
    horizon: int

    @cached_property
    def _periods(self) -> tuple[int, ...]:
        return self.periods or (1,)

    @cached_property
    def profiles(self) -> list[PastCycles]:
        """For each season: the last cycle, a short mean, a median and a long mean."""
        return [
            PastCycles(period, cycles, "median" if cycles == 7 else "mean")
            for period in self._periods
            for cycles in (1, 3, 7, _LONG_MEAN * (1 + (period == self._periods[-1])))
        ]

    @cached_property
    def departures(self) -> list[Departure]:
        """The latest departures, over several spans, from each season's last cycle and median."""
        short, long = self._periods[0], self._periods[-1]
        found = []
        for last, median in zip(self.profiles[::4], self.profiles[2::4], strict=True):
            found += [Departure(last), Departure(last, short), Departure(last, 1, last.period)]
            found += [
                Departure(last, 1, short),
                Departure(last, max(2, short // 8)),
                Departure(last, last.period),
            ]
            found += [Departure(median), Departure(median, short)]
        found += [Departure(own, short) for own in self.profiles]
        found += [Departure(self.profiles[0], cycles * short) for cycles in (2, 7, 21)]
        found += [Departure(own, 1, short) for own in self.profiles[1:3]]
        found += [Departure(median, own) for own in (max(2, short // 6), max(long, 3 * short))]
        return list(dict.fromkeys([*found, Departure(median, 1, short)]))

    @cached_property
    def knots(self) -> Floats:
        """The steps ahead that have weights. Those of the steps between are interpolated."""
        return np.unique(np.geomspace(1, self.horizon, 4).round())

    @property
    def reach(self) -> int:
        """How many of the latest values they read."""
        return max(own.profile.reach + own.window + own.period for own in self.departures) + 1

    def __len__(self) -> int:
        return len(self.profiles) + len(self.departures)

    def shares(self, steps: Ints) -> Floats:
        """Each knot's share in the weights of each step."""
        at, knots = np.log(steps), np.log(self.knots)
        return np.array([np.interp(at, knots, line) for line in np.eye(len(knots))])

    def read(self, values: Floats, origins: Ints, steps: Ints) -> tuple[Floats, Floats]:
        """The level in each case, and a line for each summary, as a distance from the level."""
        latest = np.maximum.accumulate(np.where(np.isfinite(values), np.arange(len(values)), 0))
        level = _means(values, latest[origins], self._periods[0])
        profiles = {own: _profile(values, own) for own in self.profiles}
        lines = [
            _in_last_cycle(profiles[own], origins, steps, own.period) - level for own in profiles
        ]
        # What a gap or the series' start hides is taken from a longer memory or a shorter season.
        for at in range(len(lines)):
            for other in (at // 4 * 4 + 3, at - 4):
                if other >= 0:
                    lines[at] = np.where(np.isnan(lines[at]), lines[other], lines[at])
        for profile, window, period in self.departures:
            away = values - _shifted(profiles[profile], profile.period)
            if period:
                line = _in_last_cycle(away, origins, steps, period)
            else:
                line = _means(away, origins, window)
            # A change since the last cycle is a drift, which builds up with each cycle ahead.
            ahead = (np.minimum(steps, self.horizon) - 1) // profile.period + 1
            lines.append(line * ahead if profile.cycles == 1 else line)
        return level, np.nan_to_num(np.array(lines))

    def prior(self) -> Floats:
        """The weights with no data: the longest season's profiles, near the latest level."""
        short, median = self._periods[0], self.profiles[-2]
        weights = np.zeros((len(self), len(self.knots)))
        departures = dict(zip(self.departures, weights[len(self.profiles) :], strict=True))
        for at, profile in list(enumerate(self.profiles))[-4:]:
            weights[at] = 1 / 4
            departures[Departure(profile, short)] += 0.7 / 4
        fading = 0.4 * np.exp(-self.knots / max(2, short / 3))
        departures[Departure(median)] += fading
        departures[Departure(median, short)] -= fading / 2
        return weights

    def labels(self) -> Iterator[str]:
        """A name for each summary."""
        yield from (own.label for own in self.profiles)
        for profile, window, period in self.departures:
            span = f"{period} steps before" if period else f"last {window}"
            yield f"departure from {profile}, {span}"


@dataclass(frozen=True, eq=False)
class SeasonalBaseline:
    """The level plus a weighted sum of `Summaries`, whose weights change with the step ahead.

    :param summaries: What it reads.
    :param weights: A row for each summary, and a column for each knot.
    """

    summaries: Summaries
    weights: Floats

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
            cycle = np.arange(1, period + 1)
            lines = summaries.read(values, where.repeat(period), np.tile(cycle, len(where)))[1]
            own = [at for at, one in enumerate(summaries.profiles) if one.period == period]
            shapes = lines[own].reshape(len(own), len(where), period)
            shapes = shapes - shapes.mean(axis=2, keepdims=True)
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
        periods, horizon = list(self.summaries.periods), self.summaries.horizon
        return {"periods": periods, "horizon": horizon, "weights": self.weights.ravel().tolist()}

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> "SeasonalBaseline":
        """Rebuild from `to_dict`."""
        periods = tuple(checks.whole("a period", own, 2, MAX_LAG) for own in data["periods"])
        summaries = Summaries(periods, checks.whole("horizon", data["horizon"], 1, MAX_HORIZON))
        weights = [checks.number("a weight", own, -math.inf) for own in data["weights"]]
        return cls(summaries, np.reshape(weights, (len(summaries), len(summaries.knots))))


class _Cases(NamedTuple):
    """A sample of a series' cases in time order, each worth `share` of an independent one."""

    design: Floats
    target: Floats
    share: float

    def weighted(self, weights: Floats) -> Floats:
        """The design, reweighted so that least squares moves toward Huber's regression."""
        misses = np.abs(self.target - self.design @ weights)
        usual = misses.mean() + 1e-9 * np.abs(self.target).mean() + 1e-100
        return self.design.T * (self.share / usual / np.maximum(misses, usual))


def _sample(values: Floats, summaries: Summaries, most: int) -> _Cases | None:
    if not (known := np.flatnonzero(np.isfinite(values))).size:
        return None
    first = known[0] + min(
        _LONG_MEAN * min(summaries.periods, default=1), (known[-1] - known[0]) // 3
    )
    span = known[-1] - first
    count = np.arange(min(most, span * summaries.horizon))
    origins = first + count * span // max(1, len(count))
    # An irrational stride spreads the steps over the origins. Early steps have more knots to fit.
    steps = (summaries.horizon * (count * 0.6180339887 % 1) ** 1.5).astype(int) + 1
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


def _fitted(cases: Sequence[_Cases], prior: Floats, penalty: Floats, rounds: int) -> Floats:
    weights = prior
    for _ in range(rounds if cases else 0):
        gram, sums = np.zeros(penalty.shape), np.zeros(len(prior))
        for own in cases:
            weighted = own.weighted(weights)
            gram, sums = gram + weighted @ own.design, sums + weighted @ own.target
        weights = _solved(gram, sums, prior, penalty)
    return weights


def _validated(cases: _Cases, prior: Floats, penalty: Floats, recipe: EffectsRecipe) -> Floats:
    """A mean of the fits under several ridges, by how well each forecasts held-out stretches."""
    start = _fitted([cases], prior, min(recipe.ridges) * penalty, recipe.reweightings - 1)
    weighted = cases.weighted(start)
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


def fit_baselines(
    series: Sequence[Floats], summaries: Summaries, recipe: EffectsRecipe
) -> list[SeasonalBaseline]:
    """Fit a baseline to each series, shrunk toward that of all the series with the same seasons.

    :param series: The values of each, with NaN for what is missing.
    :param summaries: What the baselines read.
    :param recipe: The tuned numbers.
    :returns: The baselines. Each is a robust regression over all steps ahead.
    """
    alike: dict[tuple[int, ...], list[int]] = {}
    for at, values in enumerate(series):
        periods = periods_shown(values, summaries.periods) if series[1:] else summaries.periods
        alike.setdefault(periods, []).append(at)
    found: dict[int, SeasonalBaseline] = {}
    for periods, members in alike.items():
        own = replace(summaries, periods=periods)
        found.update(
            zip(members, _pooled([series[at] for at in members], own, recipe), strict=True)
        )
    return [found[at] for at in range(len(series))]


def _pooled(
    series: Sequence[Floats], summaries: Summaries, recipe: EffectsRecipe
) -> list[SeasonalBaseline]:
    knots = np.eye(len(summaries.knots))
    bends = np.diff(knots, axis=0)
    penalty: Any = np.kron(np.eye(len(summaries)), knots + recipe.smoothness * bends.T @ bends)
    shared = summaries.prior().ravel()
    if len(series) > 1:
        some = series[:: math.ceil(len(series) / _MOST_POOLED)]
        samples = [_sample(own, summaries, 5 * recipe.most_cases // len(some)) for own in some]
        pool = [own for own in samples if own]
        shared = _fitted(pool, shared, recipe.pool_ridge * penalty, recipe.reweightings)
    baselines = []
    for values in series:
        cases = _sample(values, summaries, recipe.most_cases)
        weights = _validated(cases, shared, penalty, recipe) if cases else shared
        baselines.append(SeasonalBaseline(summaries, weights.reshape(len(summaries), -1)))
    return baselines
