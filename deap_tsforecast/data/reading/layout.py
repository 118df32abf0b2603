"""Find the table in a grid: leave out titles and footers, and name the columns."""

import re

import numpy as np
import pandas as pd

from deap_tsforecast.data.reading.cells import is_filled, matches, refuse, sample
from deap_tsforecast.data.reading.dates import DATE
from deap_tsforecast.data.reading.numbers import MISSING, is_number
from deap_tsforecast.data.reading.wide import period_labels

TIME_NAME = (
    "(?i)(?:.*[ _])?(?:date|datetime|timestamp)|ds|t|time|year|quarter|month|week|day|period|step"
    "|index|datum|fecha|jahr|yyyy|yyyymm|yyyymmdd"
)
_FOOTER = r"(?:(?:grand )?totals?|sum|summe|mean|average|count|sources?|notes?)\b.*|```.*"
_MARGIN = 1000  # rows searched for titles and for footers


def find_table(grid: pd.DataFrame) -> pd.DataFrame:
    """Return the data rows under their column names, blank rows between them included."""
    grid = grid.loc[:, is_filled(grid).any()]
    if grid.empty:
        raise ValueError("found no rows of numbers")
    filled = np.flatnonzero(is_filled(grid).any(axis=1))
    probe = sample(grid.iloc[filled])
    data = probe.apply(is_datum).astype(bool)
    present = ~probe.apply(matches, pattern=MISSING).astype(bool)[data.any(axis=1)]
    typed = [key for key in grid if 0 < data[key].sum() >= present[key].sum() / 2]
    # Judge rows by the columns that every row fills: notes beside the table prove nothing.
    typed = [key for key in typed if data[key].sum() >= len(present) / 2] or typed
    if not typed:
        raise ValueError("found no rows of numbers; if there are some, set the separator option")
    first = _first_row(grid.iloc[filled[:_MARGIN]], typed)
    last = _last_row(grid.iloc[filled[-_MARGIN:]], typed)
    above = grid.loc[: first - 1]
    used = is_filled(above).any(axis=1)
    block = (~used).cumsum()[used]
    header = above.loc[block.index[block == block.max()]]
    if grid.shape[1] == 1 and len(header):  # blank lines under a lone name are missing values
        first = header.index[-1] + 1
    if first > last:
        raise ValueError("found no rows of numbers below the header")
    body = grid.loc[first:last]
    for _, row in header.tail(3).iterrows():  # joined files and printed pages repeat the header
        again = body[body[typed[0]] == row[typed[0]]]
        body = body.drop(again.index[(again == row).all(axis=1)])
    return _name_columns(body, header)


def is_datum(cells: pd.Series) -> pd.Series:
    return is_number(cells) | matches(cells, DATE)


def _classify(cells: pd.DataFrame) -> tuple[pd.Series, pd.Series]:
    """Mark the rows that are sound data, and those that may be damaged data."""
    datum, missing = cells.apply(is_datum), cells.apply(matches, pattern=MISSING)
    sound = (datum | missing).all(axis=1) & is_filled(cells).any(axis=1)
    if cells.shape[1] > 1:  # dashes alone make a row of units or a rule
        sound &= datum.any(axis=1)
    numeric = datum | cells.apply(matches, pattern=r"[-+]?(?:\d[^ ]*|inf|infinity)|#\w+[!?]")
    return sound, numeric.any(axis=1) | cells.apply(matches, pattern=r".*\d.*").all(axis=1)


def _first_row(rows: pd.DataFrame, typed: list[int]) -> int:
    sound, suspect = _classify(rows[typed])
    lines = rows.index
    if rows.iloc[0].tolist() == ["", *map(str, range(rows.shape[1] - 1))] and len(rows) > 1:
        return lines[1]  # pandas heads unnamed columns 0, 1, ...
    if not sound.any():
        raise ValueError(f"found no sound row of data in the first {len(rows)} lines")
    start = int(sound.argmax())
    # Take in damaged rows just above, so that they are reported and not mistaken for a header.
    while start and suspect.iloc[start - 1]:
        is_top = start == 1 or lines[start - 2] < lines[start - 1] - 1
        if _is_heading(rows.iloc[start - 1], typed, is_top):
            break
        start -= 1
    return lines[start + _heads_periods(rows.iloc[: start + 2], start)]


