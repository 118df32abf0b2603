"""Saving a run of `eaElitist`, and resuming it."""

import random
import time
from pathlib import Path
from typing import Any

import numpy as np

from .._core import checks
from .._core.documents import FilePath, read_document, write_document
from ..evolution.population import gather
from ..evolution.search import Search
from .codec import Codec, dump_logbook, emptied, extend_logbook
from .fingerprint import fingerprint, software
from .values import from_plain, to_plain

_FORMAT = ("deap_tsforecast checkpoint", 1)
# Another callback may steer the run through these.
_STEERED = ("cxpb", "mutpb", "improvepb", "elite", "stop")


class Checkpoint:
    """A callback that resumes from `path` if it exists, and saves there. List it last.

    It saves the first and last generations, every `seconds`, and every `every` generations. It
    refuses a file of another problem. `problem`, if given, is compared in place of the toolbox,
    the statistics and the software. `resumed` is the generation that was loaded, or None.
    """

    def __init__(
        self, path: FilePath, every: int | None = None, seconds: float = 30.0, problem: Any = None
    ) -> None:
        self.path = Path(path).absolute()
        self.every = None if every is None else checks.whole("every", every)
        self.seconds = checks.number("seconds", seconds)
        self.problem = problem
        self.resumed: int | None = None

    def start(self, search: Search) -> None:
        """Put the saved run, if there is one, in place of the new one."""
        sample = search.population.individuals(np.zeros(1, np.int64))[0]
        self._codec = Codec(search.toolbox, sample)
        self._digests = {name: fingerprint(part) for name, part in self._parts(search).items()}
        self.resumed = None
        if self.path.exists():
            self._resume(search, read_document(self.path, *_FORMAT))
        else:
            self.path.parent.mkdir(parents=True, exist_ok=True)
        self._saved_at = time.monotonic()

    def __call__(self, search: Search) -> None:
        generation = search.generation
        if (
            generation in (0, search.ngen)
            or search.stop
            or (self.every and generation % self.every == 0)
            or time.monotonic() - self._saved_at >= self.seconds
        ):
            self._save(search)

    def _parts(self, search: Search) -> dict[str, Any]:
        """What must be unchanged for a saved run to be this one, by the name an error gives it."""
        parts = {
            "population size": len(search.population),
            "fitness weights": tuple(search.population.weights),
            "halloffame": emptied(search.halloffame, search.toolbox, "toolbox"),
            # The share of cases grows with the share of `ngen` that has passed.
            "inheritance or ngen": search.inheritance and (search.inheritance, search.ngen),
        } | {name: getattr(search, name) for name in _STEERED}
        if self.problem is not None:
            return parts | {"problem": self.problem}
        toolbox = {f"toolbox.{name}": part for name, part in vars(search.toolbox).items()}
        toolbox.pop("toolbox.map", None)  # It changes the speed, not the result.
        return parts | {"software version": software(), "stats": search.stats} | toolbox

    def _save(self, search: Search) -> None:
        hall = search.halloffame
        content = {
            "problem": self._digests,
            "settings": {name: getattr(search, name) for name in _STEERED},
            "population": self._codec.dump(search.individuals()),
            "cases": search.cases,
            "halloffame": None if hall is None else self._codec.dump_hall(hall),
            "logbook": dump_logbook(search.logbook),
            "generation": search.generation,
            "random": to_plain((random.getstate(), np.random.get_state())),
        }
        write_document(self.path, *_FORMAT, content)
        self._saved_at = time.monotonic()

    def _resume(self, search: Search, saved: dict[str, Any]) -> None:
        now, then = self._digests, saved["problem"]
        if changed := [name for name in now | then if now.get(name) != then.get(name)]:
            raise ValueError(
                f"{str(self.path)!r} is a checkpoint of a different problem (it differs in "
                f"{', '.join(changed)}); delete it or choose another path"
            )
        if (reached := saved["generation"]) > search.ngen:
            raise ValueError(
                f"{str(self.path)!r} is at generation {reached}, past ngen={search.ngen}"
            )
        search.population = gather(self._codec.load(saved["population"]), search.toolbox)
        search.cases = None if saved["cases"] is None else np.array(saved["cases"], np.uint64)
        for name in _STEERED:
            setattr(search, name, saved["settings"][name])
        if search.halloffame is not None:
            self._codec.load_hall(saved["halloffame"], search.halloffame)
        extend_logbook(search.logbook, saved["logbook"])
        python_state, numpy_state = from_plain(saved["random"])
        random.setstate(python_state)
        np.random.set_state(numpy_state)
        self.resumed = search.generation
