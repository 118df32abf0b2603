"""Learning a network's tables by counting, and the target's posterior given all its inputs.

Variable 0 is the target. `states` has one line a variable, and `sizes` their numbers of states.
The tables lie end to end, each with an axis for each parent in order, then one for its variable.
Nothing here checks an index: callers give states below their sizes, and tables of that layout.
"""

import numpy as np
from numpy.typing import NDArray

from .._core.arrays import Floats, Ints
from .._core.compiling import compiled
from .quantities import PERCENTILES

States = NDArray[np.uint8]


@compiled
def _cells(
    states: States, sizes: Ints, parents: int, own: int, first: int, cells: Ints, target: bool
) -> tuple[int, int]:
    """Fill `cells` with the places in one table of the rows from `first`.

    Without `target`, the target counts as in state 0. Returns the table's size and the target's
    stride in it.
    """
    stride, target_stride = 1, 0
    for row in range(len(cells)):
        cells[row] = 0
    for step in range(len(sizes), -1, -1):
        variable = own if step == len(sizes) else step
        if step == len(sizes) or parents >> step & 1:
            if variable == 0:
                target_stride = stride
            if variable or target:
                line = states[variable, first:]
                for row in range(len(cells)):
                    cells[row] += stride * line[row]
            stride *= sizes[variable]
    return stride, target_stride


@compiled
def _table_size(sizes: Ints, parents: int, own: int) -> int:
    size = sizes[own]
    for variable in range(len(sizes)):
        if parents >> variable & 1:
            size *= sizes[variable]
    return size


@compiled
def learn(states: States, sizes: Ints, parents: Ints, strength: float, rows: int) -> Floats:
    """The tables of the first `rows` rows. The prior is `strength` rows spread as the marginal."""
    total = 0
    for own in range(len(sizes)):
        total += _table_size(sizes, parents[own], own)
    tables, cells, start = np.zeros(total), np.empty(rows, np.int64), 0
    prior = np.empty(PERCENTILES)
    for own in range(len(sizes)):
        size, width = _cells(states, sizes, parents[own], own, 0, cells, True)[0], sizes[own]
        for cell in cells:
            tables[np.uint64(start + cell)] += 1
        for state in range(width):
            count = 0.0
            for at in range(start + state, start + size, width):
                count += tables[at]
            prior[state] = strength * count / rows
        for line in range(start, start + size, width):
            count = strength
            for state in range(width):
                count += tables[line + state]
            for state in range(width):
                tables[line + state] = (tables[line + state] + prior[state]) / count
        start += size
    return tables


@compiled
def posteriors(states: States, sizes: Ints, parents: Ints, tables: Floats, first: int) -> Floats:
    """The chance of each of the target's states (a line each) in the rows from `first`."""
    rows, start = states.shape[1] - first, 0
    chances, cells = np.ones((sizes[0], rows)), np.empty(rows, np.int64)
    for own in range(len(sizes)):
        if own == 0 or parents[own] & 1:
            stride = _cells(states, sizes, parents[own], own, first, cells, False)[1]
            for state in range(sizes[0]):
                for row in range(rows):
                    chances[state, row] *= tables[np.uint64(start + state * stride + cells[row])]
        start += _table_size(sizes, parents[own], own)
    totals = np.zeros(rows)
    for state in range(sizes[0]):
        for row in range(rows):
            totals[row] += chances[state, row]
    for state in range(sizes[0]):
        for row in range(rows):
            chances[state, row] /= totals[row]
    return chances


@compiled
def expectations(
    plan: Ints, strength: float, ranks: States, points: Floats, outcomes: Floats
) -> Floats:
    """Learn from the rows that have `outcomes`, and give the expected outcome of the later ones.

    `plan` is the number of variables, their parents, and then for each its line of `ranks`, its
    number of cuts and their percentiles. A rank is how many of that line's `points` a value
    reaches.
    """
    count, learned = plan[0], len(outcomes)
    parents, at = plan[1 : count + 1], count + 1
    states, sizes = np.empty((count, ranks.shape[1]), np.uint8), np.ones(count, np.int64)
    state_of = np.zeros(PERCENTILES, np.uint8)
    for own in range(count):
        line, latest = plan[at], -np.inf
        for rank in range(PERCENTILES):
            state_of[rank] = 0
        for cut in plan[at + 2 : at + 2 + plan[at + 1]]:
            if latest < points[line, cut - 1] < np.inf:
                latest = points[line, cut - 1]
                for rank in range(cut, PERCENTILES):
                    state_of[rank] = sizes[own]
                sizes[own] += 1
        for row in range(ranks.shape[1]):
            states[own, row] = state_of[ranks[line, row]]
        at += 2 + plan[at + 1]
    tables = learn(states, sizes, parents, strength, learned)
    chances = posteriors(states, sizes, parents, tables, learned)
    sums, counts, expected = np.zeros(sizes[0]), np.zeros(sizes[0]), np.zeros(chances.shape[1])
    for row in range(learned):
        sums[states[0, row]] += outcomes[row]
        counts[states[0, row]] += 1
    for state in range(sizes[0]):
        mean = sums[state] / counts[state]
        for row in range(len(expected)):
            expected[row] += mean * chances[state, row]
    return expected
