"""The errors of many trees' free runs, with their derivatives by the trees' constants."""

from typing import Any

import numpy as np

from ..._core.arrays import Floats, Ints
from ..._core.compiling import compiled, inner
from ..primitives import ADD, MUL, SUB
from .algebra import add_gram, solve
from .operations import derive
from .pointers import view
from .simulator import (
    ADDRESS,
    ARITY,
    BEFORE,
    FITTED,
    KERNEL,
    LAG,
    NODE,
    OPCODE,
    ROW,
    SOURCE,
    STRIDE,
    TREE,
    Program,
    link,
    row_address,
    run_steps,
)

_NEVER = 2**62


@inner
def _add_product(total: int, a: int, b: int, runs: int) -> None:
    out, left, right = view(total, runs), view(a, runs), view(b, runs)
    for i in range(runs):
        # What is unknown, as before a series starts, is not read, and must not spoil the rest.
        product = left[i] * right[i]
        out[i] += product if product == product else 0.0


@inner
def _fill(address: int, count: int, value: float) -> None:
    out = view(address, count)
    for i in range(count):
        out[i] = value


@inner
def _first_dependence(nodes: Ints, linked: Ints) -> Ints:
    """The first step at which each subtree depends on a fitted constant, itself or by feedback."""
    firsts = np.empty(len(linked), np.int64)
    for at in range(len(linked)):
        node, child = linked[at, NODE], at - 1
        first = (
            0 if nodes[node, FITTED] else nodes[node, LAG] if nodes[node, SOURCE] >= 0 else _NEVER
        )
        for _ in range(nodes[node, ARITY]):
            first, child = min(first, firsts[child]), linked[child, BEFORE]
        firsts[at] = first
    return firsts


@inner
def _carry(
    nodes: Ints, linked: Ints, firsts: Ints, step: int, operands: Ints, adjoints: Ints,
    work: Floats, slopes: Floats, depth: int, count: int,
) -> None:  # fmt: skip
    """Write each tree's derivatives at a step by the `count` constants, to its rows of `slopes`.

    They pass down a tree in reverse mode, and forward in time through the inputs that are fed back.
    `slopes` keeps the latest `depth` steps. `work` has a row for each node, and one of ones.
    """
    runs, start, ones = work.shape[1], 0, row_address(work, len(linked))
    for root in range(len(linked)):
        if linked[root, TREE] < 0:
            continue
        out = row_address(slopes, (linked[root, TREE] * depth + step % depth) * count)
        _fill(out, count * runs, 0.0)
        adjoints[root], constant, fed = ones, out, len(linked)
        for at in range(root, start - 1, -1):
            if firsts[at] > step:
                continue
            node, adjoint = linked[at, NODE], adjoints[at]
            if nodes[node, FITTED]:
                _add_product(constant, adjoint, ones, runs)
                constant += 8 * runs
            elif nodes[node, SOURCE] >= 0:
                # Copies of an input pool their adjoints, in the row of the first of them.
                twin = len(linked)
                while twin < fed and nodes[linked[adjoints[twin], NODE], ROW] != nodes[node, ROW]:
                    twin += 1
                if twin == fed:
                    adjoints[fed], fed = at, fed + 1
                    _fill(row_address(work, at), runs, 0.0)
                _add_product(row_address(work, adjoints[twin]), adjoint, ones, runs)
            child, opcode, kernel = at - 1, nodes[node, OPCODE], nodes[node, KERNEL]
            for k in range(nodes[node, ARITY]):
                operands[k] = linked[child, ADDRESS] + step * linked[child, STRIDE]
                child = linked[child, BEFORE]
            child = at - 1
            for k in range(nodes[node, ARITY]):
                adjoints[child] = adjoint
                if firsts[child] <= step and opcode != ADD and (opcode != SUB or k == 1):
                    adjoints[child] = row_address(work, len(linked) + 1 + child)
                    slope, above = view(adjoints[child], runs), view(adjoint, runs)
                    if opcode == MUL:
                        own = view(operands[1 - k], runs)
                        for i in range(runs):
                            slope[i] = own[i] * above[i]
                    else:
                        derive(opcode, kernel, linked[at, ADDRESS], operands, k, slope)
                        for i in range(runs):
                            slope[i] *= above[i]
                child = linked[child, BEFORE]
        for twin in range(len(linked), fed):
            node, adjoint = linked[adjoints[twin], NODE], row_address(work, adjoints[twin])
            then = nodes[node, SOURCE] * depth + (step - nodes[node, LAG]) % depth
            for k in range(count):
                _add_product(
                    out + 8 * runs * k, adjoint, row_address(slopes, then * count + k), runs
                )
        start = root + 1


@compiled
def sweep(
    program: Program, slot: int, scored: int, starts: Ints, stops: Ints, memory: Floats,
    first: int, last: int, target: Floats, outputs: Floats, slopes: Floats, depth: int,
    grams: Floats,
) -> Any:  # fmt: skip
    """Run each tree in place of tree `slot`, and copy what tree `scored` writes to `outputs`.

    Unless `grams` is empty, add to each tree's the Gram matrix of [J, residual], over the cells
    where `target` is not NaN. J has a column for each fitted constant, in order.
    """
    nodes, runs, scratch = program.nodes, memory.shape[1], np.empty(0)
    for tree in range(len(starts)):
        program.starts[slot], program.stops[slot] = starts[tree], stops[tree]
        linked, scratch = link(program, memory)
        operands, adjoints = (
            np.zeros(len(linked) + 4, np.int64),
            np.empty(2 * len(linked), np.int64),
        )
        count, firsts = 0, _first_dependence(nodes, linked)
        for node in range(starts[tree], stops[tree]):
            count += nodes[node, FITTED]
        work = np.empty((2 * len(linked) + 1, runs if len(grams) else 0))
        lines = np.zeros(((count + 4) // 4 * 4, work.shape[1]))
        _fill(row_address(work, len(linked)), work.shape[1], 1.0)
        for step in range(first, last):
            run_steps(program, linked, memory, step, step + 1, operands)
            forecast = view(row_address(memory, program.rows[scored] + step), runs)
            wanted = view(row_address(target, step), runs)
            out = view(row_address(outputs, tree) + 8 * runs * step, runs)
            for i in range(runs):
                out[i] = forecast[i]
            if len(grams):
                _carry(nodes, linked, firsts, step, operands, adjoints, work, slopes, depth, count)
                for k in range(count):
                    slope = view(
                        row_address(slopes, (scored * depth + step % depth) * count + k), runs
                    )
                    line = view(row_address(lines, k), runs)
                    for i in range(runs):
                        line[i] = slope[i] if wanted[i] == wanted[i] else 0.0
                line = view(row_address(lines, count), runs)
                for i in range(runs):
                    line[i] = wanted[i] - forecast[i] if wanted[i] == wanted[i] else 0.0
                add_gram(lines, count + 1, runs, grams[tree])
        # A last use keeps these alive: only their addresses were in use above.
        operands[0] = len(scratch) + work.shape[0]
    return scratch


@compiled
def damped_steps(grams: Floats, counts: Ints, damping: Floats) -> Floats:
    """The Levenberg-Marquardt step of each tree's constants, end to end."""
    steps, at = np.empty(counts.sum()), 0
    for tree in range(len(counts)):
        step = solve(grams[tree], grams[tree][counts[tree], : counts[tree]], damping[tree])
        for k in range(counts[tree]):
            steps[at], at = step[k], at + 1
    return steps
