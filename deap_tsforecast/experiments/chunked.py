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
    """`map`, with the items cut into `chunks` batches for each worker.

    `workers` is a number or a `Pool`. Each worker gets the function, and so the data, once.
    More chunks even out items whose costs differ.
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
        rows = list(zip(*iterables, strict=False))
        count = min(len(rows), self.pool.size * self.chunks)
        if not count:
            return []
        edges = [len(rows) * at // count for at in range(count + 1)]
        chunks = [rows[start:stop] for start, stop in itertools.pairwise(edges)]
        return [*itertools.chain(*self.pool.map(partial(_map_chunk, function), chunks))]
