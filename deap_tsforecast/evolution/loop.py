"""The elitist generational algorithm."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from deap import base, tools
from tqdm import tqdm

from .dynamics import FIELDS
from .inheritance import DataInheritance
from .population import gather
from .search import Search
from .stopping import Stopping

Callback = Callable[[Search], None]


def eaElitist(
    population: list[Any],
    toolbox: base.Toolbox,
    cxpb: float,
    mutpb: float,
    ngen: int,
    stats: Any = None,
    halloffame: Any = None,
    verbose: bool = False,
    *,
    elite: int = 1,
    improvepb: float = 0.1,
    target: float | None = None,
    max_time: float | None = None,
    stagnation: int | None = None,
    progress: bool = False,
    inheritance: DataInheritance | None = None,
    callbacks: Sequence[Callback] = (),
) -> tuple[list[Any], tools.Logbook]:
    """`algorithms.eaSimple` with the best `elite` individuals copied into each generation.

    A fitness that the population or the hall of fame brings along may come from another table,
    so it is computed again before the first generation.

    If `select` chooses survivors, as `selNSGA2` and DEAP's `selNSGA2`, `selSPEA2` and `selNSGA3`
    do, the loop is NSGA-II's: parents win crowded tournaments of two, and `select` cuts parents
    and offspring together back to the population's size. Then `elite` plays no part.

    :param population: A list of individuals. It is updated in place.
    :param toolbox: A toolbox with `evaluate`, `select`, `mate` and `mutate`.
    :param cxpb: The chance that a pair of parents is crossed.
    :param mutpb: The chance that an offspring is mutated.
    :param ngen: The greatest number of generations.
    :param stats: A DEAP `Statistics`, whose fields are added to the logbook.
    :param halloffame: A hall of fame to update with each generation.
    :param verbose: Whether to print each generation's record.
    :param elite: How many of the best go into the next generation unchanged.
    :param improvepb: The chance that an offspring goes through `toolbox.improve`, if it exists.
    :param target: Stop when the best fitness reaches this.
    :param max_time: Stop after this many seconds, checked between generations.
    :param stagnation: Stop after this many generations with no better individual.
    :param progress: Whether to show a progress bar.
    :param inheritance: A `DataInheritance`, to score each individual on a share of the rows.
    :param callbacks: Functions that get the `Search` after each generation. If one has a `start`
        method, that gets it before the first.
    :returns: The final population and a `Logbook`, whose `stop` says why the run ended.

    >>> import deap_tsforecast as tsf
    >>> toolbox = tsf.formula_toolbox(tsf.LagTable(tsf.datasets.laser()[:300], lags=3))
    >>> population, logbook = tsf.eaElitist(toolbox.population(n=20), toolbox, 0.9, 0.2, ngen=3)
    >>> logbook.select("gen"), logbook.stop
    ([0, 1, 2, 3], 'ngen')
    """
    if not population:
        raise ValueError("the population is empty")
    stopping = Stopping(ngen, target, stagnation, max_time)
    search = Search(
        gather(population, toolbox), toolbox, cxpb, mutpb, ngen, stats, halloffame,
        elite, improvepb, inheritance,
    )  # fmt: skip
    for callback in callbacks:
        if hasattr(callback, "start"):
            callback.start(search)
    logbook = search.logbook
    ours = ["gen", "nevals", "best", "mean", "size"]
    theirs = [] if stats is None else stats.fields
    if not isinstance(stats, tools.MultiStatistics):
        theirs = [f"stats_{name}" if name in FIELDS else name for name in theirs]
    logbook.header = list(dict.fromkeys([*ours, *theirs]))

    def reason_to_stop() -> str | None:
        if not logbook:
            return None
        last, weight = logbook[-1], search.population.weights[0]
        return stopping.reason(last["gen"], last["best"], last["stagnant"], weight)

    bar = tqdm(total=ngen + 1, initial=len(logbook), unit="gen") if progress else None
    while (stop := search.stop or reason_to_stop()) is None:
        search.step()
        for callback in callbacks:
            callback(search)
        if verbose:
            print(logbook.stream)
        if bar is not None:
            bar.set_postfix(best=logbook[-1]["best"], refresh=False)
            bar.update()
    if bar is not None:
        bar.close()
    logbook.stop = stop
    search.rescore(np.arange(len(search.population)))
    population[:] = search.individuals()
    return population, logbook
