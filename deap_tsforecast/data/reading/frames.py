"""The public readers."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from deap_tsforecast.data.reading import cells
from deap_tsforecast.data.reading.columns import choose_target, choose_time, find_column
from deap_tsforecast.data.reading.dates import number_times, parse_dates
from deap_tsforecast.data.reading.layout import find_table
from deap_tsforecast.data.reading.numbers import is_number, parse_numbers


def read_series(
    path: str | Path,
    column: str | None = None,
    time: str | None = None,
    *,
    dayfirst: bool | None = None,
    decimal: str | None = None,
    encoding: str = "utf-8",
    separator: str | None = None,
    sheet: str | None = None,
) -> pd.Series:
    """Read one series of floats, oldest first, indexed by time stamps or by integers.

    The options are those of `read_frame`.
    """
    frame = read_frame(
        path,
        column,
        time,
        dayfirst=dayfirst,
        decimal=decimal,
        encoding=encoding,
        separator=separator,
        sheet=sheet,
    )
    if "unique_id" in frame and frame["unique_id"].nunique() > 1:
        raise ValueError("the file holds several series; use read_frame with the series option")
    index = pd.Index(frame["ds"]).rename(frame.attrs["time"])
    return pd.Series(frame["y"].to_numpy(copy=True), index, name=frame.attrs["column"])


def read_frame(
    path: str | Path,
    column: str | None = None,
    time: str | None = None,
    *,
    series: str | None = None,
    drivers: Sequence[str] = (),
    dayfirst: bool | None = None,
    decimal: str | None = None,
    encoding: str = "utf-8",
    separator: str | None = None,
    sheet: str | None = None,
) -> pd.DataFrame:
    """Read a text, xlsx or Parquet file as `unique_id` (if any), `ds`, `y` and the drivers.

    `column`, `time`, `series` and `drivers` name the target, time, id and driver columns;
    `time=""` numbers the rows instead. The other options settle what the file leaves open.
    Rows are sorted by id and time. `attrs["column"]` and `attrs["time"]` keep the file's names.
    An ambiguous or damaged file raises a one-line `ValueError`.
    """
    if decimal not in (None, ".", ","):
        raise ValueError("the decimal option must be '.' or ','")
    table, separator = _load(Path(path).expanduser(), encoding, separator, sheet, decimal)
    if series is not None:
        series = find_column(table, series, "series")
    elif "unique_id" in table:
        series = "unique_id"
    drivers = [drivers] if isinstance(drivers, str) else drivers
    drivers = [find_column(table, name, "driver") for name in drivers]
    column = None if column is None else find_column(table, column, "column")
    taken = [name for name in (column, series, *drivers) if name is not None]
    times = choose_time(table, time, taken)
    roles = taken + times
    if len(set(roles)) < len(roles):
        raise ValueError(f"column {max(roles, key=roles.count)!r} is named by two options")
    if reserved := {"unique_id", "ds", "y"}.intersection(drivers):
        raise ValueError(f"a driver cannot be called {min(reserved)!r}; rename that column")
    column = column or choose_target(table, roles)
    if times or series:  # otherwise position is time, and a blank row is a missing value
        table = table[cells.is_filled(table).any(axis=1)]

    frame = pd.DataFrame(index=table.index)
    if series:
        ids = table[series]
        cells.refuse(ids, ~cells.is_filled(ids), "names no series; fill in every row")
        frame["unique_id"] = ids.astype(str)
    if times:
        frame["ds"] = _parse_time(table, times, dayfirst, decimal)
        cells.refuse(
            table[times[0]],
            frame.duplicated(),
            "repeats an earlier time, which looks like several series; "
            "set the series option to the column that tells them apart, or remove the repeat",
        )
    else:
        frame["ds"] = frame.groupby("unique_id").cumcount() if series else range(len(frame))
    order = list(frame)
    for name, source in [("y", column), *zip(drivers, drivers, strict=True)]:
        frame[name] = parse_numbers(table, source, decimal, separator)
    if frame["y"].isna().all():
        raise ValueError(f"column {column!r} has no values; check the column option")
    frame = frame.sort_values(order, ignore_index=True)
    frame.attrs = {"column": column, "time": times[0] if times else None}
    return frame


def _load(
    path: Path, encoding: str, separator: str | None, sheet: str | None, decimal: str | None
) -> tuple[pd.DataFrame, str]:
    """Return the table and its separator, which is empty unless the file is text."""
    suffix = path.suffix.lower()
    if suffix in (".xls", ".ods", ".json", ".zip", ".gz"):
        raise ValueError(f"cannot read {suffix} files; save the table as CSV, xlsx or Parquet")
    cells.check_size(path.stat().st_size, cells.MAX_BYTES, "bytes")
    if suffix in (".parquet", ".pq"):
        return cells.load_parquet(path), ""
    if suffix in (".xlsx", ".xlsm"):
        return find_table(cells.load_sheet(path, sheet, decimal)), ""
    grid, separator = cells.load_text(path, encoding, separator)
    return find_table(grid), separator


def _parse_time(
    table: pd.DataFrame, names: list[str], dayfirst: bool | None, decimal: str | None
) -> pd.Series:
    stamps = table[names[0]]
    cells.refuse(stamps, ~cells.is_filled(stamps), "is not a time; every row needs one")
    if len(names) > 1:
        # Spreadsheets store a date as its midnight.
        text = stamps.astype(cells.TEXT).str.replace(" 00:00:00", "", regex=False)
        for name in names[1:]:
            text = text + " " + table[name].astype(cells.TEXT).fillna("?")
        return parse_dates(text.rename(names[0]), dayfirst)
    if stamps.dtype.kind == "M":
        return stamps
    if stamps.dtype.kind in "iuf":
        return number_times(stamps.astype(float))
    probe = cells.sample(stamps)
    if is_number(probe).mean() <= 0.5 or cells.matches(probe, r"0\d\.\d{4}").any():
        return parse_dates(stamps, dayfirst)
    numbers = parse_numbers(table, names[0], decimal, ",")
    cells.refuse(stamps, numbers.isna(), "is not a time; every row needs one")
    return number_times(numbers)
