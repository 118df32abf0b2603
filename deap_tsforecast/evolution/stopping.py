"""When a run ends."""

import math
import time

from .._core import checks


class Stopping:
    """The rules that end a run. Its clock starts when it is made."""

    def __init__(
        self, ngen: int, target: float | None, stagnation: int | None, max_time: float | None
    ) -> None:
        self.ngen = ngen
        self.target = None if target is None else checks.number("target", target, -1e308)
        self.stagnation = None if stagnation is None else checks.whole("stagnation", stagnation)
        seconds = math.inf if max_time is None else checks.number("max_time", max_time)
        self.deadline = time.monotonic() + seconds

    def reason(self, generation: int, best: float, stagnant: int, weight: float) -> str | None:
        """Why the run ends now, if it does. `weight` is that of the fitness `best`."""
        if self.target is not None and (best - self.target) * weight >= 0:
            return "target"
        if self.stagnation is not None and stagnant >= self.stagnation:
            return "stagnation"
        if generation >= self.ngen:
            return "ngen"
        return "time" if time.monotonic() >= self.deadline else None
