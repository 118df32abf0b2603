"""Forecasting cases: where each one stands in its series, and how far ahead it looks."""

from collections.abc import Collection, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from .._core.arrays import Floats, Ints
from .epochs import UNDATED, Epochs

if TYPE_CHECKING:
    from .features import Feature


class _Predictor(Protocol):
    def predict(self, rows: "Rows") -> Floats: ...


@dataclass(frozen=True, eq=False)
class History:
    """One or more series laid end to end: a single series, a panel, or simulated paths.

    :param values: The values, with NaN for what is missing or not yet known.
    :param drivers: Exogenous columns, aligned with `values`.
    :param starts: The position of each series' first value.
    :param clocks: The step of that value on the series' own timeline.
    :param epochs: Where that timeline's step 0 stands in the calendar.
    """

    values: Floats
    drivers: Mapping[str, Floats] = field(default_factory=dict)
    starts: Ints = field(default_factory=lambda: np.zeros(1, np.int64))
    clocks: Ints = field(default_factory=lambda: np.zeros(1, np.int64))
    epochs: Epochs = field(default_factory=Epochs)

    @classmethod
    def join(cls, parts: Sequence["History"]) -> "History":
        """Lay single series end to end."""
        return cls(
            np.concatenate([part.values for part in parts]),
            {n: np.concatenate([part.drivers[n] for part in parts]) for n in parts[0].drivers},
            np.cumsum([0, *(len(part.values) for part in parts[:-1])]),
            np.concatenate([part.clocks for part in parts]),
            Epochs.join([part.epochs for part in parts]),
        )

    def alone(self, series: int, start: int = 0, stop: int | None = None) -> "History":
        """One series, from its position `start` up to `stop`, as a history of its own."""
        first, last = self.starts[series], self.stops[series]
        span = slice(first + start, last if stop is None else min(first + stop, last))
        drivers = {name: column[span] for name, column in self.drivers.items()}
        clocks, epochs = self.clocks[[series]] + start, self.epochs.take(np.array([series]))
        return History(self.values[span], drivers, clocks=clocks, epochs=epochs)

    def until(self, stop: int) -> "History":
        """The positions before `stop`."""
        count = np.searchsorted(self.starts, stop)
        drivers = {name: column[:stop] for name, column in self.drivers.items()}
        epochs = self.epochs.take(np.arange(count))
        return History(
            self.values[:stop], drivers, self.starts[:count], self.clocks[:count], epochs
        )

    @property
    def origin(self) -> int | None:
        """The calendar step of the first series' step 0, if it came with times."""
        return None if self.epochs.steps[0] == UNDATED else int(self.epochs.steps[0])

    @cached_property
    def stops(self) -> Ints:
        """One past each series' last position."""
        return np.append(self.starts[1:], len(self.values))

    def driver(self, name: str) -> Floats:
        """The values of one exogenous column."""
        if name not in self.drivers:
            raise ValueError(f"there is no driver {name!r}; the drivers are {list(self.drivers)}")
        return self.drivers[name]


