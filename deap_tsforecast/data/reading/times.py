"""Build each row's time from the columns that spell it, and settle times that repeat."""

import re

import pandas as pd

from deap_tsforecast.data.reading.cells import TEXT, is_filled, listed, matches, refuse, sample
from deap_tsforecast.data.reading.dates import number_times, parse_dates
from deap_tsforecast.data.reading.numbers import is_number, parse_numbers

_NO_TIME = "is not a time; every row needs one"
_LETTERS = {"quarter": "q", "week": "w", "day of year": "d"}  # as in 2024 q1
_SECONDS = {"hour": 3600, "minute": 60, "second": 1}


def parse_time(
    table: pd.DataFrame, parts: dict[str, str], dayfirst: bool | None, decimal: str | None
) -> pd.Series:
    """Return time stamps or whole steps. `parts` is the result of `choose_time`."""
    (_, name), *finer = parts.items()
    stamps = table[name]
    if calendar := [(part, own) for part, own in finer if part not in _SECONDS]:
        # Printed tables give a year only beside its first month.
        stamps = _text(stamps.where(is_filled(stamps)).ffill())
        for part, own in calendar:
            stamps += " " + _text(table[own]).str.replace(
                r"^(\d+)$", _LETTERS.get(part, "") + r"\1", regex=True
            )
        times = parse_dates(stamps.rename(name), dayfirst)
    else:
        refuse(stamps, ~is_filled(stamps), _NO_TIME)
        times = _parse_column(stamps, dayfirst, decimal)
    for part, own in finer:
        if part in _SECONDS:
            clocks = _text(table[own])
            seconds = clocks.map({text: _seconds(text, _SECONDS[part]) for text in clocks.unique()})
            refuse(clocks, seconds.isna(), "is not a time of day")
            times += (
                pd.to_timedelta(seconds.astype(float), unit="s").dt.round("us").dt.as_unit("us")
            )
    return times


def _text(cells: pd.Series) -> pd.Series:
    return cells.astype(TEXT).fillna("").str.replace(r"^(\d+)\.0$", r"\1", regex=True)


def _parse_column(stamps: pd.Series, dayfirst: bool | None, decimal: str | None) -> pd.Series:
    if stamps.dtype.kind == "M":
        return stamps.copy()
    if stamps.dtype.kind in "iuf":
        return number_times(stamps.astype(float))
    probe = sample(stamps)
    if is_number(probe).mean() <= 0.5 or matches(probe, r"0\d\.\d{4}").any():
        return parse_dates(stamps, dayfirst)
    numbers = parse_numbers(stamps.to_frame(), stamps.name, decimal, ",")
    refuse(stamps, numbers.isna(), _NO_TIME)
    return number_times(numbers)


def _seconds(text: str, unit: int) -> float | None:
    """The seconds in a count of `unit`, or since midnight on a clock. 24:00 ends the day."""
    clock = re.fullmatch(
        r"(\d\d?)(?:[:.]([0-5]\d)(?:[:.]([0-5]\d(?:\.\d+)?))?)? ?([aApP][mM])?", text
    )
    if not clock:
        return None
    count, minutes, seconds, half = clock.groups("")
    hours = int(count) % 12 + 12 * (half.lower() == "pm") if half else int(count)
    total = hours * unit + 60 * int(minutes or 0) + float(seconds or 0)
    return total if total <= 86_400 else None


def merge_repeats(
    frame: pd.DataFrame, keys: list[str], stamps: pd.Series, others: pd.DataFrame
) -> pd.DataFrame:
    """Average the hour that repeats when clocks go back, and refuse any other repeat.

    `keys` name the id, if any, and the time. `others` are the file's unused columns.
    """
    repeats = frame.duplicated(keys)
    if not repeats.any():
        return frame
    if (faulty := repeats & ~_is_clock_change(frame, keys, repeats)).any():
        advice = 'remove the repeat, or set the time option to "" to number the rows'
        ids = [
            name
            for name in others.columns[:20]
            if len(keys) == 1
            and 2 * others[name].nunique() <= len(frame)
            and not frame[keys].assign(id=others[name]).duplicated().any()
        ]
        if ids:
            advice = f"for several series, set the series option to one of {listed(ids)}"
        refuse(stamps, faulty, f"repeats an earlier time; {advice}")
    ways = {name: "mean" if own.dtype.kind == "f" else "first" for name, own in frame.items()}
    return frame.groupby(keys, as_index=False).agg({n: ways[n] for n in ways if n not in keys})


def _is_clock_change(frame: pd.DataFrame, keys: list[str], repeats: pd.Series) -> pd.Series:
    """Clocks go back by an hour, on a weekend night in the autumn of either hemisphere."""
    times = frame["ds"]
    if times.dtype.kind != "M" or times.dt.tz is not None:
        return repeats & False
    day = [*(frame[key] for key in keys[:-1]), times.dt.normalize()]
    repeated = times.where(repeats).groupby(day)
    return (
        times.dt.month.isin([2, 3, 4, 9, 10, 11])
        & (times.dt.day_of_week * 24 + times.dt.hour).between(5 * 24 + 23, 6 * 24 + 3)
        & (frame.groupby(keys).cumcount() == 1)
        & (repeated.transform("max") - repeated.transform("min") < pd.Timedelta(hours=1))
        & (times.groupby(day).transform("nunique") > repeated.transform("count"))
    )
