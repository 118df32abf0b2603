"""Starts SCOOP's processes, watches them and makes sure that they end."""

import contextlib
import json
import os
import signal
import subprocess
import sys
from pathlib import Path
from typing import Any

# Children run these files by path, which spares them importing the whole package.
_SUPERVISOR = str(Path(__file__).with_name("_supervisor.py"))
_SCOOP = str(Path(__file__).with_name("_scoop.py"))
_THREAD_VARIABLES = (
    "BLIS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "NUMBA_NUM_THREADS",
    "NUMEXPR_NUM_THREADS",
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
)


class WorkerDiedError(RuntimeError):
    """One of SCOOP's processes ended while it was needed."""


def can_start_processes() -> bool:
    """Whether this system has the process groups that `Processes` needs. Windows has not."""
    return os.name == "posix"


def import_path() -> list[str]:
    """The entries of `sys.path` that imports use."""
    return [entry for entry in sys.path if isinstance(entry, str)]


class Processes:
    """A process group that never outlives the process that made it."""

    def __init__(self) -> None:
        if not can_start_processes():
            raise OSError(
                "this system cannot start workers. Use one worker or, for N of them, put the work "
                'in a script under `if __name__ == "__main__":` and run '
                "`python -m scoop -n M script.py`, where M is N + 1"
            )
        self._supervisor = subprocess.Popen(
            [sys.executable, "-I", "-S", _SUPERVISOR, str(os.getpid())],
            stdin=subprocess.PIPE,
            bufsize=0,
            process_group=0,
        )
        self._watched = [("supervisor", self._supervisor)]
        self._origins: list[subprocess.Popen[bytes]] = []
        self._unconfigured: list[int] = []

    def start_broker(self) -> None:
        """Start a broker; `broker_address` waits for it."""
        self._broker = self._start(["broker"], self._supervisor.pid, stdout=subprocess.PIPE)
        self._watched.append(("broker", self._broker))

    def broker_address(self) -> dict[str, Any]:
        """The broker's host, ports and keys."""
        assert self._broker.stdout
        # Python's own start-up hooks may print first.
        for line in self._broker.stdout:
            if line.startswith(b'{"host"'):
                return json.loads(line)
        raise WorkerDiedError("SCOOP's broker failed to start; see its error output")

    def start_workers(self, count: int) -> None:
        """Start workers, which load SCOOP and then wait for `configure`."""
        for _ in range(count):
            self._watched.append(
                ("worker", self._start_configurable("worker", self._supervisor.pid))
            )

    def start_origin(self) -> subprocess.Popen[bytes]:
        """Start the worker that runs a script. It keeps the terminal, so is outside the group."""
        origin = self._start_configurable("origin", None)
        self._origins.append(origin)
        assert self._supervisor.stdin
        self._supervisor.stdin.write(b"%d\n" % origin.pid)
        return origin

    def configure(self, settings: dict[str, Any]) -> None:
        """Send settings to waiting workers by pipe, where other users can't read the keys."""
        while self._unconfigured:
            descriptor = self._unconfigured.pop()
            # A worker that is already dead is reported by `check`.
            with contextlib.suppress(BrokenPipeError), os.fdopen(descriptor, "w") as pipe:
                json.dump(settings, pipe)

    def check(self) -> None:
        """Raise `WorkerDiedError` if a process has ended."""
        for role, process in self._watched:
            if (code := process.poll()) is not None:
                how = f"was killed by signal {-code}" if code < 0 else f"exited with code {code}"
                raise WorkerDiedError(f"a SCOOP {role} (process {process.pid}) {how}")

    def close(self) -> None:
        """Kill every process, and whatever the workers started."""
        if not self._watched:
            return
        for origin in self._origins:
            origin.kill()
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self._supervisor.pid, signal.SIGKILL)
        for process in [*self._origins, *(process for _, process in self._watched)]:
            process.wait()
            for pipe in filter(None, (process.stdin, process.stdout)):
                pipe.close()
        self._watched.clear()
        while self._unconfigured:
            os.close(self._unconfigured.pop())

    def _start_configurable(self, role: str, group: int | None) -> subprocess.Popen[bytes]:
        read_end, write_end = os.pipe()
        self._unconfigured.append(write_end)
        try:
            return self._start([role, str(read_end)], group, pass_fds=(read_end,))
        finally:
            os.close(read_end)

    def _start(
        self,
        arguments: list[str],
        group: int | None,
        stdout: int | None = None,
        pass_fds: tuple[int, ...] = (),
    ) -> subprocess.Popen[bytes]:
        # Unbuffered, or killing a worker would lose what it printed.
        return subprocess.Popen(
            [sys.executable, "-P", "-u", _SCOOP, *arguments],
            env=os.environ | dict.fromkeys(_THREAD_VARIABLES, "1"),
            stdin=None if group is None else subprocess.DEVNULL,
            stdout=stdout,
            pass_fds=pass_fds,
            process_group=group,
        )
