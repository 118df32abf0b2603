"""A toolbox `map` that scores batches on several workers."""

import itertools
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, Self

from .._core import checks
from ..evolution.batching import batch_map
from ..parallel import Pool


def _map_chunk(function: Callable[..., Any], chunk: Sequence[tuple[Any, ...]]) -> list[Any]:
    return batch_map(function, *zip(*chunk, strict=True))


class ChunkedMap:
    """A toolbox's `map` that cuts the items into batches, and sends the batches to workers.

    Each worker gets the function, and so the data, once.

    :param workers: The number of processes, or a `Pool`.
    :param chunks: The number of batches for each worker. More even out items of unequal cost.

    >>> import deap_tsforecast as tsf
    >>> with tsf.ChunkedMap(workers=1) as chunked:
    ...     chunked(pow, [2, 3], [3, 2])
    [8, 9]
    """

    def __init__(self, workers: int | Pool = 1, chunks: int = 1) -> None:
        self.pool = workers if isinstance(workers, Pool) else Pool(workers)
        self.chunks = checks.whole("chunks", chunks)
        self._owns_pool = self.pool is not workers

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """End the workers, unless their pool was passed in."""
        if self._owns_pool:
            self.pool.close()

    def __call__(self, function: Callable[..., Any], *iterables: Iterable[Any]) -> list[Any]:
        """Map a function over the items.

        :param function: A function with one parameter for each iterable.
        :param iterables: The arguments, as for `map`.
        :returns: The results, in order.
        """
        rows = list(zip(*iterables, strict=False))
        count = min(len(rows), self.pool.size * self.chunks)
        if not count:
            return []
        edges = [len(rows) * at // count for at in range(count + 1)]
        chunks = [rows[start:stop] for start, stop in itertools.pairwise(edges)]
        return [*itertools.chain(*self.pool.map(partial(_map_chunk, function), chunks))]
