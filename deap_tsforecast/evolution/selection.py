"""Kim & Zhang's selection schemes.

Each scheme gives every individual a probability and draws `k` with replacement. All of them
follow the fitness weights, share chances equally among ties, and rank NaN last. With several
objectives, ranks are lexicographic as in DEAP, and proportional selection uses the first.
"""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from .._core import checks
from .._core.arrays import Floats, Ints
from .._core.draws import uniforms
from ..models.fitness import MAX_OBJECTIVES

SCALINGS = (None, "exponential", "linear", "sigma")


def is_case_by_case(wvalues: Floats) -> bool:
    """Whether fitness values are errors on single cases, being too many for objectives."""
    return wvalues.shape[-1] > MAX_OBJECTIVES


def overall(wvalues: Floats) -> Floats:
    """The values to rank by. Those of single cases count by their mean, not the first case's."""
    return wvalues.mean(axis=-1, keepdims=True) if is_case_by_case(wvalues) else wvalues


def merit(wvalues: Sequence[float]) -> tuple[float, ...]:
    """One individual's `overall` values."""
    return tuple(overall(np.array(wvalues)) if len(wvalues) > MAX_OBJECTIVES else wvalues)


def best_first(wvalues: Floats) -> Ints:
    """Positions from best to worst. Ties keep their order, and NaN comes last."""
    return np.lexsort(-overall(wvalues).T[::-1])


def _by_rank(wvalues: Floats, cumulative: Floats) -> Floats:
    """Chances, from the total chance of the best 0, 1, ..., n individuals."""
    order = best_first(wvalues)
    ranked = wvalues[order]
    differs = (ranked[1:] != ranked[:-1]) & (ranked[:-1] == ranked[:-1])
    edges = np.flatnonzero(np.concatenate(([True], differs.any(axis=1), [True])))
    ties, totals = edges[1:] - edges[:-1], cumulative[edges]
    chances = np.empty(len(order))
    chances[order] = ((totals[1:] - totals[:-1]) / ties).repeat(ties)
    return chances


@lru_cache(maxsize=64)
def _tournament_totals(count: int, tournsize: int) -> Floats:
    return 1 - (1 - np.arange(count + 1) / count) ** checks.whole("tournsize", tournsize)


def tournament_chances(wvalues: Floats, weight: float, tournsize: int) -> Floats:
    """Each one's chance of winning a tournament whose entrants are drawn with replacement."""
    return _by_rank(wvalues, _tournament_totals(len(wvalues), tournsize))


def truncation_chances(
    wvalues: Floats, weight: float, threshold: float | None = None, mu: int | None = None
) -> Floats:
    """Equal chances for the best `mu`, or the best `threshold` share, and none for the rest."""
    count = len(wvalues)
    if (threshold is None) == (mu is None):
        raise ValueError("truncation needs either threshold (a fraction) or mu (a count)")
    if mu is None:
        mu = max(1, round(count * checks.number("threshold", threshold, 1e-9, 1)))
    return _by_rank(wvalues, np.minimum(np.arange(count + 1) / checks.whole("mu", mu, 1, count), 1))


def ranking_chances(wvalues: Floats, weight: float, pressure: float = 2.0) -> Floats:
    """Chances that fall linearly with rank, from `pressure` times the average for the best."""
    expected = np.linspace(checks.number("pressure", pressure, 1, 2), 2 - pressure, len(wvalues))
    return _by_rank(wvalues, np.append(0, expected.cumsum() / expected.sum()))


def proportional_chances(
    wvalues: Floats, weight: float, scaling: str | None = None, beta: float = 10.0, c: float = 2.0
) -> Floats:
    """Chances in proportion to the scaled fitness, as `selProportional` describes."""
    checks.one_of("scaling", scaling, SCALINGS)
    scores = wvalues[:, 0] / abs(weight)
    usable = np.isfinite(scores)
    if np.isposinf(scores).any() or not usable.any():
        return truncation_chances(wvalues[:, :1], weight, mu=1)
    fitness = scores[usable]
    if weight < 0:
        fitness = 0.5 / (
            0.5 + (max(0.0, fitness.max()) / 2 - fitness / 2)
        )  # halves cannot overflow
    elif fitness.min() < 0:
        fitness = fitness / 2 - fitness.min() / 2 if scaling is None else fitness
    if scaling == "exponential":
        with np.errstate(over="ignore"):
            fitness = np.exp(checks.number("beta", beta) * (fitness - fitness.max()))
    fitness = fitness / (np.abs(fitness).max() or 1)  # sums of huge values stay finite
    mean = fitness.mean()
    if scaling == "sigma":
        fitness = np.maximum(fitness - mean + checks.number("c", c) * fitness.std(), 0)
    elif scaling == "linear":
        above, below = fitness.max() - mean, mean - fitness.min()
        slope = checks.number("c", c, 1) - 1
        slope = min(slope / above, 1 / below) if min(above, below) > 1e-15 else 0.0
        fitness = np.maximum(1 + slope * (fitness - mean), 0)
    chances = np.zeros(len(scores))
    chances[usable] = fitness if fitness.any() else 1
    return chances / chances.sum()


