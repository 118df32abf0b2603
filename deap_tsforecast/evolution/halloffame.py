"""Halls of fame that keep different models, for either family."""

import copy
import math
from bisect import bisect_right
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any

import numpy as np
from deap import base, tools

from .._core import checks
from .._core.arrays import Ints
from ..models.listing import hall_html
from .population import Listed, Population, lag_set
from .selection import best_first, merit, wvalues_of


class LagHallOfFame(tools.HallOfFame):
    """The best individual of each lag set, best first (Novobilski & Kamangar).

    A lag set is the set of inputs that an individual uses. `discovered` holds every one that has
    been a member's. An individual that cannot forecast never enters.

    :param maxsize: The greatest number of members; None keeps every lag set.
    :param admit: "population", or "champion" for the paper's rule that only each generation's
        best may enter.
    :param key: A function of an individual, to tell members apart by in place of `lag_set`.

    >>> import deap_tsforecast as tsf
    >>> toolbox = tsf.formula_toolbox(tsf.LagTable(tsf.datasets.laser()[:300], lags=3))
    >>> hall = tsf.LagHallOfFame(3)
    >>> _ = tsf.eaElitist(toolbox.population(n=100), toolbox, 0.9, 0.2, 3, halloffame=hall)
    >>> len({tsf.lag_set(member) for member in hall})
    3
    """

    def __init__(
        self,
        maxsize: int | None = None,
        admit: str = "population",
        key: Callable[[Any], Hashable] = lag_set,
    ) -> None:
        super().__init__(math.inf if maxsize is None else checks.whole("maxsize", maxsize))
        checks.one_of("admit", admit, ("population", "champion"))
        self.admit, self.key = admit, key
        self.discovered: set[Hashable] = set()
        self._member_keys: dict[int, Hashable] = {}

    _repr_html_ = hall_html

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_member_keys": {}}

    def remove(self, index: int) -> None:
        self._member_keys.pop(id(self.items[index]), None)
        super().remove(index)

    def clear(self) -> None:
        super().clear()
        self._member_keys.clear()
        self.discovered.clear()

    def _places(self) -> dict[Hashable, int]:
        for member in self.items:
            if id(member) not in self._member_keys:
                self._member_keys[id(member)] = self.key(member)
        return {self._member_keys[id(member)]: at for at, member in enumerate(self.items)}

    def _beats(self, wvalues: Sequence[float], place: int | None) -> bool:
        """Whether a fitness beats the member at `place`, or else earns a place of its own."""
        if place is None and len(self) < self.maxsize:
            return True
        return merit(wvalues) > merit(self.items[-1 if place is None else place].fitness.wvalues)

    def insert(self, item: Any) -> None:
        # DEAP's would place a fitness with a value for each case by its first case.
        item, own = copy.deepcopy(item), merit(item.fitness.wvalues)
        worse = bisect_right(self.keys, own, key=lambda fitness: merit(fitness.wvalues))
        self.items.insert(len(self) - worse, item)
        self.keys.insert(worse, item.fitness)

    def update(self, population: Iterable[Any]) -> None:
        """Admit new lag sets, and replace members by fitter individuals with the same lags."""
        candidates = [individual for individual in population if _can_forecast(individual)]
        if not candidates:
            return
        order = best_first(wvalues_of(candidates))
        for at in order[:1] if self.admit == "champion" else order:
            if not self._beats(candidates[at].fitness.wvalues, None):
                break
            self.offer(candidates[at])

    def offer(self, individual: Any) -> None:
        """Admit one individual if it earns a place."""
        key = self.key(individual)
        place = self._places().get(key)
        if self._beats(individual.fitness.wvalues, place):
            if place is not None or len(self) >= self.maxsize:
                self.remove(-1 if place is None else place)
            self.insert(individual)
            self.discovered.add(key)

    def shortlist(self, population: Population) -> Ints:
        """The positions of those who could enter, so that only they are made into individuals."""
        wvalues = population.overall
        order = best_first(wvalues)
        if self.admit == "champion":
            return order[:1]
        if self.key is not lag_set:
            return order
        keys, places = population.lag_sets(), self._places()
        chosen: dict[Hashable, int] = {}
        for at, own in zip(order.tolist(), wvalues[order].tolist(), strict=True):
            if keys[at] not in chosen:
                if not self._beats(own, None) or len(chosen) >= self.maxsize:
                    break
                chosen[keys[at]] = at if self._beats(own, places.get(keys[at])) else -1
        return np.array([at for at in chosen.values() if at >= 0], np.int64)


