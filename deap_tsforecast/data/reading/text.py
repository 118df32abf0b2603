"""Split text into a grid of cells: its comments, its separator, and columns aligned by spaces."""

import io
import re
from statistics import mode

import numpy as np
import pandas as pd

from deap_tsforecast.data.reading import cells
from deap_tsforecast.data.reading.cells import TEXT, check_size, matches, sample
from deap_tsforecast.data.reading.layout import is_datum
from deap_tsforecast.data.reading.numbers import is_number

_WORD = re.compile(r'"[^"]*"|\S+')
# Below the top of a file, a hash may also begin an id or an error such as #N/A.
_COMMENT = re.compile(r" *#(?: .*|[a-z ]*)")
_TOP_COMMENT = re.compile(r"\s*(?:#(?!\d|N/A|[\w/]+[!?]).*|(?:%|//)(?: .*)?)?")
_ENDS = 2000  # lines looked at, at each end of the file


def load_text(data: bytes, encoding: str, separator: str | None) -> tuple[pd.DataFrame, str]:
    """Return the grid and the separator that split it."""
    lines = _decode(data, encoding).removesuffix("\n").split("\n")
    if declared := re.fullmatch(r'"?sep=(.)"?', lines[0]):
        separator, lines[0] = separator or declared[1], ""
    top = next((at for at, line in enumerate(lines) if not _TOP_COMMENT.fullmatch(line)), 0)
    comments = {
        at: line
        for at, line in enumerate(lines)
        if (at < top and line.strip()) or ("#" in line and _COMMENT.fullmatch(line))
    }
    for at in comments:
        lines[at] = ""
    ends = lines[:_ENDS] + lines[_ENDS:][-_ENDS:]
    separator = separator or _find_separator(ends, lines[top] + comments.get(top - 1, "")[2:])
    separator = {"tab": "\t", r"\t": "\t", "space": " "}.get(separator, separator)
    if len(separator) != 1:
        raise ValueError("the separator option must be one character, 'tab' or 'space'")
    # Comments just above the numbers are their header, if they have a name for each.
    first = _split(lines[top], separator)
    if comments and is_datum(pd.Series(first, dtype=TEXT)).any():
        for at in (top - 1, top - 2):
            if at not in comments or len(_split(comments[at].lstrip("# "), separator)) != len(
                first
            ):
                break
            lines[at] = comments.pop(at).lstrip("# ")
    grid = _parse(_tabbed(lines), "\t") if separator == " " else _parse(lines, separator)
    return grid.drop([at + 1 for at in comments], errors="ignore"), separator


def _decode(data: bytes, encoding: str) -> str:
    try:
        text = io.TextIOWrapper(io.BytesIO(data), encoding).read().removeprefix("\ufeff")
    except (UnicodeError, LookupError) as error:
        raise ValueError(
            f"cannot read the file as {encoding} text ({error}); "
            "set the encoding option, for example to cp1252, latin-1 or utf-16"
        ) from error
    if "\0" in text:
        raise ValueError("the file holds NUL bytes; if it is text, set the encoding option")
    if not text or text.isspace():
        raise ValueError("the file is empty")
    check_size(text.count("\n"), cells.MAX_CELLS, "cells")
    return text


def _split(line: str, separator: str) -> list[str]:
    """Roughly a line's cells. A quoted one stands as a number if it holds a digit."""
    line = re.sub(r'"[^"]*"', lambda cell: "0" if re.search(r"\d", cell[0]) else "x", line[:2000])
    parts = [part.strip() for part in line.split(separator)]
    return [part for part in parts if part or separator != " "]


def _data_lines(lines: list[str]) -> list[str]:
    """A sample of the lines that have digits, less any sentences among them."""
    rows = [line for line in lines if re.search(r"\d", line)]
    rows = [row for row in rows if not re.match(r"[^\t;|,\d]*(?:[a-z]+ ){3}", row[:200])] or rows
    return sample(pd.Series(rows, dtype=object)).tolist()


