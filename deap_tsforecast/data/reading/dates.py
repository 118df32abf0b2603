"""Turn a time column into time stamps or whole step numbers."""

import re

import numpy as np
import pandas as pd

from deap_tsforecast.data.reading.cells import matches, refuse, sample

_MONTH = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
MONTH = (
    "jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    "|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?|m0[1-9]|m1[0-2]"
)
QUARTER = "(?:q|qtr ?|quarter )0?[1-4]"
PACKED = r"(?:19|20)\d\d(?:0[1-9]|1[0-2])(?:[0-3]\d)?"  # 202401 or 20240131
_WEEKDAY = "(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? "
CLOCK = r"\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[ap]m)?"
# Loose on purpose: a damaged date must still mark its row as data.
DATE = (
    rf"(?:{_WEEKDAY})?(?:\d{{1,4}}[-/.]\d\d?[-/.]\d.*|\d{{4}}[-/ ]?[-/qmw]\d\d?|\d\d?[-/]\d{{4}}"
    rf"|q[1-4][-/ ]?\d{{4}}|(?:\d{{1,4}}[a-z]{{0,2}}[-/. ]*)?(?:{_MONTH})[a-z]*[-/., ]*\d.*"
    rf"|\d{{4}}[-/ ](?:{_MONTH})[a-z]*|\d{{8}}[t ]\d.*)"
)
_LOCAL = r".*\d:\d\d(?:\.\d+)?(?: ?[ap]m)?"
_OFFSET = r"z|utc|gmt|(?:utc|gmt)?[-+]\d\d(?::?\d\d)?"
_ZONED = f"(?i)^({_LOCAL}) ?({_OFFSET})$"
_ISO = r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?)?"
_DAY_FIRST, _MONTH_FIRST = ["%d %m %Y", "%d %m %y"], ["%m %d %Y", "%m %d %y"]
_PLAIN = ["%Y %m %d", "%Y %m", "%m %Y", "%d %b %Y", "%b %d %Y", "%Y %b %d", "%b %Y", "%Y %b"]
_PLAIN += ["%d %b %y", "%b %d %y", "%b %y", "%G w %V %u", "%Y d %j", "%Y%m%d"]
_CLOCKS = ["", " %H:%M", " %H:%M:%S", " %H:%M:%S %f", " %I:%M %p", " %I:%M:%S %p"]
_TIDY = [
    (f"^{_WEEKDAY}", ""),
    (r"(\d)(?:st|nd|rd|th)\b", r"\1"),
    (r"(\d)(?:t|[- ]?m)(\d)", r"\1 \2"),
    ("(?:q|qtr ?|quarter )0?([1-4])", r"q\1"),
    *[(f"q{quarter + 1}", _MONTH.split("|")[3 * quarter]) for quarter in range(4)],
    (f"({_MONTH})[a-z]*", r"\1"),
    (r"(w\d\d?)$", r"\1 1"),
    ("([a-z]+)", r" \1 "),
    ("[-/., ]+", " "),
]


def parse_dates(cells: pd.Series, dayfirst: bool | None) -> pd.Series:
    zoned = matches(cells, f"{_LOCAL} ?(?:{_OFFSET})")
    if not zoned.any():
        return _parse_local(cells, cells, dayfirst)
    local = _parse_local(cells, cells.str.replace(_ZONED, r"\1", regex=True), dayfirst)
    refuse(cells, ~zoned, "has no UTC offset, unlike other lines")
    # Daily and slower data stay regular across daylight saving only on the local clock.
    if (local - local.dt.normalize()).nunique() == 1 < local.nunique():
        return local
    codes, offsets = cells.str.replace(_ZONED, r"\2", regex=True).factorize()
    minutes = np.array([_minutes_east(offset) for offset in offsets])[codes]
    return (local - minutes.astype("timedelta64[m]")).dt.tz_localize("UTC")


def _minutes_east(offset: str) -> int:
    parts = re.search(r"([-+])(\d\d):?(\d*)", offset)
    return int(parts[1] + parts[2]) * 60 + int(parts[1] + (parts[3] or "0")) if parts else 0


