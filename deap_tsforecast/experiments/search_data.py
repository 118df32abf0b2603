"""Scored individuals, halls of fame and logbooks as plain data."""

import copy
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from deap import base, tools

from .._core.json_values import from_json, to_json
from ..evolution.population import gather
from ..evolution.search import Search
from .fingerprint import own_state


class Codec:
    """Writes individuals like `sample` through the toolbox's `encode` and `decode`."""

    def __init__(self, toolbox: base.Toolbox, sample: Any) -> None:
        if not (hasattr(toolbox, "encode") and hasattr(toolbox, "decode")):
            raise ValueError(
                "the toolbox needs encode(individual) and decode(data), to and from plain data"
            )
        self._toolbox, self._kind = toolbox, type(sample)
        self._encoded = {"fitness", *vars(toolbox.decode(toolbox.encode(sample)))}

    def dump(self, individuals: Iterable[Any]) -> list[Any]:
        """Each individual's genes, fitness, raw error, and any attributes that a user gave it."""
        return [
            [
                self._toolbox.encode(individual),
                [float(value) for value in individual.fitness.wvalues],
                getattr(individual.fitness, "error", None),
                {
                    name: to_json(value, typed=True)
                    for name, value in own_state(individual, vars(individual)).items()
                    if name not in self._encoded
                },
            ]
            for individual in individuals
        ]

    def load(self, data: Iterable[Any]) -> list[Any]:
        """The individuals that `dump` was given."""
        individuals = []
        for genes, wvalues, error, attributes in data:
            individual = self._toolbox.decode(genes)
            if type(individual) is not self._kind:
                individual = self._kind(individual)
            individual.fitness.wvalues = tuple(wvalues)
            if error is not None:
                individual.fitness.error = error
            for name, item in attributes.items():
                vars(individual)[name] = from_json(item, typed=True)
            individuals.append(individual)
        return individuals

    def dump_hall(self, hall: Any) -> dict[str, Any]:
        """A hall's members, and the keys that it has discovered."""
        return {
            "members": self.dump(hall),
            "discovered": to_json(getattr(hall, "discovered", None), typed=True),
        }

    def load_hall(self, data: Mapping[str, Any], hall: Any) -> None:
        """Fill `hall` in place. Inserting the members one by one would reorder ties."""
        hall.clear()
        hall.items.extend(self.load(data["members"]))
        hall.keys.extend(member.fitness for member in reversed(hall.items))
        if data["discovered"] is not None:
            hall.discovered.update(from_json(data["discovered"], typed=True))

    def dump_search(self, search: Search) -> dict[str, Any]:
        """A search's population, the cases that each member was scored on, and its hall."""
        hall = search.halloffame
        return {
            "population": self.dump(search.individuals()),
            "cases": search.cases,
            "halloffame": None if hall is None else self.dump_hall(hall),
        }

    def load_search(self, data: Mapping[str, Any], search: Search) -> None:
        """Put what `dump_search` gave into `search`."""
        search.population = gather(self.load(data["population"]), search.toolbox)
        search.cases = None if data["cases"] is None else np.array(data["cases"], np.uint64)
        if search.halloffame is not None:
            self.load_hall(data["halloffame"], search.halloffame)


def emptied(hall: Any, toolbox: base.Toolbox, stand_in: Any) -> Any:
    """An empty copy of a hall, or None. Where it refers to `toolbox`, the copy has `stand_in`."""
    if hall is None:
        return None
    twin = copy.deepcopy(hall, {id(toolbox): stand_in})
    twin.clear()
    return twin


def dump_logbook(logbook: tools.Logbook) -> dict[str, Any]:
    """A logbook's records, with its chapters'."""
    chapters = [[name, dump_logbook(own)] for name, own in logbook.chapters.items()]
    return {"records": to_json(logbook, typed=True), "chapters": chapters}


def extend_logbook(logbook: tools.Logbook, data: Mapping[str, Any]) -> None:
    """Append what `dump_logbook` gave."""
    logbook.extend(from_json(data["records"], typed=True))
    for name, chapter in data["chapters"]:
        extend_logbook(logbook.chapters[name], chapter)
