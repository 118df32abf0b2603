"""The regular grid of times behind an index: its step, its season, and what comes next."""

import math
import re
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import pandas as pd
from pandas.tseries.frequencies import to_offset

from .._core import checks
from .._core.arrays import Floats, Ints
from .schedules import ROLLS, MonthlySchedule, open_days
from .zones import standard_offset, wall_clock

MAX_STEPS = 50_000_000
MAX_HORIZON = 100_000
MAX_SEASON = 10_000
SPARSEST = 20  # grid steps for each time given
DAY, WEEK, YEAR = 86_400, 7 * 86_400, 365.25 * 86_400  # in seconds
# A Monday and a New Year's Day, so that weeks and years both start at calendar step 0.
CALENDAR_START = pd.Timestamp("2001-01-01").as_unit("s")
_KINDS = ("integer", "duration", "period", "date", "months", "weeks")
_BUSINESS = pd.offsets.BusinessDay | pd.offsets.BusinessHour


def _seconds_between(first: pd.Timestamp, last: pd.Timestamp) -> float:
    # A difference in nanoseconds overflows at 292 years.
    unit = "us" if abs(last.year - first.year) > 200 else last.unit
    return (last.as_unit(unit).asm8 - first.as_unit(unit).asm8) / np.timedelta64(1, "s")