def _is_heading(row: pd.Series, typed: list[int], is_top: bool) -> bool:
    """Tell names or units that hold digits, such as "2015=100", from a damaged row of data."""
    leading = row[typed[0]]
    if re.fullmatch(rf"(?i)\d.*|{DATE}", leading):
        return False
    if len(typed) > 1 and not re.search(r"\d", leading) and not is_datum(row[typed]).any():
        return True
    return is_top and bool(leading) and matches(row, r"\d+|[^-+\d].*|.*[a-z]{3}.*").all()


def _heads_periods(rows: pd.DataFrame, at: int) -> bool:
    """Tell whether a row that looks like data is the header of a wide table."""
    row = rows.iloc[at]
    periods = row.isin(list(period_labels(row)[1]))
    if not periods.any() or at + 1 == len(rows) or is_datum(row[~periods]).any():
        return False
    is_headed = at and is_filled(rows.iloc[at - 1][periods]).all()
    return not is_headed and not matches(rows.iloc[at + 1][periods], DATE).any()


def _last_row(rows: pd.DataFrame, typed: list[int]) -> int:
    sound, suspect = _classify(rows[typed])
    # A label that repeats is the name of a series.
    labels = rows.apply(lambda cells: matches(cells, _FOOTER) & ~cells.duplicated(keep=False))
    labelled = labels.any(axis=1) | (~sound & rows.apply(matches, pattern=_FOOTER).any(axis=1))
    dated = rows[typed].apply(matches, pattern=DATE).iloc[:, 0]
    if len(typed) == 1:  # nothing else tells a damaged value from a footer, or a total from a value
        suspect, sound = suspect | is_filled(rows[typed[0]]), sound & ~labelled
    kept = sound | (suspect & (dated | ~labelled))
    # Below a blank line, a row that opens with a word and holds no number is a note.
    after_data = rows.index > (sound[::-1].idxmax() if sound.any() else 0)
    detached = ((rows.index.to_series().diff() > 1) & after_data).cummax()
    wordy = matches(rows[typed[0]], r"[^-+\d].*|") & ~rows[typed].apply(is_number).any(axis=1)
    kept &= ~(detached & wordy & ~dated)
    return kept[::-1].idxmax()


def _name_columns(body: pd.DataFrame, header: pd.DataFrame) -> pd.DataFrame:
    rows = header.to_numpy().tolist()
    used = is_filled(body).any().to_numpy()
    if used.sum() > 1:  # a lone cell above several columns is a title
        rows = [row for row in rows if any(row[1:])]
    rows = [row for row in rows if not re.fullmatch(r"[-=_:+]{3,}", "".join(row))]  # a rule
    names = max(rows[::-1] if len(used) == 1 else rows, key=_header_rank, default=[""] * len(used))
    if rows:
        named = max(place for row in rows for place, name in enumerate(row) if name)
        for place in range(named + 1, len(used)):
            cells = body.iloc[:, place].rename(str(place + 1))
            refuse(
                cells,
                matches(cells, r".*\d.*"),  # a remark such as "Provisional" does no harm
                "lies beyond the header; fix it or set the separator option",
            )
        below = header.iloc[-1].tolist()
        if not any(below[1:]) and re.fullmatch(TIME_NAME, below[0]):
            names = [below[0], *names[1:]]  # pandas writes the index's name on a row of its own
    labels: list[str] = []
    for place, name in enumerate(names):
        if name and names.count(name) > 1:
            name = " ".join(row[place] for row in rows if row[place])
        name = " ".join(name.split()) or str(place + 1)
        labels.append(f"{name} ({place + 1})" if name in labels else name)
    return body.set_axis(labels, axis=1)


def _header_rank(row: list[str]) -> tuple[int, bool]:
    return sum(map(bool, row)), any(re.fullmatch(TIME_NAME, name) for name in row)
