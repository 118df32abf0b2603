"""Tables with a column for each period: years, months, quarters, dates or times of day."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

from deap_tsforecast.data.reading.cells import MAX_CELLS, TEXT, check_size, listed
from deap_tsforecast.data.reading.dates import CLOCK, DATE, MONTH, PACKED, QUARTER, parse_dates

_KINDS = {
    "year": r"(?:[xy]|fy ?|yr)?((?:1[6-9]|2[01])\d\d)(?:\.0| \[yr\d+\])?",
    "month": f"({MONTH})[.]?",
    "quarter": f"({QUARTER})",
    "date": f"x?({DATE}|{PACKED})",
    "hour": rf"(?:h|he|hr|hour) ?(\d\d?)|({CLOCK})",
}


def period_labels(names: Iterable[str]) -> tuple[str, dict[str, str]]:
    """Return the kind of period that a header names, and the period of each such name."""
    names = list(names)
    for kind, pattern in _KINDS.items():
        found = [match for name in names if (match := re.fullmatch(pattern, name, re.I))]
        labels = {match[0]: match[match.lastindex or 0] for match in found}
        if len(labels) < (8 if kind == "hour" else 3):  # H1 to H3 may be anything
            continue
        if kind == "year":  # values may look like years too, but seldom run like them
            steps = np.diff([int(year) for year in labels.values()])
            if abs(steps).max() > 10 or len(set(np.sign(steps))) > 1:
                continue
        return kind, labels
    return "", {}


def stack(table: pd.DataFrame) -> pd.DataFrame:
    """Give each period a row. The last two columns of the result hold the period and its value."""
    kind, labels = period_labels(table)
    if kind in ("month", "quarter"):
        # A gap is a name that was not understood, and another order may be a financial year's.
        starts = parse_dates(
            pd.Series([f"2000 {own}" for own in labels.values()], dtype=TEXT), None
        )
        if set(np.diff(starts.dt.month)) != {1 if kind == "month" else 3}:
            raise ValueError(
                f"the columns {listed(labels)} are not consecutive {kind}s of a calendar year; "
                "rename and order them so, or set the column option to read one"
            )
    values = pd.concat([table[name] for name in labels], ignore_index=True)
    long = table[[own for own in table if own not in labels and own.lower() not in (kind, "value")]]
    check_size(len(values) * (long.shape[1] + 2), MAX_CELLS, "cells")
    long = long.iloc[np.tile(np.arange(len(table)), len(labels))]
    long.index = pd.MultiIndex.from_arrays([long.index, np.repeat(list(labels), len(table))])
    long[kind] = pd.array(np.repeat(list(labels.values()), len(table)), TEXT)
    long["value"] = values.array
    return long


def check_times(long: pd.DataFrame, parts: dict[str, str]) -> None:
    """Refuse a stacked table whose periods are no part of its times, as months without years."""
    kind = long.columns[-2]
    if parts.get(kind) != kind and parts.get("time") != "date":
        raise ValueError(
            f"the columns are named as {kind}s, but do not combine with the rows into times; "
            "set the column option to read one of them"
        )