def _parse_local(cells: pd.Series, text: pd.Series, dayfirst: bool | None) -> pd.Series:
    problem = "is not a date like the others; correct it, or check the time and dayfirst options"
    if matches(text, _ISO).all():
        stamps = pd.to_datetime(text, format="ISO8601", errors="coerce")
        refuse(cells, stamps.isna(), problem)
        return stamps
    text = text.str.lower()
    for pattern, replacement in _TIDY:
        text = text.str.replace(pattern, replacement, regex=True)
    text = text.str.strip()
    orders = {True: _DAY_FIRST, False: _MONTH_FIRST, None: [*_DAY_FIRST, *_MONTH_FIRST, "%y %m %d"]}
    probe = sample(text)
    hits = {
        layout: _read_as(probe, layout).count()
        for layout in _PLAIN + orders[dayfirst]
        # Without marks between its parts, %Y%m%d would also take shorter numbers.
        if layout != "%Y%m%d" or matches(probe, r"\d{8}(?: .*)?").any()
    }
    # Keep near misses, so that one mistyped date cannot swap day and month for the whole file.
    enough = max(1, max(hits.values()) - 1)
    readings = [_read_as(text, layout) for layout, count in hits.items() if count >= enough]
    refuse(cells, pd.Series(not readings, index=cells.index), problem)
    best = max(readings, key=pd.Series.count)
    refuse(cells, best.isna(), problem)
    rivals = [stamps for stamps in readings if stamps.isna().sum() <= 1 < stamps.count()]
    if dayfirst is None and not all(stamps.equals(best) for stamps in rivals):
        regular = [stamps for stamps in rivals if stamps.notna().all() and _is_regular(stamps)]
        if not regular or not all(stamps.equals(regular[0]) for stamps in regular):
            doubtful = pd.concat([stamps != best for stamps in rivals], axis=1).any(axis=1)
            refuse(cells, doubtful, "fits several date orders; set dayfirst (or monthfirst)")
        best = regular[0]
    if best.dt.year.max() - best.dt.year.min() > 90 and not matches(text, r".*\d{4}.*").any():
        refuse(cells, best == best.max(), "has an unclear century; write years with four digits")
    return best


def _read_as(text: pd.Series, layout: str) -> pd.Series:
    stamps = pd.Series(pd.NaT, index=text.index, dtype="datetime64[us]")
    colons = text.str.count(":").to_numpy(int)
    for clock in _CLOCKS:
        left = text[stamps.isna() & (colons == clock.count(":"))]
        if len(left):
            parsed = pd.to_datetime(left, format=layout + clock, errors="coerce")
            stamps = stamps.fillna(parsed.dt.as_unit("us"))
    if "%y" in layout:  # strptime puts Jan-49 in 2049
        future = stamps.dt.year > pd.Timestamp.now().year + 5
        stamps = stamps.mask(future, stamps - pd.DateOffset(years=100))
    return stamps


def _is_regular(stamps: pd.Series) -> bool:
    """Tell whether the stamps step evenly in time, in months or in weekdays."""
    times = np.unique(stamps.to_numpy())
    days = times.astype("datetime64[D]")
    steps = [np.diff(times)]
    if stamps.dt.day.nunique() == 1 or stamps.dt.is_month_end.all():
        steps.append(np.diff(times.astype("datetime64[M]")))
    if np.is_busday(days).all():
        steps.append(np.busday_count(days[:-1], days[1:]))
    return any(len(np.unique(step)) == 1 for step in steps)


def number_times(numbers: pd.Series) -> pd.Series:
    """Read numbers as packed dates, Unix times, spreadsheet days, years or steps."""
    low, high = numbers.min(), numbers.max()
    whole = (numbers % 1 == 0).all()
    for layout, scale in [("%Y%m", 1e2), ("%Y%m%d", 1e4), ("%Y%m%d%H%M", 1e8)]:
        if whole and 1700 <= numbers.median() / scale < 2200 and low >= scale:
            digits = numbers.astype("int64").astype(str)
            stamps = pd.to_datetime(digits, format=layout, errors="coerce")
            if stamps.notna().mean() > 0.5:
                short = numbers < 1000 * scale
                refuse(digits, stamps.isna() | short, "is not a date like the others")
                return stamps
    for unit, scale in [("s", 1.0), ("ms", 1e3)]:
        if 3e8 <= low / scale <= high / scale < 5e9:
            return pd.to_datetime(numbers, unit=unit, utc=True).dt.round("us")
    named = "dat[eaou]|fecha|month" if whole else "dat[eaou]|fecha|^time$"
    if re.search(named, str(numbers.name).lower()) and 10_000 <= low <= high < 80_000:
        return pd.to_datetime(numbers, unit="D", origin="1899-12-30").dt.round("s")
    if whole:
        refuse(numbers, numbers.abs() > 2**53, "is too large for a step number")
        return numbers.astype("int64")
    step = np.median(np.diff(np.unique(numbers))) if high > low else 1.0
    if 1000 <= low <= high < 2500:
        if abs(step - 1) < 0.01:
            return (numbers // 1).astype("int64")
        if abs(step - 0.01) < 1e-6 and (numbers % 1).between(0.005, 0.125).all():
            return number_times((numbers * 100).round())  # 2020.01 to 2020.12 are months
        if any(abs(step - 1 / parts) < 0.01 for parts in (2, 4, 12)):
            # The margin allows for rounding: 1949.08 is February.
            months = np.floor((numbers - 1970) * 12 + 0.06).to_numpy("int64")
            return pd.Series(months.astype("datetime64[M]").astype("datetime64[s]"), numbers.index)
    steps = (numbers - low) / step
    uneven = (steps - steps.round()).abs() > 0.05
    refuse(numbers, uneven, "is off the regular steps; correct it or set the time option")
    return steps.round().astype("int64")
