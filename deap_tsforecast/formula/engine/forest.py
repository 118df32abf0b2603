"""Many trees packed into arrays, each in prefix order as in `gp.PrimitiveTree`."""

from typing import Any, NamedTuple

import numpy as np

from ..._core.arrays import Floats, Ints
from ..._core.compiling import compiled, inner


class Forest(NamedTuple):
    """Tree `i` is `codes[starts[i]:stops[i]]`. `values` holds the constants' values.

    The node arrays are never edited in place, so trees, subtrees and forests can share them.
    """

    codes: Ints
    values: Floats
    starts: Ints
    stops: Ints

    @property
    def sizes(self) -> Ints:
        """Each tree's number of nodes."""
        return self.stops - self.starts

    def take(self, index: Any) -> "Forest":
        """The trees at `index`, without copying their nodes."""
        return Forest(self.codes, self.values, self.starts[index], self.stops[index])

    def join(self, other: "Forest") -> "Forest":
        """These trees, then the other's."""
        return Forest(*_gather(*self, *other))

    def compact(self) -> "Forest":
        """The same trees on node arrays of their own, end to end."""
        return self.join(self.take(slice(0)))

    def tree_keys(self) -> list[bytes]:
        """A key for each tree, which its copies share."""
        codes, values, starts, stops = self.compact()
        nodes = np.column_stack((codes, values.view(np.int64))).tobytes()
        bounds = zip((16 * starts).tolist(), (16 * stops).tolist(), strict=True)
        return [nodes[start:stop] for start, stop in bounds]


@inner
def copy_nodes(
    codes: Ints, values: Floats, start: int, stop: int, to_codes: Ints, to_values: Floats, at: int
) -> int:
    """Copy the nodes from `start` to `stop` to position `at`, and return the position after."""
    source_codes, source_values = codes[start:stop], values[start:stop]
    target_codes, target_values = to_codes[at:], to_values[at:]
    for node in range(stop - start):
        target_codes[node] = source_codes[node]
        target_values[node] = source_values[node]
    return at + stop - start


@inner
def count_nodes(starts: Ints, stops: Ints) -> int:
    """The number of nodes in all the trees."""
    total = 0
    for tree in range(len(starts)):
        total += stops[tree] - starts[tree]
    return total


@compiled
def _gather(
    codes: Ints,
    values: Floats,
    starts: Ints,
    stops: Ints,
    more_codes: Ints,
    more_values: Floats,
    more_starts: Ints,
    more_stops: Ints,
) -> tuple[Ints, Floats, Ints, Ints]:
    total = count_nodes(starts, stops) + count_nodes(more_starts, more_stops)
    new_codes, new_values = np.empty(total, np.int64), np.empty(total)
    edges = np.zeros(len(starts) + len(more_starts) + 1, np.int64)
    for tree in range(len(edges) - 1):
        if tree < len(starts):
            from_codes, from_values, start, stop = codes, values, starts[tree], stops[tree]
        else:
            other = tree - len(starts)
            from_codes, from_values = more_codes, more_values
            start, stop = more_starts[other], more_stops[other]
        edges[tree + 1] = copy_nodes(
            from_codes, from_values, start, stop, new_codes, new_values, edges[tree]
        )
    return new_codes, new_values, edges[:-1], edges[1:]


@inner
def subtree_stop(arities: Ints, codes: Ints, start: int) -> int:
    """One past the last node of the subtree rooted at `start`."""
    wanted = 1
    while wanted:
        wanted += arities[codes[start]] - 1
        start += 1
    return start


@inner
def height(arities: Ints, codes: Ints, start: int, stop: int, stack: Ints) -> int:
    """The height of a subtree, as `gp.PrimitiveTree.height`. `stack` has room for its nodes."""
    top = 0
    for node in range(stop - 1, start - 1, -1):
        tallest = -1
        for _ in range(arities[codes[node]]):
            top -= 1
            tallest = max(tallest, stack[top])
        stack[top] = tallest + 1
        top += 1
    return stack[0]


@compiled
def heights(arities: Ints, forest: Forest) -> Ints:
    """Each tree's height."""
    found, stack = np.empty(len(forest.starts), np.int64), np.empty(len(forest.codes), np.int64)
    for tree in range(len(found)):
        found[tree] = height(arities, forest.codes, forest.starts[tree], forest.stops[tree], stack)
    return found


@compiled
def all_complete(arities: Ints, codes: Ints, starts: Ints, stops: Ints) -> bool:
    """Whether every tree has exactly the operands its primitives take. Kernels rely on it."""
    for tree in range(len(starts)):
        wanted = 1
        for node in range(starts[tree], stops[tree]):
            if wanted == 0:
                return False
            wanted += arities[codes[node]] - 1
        if wanted:
            return False
    return True


@compiled
def used_symbols(codes: Ints, starts: Ints, stops: Ints, symbols: int) -> Any:
    """A bit for each symbol that each tree uses, as one row of bytes a tree."""
    used = np.zeros((len(starts), (symbols + 7) // 8), np.uint8)
    for tree in range(len(starts)):
        for code in codes[starts[tree] : stops[tree]]:
            if code < symbols:
                used[tree, code >> 3] |= 1 << (code & 7)
    return used
