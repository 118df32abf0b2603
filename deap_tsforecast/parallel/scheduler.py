"""Hands tasks to SCOOP workers, one at a time each."""

import functools
import hashlib
import os
import time
import weakref
from collections import deque
from collections.abc import Callable, Iterator
from typing import Any

from .._core.pickling import dumps
from . import _scoop, tasks
from .processes import Processes, can_start_processes, import_path

# Messages wake the scheduler at once. This only bounds how long a death goes unnoticed.
_CHECK_SECONDS = 0.1
_FUNCTIONS_KEPT = 8

_Outcomes = deque[tuple[int, Any]]


class Scheduler:
    """Starts `size` workers and a broker or, if `launched`, uses those of the running launch."""

    def __init__(self, size: int, launched: bool = False) -> None:
        self._size = size
        self._idle: deque[bytes] = deque()
        self._busy: dict[bytes, tuple[_Outcomes, int]] = {}
        self._digests: dict[bytes, list[bytes]] = {}  # By worker, least recently used first.
        self._next_search = 0.0 if launched else float("inf")
        self._search_interval = 0.05
        self._processes = None if launched and not can_start_processes() else Processes()
        clients: list[_scoop.Client] = []
        self.close = weakref.finalize(self, _release, os.getpid(), self._processes, clients)
        settings: dict[str, Any]
        try:
            if self._processes and not launched:
                self._processes.start_broker()
                self._processes.start_workers(size)
                settings = {"broker": self._processes.broker_address(), "argv": None}
            else:
                settings = _scoop.launched_settings()
            self._client = _scoop.Client(settings["broker"])
            clients.append(self._client)
            self._client.echo()
            while not self._client.receive(_CHECK_SECONDS):
                self._check_processes()
            if self._processes:
                if launched:
                    # The caller counts as a worker of its launch, but if it ran tasks the others
                    # would wait for it. One more process works in its place.
                    self._processes.start_workers(1)
                self._processes.configure(
                    settings | {"client": self._client.name, "size": size, "path": import_path()}
                )
        except BaseException:
            self.close()
            raise

    def completed(
        self, function: Callable[[Any], Any], items: list[Any]
    ) -> Iterator[tuple[int, Any]]:
        """Yield each item's position and outcome as its task ends."""
        packed = tasks.pack_function(function)
        digest = hashlib.sha256(packed).digest()
        waiting = deque(enumerate(items))
        # Each round has its own outcomes, so one that was abandoned can't leak into the next.
        outcomes: _Outcomes = deque()
        remaining = len(items)
        while remaining:
            if not self.close.alive:
                raise RuntimeError("the pool was closed before its tasks ended")
            self._check_processes()
            while waiting and self._idle:
                position, item = waiting.popleft()
                pickled = tasks.call(dumps, item)
                if isinstance(pickled, tasks.Failure):
                    outcomes.append((position, pickled))
                    continue
                worker = self._idle.popleft()
                self._busy[worker] = outcomes, position
                self._send(worker, digest, packed, pickled)
            self._seek_missing_workers()
            # Give work to every free worker before yielding, as the consumer may be slow.
            if not self._receive(0 if outcomes else _CHECK_SECONDS) and outcomes:
                remaining -= 1
                yield outcomes.popleft()

    def _check_processes(self) -> None:
        if self._processes:
            self._processes.check()

    def _send(self, worker: bytes, digest: bytes, packed: bytes, item: bytes) -> None:
        digests = self._digests[worker]
        if known := digest in digests:
            digests.remove(digest)
        digests.append(digest)
        forget = digests.pop(0) if len(digests) > _FUNCTIONS_KEPT else None
        self._client.send(worker, tasks.serve, digest, None if known else packed, forget, item)

    def _receive(self, seconds: float) -> bool:
        if not (received := self._client.receive(seconds)):
            return False
        worker, message = received
        if message:
            outcomes, position = self._busy.pop(worker)
            self._idle.append(worker)
            outcomes.append((position, tasks.unpack_outcome(message)))
        elif worker not in self._digests:
            self._digests[worker] = []
            self._idle.append(worker)
        return True

    def _seek_missing_workers(self) -> None:
        # A broker doesn't list its workers, and one worker may answer several searches.
        missing = self._size - len(self._digests)
        if missing > 0 and time.monotonic() >= self._next_search:
            for _ in range(missing):
                self._client.seek_worker()
            self._next_search = time.monotonic() + self._search_interval
            self._search_interval = min(1.5 * self._search_interval, 1.0)


@functools.cache
def launch_scheduler(size: int) -> Scheduler:
    """The running launch's scheduler.

    It stays open, as SCOOP's own broker crashes on a reply to a client that has left.
    """
    return Scheduler(size, launched=True)


def _release(owner: int, processes: Processes | None, clients: list[_scoop.Client]) -> None:
    if os.getpid() == owner:
        if processes:
            processes.close()
        for client in clients:
            client.close()
