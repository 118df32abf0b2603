"""Fitting the weights of effects and of the baseline, to one series or across a panel."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np

from ..._core import checks
from ..._core.arrays import Bools, Floats
from ...series.categories import is_flag
from ...series.rows import History
from ...series.seasons import periods_shown
from ...series.timeline import MAX_HORIZON, MAX_SEASON
from ..recipe import Recipe
from ..simulation import drivers_read
from .baseline import SeasonalBaseline, fit_baseline, pooled_baseline
from .filtering import FilteredSeries, latest_part, profiled, solved
from .model import EffectsModel, effect_from_data, numbers_from, seasons_from
from .smoothed import SmoothedBaseline
from .summaries import Summaries
from .terms import Effect, Term, product, spelled, term_to_data


class _Equations(NamedTuple):
    """One series' normal equations over its noise. Its weights are in proportions of `unit`."""

    gram: Floats
    sums: Floats
    unit: float

    def of(self, kept: Sequence[int]) -> "_Equations":
        return _Equations(self.gram[np.ix_(kept, kept)], self.sums[kept], self.unit)


def _equations(series: FilteredSeries, terms: Sequence[Term], recipe: Recipe) -> _Equations:
    """Those of Huber's regression."""
    lines, target, known = series.lines(terms), series.target, series.filter.known
    shares = np.ones(len(target))
    spans = np.array([np.ptp(np.nan_to_num(product(term, series.rows))) for term in terms])
    for _ in range(recipe.reweightings):
        gram, sums = (lines * shares) @ lines.T, lines @ (shares * target)
        residuals = target - solved(gram, sums) @ lines
        usual = np.abs(residuals[known]).mean() + 1e-9
        shares = 1 / np.maximum(np.abs(residuals) / (recipe.outlying * usual), 1)
    # Many terms can fit a short series exactly, so its own variance of 1 counts for a little too.
    count = np.count_nonzero(known) * series.filter.freedom
    left = max(0.0, count - float(np.trace(solved(gram, gram))))
    noise = (
        (count * (1.25 * usual) ** 2 + 1 / (1 + left)) / (left + 1) * series.redundancy(residuals)
    )
    # Series of a panel are most alike in proportion to their size.
    unit = 1.0 if series.log else max(float(np.nanmean(np.abs(series.values))), series.scale)
    ratio, ridge = unit / series.scale, np.diag(spans**2 * recipe.effect_ridge)
    return _Equations((gram / noise + ridge) * ratio**2, sums / noise * ratio, unit)


def _kept(equations: Sequence[_Equations], optional: Bools) -> list[int]:
    """The terms left once the `optional` ones that no series needs are dropped, weakest first."""
    kept = list(range(len(optional)))
    while optional[kept].any():
        evidence = np.zeros(len(kept))
        for gram, sums, _ in (own.of(kept) for own in equations):
            inverse = solved(gram, np.eye(len(kept)))
            evidence += (inverse @ sums) ** 2 / np.diag(inverse)
        weakest = int(np.where(optional[kept], evidence, np.inf).argmin())
        if evidence[weakest] > len(equations) + 2:  # chance gives each series about 1
            break
        del kept[weakest]
    return kept


def _posterior(grams: Floats, sums: Floats, means: Floats, variance: Floats) -> tuple[Any, Any]:
    """Each series' weights under a normal prior, and their variances."""
    precisions = 1 / variance + 1e-9 * np.einsum("sii->si", grams)
    inverses = np.linalg.inv(grams + np.eye(len(variance)) * precisions[:, None])
    left = sums - np.einsum("sij,sj->si", grams, means)
    return means + np.einsum("sij,sj->si", inverses, left), np.einsum("sii->si", inverses)


