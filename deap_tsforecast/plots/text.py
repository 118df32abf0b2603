"""Keeping users' text as text."""

import re
from typing import Any

# Keywords that keep matplotlib from reading `$...$` as mathematics or TeX.
PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}

# Controls, line separators, the marks that reverse writing, and what XML cannot hold.
_UNPRINTABLE = re.compile(
    r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)


def printable(value: Any, most: int | None = None) -> str:
    """One line, with control characters spelled out, cut in the middle to `most` characters."""
    text = _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], str(value))
    if most is None or len(text) <= most:
        return text
    return f"{text[: most - 1 - most // 3]}…{text[-(most // 3) :]}"