def _can_forecast(individual: Any) -> bool:
    fitness = individual.fitness
    finite = fitness.valid and all(value > -1e300 for value in merit(fitness.wvalues))
    return finite and getattr(fitness, "error", 0.0) != math.inf


class SizeFront(tools.ParetoFront):
    """A hall of fame of each individual that is more accurate than all others of its size or less.

    Accuracy is the error before any penalty, whatever the fitness. The most accurate comes first.
    """

    items: list[Any]
    _repr_html_ = hall_html

    def update(self, population: Iterable[Any]) -> None:
        """Keep each individual that is more accurate than every one of its size or less."""
        everyone = [*self.items, *filter(_can_forecast, population)]
        errors = np.array([raw_error(individual) for individual in everyone])
        kept = _front(errors, np.array([len(individual) for individual in everyone]))
        members = len(self.items)
        self.items = [everyone[at] if at < members else copy.deepcopy(everyone[at]) for at in kept]
        self.keys = [individual.fitness for individual in reversed(self.items)]

    def shortlist(self, population: Population) -> Ints:
        """The positions of those who could enter."""
        if not self.items:
            return np.arange(len(population))
        errors, stand_ins = population.errors, -population.overall[:, 0]
        has_error = hasattr(self.items[0].fitness, "error")
        errors = np.where(np.isnan(errors), stand_ins, errors) if has_error else stand_ins
        kept = _front(
            np.append([raw_error(member) for member in self.items], errors),
            np.append([len(member) for member in self.items], population.sizes),
        )
        return kept[kept >= len(self)] - len(self)


def raw_error(individual: Any) -> float:
    # A `creator` fitness has no raw error, so its first objective stands in.
    error = getattr(individual.fitness, "error", math.nan)
    return -merit(individual.fitness.wvalues)[0] if math.isnan(error) else error


def _front(errors: Any, sizes: Any) -> Ints:
    order = np.lexsort((errors, sizes))
    before = np.minimum.accumulate(np.append(np.inf, errors[order]))[:-1]
    return order[errors[order] < before][::-1]


def rescore_hall(halloffame: Any, toolbox: base.Toolbox) -> None:
    """Score a hall's members with `toolbox`, and if any fitness differs, admit them afresh."""
    if not (isinstance(halloffame, tools.HallOfFame) and halloffame):
        return
    try:
        members, changed = Listed(halloffame, toolbox).rescored()
    except (ValueError, TypeError, AttributeError) as error:
        raise ValueError(
            f"the hall of fame holds an individual that this toolbox cannot score ({error}); "
            "use a new hall"
        ) from error
    if changed:
        halloffame.clear()
        # One at a time, because a hall may admit only the best of each update.
        for member in members.individuals():
            halloffame.update([member])


def update_hall(halloffame: Any, population: Population) -> None:
    """Update any hall of fame, leaving out only those whom its own `update` would refuse."""
    update, positions = type(halloffame).update, None
    if update in (LagHallOfFame.update, SizeFront.update) and "update" not in vars(halloffame):
        positions = halloffame.shortlist(population)
    elif update is tools.HallOfFame.update and 0 < len(halloffame) == halloffame.maxsize:
        worst, wvalues = halloffame[-1].fitness.wvalues, population.wvalues
        near = wvalues[:, 0] > worst[0] if len(worst) == 1 else wvalues[:, 0] >= worst[0]
        positions = np.flatnonzero(near)
    if positions is None or len(positions):
        halloffame.update(population.individuals(positions))
