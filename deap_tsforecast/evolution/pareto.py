"""Selection that keeps small individuals in the race, and removes duplicates."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._core.arrays import Floats, Ints
from .population import lag_set
from .selection import draw, nobody_wanted, overall, tournament_chances, wvalues_of


def coarse(values: Floats) -> Floats:
    """Values to about four digits: fitted constants leave copies of a formula differing beyond."""
    fractions, exponents = np.frexp(values)
    return np.ldexp(fractions.round(4), exponents)


def front_chances(
    wvalues: Floats, sizes: Ints, lag_sets: Sequence[frozenset[str]], tournsize: int = 5
) -> Floats:
    """Each one's chance under `selFront`."""
    fitness = coarse(np.where(np.isnan(wvalues[:, 0]), -np.inf, wvalues[:, 0]))
    order = np.lexsort((sizes, -fitness))
    ranked = fitness[order]
    distinct = np.append(True, ranked[1:] != ranked[:-1]) & (ranked > -np.inf)
    ranks, order = np.full(len(order), np.inf), order[distinct]
    numbers: dict[frozenset[str], int] = {}
    groups = np.array([numbers.setdefault(lag_sets[at], len(numbers)) for at in order], np.int64)
    inputs = np.array([*map(len, numbers)], np.int64)
    # Going from the fittest down: the sizes met so far in each lag set, and the least of them.
    met: list[list[int]] = [[] for _ in numbers]
    least = np.full(len(numbers), np.inf)
    for at, group, size in zip(order.tolist(), groups.tolist(), sizes[order].tolist(), strict=True):
        rivals = np.count_nonzero((least <= size) & (inputs <= inputs[group]))
        ranks[at] = rivals + sum(own <= size for own in met[group]) + inputs[group]
        met[group].append(size)
        least[group] = min(least[group], size)
    return tournament_chances(-ranks[:, None], -1.0, tournsize)


def selFront(individuals: Sequence[Any], k: int, tournsize: int = 5) -> list[Any]:
    """Select by tournaments that favour the fittest of every size, and pass over duplicates.

    An individual ranks by how many others are fitter, no larger, and read no more inputs (Fonseca
    & Fleming's Pareto rank), plus its own number of inputs. Those that share another lag set count
    as one, so that no lag set crowds out the rest. Of individuals whose first fitness is the same
    to about four digits, only the smallest is ranked, and the others come last.

    :param individuals: The individuals to choose from.
    :param k: How many to choose, with replacement.
    :param tournsize: The size of a tournament.
    :returns: A list of references to the chosen individuals.
    """
    if nobody_wanted(individuals, k):
        return []
    sizes, lag_sets = np.array([*map(len, individuals)]), [*map(lag_set, individuals)]
    chances = front_chances(overall(wvalues_of(individuals)), sizes, lag_sets, tournsize)
    return [individuals[at] for at in draw(chances, k).tolist()]
