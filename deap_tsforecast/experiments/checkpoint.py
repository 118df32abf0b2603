"""Saving a run of `eaElitist` or `eaIslands`, and resuming it."""

import random
from collections.abc import Mapping
from dataclasses import astuple
from pathlib import Path
from typing import Any

import numpy as np

from .._core import checks
from .._core.documents import FilePath
from .._core.json_values import from_json, to_json
from ..evolution.search import Search
from .checkpoint_file import HALL, INHERITANCE, CheckpointFile
from .fingerprint import software
from .search_data import Codec, dump_logbook, emptied, extend_logbook

# Another callback may steer the run through these.
_STEERED = ("cxpb", "mutpb", "improvepb", "elite", "stop")


class Checkpoint:
    """Saves a run, and resumes it if its file exists.

    Give it to `eaElitist` as the last of its `callbacks`, or to `eaIslands` as `checkpoint`. The
    first and last generations are always saved; for islands, the first and last migrations. A file
    of another problem or of another `random.seed` is refused. The attribute `resumed` is the
    generation that was loaded, or None.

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
        self._file, saved = self.open(search, {})
        if saved is not None:
            self._resume(search, saved)

    def open(
        self, search: Search, more: Mapping[str, Any]
    ) -> tuple[CheckpointFile, dict[str, Any] | None]:
        """Find the file of a run that is starting.

        :param search: The run, or one of its islands.
        :param more: Further settings that a saved run must share, by name.
        :returns: The file, and what it holds or None.
        """
        self.resumed = None
        file = CheckpointFile(self.path, self.every, self.seconds, {**self._parts(search), **more})
        if (saved := file.read(search.ngen)) is not None:
            self.resumed = saved["generation"]
        return file, saved

    def __call__(self, search: Search) -> None:
        """Save the run if that is due.

        :param search: The run, after a generation.
        """
        generation = search.generation
        if generation in (0, search.ngen) or search.stop or self._file.due(generation):
            self._save(search)

    def _parts(self, search: Search) -> dict[str, Any]:
        """What must be unchanged for a saved run to be this one, by the name an error gives it."""
        hall = search.halloffame
        parts = {
            "population size": len(search.population),
            "fitness weights": tuple(search.population.weights),
            # The share of cases grows with the share of `ngen` that has passed.
            INHERITANCE: search.inheritance and (astuple(search.inheritance), search.ngen),
        } | {name: getattr(search, name) for name in _STEERED}
        if self.problem is not None:
            return parts | {"problem": self.problem, HALL: _hall_settings(hall)}
        parts[HALL] = emptied(hall, search.toolbox, "toolbox")
        toolbox = {f"toolbox.{name}": part for name, part in vars(search.toolbox).items()}
        toolbox.pop("toolbox.map", None)  # It changes the speed, not the result.
        return parts | {"software version": software(), "stats": search.stats} | toolbox

    def _save(self, search: Search) -> None:
        content = self._codec.dump_search(search) | {
            "settings": {name: getattr(search, name) for name in _STEERED},
            "logbook": dump_logbook(search.logbook),
            "random": to_json((random.getstate(), np.random.get_state()), typed=True),
        }
        self._file.write(search.generation, content)

    def _resume(self, search: Search, saved: dict[str, Any]) -> None:
        self._codec.load_search(saved, search)
        for name in _STEERED:
            setattr(search, name, saved["settings"][name])
        extend_logbook(search.logbook, saved["logbook"])
        python_state, numpy_state = from_json(saved["random"], typed=True)
        random.setstate(python_state)
        np.random.set_state(numpy_state)


def _hall_settings(hall: Any) -> tuple[Any, ...] | None:
    """What a user chose for a hall of fame, in terms that no upgrade changes."""
    if hall is None:
        return None
    settings = [getattr(hall, name, None) for name in ("maxsize", "admit", "tolerance")]
    key = getattr(getattr(hall, "key", None), "__name__", None)
    return type(hall).__name__, key, *map(str, settings)
