"""Decide which columns hold the time and the target."""

import re

import numpy as np
import pandas as pd

from deap_tsforecast.data.reading.cells import TEXT, matches, sample
from deap_tsforecast.data.reading.dates import CLOCK, DATE
from deap_tsforecast.data.reading.layout import TIME_NAME
from deap_tsforecast.data.reading.numbers import MISSING, is_number


def _listed(names: list[str]) -> str:
    return ", ".join(map(repr, names[:20])) + (", ..." if len(names) > 20 else "")


def _probe(cells: pd.Series) -> pd.Series:
    texts = sample(cells).dropna().astype(TEXT)
    return texts[~matches(texts, MISSING)]


def _mostly(cells: pd.Series, pattern: str) -> bool:
    return matches(_probe(cells), pattern).mean() > 0.5


def find_column(table: pd.DataFrame, name: str, option: str) -> str:
    """Match a name exactly, or else without regard to case and outer spaces."""
    if name in table:
        return name
    found = [label for label in table if label.casefold() == str(name).strip().casefold()]
    if len(found) != 1:
        raise ValueError(
            f"no column {name!r}; set the {option} option to one of {_listed(list(table))}"
        )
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


def choose_time(table: pd.DataFrame, time: str | None, taken: list[str]) -> list[str]:
    """Return the columns that spell the time: none, one, date and clock, or year and month."""
    if time == "":
        return []
    free = [name for name in table if name not in taken]
    lowered = {name.lower(): name for name in free}
    if time is not None:
        found = [find_column(table, time, "time")]
    elif table.shape[1] == 1:
        return []
    elif "ds" in lowered:
        found = [lowered["ds"]]
    else:
        found = [name for name in free if _mostly(table[name], DATE)]
        if not found and {"year", "month"} <= lowered.keys():
            found = [lowered["year"]]
        found = found or [name for name in free if re.fullmatch(TIME_NAME, name)]
        found = found or [name for name in free[:1] if _counts_rows(table[name])]
    if len(found) > 1:
        raise ValueError(f"several time columns; set the time option to one of {_listed(found)}")
    if found and found[0].lower() == "year" and "month" in lowered:
        return found + [lowered[part] for part in ("month", "day") if part in lowered]
    if found and not _mostly(table[found[0]], ".*:.*") and _mostly(table[found[0]], DATE):
        found += [name for name in free if _mostly(table[name], CLOCK)][:1]
    return found


def choose_target(table: pd.DataFrame, taken: list[str]) -> str:
    free = [name for name in table if name not in taken]
    if "y" in free and "ds" in table:
        return "y"
    # One number is enough, so that a damaged target never yields to a sound neighbour.
    found = [name for name in free if is_number(_probe(table[name])).any()] or free
    if len(found) > 1 and found[0] == "1" and _counts_rows(table["1"]):
        found = found[1:]  # row numbers, as pandas and R write them
    if not found:
        raise ValueError(f"no column of values beside {_listed(taken)}; check the column option")
    if len(found) > 1:
        raise ValueError(f"several columns; set the column option to one of {_listed(found)}")
    return found[0]
