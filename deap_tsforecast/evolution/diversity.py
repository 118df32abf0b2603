"""A hall of fame whose members make different mistakes."""

from collections.abc import Callable, Hashable
from copy import deepcopy
from typing import Any, Self

import numpy as np
from deap import base

from .._core import checks
from .._core.arrays import Floats, Ints
from ..models.scored import scored_model, scored_rows
from .halloffame import LagHallOfFame
from .population import Population, lag_set
from .selection import best_first, merit


class DiverseHallOfFame(LagHallOfFame):
    """A `LagHallOfFame` that also drops a member whose errors are nearly a better member's.

    :param maxsize: The greatest number of members, or None for no limit.
    :param toolbox: The toolbox on whose scored rows the errors are compared.
    :param tolerance: Two members err alike when the root mean square of the gap between their
        errors is at most this share of the better one's root mean squared error.
    :param admit: As for `LagHallOfFame`.
    :param key: As for `LagHallOfFame`.
    """

    def __init__(
        self,
        maxsize: int | None,
        toolbox: base.Toolbox,
        tolerance: float = 0.1,
        admit: str = "population",
        key: Callable[[Any], Hashable] = lag_set,
    ) -> None:
        super().__init__(maxsize, admit, key)
        if not (hasattr(toolbox, "model") and hasattr(toolbox, "table")):
            raise TypeError("toolbox must come from formula_toolbox or network_toolbox")
        self.toolbox, self.tolerance = toolbox, checks.number("tolerance", tolerance)
        self._member_misses: dict[int, Floats] = {}

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "_member_misses": {}}

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        memo.setdefault(id(self.toolbox), self.toolbox)  # copies share it
        twin = type(self).__new__(type(self))
        twin.__dict__ = deepcopy(self.__getstate__(), memo)
        return twin

    def remove(self, index: int) -> None:
        self._member_misses.pop(id(self.items[index]), None)
        super().remove(index)

    def clear(self) -> None:
        super().clear()
        self._member_misses.clear()

    def _misses(self, individual: Any) -> Floats:
        rows = scored_rows(self.toolbox)
        return scored_model(self.toolbox, individual).predict(rows) - rows.target

    def _near(self, own: Floats, member: Any, member_leads: bool) -> bool:
        if id(member) not in self._member_misses:
            self._member_misses[id(member)] = self._misses(member)
        theirs = self._member_misses[id(member)]
        with np.errstate(all="ignore"):
            scale = np.linalg.norm(theirs if member_leads else own)
            return bool(np.linalg.norm(own - theirs) <= self.tolerance * scale)

    def offer(self, individual: Any) -> None:
        """Admit one individual unless a better member errs alike, and drop worse ones that do."""
        wvalues = individual.fitness.wvalues
        if not self._beats(wvalues, self._places().get(self.key(individual))):
            return
        own = self._misses(individual)
        leaders = sum(merit(member.fitness.wvalues) >= merit(wvalues) for member in self.items)
        if any(self._near(own, member, True) for member in self.items[:leaders]):
            return
        for at in reversed(range(leaders, len(self))):
            if self._near(own, self.items[at], False):
                self.remove(at)
        super().offer(individual)

    def shortlist(self, population: Population) -> Ints:
        """Everyone, if anyone could enter: one who does may free places for those behind."""
        wvalues = population.wvalues
        order = best_first(wvalues)[: 1 if self.admit == "champion" else None]
        return order if self._beats(wvalues[order[0]].tolist(), None) else order[:0]
