"""Levenberg-Marquardt least squares for a tree's constants, with reverse-mode derivatives."""

import math

import numpy as np

from ..._core.arrays import Floats, Ints
from ..._core.compiling import compiled, inner
from ..primitives import ADD, CONSTANT, INPUT
from .algebra import add_gram, solve
from .forest import Forest, subtree_stop
from .language import Symbols
from .operations import apply, derive, total_loss
from .pointers import aligned, view

_BLOCK = 128


@inner
def sweep(
    symbols: Symbols,
    codes: Ints,
    values: Floats,
    X: Floats,
    target: Floats,
    gram: Floats,
) -> float:
    """One tree's loss. Unless `gram` is empty, also add to it the Gram matrix of [J, residual].

    J has a column for each fitted constant, in order.
    """
    size, rows = len(codes), len(target)
    stops, free_before = np.empty(size, np.int64), np.zeros(size + 1, np.int64)
    for node in range(size):
        stops[node] = subtree_stop(symbols.arities, codes, node)
        free_before[node + 1] = free_before[node] + symbols.fitted[codes[node]]
    free = free_before[size]
    memory = np.empty(2 * size * _BLOCK + 8)
    base = aligned(memory)
    results, adjoints = np.empty(size, np.int64), np.empty(size, np.int64)
    for node in range(size):
        results[node], adjoints[node] = base + 8 * _BLOCK * node, 0
        if symbols.opcodes[codes[node]] == CONSTANT:
            filled = view(results[node], _BLOCK)
            for i in range(_BLOCK):
                filled[i] = values[node]
    lines = np.zeros((len(gram), _BLOCK))
    operands = np.empty(size + 4, np.int64)
    total = 0.0
    for first in range(0, rows, _BLOCK):
        length = min(_BLOCK, rows - first)
        for node in range(size - 1, -1, -1):
            code = codes[node]
            if symbols.opcodes[code] == INPUT:
                results[node] = np.int64(X.ctypes.data) + 8 * (code * rows + first)
            elif symbols.arities[code]:
                child = node + 1
                for k in range(symbols.arities[code]):
                    operands[k], child = results[child], stops[child]
                apply(symbols.opcodes[code], symbols.kernels[code], results[node], operands, length)
        predicted, wanted = view(results[0], length), target[first : first + length]
        total += total_loss(predicted, wanted, 2)
        if not len(gram):
            continue
        adjoints[0] = base + 8 * _BLOCK * size
        seed, residual = view(adjoints[0], length), lines[free]
        for i in range(length):
            seed[i], residual[i] = 1.0, wanted[i] - predicted[i]
        for node in range(size):
            code = codes[node]
            if free_before[stops[node]] == free_before[node]:
                continue
            adjoint, child = view(adjoints[node], length), node + 1
            if symbols.fitted[code]:
                line = lines[free_before[node]]
                for i in range(length):
                    line[i] = adjoint[i]
            for k in range(symbols.arities[code]):
                operands[k], child = results[child], stops[child]
            child, opcode = node + 1, symbols.opcodes[code]
            for k in range(symbols.arities[code]):
                if opcode == ADD:
                    adjoints[child] = adjoints[node]
                elif free_before[stops[child]] > free_before[child]:
                    adjoints[child] = base + 8 * _BLOCK * (size + child)
                    slope = view(adjoints[child], length)
                    derive(opcode, symbols.kernels[code], results[node], operands, k, slope)
                    for i in range(length):
                        slope[i] *= adjoint[i]
                child = stops[child]
        add_gram(lines, free + 1, length, gram)
    memory[0] = total  # A last use keeps the memory alive: only its address was in use above.
    return total


@compiled
def fit_constants(
    symbols: Symbols,
    forest: Forest,
    X: Floats,
    target: Floats,
    steps: int,
    ridge: float,
    linear: Ints,
) -> Floats:
    """The forest's values after up to `steps` steps on each tree. Trees must not share nodes.

    `linear` marks the nodes that are weights. They are solved for again before a step is judged
    (variable projection), which lets the other constants follow a curved valley.
    """
    fitted = forest.values.copy()
    for tree in range(len(forest.starts)):
        start, stop = forest.starts[tree], forest.stops[tree]
        codes, values = forest.codes[start:stop], fitted[start:stop]
        places, free, weights = np.empty(len(codes), np.int64), 0, 0
        for node in range(len(codes)):
            places[free], free = node, free + symbols.fitted[codes[node]]
            weights += linear[start + node]
        damping, padded = 1e-3, (free + 4) // 4 * 4
        for _ in range(steps if free > weights else 0):
            gram = np.zeros((padded, padded))
            loss = sweep(symbols, codes, values, X, target, gram)
            reached, trial = np.inf, values.copy()
            while math.isfinite(loss) and not reached < loss and damping < 1e4:
                step = solve(gram, gram[free, :free], damping + ridge)
                for k in range(free):
                    trial[places[k]] = values[places[k]] + step[k]
                there = np.zeros((padded, padded) if weights else (0, 0))
                reached = sweep(symbols, codes, trial, X, target, there)
                if weights:
                    for k in range(free):
                        there[k, k] = there[k, k] if linear[start + places[k]] else -1.0
                    step = solve(there, there[free, :free], 0.0)
                    for k in range(free):
                        trial[places[k]] += step[k]
                        reached -= step[k] * there[free, k]
                for k in range(free):
                    if not math.isfinite(trial[places[k]]):
                        reached = np.inf
                damping *= (0.03 if weights else 0.2) if reached < loss else 10.0
            if not reached < loss:
                break
            for k in range(free):
                values[places[k]] = trial[places[k]]
            if reached > loss * (1 - (1e-3 if weights else 1e-6)):
                break
    return fitted
