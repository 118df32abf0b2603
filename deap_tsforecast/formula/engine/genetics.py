"""Compiled growth, crossover and mutation of packed trees.

Each tree or pair has a seed of its own, so its fate does not depend on the rest of the batch.
"""

import math

import numpy as np

from ..._core.arrays import Bits, Floats, Ints
from ..._core.compiling import compiled, inner
from ..._core.draws import below, uniform
from .forest import Forest, copy_nodes, count_nodes, height, subtree_stop
from .language import Grammar

MUTATIONS = ("node", "subtree", "constant", "insert", "shrink", "term")
_NODE, _SUBTREE, _CONSTANT, _INSERT, _SHRINK, _TERM = range(6)
_TRIES = 8
_BRANCH_ROOM = 128


@inner
def _new_value(grammar: Grammar, code: int, state: Bits) -> float:
    low, high = grammar.limits[code, 0], grammar.limits[code, 1]
    return low + (high - low) * uniform(state)


@inner
def _grow(
    grammar: Grammar,
    type_: int,
    low: int,
    high: int,
    state: Bits,
    codes: Ints,
    values: Floats,
    at: int,
) -> int:
    """Write a ramped half-and-half tree at `at`; return its stop, or -1 if it has no room."""
    full, tall = uniform(state) < 0.5, low + below(state, high - low + 1)
    pending = [(type_, 0)]
    while pending:
        wanted, depth = pending.pop()
        leaf = depth >= tall or (not full and depth >= low and uniform(state) < grammar.leaf_share)
        kind = 0 if leaf else 1
        if grammar.counts[wanted, kind] == 0:
            kind = 1 - kind
        if grammar.counts[wanted, kind] == 0 or at == len(codes):
            return -1
        code = grammar.choices[wanted, kind, below(state, grammar.counts[wanted, kind])]
        codes[at], values[at], at = code, _new_value(grammar, code, state), at + 1
        for k in range(grammar.arities[code] - 1, -1, -1):
            pending.append((grammar.accepts[code, k], depth + 1))
    return at


