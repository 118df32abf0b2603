"""The public readers."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from deap_tsforecast.data.reading import formats, wide
from deap_tsforecast.data.reading.cells import is_filled, refuse
from deap_tsforecast.data.reading.columns import choose_target, choose_time, find_column
from deap_tsforecast.data.reading.layout import find_table
from deap_tsforecast.data.reading.numbers import is_text, parse_numbers, parse_text
from deap_tsforecast.data.reading.text import load_text
from deap_tsforecast.data.reading.times import merge_repeats, parse_time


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
    """Read one series from a text, xlsx or Parquet file, which may be compressed.

    Titles, comments and notes around the table are left out. A file that is damaged, or that can
    be read in two ways, raises a one-line `ValueError` that says what to correct or to set.

    :param path: The file. Its suffix tells its format; an unknown suffix means text.
    :param column: The column of values, by name or by position from "1". It is needed if several
        columns hold numbers.
    :param time: The column of times, which is found by default. "" numbers the rows instead.
    :param dayfirst: Whether 01/02/2024 is in February. By default the dates must settle it.
    :param decimal: The decimal mark, "." or ",". By default the numbers must settle it.
    :param encoding: The encoding of a text file, such as "cp1252" or "utf-16".
    :param separator: One character, "tab" or "space". By default it is found from the rows.
    :param sheet: The name of a worksheet. It is needed if several hold numbers.
    :returns: Floats, oldest first, indexed by time stamps or by integers. A missing value is NaN.

    >>> import pathlib, tempfile
    >>> import deap_tsforecast as tsf
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "sales.csv")
    ...     _ = path.write_text("month;sales\\n02/2024;1.310,5\\n01/2024;1.250\\n")
    ...     tsf.read_series(path).tolist()
    [1250.0, 1310.5]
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
    """Read several series, or a series with drivers, from any file that `read_series` takes.

    :param path: The file. Its suffix tells its format; an unknown suffix means text.
    :param column: The column to forecast, by name or by position from "1". It is needed if
        several columns hold numbers and are not named by other options. "" reads only drivers.
    :param time: The column of times, which is found by default. "" numbers the rows instead.
    :param series: The column that tells the series apart; by default "unique_id", if there is one.
    :param drivers: Other columns to read, of numbers or of text, that may help to forecast.
    :param dayfirst: Whether 01/02/2024 is in February. By default the dates must settle it.
    :param decimal: The decimal mark, "." or ",". By default the numbers must settle it.
    :param encoding: The encoding of a text file, such as "cp1252" or "utf-16".
    :param separator: One character, "tab" or "space". By default it is found from the rows.
    :param sheet: The name of a worksheet. It is needed if several hold numbers.
    :returns: The columns `unique_id` (if the file has ids), `ds` (the time), `y` and the drivers,
        sorted by id and time. `attrs["column"]` and `attrs["time"]` keep the file's own names.

    >>> import pathlib, tempfile
    >>> import deap_tsforecast as tsf
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "shops.csv")
    ...     _ = path.write_text("shop,week,sold,price\\na,1,5,2.5\\nb,1,7,3.0\\n")
    ...     tsf.read_frame(path, series="shop", drivers=["price"])
      unique_id  ds    y  price
    0         a   1  5.0    2.5
    1         b   1  7.0    3.0
    """
    if decimal not in (None, ".", ","):
        raise ValueError("the decimal option must be '.' or ','")
    table, separator = _load(Path(path).expanduser(), encoding, separator, sheet, decimal)
    drivers = [drivers] if isinstance(drivers, str) else drivers
    if column is None and {"ds", "y"} <= set(table) and "y" not in (time, series, *drivers):
        column = "y"
    is_wide = column is None and not drivers and time != "" and bool(wide.period_labels(table)[1])
    if is_wide:
        table, column = wide.stack(table[is_filled(table).any(axis=1)]), "value"
    if series is not None:
        series = find_column(table, series, "series")
    elif "unique_id" in table:
        series = "unique_id"
    drivers = [find_column(table, name, "driver") for name in drivers]
    column = column and find_column(table, column, "column")
    taken = [name for name in (column, series, *drivers) if name]
    parts = choose_time(table, time, taken, series)
    times = list(parts.values())
    if is_wide:
        wide.check_times(table, parts)
    roles = taken + times
    if len(set(roles)) < len(roles):
        raise ValueError(f"column {max(roles, key=roles.count)!r} is named by two options")
    if reserved := {"unique_id", "ds", "y"}.intersection(drivers):
        raise ValueError(f"a driver cannot be called {min(reserved)!r}; rename that column")
    column = column if column or (column == "" and drivers) else choose_target(table, roles)
    sources = {"y": column} if column else {}
    sources |= {name: name for name in drivers}
    if times or series:  # otherwise position is time, and a blank row is a missing value
        table = table[is_filled(table).any(axis=1)]

    frame = pd.DataFrame(index=table.index)
    if series:
        ids = table[series]
        refuse(ids, ~is_filled(ids), "names no series; fill in every row")
        frame["unique_id"] = ids.astype(str)
    if times:
        frame["ds"] = parse_time(table, parts, dayfirst, decimal)
    else:
        frame["ds"] = frame.groupby("unique_id").cumcount() if series else range(len(frame))
    keys, values = list(frame), table.drop(columns=times)
    for name, source in sources.items():
        if name != "y" and is_text(values[source]):
            frame[name] = parse_text(values[source])
        else:
            frame[name] = parse_numbers(values, source, decimal, separator)
    if column and frame["y"].isna().all():
        raise ValueError(f"column {column!r} has no values; check the column option")
    if times:
        unused = values.drop(columns=list(sources.values()))
        frame = merge_repeats(frame, keys, table[times[0]], unused)
    frame = frame.sort_values(keys, ignore_index=True)
    frame.attrs = {"column": column, "time": times[0] if times else None}
    return frame


def _load(
    path: Path, encoding: str, separator: str | None, sheet: str | None, decimal: str | None
) -> tuple[pd.DataFrame, str]:
    """Return the table and its separator, which is empty unless the file is text."""
    data, suffix = formats.unpack(path)
    if suffix in (".xls", ".ods", ".json", ".tar", ".tgz", ".7z"):
        raise ValueError(f"cannot read {suffix} files; save the table as CSV, xlsx or Parquet")
    if suffix in (".parquet", ".pq"):
        return formats.load_parquet(data), ""
    if suffix in (".xlsx", ".xlsm"):
        return find_table(formats.load_sheet(data, sheet, decimal)), ""
    grid, separator = load_text(data, encoding, separator)
    return find_table(grid), separator
