"""Unpack a file, and load workbooks and Parquet."""

import bz2
import gzip
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Iterable
from itertools import zip_longest
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from deap_tsforecast.data.reading import cells
from deap_tsforecast.data.reading.cells import TEXT, UNCALCULATED, check_size, listed


def _only_member(file: Any) -> Any:
    archive = zipfile.ZipFile(file)
    names = [name for name in archive.namelist() if not re.search("/$|^__MACOSX/", name)]
    if len(names) != 1:
        raise ValueError(f"the archive holds {len(names)} files; unpack it and read one")
    return archive.open(names[0])


_UNPACKERS: dict[str, Any] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": lambda file: pa.CompressedInputStream(file, "zstd"),
    ".zip": _only_member,
}


def unpack(path: Path) -> tuple[bytes, str]:
    """Return a file's bytes, decompressed, and the suffix that tells their format."""
    suffix = path.suffix.lower()
    if suffix not in _UNPACKERS:
        check_size(path.stat().st_size, cells.MAX_BYTES, "bytes")
        return path.read_bytes(), suffix
    with path.open("rb") as file:
        try:
            with _UNPACKERS[suffix](file) as inner:
                data = inner.read(cells.MAX_BYTES + 1)
        except (
            OSError,
            EOFError,
            RuntimeError,
            zlib.error,
            lzma.LZMAError,
            zipfile.error,
        ) as error:
            raise ValueError(f"cannot unpack the file as {suffix} ({error})") from error
    check_size(len(data), cells.MAX_BYTES, "bytes")
    return data, Path(inner.name if suffix == ".zip" else path.stem).suffix.lower()


def load_sheet(data: bytes, sheet: str | None, decimal: str | None) -> pd.DataFrame:
    """Return a worksheet as a grid of text."""
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            check_size(sum(part.file_size for part in archive.infolist()), cells.MAX_BYTES, "bytes")
        book = _workbook(data, data_only=False)
        sheet = _choose_sheet(book, sheet)
        rows = [list(row) for row in book[sheet].rows]
        # openpyxl gives formulas or their stored values, never both.
        has_formulas = any(cell.data_type == "f" for row in rows for cell in row)
        stored = _workbook(data, data_only=True)[sheet].rows if has_formulas else rows
        texts = [
            [_spell(*pair, decimal) for pair in zip(*both, strict=True)]
            for both in zip(rows, stored, strict=True)
        ]
    except (zipfile.BadZipFile, zlib.error, KeyError, SyntaxError) as error:
        raise ValueError(f"the file is not a valid xlsx workbook ({error})") from error
    columns = dict(enumerate(zip_longest(*texts, fillvalue="")))
    return pd.DataFrame(columns, index=range(1, len(rows) + 1), dtype=TEXT)


def _workbook(data: bytes, data_only: bool) -> Any:
    import openpyxl

    book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=data_only)
    for page in book.worksheets:
        page.reset_dimensions()  # some writers state a wrong size, which would hide rows
    return book


def _choose_sheet(book: Any, sheet: str | None) -> str:
    filled = [page.title for page in book.worksheets if any(map(any, page.values))]
    if not filled:
        raise ValueError("the file is empty")
    if sheet is None:  # a sheet of notes is no rival to a sheet of numbers
        filled = [name for name in filled if _has_numbers(book[name].values)] or filled
    if sheet not in filled and (sheet is not None or len(filled) > 1):
        raise ValueError(f"set the sheet option to one of {listed(filled)}")
    return sheet or filled[0]


def _has_numbers(rows: Iterable[tuple[object, ...]]) -> bool:
    return any(re.fullmatch(r"\W*\d[\d\W]*|=.+", str(cell)) for row in rows for cell in row)


def _spell(written: Any, stored: Any, decimal: str | None) -> str:
    if stored.value is None:  # a formula that came to "" is stored with the type "str"
        return UNCALCULATED if written.data_type == "f" and stored.data_type != "str" else ""
    if isinstance(stored.value, float):
        # A fourth decimal keeps a stored 1.234 from looking like a thousand.
        return re.sub(r"(\.\d{3})$", r"\g<1>0", repr(stored.value)).replace(".", decimal or ".")
    return str(stored.value).strip()


def load_parquet(data: bytes) -> pd.DataFrame:
    """Return named columns, of which the numbers and time stamps keep their types."""
    import pyarrow.parquet as pq

    try:
        metadata = pq.read_metadata(pa.BufferReader(data))
        check_size(metadata.num_rows * metadata.num_columns, cells.MAX_CELLS, "cells")
        table = pd.read_parquet(pa.BufferReader(data))
    except (pa.ArrowException, OSError) as error:
        raise ValueError("the file is not valid Parquet") from error
    if table.empty:
        raise ValueError("the file is empty")
    unlabelled = table.index.names == [None] and table.index.dtype.kind == "i"
    table = table.reset_index(drop=unlabelled).rename(columns=str)
    return table.apply(_plain).set_axis(range(1, len(table) + 1))


def _plain(column: pd.Series) -> pd.Series:
    if isinstance(column.dtype, pd.ArrowDtype):
        column = pa.array(column).to_pandas()
    if isinstance(column.dtype, pd.PeriodDtype):
        return column.dt.to_timestamp()
    if pd.api.types.infer_dtype(column) == "decimal":
        return column.astype(float)
    return column if column.dtype.kind in "iufM" else column.astype(TEXT).fillna("").str.strip()