@compiled
def grow(grammar: Grammar, type_: int, low: int, high: int, max_size: int, seed: Bits) -> Forest:
    """One random tree of at most `max_size` nodes; its stop is -1 if none could be made."""
    codes, values = np.empty(max_size, np.int64), np.empty(max_size)
    edges = np.zeros(2, np.int64)
    for attempt in range(400):
        # Heights that never fit give way to lower ones.
        tallest = max(0, high - attempt // 16)
        edges[1] = _grow(grammar, type_, min(low, tallest), tallest, seed, codes, values, 0)
        if edges[1] >= 0:
            break
    return Forest(codes, values, edges[:1], edges[1:])


@inner
def _pick(
    grammar: Grammar, codes: Ints, start: int, stop: int, type_: int, leafpb: float, state: Bits
) -> int:
    """A node of the type (any if -1): a leaf with chance `leafpb`, else an inner one. Or -1."""
    leaf = uniform(state) < leafpb
    for _ in range(16):
        node = start + below(state, stop - start)
        code = codes[node]
        if (grammar.arities[code] == 0) == leaf and (type_ < 0 or grammar.returns[code] == type_):
            return node
    chosen, seen = -1, 0
    for node in range(start, stop):
        if type_ < 0 or grammar.returns[codes[node]] == type_:
            seen += 1
            chosen = node if below(state, seen) == 0 else chosen
    return chosen


@inner
def _depth(arities: Ints, codes: Ints, start: int, node: int) -> int:
    """How many ancestors `node` has, found by walking back from it."""
    depth, spare = 0, 0
    for at in range(node - 1, start - 1, -1):
        spare += 1 - arities[codes[at]]
        depth += spare <= 0
        spare = max(spare, 0)
    return depth


@compiled
def cross(
    grammar: Grammar, forest: Forest, firsts: Ints, seeds: Bits, leafpb: float, limits: Ints
) -> Forest:
    """Swap subtrees between trees `i` and `i + 1`, for each `i` of the ascending `firsts`.

    `limits` is (height, size). Points that would break one are drawn again, a few times.
    """
    codes, values, starts, stops = forest
    arities, total = grammar.arities, count_nodes(starts, stops)
    new_codes, new_values = np.empty(total, np.int64), np.empty(total)
    edges, stack = np.zeros(len(starts) + 1, np.int64), np.empty(total, np.int64)
    state, tree, pair = np.empty(1, np.uint64), 0, 0
    while tree < len(starts):
        a = a_stop = b = b_stop = -1
        if pair < len(firsts) and firsts[pair] == tree:
            state[0], pair = seeds[pair], pair + 1
            for _ in range(_TRIES):
                a = _pick(grammar, codes, starts[tree], stops[tree], -1, leafpb, state)
                type_ = grammar.returns[codes[a]]
                b = _pick(grammar, codes, starts[tree + 1], stops[tree + 1], type_, leafpb, state)
                if b < 0:
                    continue
                a_stop, b_stop = subtree_stop(arities, codes, a), subtree_stop(arities, codes, b)
                gain = (b_stop - b) - (a_stop - a)
                if (
                    stops[tree] - starts[tree] + gain <= limits[1]
                    and stops[tree + 1] - starts[tree + 1] - gain <= limits[1]
                    and _fits(arities, codes, starts[tree], a, b, b_stop, limits[0], stack)
                    and _fits(arities, codes, starts[tree + 1], b, a, a_stop, limits[0], stack)
                ):
                    break
                b = -1
        for _ in range(1 if b < 0 else 2):
            at, resume = edges[tree], starts[tree]
            if b >= 0:
                at = copy_nodes(codes, values, starts[tree], a, new_codes, new_values, at)
                at = copy_nodes(codes, values, b, b_stop, new_codes, new_values, at)
                resume, a, a_stop, b, b_stop = a_stop, b, b_stop, a, a_stop
            tree += 1
            edges[tree] = copy_nodes(
                codes, values, resume, stops[tree - 1], new_codes, new_values, at
            )
    return Forest(new_codes, new_values, edges[:-1], edges[1:])


@inner
def _fits(
    arities: Ints,
    codes: Ints,
    root: int,
    point: int,
    start: int,
    stop: int,
    limit: int,
    stack: Ints,
) -> bool:
    """Whether the subtree from `start` to `stop`, put at `point`, stays within a height."""
    room = limit - _depth(arities, codes, root, point)
    return stop - start <= room + 1 or height(arities, codes, start, stop, stack) <= room


@inner
def _branch(
    grammar: Grammar,
    kind: int,
    old: Ints,
    old_values: Floats,
    state: Bits,
    codes: Ints,
    values: Floats,
) -> tuple[int, int, int]:
    """Write a replacement for part of a tree: return the part's start and stop, and its length."""
    arities = grammar.arities
    start = below(state, len(old))
    if kind == _CONSTANT:
        for _ in range(2 * len(old)):
            start = start if grammar.tunable[old[start]] else below(state, len(old))
    elif kind == _TERM:
        start = 0
    code, stop = old[start], subtree_stop(arities, old, start)
    type_, arity = grammar.returns[code], arities[code]
    if kind == _CONSTANT and grammar.tunable[code]:
        noise = (uniform(state) + uniform(state) - 1) * math.exp(-4 * uniform(state))
        codes[0], values[0] = code, old_values[start] + noise * (0.5 + abs(old_values[start]))
        if not grammar.ranges[code, 0] <= values[0] <= grammar.ranges[code, 1]:
            values[0] = _new_value(grammar, code, state)
        return start, stop, 1
    if kind == _SUBTREE:
        return start, stop, _grow(grammar, type_, 0, 3, state, codes, values, 0)
    if kind == _TERM and grammar.add_code >= 0:
        codes[0], values[0] = grammar.add_code, 0.0
        return 0, 0, _grow(grammar, 0, 0, 2, state, codes, values, 1)
    if kind == _SHRINK and arity:
        child, kept = start + 1, below(state, arity)
        for _ in range(kept):
            child = subtree_stop(arities, old, child)
        if grammar.accepts[code, kept] != type_:
            return start, stop, -1
        child_stop = subtree_stop(arities, old, child)
        return start, stop, copy_nodes(old, old_values, child, child_stop, codes, values, 0)
    pool = 1 if kind == _INSERT or arity else 0
    if kind == _SHRINK or grammar.counts[type_, pool] == 0:
        return start, stop, -1
    for _ in range(64):
        new = grammar.choices[type_, pool, below(state, grammar.counts[type_, pool])]
        codes[0], values[0] = new, _new_value(grammar, new, state)
        if kind == _INSERT:
            kept, at = below(state, arities[new]), 1
            for k in range(arities[new]):
                if k == kept and grammar.accepts[new, k] == type_:
                    if at + stop - start <= len(codes):
                        at = copy_nodes(old, old_values, start, stop, codes, values, at)
                    else:
                        at = -1
                else:
                    at = _grow(grammar, grammar.accepts[new, k], 0, 1, state, codes, values, at)
                if at < 0:
                    break
            return start, stop, at
        same = arities[new] == arity and (new != code or grammar.tunable[code] == 1)
        for k in range(arity):
            same &= grammar.accepts[new, k] == grammar.accepts[code, k]
        if same:
            return start, start + 1, 1
    return start, stop, -1


@compiled
def mutate(
    grammar: Grammar, forest: Forest, chosen: Ints, seeds: Bits, cumulative: Floats, limits: Ints
) -> Forest:
    """Mutate the trees at the ascending positions `chosen`, by `MUTATIONS`' cumulative shares."""
    codes, values, starts, stops = forest
    total = count_nodes(starts, stops) + _BRANCH_ROOM * len(chosen)
    new_codes, new_values = np.empty(total, np.int64), np.empty(total)
    edges, stack = np.zeros(len(starts) + 1, np.int64), np.empty(total, np.int64)
    state, turn = np.empty(1, np.uint64), 0
    for tree in range(len(starts)):
        root = starts[tree]
        begin, end, size = edges[tree], -1, stops[tree] - root
        if turn < len(chosen) and chosen[turn] == tree:
            state[0], turn = seeds[turn], turn + 1
            old, old_values = codes[root : root + size], values[root : root + size]
            part, part_values = (
                np.empty(size + _BRANCH_ROOM, np.int64),
                np.empty(size + _BRANCH_ROOM),
            )
            for _ in range(_TRIES):
                kind, draw = 0, uniform(state)
                while cumulative[kind] <= draw:
                    kind += 1
                start, stop, length = _branch(
                    grammar, kind, old, old_values, state, part, part_values
                )
                gain = length - (stop - start)
                if length < 0 or gain > _BRANCH_ROOM or size + gain > limits[1]:
                    continue
                at = copy_nodes(codes, values, root, root + start, new_codes, new_values, begin)
                at = copy_nodes(part, part_values, 0, length, new_codes, new_values, at)
                at = copy_nodes(codes, values, root + stop, root + size, new_codes, new_values, at)
                if height(grammar.arities, new_codes, begin, at, stack) <= limits[0]:
                    end = at
                    break
        if end < 0:
            end = copy_nodes(codes, values, root, root + size, new_codes, new_values, begin)
        edges[tree + 1] = end
    used = edges[-1]
    return Forest(new_codes[:used], new_values[:used], edges[:-1], edges[1:])
