"""Users' statistics and measurements as a document's content, with their types kept."""

from collections.abc import Callable
from typing import Any

import numpy as np

_COLLECTIONS: dict[str, Callable[[Any], Any]] = {
    kind.__name__: kind for kind in (tuple, set, frozenset)
}
_SCALARS = {type(None), bool, int, float, str}


def to_plain(value: Any) -> Any:
    """Scalars and lists as they are; anything else as `{kind: parts}`."""
    if type(value) in _SCALARS:
        return value
    if isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "biufU":
        parts = [value.dtype.str, list(value.shape), value.ravel().tolist()]
        return {"array" if isinstance(value, np.ndarray) else "scalar": parts}
    if isinstance(value, list):
        return [*map(to_plain, value)]
    if isinstance(value, dict):
        return {"dict": [to_plain(list(value)), to_plain(list(value.values()))]}
    for kind in (tuple, set, frozenset):
        if isinstance(value, kind):
            return {kind.__name__: [*map(to_plain, value)]}
    raise TypeError(
        f"a {type(value).__name__} cannot be kept: use numbers, text, numeric arrays, "
        "and lists, tuples, sets or dicts of them"
    )


def from_plain(data: Any) -> Any:
    """The value that `to_plain` was given."""
    if isinstance(data, list):
        return [*map(from_plain, data)]
    if not isinstance(data, dict):
        return data
    ((kind, parts),) = data.items()
    if kind in ("array", "scalar"):
        dtype, shape, items = parts
        array = np.array(items, dtype).reshape(shape)
        return array if kind == "array" else array[()]
    if kind == "dict":
        return dict(zip(*from_plain(parts), strict=True))
    return _COLLECTIONS[kind](from_plain(parts))
