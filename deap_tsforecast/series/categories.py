"""Text and categorical drivers, as one flag for each category: `weather=rain`."""

from collections.abc import Collection, Iterable, Mapping, Sequence

import numpy as np
import pandas as pd

from .._core.arrays import Floats
from .rows import History

MAX_CATEGORIES = 100


def flags_of(column: str, drivers: Iterable[str]) -> list[str]:
    """The drivers that stand for the categories of a column."""
    return [name for name in drivers if name.startswith(f"{column}=")]


def is_flag(values: Floats) -> bool:
    """Whether every known value is 0 or 1."""
    return bool(((values == 0) | (values == 1) | np.isnan(values)).all())


def columns_of(drivers: Mapping[str, Floats]) -> dict[str, list[str]]:
    """The user's columns, each with the drivers that stand for it."""
    columns: dict[str, list[str]] = {}
    for name, values in drivers.items():
        column = name.partition("=")[0]
        # A lone flag that is ever off is the user's own, such as "open=1".
        text = is_flag(values) and (len(flags_of(column, drivers)) > 1 or not (values == 0).any())
        columns.setdefault(column if text else name, []).append(name)
    return columns


def drivers_named(known_ahead: Iterable[str], drivers: Collection[str]) -> tuple[str, ...]:
    """The drivers behind the columns that are known ahead."""
    found: list[str] = []
    for column in known_ahead:
        if not (own := [column] if column in drivers else flags_of(column, drivers)):
            raise ValueError(f"known_ahead names {column!r}, which is not a column of exog")
        found += own
    return tuple(found)


def _is_categorical(column: pd.Series) -> bool:
    if isinstance(column.dtype, pd.CategoricalDtype):
        return True
    if pd.api.types.infer_dtype(column, skipna=True) != "string" or column.isna().all():
        return False
    # Numbers with a stray word among them are a mistake to report, not categories.
    return bool(pd.to_numeric(column.dropna(), errors="coerce").notna().mean() < 0.5)


def with_flags(frame: pd.DataFrame, names: Sequence[str] = ()) -> pd.DataFrame:
    """A table of drivers with flags in place of each categorical column.

    :param frame: The drivers.
    :param names: The drivers that are wanted, if they are settled. A category that is not among
        them then sets no flag.
    :returns: The table. A flag is NaN where its column is missing.
    """
    columns = {}
    for name, column in frame.items():
        flags = [] if name in names else [own for own in flags_of(name, names) if own not in frame]
        if not flags and (names or not _is_categorical(column)):
            columns[name] = column
            continue
        if "=" in str(name):
            raise ValueError(f"exog column {name!r} holds text, so its name cannot have a '='")
        texts = f"{name}=" + column.astype(object).map(_text).astype(object)
        flags = flags or sorted(set(texts[column.notna()]))
        if len(flags) > MAX_CATEGORIES:
            raise ValueError(
                f"exog column {name!r} must be numeric or have at most {MAX_CATEGORIES} "
                f"categories, not {len(flags):,}"
            )
        if taken := [flag for flag in flags if flag in frame]:
            raise ValueError(f"exog column {taken[0]!r} has the name of a category of {name!r}")
        columns |= {flag: (texts == flag).astype(float).where(column.notna()) for flag in flags}
    return frame if list(columns) == list(frame) else pd.DataFrame(columns)


def _text(category: object) -> str:
    # Whole numbers become floats when one is missing, and must keep their flag.
    whole = isinstance(category, float) and category.is_integer()
    return f"{category:.0f}" if whole else str(category)


def with_same_flags(drivers: Sequence[Mapping[str, Floats]]) -> list[dict[str, Floats]]:
    """Several series' drivers, each with the flags of categories that only the others have."""
    names = dict.fromkeys(name for own in drivers for name in own)
    completed = [dict(own) for own in drivers]
    for own in completed:
        for name in [name for name in names if name not in own]:
            if not (siblings := flags_of(name.partition("=")[0], own)):
                raise ValueError("exog must give every series the same drivers")
            own[name] = np.where(np.isnan(own[siblings[0]]), np.nan, 0.0)
    return completed


def static_drivers(history: History) -> list[str]:
    """The drivers that differ between the series of a panel, and never change within one."""
    found = []
    for name, column in history.drivers.items():
        lows, highs = (own.reduceat(column, history.starts) for own in (np.fmin, np.fmax))
        if not (lows < highs).any() and np.fmin.reduce(lows) < np.fmax.reduce(highs):
            found.append(name)
    return found
