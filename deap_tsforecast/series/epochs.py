"""Where each series of a history stands in the calendar."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .._core.arrays import Ints
from .timeline import Timeline

UNDATED = -(2**62)  # the epoch of a series that came with no times


@dataclass(frozen=True, eq=False)
class Epochs:
    """The timeline of each series of a `History`.

    :param steps: The calendar step of each series' step 0; see `Timeline.epoch`.
    :param timelines: The timelines. Simulated paths of one series share theirs.
    :param which: Each series' position in `timelines`.
    """

    steps: Ints = field(default_factory=lambda: np.zeros(1, np.int64))
    timelines: tuple[Timeline | None, ...] = (None,)
    which: Ints = field(default_factory=lambda: np.zeros(1, np.int64))

    @classmethod
    def of(cls, timeline: Timeline | None) -> "Epochs":
        """Those of one series. With no timeline, it came as bare values."""
        return cls(np.array([timeline.epoch if timeline else UNDATED]), (timeline,))

    @classmethod
    def join(cls, parts: Sequence["Epochs"]) -> "Epochs":
        """Those of single series that are laid end to end."""
        timelines = tuple(part.timelines[part.which[0]] for part in parts)
        return cls(np.concatenate([part.steps for part in parts]), timelines, np.arange(len(parts)))

    def take(self, series: Ints) -> "Epochs":
        """Those of some series."""
        return Epochs(self.steps[series], self.timelines, self.which[series])

    def dates(self, series: Ints, steps: Ints) -> Any:
        """The local time of each of some steps, on the timeline of its series."""
        dates = np.empty(len(steps), "M8[s]")
        for line, rows in groups(self.which[series]):
            timeline, own = self.timelines[line], steps[rows]
            if timeline is None or not timeline.has_dates:
                raise ValueError("calendar features need a Series whose index holds dates")
            first = int(own.min())
            dates[rows] = timeline.local_times(first, int(own.max()) + 1).to_numpy()[own - first]
        return dates


def groups(keys: Ints) -> list[tuple[int, Ints]]:
    """Each distinct key, with its positions."""
    order = np.argsort(keys, kind="stable")
    parts = np.split(order, np.flatnonzero(np.diff(keys[order])) + 1)
    return [(int(keys[part[0]]), part) for part in parts if part.size]
