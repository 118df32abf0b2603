"""The compiled evaluator.

A generation's trees are mostly copies of a few parents, so they are linked into one graph that
computes each distinct subtree once. The graph runs on blocks of rows that stay in the cache.
A tree's result never depends on which other trees are run with it.
"""

from typing import Any

import numpy as np

from ..._core.arrays import Bits, Floats, Ints
from ..._core.compiling import compiled, inner
from ..primitives import CONSTANT, INPUT
from .forest import Forest, count_nodes
from .language import Symbols
from .operations import apply, total_loss
from .pointers import aligned, view

BLOCK = 256
STRATA = 64
_NO_LOSS = 0


def stratum_length(rows: int) -> int:
    """The length of the runs of rows that are dealt to the strata in turn."""
    return min(BLOCK, max(16, rows // STRATA))


@inner
def _link(symbols: Symbols, forest: Forest) -> tuple[Ints, Ints, Ints, Ints]:
    """Distinct subtrees, operands first: a position of each, its operands, and the trees' roots."""
    codes, bits, arities = forest.codes, forest.values.view(np.int64), symbols.arities
    total = count_nodes(forest.starts, forest.stops)
    capacity = 64
    while capacity < 2 * total:
        capacity *= 2
    table = np.zeros(capacity, np.int32)
    positions, firsts = np.empty(total, np.int64), np.zeros(total + 1, np.int64)
    operands, stack = np.empty(total, np.int64), np.empty(total + 1, np.int64)
    leaves = np.full(len(arities), -1)
    roots = np.empty(len(forest.starts), np.int64)
    count = 0
    for tree in range(len(roots)):
        top = 0
        for at in range(forest.stops[tree] - 1, forest.starts[tree] - 1, -1):
            code = codes[at]
            node = leaves[code]
            if node < 0:
                arity = arities[code]
                top -= arity
                key = code if arity else code + bits[at]
                for k in range(arity):
                    key = key * 1000003 + stack[top + k]
                slot = ((key * -7046029254386353131) >> 33) & (capacity - 1)
                while True:
                    node = table[slot] - 1
                    if node < 0:
                        break
                    same = codes[positions[node]] == code
                    if same and arity == 0:
                        same = bits[positions[node]] == bits[at]
                    for k in range(arity if same else 0):
                        same &= operands[firsts[node] + k] == stack[top + arity - 1 - k]
                    if same:
                        break
                    slot = (slot + 1) & (capacity - 1)
                if node < 0:
                    node, count = count, count + 1
                    table[slot], positions[node] = count, at
                    for k in range(arity):
                        operands[firsts[node] + k] = stack[top + arity - 1 - k]
                    firsts[count] = firsts[node] + arity
                    if symbols.opcodes[code] == INPUT:
                        leaves[code] = node
            stack[top] = node
            top += 1
        roots[tree] = stack[0]
    return positions[:count], firsts, operands, roots


@inner
def _assign_slots(opcodes: Ints, firsts: Ints, operands: Ints) -> tuple[Ints, int]:
    """A scratch block for each computed subtree, reused once its last reader has run."""
    count = len(opcodes)
    readers, slots = np.zeros(count, np.int64), np.zeros(count, np.int64)
    for k in range(firsts[count]):
        readers[operands[k]] += 1
    free, spare, used = np.empty(count, np.int64), 0, 0
    for node in range(count):
        if opcodes[node] == INPUT:
            continue
        if spare:
            spare -= 1
            slots[node] = free[spare]
        else:
            slots[node], used = used, used + 1
        for k in range(firsts[node], firsts[node + 1]):
            readers[operands[k]] -= 1
            if readers[operands[k]] == 0 and opcodes[operands[k]] != INPUT:
                free[spare], spare = slots[operands[k]], spare + 1
        if readers[node] == 0:
            free[spare], spare = slots[node], spare + 1
    return slots, used


@compiled
def _run(
    symbols: Symbols,
    forest: Forest,
    X: Floats,
    target: Floats,
    power: int,
    store: bool,
    cases: Bits,
    block: int,
) -> tuple[Floats, Floats, Ints, Any]:
    """Each distinct tree's loss in each stratum and its outputs, as asked; and each tree's line."""
    positions, firsts, operands, roots = _link(symbols, forest)
    count, rows = len(positions), X.shape[1]
    opcodes = np.empty(count, np.int64)
    for node in range(count):
        opcodes[node] = symbols.opcodes[forest.codes[positions[node]]]
    slots, used = _assign_slots(opcodes, firsts, operands)

    outputs, needed, distinct = np.full(count, -1), np.zeros(count, np.int64), 0
    for tree in range(len(roots)):
        root = roots[tree]
        if outputs[root] < 0:
            outputs[root], distinct = distinct, distinct + 1
        needed[root] |= np.int64(cases[tree]) if len(cases) else -1
        roots[tree] = outputs[root]
    for node in range(count - 1, -1, -1):
        for k in range(firsts[node], firsts[node + 1]):
            needed[operands[k]] |= needed[node]

    width = STRATA if len(cases) else 1
    totals, results = np.zeros((distinct, width)), np.empty((distinct, rows if store else 0))
    scratch = np.empty(used * block + 8)
    base, addresses = aligned(scratch), np.empty(count, np.int64)
    inputs, arguments = np.int64(X.ctypes.data), np.empty(len(operands) + 4, np.int64)
    for first in range(0, rows, block):
        length, stratum = min(block, rows - first), first // block % width
        wanted = target[first : first + length]
        for node in range(count):
            if not needed[node] >> stratum & 1:
                continue
            opcode, code = opcodes[node], forest.codes[positions[node]]
            address = base + 8 * block * slots[node]
            if opcode == INPUT:
                address = inputs + 8 * (code * rows + first)
            elif opcode == CONSTANT:
                filled, value = view(address, length), forest.values[positions[node]]
                for i in range(length):
                    filled[i] = value
            else:
                for k in range(firsts[node + 1] - firsts[node]):
                    arguments[k] = addresses[operands[firsts[node] + k]]
                apply(opcode, symbols.kernels[code], address, arguments, length)
            addresses[node] = address
            if outputs[node] < 0:
                continue
            computed = view(address, length)
            if store:
                stored = results[outputs[node], first:]
                for i in range(length):
                    stored[i] = computed[i]
            if power != _NO_LOSS:
                totals[outputs[node], stratum] += total_loss(computed, wanted, power)
    # Returning the scratch keeps it alive: only its address was in use above.
    return totals, results, roots, scratch


def check_columns(symbols: Symbols, X: Floats, target: Floats) -> None:
    """Refuse arrays that compiled code, which reads `X` by address, would overrun."""
    if (
        X.dtype != np.float64
        or not X.flags.c_contiguous
        or X.shape[1:] != target.shape
        or (len(X) < len(symbols.opcodes) and symbols.opcodes[len(X)] == INPUT)
    ):
        raise ValueError("X needs a contiguous line of floats for each input, one for each target")


_NO_TARGET, _EVERY_CASE = np.empty(0), np.empty(0, np.uint64)


def outputs(symbols: Symbols, forest: Forest, X: Floats) -> tuple[Floats, Ints]:
    """One line of outputs for each distinct tree, and the line of each tree."""
    check_columns(symbols, X, np.empty(X.shape[1]))
    return _run(symbols, forest, X, _NO_TARGET, _NO_LOSS, True, _EVERY_CASE, BLOCK)[1:3]


def losses(
    symbols: Symbols, forest: Forest, X: Floats, target: Floats, power: int, store: bool = False
) -> tuple[Floats, Floats, Ints]:
    """Each tree's sum of absolute or squared errors; and its `outputs`, if they are stored."""
    check_columns(symbols, X, target)
    totals, stored, lines, _ = _run(symbols, forest, X, target, power, store, _EVERY_CASE, BLOCK)
    return totals[lines, 0], stored, lines


def stratum_losses(
    symbols: Symbols, forest: Forest, X: Floats, target: Floats, power: int, cases: Bits
) -> Floats:
    """Each tree's loss in each stratum. Only the strata whose bit is in its `cases` are run."""
    check_columns(symbols, X, target)
    block = stratum_length(len(target))
    totals, _, lines, _ = _run(symbols, forest, X, target, power, False, cases, block)
    return totals[lines]