def _prior(equations: Sequence[_Equations], traits: Floats, ridge: float) -> tuple[Floats, Floats]:
    """The normal prior that best fits the series' weights (empirical Bayes).

    Its mean is linear in each series' `traits`, the first of which is 1.
    """
    grams, sums = (np.array([own[at] for own in equations]) for at in (0, 1))
    mean = solved(grams.sum(axis=0), sums.sum(axis=0))
    least = 1e-3 / np.maximum(np.einsum("sii->si", grams).mean(axis=0), 1e-100)
    alone = np.array([solved(gram, own) for gram, own, _ in equations])
    means, variance = np.tile(mean, (len(sums), 1)), np.square(alone - mean).mean(axis=0) + least
    penalty = np.diag(ridge * (np.arange(traits.shape[1]) > 0))
    regression = np.linalg.solve(traits.T @ traits + penalty, traits.T)
    # A series' own weight would otherwise vouch for the mean that it helped to fit.
    freedom = max(1.0, len(sums) + 1 - float(np.trace(regression @ traits)))
    for _ in range(20):
        weights, doubts = _posterior(grams, sums, means, variance)
        means = traits @ (slopes := regression @ weights)
        variance = np.square(weights - means).sum(axis=0) / freedom + doubts.mean(axis=0) + least
    return slopes, variance


def _latest(history: History, driver: str) -> float:
    known = history.drivers[driver][np.isfinite(history.drivers[driver])]
    return float(known[-1]) if known.size else math.nan