def draw(chances: Floats, k: int) -> Ints:
    """`k` positions, drawn with replacement."""
    totals = chances.cumsum()
    return totals.searchsorted(uniforms(k) * totals[-1], "right")


def wvalues_of(individuals: Sequence[Any]) -> Floats:
    """Weighted fitness values, one row an individual; NaN for one that is not evaluated."""
    unknown = (math.nan,) * len(individuals[0].fitness.weights)
    return np.array([individual.fitness.wvalues or unknown for individual in individuals], float)


def nobody_wanted(individuals: Sequence[Any], k: int) -> bool:
    """Whether a selection's `k` is 0. Otherwise there must be individuals to choose from."""
    if checks.whole("k", k, 0) and not individuals:
        raise ValueError("there are no individuals to select from")
    return k == 0


def _select(
    chances: Callable[..., Floats], individuals: Sequence[Any], k: int, *options: Any
) -> list[Any]:
    if nobody_wanted(individuals, k):
        return []
    own = chances(overall(wvalues_of(individuals)), individuals[0].fitness.weights[0], *options)
    return [individuals[at] for at in draw(own, k).tolist()]


def selProportional(
    individuals: Sequence[Any],
    k: int,
    scaling: str | None = None,
    beta: float = 10.0,
    c: float = 2.0,
) -> list[Any]:
    """Select in proportion to fitness (Kim & Zhang, equation 9).

    The chances follow F, which is the fitness when maximising and 1 / (1 + fitness) when
    minimising. Negative values are shifted first.

    :param individuals: The individuals to choose from.
    :param k: How many to choose, with replacement.
    :param scaling: None for F itself, "exponential" for exp(`beta` F), "sigma" for F less its mean
        plus `c` standard deviations, or "linear" (Goldberg), under which the best expects `c`
        copies, or fewer if the worst would go negative.
    :param beta: The steepness of exponential scaling.
    :param c: The constant of linear and sigma scaling.
    :returns: A list of references to the chosen individuals.
    """
    return _select(proportional_chances, individuals, k, scaling, beta, c)


def selTournament(individuals: Sequence[Any], k: int, tournsize: int) -> list[Any]:
    """Select the best of `tournsize` random individuals, `k` times (Kim & Zhang, equation 10).

    :param individuals: The individuals to choose from.
    :param k: How many to choose, with replacement.
    :param tournsize: The size of a tournament. The cost does not depend on it.
    :returns: A list of references to the chosen individuals.
    """
    return _select(tournament_chances, individuals, k, tournsize)


def selTruncation(
    individuals: Sequence[Any], k: int, threshold: float | None = None, mu: int | None = None
) -> list[Any]:
    """Select evenly among the best: (mu, lambda) selection (Kim & Zhang, equation 11).

    :param individuals: The individuals to choose from.
    :param k: How many to choose, with replacement.
    :param threshold: The share of the individuals that may be chosen.
    :param mu: Their number, in place of `threshold`.
    :returns: A list of references to the chosen individuals.
    """
    return _select(truncation_chances, individuals, k, threshold, mu)


def selLinearRanking(individuals: Sequence[Any], k: int, pressure: float = 2.0) -> list[Any]:
    """Select with chances that fall linearly with rank (Baker's linear ranking).

    :param individuals: The individuals to choose from.
    :param k: How many to choose, with replacement.
    :param pressure: From 1 to 2. The best expects so many copies, and the worst 2 - `pressure`.
    :returns: A list of references to the chosen individuals.
    """
    return _select(ranking_chances, individuals, k, pressure)


CHANCES: dict[Callable[..., Any], Callable[..., Floats]] = {
    selProportional: proportional_chances,
    selTournament: tournament_chances,
    selTruncation: truncation_chances,
    selLinearRanking: ranking_chances,
}
