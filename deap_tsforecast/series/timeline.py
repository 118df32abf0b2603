"""The regular grid of times behind an index: its step, its season, and what comes next."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import timezone
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import pandas as pd
from pandas.tseries.frequencies import to_offset

from .._core import checks
from .._core.arrays import Ints

MAX_STEPS = 50_000_000
SPARSEST = 20  # grid steps for each time given
_LEAST_ADJACENT = 0.2  # the share of neighbouring times that must be one step apart
_DAY = 86_400.0
_WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")


def time_index(index: pd.Index) -> pd.Index:
    """An index as integers, dates or periods."""
    if isinstance(index, pd.MultiIndex):
        raise ValueError("the index has several levels; for many series, use PanelForecaster")
    if index.hasnans:
        raise ValueError("a time is missing")
    if isinstance(index, pd.DatetimeIndex | pd.PeriodIndex):
        return index
    if isinstance(index, pd.CategoricalIndex) or index.dtype == object:
        index = pd.Index(index.tolist(), tupleize_cols=False)
        if isinstance(index, pd.DatetimeIndex | pd.PeriodIndex):
            return index
    if index.empty or index.dtype.kind in "iu" or (index.dtype.kind == "f" and not any(index % 1)):
        return index.astype(np.int64)
    if index.inferred_type in ("date", "datetime", "string"):
        try:
            return pd.DatetimeIndex(pd.to_datetime(index, format="ISO8601"))
        except ValueError as error:
            if "utc=True" in str(error):
                raise ValueError(
                    "the times have several UTC offsets; give them one zone, with "
                    "pandas.to_datetime(..., utc=True) and tz_convert"
                ) from None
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
        if self.kind in ("period", "date"):
            if not re.fullmatch(r"(?!0)\d{0,18}[A-Za-z][\w-]*", str(self.step)):
                raise ValueError(f"{self.step!r} is not a frequency")
        else:
            checks.whole("a timeline's step", self.step, 1, 2**62)
        if self.kind == "integer":
            checks.whole("the first time", self.start, -(2**62), 2**62)
        # pandas would open any file that is named after "dateutil/".
        if self.zone is not None and not re.fullmatch(r"(?!dateutil)[\w+:()/-]+", self.zone):
            raise ValueError(f"{self.zone!r} is not a time zone's name")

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
            steps = timeline._steps(index, SPARSEST * len(index))
            if steps is None or steps[-1] >= SPARSEST * len(index):
                continue
            # Any times fit a fine enough grid. It is theirs only if they often use its step.
            if (np.diff(steps) == 1).sum() >= _LEAST_ADJACENT * (len(steps) - 1):
                return timeline
        raise ValueError(
            f"the times from {index[0]} to {index[-1]} are not evenly spaced, even allowing for "
            "missing ones; resample the series, or drop its index to treat it as evenly spaced"
        )

    def _is_like(self, index: pd.Index) -> bool:
        if self.kind == "period":
            return isinstance(index, pd.PeriodIndex) and index.freqstr == self.step
        if isinstance(index, pd.DatetimeIndex):
            return self.kind != "integer" and (index.tz is None) == (self.zone is None)
        return self.kind == "integer" and index.dtype.kind == "i"

    def starting_at(self, time: Any) -> "Timeline":
        """The same grid from another first time."""
        if not self._is_like(pd.Index([time])):
            raise ValueError(f"{time!r} is not a time of this kind")
        if isinstance(time, pd.Timestamp):
            return replace(self, start=time.isoformat())
        return replace(self, start=str(time) if self.kind == "period" else int(time))

    @cached_property
    def _by_wall_clock(self) -> bool:
        """Whether steps keep the local time of day when clocks change, rather than their length."""
        return isinstance(self._offset, pd.offsets.Day) or not isinstance(
            self._offset, pd.offsets.Tick
        )

    def _plain(self, dates: Any) -> Any:
        """Dates with no zone, on the clock that the steps follow."""
        if self.zone is None:
            return dates
        return dates.tz_convert(self.zone if self._by_wall_clock else "UTC").tz_localize(None)

    def _zoned(self, dates: pd.DatetimeIndex) -> pd.DatetimeIndex:
        if self.zone is None:
            return dates
        if not self._by_wall_clock:
            return dates.tz_localize("UTC").tz_convert(self.zone)
        earlier = np.ones(len(dates), bool)
        return dates.tz_localize(self.zone, ambiguous=earlier, nonexistent="shift_forward")

    @cached_property
    def _origin(self) -> pd.Timestamp:
        return self._plain(pd.Timestamp(self.start).as_unit(self.unit))

    @cached_property
    def _offset(self) -> Any:
        if self.weekmask:
            return pd.offsets.CustomBusinessDay(
                weekmask=self.weekmask, holidays=list(self.holidays)
            )
        return (
            to_offset(self.step) if self.kind == "date" else pd.DateOffset(**{self.kind: self.step})
        )

    @lru_cache(maxsize=4)  # noqa: B019 (pandas steps through months in Python)
    def _range(self, **ends: Any) -> pd.DatetimeIndex:
        return pd.date_range(freq=self._offset, unit=self.unit, **ends)

    @cached_property
    def _seconds(self) -> float:
        """The mean length of a step."""
        if self.kind == "period":
            first, last = self.times(0, 29)[[0, -1]].to_timestamp()
        else:
            first, last = self._origin, self._origin + 28 * self._offset
        return (last - first).total_seconds() / 28

    def _steps(self, index: pd.Index, most: int) -> Ints | None:
        if self.kind == "date":
            plain = self._plain(index)
            first, last = min(plain[0], self._origin), max(plain[-1], self._origin)
            if (last - first).total_seconds() > 2 * most * self._seconds:
                return None
            grid = self._range(start=first, end=last)
            steps, origin = (
                self._zoned(grid).get_indexer(index),
                grid.get_indexer([self._origin])[0],
            )
            return steps - origin if min(steps.min(), origin) >= 0 else None
        if self.kind == "integer":
            counts, stride = index.to_numpy() - self.start, self.step
        elif self.kind == "period":
            first = pd.Period(self.start, self.step)
            counts, stride = index.asi8 - first.ordinal, first.freq.n
        else:
            first = _ordinals(pd.DatetimeIndex([self._origin]), self.kind)
            counts, stride = _ordinals(self._plain(index), self.kind) - first, self.step
        fits = not (counts % stride).any() and (np.diff(counts) > 0).all()
        return counts // stride if fits and abs(counts).max() // stride <= most else None

    def steps(self, index: pd.Index) -> Ints:
        """The step of each time in a sorted `time_index`."""
        steps = self._steps(index, MAX_STEPS) if self._is_like(index) else None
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
        try:
            if self.kind == "date":
                first = self._origin + start * self._offset if start else self._origin
                return self._zoned(self._range(start=first, periods=stop - start))
            dates = [self._origin + k * self._offset for k in range(start, stop)]
            return self._zoned(pd.DatetimeIndex(dates).as_unit(self.unit))
        except (ValueError, OverflowError, NotImplementedError) as error:
            raise ValueError(
                f"step {stop:,} from {self.start} is not a date that pandas can hold ({error})"
            ) from None

    def seasons(self) -> tuple[int, float]:
        """The steps in the main cycle, and in a longer one; 1 for a cycle that there is not."""
        if self.kind == "integer":
            return 1, 1
        if self.weekmask or self.step == "B":
            days = len(self.weekmask.split()) or 5
            return (1, 1) if self.holidays else (days, 365.25 * days / 7)
        if self.step == "bh":
            return 8, 40
        year = 365.25 * _DAY
        for cycle, longer in (
            (60, 3600),
            (3600, _DAY),
            (_DAY, 7 * _DAY),
            (7 * _DAY, year),
            (year, 0),
        ):
            count = cycle / self._seconds
            # Months and weeks only roughly divide a year.
            slack = 0.02 if cycle == year and self._seconds > _DAY else 1e-9
            whole = abs(count - round(count)) < slack * count
            # Hourly and weekly cycles give way to daily ones while those are short enough.
            if whole and round(count) >= 2 and (cycle >= _DAY or longer / self._seconds > 288):
                return round(count), round(longer / self._seconds, 2) or 1
        return 1, 1


def _divisor(counts: Ints) -> int:
    return int(np.gcd.reduce(np.diff(counts))) or 1


def _length(tick: pd.Timedelta) -> str:
    """A frequency of a fixed length. It is never in days, which follow the wall clock."""
    unit = next(
        own for own in ("h", "min", "s", "ms", "us", "ns") if not tick % pd.Timedelta(1, own)
    )
    return f"{tick // pd.Timedelta(1, unit)}{unit}"


def _ordinals(dates: pd.DatetimeIndex, kind: str) -> Ints:
    return dates.tz_localize(None).to_period("M" if kind == "months" else "W").asi8


def _zone(index: pd.DatetimeIndex) -> str | None:
    if index.tz is None:
        return None
    if (offset := index.tz.utcoffset(None)) is not None:
        return str(timezone(offset))
    path = getattr(index.tz, "_filename", None) or ""  # dateutil's zones print as a file's path
    name = getattr(index.tz, "key", None) or path.rpartition("zoneinfo/")[2] or str(index.tz)
    try:
        index[:1].tz_convert(name)
    except (KeyError, ValueError):
        raise ValueError(
            f"the time zone {index.tz} has no standard name; convert to one, like 'Europe/Paris'"
        ) from None
    return name


def _on_usual_day(index: pd.DatetimeIndex, kind: str) -> pd.Timestamp:
    """The first date, moved within its month or week to the day that most dates fall on."""
    days = np.asarray(index.day if kind == "months" else index.day_of_week)
    usual = min(int(np.bincount(days).argmax()), index[0].days_in_month)
    return index[0] + pd.DateOffset(days=usual - int(days[0]))


def _date_grids(index: pd.DatetimeIndex) -> Iterator[Timeline]:
    def grid(kind: str, step: Any, **calendar: Any) -> Timeline:
        start = index[0] if kind == "date" else _on_usual_day(index, kind)
        return Timeline(kind, start.isoformat(), step, _zone(index), index.unit, **calendar)

    if isinstance(index.freq, pd.offsets.CustomBusinessDay):
        mask = [day for day, on in zip(_WEEKDAYS, index.freq.calendar.weekmask, strict=True) if on]
        yield grid(
            "date", "C", weekmask=" ".join(mask), holidays=tuple(map(str, index.freq.holidays))
        )
    elif index.freq is not None and re.fullmatch(r"\w[\w-]*", index.freqstr):
        yield grid("date", index.freqstr)
    if len(index) < 2:
        raise ValueError("one date does not show the series' frequency; set the index's freq")
    local = index.tz_localize(None)
    gaps = np.diff(local.to_numpy()) / np.timedelta64(1, "D")
    if (gaps % 1).any() or not gaps.all():
        if set(local.hour) == set(range(9, 17)) and gaps.max() > 0.5:
            yield grid("date", "bh")
        yield grid("date", _length(pd.Timedelta(_divisor(index.asi8), unit=index.unit)))
        if index.tz is not None:  # a change of clocks may have skipped one day's usual time
            yield grid("date", "1D")
        return
    days, typical = int(np.gcd.reduce(gaps.astype(np.int64))), np.median(gaps)
    same_day = (local.day == local.day[0]).all() or local.is_month_end.all()
    if gaps.min() >= 25 and (days < 7 or same_day):
        months = _divisor(_ordinals(index, "months"))
        yield from (grid("date", f"{months}{anchor}") for anchor in ("MS", "ME", "BMS", "BME"))
        yield grid("months", months)
    if gaps.min() >= 13 and days < 7:
        yield from (grid("date", twice_a_month) for twice_a_month in ("SMS", "SME"))
    if days == 1 and typical == 7:
        yield grid("weeks", 1)
    seen = sorted(set(local.day_of_week))
    # A weekday counts as closed only if the series has passed over it, not just stopped short.
    if days == 1 and seen == [0, 1, 2, 3, 4] and gaps.max() >= 3:
        yield grid("date", "B")
    elif days == 1 and len(seen) < 7 and len(index) >= 3 * len(seen):
        yield grid("date", "C", weekmask=" ".join(_WEEKDAYS[day] for day in seen))
    yield grid("date", f"{days}D")
    if days == 7 and local[0].day <= 28:  # such as each month's third Friday
        yield grid("date", f"WOM-{(local[0].day + 6) // 7}{_WEEKDAYS[seen[0]].upper()}")
