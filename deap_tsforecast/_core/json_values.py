"""Python and NumPy values as strict JSON, and back.

A document is plain: its reader knows where to expect a tuple or an array. Users' statistics and
measurements have no fixed shape, so they are first made `typed`, then put in a plain document.
"""

import math
from typing import Any

import numpy as np

MAX_DEPTH = 100
TOO_DEEP = f"it is nested more than {MAX_DEPTH} levels deep"

# JSON has no non-finite numbers, so they are written as {"$": "inf"}. A key of the content that
# begins with the mark gets a second one.
_MARK = "$"
_COLLECTIONS: dict[str, Any] = {"tuple": tuple, "set": set, "frozenset": frozenset}


def to_json(value: Any, typed: bool = False, depth: int = 0) -> Any:
    """`value` as None, booleans, numbers, text, lists, and dicts with text keys.

    Tuples and arrays become lists, and NumPy's scalars Python's. If `typed`, these, sets and dicts
    with any keys become `{kind: parts}`, and non-finite numbers are left for the document to mark.
    """
    if type(value) is float:
        return value if typed or math.isfinite(value) else {_MARK: repr(value)}
    if isinstance(value, np.generic | np.ndarray):
        kind, is_array = value.dtype.kind, isinstance(value, np.ndarray)
        if kind not in ("biufU" if typed else "biufUO") or (kind == "f" and value.itemsize > 8):
            raise ValueError(f"JSON cannot hold {value.dtype} values")
        if not typed:
            return to_json(value.tolist(), typed, depth)
        parts = [value.dtype.str, list(value.shape), value.ravel().tolist()]
        return {"array" if is_array else "scalar": parts}
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float):
        return to_json(float(value), typed, depth)
    if depth >= MAX_DEPTH:
        raise ValueError(TOO_DEEP)
    if typed:
        if isinstance(value, dict):
            return {"dict": to_json([list(value), list(value.values())], typed, depth + 1)}
        for name, collection in _COLLECTIONS.items():
            if isinstance(value, collection):
                return {name: to_json(list(value), typed, depth + 1)}
    if isinstance(value, list | tuple):
        return [to_json(item, typed, depth + 1) for item in value]
    if isinstance(value, dict):
        return {_escaped(key): to_json(item, typed, depth + 1) for key, item in value.items()}
    raise ValueError(
        f"a value of type {type(value).__name__} cannot be kept: use numbers, text, numeric "
        "arrays, and lists, tuples or dicts of them"
    )


def _escaped(key: Any) -> str:
    if not isinstance(key, str):
        raise ValueError(f"a key must be text, not {key!r}")
    return _MARK + key if key.startswith(_MARK) else key


def from_json(data: Any, typed: bool = False, depth: int = 0) -> Any:
    """The value that `to_json` was given, with its types if it was `typed`."""
    if not isinstance(data, list | dict):
        return data
    if isinstance(data, dict) and _MARK in data:
        if not depth or data[_MARK] not in ("nan", "inf", "-inf"):
            raise ValueError("it is damaged (a malformed number)")
        return float(data[_MARK])
    if depth >= MAX_DEPTH:
        raise ValueError(TOO_DEEP)
    if isinstance(data, list):
        return [own if type(own) is float else from_json(own, typed, depth + 1) for own in data]
    items = {key.removeprefix(_MARK): from_json(own, typed, depth + 1) for key, own in data.items()}
    if not typed:
        return items
    ((kind, parts),) = items.items()
    if kind in ("array", "scalar"):
        dtype, shape, values = parts
        array = np.array(values, dtype).reshape(shape)
        return array if kind == "array" else array[()]
    return dict(zip(*parts, strict=True)) if kind == "dict" else _COLLECTIONS[kind](parts)
