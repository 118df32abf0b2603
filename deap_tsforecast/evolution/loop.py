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

    The run ends early when the best fitness reaches `target`, after `max_time` seconds, or after
    `stagnation` generations with no better individual; `logbook.stop` says why it ended. If the
    toolbox has `improve`, each offspring goes through it with chance `improvepb`. Each callback
    is called with the `Search` after every generation, and its `start`, if any, before the first.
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
