"""Versioned JSON files that are written whole or not at all, and that notice damage."""

import hashlib
import json
import os
from pathlib import Path
from typing import Any

from .json_values import TOO_DEEP, from_json, to_json
from .replacing import replace_file

MAX_BYTES = 512 * 2**20
_BEFORE_CONTENT, _AFTER_CONTENT = b',"content":', b"}\n"

FilePath = str | os.PathLike[str]


def write_document(path: FilePath, format: str, version: int, content: dict[str, Any]) -> None:
    """Replace the file at `path` in one step.

    `content` holds None, booleans, numbers, text, lists and dicts with text keys. NumPy scalars
    are read back as Python's, and tuples and arrays as lists. Anything else is refused.
    """
    try:
        if not isinstance(content, dict):
            raise ValueError(f"its content must be a dict, not {type(content).__name__}")
        body = _compact(to_json(content))
        head = _compact({"format": format, "version": version, "sha256": _checksum(body)})
        data = head[:-1] + _BEFORE_CONTENT + body + _AFTER_CONTENT
        _check_size(len(data))
    except ValueError as error:
        raise ValueError(f"cannot write {os.fspath(path)!r}: {error}") from None
    replace_file(Path(path), data)


def read_document(path: FilePath, format: str, version: int) -> dict[str, Any]:
    """The content of a file that `write_document` wrote, in `version` or an earlier one."""
    try:
        with Path(path).open("rb") as file:
            size = os.fstat(file.fileno()).st_size
            _check_size(size)
            data = file.read(size or MAX_BYTES)  # a pipe has no size
        return _content(data, format, version)
    except (ValueError, RecursionError) as error:
        cause = TOO_DEEP if isinstance(error, RecursionError) else error
        raise ValueError(f"cannot read {os.fspath(path)!r}: {cause}") from None


def _content(data: bytes, format: str, version: int) -> dict[str, Any]:
    if not data.strip():
        raise ValueError("it is empty")
    try:
        document = json.loads(data)
    except ValueError:
        if data.lstrip().startswith(b"{"):
            raise ValueError("it is truncated or damaged (not valid JSON)") from None
        raise ValueError(f"it is not a {format} file (not JSON)") from None
    found = document.get("format") if isinstance(document, dict) else None
    if found != format:
        other = f" (its format is {found[:60]!r})" if isinstance(found, str) else ""
        raise ValueError(f"it is not a {format} file{other}")
    written, content = document.get("version"), document.get("content")
    if type(written) is int and written > version:
        raise ValueError(
            f"it is from a newer release (format version {written}; this one reads {version})"
        )
    if type(written) is not int or not isinstance(content, dict):
        raise ValueError("it is damaged (no version or no content)")
    # Spelling numbers again is slow, and needed only if a tool has laid the file out afresh.
    body = data.partition(_BEFORE_CONTENT)[2].removesuffix(_AFTER_CONTENT)
    checksum = document.get("sha256")
    if checksum != _checksum(body) and checksum != _checksum(_compact(content)):
        raise ValueError("it is damaged or was edited (its checksum does not match)")
    return from_json(content)


def _check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise ValueError(f"its {size:,} bytes are over the limit of {MAX_BYTES:,}")


def _compact(value: Any) -> bytes:
    return json.dumps(value, separators=(",", ":")).encode()


def _checksum(body: bytes) -> str:
    return hashlib.sha256(body).hexdigest()
