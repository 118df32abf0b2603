"""The notice that explains a slow first run."""

from contextlib import AbstractContextManager
from typing import Any

from numba.core import event

from . import console


class _Notice(event.Listener):
    given = False

    def on_start(self, _: Any) -> None:
        if not self.given:
            self.given = True
            console.report("note", "compiling to machine code; later runs will skip this")

    def on_end(self, _: Any) -> None:
        pass


def announced() -> AbstractContextManager[Any]:
    """Print one line when numba first compiles. Loading from its cache is not compiling."""
    return event.install_listener("numba:compile", _Notice())
