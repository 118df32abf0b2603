"""Fitting effects together with the baseline."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.ndimage import uniform_filter1d

from .._core.arrays import Bools, Floats
from ..series.drivers import Hinge
from ..series.features import MAX_LAG, Fourier
from ..series.rows import History, Rows, every_time
from .effects import Effect, EffectsModel, Term, logarithm, product
from .effects_recipe import EffectsRecipe
from .seasonal import Summaries, fit_baselines
from .simulation import drivers_read

_MOST_SEARCHED = 8  # series of a panel
_LONGEST_YEAR = 24  # steps; a longer year has too few cycles for a profile, and is fitted as waves
_CACHED_CELLS = 20_000_000


def profiled(seasons: Mapping[str, float]) -> tuple[int, ...]:
    """The seasons that the baseline follows cycle by cycle. The others are fitted as waves."""
    longest = {"year": _LONGEST_YEAR}
    return tuple(
        int(own)
        for name, own in seasons.items()
        if own % 1 == 0 and own <= longest.get(name, MAX_LAG)
    )


class _Filter:
    """Takes out of a series what a baseline would follow: its local level and seasonal profile.

    Regressing the filtered series on filtered terms gives the weights of a joint fit (the theorem
    of Frisch, Waugh and Lovell), so a term earns nothing for what the baseline already forecasts.
    """

    def __init__(
        self, known: Bools, year: float, summaries: Summaries, recipe: EffectsRecipe
    ) -> None:
        periods = summaries.periods
        self.known, self.cycles = known, recipe.profile_cycles
        self.periods = [
            own
            for own in periods
            if len(known) >= 2 * own
            and not any(
                other > own and other % own == 0 and len(known) >= 2 * other for other in periods
            )
        ]
        self.recency = 0.5 ** (np.arange(len(known))[::-1] / (2 * recipe.half_life * year))
        # A year's waves are slow, and show only beside a level that is slower than the horizon.
        self.window = max(summaries.horizon, *periods[:1], 8) * (2 if year < math.inf else 1) | 1
        self.counts = [
            np.maximum(self._mean(known.astype(float), own), 1e-9) for own in (1, *self.periods)
        ]

    def _mean(self, values: Floats, period: int) -> Floats:
        if period == 1:
            return uniform_filter1d(values, self.window, mode="constant")
        table = np.append(values, np.zeros(-len(values) % period)).reshape(-1, period)
        return uniform_filter1d(table, self.cycles, axis=0, mode="constant").ravel()[: len(values)]

    def _levelled(self, values: Floats) -> Floats:
        return (values - self._mean(values, 1) / self.counts[0]) * self.known

    def __call__(self, values: Floats) -> Floats:
        usable = self.known & np.isfinite(values)
        values = np.where(usable, values, 0.0)
        size = np.abs(values).max()
        values = (values - values.sum() / max(1, usable.sum())) * usable
        for period, counts in zip(self.periods, self.counts[1:], strict=True):
            profile = self._mean(values, period) / counts
            # Slow changes stay, since a forecast must foresee them.
            sums = np.append(0, profile.cumsum())
            means = (sums[period:] - sums[:-period]) / period
            slow = np.pad(means, (period // 2, (period - 1) // 2), "edge")
            values = (values - profile + slow) * self.known
        values = self._levelled(values)
        return (
            values * self.recency
            if values @ values > 1e-18 * size**2 * len(values)
            else np.zeros(len(values))
        )


class _Series:
    """One series, with the filter that its terms go through."""

    def __init__(
        self,
        history: History,
        fixed: Sequence[Term],
        year: float,
        summaries: Summaries,
        recipe: EffectsRecipe,
    ) -> None:
        self.rows, values = every_time(history), history.values
        known = np.isfinite(values)
        for term in fixed:
            known &= np.isfinite(product(term, self.rows))
        if not known.any():
            raise ValueError("a series has no value at a time when all of its drivers are known")
        self.filter = _Filter(known, year, summaries, recipe)
        self.log = bool(np.nanmin(values) > 0) and self._multiplies(fixed, recipe)
        self.values = logarithm(values) if self.log else values
        target = self.filter(self.values)
        self.scale = float(np.sqrt(np.square(target).sum() / known.sum())) or 1.0
        self.target = target / self.scale

    def _multiplies(self, fixed: Sequence[Term], recipe: EffectsRecipe) -> bool:
        """Whether a rough model of the logarithm fits the series about as well as one without."""
        history = self.rows.history
        hinges = [
            (Hinge(name, knot=knot),)
            for name in sorted(drivers_read(factor for term in fixed for factor in term))
            for knot in np.unique(np.nanquantile(history.drivers[name], (0.25, 0.5, 0.75)))
        ]
        lines, values = self.lines([*fixed, *hinges]), history.values
        plain, logged = (
            np.abs(own - _solved(lines @ lines.T, lines @ own) @ lines)
            for own in map(self.filter, (values, np.log(values)))
        )
        return bool(np.nansum(logged * values) < plain.sum() * recipe.log_preference)

    def lines(self, terms: Sequence[Term]) -> Floats:
        lines = [self.filter(product(term, self.rows)) for term in terms]
        return np.reshape(lines, (len(terms), len(self.rows)))


def _redundancy(residuals: Floats, lags: int) -> float:
    """How many correlated residuals are worth one independent one, for a term as smooth as they."""
    spectrum = np.abs(np.fft.rfft(residuals, 2 * len(residuals))) ** 2
    sums = np.fft.irfft(spectrum)[: lags + 1]
    return float(1 + 2 * np.square(sums[1:] / (sums[0] + 1e-300)).sum())


def _solved(gram: Floats, sums: Floats) -> Floats:
    sizes = np.diag(gram)
    return np.linalg.solve(gram + np.diag(1e-9 * sizes + (sizes == 0)), sums)


class _Searched:
    """A sample of one series' filtered rows, with the fixed terms projected out."""

    def __init__(self, series: _Series, fixed: Sequence[Term], most: int) -> None:
        rows = np.flatnonzero(series.filter.known)
        self.series, self.share = series, min(1, most / len(rows))
        # An irrational stride favours no time of any season.
        self.rows = rows[np.arange(len(rows)) * 0.6180339887 % 1 < self.share]
        lines = series.lines(fixed)
        lines /= np.sqrt(np.square(lines).sum(axis=1, keepdims=True)) + 1e-300
        powers, vectors = np.linalg.eigh(lines[:, self.rows] @ lines[:, self.rows].T)
        self.basis = (vectors[:, powers > 1e-9] / np.sqrt(powers[powers > 1e-9])).T @ lines[
            :, self.rows
        ]
        self.target = self._projected(series.target)
        self.blocks = np.unique(self.rows // (series.filter.window // 2), return_index=True)[1]
        redundancy = _redundancy(series.target, series.filter.window // 2)
        self.independent = min(len(self.rows), len(rows) / redundancy)

    def _projected(self, line: Floats) -> Floats:
        line = line[self.rows]
        return line - self.basis @ line @ self.basis

    def support(self, lines: Floats, residuals: Floats) -> Floats:
        """In how many stretches of time each line agrees with the residuals that it would fit."""
        sums = np.add.reduceat(lines * residuals, self.blocks, axis=1)
        return sums.sum(axis=1) ** 2 / (np.square(sums).sum(axis=1) + 1e-300)

    def line(self, term: Term) -> Floats:
        """The term's line, of unit length; zero if the baseline and fixed terms explain it."""
        whole = self.series.lines([term])[0]
        line = self._projected(whole)
        size = line @ line
        return line / math.sqrt(size) if size > 1e-6 * (whole @ whole) else 0 * line


class EffectsScorer:
    """Scores sets of terms on the series of a table, and makes models of them.

    :param table: The cases. Only the values at their origins and targets are used.
    :param seasons: The steps in each season, by name.
    :param horizon: The furthest step ahead that the baseline is fitted for.
    :param fixed: Terms that every model has.
    :param recipe: The tuned numbers.
    """

    def __init__(
        self,
        table: Rows,
        seasons: Mapping[str, float],
        horizon: int,
        fixed: Sequence[Term],
        recipe: EffectsRecipe,
    ) -> None:
        self.history, self.seasons, self.recipe = seen_by(table), dict(seasons), recipe
        self.summaries, self.fixed = Summaries(profiled(seasons), horizon), list(fixed)
        count = len(self.history.starts)
        chosen = np.unique(np.linspace(0, count - 1, _MOST_SEARCHED).astype(int))
        most = 2 * recipe.most_rows // (len(chosen) + 1)
        self._searched = [_Searched(self._series(at), self.fixed, most) for at in chosen]
        self._lines: dict[Term, list[Floats]] = {}
        self._fits: dict[tuple[Term, ...], tuple[float, Floats]] = {}
        self._independent = sum(own.independent for own in self._searched)
        # The choice of a term costs more in a longer series; each further series' weight costs 2.
        choice = recipe.term_cost * math.log(max(self._independent, 150) / 30)
        self.cost = choice + 2 * (len(chosen) - 1)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_lines": {}, "_fits": {}}

    def _series(self, at: int) -> _Series:
        return _Series(
            self.history.alone(at),
            self.fixed,
            self.seasons.get("year", math.inf),
            self.summaries,
            self.recipe,
        )

    def _stacked(self, terms: Sequence[Term]) -> list[Floats]:
        """For each searched series, a line for each term."""
        if len(self._lines) * self.recipe.most_rows > _CACHED_CELLS:
            self._lines.clear()
        for term in terms:
            if term not in self._lines:
                self._lines[term] = [own.line(term) for own in self._searched]
        for own in self._searched:
            if len(own.series.rows.cache) * len(own.series.rows) > _CACHED_CELLS / len(
                self._searched
            ):
                own.series.rows.cache.clear()
        lines = [self._lines[term] for term in terms]
        return [
            np.reshape([line[at] for line in lines], (len(terms), len(own.rows)))
            for at, own in enumerate(self._searched)
        ]

    def _fit(self, terms: Sequence[Term]) -> tuple[float, Floats]:
        """The deviance, and how much it would rise without each term."""
        if (key := tuple(terms)) not in self._fits:
            deviance, losses, support = 0.0, np.zeros(len(terms)), np.zeros(len(terms))
            for own, lines in zip(self._searched, self._stacked(terms), strict=True):
                inverse = np.linalg.inv(lines @ lines.T + 1e-6 * np.eye(len(terms)))
                sums, total = lines @ own.target, own.target @ own.target + 1e-12
                weights = inverse @ sums
                left = max(total - weights @ sums, 1e-5 * total)
                deviance += own.independent * math.log(left / total)
                losses += own.independent * np.log1p(weights**2 / np.diag(inverse) / left)
                alone = own.target - weights @ lines + weights[:, None] * lines
                support += own.support(lines, alone) * own.independent / self._independent
            # What happened once or twice is no evidence of what will happen.
            chance = support < self.recipe.support
            self._fits[key] = deviance + losses[chance].sum(), np.where(chance, 0, losses)
        return self._fits[key]

    def score(self, terms: Sequence[Term]) -> float:
        """The deviance plus a cost for each term and factor. With no terms, it is 0."""
        return float(self._fit(terms)[0] + sum(map(self.cost_of, terms)))

    def cost_of(self, term: Term) -> float:
        """What a term must gain. One with more factors was chosen from among more."""
        return self.cost * (2 + len(term)) / 3

    def worth(self, terms: Sequence[Term]) -> Floats:
        """How much the score would rise without each term."""
        return self._fit(terms)[1] - np.array([self.cost_of(term) for term in terms])

    def gains(self, terms: Sequence[Term], candidates: Sequence[Term]) -> Floats:
        """How much the score would fall if each candidate alone were added."""
        gains, support = np.zeros((2, len(candidates)))
        for own, every in zip(self._searched, self._stacked([*terms, *candidates]), strict=True):
            lines, new = every[: len(terms)], every[len(terms) :]
            products, sums = every @ lines.T, every @ own.target
            inverse = np.linalg.inv(products[: len(terms)] + 1e-6 * np.eye(len(terms)))
            weights, overlaps = inverse @ sums[: len(terms)], products[len(terms) :]
            left = own.target @ own.target + 1e-12 - weights @ sums[: len(terms)]
            fresh = 1 + 1e-6 - (overlaps @ inverse * overlaps).sum(axis=1)
            explained = (sums[len(terms) :] - overlaps @ weights) ** 2 / np.maximum(fresh, 1e-4)
            gains -= own.independent * np.log1p(-np.minimum(explained / max(left, 1e-12), 1 - 1e-5))
            support += (
                own.support(new, own.target - weights @ lines) * own.independent / self._independent
            )
        return gains * np.minimum(support / self.recipe.support, 1) ** 4 - [
            *map(self.cost_of, candidates)
        ]

    def _equations(self, series: _Series, terms: Sequence[Term]) -> tuple[Floats, Floats]:
        """The normal equations of Huber's regression, in units of the weights' precision."""
        lines, target, known = series.lines(terms), series.target, series.filter.known
        shares = np.ones(len(target))
        spans = np.array([np.ptp(np.nan_to_num(product(term, series.rows))) for term in terms])
        for _ in range(self.recipe.reweightings):
            gram, sums = (lines * shares) @ lines.T, lines @ (shares * target)
            residuals = target - _solved(gram, sums) @ lines
            usual = np.abs(residuals[known]).mean() + 1e-9
            shares = 1 / np.maximum(np.abs(residuals) / (self.recipe.outlying * usual), 1)
        noise = (1.25 * usual) ** 2 * _redundancy(residuals, series.filter.window // 2)
        return gram / noise + np.diag(spans**2 * self.recipe.effect_ridge), sums / noise

    def models(self, terms: Iterable[Term]) -> list[EffectsModel]:
        """Fit the weights of the terms and the baseline.

        :param terms: The evolved terms.
        :returns: A model for each series. In a panel, weights are shrunk toward the panel's.
        """
        every = list(dict.fromkeys([*self.fixed, *terms]))
        count = len(self.history.starts)
        equations = [
            self._equations(self._series(at), every) for at in range(count if every else 0)
        ]
        optional = [own in self.fixed and not isinstance(own[0], Fourier) for own in every]
        kept = _kept(equations, np.array(optional, bool))
        every = [every[at] for at in kept]
        equations = [(gram[np.ix_(kept, kept)], sums[kept]) for gram, sums in equations]
        weights = _shrunk(equations) if every else np.empty((count, 0))
        rests, parts = [], []
        for at, own in enumerate(weights):
            series, effects = self._series(at), []
            rest = series.values
            for term, weight in zip(every, own * series.scale, strict=True):
                if weight:
                    values = product(term, series.rows)
                    flag = np.isin(values[np.isfinite(values)], (0, 1)).all()
                    centre = 0.0 if flag else float(np.nanmean(values))
                    effects.append(Effect(term, float(weight), centre, term not in self.fixed))
                    rest = rest - weight * (values - centre)
            drivers = sorted(drivers_read(factor for effect in effects for factor in effect.term))
            ranges: Any = {
                name: tuple(np.nanquantile(series.rows.history.drivers[name], (0, 0.5, 1)).tolist())
                for name in drivers
            }
            rests.append(rest)
            parts.append((tuple(effects), self.seasons, series.log, ranges))
        baselines = fit_baselines(rests, self.summaries, self.recipe)
        return [EffectsModel(own, *rest) for own, rest in zip(baselines, parts, strict=True)]


def _kept(equations: Sequence[tuple[Floats, Floats]], optional: Bools) -> list[int]:
    """The terms left once the `optional` ones that no series needs are dropped, weakest first."""
    kept = list(range(len(optional)))
    while optional[kept].any():
        evidence = np.zeros(len(kept))
        for gram, sums in equations:
            inverse = _solved(gram[np.ix_(kept, kept)], np.eye(len(kept)))
            evidence += (inverse @ sums[kept]) ** 2 / np.diag(inverse)
        weakest = int(np.where(optional[kept], evidence, np.inf).argmin())
        if evidence[weakest] > len(equations) + 2:  # chance gives each series about 1
            break
        del kept[weakest]
    return kept


def _shrunk(equations: Sequence[tuple[Floats, Floats]]) -> Floats:
    """Each series' weights under a normal prior that is fitted to them all (empirical Bayes)."""
    weights = np.array([_solved(*own) for own in equations])
    if len(equations) == 1:
        return weights
    grams, sums = map(np.array, zip(*equations, strict=True))
    identity, sizes = np.eye(weights.shape[1]), np.einsum("sii->si", grams)
    mean = _solved(grams.sum(axis=0), sums.sum(axis=0))
    least = 1e-3 / np.maximum(sizes.mean(axis=0), 1e-100)
    variance = np.square(weights - mean).mean(axis=0) + least
    for _ in range(20):
        inverses = np.linalg.inv(grams + identity * (1 / variance + 1e-9 * sizes[:, None]))
        weights = mean + np.einsum("sij,sj->si", inverses, sums - grams @ mean)
        mean = weights.mean(axis=0)
        variance = (np.square(weights - mean) + np.einsum("sii->si", inverses)).mean(axis=0) + least
    return weights


def seen_by(table: Rows) -> History:
    """A table's history, with only the values at its origins and targets."""
    history, values = table.history, np.full(len(table.history.values), np.nan)
    values[table.origins], values[table.origins + table.steps] = table.last, table.target
    return replace(history, values=values)
