"""Learning a network's tables by counting, and the target's posterior given all its inputs.

Variable 0 is the target. `states` has one line a variable, and `sizes` their numbers of states.
The tables lie end to end, each with an axis for each parent in order, then one for its variable.
Nothing here checks an index: callers give states below their sizes, and tables of that layout.
"""

import numpy as np
from numpy.typing import NDArray

from .._core.arrays import Floats, Ints
from .._core.compiling import compiled, inner
from .quantities import PERCENTILES

States = NDArray[np.uint8]
Cells = NDArray[np.uint32]
_BLOCK = 8192  # rows that stay in the processor's nearest cache through several passes


@inner
def _cells(
    states: States, sizes: Ints, parents: int, own: int, first: int, cells: Cells, target: bool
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
                    cells[row] += np.uint32(stride) * line[row]
            stride *= sizes[variable]
    return stride, target_stride


@inner
def _table_size(sizes: Ints, parents: int, own: int) -> int:
    size = sizes[own]
    for variable in range(len(sizes)):
        if parents >> variable & 1:
            size *= sizes[variable]
    return size


@compiled
def learn(states: States, sizes: Ints, parents: Ints, strength: float, weights: Floats) -> Floats:
    """The tables of the first rows, each of which counts as often as its element of `weights`.

    The prior is `strength` rows spread as the marginal.
    """
    total, rows = 0, 0.0
    for weight in weights:
        rows += weight
    for own in range(len(sizes)):
        total += _table_size(sizes, parents[own], own)
    tables, cells, start = np.zeros(total), np.empty(len(weights), np.uint32), 0
    prior = np.empty(PERCENTILES)
    for own in range(len(sizes)):
        size, width = _cells(states, sizes, parents[own], own, 0, cells, True)[0], sizes[own]
        for row in range(len(cells)):
            tables[np.uint64(start + cells[row])] += weights[row]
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
    chances, cells = np.ones((sizes[0], rows)), np.empty(rows, np.uint32)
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


@inner
def _cut(ranks: States, lines: Ints, cuts: States, sizes: Ints, first: int, states: States) -> None:
    """Fill `states` with those of the rows from `first`: the number of cuts that a rank reaches."""
    for own in range(len(sizes)):
        line, state = ranks[lines[own], first : first + states.shape[1]], states[own]
        for row in range(len(line)):
            state[row] = 0
        for cut in cuts[own, 1 : sizes[own]]:
            for row in range(len(line)):
                state[row] += line[row] >= cut


@inner
def _combinations(sizes: Ints, first: int) -> States:
    """Every combination of states, the last variable's changing fastest, as `_cells` numbers them.

    The variables before `first` stay in state 0.
    """
    count = 1
    for size in sizes[first:]:
        count *= size
    states, period = np.zeros((len(sizes), count), np.uint8), count
    for own in range(first, len(sizes)):
        line, run = states[own], period // sizes[own]
        for at in range(period):
            line[at] = at // run
        for at in range(period, count):
            line[at] = line[at - period]
        period = run
    return states


@inner
def _tally(
    ranks: States, lines: Ints, cuts: States, sizes: Ints, counts: Floats, patterns: Cells
) -> None:
    """Count the earlier rows in each combination of states, and note the later rows' inputs'."""
    last, learned = len(sizes) - 1, ranks.shape[1] - len(patterns)
    states = np.empty((len(sizes), min(_BLOCK, ranks.shape[1])), np.uint8)
    room, others = np.empty(states.shape[1], np.uint32), (1 << last) - 1
    for first in range(0, learned, _BLOCK):
        cells = room[: min(_BLOCK, learned - first)]
        _cut(ranks, lines, cuts, sizes, first, states)
        _cells(states, sizes, others, last, 0, cells, True)
        for cell in cells:
            counts[cell] += 1
    for first in range(0, len(patterns), _BLOCK):
        _cut(ranks, lines, cuts, sizes, learned + first, states)
        _cells(states, sizes, others, last, 0, patterns[first : first + _BLOCK], False)


@compiled
def forecast(
    plan: Ints, strength: float, ranks: States, points: Floats, learned: int
) -> tuple[Floats, Cells, States]:
    """Learn from the first `learned` rows, and give the target's posteriors in the later ones.

    `plan` is the number of variables, their parents, and then for each its line of `ranks`, its
    number of cuts and their percentiles. A rank is how many of that line's `points` a value
    reaches. Returns a column of chances for each pattern of inputs, each later row's pattern, and
    the least rank of each of the target's states.
    """
    count = plan[0]
    parents, at = plan[1 : count + 1], count + 1
    lines, sizes = np.ones(count, np.int64), np.ones(count, np.int64)
    cuts, combinations = np.zeros((count, PERCENTILES), np.uint8), 1.0
    for own in range(count):
        lines[own], latest = plan[at], -np.inf
        for cut in plan[at + 2 : at + 2 + plan[at + 1]]:
            if latest < points[lines[own], cut - 1] < np.inf:
                latest = points[lines[own], cut - 1]
                cuts[own, sizes[own]] = cut
                sizes[own] += 1
        combinations *= sizes[own]
        at += 2 + plan[at + 1]
    patterns = np.empty(ranks.shape[1] - learned, np.uint32)
    if combinations < learned:  # then rows in the same states are dealt with once
        weights, first = np.zeros(int(combinations)), 0
        _tally(ranks, lines, cuts, sizes, weights, patterns)
        states, later = _combinations(sizes, 0), _combinations(sizes, 1)
    else:
        weights, first = np.ones(learned), learned
        states = later = np.empty((count, ranks.shape[1]), np.uint8)
        _cut(ranks, lines, cuts, sizes, 0, states)
        for row in range(len(patterns)):
            patterns[row] = row
    tables = learn(states, sizes, parents, strength, weights)
    return posteriors(later, sizes, parents, tables, first), patterns, cuts[0, : sizes[0]]
