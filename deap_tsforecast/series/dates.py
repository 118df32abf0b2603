"""Features of the target's local date and time."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, ClassVar

import numpy as np

from .._core import checks
from .._core.arrays import Floats
from .features import Feature, _identifier
from .rows import Rows
from .schedules import WEEKDAYS, Days

_LEAP_YEAR = np.datetime64("2000-01")


def _days_into(dates: Any, unit: str) -> Any:
    return (dates.astype("M8[D]") - dates.astype(f"M8[{unit}]")).astype(np.int64)


@dataclass(frozen=True)
class DatePart(Feature):
    """A part of the date as a number, or a flag for a range of it that may wrap around."""

    first: int | None = None
    last: int | None = None

    exogenous = True
    word: ClassVar[str]
    limits: ClassVar[tuple[int, int]]

    def __post_init__(self) -> None:
        if self.first is not None or self.last is not None:
            last = self.first if self.last is None else self.last
            object.__setattr__(self, "first", checks.whole("first", self.first, *self.limits))
            object.__setattr__(self, "last", checks.whole("last", last, *self.limits))

    @abstractmethod
    def _numbers(self, dates: Any) -> Any: ...

    def _spelled(self, number: int) -> str:
        return str(number)

    @property
    def name(self) -> str:
        ends = "" if self.first is None else f"_{self.first}_{self.last}"
        return self.word + ends.replace("-", "m")

    @property
    def label(self) -> str:
        ends = [
            self._spelled(own) for own in dict.fromkeys([self.first, self.last]) if own is not None
        ]
        return f"{self.word}({'..'.join(ends)})" if ends else self.word

    def compute(self, rows: Rows) -> Floats:
        if (key := ("date part", self.word)) not in rows.cache:
            rows.cache[key] = self._numbers(rows.dates).astype(float)
        if self.first is None or self.last is None:
            return rows.cache[key]
        return self._flags(rows, rows.cache[key], self.first, self.last)

    def _flags(self, rows: Rows, numbers: Floats, first: int, last: int) -> Floats:
        after, before = numbers >= first, numbers <= last
        return (after & before if first <= last else after | before).astype(float)


@dataclass(frozen=True)
class TimeOfDay(DatePart):
    """The minutes since local midnight, or a flag for a range of them.

    :param first: The first minute of the range, from 0 to 1439.
    :param last: Its last minute; by default, `first`. A range may pass midnight.

    >>> import deap_tsforecast as tsf
    >>> print(tsf.TimeOfDay(9 * 60, 17 * 60))
    time(09:00..17:00)
    """

    word, limits = "time", (0, 1439)

    def _numbers(self, dates: Any) -> Any:
        return (dates.astype("M8[m]") - dates.astype("M8[D]")).astype(np.int64)

    def _spelled(self, number: int) -> str:
        return f"{number // 60:02}:{number % 60:02}"


@dataclass(frozen=True)
class Weekday(DatePart):
    """The day of the week, from 0 for Monday, or a flag for a range of days.

    :param first: The first day of the range.
    :param last: Its last day; by default, `first`. A range may pass Sunday.
    """

    word, limits = "weekday", (0, 6)

    def _numbers(self, dates: Any) -> Any:
        return (dates.astype("M8[D]").astype(np.int64) + 3) % 7

    def _spelled(self, number: int) -> str:
        return WEEKDAYS[number]


@dataclass(frozen=True)
class DayOfMonth(DatePart):
    """The day of the month, or a flag for a range of days, where -1 is a month's last.

    :param first: The first day of the range.
    :param last: Its last day; by default, `first`. `DayOfMonth(-2, 1)` spans the turn of a month.
    """

    word, limits = "day", (-31, 31)

    def __post_init__(self) -> None:
        super().__post_init__()
        if 0 in (self.first, self.last):
            raise ValueError("a month has no day 0: its first is 1, and its last -1")

    def _numbers(self, dates: Any) -> Any:
        return _days_into(dates, "M") + 1

    def _flags(self, rows: Rows, numbers: Floats, first: int, last: int) -> Floats:
        if min(first, last) > 0:
            return super()._flags(rows, numbers, first, last)
        if (key := ("date part", "days left")) not in rows.cache:
            following = rows.dates.astype("M8[M]") + 1
            rows.cache[key] = (rows.dates.astype("M8[D]") - following).astype(float)
        after = (numbers if first > 0 else rows.cache[key]) >= first
        before = (numbers if last > 0 else rows.cache[key]) <= last
        return (after & before if first % 32 <= last % 32 else after | before).astype(float)


@dataclass(frozen=True)
class DayOfYear(DatePart):
    """The day of the year, or a flag for a range of days.

    Days are numbered as in a leap year, so 1 March is always 61 and 25 December always 360.

    :param first: The first day of the range.
    :param last: Its last day; by default, `first`. A range may pass New Year.
    """

    word, limits = "date", (1, 366)

    def _numbers(self, dates: Any) -> Any:
        months = _LEAP_YEAR + dates.astype("M8[M]").astype(np.int64) % 12
        return _days_into(months, "Y") + _days_into(dates, "M") + 1

    def _spelled(self, number: int) -> str:
        return f"{(_LEAP_YEAR.astype('M8[D]') + number - 1).item():%b %d}"


@lru_cache(maxsize=1024)
def _calendar(region: str, year: int) -> Any:
    import holidays

    country, _, part = region.partition("-")
    try:
        if not (country.isalpha() and country.isupper()):
            raise NotImplementedError("a country's code is in capitals")
        # Names are saved with models, so they must not follow the user's locale.
        return holidays.country_holidays(country, part or None, year, language="en_US")
    except NotImplementedError as error:
        raise ValueError(
            f"there are no holidays for {region!r} ({error}); give a code such as 'US' or 'AU-VIC'"
        ) from None


def working_days(region: str) -> Weekday:
    """A flag for the days between a region's weekends."""
    weekend = _calendar(region, 2025).weekend
    first = next(day for day in range(7) if day not in weekend and (day - 1) % 7 in weekend)
    return Weekday(first, (first + 6 - len(weekend)) % 7)


