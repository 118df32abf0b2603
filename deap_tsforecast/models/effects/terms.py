"""The terms of effects: products of calendar and driver features."""

import math
from collections.abc import Collection, Iterable, Mapping
from typing import Any, NamedTuple

from ..._core.arrays import Floats
from ...series.dates import DayOfMonth, DayOfYear, Holiday, TimeOfDay, Weekday
from ...series.features import DriverLag, Feature, Fourier
from ...series.rows import Rows

Term = tuple[Feature, ...]
_DATE_PARTS: dict[type, str] = {
    DayOfYear: "year",
    DayOfMonth: "month",
    Weekday: "week",
    TimeOfDay: "day",
}
_RESERVED = ("level", "season", "holidays", "minute", "hour", *_DATE_PARTS.values())


class Effect(NamedTuple):
    """`weight * (the product of the term's factors - centre)`."""

    term: Term
    weight: float
    centre: float = 0.0
    evolved: bool = True

    @property
    def is_wave(self) -> bool:
        """Whether it is a fixed harmonic of a season, which is printed as part of the baseline."""
        return not self.evolved and isinstance(self.term[0], Fourier)


def product(term: Term, rows: Rows) -> Floats:
    """The value of a term in each row."""
    first, *others = map(rows.column, term)
    return math.prod(others, start=first)


def spelled(term: Term) -> str:
    """A term as it is printed."""
    return "*".join(map(str, term))


def checked_term(factors: Iterable[Feature]) -> Term:
    """Factors in their usual order, if all are known without reading the series."""
    term = tuple(factors)
    if not term or not all(isinstance(own, Feature) and own.exogenous for own in term):
        raise ValueError(f"an effect needs features of the calendar or of drivers, not {term}")
    return tuple(sorted(set(term), key=lambda own: own.name))


def term_to_data(term: Term) -> list[dict[str, Any]]:
    """A term as plain data."""
    return [factor.to_dict() for factor in term]


def term_from_data(data: Iterable[Any]) -> Term:
    """Rebuild a term from `term_to_data`."""
    return checked_term(map(Feature.from_dict, data))


def driver_part(driver: str, flag: bool) -> str:
    """The name of a driver's part in a forecast. The flags of a text column share its name."""
    name = driver.partition("=")[0] if flag else driver
    return f"{name} (driver)" if name in _RESERVED or name.startswith("season ") else name


def part_of(term: Term, seasons: Mapping[str, float], flags: Collection[str]) -> str:
    """The name of the part that a term counts in: that of its most telling factor."""

    def ranked(factor: Feature) -> tuple[float, str]:
        if isinstance(factor, DriverLag):
            flag = factor.driver in flags
            return 2 * flag, driver_part(factor.driver, flag)
        if isinstance(factor, Holiday):
            return 1, "holidays"
        if isinstance(factor, Fourier):
            names = {length: name for name, length in seasons.items()}
            return 4 + 1 / factor.period, names.get(factor.period, f"season {factor.period:g}")
        if type(factor) in _DATE_PARTS:
            return 3 + list(_DATE_PARTS).index(type(factor)) / 4, _DATE_PARTS[type(factor)]
        return 0, factor.label

    return min(map(ranked, term))[1]