@dataclass(frozen=True, eq=False)
class SharedEffects:
    """The terms that series share, and for a panel the prior on each series' weights.

    :param effects: The terms. Their weights are the panel's usual ones, as proportions.
    :param seasons: The steps in each season, by name.
    :param horizon: The furthest step ahead that baselines are fitted for.
    :param variances: How far each weight differs between series; empty for a lone series.
    :param static: For each static column, its mean, and how each weight changes with it.
    :param baselines: The usual baseline of each kind of series in the panel.
    """

    effects: tuple[Effect, ...]
    seasons: Mapping[str, float]
    horizon: int
    variances: tuple[float, ...] = ()
    static: tuple[tuple[str, float, tuple[float, ...]], ...] = ()
    baselines: tuple[SeasonalBaseline, ...] = ()

    @classmethod
    def fit(
        cls,
        history: History,
        unweighted: "SharedEffects",
        static: Sequence[str],
        recipe: Recipe,
    ) -> "SharedEffects":
        """Drop the fixed terms that show no effect, and learn what a panel's series share."""
        count = len(history.starts)
        places = np.unique(np.linspace(0, count - 1, recipe.pooled_effects).astype(int))
        histories = [latest_part(history, at, recipe) for at in places]
        series = [unweighted._filtered(own, recipe) for own in histories]
        every = unweighted.effects
        equations = [_equations(own, [term for term, *_ in every], recipe) for own in series]
        kept = _kept(equations, np.array([not (own.evolved or own.is_wave) for own in every], bool))
        shared = replace(unweighted, effects=tuple(every[at] for at in kept))
        if count == 1:
            return shared
        equations = [own.of(kept) for own in equations]
        if kept:
            shared = shared._with_prior(equations, histories, static, recipe)
        alike = defaultdict(list)
        for own, fit in zip(series, equations, strict=True):
            rest = shared._effects(own, fit)[1]
            if len(rest) >= recipe.fewest_for_profiles:
                alike[shared._summaries(rest, True)].append(rest)
        baselines = (pooled_baseline(rests, own, recipe) for own, rests in alike.items())
        return replace(shared, baselines=tuple(baselines))

    def _with_prior(
        self,
        equations: Sequence[_Equations],
        histories: Sequence[History],
        static: Sequence[str],
        recipe: Recipe,
    ) -> "SharedEffects":
        columns = {name: np.array([_latest(own, name) for own in histories]) for name in static}
        columns = {name: own for name, own in columns.items() if np.nanstd(own) > 0}
        traits = [np.nan_to_num(own - np.nanmean(own)) / np.nanstd(own) for own in columns.values()]
        design = np.column_stack([np.ones(len(histories)), *traits])
        (usual, *slopes), variances = _prior(equations, design, recipe.static_ridge)
        effects = zip(self.effects, usual.tolist(), strict=True)
        return replace(
            self,
            effects=tuple(own._replace(weight=weight) for own, weight in effects),
            variances=tuple(variances.tolist()),
            static=tuple(
                (name, float(np.nanmean(own)), tuple((slope / np.nanstd(own)).tolist()))
                for (name, own), slope in zip(columns.items(), slopes, strict=True)
            ),
        )

    def _filtered(self, history: History, recipe: Recipe) -> FilteredSeries:
        terms = [own.term for own in self.effects]
        return FilteredSeries(history, terms, self.seasons, self.horizon, recipe)

    def _summaries(self, rest: Floats, pooled: bool) -> Summaries:
        periods = profiled(self.seasons)
        return Summaries(periods_shown(rest, periods) if pooled else periods, self.horizon)

    def _baseline(
        self, rest: Floats, log: bool, recipe: Recipe
    ) -> SeasonalBaseline | SmoothedBaseline:
        summaries = self._summaries(rest, bool(self.baselines))
        usual = next((own for own in self.baselines if own.summaries == summaries), None)
        if len(rest) >= recipe.fewest_for_profiles:
            return fit_baseline(
                rest, usual or SeasonalBaseline(summaries, summaries.prior()), recipe
            )
        shortest, *longer = summaries.periods or (1,)
        period = max((own for own in longer if 4 * own <= len(rest)), default=shortest)
        return SmoothedBaseline(min(period, MAX_SEASON), self.horizon, log)

    def _effects(self, series: FilteredSeries, fit: _Equations) -> tuple[list[Effect], Floats]:
        """One series' effects, and what they leave of it."""
        weights = solved(fit.gram, fit.sums)
        if self.variances:
            means = np.array([own.weight for own in self.effects])
            for name, centre, slopes in self.static:
                means += np.nan_to_num(_latest(series.rows.history, name) - centre) * np.array(
                    slopes
                )
            variances = np.array(self.variances)
            weights = _posterior(fit.gram[None], fit.sums[None], means[None], variances)[0][0]
        effects, rest = [], series.values
        for own, weight in zip(self.effects, (weights * fit.unit).tolist(), strict=True):
            values = product(own.term, series.rows)
            if weight and np.isfinite(values).any():
                centre = 0.0 if is_flag(values) else float(np.nanmean(values))
                effects.append(own._replace(weight=weight, centre=centre))
                rest = rest - weight * (values - centre)
        return effects, rest

    def model(self, history: History, recipe: Recipe, series: int = 0) -> EffectsModel:
        """Fit one series' own weights, shrunk toward the panel's if there is one."""
        history = latest_part(history, series, recipe)
        filtered = self._filtered(history, recipe)
        fit = _equations(filtered, [own.term for own in self.effects], recipe)
        effects, rest = self._effects(filtered, fit)
        ranges = {
            name: numbers_from(np.nanquantile(history.drivers[name], (0, 0.5, 1)))
            for name in sorted(drivers_read(factor for own in effects for factor in own.term))
        }
        baseline = self._baseline(rest, filtered.log, recipe)
        return EffectsModel(baseline, tuple(effects), self.seasons, filtered.log, ranges)

    def __str__(self) -> str:
        seasons = ", ".join(["level", *self.seasons])
        lines = [f"y[t] = baseline({seasons})"]
        for own, variance in zip(self.effects, self.variances or repeat(0.0), strict=False):
            if not own.is_wave:
                weight = f"({100 * own.weight:.3g} ± {100 * math.sqrt(variance):.2g})%"
                lines.append(f"  + {weight if self.variances else 'w'}*{spelled(own.term)}")
        note = "where each series has its own weights, which are shown as shares of its level"
        return "\n".join([*lines, *[note] * (len(lines) > 1)])

    def to_dict(self) -> dict[str, Any]:
        """Plain data."""
        return {
            "effects": [[term_to_data(term), *rest] for term, *rest in self.effects],
            "seasons": [*map(list, self.seasons.items())],
            "horizon": self.horizon,
            "variances": self.variances,
            "static": self.static,
            "baselines": [own.to_dict() for own in self.baselines],
        }

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> "SharedEffects":
        """Rebuild from `to_dict`."""
        effects = tuple(effect_from_data(*own) for own in data["effects"])
        variances = tuple(checks.number("a variance", own, 1e-300) for own in data["variances"])
        static = tuple(
            (str(name), numbers_from([centre])[0], numbers_from(slopes))
            for name, centre, slopes in data["static"]
        )
        if {len(variances), *(len(own[2]) for own in static)} - {0, len(effects)}:
            raise ValueError("shared effects lack a number for each term")
        horizon = checks.whole("horizon", data["horizon"], 1, MAX_HORIZON)
        baselines = tuple(map(SeasonalBaseline.from_dict, data["baselines"]))
        return cls(effects, seasons_from(data["seasons"]), horizon, variances, static, baselines)
