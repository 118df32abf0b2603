"""Finding the timeline behind an index."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from .._core.arrays import Ints
from .schedules import WEEKDAYS, MonthlySchedule, likeliest_schedule
from .timeline import CALENDAR_START, DAY, SPARSEST, WEEK, Timeline
from .zones import hidden_clock, wall_clock, zone_name

_LEAST_ADJACENT = 0.2  # the share of neighbouring times that must be one step apart
_MOSTLY = 0.75  # of a grid's steps, or of the times, for the rest to count as exceptions
_LEAST_FILLED = 0.8  # of a schedule's steps; more than `_MOSTLY`, so that gaps do not make one
_LEAST_CYCLES = 3  # that show a pattern
_MOST_MONTHLY, _MOST_WEEKLY = 4, 20_000  # slots


def infer_timeline(index: pd.Index) -> Timeline:
    """The coarsest grid that holds every time of an index.

    The index's own frequency comes first, then an even step that is mostly filled, then a weekly
    or monthly schedule, and last an even step with many times absent.

    :param index: A sorted `time_index`, with no time repeated.
    :returns: A timeline whose step 0 is the first time.
    """
    if isinstance(index, pd.PeriodIndex):
        return Timeline("period", str(index[0]), index.freqstr)
    if isinstance(index, pd.DatetimeIndex):
        candidates = _date_grids(index)
    else:
        counts = index.to_numpy().view(np.int64)
        kind = "integer" if index.dtype.kind == "i" else "duration"
        candidates = iter([Timeline(kind, int(counts[0]), _divisor(counts))])
    for timeline in candidates:
        with suppress(ValueError, OverflowError):
            steps = timeline.steps(index, SPARSEST * len(index))
            # Any times fit a fine enough grid. It is theirs only if they often use its step.
            adjacent = (np.diff(steps) == 1).sum() >= _LEAST_ADJACENT * (len(steps) - 1)
            # Enough slots describe any times too, so they must be mostly used.
            filled = len(timeline.slots) < 2 or len(index) >= _LEAST_FILLED * (steps[-1] + 1)
            if adjacent and filled and steps[-1] < SPARSEST * len(index):
                return timeline
    raise ValueError(
        f"the times from {index[0]} to {index[-1]} are not evenly spaced, even allowing for "
        "missing ones; resample the series, or take its rows as consecutive steps by calling "
        "reset_index(drop=True) on it and on its drivers"
    )


def _divisor(counts: Ints) -> int:
    gaps = np.diff(counts)
    least = int(gaps.min()) if gaps.size else 1
    return int(np.gcd.reduce(gaps[gaps != least], initial=least)) or 1


def _fills(counts: Ints, step: int) -> bool:
    return len(counts) >= _MOSTLY * ((int(counts[-1]) - int(counts[0])) // step + 1)


def _frequency_name(tick: pd.Timedelta) -> str:
    """A frequency of a fixed length. It is never in days, which follow the wall clock."""
    unit = next(
        own for own in ("h", "min", "s", "ms", "us", "ns") if not tick % pd.Timedelta(1, own)
    )
    return f"{tick // pd.Timedelta(1, unit)}{unit}"


def _rules_of(freq: Any) -> dict[str, Any]:
    """What the name of a custom frequency leaves out."""
    rules: dict[str, Any] = {}
    if isinstance(calendar := getattr(freq, "calendar", None), np.busdaycalendar):
        rules["weekmask"] = " ".join(np.array(WEEKDAYS)[calendar.weekmask])
        rules["holidays"] = tuple(map(str, calendar.holidays))
    if isinstance(freq, pd.offsets.BusinessHour):
        rules["hours"] = [[f"{own:%H:%M}" for own in times] for times in (freq.start, freq.end)]
    return rules


def _holds_exactly(timeline: Timeline, index: pd.DatetimeIndex) -> bool:
    with suppress(ValueError, OverflowError):
        return not timeline.locate(index)[1].any()
    return False


def _date_grids(index: pd.DatetimeIndex) -> Iterator[Timeline]:
    zone = zone_name(index)

    def grid(kind: str, step: Any, **rules: Any) -> Timeline:
        return Timeline(kind, index[0].isoformat(), step, zone, index.unit, **rules)

    if index.freq is not None and re.fullmatch(r"\w[\w-]*", index.freqstr):
        # pandas 2 keeps a frequency through a change of zone, after which it may be an hour off.
        declared = grid("date", index.freqstr, **_rules_of(index.freq))
        if zone is None or _holds_exactly(declared, index):
            yield declared
    if len(index) < 2:
        raise ValueError("one date does not show the series' frequency; set the index's freq")
    step = _divisor(index.asi8)
    tick = pd.Timedelta(step, unit=index.unit)
    even = grid("date", _frequency_name(tick))
    if tick < pd.Timedelta(12, "h") and _fills(index.asi8, step):
        yield even
    local = wall_clock(index, None)
    gaps = np.diff(local.to_numpy()) / np.timedelta64(1, "D")
    if gaps.all() and not (gaps % 1).any():
        yield from _day_grids(index, None)
        return
    if _fills(index.asi8, step):
        yield even
    on_the_hour = tick == pd.Timedelta(1, "h")
    if on_the_hour and set(local.hour.unique()) == set(range(9, 17)) and gaps.max() > 0.5:
        yield grid("date", "bh")
    yield from (grid("weeks", 1, slots=slots) for slots in _weekly_slots(local))
    if gaps.min() > 0.5:
        yield from _day_grids(index, hidden_clock(index))
    yield even


def _open_weekdays(days: Ints) -> list[int]:
    """The weekdays of a series on some distinct days, counted from a Monday."""
    seen = np.unique(days % 7).tolist()
    # A weekday counts as closed only if the series has passed over it, not just stopped short.
    business = seen == [0, 1, 2, 3, 4] and np.diff(days).max() >= 3
    return seen if business or len(days) >= _LEAST_CYCLES * len(seen) else list(range(7))


def _weekly_slots(local: pd.DatetimeIndex) -> Iterator[tuple[int, ...]]:
    """Opening hours, as seconds into the week: weekday by weekday, or else alike on each day."""
    seconds = (local.as_unit("s") - CALENDAR_START).asi8
    for cycle in (WEEK, DAY):
        slots, counts = np.unique(seconds % cycle, return_counts=True)
        if cycle == DAY:
            slots = DAY * np.array(_open_weekdays(np.unique(seconds // DAY)))[:, None] + slots
        alike = 2 * counts.min() >= np.median(counts)  # a time that few cycles have is a stray
        if alike and counts.mean() >= _LEAST_CYCLES and slots.size <= _MOST_WEEKLY:
            yield tuple(slots.ravel().tolist())


def _at_usual_time(local: pd.DatetimeIndex) -> pd.DatetimeIndex:
    """Each date moved, by up to half a day, to the time of day in the middle of them all."""
    half = np.timedelta64(12, "h")
    times = (local - local.normalize()).to_numpy()
    late = (times - times[0] + half) % (2 * half) - half
    return local - late + np.sort(late)[len(late) // 2]


def _day_grids(index: pd.DatetimeIndex, clock: str | None) -> Iterator[Timeline]:
    """Grids with steps of whole days on the wall clock of `clock`, or of the index's own zone."""
    zone, local = zone_name(index), _at_usual_time(wall_clock(index, clock))
    dates = local.to_numpy().astype("M8[D]")
    days = (dates - np.datetime64(CALENDAR_START.date())).astype(np.int64)

    def grid(kind: str, step: Any, first: Any = dates[0], **rules: Any) -> Timeline:
        start = local[0] + (first - dates[0])
        start = start.tz_localize(clock or zone, ambiguous=True, nonexistent="shift_forward")
        return Timeline(kind, start.isoformat(), step, zone, index.unit, clock=clock, **rules)

    gaps, step, typical = np.diff(days), _divisor(days), np.median(np.diff(days))
    same_day = (local.day == local.day[0]).all() or local.is_month_end.all()
    if gaps.min() >= 25 and (step < 7 or same_day):
        months = _divisor(dates.astype("M8[M]").astype(np.int64))
        yield from (grid("date", f"{months}{anchor}") for anchor in ("MS", "ME", "BMS", "BME"))
    elif step > 1 and _fills(days, step):
        yield grid("date", f"{step}D")
    if gaps.min() >= 13 and step < 7:
        yield from (grid("date", twice_a_month) for twice_a_month in ("SMS", "SME"))
    monthly, share = _monthly_grid(dates, grid) if gaps.max() >= 7 else (None, 0)
    if monthly and (share == 1 or (gaps.min() >= 25 and step < 7 and typical % 7)):
        yield monthly
    if step == 1 and typical in (7, 14):
        usual = int(np.bincount(days % 7).argmax())
        late, weeks = int(days[0]) % 7 - usual, int(typical) // 7
        yield grid("weeks", weeks, dates[0] - late)
        # With a slot, dates may cross into the week before or after.
        slot = DAY * usual + (local[0] - local[0].normalize()).seconds
        yield grid("weeks", weeks, dates[0] - ((late + 3) % 7 - 3), slots=(slot,))
    if monthly and (share >= _MOSTLY or (gaps.min() >= 25 and step < 7)):
        yield monthly
    if step == 1 and (seen := _open_weekdays(days)) == [0, 1, 2, 3, 4]:
        yield grid("date", "B")
    elif step == 1 and len(seen) < 7:
        yield grid("date", "C", weekmask=" ".join(WEEKDAYS[day] for day in seen))
    yield grid("date", f"{step}D")


def _monthly_grid(dates: Any, grid: Callable[..., Timeline]) -> tuple[Timeline | None, float]:
    """The likeliest monthly schedule, and the share of the dates that are exactly on it."""
    months, counts = np.unique(dates.astype("M8[M]").astype(np.int64), return_counts=True)
    count = int(np.sort(counts)[len(counts) // 2])
    if count > _MOST_MONTHLY or (count > 1 and len(dates) < _LEAST_CYCLES * count):
        return None, 0
    schedule, share = likeliest_schedule(dates, count)
    if count == 1 and (share < _MOSTLY or len(dates) < _LEAST_CYCLES):
        usual = np.bincount(pd.DatetimeIndex(dates).day).argmax()
        schedule, share = MonthlySchedule((int(usual),)), 0
    near = schedule.days(months[0] + np.arange(-1, 2) * bool(schedule.roll)).ravel()
    first = near[np.abs(near - dates[0]).argmin()]
    # The first date's own day is a rule that each series of a panel can have for itself.
    own_day = schedule == MonthlySchedule((pd.Timestamp(first).day,))
    rules = {} if own_day else schedule._asdict()
    return grid("months", _divisor(months), first, **rules), share
