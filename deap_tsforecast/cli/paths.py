"""Where results go: checked before any work is done, and written whole or not at all."""

import os
from collections.abc import Iterable
from pathlib import Path

from .._core.replacing import replace_file

_PICTURES = (".png", ".svg", ".pdf")


def _same(first: Path, second: Path) -> bool:
    if first.exists() and second.exists():
        return first.samefile(second)
    return os.path.realpath(first) == os.path.realpath(second)


def _is_stream(path: Path) -> bool:
    """Whether a path is a device, a pipe, or a file that the shell has opened for us."""
    standard = any(_same(path, Path("/dev", name)) for name in ("stdout", "stderr"))
    inherited = _same(path.parent, Path("/dev/fd"))
    return path.exists() and (standard or inherited or not path.is_file())


def _obstacle(option: str, path: Path) -> str | None:
    real = Path(os.path.realpath(path))
    if option == "plot" and path.suffix.lower() not in _PICTURES:
        return f"its name must end in one of {', '.join(_PICTURES)}"
    if path.exists():
        if path.is_dir() or (option == "save" and not path.is_file()):
            return "it is not a regular file"
        if not os.access(path, os.W_OK):
            return "it is read-only"
        if option != "save" and _is_stream(path):  # replacing a file needs its folder too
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


def write_output(path: Path, data: bytes) -> None:
    """Replace a file in one step, or add to a stream."""
    try:
        if _is_stream(path):
            with path.open("ab") as stream:
                stream.write(data)
        else:
            replace_file(path, data)
    except OSError as error:
        error.filename = path if error.errno else None  # not the temporary file's name
        raise
