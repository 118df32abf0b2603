"""One search on many cores: populations that evolve apart and exchange their best."""

import random
from collections.abc import Sequence
from typing import Any

import numpy as np
from deap import base, tools
from tqdm import tqdm

from .._core import checks
from ..evolution.halloffame import LagHallOfFame, rescore_hall
from ..evolution.inheritance import DataInheritance
from ..evolution.stopping import Stopping
from ..parallel import Pool
from .checkpoint import Checkpoint
from .island_epochs import Archipelago
from .island_history import IslandHistory
from .search_data import emptied


def eaIslands(
    populations: Sequence[list[Any]],
    toolbox: base.Toolbox,
    cxpb: float,
    mutpb: float,
    ngen: int,
    stats: Any = None,
    halloffame: Any = None,
    *,
    interval: int = 25,
    migrants: int = 2,
    workers: int = 1,
    elite: int = 1,
    improvepb: float = 0.1,
    target: float | None = None,
    max_time: float | None = None,
    stagnation: int | None = None,
    progress: bool = False,
    inheritance: DataInheritance | None = None,
    checkpoint: Checkpoint | None = None,
) -> tuple[Sequence[list[Any]], list[tools.Logbook]]:
    """`eaElitist` on each population, with migration around a ring.

    Every `interval` generations, copies of each island's best `migrants` replace the next one's
    worst, and the stopping rules are checked. This is the island model (Whitley, Rana &
    Heckendorn 1999).

    :param populations: A list of individuals for each island. They are replaced in place.
    :param toolbox: A toolbox for `eaElitist` that also has `encode` and `decode`.
    :param cxpb: The chance that two individuals mate.
    :param mutpb: The chance that an individual mutates.
    :param ngen: The most generations to run.
    :param stats: DEAP statistics to record on each island.
    :param halloffame: A hall of fame, which gets the best of all islands at the end.
    :param interval: The generations between migrations.
    :param migrants: How many individuals each island sends.
    :param workers: The number of processes. The result does not depend on it.
    :param elite: How many of an island's best are copied into its next generation.
    :param improvepb: The chance that an offspring goes through `toolbox.improve`, if there is one.
    :param target: Stop when any island's best fitness reaches this.
    :param max_time: Stop after this many seconds.
    :param stagnation: Stop after this many generations in which the best of all has not improved.
    :param progress: Whether to show a progress bar.
    :param inheritance: A `DataInheritance`, to score each individual on a share of the rows.
    :param checkpoint: A `Checkpoint`, which saves the islands as they migrate and resumes them,
        on any number of workers.
    :returns: The populations, and a logbook for each.

    >>> import deap_tsforecast as tsf
    >>> toolbox = tsf.formula_toolbox(tsf.LagTable(tsf.datasets.laser()[:200], 3))
    >>> islands = [toolbox.population(n=20) for _ in range(2)]
    >>> islands, logbooks = tsf.eaIslands(islands, toolbox, 0.9, 0.1, ngen=4, interval=2)
    >>> [logbook[-1]["gen"] for logbook in logbooks]
    [4, 4]
    """
    if not populations or not all(
        isinstance(own, list) and own and hasattr(own[0], "fitness") for own in populations
    ):
        raise ValueError("populations must be a list of populations, none of them empty")
    checks.whole("interval", interval)
    checks.whole("workers", workers)
    checks.whole("migrants", migrants, 0, min(map(len, populations)) - 1)
    if not isinstance(checkpoint, Checkpoint | None):
        raise TypeError(f"checkpoint must be a Checkpoint(path), not {checkpoint!r}")
    stopping = Stopping(ngen, target, stagnation, max_time)
    weight = populations[0][0].fitness.weights[0]

    rescore_hall(halloffame, toolbox)
    empty_hall = emptied(halloffame, toolbox, toolbox)
    settings = {
        "cxpb": cxpb, "mutpb": mutpb, "ngen": ngen, "stats": stats,
        "elite": elite, "improvepb": improvepb, "inheritance": inheritance,
    }  # fmt: skip
    archipelago = Archipelago(toolbox, populations[0][0], empty_hall, migrants, settings)
    searches = [archipelago.found(own) for own in populations]
    history = IslandHistory(random.getrandbits(64), [*map(archipelago.freeze, searches)])
    file = None
    if checkpoint is not None:
        ring = {
            "island sizes": [*map(len, populations)],
            "interval": interval,
            "migrants": migrants,
        }
        file, saved = checkpoint.open(searches[0], ring)
        history = history if saved is None else IslandHistory.from_dict(saved, archipelago)

    stop, order = _reason_to_stop(history, stopping, weight), list(range(len(populations)))
    bar = tqdm(total=ngen, initial=history.generation, unit="gen", disable=not progress)
    with Pool(1 if stop else workers) as pool, bar:
        while stop is None:
            step = min(interval, ngen - history.generation)
            tasks = history.tasks(history.generation + step)
            epochs = pool.map(archipelago.advance, [tasks[at] for at in order])
            done = dict(zip(order, epochs, strict=True))
            history.append([done[at] for at in range(len(tasks))])
            # The slowest go first, so that no worker waits long for the last one.
            order = sorted(order, key={at: -done[at].seconds for at in order}.__getitem__)
            stop, reached = _reason_to_stop(history, stopping, weight), history.generation
            first_or_last = reached == interval or stop or reached + interval > ngen
            # An epoch that `ngen` cut short is not saved: a longer run would not have paused there.
            if file and step == interval and (first_or_last or file.due(reached, interval)):
                file.write(reached, history.to_dict(archipelago))
            bar.update(step)

    for population, state in zip(populations, history.states, strict=True):
        search = archipelago.thaw(state)
        search.rescore(np.arange(len(search.population)))
        population[:] = search.individuals()
        if halloffame is not None:
            _merge(halloffame, search.halloffame)
    return populations, history.logbooks(stop)


def _reason_to_stop(history: IslandHistory, stopping: Stopping, weight: float) -> str | None:
    if not history.lasts:
        return None
    leader = max(history.lasts, key=lambda last: (last["record"] * weight, last["stagnant"]))
    return stopping.reason(history.generation, leader["record"], leader["stagnant"], weight)


def _merge(hall: Any, other: Any) -> None:
    if not isinstance(hall, LagHallOfFame):
        hall.update(list(other))
        return
    # Under the champion rule `update` would look at only the first, but each was a champion.
    for member in other:
        hall.update([member])
    hall.discovered |= other.discovered
