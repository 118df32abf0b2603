"""Decide which columns hold the time and the target."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd

from deap_tsforecast.data.reading.cells import TEXT, UNCALCULATED, listed, matches, sample
from deap_tsforecast.data.reading.dates import CLOCK, DATE, MONTH, PACKED, QUARTER
from deap_tsforecast.data.reading.layout import TIME_NAME
from deap_tsforecast.data.reading.numbers import MISSING, is_number


class _Part(NamedTuple):
    """A column that refines a time, as a month does a year."""

    follows: tuple[str, ...]
    names: str
    most: int  # its highest number
    cycle: int = 0  # under an unknown name it must count this far; 0 if it needs its name
    words: str = ""  # cells that reveal it under any name


_YEAR = "year|yyyy|yr|yy|jahr|a[nñ]o|anno|ann[ée]e"
_PARTS = {
    "month": _Part(("year",), "month|mm|mo|mon|mn|monat|m[eê]s|mese|mois", 12, 12, MONTH),
    "quarter": _Part(("year",), "quarter|qtr|q|quartal|trimestre", 4, 4, QUARTER),
    "week": _Part(("year",), "week|wk|woche|semana|semaine", 53),
    "day of year": _Part(("year",), "doy|yday|day.?of.?year|day", 366),
    "day": _Part(("month",), "day|dd|dy|da|tag|d[ií]a|giorno|jour", 31, 28),
    "hour": _Part(
        ("date", "day", "day of year"),
        "time(?: .*)?|hour.*|hh|hr|he|.*zeit|stunde|hora|heure",
        24,
        23,
        CLOCK,
    ),
    "minute": _Part(("hour",), r"minute|min|mi|mn|mm(?: .*)?", 59),
    "second": _Part(("minute",), "second|sec|ss", 59),
}
_DOTTED_CLOCK = r"[0-2]\d\.[0-5]\d\.00"


def _probe(cells: pd.Series) -> pd.Series:
    texts = sample(cells).dropna().astype(TEXT)
    return texts[~matches(texts, MISSING)]


def _mostly(cells: pd.Series, pattern: str) -> bool:
    texts = _probe(cells)
    return matches(texts[texts != UNCALCULATED], pattern).mean() > 0.5


def find_column(table: pd.DataFrame, name: str, option: str) -> str:
    """Match a name exactly, or else without regard to case and outer spaces, or by position."""
    if name in table:
        return name
    loose = str(name).lstrip("# ").strip().casefold()
    found = [label for label in table if label.lstrip("# ").casefold() == loose]
    found = found or [label for at, label in enumerate(table, 1) if str(at) == loose]
    if len(found) != 1:
        raise ValueError(f"no column {name!r}; set the {option} option to one of {listed(table)}")
    return found[0]


def _counts_rows(cells: pd.Series) -> bool:
    """Tell whether a column runs 0, 1, 2, ..., or 1, 2, 3, ..., or evenly through years."""
    numbers = pd.to_numeric(cells.head(1000), errors="coerce").dropna().to_numpy(float)
    if len(numbers) < 3:
        return False
    steps = np.diff(numbers)
    if numbers.min() in (0, 1):
        return bool((steps == 1).all() or (steps == -1).all())
    years = 1000 <= numbers.min() <= numbers.max() < 2200
    return bool(years and np.ptp(steps) < 0.02 and 0 < abs(steps[0]) <= 1)


def choose_time(
    table: pd.DataFrame, time: str | None, taken: list[str], series: str | None
) -> dict[str, str]:
    """Return the columns that spell the time, coarsest first, each under the part it gives."""
    if time == "" or (time is None and table.shape[1] == 1):
        return {}
    free = [name for name in table if name not in taken]
    if time is not None:
        return _with_parts(table, find_column(table, time, "time"), free, series)
    dates = [name for name in free if _mostly(table[name], DATE)]
    dates = [name for name in dates if not _mostly(table[name], _DOTTED_CLOCK)] or dates
    found = [name for name in free if name.lower() == "ds"] or dates
    if not found:
        for name in free:
            if _is_year(table[name]) and len(parts := _with_parts(table, name, free, series)) > 1:
                return parts
    found = found or [name for name in free if re.fullmatch(TIME_NAME, name)]
    found = found or [
        name for name in free[:1] if _counts_rows(table[name]) or _is_packed(table[name])
    ]
    if len(found) > 1:
        raise ValueError(f"several time columns; set the time option to one of {listed(found)}")
    return _with_parts(table, found[0], free, series) if found else {}


def _is_year(cells: pd.Series) -> bool:
    if re.fullmatch(_YEAR, cells.name, re.I):
        return True
    years = pd.to_numeric(_probe(cells), errors="coerce").dropna().astype(float)
    is_stepping = cells.name.isdigit() or (years.diff().abs() <= 1).mean() > 0.6
    return bool(is_stepping and years.isin(range(1600, 2200)).mean() > 0.9)


def _is_packed(cells: pd.Series) -> bool:
    texts = _probe(cells)
    return texts.nunique() > 2 and matches(texts, PACKED).all()


def _with_parts(
    table: pd.DataFrame, first: str, free: list[str], series: str | None
) -> dict[str, str]:
    """Follow a year or a date with each finer part that the table has."""
    cells = table[first]
    has_clock = (
        _mostly(cells, r".*:.*") and not matches(_probe(cells), r".*[ t]00:00(?::00)?").all()
    )
    is_day = not has_clock and (_mostly(cells, DATE) or _mostly(cells, r"\d{8}"))
    found = {"year" if _is_year(cells) else "date" if is_day else "time": first}
    for kind, part in _PARTS.items():
        if list(found)[-1] in part.follows:
            coarser = table[list(dict.fromkeys([*found.values(), series or first]))]
            for name in free:
                if name not in coarser and _is_part(table, name, kind, coarser):
                    found[kind] = name
                    break
    return found


def _is_part(table: pd.DataFrame, name: str, kind: str, coarser: pd.DataFrame) -> bool:
    part, cells = _PARTS[kind], table[name]
    is_named = bool(re.fullmatch(part.names, name, re.I))
    if part.words and _mostly(cells, part.words):
        return is_named or name.isdigit() or coarser.duplicated().any()
    if kind == "hour" and _mostly(cells, _DOTTED_CLOCK):
        return True
    if is_named and name.lower() in ("month", "day") and kind != "day of year":
        return True
    numbers = pd.to_numeric(_probe(cells), errors="coerce").astype(float)
    if not numbers.isin(range(part.most + 1)).mean() > 0.9:
        return False
    # Whole numbers could be values, such as "mm" of rain, unless the time so far repeats.
    if not is_named:
        beside = table.columns[table.columns.get_loc(name) - 1]
        # A header that names its years or dates would name their parts too.
        is_clear = re.fullmatch(f"{TIME_NAME}|{_YEAR}", coarser.columns[0])
        if is_clear or not part.cycle or beside not in coarser or _mostly(table[beside], DATE):
            return False
        if numbers.max() < part.cycle and table[beside].nunique() > 1:
            return False
    return coarser.duplicated().any()


def choose_target(table: pd.DataFrame, taken: list[str]) -> str:
    free = [name for name in table if name not in taken]
    # One number is enough, so that a damaged target never yields to a sound neighbour.
    found = [name for name in free if is_number(_probe(table[name])).any()] or free
    if len(found) > 1 and found[0] == "1" and _counts_rows(table["1"]):
        found = found[1:]  # row numbers, as pandas and R write them
    if not found:
        raise ValueError(f"no column of values beside {listed(taken)}; check the column option")
    if len(found) > 1:
        raise ValueError(f"several columns; set the column option to one of {listed(found)}")
    return found[0]
