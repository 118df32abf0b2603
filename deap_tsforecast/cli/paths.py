"""Checking where results will go, before any work is done."""

import os
from collections.abc import Iterable
from pathlib import Path

_PICTURES = (".png", ".svg", ".pdf")


def _same(first: Path, second: Path) -> bool:
    if first.exists() and second.exists():
        return first.samefile(second)
    return os.path.realpath(first) == os.path.realpath(second)


def _obstacle(option: str, path: Path) -> str | None:
    real = Path(os.path.realpath(path))
    if option == "plot" and path.suffix.lower() not in _PICTURES:
        return f"its name must end in one of {', '.join(_PICTURES)}"
    if path.exists():
        if path.is_dir() or (option == "save" and not path.is_file()):
            return "it is not a regular file"
        if not os.access(path, os.W_OK):
            return "it is read-only"
        if option != "save":  # a model replaces its file, so it needs the folder too
            return None
    if not real.parent.is_dir():
        return "its folder does not exist"
    return None if os.access(real.parent, os.W_OK | os.X_OK) else "its folder is read-only"


def check_outputs(inputs: Iterable[Path | None], **outputs: Path | None) -> None:
    """Refuse an output that cannot be written, or that is an input or another output."""
    taken = {path: "an input" for path in inputs if path}
    for option, path in outputs.items():
        if path is not None:
            clashes = (f"it is also {role}" for other, role in taken.items() if _same(path, other))
            if cause := next(clashes, None) or _obstacle(option, path):
                raise ValueError(f"cannot write --{option} {str(path)!r}: {cause}")
            taken[path] = f"--{option}"