@lru_cache(maxsize=64)
def holiday_dates(region: str, first_year: int, last_year: int) -> dict[str, Days]:
    """The days of each public holiday in some years, by name, and of them all under ""."""
    days: dict[str, list[Any]] = {"": []}
    for year in range(max(first_year, 1), min(last_year, 9999) + 1):
        for day in sorted(found := _calendar(region, year)):
            for name in ("", *found.get_list(day)):
                days.setdefault(name, []).append(day)
    return {name: np.array(own, "M8[D]") for name, own in days.items()}


def years_of(dates: Any) -> tuple[int, int]:
    """The first and the last year of some dates."""
    ends = np.array([dates.view(np.int64).min(), dates.view(np.int64).max()]).view(dates.dtype)
    first, last = ends.astype("M8[Y]").astype(np.int64) + 1970
    return int(first), int(last)


@dataclass(frozen=True)
class Holiday(Feature):
    """A flag for a public holiday of the `holidays` package, or for days around it.

    :param region: A country's ISO code, alone or with a subdivision's: "US", "AU-VIC".
    :param holiday: The holiday's English name; by default, any holiday.
    :param first: The first day to flag, in days after the holiday. -1 is its eve.
    :param last: The last day to flag; by default, `first`.

    >>> import pandas as pd
    >>> import deap_tsforecast as tsf
    >>> y = pd.Series([1, 2, 3, 4], pd.date_range("2024-12-22", periods=4))
    >>> tsf.LagTable(y, 1, features=[tsf.Holiday("US", "Christmas Day", -1)]).X[:, 1]
    array([0., 1., 0.])
    """

    region: str
    holiday: str = ""
    first: int = 0
    last: int | None = None

    exogenous = True

    def __post_init__(self) -> None:
        if not (isinstance(self.region, str) and isinstance(self.holiday, str)):
            raise ValueError("a holiday's region and name must be text, such as 'US'")
        _calendar(self.region, 2025)
        last = self.first if self.last is None else self.last
        object.__setattr__(self, "first", checks.whole("first", self.first, -60, 60))
        object.__setattr__(self, "last", checks.whole("last", last, self.first, 60))

    @property
    def name(self) -> str:
        ends = f"{self.first}_{self.last}".replace("-", "m")
        return f"holiday_{_identifier(self.region)}_{_identifier(self.holiday)}_{ends}"

    @property
    def label(self) -> str:
        days = "..".join(f"{own:+}" for own in dict.fromkeys([self.first, self.last]))
        said = [repr(self.holiday) if self.holiday else self.region, days]
        return f"holiday({', '.join(said[: 1 + (days != '+0')])})"

    def compute(self, rows: Rows) -> Floats:
        if not len(rows):
            return np.empty(0)
        if "day" not in rows.cache:
            rows.cache["day"] = rows.dates.view(np.int64) // 86_400  # type: ignore[assignment]
        first, last = years_of(rows.cache["day"].view("M8[D]"))
        known = holiday_dates(self.region, first - 1, last + 1)
        if self.holiday not in known and self.holiday not in holiday_dates(self.region, 1950, 2050):
            raise ValueError(
                f"{self.region} has no holiday {self.holiday!r}; it has {sorted(known)[1:]}"
            )
        days = known.get(self.holiday, known[""][:0]).view(np.int64)
        flagged = days[:, None] + np.arange(self.first, (self.last or 0) + 1)
        return np.isin(rows.cache["day"], flagged, kind="table").astype(float)