@dataclass(frozen=True)
class Timeline:
    """Times that are numbered in steps. `frequency.infer_timeline` finds the one behind an index.

    :param kind: What `step` is. "integer": a difference. "duration": one in nanoseconds.
        "period" and "date": a pandas frequency. "months" and "weeks": a count of them.
    :param start: The time of step 0.
    :param step: The distance between times.
    :param zone: The dates' time zone.
    :param unit: The dates' resolution.
    :param weekmask: The open weekdays of a custom frequency, or of a monthly schedule.
    :param holidays: Its closed dates.
    :param hours: The opening and closing times of business hours.
    :param slots: The times in each cycle: the seconds into a week, or the days of a
        `MonthlySchedule`. With none, a cycle has one date, which may fall anywhere in it.
    :param roll: Where a monthly schedule moves a closed day to.
    :param clock: The zone whose wall clock the dates follow, if it is not their own.
    """

    kind: str
    start: Any
    step: Any
    zone: str | None = None
    unit: str = "ns"
    weekmask: str = ""
    holidays: tuple[str, ...] = ()
    hours: tuple[tuple[str, ...], ...] = ()
    slots: tuple[int, ...] = ()
    roll: str = ""
    clock: str | None = None

    def __post_init__(self) -> None:
        checks.one_of("a timeline's kind", self.kind, _KINDS)
        checks.one_of("a timeline's roll", self.roll, ROLLS)
        object.__setattr__(self, "holidays", tuple(self.holidays))
        object.__setattr__(self, "hours", tuple(map(tuple, self.hours)))
        limits = (-31, 31) if self.kind == "months" else (0, WEEK - 1)
        slots = tuple(checks.whole("a timeline's slot", own, *limits) for own in self.slots)
        object.__setattr__(self, "slots", slots)
        if self.kind in ("period", "date"):
            if not re.fullmatch(r"(?!0)\d{0,18}[A-Za-z][\w-]*", str(self.step)):
                raise ValueError(f"{self.step!r} is not a frequency")
        else:
            checks.whole("a timeline's step", self.step, 1, 2**62)
        if self.kind in ("integer", "duration"):
            checks.whole("the first time", self.start, -(2**62), 2**62)
        for zone in (self.zone, self.clock):
            # pandas would open any file that is named after "dateutil/".
            if zone is not None and not re.fullmatch(r"(?!dateutil)[\w+:()/-]+", zone):
                raise ValueError(f"{zone!r} is not a time zone's name")

    def starting_at(self, time: Any) -> "Timeline":
        """The same grid from another first time."""
        if not self._is_like(pd.Index([time])):
            raise ValueError(f"{time!r} is not a time of this kind")
        if isinstance(time, pd.Timestamp):
            return replace(self, start=time.isoformat())
        start = time.value if self.kind == "duration" else time
        return replace(self, start=str(start) if self.kind == "period" else int(start))

    def times(self, start: int, stop: int) -> pd.Index:
        """The times of the steps from `start` up to `stop`."""
        if self.kind in ("integer", "duration"):
            counts = self.start + self.step * np.arange(start, stop)
            return pd.Index(counts if self.kind == "integer" else counts.astype("m8[ns]"))
        if self.kind == "period":
            return pd.period_range(pd.Period(self.start, self.step) + start, periods=stop - start)
        try:
            return self._zoned(self._dates(start, stop))
        except (ValueError, OverflowError, NotImplementedError) as error:
            raise ValueError(
                f"step {stop:,} from {self.start} is not a date that pandas can hold ({error})"
            ) from None

    @property
    def has_dates(self) -> bool:
        """Whether its times are dates or periods, rather than integers or durations."""
        return self.kind not in ("integer", "duration")

    def local_times(self, start: int, stop: int) -> pd.DatetimeIndex:
        """`times` as local clocks read them. A period stands for its start."""
        times = self.times(start, stop)
        return times.to_timestamp() if self.kind == "period" else wall_clock(times, self.clock)

    def steps(self, index: pd.Index, most: int = MAX_STEPS) -> Ints:
        """The step of each time in a sorted `time_index`. Each needs its own, within `most`."""
        steps, distances = self.locate(index, most)
        if np.isinf(distances).any() or (steps[1:] <= steps[:-1]).any():
            raise self.mismatch(index)
        return steps

    def mismatch(self, index: pd.Index) -> ValueError:
        """The error for times that are not this timeline's."""
        return ValueError(
            f"the times from {index[0]} to {index[-1]} do not fall on the series' own, which "
            f"run {', '.join(map(str, self.times(0, 3)))}, ..."
        )

    def locate(self, index: pd.Index, most: int = MAX_STEPS) -> tuple[Ints, Floats]:
        """Where any times lie on the grid.

        :param index: A sorted `time_index`.
        :param most: The furthest step, either way, that it may reach.
        :returns: The step at or beside each time, and the seconds between the two. Those are inf
            if the time is too far off to stand for that step.
        """
        if not self._is_like(index):
            raise self.mismatch(index)
        if self.kind == "period":
            first = pd.Period(self.start, self.step)
            counts, stride = index.asi8 - first.ordinal, first.freq.n
        elif self.kind in ("integer", "duration"):
            counts, stride = index.to_numpy().view(np.int64) - self.start, self.step
        elif self._length is not None and self._seconds < DAY:
            elapsed, length = self._plain(index).to_numpy() - self._origin.asm8, self._length.asm8
            unit = np.promote_types(elapsed.dtype, length.dtype)
            counts, stride = (own.astype(unit).view(np.int64) for own in (elapsed, length))
        else:
            return self._locate_dates(index, most)
        steps = counts // stride
        if max(-steps[0], steps[-1]) > most:
            raise self.mismatch(index)
        return steps, np.where(steps * stride == counts, 0.0, np.inf)

    def seasons(self) -> tuple[int, float]:
        """The steps in the main cycle, and in a longer one; 1 for a cycle that there is not."""
        if self.kind == "integer":
            return 1, 1
        if self.kind == "weeks" and len(self.slots) > 1:
            each = np.unique(np.array(self.slots) // DAY, return_counts=True)[1]
            alike = each.min() == each.max() > 1
            return (int(each[0]), len(self.slots)) if alike else (len(self.slots), 1)
        if isinstance(self._offset, _BUSINESS) and self._offset.n == 1:
            days = len(self.weekmask.split()) or 5
            if (daily := len(self._first_day)) > 1:
                return daily, 1 if self.holidays else daily * days
            return (1, 1) if self.holidays else (days, 365.25 * days / 7)
        for cycle, longer in ((60, 3600), (3600, DAY), (DAY, WEEK), (WEEK, YEAR), (YEAR, 0)):
            count = cycle / self._seconds
            # Months and weeks only roughly divide a year.
            slack = 0.02 if cycle == YEAR and self._seconds > DAY else 1e-9
            whole = abs(count - round(count)) < slack * count
            # Hourly and weekly cycles give way to daily ones while those are short enough.
            if whole and round(count) >= 2 and (cycle >= DAY or longer / self._seconds > 288):
                return round(count), round(longer / self._seconds, 2) or 1
        return 1, 1

    @property
    def has_days(self) -> bool:
        """Whether its times are dates at most a week apart, on which a holiday can fall."""
        return self.has_dates and self.cycles().get("year", math.inf) > 50

    def cycles(self) -> dict[str, float]:
        """The steps in a minute, hour, day, week and year, where they make a cycle."""
        if self.kind == "integer":
            return {}
        spans = {"minute": 60, "hour": 3600, "day": DAY, "week": WEEK, "year": YEAR}
        if (self.kind == "weeks" and self.slots[1:]) or isinstance(self._offset, _BUSINESS):
            # With opening hours, a cycle has only the steps at which the series is open.
            dates = self._dates(0, max(len(self.slots), 2000))
            days = np.unique(dates.to_numpy().astype("M8[D]"), return_counts=True)[1][1:-1]
            weekly = len(self.slots) or (len(self.weekmask.split()) or 5) * days.max()
            counts = {"day": days.max() if days.size and not np.ptp(days) else self.seasons()[0]}
            if not self.holidays and (self.slots or self._offset.n == 1):
                counts |= {"week": weekly, "year": weekly * YEAR / WEEK}
            counts = {n: own for n, own in counts.items() if n != "day" or own != weekly}
        else:
            counts = {name: span / self._seconds for name, span in spans.items()}
            if self._seconds > 2 * WEEK:  # months only roughly divide a year
                counts["year"] = round(counts["year"])
        least = {"minute": 12, "hour": 12}  # a shorter one is left to the day
        whole = {n: own for n, own in counts.items() if n == "year" or abs(own - round(own)) < 1e-6}
        return {
            name: round(float(own), 2) for name, own in whole.items() if own >= least.get(name, 2)
        }

    @cached_property
    def epoch(self) -> int:
        """The calendar step of step 0, which numbers a time alike wherever its series starts.

        Dates and periods count from `CALENDAR_START` in standard time, and integers from 0.
        """
        if self.kind in ("integer", "duration"):
            return self.start // self.step
        if self.kind == "period":
            first = pd.Period(self.start, self.step)
            return (first.ordinal - pd.Period(CALENDAR_START, self.step).ordinal) // first.freq.n
        offset, start = self._offset, self._origin
        if self._length is not None or self.clock:
            start += standard_offset(self.zone) - standard_offset(self.clock)
        seconds = int((start.asm8.astype("M8[s]") - CALENDAR_START.asm8).astype(np.int64))
        months = 12 * (start.year - CALENDAR_START.year) + start.month - 1
        if self._length is not None:
            return (seconds * 10**9 + 1000 * start.microsecond + start.nanosecond) // offset.nanos
        if self.kind != "date":
            cycle, slot = self._first_slot
            return cycle // self.step * (len(self.slots) or 1) + slot
        if isinstance(offset, pd.offsets.Day | pd.offsets.Week):
            return seconds // round(self._seconds)
        if isinstance(offset, _BUSINESS):
            calendar = open_days(self.weekmask or "1111100", self.holidays)
            after = np.datetime64(start.date()) + 1
            low, high = sorted([np.datetime64(CALENDAR_START.date()), after])
            days = int(np.busday_count(low, high, busdaycal=calendar)) * (-1) ** int(low == after)
            later = int((self._first_day > self._origin).sum())
            return (days * len(self._first_day) - later - 1) // offset.n
        yearly = round(YEAR * offset.n / self._seconds)
        second_half = yearly == 24 and (self._origin - offset.base).month == start.month
        return (months * yearly // 12 + second_half) // offset.n

    def _is_like(self, index: pd.Index) -> bool:
        if isinstance(index, pd.PeriodIndex):
            return self.kind == "period" and index.freqstr == self.step
        if isinstance(index, pd.DatetimeIndex):
            dated = self.kind in ("date", "months", "weeks")
            return dated and (index.tz is None) == (self.zone is None)
        return self.kind == {"i": "integer", "m": "duration"}.get(index.dtype.kind)

    @cached_property
    def _offset(self) -> Any:
        """The step of a "date" grid, with the rules that its name leaves out."""
        if self.kind != "date":
            return None
        offset = to_offset(self.step)
        rules: dict[str, Any] = dict(zip(("start", "end"), self.hours, strict=False))
        if self.weekmask:
            rules |= {"weekmask": self.weekmask, "holidays": list(self.holidays)}
        return type(offset)(offset.n, **rules) if rules else offset

    @cached_property
    def _length(self) -> pd.Timedelta | None:
        """The step, if it keeps its length when clocks change rather than its time of day."""
        offset = self._offset
        fixed = isinstance(offset, pd.offsets.Tick) and not isinstance(offset, pd.offsets.Day)
        return pd.Timedelta(offset) if fixed else None

    @cached_property
    def _seconds(self) -> float:
        """The mean length of a step."""
        if self.kind in ("duration", "months", "weeks"):
            cycle = {"duration": 1e-9, "months": YEAR / 12, "weeks": WEEK}[self.kind]
            return cycle * self.step / (len(self.slots) or 1)
        if self.kind == "period":
            first, last = self.times(0, 29)[[0, -1]].to_timestamp()
        else:
            first, last = self._origin, self._origin + 28 * self._offset
        return _seconds_between(first, last) / 28

    @property
    def _clock(self) -> str | None:
        return self.clock or (self.zone and (self.zone if self._length is None else "UTC"))

    def _plain(self, dates: Any) -> Any:
        """Dates with no zone, on the clock that the steps follow."""
        return wall_clock(dates, self._clock)

    def _zoned(self, dates: pd.DatetimeIndex) -> pd.DatetimeIndex:
        if self._clock is None:
            return dates
        earlier = np.ones(len(dates), bool)
        dates = dates.tz_localize(self._clock, ambiguous=earlier, nonexistent="shift_forward")
        return dates.tz_convert(self.zone)

    @cached_property
    def _origin(self) -> pd.Timestamp:
        return self._plain(pd.Timestamp(self.start).as_unit(self.unit))

    @cached_property
    def _first_day(self) -> pd.DatetimeIndex:
        """The times of a business day or of business hours, on the first date."""
        day = self._origin.normalize()
        return pd.date_range(day, day + pd.Timedelta(DAY - 1, "s"), freq=self._offset.base)

    @cached_property
    def _schedule(self) -> MonthlySchedule:
        slots = self.slots or (self._origin.day,)
        return MonthlySchedule(slots, self.weekmask, self.holidays, self.roll)

    def _cycles(self, dates: Any) -> Any:
        """The month or the week of plain dates, counted from `CALENDAR_START`."""
        dates, start = dates.to_numpy(), CALENDAR_START.asm8
        if self.kind == "months":
            return (dates.astype("M8[M]") - start.astype("M8[M]")).astype(np.int64)
        return (dates.astype("M8[D]") - start.astype("M8[D]")).astype(np.int64) // 7

    def _in_cycles(self, cycles: Ints) -> pd.DatetimeIndex:
        """All the plain dates of some months or weeks."""
        clock = self._origin - self._origin.normalize()
        if self.kind == "months":
            dates = self._schedule.days(cycles + 12 * (CALENDAR_START.year - 1970))
        else:
            slots = self.slots or (DAY * self._origin.day_of_week,)
            dates = CALENDAR_START.asm8 + (WEEK * cycles[:, None] + slots).astype("m8[s]")
        dates = pd.DatetimeIndex(dates.ravel().astype("M8[s]")).as_unit(self.unit)
        return dates if self.kind == "weeks" and self.slots else dates + clock

    @cached_property
    def _first_slot(self) -> tuple[int, int]:
        """The month or week of step 0, and its place in it. A roll may have moved it out."""
        cycles = self._cycles(self._origin) + np.arange(-1, 2)
        found = np.flatnonzero(self._in_cycles(cycles) == self._origin)
        if not found.size:
            raise ValueError(f"{self.start} is not on the series' schedule")
        cycle, slot = divmod(int(found[0]), len(self.slots) or 1)
        return int(cycles[cycle]), slot

    @lru_cache(maxsize=16)  # noqa: B019 (pandas steps through months in Python)
    def _dates(self, start: int, stop: int) -> pd.DatetimeIndex:
        """The plain dates of the steps from `start` up to `stop`."""
        if self.kind == "date":
            # The last move is forwards, or business hours would land on closing time.
            offset, first = self._offset, self._origin
            first = first if first.nanosecond else first.as_unit("us")  # which spans centuries
            first = first + (start - 1) * offset if start not in (0, 1) else first
            first = first + offset if start else first
            return pd.date_range(first, periods=stop - start, freq=offset, unit=self.unit)
        (cycle, slot), count = self._first_slot, len(self.slots) or 1
        cycles = np.arange((slot + start) // count, (slot + stop - 1) // count + 1)
        return self._in_cycles(cycle + self.step * cycles)[(slot + start) % count :][: stop - start]

    def _step_beyond(self, date: pd.Timestamp, way: int, most: int) -> int:
        """A step that is at `date` or past it, going from step 0 forwards (1) or back (-1)."""
        step, reached = 0, self._origin
        while (left := way * _seconds_between(reached, date)) > 0:
            step += way * max(1, round(left / self._seconds))
            if abs(step) > 2 * most:
                break
            reached = self._dates(step, step + 1)[0]
        return step

    def _locate_dates(self, index: pd.DatetimeIndex, most: int) -> tuple[Ints, Floats]:
        if self.kind == "date" and not self._offset.is_on_offset(self._origin):
            raise self.mismatch(index)
        plain = self._plain(index)
        low, high = self._step_beyond(plain[0], -1, most), self._step_beyond(plain[-1], 1, most)
        if max(-low, high) > 2 * most:
            raise self.mismatch(index)
        dates, grid = plain.to_numpy(), self._dates(low, high + 1).to_numpy()
        if self.kind != "date" and len(self.slots) <= (self.kind == "months") and not self.roll:
            steps, off = np.divmod(self._cycles(plain) - self._first_slot[0], self.step)
            slack = np.where(off, -1, np.inf)
        else:
            steps = low + np.searchsorted(grid[:-1] + np.diff(grid) / 2, dates)
            slack = np.array(self._slack)
        distances = np.abs(dates - grid.take(steps - low, mode="clip")) / np.timedelta64(1, "s")
        return steps, np.where(distances <= slack, distances, np.inf)

    @property
    def _slack(self) -> float:
        """The seconds by which a date may miss its step: a holiday's worth, or a few hours."""
        if self.kind == "months" or len(self.slots) == 1:
            return 4.25 * DAY
        return DAY / 4 if self.kind == "date" and self._seconds >= DAY else 0
