"""Applying `toolbox.select` to a population, without making individuals where that is the same."""

import inspect
from functools import partial
from typing import Any

import numpy as np
from deap import base, tools

from .._core import checks
from .._core.arrays import Ints
from .._core.draws import choices
from ..models.fitness import Fitness
from .batching import registered
from .lexicase import DEAP_LEXICASE, lexicase_positions, selEpsilonLexicase
from .nsga2 import crowded_order, selNSGA2
from .pareto import front_chances, selFront
from .population import Packed, Population, gather
from .selection import CHANCES, draw

_CHOOSE_SURVIVORS = (selNSGA2, tools.selNSGA2, tools.selSPEA2, tools.selNSGA3)


def chooses_survivors(select: Any) -> bool:
    """Whether an operator keeps the best `k`, which as a choice of parents would change nothing."""
    while isinstance(select := inspect.unwrap(select), partial):
        select = select.func
    return select in _CHOOSE_SURVIVORS or isinstance(select, tools.selNSGA3WithMemory)


def _deap_tournaments(population: Packed, k: int, tournsize: int) -> Ints | None:
    """The winners of `tools.selTournament`, from the same draws; None if only it can tell."""
    wvalues, kind = population.wvalues, type(population.individuals(np.zeros(1, int))[0].fitness)
    own_order = any(
        getattr(kind, name) is not getattr(Fitness, name) for name in ("__gt__", "__le__")
    )
    if own_order or np.isnan(wvalues).any() or population.stale.any():
        return None
    order = np.lexsort(wvalues.T[::-1])
    ranks = np.zeros(len(order), np.int64)
    ranks[order[1:]] = (wvalues[order[1:]] != wvalues[order[:-1]]).any(axis=1).cumsum()
    entrants = choices(len(ranks), k * checks.whole("tournsize", tournsize)).reshape(k, tournsize)
    return entrants[np.arange(k), ranks[entrants].argmax(axis=1)]


def _known_positions(select: Any, population: Population, k: int) -> Ints | None:
    """Whom an operator chooses, if it is one whose choice can be made from the arrays."""
    behind, keywords = registered(select)
    for function, chances in CHANCES.items():
        if behind is function:
            return draw(chances(population.overall, population.weights[0], **keywords), k)
    if behind is selFront:
        traits = population.overall, population.sizes, population.lag_sets()
        return draw(front_chances(*traits, **keywords), k)
    if behind is selEpsilonLexicase:
        return lexicase_positions(population, k, **keywords)
    if behind is selNSGA2:
        return crowded_order(population.wvalues, population.sizes, **keywords)[:k]
    if behind in DEAP_LEXICASE and len(population.weights) == 1:
        raise ValueError(
            f"{behind.__name__} would take the one fitness value for the only case; use a toolbox "
            "from formula_toolbox or network_toolbox, or a fitness with one weight for each case"
        )
    packed = isinstance(population, Packed)
    if behind is tools.selTournament and packed and keywords.keys() == {"tournsize"}:
        return _deap_tournaments(population, k, **keywords)  # type: ignore[arg-type]
    return None


def selected(population: Population, toolbox: base.Toolbox, k: int) -> tuple[Population, Ints]:
    """Copies of the `k` whom `toolbox.select` chooses, and their positions."""
    positions = _known_positions(toolbox.select, population, k)
    if positions is not None:
        return population.take(positions), positions
    individuals = population.individuals()
    places = {id(individual): at for at, individual in enumerate(individuals)}
    chosen = toolbox.select(individuals.copy(), k)
    if len(chosen) != k:
        raise ValueError(f"toolbox.select returned {len(chosen)} individuals, not {k}")
    positions = np.array([places.get(id(individual), 0) for individual in chosen])
    return gather([*map(toolbox.clone, chosen)], toolbox), positions
