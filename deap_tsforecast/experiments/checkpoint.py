"""Saving a run of `eaElitist`, and resuming it."""

import random
import time
from dataclasses import astuple
from pathlib import Path
from typing import Any

import numpy as np

from .._core import checks
from .._core.documents import FilePath, read_document, write_document
from .._core.json_values import from_json, to_json
from ..evolution.population import gather
from ..evolution.search import Search
from .fingerprint import fingerprint, software
from .search_data import Codec, dump_logbook, emptied, extend_logbook
from .seed_recovery import seed_behind

_FORMAT = ("deap_tsforecast checkpoint", 2)
# Another callback may steer the run through these.
_STEERED = ("cxpb", "mutpb", "improvepb", "elite", "stop")
_HALL, _INHERITANCE = "halloffame", "inheritance or ngen"


class Checkpoint:
    """An `eaElitist` callback that saves the run, and resumes it if its file exists. List it last.

    The first and last generations are always saved. A file of another problem or of another
    `random.seed` is refused. The attribute `resumed` is the generation that was loaded, or None.

    :param path: The JSON file.
    :param every: Also save every so many generations.
    :param seconds: Also save when this long has passed since the last save.
    :param problem: A name to compare in place of the toolbox, the statistics and the software,
        so that the run resumes after an upgrade or a harmless edit.

    >>> import tempfile
    >>> import deap_tsforecast as tsf
    >>> toolbox = tsf.formula_toolbox(tsf.LagTable(tsf.datasets.laser()[:200], 3))
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     checkpoint = tsf.Checkpoint(f"{folder}/run.json")
    ...     for ngen in (2, 5):
    ...         population = toolbox.population(n=20)
    ...         _ = tsf.eaElitist(population, toolbox, 0.9, 0.1, ngen, callbacks=[checkpoint])
    ...         print(checkpoint.resumed)
    None
    2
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
        """Put the saved run, if there is one, in place of the new one.

        :param search: The run, before its first generation.
        """
        sample = search.population.individuals(np.zeros(1, np.int64))[0]
        self._codec = Codec(search.toolbox, sample)
        self._digests = {name: fingerprint(part) for name, part in self._parts(search).items()}
        self._first_state = list(random.getstate()[1])
        self.resumed = None
        if self.path.exists():
            self._resume(search, read_document(self.path, *_FORMAT))
        else:
            self.path.parent.mkdir(parents=True, exist_ok=True)
        self._saved_at = time.monotonic()

    def __call__(self, search: Search) -> None:
        """Save the run if that is due.

        :param search: The run, after a generation.
        """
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
        hall = search.halloffame
        parts = {
            "population size": len(search.population),
            "fitness weights": tuple(search.population.weights),
            # The share of cases grows with the share of `ngen` that has passed.
            _INHERITANCE: search.inheritance and (astuple(search.inheritance), search.ngen),
        } | {name: getattr(search, name) for name in _STEERED}
        if self.problem is not None:
            return parts | {"problem": self.problem, _HALL: _hall_settings(hall)}
        parts[_HALL] = emptied(hall, search.toolbox, "toolbox")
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
            "random": to_json((random.getstate(), np.random.get_state()), typed=True),
            "first state": self._first_state,
        }
        write_document(self.path, *_FORMAT, content)
        self._saved_at = time.monotonic()

    def _check_problem(self, saved: dict[str, Any]) -> None:
        now, then = self._digests, saved["problem"]
        if "first state" not in saved:
            # In format 1 these digests hold that release's version, so only say who had one.
            absent = fingerprint(None)
            then = then | {
                name: now[name]
                for name in (_HALL, _INHERITANCE)
                if absent not in (now[name], then[name])
            }
        if changed := [name for name in now | then if now.get(name) != then.get(name)]:
            raise ValueError(
                f"{str(self.path)!r} is a checkpoint of a different problem (it differs in "
                f"{', '.join(changed)}); delete it or choose another path"
            )

    def _check_seed(self, saved: dict[str, Any], last_state: tuple[int, ...]) -> None:
        state = saved.get("first state", last_state)
        if state == self._first_state or (seed := seed_behind(self._first_state)) is None:
            return
        saved_seed = seed_behind(state)
        # Format 1 has only the last state, and a long run's is too far from its seed to tell.
        if seed != saved_seed and (saved_seed is not None or "first state" in saved):
            theirs = "no seed" if saved_seed is None else f"seed {saved_seed}"
            raise ValueError(
                f"{str(self.path)!r} is a checkpoint of a run with {theirs}, and this run has "
                f"seed {seed}; give each seed its own path"
            )

    def _resume(self, search: Search, saved: dict[str, Any]) -> None:
        python_state, numpy_state = from_json(saved["random"], typed=True)
        self._check_problem(saved)
        self._check_seed(saved, python_state[1])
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
        self._first_state = saved.get("first state", self._first_state)
        random.setstate(python_state)
        np.random.set_state(numpy_state)
        self.resumed = search.generation


def _hall_settings(hall: Any) -> tuple[Any, ...] | None:
    """What a user chose for a hall of fame, in terms that no upgrade changes."""
    if hall is None:
        return None
    settings = [getattr(hall, name, None) for name in ("maxsize", "admit", "tolerance")]
    key = getattr(getattr(hall, "key", None), "__name__", None)
    return type(hall).__name__, key, *map(str, settings)
