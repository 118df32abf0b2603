"""The regular grid of times behind an index: its step, its season, and what comes next."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from pandas.tseries.frequencies import to_offset

from . import checks
from .arrays import Ints

MAX_STEPS = 50_000_000
_SPARSEST = 20  # grid steps for each time given
_DAY = 86_400.0
_WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")


def time_index(index: pd.Index) -> pd.Index:
    """An index as integers, dates or periods."""
    if index.hasnans:
        raise ValueError("a time is missing")
    if isinstance(index, pd.DatetimeIndex | pd.PeriodIndex):
        return index
    if index.dtype.kind in "iu" or (index.dtype.kind == "f" and (index % 1 == 0).all()):
        return index.astype(np.int64)
    if index.inferred_type in ("date", "datetime", "string"):
        try:
            return pd.DatetimeIndex(pd.to_datetime(index, format="ISO8601"))
        except ValueError:
            pass
    raise ValueError(
        f"times must be integers, dates, periods or ISO 8601 text, not like {index[0]!r}; "
        "convert them with pandas.to_datetime"
    )


@dataclass(frozen=True)
class Timeline:
    """Step 0 is `start`. `kind` says what `step` is.

    "integer": a difference. "period" and "date": a pandas frequency; "C" follows `weekmask` and
    `holidays`. "months" and "weeks": a count of them, for dates that wander inside each.
    """

    kind: str
    start: Any
    step: Any
    zone: str | None = None
    unit: str = "ns"
    weekmask: str = ""
    holidays: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        checks.one_of(
            "a timeline's kind", self.kind, ("integer", "period", "date", "months", "weeks")
        )
        object.__setattr__(self, "holidays", tuple(self.holidays))

    @classmethod
    def infer(cls, index: pd.Index) -> "Timeline":
        """The coarsest grid that holds every time of a sorted `time_index`."""
        if isinstance(index, pd.PeriodIndex):
            return cls("period", str(index[0]), index.freqstr)
        if isinstance(index, pd.DatetimeIndex):
            candidates = _date_grids(index)
        else:
            candidates = iter([cls("integer", int(index[0]), _divisor(index.to_numpy()))])
        for timeline in candidates:
            steps = timeline._steps(index, _SPARSEST * len(index))
            if steps is not None and steps[-1] < _SPARSEST * len(index):
                return timeline
        raise ValueError(
            f"the times from {index[0]} to {index[-1]} are not evenly spaced, even allowing for "
            "missing ones; resample the series first"
        )

    def starting_at(self, time: Any) -> "Timeline":
        """The same grid from another first time."""
        if isinstance(time, pd.Timestamp) != (self.kind not in ("integer", "period")):
            raise ValueError(f"{time!r} is not a time of this kind")
        if isinstance(time, pd.Timestamp):
            return replace(self, start=time.isoformat())
        return replace(self, start=str(time) if self.kind == "period" else int(time))

    @cached_property
    def _origin(self) -> pd.Timestamp:
        stamp = pd.Timestamp(self.start).as_unit(self.unit)
        return stamp.tz_convert(self.zone) if self.zone else stamp

    @cached_property
    def _offset(self) -> Any:
        if self.weekmask:
            return pd.offsets.CustomBusinessDay(
                weekmask=self.weekmask, holidays=list(self.holidays)
            )
        return (
            to_offset(self.step) if self.kind == "date" else pd.DateOffset(**{self.kind: self.step})
        )

    def _range(self, **ends: Any) -> pd.DatetimeIndex:
        return pd.date_range(freq=self._offset, unit=self.unit, **ends)

    @cached_property
    def _seconds(self) -> float:
        """The mean length of a step."""
        if self.kind == "period":
            first, last = self.times(0, 29)[[0, -1]].to_timestamp()
        else:
            first, last = self.times(0, 29)[[0, -1]]
        return (last - first).total_seconds() / 28

    def _steps(self, index: pd.Index, most: int) -> Ints | None:
        if self.kind == "date":
            ends = [min(index[0], self._origin), max(index[-1], self._origin)]
            ends = [end.tz_convert(self.zone) if self.zone else end for end in ends]
            if (ends[1] - ends[0]).total_seconds() > 2 * most * self._seconds:
                return None
            grid = self._range(start=ends[0], end=ends[1])
            steps, origin = grid.get_indexer(index), grid.get_indexer([self._origin])[0]
            return steps - origin if min(steps.min(), origin) >= 0 else None
        if self.kind == "integer":
            counts, stride = index.to_numpy() - self.start, self.step
        elif self.kind == "period":
            first = pd.Period(self.start, self.step)
            counts, stride = index.asi8 - first.ordinal, first.freq.n
        else:
            dates = index.tz_convert(self.zone) if self.zone else index
            first = _ordinals(pd.DatetimeIndex([self._origin]), self.kind)
            counts, stride = _ordinals(dates, self.kind) - first, self.step
        fits = not (counts % stride).any() and (np.diff(counts) > 0).all()
        return counts // stride if fits and abs(counts).max() // stride <= most else None

    def steps(self, index: pd.Index) -> Ints:
        """The step of each time in a sorted `time_index`."""
        if self.kind == "period":
            alike = isinstance(index, pd.PeriodIndex) and index.freqstr == self.step
        elif isinstance(index, pd.DatetimeIndex):
            alike = self.kind != "integer" and (index.tz is None) == (self.zone is None)
        else:
            alike = self.kind == "integer" and index.dtype.kind == "i"
        steps = self._steps(index, MAX_STEPS) if alike else None
        if steps is None:
            raise ValueError(
                f"the times from {index[0]} to {index[-1]} do not fall on the series' own, which "
                f"run {', '.join(map(str, self.times(0, 3)))}, ..."
            )
        return steps

    def times(self, start: int, stop: int) -> pd.Index:
        """The times of the steps from `start` (at least 0) up to `stop`."""
        if self.kind == "integer":
            return pd.Index(self.start + self.step * np.arange(start, stop))
        if self.kind == "period":
            return pd.period_range(pd.Period(self.start, self.step) + start, periods=stop - start)
        if self.kind == "date":
            return self._range(start=self._origin, periods=stop)[start:]
        return pd.DatetimeIndex([self._origin + k * self._offset for k in range(start, stop)])

    def seasons(self) -> tuple[int, float]:
        """The steps in the main cycle, and in a longer one; 1 for a cycle that there is not."""
        if self.kind == "integer":
            return 1, 1
        if self.weekmask or self.step == "B":
            days = len(self.weekmask.split()) or 5
            return (1, 1) if self.holidays else (days, 365.25 * days / 7)
        year = 365.25 * _DAY
        for cycle, longer in (
            (60, 3600),
            (3600, _DAY),
            (_DAY, 7 * _DAY),
            (7 * _DAY, year),
            (year, 0),
        ):
            count = cycle / self._seconds
            whole = abs(count - round(count)) < 0.02 * count
            # Hourly and weekly cycles give way to daily ones while those are short enough.
            if whole and round(count) >= 2 and (cycle >= _DAY or longer / self._seconds > 288):
                return round(count), round(longer / self._seconds, 2) or 1
        return 1, 1


def _divisor(counts: Ints) -> int:
    return int(np.gcd.reduce(np.diff(counts))) or 1


def _ordinals(dates: pd.DatetimeIndex, kind: str) -> Ints:
    return dates.tz_localize(None).to_period("M" if kind == "months" else "W").asi8


def _zone(index: pd.DatetimeIndex) -> str | None:
    if index.tz is None:
        return None
    path = getattr(index.tz, "_filename", "")  # dateutil's zones print as a file's path
    return path.rpartition("zoneinfo/")[2] or (
        "UTC" if str(index.tz) == "tzutc()" else str(index.tz)
    )


def _date_grids(index: pd.DatetimeIndex) -> Iterator[Timeline]:
    def grid(kind: str, step: Any, **calendar: Any) -> Timeline:
        return Timeline(kind, index[0].isoformat(), step, _zone(index), index.unit, **calendar)

    if isinstance(index.freq, pd.offsets.CustomBusinessDay):
        mask = [day for day, on in zip(_WEEKDAYS, index.freq.calendar.weekmask, strict=True) if on]
        yield grid(
            "date", "C", weekmask=" ".join(mask), holidays=tuple(map(str, index.freq.holidays))
        )
    elif index.freq is not None and index.freqstr.replace("-", "").isalnum():
        yield grid("date", index.freqstr)
    if len(index) < 2:
        raise ValueError("one date does not show the series' frequency; set the index's freq")
    local = index.tz_localize(None)
    gaps = np.diff(local.to_numpy()) / np.timedelta64(1, "D")
    if (gaps % 1).any() or not gaps.all():
        if len(index) > 2 and (inferred := pd.infer_freq(index)):
            yield grid("date", inferred)
        tick = pd.Timedelta(_divisor(index.asi8), unit=index.unit)
        yield grid("date", f"{tick.value}ns" if tick.value % 10**9 else f"{tick.value // 10**9}s")
        return
    days, typical = int(np.gcd.reduce(gaps.astype(np.int64))), np.median(gaps)
    if gaps.min() >= 25 and (days < 7 or (local.day == local.day[0]).all()):
        months = _divisor(_ordinals(index, "months"))
        yield from (grid("date", f"{months}{anchor}") for anchor in ("MS", "ME", "BMS", "BME"))
        yield grid("months", months)
    if days == 1 and typical == 7:
        yield grid("weeks", 1)
    seen = sorted(set(local.dayofweek))
    # A weekday counts as closed only if the series has passed over it, not just stopped short.
    if days == 1 and seen == [0, 1, 2, 3, 4] and gaps.max() >= 3:
        yield grid("date", "B")
    elif days == 1 and len(seen) < 7 and len(index) >= 3 * len(seen):
        yield grid("date", "C", weekmask=" ".join(_WEEKDAYS[day] for day in seen))
    yield grid("date", f"{days}D")
