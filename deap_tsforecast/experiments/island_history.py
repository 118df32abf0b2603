"""The epochs of all islands so far: the tasks that follow them, and their saved form."""

import pickle
import random
from dataclasses import dataclass, field
from typing import Any, Self

from deap import tools

from .._core.json_values import from_json, to_json
from .island_epochs import Archipelago, Epoch, Task
from .search_data import extend_logbook


@dataclass(eq=False)
class IslandHistory:
    """Each island's state after its latest epoch, and the logs of every epoch.

    `seed` decides every epoch's seed, so that the caller's `random` is drawn from only once.
    """

    seed: int
    states: list[bytes]
    emigrants: list[bytes] = field(default_factory=list)
    lasts: list[dict[str, Any]] = field(default_factory=list)
    logs: list[list[bytes]] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._seeds = random.Random(self.seed)
        for _ in range(len(self.logs) * len(self.states)):
            self._seeds.getrandbits(64)

    @property
    def generation(self) -> int:
        """The generation that the islands have reached."""
        return self.lasts[0]["gen"] if self.lasts else 0

    def tasks(self, until: int) -> list[Task]:
        """The next epoch of each island, with the emigrants of the one before it in the ring."""
        migrating = len(self.emigrants) > 1
        return [
            Task(
                state,
                self.emigrants[at - 1] if migrating else None,
                self._seeds.getrandbits(64),
                until,
            )
            for at, state in enumerate(self.states)
        ]

    def append(self, epochs: list[Epoch]) -> None:
        """Take in what the tasks gave."""
        self.states = [epoch.state for epoch in epochs]
        self.emigrants = [epoch.emigrants for epoch in epochs]
        self.lasts = [epoch.last for epoch in epochs]
        self.logs.append([epoch.log for epoch in epochs])

    def logbooks(self, stop: str) -> list[tools.Logbook]:
        """A whole logbook for each island."""
        logbooks = [tools.Logbook() for _ in self.states]
        for at, logbook in enumerate(logbooks):
            for logs in self.logs:
                extend_logbook(logbook, pickle.loads(logs[at]))
            logbook.header, logbook.stop = ["gen", "nevals", "best", "mean", "size"], stop
        return logbooks

    def to_dict(self, archipelago: Archipelago) -> dict[str, Any]:
        """Plain data. The pickles that pass between processes never reach a file."""
        return {
            "seed": self.seed,
            "islands": [archipelago.dump(state) for state in self.states],
            "emigrants": [*map(pickle.loads, self.emigrants)],
            "lasts": to_json(self.lasts, typed=True),
            "logs": [[*map(pickle.loads, logs)] for logs in self.logs],
        }

    @classmethod
    def from_dict(cls, data: dict[str, Any], archipelago: Archipelago) -> Self:
        """Rebuild from `to_dict`."""
        return cls(
            data["seed"],
            [*map(archipelago.load, data["islands"])],
            [*map(pickle.dumps, data["emigrants"])],
            from_json(data["lasts"], typed=True),
            [[*map(pickle.dumps, logs)] for logs in data["logs"]],
        )
