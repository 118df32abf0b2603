"""Scoring sets of terms by what they explain beyond the baseline."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from ..._core.arrays import Floats
from ..._core.thinning import thinned
from ...series.categories import static_drivers
from ...series.rows import Rows
from ..recipe import Recipe
from .filtering import FilteredSeries, latest_part, seen_by
from .model import EffectsModel
from .terms import Effect, Term
from .weights import SharedEffects

_MOST_SEARCHED = 8  # series of a panel
_BATCH = 16  # terms that are filtered at once
_CACHED_CELLS = 20_000_000


class _Searched:
    """A sample of one series' filtered rows, with the fixed terms projected out."""

    def __init__(self, series: FilteredSeries, fixed: Sequence[Term], most: int) -> None:
        rows = np.flatnonzero(series.filter.known)
        self.series, share = series, min(1, most / len(rows))
        self.rows = thinned(rows, share)
        lines = series.lines(fixed)
        lines = lines[:, self.rows] / (np.linalg.norm(lines, axis=1, keepdims=True) + 1e-300)
        powers, vectors = np.linalg.eigh(lines @ lines.T)
        self.basis = (vectors[:, powers > 1e-9] / np.sqrt(powers[powers > 1e-9])).T @ lines
        self.target = self._projected(series.target[None])[0]
        self.blocks = np.unique(self.rows // (series.filter.window // 2), return_index=True)[1]
        self.independent = min(len(self.rows), len(rows) / series.redundancy(series.target))

    def _projected(self, lines: Floats) -> Floats:
        lines = lines.take(self.rows, axis=1)
        return lines - lines @ self.basis.T @ self.basis

    def support(self, lines: Floats, residuals: Floats) -> Floats:
        """In how many stretches of time each line agrees with the residuals that it would fit."""
        sums = np.add.reduceat(lines * residuals, self.blocks, axis=1)
        return sums.sum(axis=1) ** 2 / (np.square(sums).sum(axis=1) + 1e-300)

    def lines(self, terms: Sequence[Term]) -> Floats:
        """Each term's line, of unit length; zero if the baseline and fixed terms explain it."""
        whole = self.series.lines(terms)
        lines = self._projected(whole)
        sizes, wholes = (np.einsum("ij,ij->i", own, own) for own in (lines, whole))
        lines /= np.where(sizes > 1e-6 * wholes, np.sqrt(sizes), np.inf)[:, None]
        return lines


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
        recipe: Recipe,
    ) -> None:
        self.history, self.seasons, self.recipe = seen_by(table), dict(seasons), recipe
        self.horizon, self.fixed = horizon, list(fixed)
        lengths = np.add.reduceat(np.isfinite(self.history.values), self.history.starts, dtype=int)
        longer = np.flatnonzero(2 * lengths >= np.median(lengths))  # a stub fits any term
        chosen = np.unique(longer[np.linspace(0, len(longer) - 1, _MOST_SEARCHED).astype(int)])
        most = 2 * recipe.effect_rows // (len(chosen) + 1)
        histories = (latest_part(self.history, at, recipe) for at in chosen)
        self._searched = [
            _Searched(FilteredSeries(own, fixed, seasons, horizon, recipe), fixed, most)
            for own in histories
        ]
        self._lines: dict[Term, tuple[Floats, ...]] = {}
        self._fits: dict[tuple[Term, ...], tuple[float, Floats]] = {}
        self._independent = sum(own.independent for own in self._searched)
        # The choice of a term costs more in a longer series; each further series' weight costs 2.
        choice = recipe.effect_cost * math.log(max(self._independent, 150) / 30)
        choice *= 1 + (recipe.fewest_for_effects / self._independent) ** 2
        self.cost = choice + 2 * (len(chosen) - 1)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_lines": {}, "_fits": {}}

    def _stacked(self, terms: Sequence[Term]) -> list[Floats]:
        """For each searched series, a line for each term."""
        if len(self._lines) * self.recipe.effect_rows > _CACHED_CELLS:
            self._lines.clear()
        lines = [self._lines.get(term) for term in terms]
        new = [term for term, line in zip(terms, lines, strict=True) if line is None]
        for some in (new[at : at + _BATCH] for at in range(0, len(new), _BATCH)):
            each = zip(*(own.lines(some) for own in self._searched), strict=True)
            self._lines.update(zip(some, each, strict=True))
        for rows in (own.series.rows for own in self._searched):
            if len(rows.cache) * len(rows) * len(self._searched) > _CACHED_CELLS:
                rows.cache.clear()
        found = [line or self._lines[term] for term, line in zip(terms, lines, strict=True)]
        return [
            np.reshape([line[at] for line in found], (len(terms), len(own.rows)))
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

    def shared(self, terms: Iterable[Term]) -> SharedEffects:
        """What the table's series have in common under some evolved terms."""
        every = dict.fromkeys([*self.fixed, *terms])
        effects = tuple(Effect(own, 0.0, evolved=own not in self.fixed) for own in every)
        unweighted = SharedEffects(effects, self.seasons, self.horizon)
        static = static_drivers(self.history)
        return SharedEffects.fit(self.history, unweighted, static, self.recipe)

    def models(self, terms: Iterable[Term]) -> list[EffectsModel]:
        """Fit the weights of the terms and the baseline.

        :param terms: The evolved terms.
        :returns: A model for each series. In a panel, weights are shrunk toward the panel's.
        """
        shared, history = self.shared(terms), self.history
        return [shared.model(history, self.recipe, at) for at in range(len(history.starts))]
