"""Runs a user's script under SCOOP on this machine."""

import contextlib
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from .._core import checks
from .processes import Processes, WorkerDiedError, import_path

_GRACE_SECONDS = 5.0


def launch(script: str | os.PathLike[str], args: Sequence[str] = (), workers: int = 1) -> int:
    """Run a script as `python -m scoop -n workers` would, but listening on loopback only.

    :param script: The path of the script. Every worker imports it, so it needs a `__main__` guard.
    :param args: The script's command-line arguments.
    :param workers: The number of workers, counting the script itself.
    :returns: The script's exit code, 1 if a worker dies, or 128 plus the number of the signal
        that ended the script.
    """
    workers = checks.whole("workers", workers)
    path = Path(script).absolute()
    if not path.is_file():
        raise FileNotFoundError(f"no such script: {script}")
    with contextlib.closing(Processes()) as processes:
        try:
            processes.start_broker()
            processes.start_workers(workers - 1)
            origin = processes.start_origin()
            settings = {
                "broker": processes.broker_address(),
                "argv": [str(path), *map(str, args)],
                "client": None,
                "size": workers,
                "path": [str(path.resolve().parent), *import_path()],
            }
            processes.configure(settings)
            code = _wait(origin, processes)
        except WorkerDiedError as error:
            print(f"{path.name} was stopped: {error}", file=sys.stderr)
            return 1
    return code if code >= 0 else 128 - code


def _wait(origin: subprocess.Popen[bytes], processes: Processes) -> int:
    deadline = float("inf")

    def pass_on(number: int, _: object) -> None:
        nonlocal deadline
        deadline = min(deadline, time.monotonic() + _GRACE_SECONDS)
        # A terminal sends Ctrl-C to the script too, and a second one would cut its clean-up short.
        if number != signal.SIGINT or not _in_foreground():
            origin.send_signal(number)

    with _handling_stop_signals(pass_on):
        while True:
            with contextlib.suppress(subprocess.TimeoutExpired):
                return origin.wait(0.2)
            processes.check()
            if time.monotonic() > deadline:
                origin.kill()


@contextlib.contextmanager
def _handling_stop_signals(handler: Callable[[int, object], None]) -> Iterator[None]:
    with contextlib.ExitStack() as restore:
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                restore.callback(signal.signal, number, signal.signal(number, handler))
        yield


def _in_foreground() -> bool:
    try:
        with Path("/dev/tty").open("rb", buffering=0) as terminal:
            return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    except OSError:
        return False
