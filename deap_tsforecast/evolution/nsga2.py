"""NSGA-II's order of individuals: by front, then by crowding, with duplicates last."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._core.arrays import Floats, Ints
from .._core.compiling import compiled
from .pareto import coarse
from .selection import draw, nobody_wanted, tournament_chances, wvalues_of


@compiled
def _fronts(wvalues: Floats) -> Ints:
    """The number of each row's front. The rows differ, and come in lexicographic order."""
    fronts = np.zeros(len(wvalues), np.int64)
    for own in range(len(wvalues)):
        front = 0
        for earlier in range(own - 1, -1, -1):
            dominates = fronts[earlier] >= front
            for objective in range(1, wvalues.shape[1]):
                dominates &= wvalues[earlier, objective] >= wvalues[own, objective]
            front = fronts[earlier] + 1 if dominates else front
        fronts[own] = front
    return fronts


def _crowding(wvalues: Floats, fronts: Ints) -> Floats:
    """The sum over the objectives of the gap between each one's neighbours in its front."""
    distances, counts = np.zeros(len(fronts)), np.bincount(fronts)
    lasts = counts.cumsum() - 1
    firsts = lasts - counts + 1
    for column in wvalues.T:
        order = np.lexsort((column, fronts))
        # An infinite value counts as the worst finite one, or it would hide every other gap.
        finite = column[np.isfinite(column)]
        ranked = column[order].clip(finite.min(), finite.max()) if len(finite) else order * 0.0
        spans = (ranked[lasts] - ranked[firsts]).repeat(counts)
        gaps = np.zeros(len(order))
        gaps[1:-1] = ranked[2:] - ranked[:-2]
        gaps /= np.where(spans > 0, spans, np.inf)
        gaps[firsts] = gaps[lasts] = np.inf
        distances[order] += gaps
    return distances


def crowded_order(wvalues: Floats, sizes: Ints) -> Ints:
    """Positions from the first that NSGA-II keeps to the last."""
    if wvalues.shape[1] == 1:
        wvalues = np.column_stack([wvalues, np.where(wvalues[:, 0] > -np.inf, -sizes, -np.inf)])
    wvalues = np.where(np.isnan(wvalues), -np.inf, wvalues)
    rough = coarse(wvalues)
    order = np.lexsort((*-wvalues.T[::-1], *-rough.T[::-1]))
    repeats = np.append(False, (rough[order[1:]] == rough[order[:-1]]).all(axis=1))
    distinct = order[~repeats]
    fronts = _fronts(rough[distinct])
    crowding = _crowding(wvalues[distinct], fronts)
    return np.append(distinct[np.lexsort((-crowding, fronts))], order[repeats])


def crowded_tournaments(wvalues: Floats, sizes: Ints, k: int) -> Ints:
    """The winners of NSGA-II's tournaments of two."""
    places = crowded_order(wvalues, sizes).argsort().astype(float)
    return draw(tournament_chances(-places[:, None], -1.0, 2), k)


def selNSGA2(individuals: Sequence[Any], k: int) -> list[Any]:
    """Select the `k` best by front and crowding distance (Deb, Pratap, Agarwal & Meyarivan 2002).

    Unlike DEAP's, it passes over duplicates, which would fill the population with the smallest
    formula. Of individuals whose fitness values are all the same to about four digits, only the
    best is ranked, and the others come last. A fitness of one value gets size as its second.

    It chooses survivors, not parents: use it in `eaElitist` or `algorithms.eaMuPlusLambda`.

    :param individuals: The individuals to choose from.
    :param k: How many to choose, without replacement.
    :returns: A list of references to the chosen individuals, the first front first.

    >>> import deap_tsforecast as tsf
    >>> table = tsf.LagTable(tsf.datasets.laser()[:300], lags=3)
    >>> toolbox = tsf.formula_toolbox(table, objectives=["error", "size"])
    >>> toolbox.register("select", tsf.selNSGA2)  # the default with objectives
    >>> population, logbook = tsf.eaElitist(toolbox.population(n=30), toolbox, 0.9, 0.2, 5)
    >>> len({individual.fitness.values for individual in population})
    30
    """
    if nobody_wanted(individuals, k):
        return []
    order = crowded_order(wvalues_of(individuals), np.array([*map(len, individuals)]))
    return [individuals[at] for at in order[:k].tolist()]