class Rows:
    """Cases to forecast.

    :param history: The series that they stand in.
    :param origins: The position in `history` of each case's latest known value.
    :param steps: How many steps after it the target is, for all cases or for each.
    """

    def __init__(self, history: History, origins: Ints, steps: Ints | int = 1) -> None:
        self.history = history
        self.origins = origins
        self.steps = np.broadcast_to(steps, origins.shape)
        self.cache: dict[Any, Floats] = {}
        self._given: frozenset[Any] = frozenset()

    def __len__(self) -> int:
        return len(self.origins)

    def __getstate__(self) -> dict[str, Any]:
        # Columns are far larger than the series they are computed from.
        return {**self.__dict__, "cache": {key: self.cache[key] for key in self._given}}

    @property
    def series(self) -> Ints | int:
        """Which series of the history each row belongs to."""
        starts = self.history.starts
        return 0 if len(starts) == 1 else np.searchsorted(starts, self.origins, "right") - 1

    @property
    def firsts(self) -> Ints:
        """The first position of each row's own series."""
        return np.full(len(self), self.history.starts[self.series])

    @property
    def times(self) -> Ints:
        """The step of each row's target on its series' own timeline."""
        return self.time(None)

    def time(self, origin: int | None, start: int = 0) -> Ints:
        """The step of each row's target.

        :param origin: The calendar step to count from, or None for the series' own step 0.
        :param start: The calendar step at which a series with no times is taken to start.
        :returns: One whole number a row.
        """
        shift = self.history.clocks - self.history.starts
        if origin is not None:
            epochs = self.history.epochs.steps
            shift = shift + (np.where(epochs == UNDATED, start, epochs) - origin)
        return self.origins + self.steps + shift[self.series]

    @property
    def dates(self) -> NDArray[np.datetime64]:
        """The local date and time of each row's target, to the second."""
        if "dates" not in self.cache:
            series = np.broadcast_to(self.series, len(self))
            self.cache["dates"] = self.history.epochs.dates(series, self.times)
        return self.cache["dates"]  # type: ignore[return-value]

    def read(self, values: Floats, offsets: Ints | int) -> Floats:
        """Look up a column of the history for each row.

        :param values: An array that is aligned with the history's values.
        :param offsets: Steps from each origin; 0 is the origin, and negative is earlier.
        :returns: The elements there, and NaN outside the row's own series.
        """
        positions, series = self.origins + offsets, self.series
        inside = (positions >= self.history.starts[series]) & (
            positions < self.history.stops[series]
        )
        return np.where(inside, values.take(positions, mode="clip"), np.nan)

    @property
    def longest_past(self) -> int:
        """The most values that any row has behind it, its latest included."""
        return int((self.origins - self.firsts).max()) + 1

    def windows(self, reach: int, steps: int, known_ahead: Collection[str] = ()) -> History:
        """What is known at each origin, as a series of its own with room for a forecast.

        :param reach: How many positions each series has up to its origin, that included.
        :param steps: How many it has after it. The values there are NaN.
        :param known_ahead: The drivers that go on after the origin. The others stand still.
        :returns: A history with one series a row.
        """
        history, offsets = self.history, np.arange(1 - reach, steps + 1)[:, None]
        values = np.where(offsets > 0, np.nan, self.read(history.values, offsets))
        drivers = {
            name: self.read(own, offsets if name in known_ahead else np.minimum(offsets, 0))
            for name, own in history.drivers.items()
        }
        return History(
            values.T.ravel(),
            {name: own.T.ravel() for name, own in drivers.items()},
            np.arange(len(self)) * (reach + steps),
            self.times - self.steps + 1 - reach,
            history.epochs.take(np.broadcast_to(self.series, len(self))),
        )

    @property
    def target(self) -> Floats:
        """The value that each row should predict."""
        if "target" not in self.cache:
            self.cache["target"] = self.read(self.history.values, self.steps)
        return self.cache["target"]

    @property
    def last(self) -> Floats:
        """The latest known value of each row, which is the naive forecast."""
        return self.history.values[self.origins]

    def column(self, feature: "Feature") -> Floats:
        """One feature's value in every row."""
        if feature not in self.cache:
            self.cache[feature] = feature.compute(self)
        return self.cache[feature]

    def matrix(self, features: Sequence["Feature"]) -> Floats:
        """A contiguous array with one line a feature."""
        lines = np.empty((len(features), len(self)))
        for line, feature in zip(lines, features, strict=True):
            line[:] = self.cache[feature] if feature in self.cache else feature.compute(self)
        return lines

    def with_columns(self, columns: Mapping[Any, Floats]) -> Self:
        """The same rows with given values in place of some features', or of the "target"."""
        changed = copy(self)
        changed.cache, changed._given = {**self.cache, **columns}, self._given.union(columns)
        return changed

    def is_given(self, key: Any) -> bool:
        """Whether `with_columns` has replaced a feature, or the "target"."""
        return key in self._given

    def residuals(self, baseline: _Predictor, scale: "Feature | None" = None) -> Self:
        """The same rows, with what a baseline misses as their target.

        :param baseline: The model whose forecast is subtracted.
        :param scale: A feature to divide by, so that series of different sizes can be pooled.
        """
        misses = self.target - baseline.predict(self)
        return self.with_columns({"target": misses / (self.column(scale) if scale else 1)})

    def take(self, index: Any) -> Self:
        """The rows that a slice, a mask or positions pick."""
        taken = copy(self)
        taken.origins, taken.steps = self.origins[index], self.steps[index]
        taken.cache = {key: column[index] for key, column in self.cache.items()}
        return taken


def every_time(history: History) -> Rows:
    """A row whose target is each position of a history of one series."""
    return Rows(history, np.arange(len(history.values)) - 1)


def steps_ahead(history: History, origins: Ints, steps: int) -> Rows:
    """A row for each step up to `steps` from each origin."""
    return Rows(history, origins.repeat(steps), np.tile(np.arange(1, steps + 1), len(origins)))
