"""Lexicase selection, which picks parents by their errors on one case after another."""

import math
from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np
from deap import tools

from .._core import checks
from .._core.arrays import Bits, Floats, Ints
from .._core.compiling import compiled, inner
from .._core.draws import below, generator, seeds
from ..formula.scoring import FormulaScorer
from ..models.case_errors import case_error_function
from .population import Listed, Packed, Population
from .selection import is_case_by_case, nobody_wanted

DEAP_LEXICASE = (tools.selLexicase, tools.selEpsilonLexicase, tools.selAutomaticEpsilonLexicase)
MAX_CASES = 5_000
_MAX_CELLS = 200_000_000


def case_errors(individuals: Sequence[Any], scorer: Any) -> Floats:
    """Each individual's error on each case that its fitness is measured on.

    A case's error is its term of the scorer's metric, such as its squared error over the series'
    variance for "nmse". In free runs, each step of each run is a case.

    :param individuals: Formulas or networks. They need no fitness.
    :param scorer: Their `toolbox.scorer`.
    :returns: A row for each individual, and a column for each of `scorer.scored_rows`.

    >>> import deap_tsforecast as tsf
    >>> table = tsf.LagTable([1, 2, 4, 7], lags=1)
    >>> toolbox = tsf.formula_toolbox(table, preset="koza", metric="mae")
    >>> tsf.case_errors([toolbox.decode(["y1"])], toolbox.scorer).tolist()
    [[1.0, 2.0, 3.0]]
    """
    return _errors_of(individuals, scorer, slice(None))


def _errors_of(individuals: Sequence[Any], scorer: Any, cases: Ints | slice) -> Floats:
    if isinstance(scorer, FormulaScorer):
        errors, lines = scorer.case_errors(*scorer.forest_of(individuals), cases)
        return errors[lines]
    rows = scorer.scored_rows
    sample = rows.take(cases)
    forecasts = [scorer.scored_model(individual).predict(sample) for individual in individuals]
    return case_error_function(scorer.metric, rows)(np.array(forecasts), cases)


def _sample(population: Population, total: int, downsample: float, max_cases: int) -> Ints | slice:
    """The cases of one generation."""
    share = checks.number("downsample", downsample, 1e-9, 1)
    count = min(math.ceil(total * share - 1e-9), checks.whole("max_cases", max_cases))
    if count * len(population) > _MAX_CELLS:
        raise ValueError(
            f"{len(population):,} individuals x {count:,} cases is over the limit of "
            f"{_MAX_CELLS:,} errors; lower max_cases"
        )
    return slice(None) if count == total else np.sort(generator().sample(range(total), count))


def _contenders(
    population: Population, scorer: Any, downsample: float, max_cases: int
) -> tuple[Ints, Floats]:
    """The positions of those who can forecast, and their errors on this generation's cases."""
    wvalues = population.wvalues
    if is_case_by_case(wvalues) or (scorer is None and wvalues.shape[1] > 1):
        cases = _sample(population, wvalues.shape[1], downsample, max_cases)
        errors = -wvalues[:, cases] / np.abs(population.weights)[cases]
    elif scorer is None:
        raise ValueError(
            "lexicase selection needs an error for each case: pass scorer=toolbox.scorer, or use "
            "a fitness with one weight for each case"
        )
    else:
        cases = _sample(population, len(scorer.scored_rows), downsample, max_cases)
        if isinstance(population, Packed) and population.language is scorer.language:
            errors, lines = scorer.case_errors(population.forest, None, cases)
            errors = errors[lines]
        else:
            errors = _errors_of(population.individuals(), scorer, cases)
    # A failure may lie outside the sample, where only the fitness has seen it.
    failed = np.isneginf(wvalues[:, 0]) | np.isposinf(population.errors)
    with np.errstate(all="ignore"):
        able = np.flatnonzero(np.isfinite(errors.sum(axis=1)) & ~failed)
    if not len(able):
        return np.arange(len(population)), np.zeros((len(population), 1))
    return able, errors if len(able) == len(errors) else errors[able]


@inner
def _nth_deviation(ordered: Floats, median: float, nth: int) -> float:
    """The `nth` least distance from the median: the reach of the tightest run of so many values."""
    low, high = 0, len(ordered) - nth - 1
    while low < high:
        middle = (low + high) // 2
        if median - ordered[middle] > ordered[middle + nth + 1] - median:
            low = middle + 1
        else:
            high = middle
    return max(median - ordered[low], ordered[low + nth] - median)


@compiled
def median_deviations(ordered: Floats) -> Floats:
    """The median absolute deviation of each sorted line."""
    lower, upper = (ordered.shape[1] - 1) // 2, ordered.shape[1] // 2
    deviations = np.empty(len(ordered))
    for at in range(len(ordered)):
        line = ordered[at]
        median = (line[lower] + line[upper]) / 2
        both = _nth_deviation(line, median, lower) + _nth_deviation(line, median, upper)
        deviations[at] = both / 2
    return deviations