def _find_separator(lines: list[str], heading: str) -> str:
    rows = _data_lines(lines)
    cut = {mark: sum(len(_split(row, mark)) > 1 for row in rows) for mark in "\t;|, "}
    marks = [mark for mark in cut if 2 * cut[mark] > len(rows)]
    marks = marks or [mark for mark in "\t;|," if cut[mark]]
    if not marks:
        return ";"
    best = max(marks, key=lambda mark: _fit(rows, lines[:50], mark))
    if best not in ", ":
        return best
    # Commas and spaces are also found inside numbers, so a lone column can look like several.
    split = pd.Series([line.strip() for line in lines if best in line.strip()], dtype=TEXT)
    is_lone = best not in heading.strip() and is_number(split).all()
    if best == "," and not is_lone:
        return best
    if best == " " and is_number(pd.Series(rows, dtype=TEXT).str.strip()).mean() < 0.9:
        return best
    if best == " " and (is_lone or cut[" "] < len(rows)):
        return ";"
    raise ValueError(
        f"{split.iloc[-1][:60]!r} may be one number or several cells; set the separator option "
        f"to ';' for one or to {best.replace(' ', 'space')!r} for several"
    )


def _fit(rows: list[str], top: list[str], separator: str) -> tuple[int, int, int]:
    """The best separator leaves no other in its cells, keeps values whole and suits the header."""
    parts = [_split(row, separator) for row in rows]
    texts = pd.Series([text for part in parts for text in part], dtype=TEXT)
    whole = is_datum(texts) & ~matches(texts, r".*(?:[\t;|].*|,)|.*\d[-/.]\d+[-/.]\d+,\S.*")
    width = mode(map(len, parts))
    return (
        -round(matches(texts[~whole], r".*[\t;|,].*").sum() / len(rows)),
        texts[whole].str.count(r"\d").sum(),
        sum(len(_split(line, separator)) == width for line in top),
    )


def _tabbed(lines: list[str]) -> list[str]:
    """Put tabs between columns that spaces separate."""
    rows = _data_lines(lines[:_ENDS]) or lines[:1]
    usual = mode(len(_WORD.findall(row)) for row in rows)
    # A column may be blank in most rows, but then the header is as wide as the fullest.
    named = {len(words) for words in map(_WORD.findall, lines[:_ENDS]) if not _figures(words)}
    filled = {len(words) for words in map(_WORD.findall, rows) if _figures(words[-1:])}
    width = max({usual} | named & filled)
    full = [row for row in rows if len(_WORD.findall(row)) == width]
    is_padded = any("  " in row for row in full)
    model, result = full[-1], []
    for line in lines:
        words = _WORD.findall(line)
        if len(words) == width:
            model = line if _figures(words[-1:]) else model
        elif len(words) > width:
            phrases = re.split(r"\s{2,}", line.strip())
            if len(phrases) == width and _figures(phrases) == _figures(words):
                words = phrases  # names of several words
            elif not _figures(words[:1]) and 2 * _figures(words) < width:
                words = [" ".join(words)]  # a sentence
        elif not is_padded and line.count(" ") == width - 1:
            words = line.split(" ")
        elif words:
            words = _placed(line, model)
        result.append("\t".join(words))
    return result


def _figures(words: list[str]) -> int:
    return sum(bool(re.fullmatch(r"\W{0,2}\d(?:[\d\WeET]*[\d*#%])?", word)) for word in words)


def _placed(line: str, model: str) -> list[str]:
    """The cells of a line that leaves some blank: each word goes under the nearest of `model`."""
    middles = np.array([sum(word.span()) for word in _WORD.finditer(model)])
    row = [""] * len(middles)
    for word in _WORD.finditer(line):
        at = abs(middles - sum(word.span())).argmin()
        row[at] = f"{row[at]} {word[0]}".lstrip()
    return row


def _parse(lines: list[str], separator: str) -> pd.DataFrame:
    width = 1 + max(line.count(separator) for line in lines[:_ENDS] + lines[-_ENDS:])
    check_size(width * len(lines), cells.MAX_CELLS, "cells")
    # A full-width first row tells pandas the width even if the file opens with blank lines.
    source = io.BytesIO("\n".join([separator.join("x" * width), *lines, ""]).encode())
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
    if len(grid) < len(lines):  # quoted cells span lines
        breaks = sum(grid[column].str.count("\n").to_numpy(int) for column in grid)
        grid.index += np.cumsum(breaks) - breaks
    return grid.apply(lambda column: column.str.strip())
