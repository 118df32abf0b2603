"""The compiled simulator: formulas that read their own earlier outputs, for many runs at once.

`memory` has a column for each run. A series takes consecutive rows of it, one a step, so an input
at any lag is a row that moves down by one with each step.
"""

from typing import Any, NamedTuple

import numpy as np

from ..._core.arrays import Floats, Ints
from ..._core.compiling import compiled, inner
from ..primitives import ADD, CONSTANT, INPUT, LOG, MUL, SIN, SUB
from .operations import apply
from .pointers import aligned, view
from .polynomials import logarithms, sines

# The columns of `Program.nodes`. An input reads ROW at step 0. If a tree of the program writes its
# series, SOURCE is that tree and LAG is how many steps earlier; otherwise SOURCE is -1.
OPCODE, ARITY, KERNEL, FITTED, ROW, SOURCE, LAG = range(7)
FIELDS = 7


class Program(NamedTuple):
    """Trees in prefix order, run in turn at each step. Each writes its row of `rows` at step 0."""

    nodes: Ints
    values: Floats
    starts: Ints
    stops: Ints
    rows: Ints


# The columns of a linked program, which lists the nodes in the order that they run. A node's value
# is at ADDRESS + step * STRIDE. Its last operand comes before its first, which is just before
# itself, and BEFORE is the last node before a whole subtree. A root has its TREE; others have -1.
NODE, ADDRESS, STRIDE, BEFORE, TREE = range(5)


@inner
def row_address(rows: Floats, row: int) -> int:
    """Where a row of a contiguous matrix begins."""
    return np.int64(rows.ctypes.data) + 8 * rows.shape[1] * row


@inner
def link(program: Program, memory: Floats) -> tuple[Ints, Floats]:
    """The program with the address of every value, and the scratch that some of those are in."""
    nodes, runs, size = program.nodes, memory.shape[1], 0
    for tree in range(len(program.starts)):
        size += program.stops[tree] - program.starts[tree]
    width = (runs + 7) // 8 * 8
    linked, scratch = np.empty((size, 5), np.int64), np.empty(size * width + 8)
    at, free = 0, aligned(scratch)
    for tree in range(len(program.starts)):
        for node in range(program.stops[tree] - 1, program.starts[tree] - 1, -1):
            before = at - 1
            for _ in range(nodes[node, ARITY]):
                before = linked[before, BEFORE]
            address, stride = free, 0
            if nodes[node, OPCODE] == INPUT:
                address = row_address(memory, nodes[node, ROW])
                stride = 8 * runs
            else:
                filled, free = view(address, runs), free + 8 * width
                for i in range(runs if nodes[node, OPCODE] == CONSTANT else 0):
                    filled[i] = program.values[node]
            linked[at, NODE], linked[at, BEFORE], linked[at, TREE] = node, before, -1
            linked[at, ADDRESS], linked[at, STRIDE] = address, stride
            at += 1
        linked[at - 1, TREE] = tree
    return linked, scratch


@inner
def run_steps(
    program: Program, linked: Ints, memory: Floats, first: int, last: int, operands: Ints
) -> None:
    """Run the steps from `first` up to `last`."""
    nodes, rows, runs = program.nodes, program.rows, memory.shape[1]
    for step in range(first, last):
        for at in range(len(linked)):
            node, address = linked[at, NODE], linked[at, ADDRESS]
            opcode = nodes[node, OPCODE]
            if opcode != INPUT and opcode != CONSTANT:
                child = at - 1
                for k in range(nodes[node, ARITY]):
                    operands[k] = linked[child, ADDRESS] + step * linked[child, STRIDE]
                    child = linked[child, BEFORE]
                if runs == 1 and opcode in (ADD, SUB, MUL):
                    # For a single run, the call would cost more than the arithmetic.
                    a, b = view(operands[0], 1)[0], view(operands[1], 1)[0]
                    view(address, 1)[0] = (
                        a * b if opcode == MUL else a + b if opcode == ADD else a - b
                    )
                elif opcode == SIN:
                    sines(view(operands[0], runs), view(address, runs))
                elif opcode == LOG:
                    logarithms(view(operands[0], runs), view(address, runs))
                else:
                    apply(opcode, nodes[node, KERNEL], address, operands, runs)
            if linked[at, TREE] >= 0:
                value = view(address + step * linked[at, STRIDE], runs)
                out = view(row_address(memory, rows[linked[at, TREE]] + step), runs)
                for i in range(runs):
                    out[i] = value[i]


@compiled
def advance(program: Program, memory: Floats, first: int, last: int) -> Any:
    """Run the steps from `first` up to `last`, writing to `memory`."""
    linked, scratch = link(program, memory)
    run_steps(program, linked, memory, first, last, np.zeros(len(linked) + 4, np.int64))
    return scratch  # which keeps it alive: only its address was in use above
