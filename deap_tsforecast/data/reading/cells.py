"""Columns of text cells, indexed by line number so that errors can point at one."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

MAX_BYTES = 500_000_000
MAX_CELLS = 100_000_000
# Arrow runs the string methods in compiled code, with RE2's syntax: no look-around.
TEXT = "string[pyarrow]"
UNCALCULATED = "#UNCALCULATED!"  # stands for a workbook's formula that has no stored value


def sample(cells: pd.Series | pd.DataFrame) -> pd.Series | pd.DataFrame:
    """Return up to 300 rows, spread from the first to the last."""
    return cells.iloc[np.linspace(0, len(cells) - 1, min(len(cells), 300)).astype(int)]


def matches(cells: pd.Series, pattern: str) -> pd.Series:
    return cells.str.contains(f"(?i)^(?:{pattern})$").astype(bool)


def is_filled(cells: pd.Series | pd.DataFrame) -> pd.Series | pd.DataFrame:
    # Plain booleans: pandas reduces its nullable ones slowly across rows.
    return (cells != "").fillna(False).astype(bool) & cells.notna()


def listed(names: Iterable[str]) -> str:
    names = list(names)
    return ", ".join(map(repr, names[:20])) + (", ..." if len(names) > 20 else "")


def refuse(cells: pd.Series, bad: pd.Series, problem: str) -> None:
    """Raise for the first bad cell, if there is one."""
    if not bad.any():
        return
    place = bad.idxmax()
    # The cells of a stacked table are indexed by the line and column that they came from.
    line, column = place if isinstance(place, tuple) else (place, cells.name)
    cell = str(cells[place])
    cause = f"{cell[:60]!r} {problem}"
    if UNCALCULATED in cell:
        cause = "a formula has no stored value; open the workbook in a spreadsheet and save it"
    raise ValueError(f"line {line}, column {column!r}: {cause}")


def check_size(size: int, limit: int, unit: str) -> None:
    if size > limit:
        raise ValueError(f"the file is over the limit of {limit:,} {unit}; split it")
