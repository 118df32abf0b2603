"""One island between migrations: its state in transit, and the epoch that advances it."""

import pickle
import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from deap import base

from .._core.pickling import dumps
from ..evolution.dynamics import breeding_mean
from ..evolution.population import Packed, Population, gather
from ..evolution.search import Search
from ..evolution.selection import best_first
from .search_data import Codec, dump_logbook, emptied, extend_logbook
from .seeding import seeded_task

_PACKED_ARRAYS = ("forest", "wvalues", "errors", "stale")


class Task(NamedTuple):
    """What an island is sent: its state, any immigrants, a seed, and the generation to reach."""

    state: bytes
    immigrants: bytes | None
    seed: int
    until: int


class Epoch(NamedTuple):
    """What an island sends back. The bytes are passed on unread between epochs."""

    state: bytes
    emigrants: bytes
    log: bytes
    last: dict[str, Any]
    seconds: float


@dataclass(eq=False)
class Archipelago:
    """What all islands share, which a worker gets once. `settings` are those of a `Search`."""

    toolbox: base.Toolbox
    sample: Any
    empty_hall: Any
    migrants: int
    settings: Mapping[str, Any]

    @property
    def _codec(self) -> Codec:
        return Codec(self.toolbox, self.sample)

    def found(self, individuals: list[Any]) -> Search:
        """An island that has not yet been scored."""
        return self._search(gather(individuals, self.toolbox))

    def _search(self, population: Population) -> Search:
        hall = emptied(self.empty_hall, self.toolbox, self.toolbox)
        return Search(population, self.toolbox, halloffame=hall, **self.settings)

    def freeze(self, search: Search) -> bytes:
        """All that an island's next generation depends on. Packed trees stay packed."""
        population, hall, codec = search.population, search.halloffame, self._codec
        members = (
            {name: getattr(population, name) for name in _PACKED_ARRAYS}
            if isinstance(population, Packed)
            else codec.dump(population.individuals())
        )
        hall_data = None if hall is None else codec.dump_hall(hall)
        return dumps((members, search.cases, hall_data, search.logbook[-1:]))

    def thaw(self, state: bytes) -> Search:
        """The island that `freeze` was given, with only the last record of its logbook."""
        members, cases, hall_data, records = pickle.loads(state)
        if isinstance(members, dict):
            template: Any = gather([self.sample], self.toolbox)
            search = self._search(replace(template, **members))
        else:
            search = self._search(gather(self._codec.load(members), self.toolbox))
        search.cases = cases
        search.logbook.extend(records)
        if hall_data is not None:
            self._codec.load_hall(hall_data, search.halloffame)
        return search

    def dump(self, state: bytes) -> dict[str, Any]:
        """A frozen island as plain data."""
        search = self.thaw(state)
        return self._codec.dump_search(search) | {"logbook": dump_logbook(search.logbook)}

    def load(self, data: Mapping[str, Any]) -> bytes:
        """The frozen island that `dump` was given."""
        search = self.found(self._codec.load(data["population"]))
        self._codec.load_search(data, search)
        extend_logbook(search.logbook, data["logbook"])
        return self.freeze(search)

    def advance(self, task: Task) -> Epoch:
        """Let the immigrants in, and evolve up to a generation."""
        state, immigrants, seed, until = task
        began = time.monotonic()
        with seeded_task(seed):
            search = self.thaw(state)
            if immigrants is not None and self.migrants:
                _settle(search, self._codec.load(pickle.loads(immigrants)))
            carried = search.logbook[-1:]
            while search.generation < until:
                search.step()
            best = search.population.individuals(search.ranking()[: self.migrants])
            log = dump_logbook(search.logbook)
            del log["records"][: len(carried)]  # Its chapters were not carried.
            parts = self.freeze(search), dumps(self._codec.dump(best)), dumps(log)
            return Epoch(*parts, search.logbook[-1], time.monotonic() - began)


def _settle(search: Search, immigrants: list[Any]) -> None:
    """Put scored immigrants in place of the worst."""
    staying = np.sort(best_first(search.population.wvalues)[: -len(immigrants)])
    if search.cases is not None:
        # Emigrants, like the champion, were scored on all rows.
        every_case = search.cases[search.ranking()[0]]
        search.cases = np.append(search.cases[staying], np.full(len(immigrants), every_case))
    search.population = search.population.take(staying).join(gather(immigrants, search.toolbox))
    # The next differential and response are to measure selection, not migration.
    search.logbook[-1]["adjusted"] = breeding_mean(search.population)
