"""Rules that pick days of each month, such as the 1st and 16th, or the last Friday."""

from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .._core.arrays import Ints

Days = NDArray[np.datetime64]

WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
ROLLS = ("", "preceding", "following")
_BUSINESS = " ".join(WEEKDAYS[:5])
_HOLIDAY_YEARS = 30  # how far past a series its holidays are listed


def open_days(weekmask: str, holidays: tuple[str, ...] = ()) -> np.busdaycalendar:
    """The weekdays of `weekmask`, or all seven if it is empty, less the holidays."""
    return np.busdaycalendar(weekmask or "1111111", np.array(holidays, "M8[D]"))


class MonthlySchedule(NamedTuple):
    """Days of the month by their number among its open days: 1 is the first and -1 the last.

    With `roll`, they are numbered among all its days, and a closed one moves to the "preceding"
    or "following" open day.
    """

    slots: tuple[int, ...]
    weekmask: str = ""
    holidays: tuple[str, ...] = ()
    roll: str = ""

    def days(self, months: Ints) -> Days:
        """A row of days for each month, counted from January 1970."""
        calendar: Any = open_days(self.weekmask, self.holidays)
        counted = open_days("") if self.roll else calendar
        first, after = ((months[:, None] + own).astype("M8[M]").astype("M8[D]") for own in (0, 1))
        slots = np.array(self.slots)
        ends = np.where(slots > 0, first, after)
        days = np.busday_offset(ends, slots - (slots > 0), "following", busdaycal=counted)
        days = np.minimum(days, np.busday_offset(after, -1, "following", busdaycal=counted))
        roll: Any = self.roll or "raise"
        return np.sort(np.busday_offset(days, 0, roll, busdaycal=calendar))


def _commonest_slots(days: Days, count: int, counted: np.busdaycalendar) -> tuple[int, ...]:
    """The `count` numbers, from either end of the month, that most of the days have."""
    days = days[np.is_busday(days, busdaycal=counted)]
    month = days.astype("M8[M]")
    ends = np.array([month, month + 1]).astype("M8[D]")
    numbers = np.array([1, -1])[:, None] * np.busday_count(
        [ends[0], days], [days + 1, ends[1]], busdaycal=counted
    )
    slots: list[int] = []
    while numbers.size and len(slots) < count:
        found, counts = np.unique(numbers, return_counts=True)
        # A tie goes to the last day, and then to counting from the start.
        slots.append(int(found[np.lexsort((found, found == -1, counts))[-1]]))
        numbers = numbers[:, (numbers != slots[-1]).all(axis=0)]
    return tuple(slots)


@cache
def _federal_holidays() -> Days:
    from pandas.tseries.holiday import USFederalHolidayCalendar

    return USFederalHolidayCalendar().holidays().to_numpy("M8[D]")


def _schedules(days: Days, count: int) -> Iterator[MonthlySchedule]:
    """Schedules that the days may follow, the simplest first."""
    plain = _commonest_slots(days, count, open_days(""))
    yield MonthlySchedule(plain)
    weekday = WEEKDAYS[np.bincount(pd.DatetimeIndex(days).day_of_week).argmax()]
    if count <= 2:  # more often than that is weekly
        yield MonthlySchedule(_commonest_slots(days, count, open_days(weekday)), weekday)

    def on_business_days(holidays: tuple[str, ...]) -> Iterator[MonthlySchedule]:
        slots = _commonest_slots(days, count, open_days(_BUSINESS, holidays))
        yield MonthlySchedule(slots, _BUSINESS, holidays)
        yield from (MonthlySchedule(plain, _BUSINESS, holidays, roll) for roll in ROLLS[1:])

    yield from on_business_days(())
    federal = _federal_holidays()
    near = (days[0] - 31 < federal) & (federal < days[-1] + 365 * _HOLIDAY_YEARS)
    yield from on_business_days(tuple(map(str, federal[near])))


def likeliest_schedule(days: Days, count: int) -> tuple[MonthlySchedule, float]:
    """The schedule that most of some days are on.

    :param days: Distinct days, in order.
    :param count: How many of them a month has.
    :returns: The schedule, and the share of the days that are on it.
    """
    first, last = days[[0, -1]].astype("M8[M]").astype(np.int64)
    best = MonthlySchedule((1,)), 0.0
    for schedule in (own for own in _schedules(days, count) if len(own.slots) == count):
        share = float(np.isin(days, schedule.days(np.arange(first - 1, last + 2))).mean())
        if share > best[1]:
            best = schedule, share
        if share == 1:
            break
    return best
