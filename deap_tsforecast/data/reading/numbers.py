"""Turn cells into floats: missing marks, currency signs, thousands and decimal marks."""

import numpy as np
import pandas as pd

from deap_tsforecast.data.reading.cells import TEXT, UNCALCULATED, matches, refuse, sample

MISSING = (
    "|[.]{1,3}|-+|[*]+|[\u2013\u2014\u2026?:]|#?n/?a|n[./][ad][.]?|<na>|nan|nat|null|none|missing"
    r"|\\n|: [a-z]"
)
_CODES = [-99.9, -99.99, -999, -999.9, -999.99, -9999, -9999.9, -9999.99, -99999, -999999]
_FLAG = r"[*#]+| [bdepru]{1,2}| ?[(\[][a-z][)\]]"  # such as estimated, provisional or revised
_CURRENCY = "(?:[A-Z]{0,2}[$]|[€£¥₹₩₽₺]|USD|EUR|GBP|CHF|JPY)"
_GAP = "[ \u00a0\u202f\u2009'\u2019]"
_PLAIN = r"-?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:e[-+]?[0-9]+)?"


def _spelling(decimal: str) -> str:
    group = "[,_]" if decimal == "." else "[._]"
    whole = (
        rf"[0-9]+|[1-9][0-9]{{0,2}}(?:{group}[0-9]{{3}})+|[1-9][0-9]?(?:,[0-9][0-9])+,[0-9]{{3}}"
    )
    if decimal == ",":  # the last form, as in 1,23,456, goes with a decimal point only
        whole = whole.rpartition("|")[0]
    return rf"-?(?:(?:{whole})(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)(?:e[-+]?[0-9]+)?"


def _undecorate(cells: pd.Series) -> pd.Series:
    if matches(cells, f"{_PLAIN}|").all():
        return cells
    for pattern, replacement in [
        ("\u2212", "-"),
        (f"^[<>\u2264\u2265]=? ?([0-9.,]+)$|([0-9])(?:{_FLAG})$", r"\1\2"),
        (r"^\((.+)\)$|^(.*[0-9])-$", r"-\1\2"),
        (f"^([-+]?){_CURRENCY}{_GAP}*", r"\1"),
        (f"{_GAP}*(?:{_CURRENCY}|%)$", ""),
        (r"^\+", ""),
        (_GAP, "_"),
    ]:
        cells = cells.str.replace(pattern, replacement, regex=True)
    return cells


def is_number(cells: pd.Series) -> pd.Series:
    return matches(_undecorate(cells), f"{_spelling('.')}|{_spelling(',')}|{UNCALCULATED}")


def is_text(cells: pd.Series) -> bool:
    """Whether a column holds words. Numbers with a stray word among them are a mistake instead."""
    if cells.dtype.kind in "iuf":
        return False
    texts = cells.astype(TEXT).fillna("")
    texts = texts[~matches(texts, MISSING)]
    return bool(len(texts) and is_number(sample(texts)).mean() < 0.5)


def parse_text(cells: pd.Series) -> pd.Series:
    """Return one column as categories. Only an empty cell is missing: "none" may be a category."""
    texts = cells.astype(TEXT).fillna("")
    return texts.astype(object).mask(texts == "")


def _votes(cells: pd.Series) -> tuple[int, int]:
    """Count the cells that only a decimal point explains, and those that only a comma does."""
    point, comma = matches(cells, _spelling(".")), matches(cells, _spelling(","))
    return (point & ~comma).sum(), (comma & ~point).sum()


def parse_numbers(table: pd.DataFrame, name: str, decimal: str | None, separator: str) -> pd.Series:
    """Return one column as floats; the other columns may settle its decimal mark."""
    cells = table[name]
    if cells.dtype.kind in "iuf":
        values = cells.astype(float)
    else:
        cells = cells.astype(TEXT).fillna("")
        missing = matches(cells, MISSING)
        bare = _undecorate(cells.mask(missing, "0"))
        decimal = decimal or _decimal_mark(table, bare, separator)
        if (bad := ~matches(bare, _spelling(decimal))).any():
            other = "," if decimal == "." else "."
            advice = "correct it, or empty it to mark it as missing"
            if matches(bare, _spelling(other)).all():
                advice = f"set the decimal option to {other!r}"
            mark = f" with decimal mark {decimal!r}" * int(is_number(cells[bad].head(1)).all())
            refuse(cells, bad, f"is not a number{mark}; {advice}")
        bare = bare.str.replace("[,_]" if decimal == "." else "[._]", "", regex=True)
        values = _to_floats(bare.str.replace(",", ".", regex=False)).mask(missing)
        # A value known only to lie below a limit is taken as half of it.
        values = values.mask(matches(cells, "[<\u2264].*"), values / 2)
    refuse(cells, np.isinf(values), "is not a finite number")
    return _without_codes(values)


def _without_codes(values: pd.Series) -> pd.Series:
    """A code such as -999 marks a missing value if the other values come nowhere near it."""
    coded = values.isin(_CODES)
    low, high = values[~coded].min(), values[~coded].max()
    return values.mask(coded & ((low >= 0) | (values < 2 * low - high) & (values < 2 * low)))


def _to_floats(cells: pd.Series) -> pd.Series:
    import pyarrow as pa

    # Unlike pandas.to_numeric, Arrow rounds every number correctly.
    floats = pa.array(cells).cast(pa.float64())
    return pd.Series(np.asarray(floats), index=cells.index, name=cells.name)


def _decimal_mark(table: pd.DataFrame, bare: pd.Series, separator: str) -> str:
    point, comma = _votes(sample(bare))
    if bool(point) == bool(comma):
        point, comma = _votes(bare)
    if point or comma:
        return "." if point >= comma else ","
    doubtful = matches(bare, r"-?[0-9]{1,3}[.,][0-9]{3}")
    if not doubtful.any():
        return "."
    texts = [cells for _, cells in sample(table).items() if cells.dtype.kind not in "iufM"]
    numeric = [own for own in texts if (is_number(own) | matches(own, MISSING)).mean() > 0.5]
    point, comma = _votes(_undecorate(pd.concat([bare.head(0), *numeric])))
    if separator == "," and not comma and not bare.str.contains(",").any():
        return "."
    if bool(point) == bool(comma):
        refuse(
            table[bare.name],
            doubtful,
            "may have a thousands mark or a decimal mark; set the decimal option to '.' or ','",
        )
    return "." if point else ","
