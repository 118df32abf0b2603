"""Kills its process group when the process that started it ends, however it ends.

It is a process of its own because a worker inside compiled code can't notice anything.
"""

import contextlib
import os
import select
import signal
import sys


def main(parent: int) -> None:
    """Wait for `parent` to end. Standard input lists other process ids to kill."""
    outsiders = b""
    # A fork of the parent can hold the pipe open, so its end is not the only sign.
    while os.getppid() == parent:
        if select.select([0], [], [], 0.5)[0]:
            if not (received := os.read(0, 1024)):
                break
            outsiders += received
    for pid in outsiders.split():
        with contextlib.suppress(ProcessLookupError):
            os.kill(int(pid), signal.SIGKILL)
    os.killpg(0, signal.SIGKILL)


if __name__ == "__main__":
    main(int(sys.argv[1]))
