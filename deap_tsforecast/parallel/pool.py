"""A pool of workers that serves many rounds of tasks."""

import sys
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Self, TypeVar

from .._core import checks
from .processes import WorkerDiedError, can_start_processes
from .tasks import Failure, call, inside_task

if TYPE_CHECKING:
    from .scheduler import Scheduler

Item = TypeVar("Item")
Result = TypeVar("Result")


class Pool:
    """Runs tasks on `workers` SCOOP processes, or in this process if `workers` is 1.

    Under a SCOOP launch it uses that launch's workers, whatever `workers` says. Inside a task it
    is serial. `size` is the number of tasks that run at once. Use a pool from one thread.

    :param workers: The number of processes. They start on entering `with`, or with the first task.

    >>> import deap_tsforecast as tsf
    >>> with tsf.Pool(workers=1) as pool:
    ...     pool.map(lambda x: x * x, range(4))
    [0, 1, 4, 9]
    """

    def __init__(self, workers: int = 1) -> None:
        workers = checks.whole("workers", workers)
        launched_size = _launched_size()
        self.size = 1 if inside_task.get() else launched_size or workers
        self._launched = launched_size is not None
        self._scheduler: Scheduler | None = None

    def __enter__(self) -> Self:
        if self.size > 1:
            self._start()
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[type[Self], tuple[()]]:
        # A task may refer to its pool, say through a toolbox. It gets a serial one.
        return type(self), ()

    def close(self) -> None:
        """Kill the processes that this pool started. Using the pool again starts new ones."""
        if self._scheduler and not self._launched:
            self._scheduler.close()
        self._scheduler = None

    def map(self, function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        """Call a function on each item, or raise what the first failing item raised.

        :param function: A function of one item. Each worker is sent it once.
        :param items: One item for each task.
        :returns: The results, in the order of the items.
        """
        results: list[Result] = []
        early: dict[int, Result | Failure] = {}
        for position, outcome in self.completed(function, items):
            early[position] = outcome
            while len(results) in early:
                result = early.pop(len(results))
                if isinstance(result, Failure):
                    raise result.error
                results.append(result)
        return results

    def completed(
        self, function: Callable[[Item], Result], items: Iterable[Item]
    ) -> Iterator[tuple[int, Result | Failure]]:
        """Call a function on each item, and yield the outcomes as the tasks end.

        Tasks are handed out while the iterator is read. Raises `WorkerDiedError` if a worker dies.

        :param function: A function of one item. Each worker is sent it once.
        :param items: One item for each task.
        :returns: Pairs of an item's position and its result, which is a `Failure` if it raised.
        """
        if self.size == 1:
            for position, item in enumerate(items):
                yield position, call(function, item)
            return
        try:
            yield from self._start().completed(function, list(items))
        except WorkerDiedError:
            self.close()
            raise

    def _start(self) -> "Scheduler":
        # Imported late, so that serial use never loads ZeroMQ.
        from .scheduler import Scheduler, launch_scheduler

        if self._scheduler is None:
            self._scheduler = (launch_scheduler if self._launched else Scheduler)(self.size)
        return self._scheduler


def _launched_size() -> int | None:
    if "scoop" not in sys.modules:
        return None
    from ._scoop import launched_size

    size = launched_size()
    # The script counts as a worker, and here no process can be started to work in its place.
    return size if size is None or can_start_processes() else max(1, size - 1)