@compiled
def _filter(errors: Floats, epsilons: Floats, copies: Ints, k: int, state: Bits) -> Ints:
    """`k` winners. `errors` has a line for each case, and a column for each group of `copies`.

    A winner is numbered as if the groups' members stood in one row.
    """
    cases, groups = errors.shape
    order, pool = np.empty(cases, np.int64), np.empty(groups, np.int64)
    firsts, winners = np.zeros(groups + 1, np.int64), np.empty(k, np.int64)
    for case in range(cases):
        order[case] = case
    for group in range(groups):
        firsts[group + 1] = firsts[group] + copies[group]
    for turn in range(k):
        for group in range(groups):
            pool[group] = group
        left, seen = groups, 0
        while left > 1 and seen < cases:
            # The cases are shuffled only as far as they are used.
            drawn = seen + below(state, cases - seen)
            case, order[drawn] = order[drawn], order[seen]
            order[seen], seen = case, seen + 1
            line, best, kept = errors[case], np.inf, 0
            for at in range(left):
                best = min(best, line[np.uint64(pool[at])])
            limit = best + epsilons[case]
            for at in range(left):
                group = pool[at]
                pool[np.uint64(kept)] = group
                kept += line[np.uint64(group)] <= limit
            left = kept
        members = 0
        for at in range(left):
            members += copies[pool[at]]
        member, at = below(state, members), 0
        while member >= copies[pool[at]]:
            member, at = member - copies[pool[at]], at + 1
        winners[turn] = firsts[pool[at]] + member
    return winners


def _equal_rows(errors: Floats) -> tuple[Ints, Ints]:
    """An order that puts equal rows together, and where each run of them starts."""
    totals = errors.sum(axis=1)
    order = totals.argsort(kind="stable")
    repeats = np.append(False, totals[order[1:]] == totals[order[:-1]])
    suspects = np.flatnonzero(repeats)
    repeats[suspects] = (errors[order[suspects]] == errors[order[suspects - 1]]).all(axis=1)
    return order, np.flatnonzero(~repeats)


def lexicase_positions(
    population: Population,
    k: int,
    epsilon: float | None = None,
    downsample: float = 1.0,
    max_cases: int = MAX_CASES,
    scorer: Any = None,
) -> Ints:
    """The positions of those whom `selEpsilonLexicase` chooses."""
    able, errors = _contenders(population, scorer, downsample, max_cases)
    if epsilon is None:
        ordered = errors.T.copy()
        ordered.sort()
        epsilons = median_deviations(ordered)
    else:
        epsilons = np.full(errors.shape[1], checks.number("epsilon", epsilon))
    # No case can part copies, so they go through the filter as one, and it ends early.
    order, starts = _equal_rows(errors)
    copies = np.diff(starts, append=len(order))
    return able[order[_filter(errors[order[starts]].T.copy(), epsilons, copies, k, seeds(1))]]


def selEpsilonLexicase(
    individuals: Sequence[Any],
    k: int,
    epsilon: float | None = None,
    downsample: float = 1.0,
    max_cases: int = MAX_CASES,
    scorer: Any = None,
) -> list[Any]:
    """Select by epsilon-lexicase (La Cava, Spector & Danai 2016), in its semi-dynamic form.

    For each parent, the cases are taken in a new random order. Each case keeps the candidates
    whose error is within epsilon of the best candidate's, until one is left or the cases run out.
    An individual that cannot forecast every case is not chosen. Size plays no part.

    :param individuals: The individuals to choose from.
    :param k: How many to choose, with replacement.
    :param epsilon: The tolerance, in the units of `case_errors`; 0 is plain lexicase. By default
        each case has its own: the median absolute deviation of the individuals' errors on it.
    :param downsample: The share of the cases that one call draws and uses (Hernandez, Lalejini,
        Dolson & Ofria 2019).
    :param max_cases: The most cases that one call draws, whatever the share.
    :param scorer: The `toolbox.scorer` that gives the errors. This package's toolboxes fill it in.
        If there is none, or the fitness has a value for each case, the fitness values are used.
    :returns: A list of references to the chosen individuals.

    >>> import deap_tsforecast as tsf
    >>> toolbox = tsf.formula_toolbox(tsf.LagTable(tsf.datasets.laser()[:300], lags=3))
    >>> toolbox.register("select", tsf.selEpsilonLexicase, downsample=0.2)
    >>> population, logbook = tsf.eaElitist(toolbox.population(n=30), toolbox, 0.9, 0.2, 3)
    >>> logbook[-1]["error"] < 1  # better than forecasting the mean
    True
    """
    if nobody_wanted(individuals, k):
        return []
    positions = lexicase_positions(
        Listed(individuals, None), k, epsilon, downsample, max_cases, scorer
    )
    return [individuals[at] for at in positions.tolist()]


def select_on_cases(
    individuals: Sequence[Any],
    k: int,
    *arguments: Any,
    select: Callable[..., Any],
    scorer: Any,
    **keywords: Any,
) -> list[Any]:
    """Call one of DEAP's lexicase operators, which would take a lone fitness value for one case.

    It is given stand-ins for such individuals, with a fitness value for each case.
    """
    if nobody_wanted(individuals, k) or len(individuals[0].fitness.weights) > 1:
        return select(individuals, k, *arguments, **keywords)
    able, errors = _contenders(Listed(individuals, None), scorer, 1.0, MAX_CASES)
    weights = (-1.0,) * errors.shape[1]
    stand_ins = [
        SimpleNamespace(fitness=SimpleNamespace(values=values, weights=weights), position=at)
        for at, values in zip(able.tolist(), errors.tolist(), strict=True)
    ]
    return [individuals[own.position] for own in select(stand_ins, k, *arguments, **keywords)]
