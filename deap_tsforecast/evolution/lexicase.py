"""Lexicase selection, which picks parents by their errors on one case after another."""

import math
from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np
from deap import tools

from .._core import checks
from .._core.arrays import Floats, Ints
from .._core.draws import generator
from ..formula.scoring import FormulaScorer
from ..models.case_errors import EVERY_CASE
from ..network.scoring import NetworkScorer
from .case_filter import winners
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
    errors, lines = _errors_of(individuals, _checked(scorer), EVERY_CASE)
    return errors[lines]


def _checked(scorer: Any) -> Any:
    if not isinstance(scorer, FormulaScorer | NetworkScorer):
        raise TypeError(
            "errors on cases need the scorer of a toolbox of formulas or networks, "
            f"not a {type(scorer).__name__}"
        )
    return scorer


def _errors_of(individuals: Sequence[Any], scorer: Any, cases: Ints | slice) -> tuple[Floats, Ints]:
    """Lines of errors on some cases, and the line of each individual."""
    if isinstance(scorer, FormulaScorer):
        return scorer.case_errors(*scorer.forest_of(individuals), cases)
    return scorer.case_errors(individuals, cases), np.arange(len(individuals))


def _sample(population: Population, total: int, downsample: float, max_cases: int) -> Ints | slice:
    """The cases of one generation."""
    share = checks.number("downsample", downsample, 1e-9, 1)
    count = min(math.ceil(total * share - 1e-9), checks.whole("max_cases", max_cases))
    if count * len(population) > _MAX_CELLS:
        raise ValueError(
            f"{len(population):,} individuals x {count:,} cases is over the limit of "
            f"{_MAX_CELLS:,} errors; lower max_cases"
        )
    return EVERY_CASE if count == total else np.sort(generator().sample(range(total), count))


def _contenders(
    population: Population, scorer: Any, downsample: float, max_cases: int
) -> tuple[Ints, Floats, Ints]:
    """Those who can forecast; lines of errors on this generation's cases; and the line of each."""
    wvalues = population.wvalues
    if is_case_by_case(wvalues) or (scorer is None and wvalues.shape[1] > 1):
        cases = _sample(population, wvalues.shape[1], downsample, max_cases)
        errors = -wvalues[:, cases] / np.abs(population.weights)[cases]
        lines = np.arange(len(errors))
    elif scorer is None:
        raise ValueError(
            "lexicase selection needs an error for each case: pass scorer=toolbox.scorer, or use "
            "a fitness with one weight for each case"
        )
    else:
        cases = _sample(population, len(_checked(scorer).scored_rows), downsample, max_cases)
        if isinstance(population, Packed) and population.language is scorer.language:
            errors, lines = scorer.case_errors(population.forest, None, cases)
        else:
            errors, lines = _errors_of(population.individuals(), scorer, cases)
    # A failure may lie outside the sample, where only the fitness has seen it.
    # A scorer's fitness to maximise is 1 / (1 + error), which is then 0.
    first = population.overall[:, 0]
    reciprocal = scorer is not None and wvalues.shape[1] <= 2 and population.weights[0] > 0
    failed = (first <= -1e300) | (reciprocal & (first == 0))
    with np.errstate(all="ignore"):
        able = np.flatnonzero(np.isfinite(errors.sum(axis=1))[lines] & ~failed)
    if not len(able):
        return np.arange(len(lines)), np.zeros((1, 1)), np.zeros_like(lines)
    return able, errors, lines[able]


def lexicase_positions(
    population: Population,
    k: int,
    epsilon: float | None = None,
    downsample: float = 1.0,
    max_cases: int = MAX_CASES,
    scorer: Any = None,
) -> Ints:
    """The positions of those whom `selEpsilonLexicase` chooses."""
    epsilon = None if epsilon is None else checks.number("epsilon", epsilon)
    able, errors, lines = _contenders(population, scorer, downsample, max_cases)
    return able[winners(errors, lines, k, epsilon)]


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
    able, errors, lines = _contenders(Listed(individuals, None), scorer, 1.0, MAX_CASES)
    weights = (-1.0,) * errors.shape[1]
    stand_ins = [
        SimpleNamespace(fitness=SimpleNamespace(values=values, weights=weights), position=at)
        for at, values in zip(able.tolist(), errors[lines].tolist(), strict=True)
    ]
    return [individuals[own.position] for own in select(stand_ins, k, *arguments, **keywords)]
