"""Load a file as a grid of cells, indexed by line number so that errors can point at one."""

import io
import re
import zipfile
from collections.abc import Iterable
from itertools import zip_longest
from pathlib import Path

import numpy as np
import pandas as pd

MAX_BYTES = 500_000_000
MAX_CELLS = 100_000_000
# Arrow runs the string methods in compiled code, with RE2's syntax: no look-around.
TEXT = "string[pyarrow]"


def sample(cells: pd.Series | pd.DataFrame) -> pd.Series | pd.DataFrame:
    """Return up to 300 rows, spread from the first to the last."""
    return cells.iloc[np.linspace(0, len(cells) - 1, min(len(cells), 300)).astype(int)]


def matches(cells: pd.Series, pattern: str) -> pd.Series:
    return cells.str.contains(f"(?i)^(?:{pattern})$").astype(bool)


def is_filled(cells: pd.Series | pd.DataFrame) -> pd.Series | pd.DataFrame:
    # Plain booleans: pandas reduces its nullable ones slowly across rows.
    return (cells != "").fillna(False).astype(bool) & cells.notna()


def refuse(cells: pd.Series, bad: pd.Series, problem: str) -> None:
    """Raise for the first bad cell, if there is one."""
    if bad.any():
        line = bad.idxmax()
        raise ValueError(f"line {line}, column {cells.name!r}: {str(cells[line])[:60]!r} {problem}")


def check_size(size: int, limit: int, unit: str) -> None:
    if size > limit:
        raise ValueError(f"the file holds {size:,} {unit}, over the limit of {limit:,}; split it")


def load_text(path: Path, encoding: str, separator: str | None) -> tuple[pd.DataFrame, str]:
    """Return the grid and the separator that split it."""
    try:
        text = path.read_text(encoding=encoding).removeprefix("\ufeff")
    except (UnicodeError, LookupError) as error:
        raise ValueError(
            f"cannot read the file as {encoding} text ({error}); "
            "set the encoding option, for example to cp1252, latin-1 or utf-16"
        ) from error
    if "\0" in text:
        raise ValueError("the file holds NUL bytes; if it is text, set the encoding option")
    if not text or text.isspace():
        raise ValueError("the file is empty")
    if declared := re.match(r'"?sep=(.)"?\n', text):
        separator, text = separator or declared[1], text[declared.end() - 1 :]
    head, tail = text[:200_000].split("\n"), text[-200_000:].split("\n")
    separator = separator or _sniff_separator(head, tail)
    separator = {"tab": "\t", r"\t": "\t", "space": " "}.get(separator, separator)
    if len(separator) != 1:
        raise ValueError("the separator option must be one character, 'tab' or 'space'")
    width = 1 + max(line.count(separator) for line in head + tail)
    line_count = text.count("\n") + (not text.endswith("\n"))
    check_size(width * line_count, MAX_CELLS, "cells")
    # A full-width first row tells pandas the width even if the file opens with blank lines.
    source = io.BytesIO((separator.join("x" * width) + "\n" + text).encode())
    try:
        grid = pd.read_csv(
            source,
            sep=separator,
            header=None,
            dtype=TEXT,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
            low_memory=False,
        ).iloc[1:]
    except pd.errors.ParserError as error:
        cause = re.sub(r"(?<=line )\d+", lambda line: str(int(line[0]) - 1), str(error))
        cause = cause.rpartition("error: ")[2].strip()
        raise ValueError(f"{cause}; fix that line or set the separator option") from error
    if len(grid) < line_count:  # quoted cells span lines
        breaks = sum(grid[column].str.count("\n").to_numpy(int) for column in grid)
        grid.index += np.cumsum(breaks) - breaks
    return grid.apply(lambda cells: cells.str.strip()), separator


def _sniff_separator(head: list[str], tail: list[str]) -> str:
    import clevercsv

    # The end of a file is mostly data, however long the notes above the table are.
    rows = [line[:2000] for line in tail[-40:] if re.search(r"\d", line)]
    present = [mark for mark in "\t;|," if 2 * sum(mark in row for row in rows) >= len(rows) > 0]
    present = present or [mark for mark in "\t;|," if any(mark in row for row in rows)]
    if len(present) > 1:
        dialect = clevercsv.Detector().detect("\n".join(rows), delimiters=present)
        if dialect and dialect.delimiter:
            return dialect.delimiter
    if present != [","]:
        return present[0] if present else ";"
    split = [line.strip() for line in head[:-1] or head if "," in line]
    if "," not in head[0] and split and all(re.fullmatch(r"-?[\d.]+,[\d.,]+", s) for s in split):
        raise ValueError(
            f"{split[0][:60]!r} may be one number or several cells; "
            "set the separator option to ';' for one or to ',' for several"
        )
    return ","


def load_sheet(path: Path, sheet: str | None, decimal: str | None) -> pd.DataFrame:
    import openpyxl

    try:
        with zipfile.ZipFile(path) as archive:
            check_size(sum(part.file_size for part in archive.infolist()), MAX_BYTES, "bytes")
        book = openpyxl.load_workbook(io.BytesIO(path.read_bytes()), read_only=True, data_only=True)
        for page in book.worksheets:
            page.reset_dimensions()  # some writers state a wrong size, which would hide rows
        filled = [page.title for page in book.worksheets if any(map(any, page.values))]
        if not filled:
            raise ValueError("the file is empty")
        if sheet is None:  # a sheet of notes is no rival to a sheet of numbers
            filled = [name for name in filled if _has_numbers(book[name].values)] or filled
        if sheet not in filled and (sheet is not None or len(filled) > 1):
            raise ValueError(f"set the sheet option to one of {', '.join(map(repr, filled))}")
        rows = [[_spell(cell, decimal) for cell in row] for row in book[sheet or filled[0]].values]
    except (zipfile.BadZipFile, KeyError, SyntaxError) as error:
        raise ValueError(f"the file is not a valid xlsx workbook ({error})") from error
    columns = dict(enumerate(zip_longest(*rows, fillvalue="")))
    return pd.DataFrame(columns, index=range(1, len(rows) + 1), dtype=TEXT)


def _has_numbers(rows: Iterable[tuple[object, ...]]) -> bool:
    return any(re.fullmatch(r"\W*\d[\d\W]*", str(cell)) for row in rows for cell in row)


def _spell(cell: object, decimal: str | None) -> str:
    if isinstance(cell, float):
        # A fourth decimal keeps a stored 1.234 from looking like a thousand.
        return re.sub(r"(\.\d{3})$", r"\g<1>0", repr(cell)).replace(".", decimal or ".")
    return "" if cell is None else str(cell).strip()


def load_parquet(path: Path) -> pd.DataFrame:
    """Return named columns, of which the numbers and time stamps keep their types."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        metadata = pq.read_metadata(path)
        check_size(metadata.num_rows * metadata.num_columns, MAX_CELLS, "cells")
        table = pd.read_parquet(path)
    except pa.ArrowException as error:
        raise ValueError("the file is not valid Parquet") from error
    if table.empty:
        raise ValueError("the file is empty")
    unlabelled = table.index.names == [None] and table.index.dtype.kind == "i"
    table = table.reset_index(drop=unlabelled).rename(columns=str)
    table.index += 1
    for name, cells in table.items():
        if isinstance(cells.dtype, pd.PeriodDtype):
            table[name] = cells.dt.to_timestamp()
        elif cells.dtype.kind not in "iufM":
            table[name] = cells.astype(TEXT).fillna("").str.strip()
    return table
