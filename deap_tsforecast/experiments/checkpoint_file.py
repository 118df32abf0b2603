"""The file behind a `Checkpoint`: when it is written, and which runs may resume from it."""

import random
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from .._core.documents import read_document, write_document
from .._core.json_values import from_json
from .fingerprint import fingerprint
from .seed_recovery import seed_behind

_FORMAT = ("deap_tsforecast checkpoint", 2)
HALL, INHERITANCE = "halloffame", "inheritance or ngen"


class CheckpointFile:
    """The file of the run that starts now.

    `parts` is what must be unchanged for a saved run to be this one, by the name an error gives it.
    """

    def __init__(
        self, path: Path, every: int | None, seconds: float, parts: Mapping[str, Any]
    ) -> None:
        self._path, self._every, self._seconds = path, every, seconds
        self._digests = {name: fingerprint(part) for name, part in parts.items()}
        self._first_state = list(random.getstate()[1])
        self._saved_at = time.monotonic()

    def read(self, ngen: int) -> dict[str, Any] | None:
        """What was saved, or None if there is no file yet. Another run's file is refused."""
        if not self._path.exists():
            self._path.parent.mkdir(parents=True, exist_ok=True)
            return None
        saved = read_document(self._path, *_FORMAT)
        self._check_problem(saved)
        self._check_seed(saved)
        if (reached := saved["generation"]) > ngen:
            raise ValueError(f"{str(self._path)!r} is at generation {reached}, past ngen={ngen}")
        self._first_state = saved.get("first state", self._first_state)
        return saved

    def due(self, generation: int, stride: int = 1) -> bool:
        """Whether to save a run that has come `stride` generations since it last could be."""
        passed_a_multiple = self._every is not None and generation % self._every < stride
        return passed_a_multiple or time.monotonic() - self._saved_at >= self._seconds

    def write(self, generation: int, content: dict[str, Any]) -> None:
        """Replace the file in one step."""
        head = {
            "problem": self._digests,
            "first state": self._first_state,
            "generation": generation,
        }
        write_document(self._path, *_FORMAT, head | content)
        self._saved_at = time.monotonic()

    def _check_problem(self, saved: dict[str, Any]) -> None:
        now, then = self._digests, saved["problem"]
        if "first state" not in saved:
            # In format 1 these digests hold that release's version, so only say who had one.
            absent = fingerprint(None)
            then = then | {
                name: now[name]
                for name in (HALL, INHERITANCE)
                if absent not in (now[name], then[name])
            }
        if changed := [name for name in now | then if now.get(name) != then.get(name)]:
            raise ValueError(
                f"{str(self._path)!r} is a checkpoint of a different problem (it differs in "
                f"{', '.join(changed)}); delete it or choose another path"
            )

    def _check_seed(self, saved: dict[str, Any]) -> None:
        # Format 1 has only the last state, and a long run's is too far from its seed to tell.
        state = saved.get("first state") or from_json(saved["random"], typed=True)[0][1]
        if state == self._first_state or (seed := seed_behind(self._first_state)) is None:
            return
        saved_seed = seed_behind(state)
        if seed != saved_seed and (saved_seed is not None or "first state" in saved):
            theirs = "no seed" if saved_seed is None else f"seed {saved_seed}"
            raise ValueError(
                f"{str(self._path)!r} is a checkpoint of a run with {theirs}, and this run has "
                f"seed {seed}; give each seed its own path"
            )
